# SPDX-License-Identifier: LGPL-2.1-or-later
exec_sources = files(
        'child.c',
        'expansion.c',
        'folder.c',
        'loose-ends.c',
        'operations.c',
        'place.c',
        'program.c',
        'server.c',
        'stand-in.c',
)
