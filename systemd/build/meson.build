# SPDX-License-Identifier: LGPL-2.1-or-later
build_service = configure_file(
        input: 'sqfsd-build@.service.in',
        output: 'sqfsd-build@.service',
        configuration: {'BINDIR': prefix / get_option('bindir')},
)

# %E in the units is /etc for the system's manager and ~/.config for a user's.
foreach manager : ['system', 'user']
        install_data(build_service, 'sqfsd-build@.path', 'sqfsd-build@.timer', install_dir: 'lib/systemd' / manager)
endforeach
