/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Fits the daemon into the resource limits that it was started with. */

#include "settings.h"

/* Returns the limit on open files that holds afterwards. */
uint64_t rlimits_raise_open_files(void);

/* Under a limit on address space, makes threads and malloc() reserve less of it, and lowers the settings to
 * what fits. Without one it does nothing. Call it before any thread is started. */
void rlimits_fit_address_space(Settings *settings);
