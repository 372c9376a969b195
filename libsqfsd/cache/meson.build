# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files('folder.c')
engine_sources += files('cache.c', 'sha256-pair.c')
