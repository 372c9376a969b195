# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'device.c',
        'io.c',
        'output.c',
        'ring.c',
        'spool.c',
        'stream.c',
)
