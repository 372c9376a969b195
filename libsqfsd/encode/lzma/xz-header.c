/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <lzma.h>

#include "codec/xz-trailer.h"
#include "encode/lzma/coder.h"
#include "encode/lzma/xz-header.h"

/* The format numbers the sizes 4K, 6K, 8K, 12K and so on, just as slots number distances from this one. */
#define DICTIONARY_SLOT_FIRST 23

void xz_write_headers(uint32_t dictionary_size, Bcj filter, uint8_t ret[XZ_HEADERS_SIZE]) {
        uint8_t *block = ret + LZMA_STREAM_HEADER_SIZE;
        size_t at = 0;

        _unused_ lzma_ret r =
                lzma_stream_header_encode(&(lzma_stream_flags){ .check = LZMA_CHECK_CRC32 }, ret);
        assert(r == LZMA_OK);

        /* The header's size, and the number of filters less one. Then each filter's id, the length of its
         * properties, and those. */
        block[at++] = XZ_BLOCK_HEADER_SIZE / 4 - 1;
        block[at++] = filter != BCJ_NONE;
        if (filter != BCJ_NONE) {
                block[at++] = BCJ_FIRST_STREAM_ID + filter;
                block[at++] = 0;
        }
        block[at++] = LZMA_FILTER_LZMA2;
        block[at++] = 1;
        block[at++] = lzma_slot(dictionary_size - 1) - DICTIONARY_SLOT_FIRST;

        xz_pad_and_checksum(block, at);
}
