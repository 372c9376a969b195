# SPDX-License-Identifier: LGPL-2.1-or-later

# The core is what clients and readers need; the engine is linked into the daemon alone.
core_sources = []
engine_sources = []

foreach folder : [
        'base', 'options', 'format', 'codec', 'tree', 'pool', 'io', 'image',
        'wrapper', 'source', 'cache', 'pack', 'unpack', 'job', 'protocol', 'client',
]
        subdir(folder)
endforeach

includes = include_directories('.', 'include')

libcore = static_library('core', core_sources, include_directories: includes, dependencies: libraries)
core_dep = declare_dependency(link_with: libcore, include_directories: includes, dependencies: libraries)

libengine = static_library('engine', engine_sources, dependencies: [core_dep, liburing])
engine_dep = declare_dependency(link_with: libengine, dependencies: [core_dep, liburing])
