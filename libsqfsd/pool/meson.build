# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'host.c',
        'pool.c',
        'work-queue.c',
)
