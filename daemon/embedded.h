/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* For programs that link the daemon in. */

#include <stdint.h>

/* Does what `sqfsd --private` does, and returns its exit status. A negative `workers` is the default. */
int daemon_run_embedded(int64_t workers);
