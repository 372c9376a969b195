# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'job.c',
        'job-pack.c',
        'job-verify.c',
)
