# SPDX-License-Identifier: LGPL-2.1-or-later

compat_sources = files(
        'command-log.c',
        'date.c',
        'effort.c',
        'flags.c',
        'frontend.c',
        'help/compressors.c',
        'help/help.c',
        'help/sections.c',
)

compat_sources += files(
        'pack/attributes.c',
        'pack/encoding.c',
        'pack/excludes.c',
        'pack/info.c',
        'pack/packing.c',
        'pack/priorities.c',
        'pack/pseudo.c',
        'pack/sources.c',
        'pack/summary.c',
        'pack/times.c',
)

compat_sources += files(
        'pack/action-server.c',
        'pack/actions.c',
        'pack/append.c',
        'pack/pseudo-argument.c',
        'pack/pseudo-file.c',
        'pack/pseudo-line.c',
        'pack/recover.c',
        'pack/stream.c',
)

compat_sources += files(
        'unpack/cat.c',
        'unpack/extraction.c',
        'unpack/follow.c',
        'unpack/input.c',
        'unpack/listing.c',
        'unpack/patterns.c',
        'unpack/pseudo-output.c',
        'unpack/selection.c',
        'unpack/state.c',
        'unpack/survey.c',
)

compat_sources += files(
        'ng/destination.c',
        'ng/draft.c',
        'ng/generated.c',
        'ng/pack-file.c',
        'ng/pack-glob.c',
        'ng/show.c',
        'ng/sort-file.c',
        'ng/subtree.c',
        'ng/super-diff.c',
        'ng/text.c',
        'ng/unpacking.c',
        'ng/writer.c',
        'ng/xattr-file.c',
)

libcompat = static_library('compat', compat_sources, dependencies: [tools_dep, daemon_dep.partial_dependency(includes: true)])

front_ends = {
        'mksquashfs': 'pack',
        'sqfstar': 'pack',
        'sqfscat': 'unpack',
        'unsquashfs': 'unpack',
        'gensquashfs': 'ng',
        'rdsquashfs': 'ng',
        'sqfs2tar': 'ng',
        'sqfsdiff': 'ng',
        'tar2sqfs': 'ng',
}

# A folder of their own, so that they shadow the originals only for those who put it in PATH.
foreach name, folder : front_ends
        executable(
                name,
                folder / name + '.c',
                link_with: libcompat,
                dependencies: [tools_dep, daemon_dep],
                install: true,
                install_dir: 'lib/sqfsd/compat',
        )
endforeach
