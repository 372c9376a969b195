# SPDX-License-Identifier: LGPL-2.1-or-later
sqfsd = executable(
        'sqfsd',
        files(
                'access.c',
                'closer.c',
                'job-bus.c',
                'job.c',
                'log.c',
                'main.c',
                'manager-bus.c',
                'manager.c',
                'queue.c',
                'results.c',
                'rlimits.c',
                'settings.c',
                'submit.c',
        ),
        dependencies: engine_dep,
        install: true,
        install_dir: daemon_dir,
)
