# SPDX-License-Identifier: LGPL-2.1-or-later

subdir('common')

libtools = static_library('tools', common_sources, dependencies: core_dep)
tools_dep = declare_dependency(link_with: libtools, include_directories: '.', dependencies: core_dep)

# Listed here, since a build folder for sqfsctl/ would take the name of the program.
sqfsctl_sources = files(
        'sqfsctl/arguments.c',
        'sqfsctl/block-shares.c',
        'sqfsctl/diff-input.c',
        'sqfsctl/difference.c',
        'sqfsctl/directory-walk.c',
        'sqfsctl/foreign-flags.c',
        'sqfsctl/help.c',
        'sqfsctl/hunks.c',
        'sqfsctl/main.c',
        'sqfsctl/patch.c',
        'sqfsctl/verb-build.c',
        'sqfsctl/verb-cache.c',
        'sqfsctl/verb-cancel.c',
        'sqfsctl/verb-cat.c',
        'sqfsctl/verb-completion.c',
        'sqfsctl/verb-diff.c',
        'sqfsctl/verb-du.c',
        'sqfsctl/verb-exec.c',
        'sqfsctl/verb-help.c',
        'sqfsctl/verb-info.c',
        'sqfsctl/verb-jobs.c',
        'sqfsctl/verb-ls.c',
        'sqfsctl/verb-mount.c',
        'sqfsctl/verb-pack.c',
        'sqfsctl/verb-repack.c',
        'sqfsctl/verb-scan.c',
        'sqfsctl/verb-status.c',
        'sqfsctl/verb-unmount.c',
        'sqfsctl/verb-unpack.c',
        'sqfsctl/verb-verify.c',
        'sqfsctl/verb-wait.c',
        'sqfsctl/verb-watch.c',
)

subdir('exec')
subdir('preload')
subdir('recipe')
subdir('view')
sqfsctl_sources += exec_sources + recipe_sources + view_sources

sqfsctl_sources += files('mount/control.c', 'mount/mount-table.c')
if config.get('HAVE_FUSE') == 1
        sqfsctl_sources += files(
                'mount/guard.c',
                'mount/reading-server.c',
                'mount/request-loop.c',
                'mount/server.c',
                'mount/supervisor.c',
                'mount/writable-directories.c',
                'mount/writable-files.c',
                'mount/writable-server.c',
                'mount/writable-xattrs.c',
                'mount/writable.c',
        )
        sqfsctl_sources += files('mount/filesystem.c', 'mount/mount-options.c', 'mount/read-ahead.c', 'mount/read-stream.c')
endif

sqfsctl = executable('sqfsctl', sqfsctl_sources, dependencies: tools_dep, install: true)

completions = {
        'bash': ['sqfsctl.bash', 'bash-completion/completions'],
        'zsh': ['_sqfsctl', 'zsh/vendor-completions'],
        'fish': ['sqfsctl.fish', 'fish/vendor_completions.d'],
}

foreach shell, place : meson.can_run_host_binaries() ? completions : {}
        custom_target(
                output: place[0],
                command: [sqfsctl, 'completion', shell],
                capture: true,
                install: true,
                install_dir: get_option('datadir') / place[1],
        )
endforeach

subdir('compat')
