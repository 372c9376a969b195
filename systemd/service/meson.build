# SPDX-License-Identifier: LGPL-2.1-or-later
datadir = get_option('datadir')

foreach template, place : {
        'sqfsd.system.service': 'lib/systemd/system/sqfsd.service',
        'sqfsd.user.service': 'lib/systemd/user/sqfsd.service',
        'io.sqfsd1.system.service': datadir / 'dbus-1/system-services/io.sqfsd1.service',
        'io.sqfsd1.user.service': datadir / 'dbus-1/services/io.sqfsd1.service',
}
        file = configure_file(input: template + '.in', output: template, configuration: {'DAEMON': daemon_dir / 'sqfsd'})
        install_data(file, install_dir: import('fs').parent(place), rename: import('fs').name(place))
endforeach

# The system bus and polkit do not look under /usr/local.
policy_dir = prefix == '/usr/local' ? '/usr/share' : datadir
install_data('io.sqfsd1.conf', install_dir: policy_dir / 'dbus-1/system.d')
install_data('io.sqfsd1.policy', install_dir: policy_dir / 'polkit-1/actions')

install_data('io.sqfsd1.xml', install_dir: datadir / 'dbus-1/interfaces')
