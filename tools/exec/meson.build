# SPDX-License-Identifier: LGPL-2.1-or-later
exec_sources = files(
        'catalog.c',
        'child.c',
        'expansion.c',
        'folder.c',
        'listing.c',
        'loose-ends.c',
        'operations.c',
        'place.c',
        'program.c',
        'server.c',
        'stand-in.c',
)
