# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'activation.c',
        'client.c',
        'companions.c',
        'connect.c',
        'container-name.c',
        'job.c',
        'output.c',
        'private.c',
        'probe.c',
        'request.c',
        'submit.c',
)
