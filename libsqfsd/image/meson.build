# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'blocks.c',
        'buffer-cache.c',
        'check.c',
        'compare.c',
        'directory.c',
        'image.c',
        'inode.c',
        'layout.c',
        'lookup.c',
        'metadata.c',
        'probe.c',
        'public.c',
        'read.c',
        'variant.c',
        'walk.c',
        'xattr.c',
)
