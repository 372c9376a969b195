# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'bcj.c',
        'codec.c',
        'content-kind.c',
        'lzma-stream.c',
        'options-block.c',
)

foreach feature, sources : {
        'GZIP': files('gzip-zlib.c'),
        'LIBDEFLATE': files('gzip-libdeflate.c'),
        'XZ': files('lzma.c', 'lzma-shared.c', 'xz.c'),
        'LZO': files('lzo.c'),
        'LZ4': files('lz4.c'),
        'ZSTD': files('zstd.c'),
}
        if config.get('HAVE_' + feature) == 1
                core_sources += sources
        endif
endforeach
