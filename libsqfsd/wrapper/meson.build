# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'appimage.c',
        'check.c',
        'chk.c',
        'container.c',
        'digest.c',
        'dni.c',
        'device-tree.c',
        'file.c',
        'fwx0.c',
        'gap.c',
        'gzip.c',
        'locate.c',
        'marker.c',
        'nest.c',
        'open.c',
        'partitions.c',
        'rauc.c',
        'rebuild.c',
        'sif.c',
        'safeloader.c',
        'seama.c',
        'tar.c',
        'tplink.c',
        'trx.c',
        'ubi-attach.c',
        'ubi-volume.c',
        'ubi-write.c',
        'ubi.c',
        'uimage.c',
        'verity.c',
        'w54g.c',
        'wrapper.c',
)

if config.get('HAVE_LIBFDT') == 1
        core_sources += files('fit.c', 'fit-hash.c', 'kernel.c')
else
        core_sources += files('fit-without-libfdt.c')
endif
