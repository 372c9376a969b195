# SPDX-License-Identifier: LGPL-2.1-or-later
subdir('service')
subdir('build')

install_subdir('examples', install_dir: get_option('datadir') / 'doc/sqfsd')
