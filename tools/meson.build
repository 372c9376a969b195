# SPDX-License-Identifier: LGPL-2.1-or-later

# What sqfsctl and the front ends share.
tools_sources = files(
        'arguments.c',
        'command.c',
        'help.c',
        'json.c',
        'print.c',
)

verb_sources = files(
)

libtools = static_library('tools', tools_sources + verb_sources, dependencies: core_dep)
tools_dep = declare_dependency(link_with: libtools, include_directories: '.', dependencies: core_dep)

sqfsctl = executable('sqfsctl', 'sqfsctl.c', dependencies: tools_dep, install: true)
