# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'header.c',
        'write.c',
)
