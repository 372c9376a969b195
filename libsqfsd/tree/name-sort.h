/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stddef.h>

/* Sorts by unsigned bytes, in time that is linear even where the names no longer fit the CPU's cache. */
void sort_names(const char **names, size_t n);
