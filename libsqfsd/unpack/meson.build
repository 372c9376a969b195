# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'attributes.c',
        'batch.c',
        'content.c',
        'create.c',
        'destination.c',
        'directory.c',
        'entry-list.c',
        'extract.c',
        'plan.c',
        'tar.c',
)
