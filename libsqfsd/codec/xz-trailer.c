/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <lzma.h>
#if HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

#include "base/bytes.h"
#include "codec/xz-trailer.h"

#define CRC_SIZE 4

/* libdeflate's CRC32 uses the processor's carry-less multiplication; liblzma's does only from 5.6 on. */
static uint32_t block_crc32(const uint8_t *bytes, size_t size) {
#if HAVE_LIBDEFLATE
        return libdeflate_crc32(0, bytes, size);
#else
        return lzma_crc32(bytes, size, 0);
#endif
}

size_t xz_pad_and_checksum(uint8_t *bytes, size_t size) {
        while (size % 4 != 0)
                bytes[size++] = 0;
        poke_le32(bytes + size, lzma_crc32(bytes, size, 0));
        return size + CRC_SIZE;
}

/* Seven bits to a byte, the lowest first. */
static uint8_t *put_number(uint8_t *next, uint32_t number) {
        for (; number >= 0x80; number >>= 7)
                *next++ = number | 0x80;
        *next++ = number;
        return next;
}

size_t xz_write_trailer(uint32_t stored, const uint8_t *plain, uint32_t size, uint8_t ret[XZ_TRAILER_MAX]) {
        size_t padding = -stored % 4;
        uint8_t *index = ret + padding + CRC_SIZE, *next = index;

        memset(ret, 0, padding);
        poke_le32(ret + padding, block_crc32(plain, size));

        /* The index: its mark, the number of blocks, and the one block's two sizes. */
        *next++ = 0;
        *next++ = 1;
        next = put_number(put_number(next, stored + CRC_SIZE), size);
        size_t index_size = xz_pad_and_checksum(index, next - index);

        lzma_stream_flags flags = { .check = LZMA_CHECK_CRC32, .backward_size = index_size };
        _unused_ lzma_ret r = lzma_stream_footer_encode(&flags, index + index_size);
        assert(r == LZMA_OK);
        return padding + CRC_SIZE + index_size + LZMA_STREAM_HEADER_SIZE;
}
