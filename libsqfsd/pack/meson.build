# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'table-directories.c',
        'table-inodes.c',
        'table-metadata.c',
        'table-xattrs.c',
        'tables.c',
)
