# SPDX-License-Identifier: LGPL-2.1-or-later

# A library, since the front ends carry the daemon too.
libdaemon = static_library(
        'daemon',
        files(
                'access.c',
                'closer.c',
                'job-bus.c',
                'job.c',
                'log.c',
                'manager-bus.c',
                'manager.c',
                'queue.c',
                'results.c',
                'rlimits.c',
                'serve.c',
                'settings.c',
                'submit.c',
        ),
        dependencies: engine_dep,
)
daemon_dep = declare_dependency(link_with: libdaemon, include_directories: '..', dependencies: engine_dep)

sqfsd = executable('sqfsd', 'main.c', dependencies: daemon_dep, install: true, install_dir: daemon_dir)
