# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files(
        'identity.c',
        'properties.c',
        'protocol.c',
        'status.c',
)
