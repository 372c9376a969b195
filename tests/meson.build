# SPDX-License-Identifier: LGPL-2.1-or-later
cmocka = dependency('cmocka', required: get_option('tests'))

unit_tests = [
        'base',
        'xz',
        'codec',
        'encode',
        'host',
        'io',
        'lru',
        'lz4',
        'pool',
        'tree',
]
unit_tests_with_threads = ['io', 'pool']

if config.get('HAVE_GZIP') == 1
        unit_tests += 'gunzip'
endif
if config.get('HAVE_LIBCRYPTO') == 1
        unit_tests += 'sha256'
endif

if cmocka.found()
        foreach name : unit_tests
                program = executable('test-' + name, 'unit/test-' + name + '.c', dependencies: [engine_dep, cmocka])
                test(name, program, timeout: 1200, suite: name in unit_tests_with_threads ? 'threads' : [])
        endforeach

        executable(
                'compare-image',
                'support/compare-image.c',
                include_directories: includes,
                link_with: libsqfsd,
                dependencies: dependency('threads'),
        )

        executable('run-job', 'support/run-job.c', 'support/faults.c', dependencies: engine_dep)
        shared_module('faults', 'support/faults.c', dependencies: liburing.partial_dependency(compile_args: true))
endif

if cmocka.found() or get_option('fuzz')
        subdir('fuzz')
endif

executable('pack-client', 'support/pack-client.c', dependencies: core_dep)
executable('drive-view', 'support/drive-view.c', view_sources, dependencies: tools_dep)
