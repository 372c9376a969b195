/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The sort files of mksquashfs name files by their paths on the host, and a job's by those in the image. */

#include "compat/pack/sources.h"

/* Translates every -sort. */
int priorities_add(const HostSources *sources, Command *command, Error *error);
