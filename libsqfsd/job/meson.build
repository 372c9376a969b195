# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'deflate.c',
        'job.c',
        'memory.c',
        'pack-settings.c',
        'pack.c',
        'repack-build.c',
        'repack-changes.c',
        'repack-dialect.c',
        'repack-inherit.c',
        'repack-kernel.c',
        'repack-plan.c',
        'repack.c',
        'source.c',
        'unpack.c',
        'verify.c',
        'wrapper-check.c',
)
