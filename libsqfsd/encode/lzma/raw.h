/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/lzma/coder.h"

/* Writes as raw chunks whatever looks compressed already at the coder's position, which is not 0. `size` is
 * that of the block, which the finder holds. */
void lzma_write_raw(LzmaCoder *coder, const MatchFinder *finder, uint32_t size)
        VARIANT_SYMBOL(lzma_write_raw);
