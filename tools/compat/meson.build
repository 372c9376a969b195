# SPDX-License-Identifier: LGPL-2.1-or-later

libcompat = static_library(
        'compat',
        files('effort.c', 'frontend.c', 'listing.c', 'packing.c', 'pseudo.c', 'selection.c', 'sources.c'),
        dependencies: tools_dep,
)

# A folder of their own, so that they shadow the originals only for those who put it in PATH.
foreach name : ['mksquashfs', 'sqfstar', 'unsquashfs', 'tar2sqfs', 'sqfs2tar']
        executable(
                name,
                name + '.c',
                link_with: libcompat,
                dependencies: tools_dep,
                install: true,
                install_dir: 'lib/sqfsd/compat',
        )
endforeach
