# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'append-share.c',
        'append.c',
        'flatten.c',
        'overlay.c',
        'put.c',
        'staged-content.c',
        'staged.c',
)
