# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'job-pack.c',
        'job-source.c',
        'job-verify.c',
        'job.c',
        'job-repack.c',
        'repack-build.c',
        'repack-plan.c',
        'job-unpack.c',
)
