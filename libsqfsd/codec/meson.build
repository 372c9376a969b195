# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'bcj.c',
        'decoder.c',
        'evidence.c',
        'lzma-stream.c',
        'options-block.c',
        'settings.c',
)

foreach feature, sources : {
        'GZIP': files(config.get('HAVE_LIBDEFLATE') == 1 ? 'gzip-libdeflate.c' : 'gzip-zlib.c'),
        'XZ': files('liblzma.c', 'lzma.c', 'lzma2-decode.c', 'xz.c', 'xz-quick.c', 'xz-trailer.c'),
        'LZO': files('lzo.c'),
        'LZ4': files('lz4.c'),
        'ZSTD': files('zstd.c'),
}
        if config.get('HAVE_' + feature) == 1
                core_sources += sources
        endif
endforeach
