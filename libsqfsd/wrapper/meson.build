# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'appimage.c',
        'digest.c',
        'file.c',
        'fit.c',
        'fwx0.c',
        'gap.c',
        'locate.c',
        'open.c',
        'partitions.c',
        'tar.c',
        'trx.c',
        'ubi.c',
        'uimage.c',
        'verity.c',
        'wrapper.c',
)
