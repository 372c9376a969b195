# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'arena.c',
        'array.c',
        'error.c',
        'escape.c',
        'glob.c',
        'hashmap.c',
        'library.c',
        'listing.c',
        'lru.c',
        'parse.c',
        'report.c',
        'resolve.c',
        'temporary.c',
        'text-file.c',
        'unit-file.c',
)
