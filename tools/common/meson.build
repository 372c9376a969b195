# SPDX-License-Identifier: LGPL-2.1-or-later
common_sources = files(
        'command.c',
        'inspect.c',
        'json.c',
        'print.c',
        'progress.c',
        'session.c',
        'summary.c',
        'usage.c',
)
