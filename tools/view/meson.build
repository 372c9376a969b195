# SPDX-License-Identifier: LGPL-2.1-or-later
view_sources = files('attributes.c', 'commit-check.c', 'content.c', 'names.c', 'read.c', 'staged-image.c', 'view.c')
