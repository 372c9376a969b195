/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "codec/bcj.h"

#define XZ_BLOCK_HEADER_SIZE 12
#define XZ_HEADERS_SIZE 24

/* The stream header and the block header, which come before the chunks; see codec/xz-trailer.h. */
void xz_write_headers(uint32_t dictionary_size, Bcj filter, uint8_t ret[XZ_HEADERS_SIZE]);
