# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'option-parse.c',
        'option-table.c',
        'options-bus.c',
        'options.c',
)
