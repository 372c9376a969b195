# SPDX-License-Identifier: LGPL-2.1-or-later
core_sources += files('decode.c')
engine_sources += files('encode.c')
