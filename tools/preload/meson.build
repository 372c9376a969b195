# SPDX-License-Identifier: LGPL-2.1-or-later

# It is loaded into other programs, which have no sanitizer's runtime. glibc's headers promise that paths are not
# NULL, but programs probe for system calls with one that is.
preload_options = ['b_sanitize=none', 'b_lto=false', 'b_coverage=false']
preload_arguments = ['-fno-sanitize=all', '-fno-delete-null-pointer-checks']
preload_includes = [core_dep.partial_dependency(includes: true), declare_dependency(include_directories: '..')]

# See preload.h.
width_dependent = files('directory.c', 'fts.c', 'ftw.c', 'open.c', 'status.c', 'times.c')
narrow_variants = []
foreach width : cc.sizeof('long') == 4 ? ['OFFSETS', 'TIMES'] : ['OFFSETS']
        narrow_variants += static_library(
                'narrow-' + width.to_lower(),
                width_dependent,
                c_args: preload_arguments + ['-DNARROW_' + width],
                dependencies: preload_includes,
                override_options: preload_options,
                pic: true,
        )
endforeach

preload_library = shared_library(
        'sqfsd-preload',
        width_dependent,
        files(
                'attributes.c',
                'audit.c',
                'catalog.c',
                'connection.c',
                'environment.c',
                'locate.c',
                'names.c',
                'paths.c',
                'settings.c',
                'spawn-actions.c',
                'spawn.c',
        ),
        c_args: preload_arguments,
        link_args: '-Wl,-Bsymbolic-functions',
        link_whole: narrow_variants,
        dependencies: preload_includes,
        override_options: preload_options,
        install: true,
        install_dir: preload_dir,
)
