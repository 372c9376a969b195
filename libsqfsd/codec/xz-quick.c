/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The usual xz stream of a SquashFS block: one block of plain LZMA2 with a CRC32. This only ever accepts
 * what liblzma would; the verdict on anything else is left to liblzma. */

#include <lzma.h>

#include "base/bytes.h"
#include "base/cleanup.h"
#include "codec/liblzma.h"
#include "codec/lzma2-decode.h"
#include "codec/xz-trailer.h"

static_assert(XZ_TRAILER_MIN >= LZMA2_OVERREAD, "the decoder must stay within the input");

/* Returns the size of the dictionary, or 0. */
static uint32_t read_block_header(const uint8_t *bytes, size_t size, lzma_block *ret) {
        lzma_filter filters[LZMA_FILTERS_MAX + 1];
        uint32_t dictionary_size = 0;

        *ret = (lzma_block){
                .header_size = lzma_block_header_size_decode(bytes[0]),
                .check = LZMA_CHECK_CRC32,
                .filters = filters,
        };
        bool valid = bytes[0] != 0 && ret->header_size < size &&
                     lzma_block_header_decode(ret, NULL, bytes) == LZMA_OK;
        ret->filters = NULL;
        if (!valid)
                return 0;

        if (filters[0].id == LZMA_FILTER_LZMA2 && filters[1].id == LZMA_VLI_UNKNOWN)
                dictionary_size = ((const lzma_options_lzma *) filters[0].options)->dict_size;
        for (size_t i = 0; filters[i].id != LZMA_VLI_UNKNOWN; i++)
                free(filters[i].options);
        return dictionary_size <= XZ_DICTIONARY_MAX ? dictionary_size : 0;
}

int xz_expand_quickly(const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        uint8_t trailer[XZ_TRAILER_MAX];
        lzma_stream_flags flags;
        lzma_block header;

        if (size <= LZMA_STREAM_HEADER_SIZE + XZ_TRAILER_MIN ||
            lzma_stream_header_decode(&flags, input) != LZMA_OK || flags.check != LZMA_CHECK_CRC32)
                return -1;

        const uint8_t *start = input + LZMA_STREAM_HEADER_SIZE, *end = input + size;
        Lzma2Block block = { .input_end = end - XZ_TRAILER_MIN, .output = output, .capacity = capacity };

        block.dictionary_size = read_block_header(start, block.input_end - start, &header);
        if (block.dictionary_size == 0)
                return -1;

        block.input = start + header.header_size;
        int expanded = lzma2_decode(&block);
        if (expanded < 0)
                return -1;

        size_t stored = block.input - start, n = xz_write_trailer(stored, output, expanded, trailer);
        if (n != (size_t) (end - block.input) || memcmp(block.input, trailer, n) != 0)
                return -1;
        if (header.compressed_size != LZMA_VLI_UNKNOWN &&
            header.compressed_size != stored - header.header_size)
                return -1;
        if (header.uncompressed_size != LZMA_VLI_UNKNOWN && header.uncompressed_size != (lzma_vli) expanded)
                return -1;
        return expanded;
}
