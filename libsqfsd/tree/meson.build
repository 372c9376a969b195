# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'finish.c',
        'manifest-format.c',
        'path.c',
        'tree.c',
        'xattr.c',
)
