/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <lzma.h>

#include "encode/lzma/coder.h"
#include "encode/lzma/xz-frame.h"

#define BLOCK_HEADER_SIZE (XZ_FRAME_HEADER_SIZE - LZMA_STREAM_HEADER_SIZE)
#define CRC_SIZE 4
#define DICTIONARY_SLOT_FIRST 23

static size_t pad(uint8_t *frame, size_t at) {
        while (at % 4 != 0)
                frame[at++] = 0;
        return at;
}

static size_t append_crc(uint8_t *frame, size_t at, const uint8_t *bytes, size_t size) {
        poke_le32(frame + at, lzma_crc32(bytes, size, 0));
        return at + CRC_SIZE;
}

void xz_frame_write_header(uint8_t *frame, uint32_t dictionary_size, Bcj filter) {
        uint8_t *block = frame + LZMA_STREAM_HEADER_SIZE;
        size_t at = 0;

        _unused_ lzma_ret r =
                lzma_stream_header_encode(&(lzma_stream_flags){ .check = LZMA_CHECK_CRC32 }, frame);
        assert(r == LZMA_OK);

        block[at++] = BLOCK_HEADER_SIZE / 4 - 1;
        block[at++] = filter != BCJ_NONE;
        if (filter != BCJ_NONE) {
                block[at++] = BCJ_FIRST_STREAM_ID + filter;
                block[at++] = 0;
        }

        /* A dictionary's size is told as the slot of its longest distance. */
        block[at++] = LZMA_FILTER_LZMA2;
        block[at++] = 1;
        block[at++] = lzma_slot(dictionary_size - 1) - DICTIONARY_SLOT_FIRST;

        at = pad(block, at);
        append_crc(block, at, block, at);
}

static size_t append_number(uint8_t *frame, size_t at, size_t number) {
        for (; number >= 0x80; number >>= 7)
                frame[at++] = number | 0x80;
        frame[at] = number;
        return at + 1;
}

size_t xz_frame_write_trailer(uint8_t *frame, size_t chunks_size, const uint8_t *input, size_t size) {
        size_t index = append_crc(frame, pad(frame, XZ_FRAME_HEADER_SIZE + chunks_size), input, size),
               at = index;

        /* The index: its mark, the number of blocks, and the one block's two sizes. */
        frame[at++] = 0;
        frame[at++] = 1;
        at = append_number(frame, at, BLOCK_HEADER_SIZE + chunks_size + CRC_SIZE);
        at = pad(frame, append_number(frame, at, size));
        at = append_crc(frame, at, frame + index, at - index);

        _unused_ lzma_ret r = lzma_stream_footer_encode(
                &(lzma_stream_flags){ .check = LZMA_CHECK_CRC32, .backward_size = at - index }, frame + at);
        assert(r == LZMA_OK);
        return at + LZMA_STREAM_HEADER_SIZE;
}
