# SPDX-License-Identifier: LGPL-2.1-or-later
fuzz_targets = [
        'image',
        'wrapper',
]

foreach name : fuzz_targets
        executable(
                'fuzz-' + name,
                'fuzz-' + name + '.c',
                get_option('fuzz') ? [] : 'replay.c',
                dependencies: engine_dep,
                link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [],
        )
endforeach
