# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'channel.c',
        'evaluate.c',
        'finish.c',
        'keywords.c',
        'move.c',
        'parse.c',
        'stages.c',
)
