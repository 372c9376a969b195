/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/pack/sources.h"

/* The flags for owners, modes and xattrs, and the original's defaults for directories that no source has. */
int attributes_choose(Command *command, const HostSources *sources, Error *error);
