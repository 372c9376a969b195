# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files('find.c', 'gpt.c', 'part.c', 'partition-types.c', 'signature.c', 'verity.c')
