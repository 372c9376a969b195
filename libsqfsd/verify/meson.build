# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'blocks.c',
        'portability.c',
        'verify.c',
)
