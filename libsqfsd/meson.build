# SPDX-License-Identifier: LGPL-2.1-or-later

# The core is what the tools need; the engine is linked only where the daemon is.
core_sources = []
engine_sources = []

foreach folder : [
        'base',
        'format',
        'codec',
        'image',
        'options',
        'protocol',
        'client',
]
        subdir(folder)
endforeach

# The shared library is the reader and the client. The linker drops what its exports do not reach.
public_sources = core_sources

foreach folder : [
        'tar',
        'seal',
        'staging',
        'wrapper',
        'tree',
        'action',
        'pool',
        'io',
        'cache',
        'encode',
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

variant_flags = {'scalar': ['-DVECTORS=0']}
if config.get('HAVE_VECTOR_VARIANT') == 1
        variant_flags += {'vector': ['-DVECTORS=1', vector_flags[host_machine.cpu_family()]]}
endif

variants = []
foreach name, flags : variant_flags
        variants += static_library('encode-' + name, variant_sources, c_args: flags, dependencies: core_dep)
endforeach

libengine = static_library('engine', engine_sources, dependencies: [core_dep, liburing])
engine_dep = declare_dependency(
        link_with: libengine,
        link_whole: variants, # so that a symbol which both define is an error
        link_args: '-Wl,--build-id', # encode/code-hash.c counts on it
        dependencies: [core_dep, liburing],
)

libsqfsd = shared_library(
        'sqfsd',
        objects: libcore.extract_objects(public_sources),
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
