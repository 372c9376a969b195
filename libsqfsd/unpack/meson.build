# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'verify.c',
        'verify-blocks.c',
        'verify-portability.c',
)
