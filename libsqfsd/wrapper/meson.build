# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'appimage.c',
        'file.c',
        'fwx0.c',
        'gap.c',
        'locate.c',
        'open.c',
        'partitions.c',
        'sealed.c',
        'tar.c',
        'trx.c',
        'uimage.c',
        'wrapper.c',
)
