/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "codec/bcj.h"

/* The one among the allowed filters that will shrink the block most, or BCJ_NONE. */
Bcj bcj_choose(uint32_t allowed, const uint8_t *block, size_t size);
