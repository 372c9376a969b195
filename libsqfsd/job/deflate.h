/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "wrapper/container.h"

/* The `deflate` of a ContainerWrite. */
int deflate_content(const ContainerWrite *write, int level, uint64_t *ret_size, Error *error);
