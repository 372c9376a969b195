/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The flags for times. Where the original would store the clock's time, the image gets its newest entry's.
 */

#include "compat/pack/sources.h"

/* The options must have $SOURCE_DATE_EPOCH by now. */
int times_choose(Command *command, const HostSources *sources, Error *error);
