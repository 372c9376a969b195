/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* An xz stream of one block, with a CRC32, is:
 *
 *     stream header, block header, LZMA2 chunks, padding, check, index, stream footer
 *
 * All after the chunks follows from their size and the plain bytes. So the encoder writes it with this
 * function, and the decoder checks it by writing it again and comparing. */

#include "base/macro.h"

/* The check takes 4 bytes, the footer 12, and the index 8 if both of its sizes are below 128. At most, the
 * padding takes 3 and the index 16. */
#define XZ_TRAILER_MIN 24
#define XZ_TRAILER_MAX 35

/* `stored` is the size of the block header and the chunks, and `plain` the data before any filter. Returns
 * the trailer's size. */
size_t xz_write_trailer(uint32_t stored, const uint8_t *plain, uint32_t size, uint8_t ret[XZ_TRAILER_MAX]);

/* Pads the first `size` bytes with zeros to a multiple of four, and appends their CRC32, as a block header
 * and an index end. Returns the new size. */
size_t xz_pad_and_checksum(uint8_t *bytes, size_t size);
