# SPDX-License-Identifier: LGPL-2.1-or-later
recipe_sources = files(
        'build.c',
        'changes.c',
        'hooks.c',
        'paths.c',
        'recipe.c',
        'units.c',
        'version-record.c',
        'versions.c',
)
