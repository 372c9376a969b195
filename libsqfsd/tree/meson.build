# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'attributes.c',
        'content.c',
        'edits.c',
        'finish.c',
        'host-file.c',
        'intern.c',
        'manifest-format.c',
        'manifest-line.c',
        'manifest.c',
        'name-sort.c',
        'path.c',
        'pseudo.c',
        'selinux.c',
        'storage.c',
        'tree.c',
        'xattr.c',
)
