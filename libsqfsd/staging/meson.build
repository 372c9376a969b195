# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files('identity.c', 'journal.c', 'open.c', 'records.c', 'staging.c', 'state.c', 'sweep.c')
