/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/lzma/coder.h"

/* If the bytes at the coder's position count up, as in a list of numbers, writes some KiB of them and
 * returns true. `size` is that of the block, which the finder holds. */
bool lzma_write_stride(LzmaCoder *coder, const MatchFinder *finder, uint32_t size)
        VARIANT_SYMBOL(lzma_write_stride);
