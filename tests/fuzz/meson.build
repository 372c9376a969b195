# SPDX-License-Identifier: LGPL-2.1-or-later
fuzz_targets = [
        'action',
        'container',
        'encode-gzip',
        'encode-lz4',
        'encode-lzma',
        'encode-lzo',
        'encode-zstd',
        'image',
        'manifest',
        'recipe',
        'seal',
        'staging',
        'tar',
        'wrapper',
        'xz',
]

# What a target needs beside the engine. A wrapped function is one that would reach out to the host.
fuzz_extras = {
        'action': declare_dependency(link_args: '-Wl,--wrap=host_id_by_name,--wrap=regex_new,--wrap=fnmatch'),
        'manifest': declare_dependency(link_args: '-Wl,--wrap=getpwnam_r,--wrap=getgrnam_r'),
        'recipe': declare_dependency(
                sources: files('../../tools/recipe/paths.c', '../../tools/recipe/recipe.c'),
                dependencies: tools_dep,
                link_args: '-Wl,--wrap=option_parse',
        ),
}

foreach name : fuzz_targets
        executable(
                'fuzz-' + name,
                'fuzz-' + name + '.c',
                get_option('fuzz') ? [] : 'replay.c',
                dependencies: [engine_dep, fuzz_extras.get(name, [])],
                link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [],
        )
endforeach
