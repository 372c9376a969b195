# SPDX-License-Identifier: LGPL-2.1-or-later

# The core is what clients and readers need; the engine is linked into the daemon alone.
core_sources = []
engine_sources = []

foreach folder : [
        'base',
        'format',
        'codec',
        'image',
        'wrapper',
        'options',
        'protocol',
        'client',
        'tree',
        'pool',
        'io',
        'cache',
        'source',
        'edit',
        'pack',
        'unpack',
        'verify',
        'job',
]
        subdir(folder)
endforeach

includes = include_directories('.', 'include')

libcore = static_library('core', core_sources, include_directories: includes, dependencies: libraries)
core_dep = declare_dependency(link_with: libcore, include_directories: includes, dependencies: libraries)

libengine = static_library('engine', engine_sources, dependencies: [core_dep, liburing])
engine_dep = declare_dependency(link_with: libengine, dependencies: [core_dep, liburing])

libsqfsd = shared_library(
        'sqfsd',
        link_whole: libcore,
        dependencies: libraries,
        link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libsqfsd.sym',
        link_depends: 'libsqfsd.sym',
        version: '1.0.0', # of the ABI, not of the release
        install: true,
)

install_headers('include/sqfsd.h', 'include/sqfsd-client.h', 'include/sqfsd-error.h', 'include/sqfsd-image.h')

import('pkgconfig').generate(
        name: 'sqfsd',
        description: 'Jobs for sqfsd, and a reader for SquashFS images',
        libraries: ['-L${libdir}', '-lsqfsd'],
)
