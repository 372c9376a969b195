# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'likeness.c',
        'origin.c',
        'scan-entry.c',
        'scan-list.c',
        'scan-members.c',
        'scan-xattrs.c',
        'scan.c',
        'sort-list.c',
        'source.c',
)

if config.get('HAVE_LIBARCHIVE') == 1
        engine_sources += files('tar.c', 'tar-entry.c', 'tar-stream.c', 'tar-xattrs.c')
else
        engine_sources += files('tar-missing.c')
endif
# Repacking
engine_sources += files(
        'image-content.c',
        'image-tree.c',
        'overlay.c',
        'overlay-file.c',
        'overlay-put.c',
)
