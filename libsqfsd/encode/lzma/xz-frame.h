/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The xz container around one block's LZMA2 chunks. */

#include "codec/bcj.h"

#define XZ_FRAME_HEADER_SIZE 24
#define XZ_FRAME_SIZE_MAX 56 /* of header and trailer together */

void xz_frame_write_header(uint8_t *frame, uint32_t dictionary_size, Bcj filter);

/* The chunks stand after the header; `input` is the block before any filter. Returns the frame's size. */
size_t xz_frame_write_trailer(uint8_t *frame, size_t chunks_size, const uint8_t *input, size_t size);
