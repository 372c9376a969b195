# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'bcj.c',
        'codec.c',
        'content-kind.c',
        'lzma-stream.c',
        'optimal/match-finder.c',
        'options-block.c',
)

foreach feature, sources : {
        'GZIP': files('gzip-zlib.c'),
        'LIBDEFLATE': files('gzip-libdeflate.c'),
        'XZ': files(
                'lzma.c',
                'lzma-shared.c',
                'lzma2-decode.c',
                'optimal/lzma.c',
                'optimal/lzma-coder.c',
                'optimal/lzma-parse.c',
                'optimal/lzma-price.c',
                'optimal/xz-frame.c',
                'xz.c',
                'xz-quick.c',
        ),
        'LZO': files('lzo.c', 'optimal/lzo.c'),
        'LZ4': files('lz4.c'),
        'ZSTD': files('optimal/zstd.c', 'optimal/zstd-parse.c', 'optimal/zstd-split.c', 'zstd.c'),
}
        if config.get('HAVE_' + feature) == 1
                core_sources += sources
        endif
endforeach
