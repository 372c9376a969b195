# SPDX-License-Identifier: LGPL-2.1-or-later
build_units = files('sqfsd-build@.path', 'sqfsd-build@.timer')
foreach name : ['sqfsd-build@.service', 'sqfsd-watch@.service']
        build_units += configure_file(input: name + '.in', output: name, configuration: {'BINDIR': prefix / get_option('bindir')})
endforeach

# %E in the units is /etc for the system's manager and ~/.config for a user's.
foreach manager : ['system', 'user']
        install_data(build_units, install_dir: 'lib/systemd' / manager)
endforeach
