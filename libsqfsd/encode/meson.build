# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'code-hash.c',
        'content-kind.c',
        'encoder.c',
        'framed.c',
        'match-finder.c',
        'noise.c',
)

foreach feature, sources : {
        'GZIP': files('gzip/zlib.c'),
        'LIBDEFLATE': files(
                'gzip/huffman.c',
                'gzip/lazy.c',
                'gzip/libdeflate.c',
                'gzip/search.c',
                'gzip/writer.c',
        ),
        'XZ': files(
                'lzma/bcj-choice.c',
                'lzma/coder.c',
                'lzma/library.c',
                'lzma/optimal.c',
                'lzma/parse.c',
                'lzma/price.c',
                'lzma/stride.c',
                'lzma/xz-header.c',
        ),
        'LZO': files('lzo/library.c', 'lzo/optimal.c'),
        'LZ4': files('lz4/greedy.c', 'lz4/library.c'),
        'ZSTD': files('zstd/library.c', 'zstd/optimal.c', 'zstd/parse.c', 'zstd/split.c'),
}
        if config.get('HAVE_' + feature) == 1
                engine_sources += sources
        endif
endforeach
