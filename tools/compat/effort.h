/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "options/options.h"

/* Aims at an image no larger than the original's, as a partition that was just large enough must stay so.
 * Call it once the flags have chosen the compressor and its settings. */
int effort_match_original(Options *options, Error *error);
