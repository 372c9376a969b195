/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The usual xz stream of a SquashFS block: one block of LZMA2, perhaps behind a branch filter, with a CRC32.
 * This only ever accepts what liblzma would; the verdict on anything else is left to liblzma. */

#include <lzma.h>

#include "base/bytes.h"
#include "base/cleanup.h"
#include "codec/bcj.h"
#include "codec/liblzma.h"
#include "codec/lzma-model.h"
#include "codec/lzma2-decode.h"
#include "codec/xz-trailer.h"

static_assert(XZ_TRAILER_MIN >= LZMA2_OVERREAD, "the decoder must stay within the input");

/* Returns the size of the dictionary, or 0. The branch filter is LZMA_VLI_UNKNOWN if there is none. */
static uint32_t read_block_header(const uint8_t *bytes, size_t size, lzma_block *ret, lzma_vli *ret_filter) {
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

        /* A branch filter has options only if it starts at an offset. */
        bool is_filtered = filters[0].id - BCJ_FIRST_STREAM_ID < _BCJ_MAX && !filters[0].options;
        const lzma_filter *last = &filters[is_filtered];

        *ret_filter = is_filtered ? filters[0].id : LZMA_VLI_UNKNOWN;
        if (last[0].id == LZMA_FILTER_LZMA2 && last[1].id == LZMA_VLI_UNKNOWN)
                dictionary_size = ((const lzma_options_lzma *) last->options)->dict_size;
        for (size_t i = 0; filters[i].id != LZMA_VLI_UNKNOWN; i++)
                free(filters[i].options);
        return dictionary_size <= XZ_DICTIONARY_MAX ? dictionary_size : 0;
}

/* liblzma runs a branch filter only behind LZMA2, so it is given the bytes as raw chunks. Each is copied
 * first, as the result takes its place. */
static bool undo_branch_filter(lzma_vli filter, uint8_t *bytes, size_t size) {
        _cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
        lzma_options_lzma options = { .dict_size = LZMA_DICT_SIZE_MIN };
        lzma_filter chain[] = { { filter }, { LZMA_FILTER_LZMA2, &options }, { LZMA_VLI_UNKNOWN } };
        uint8_t chunk[LZMA2_RAW_HEADER_SIZE + LZMA_DICT_SIZE_MIN + 1];

        lzma_ret r = lzma_raw_decoder(&stream, chain);
        stream.next_out = bytes;
        stream.avail_out = size;

        for (size_t at = 0, n; at < size && r == LZMA_OK && stream.avail_in == 0; at += n) {
                n = MIN(size - at, (size_t) LZMA_DICT_SIZE_MIN);
                chunk[0] = at == 0 ? LZMA2_FIRST_RAW : LZMA2_RAW;
                chunk[1] = (n - 1) >> 8;
                chunk[2] = n - 1;
                memcpy(chunk + LZMA2_RAW_HEADER_SIZE, bytes + at, n);
                chunk[LZMA2_RAW_HEADER_SIZE + n] = LZMA2_END;

                stream.next_in = chunk;
                stream.avail_in = LZMA2_RAW_HEADER_SIZE + n + (at + n == size);
                r = lzma_code(&stream, LZMA_RUN);
        }
        return r == LZMA_STREAM_END;
}

int xz_expand_quickly(const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        uint8_t trailer[XZ_TRAILER_MAX];
        lzma_stream_flags flags;
        lzma_block header;
        lzma_vli filter;

        if (size <= LZMA_STREAM_HEADER_SIZE + XZ_TRAILER_MIN ||
            lzma_stream_header_decode(&flags, input) != LZMA_OK || flags.check != LZMA_CHECK_CRC32)
                return -1;

        const uint8_t *start = input + LZMA_STREAM_HEADER_SIZE, *end = input + size;
        Lzma2Block block = { .input_end = end - XZ_TRAILER_MIN, .output = output, .capacity = capacity };

        block.dictionary_size = read_block_header(start, block.input_end - start, &header, &filter);
        if (block.dictionary_size == 0)
                return -1;

        block.input = start + header.header_size;
        int expanded = lzma2_decode(&block);
        if (expanded < 0 || (filter != LZMA_VLI_UNKNOWN && !undo_branch_filter(filter, output, expanded)))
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
