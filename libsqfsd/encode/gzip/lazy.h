/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "encode/gzip/search.h"
#include "encode/gzip/writer.h"

/* Makes the batch that begins at `start`. */
DeflateSection deflate_parse_lazily(const WindowFinder *finder,
                                    const DeflatePrices *prices,
                                    uint32_t start,
                                    DeflateToken *tokens) VARIANT_SYMBOL(deflate_parse_lazily);
