# SPDX-License-Identifier: LGPL-2.1-or-later
scdoc = find_program('scdoc', required: get_option('man'))

pages = [
        'libsqfsd.3',
        'sqfsd-design.7',
        'sqfsd-format.7',
        'sqfsd-benchmarks.7',
        'sqfsd-cache.7',
        'io.sqfsd1.5',
        'sqfsctl.1',
        'sqfsd.8',
        'sqfsd.actions.5',
        'sqfsd.conf.5',
        'sqfsd.manifest.5',
        'sqfsd.recipe.5',
        'sqfsd-compat.7',
        'sqfsd-firmware.7',
        'sqfsd-seal.7',
        'sqfsd-staging.7',
]

foreach page : scdoc.found() ? pages : []
        custom_target(
                input: page + '.scd',
                output: page,
                command: scdoc,
                feed: true,
                capture: true,
                install: true,
                install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
        )
endforeach
