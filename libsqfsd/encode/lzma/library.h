/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "codec/liblzma.h"
#include "encode/backend.h"

/* The settings in liblzma's terms. Our own parser takes its dictionary size, lc, lp and pb from them too. */
lzma_options_lzma liblzma_options(const CodecSettings *settings, BlockKind kind);
