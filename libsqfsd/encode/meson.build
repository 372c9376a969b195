# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'code-hash.c',
        'content-kind.c',
        'encoder.c',
        'framed.c',
)

foreach feature, sources : {
        'GZIP': files('gzip/zlib.c'),
        'LIBDEFLATE': files('gzip/libdeflate.c'),
        'XZ': files('lzma/bcj-choice.c', 'lzma/library.c', 'lzma/xz-header.c'),
        'LZO': files('lzo/library.c'),
        'LZ4': files('lz4/greedy.c', 'lz4/library.c'),
        'ZSTD': files('zstd/library.c'),
}
        if config.get('HAVE_' + feature) == 1
                engine_sources += sources
        endif
endforeach

# These are compiled once for each variant; see variant.h.
variant_sources = files(
        'match-finder.c',
        'noise.c',
)

foreach feature, sources : {
        'LIBDEFLATE': files(
                'gzip/huffman.c',
                'gzip/lazy.c',
                'gzip/nearest.c',
                'gzip/optimal.c',
                'gzip/parse.c',
                'gzip/price.c',
                'gzip/search.c',
                'gzip/writer.c',
        ),
        'XZ': files(
                'lzma/coder.c',
                'lzma/optimal.c',
                'lzma/parse.c',
                'lzma/price.c',
                'lzma/raw.c',
                'lzma/stride.c',
        ),
        'LZO': files(
                'lzo/optimal.c',
        ),
        'LZ4': files(
                'lz4/optimal.c',
        ),
        'ZSTD': files(
                'zstd/optimal.c',
                'zstd/parse.c',
                'zstd/prices.c',
                'zstd/split.c',
        ),
}
        if config.get('HAVE_' + feature) == 1
                variant_sources += sources
        endif
endforeach
