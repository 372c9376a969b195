# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'io.c',
        'output.c',
        'replacement.c',
        'ring.c',
        'stream.c',
)
