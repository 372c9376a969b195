/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How much of the host this process may use. Both versions of cgroups count, and neither /proc nor /sys
 * has to be there. */

#include "base/macro.h"

/* In bytes: physical memory, or the lowest limit on the process's cgroup and those above it. */
uint64_t host_memory_limit(void);

/* The cgroup's CPU quota in whole CPUs, rounded up, or UINT_MAX if there is none. */
unsigned host_cpu_quota(void);

/* The same, with `root` before every path that is read. For tests. */
uint64_t host_memory_limit_at(const char *root);
unsigned host_cpu_quota_at(const char *root);
