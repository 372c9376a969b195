/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/macro.h"

/* Whether this host has a user, or a group, of that name. Thread-safe. */
bool host_id_by_name(const char *name, bool is_group, uint32_t *ret);
