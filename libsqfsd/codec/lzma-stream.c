/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/lzma-stream.h"
#include "base/bytes.h"

#define XZ_MAGIC "\3757zXZ"
#define XZ_STREAM_HEADER_SIZE 12
#define XZ_CHECK_OFFSET 7
#define XZ_CHECK_CRC32 1
#define XZ_FILTER_LZMA2 0x21

/* In a block header's flags. */
#define XZ_MORE_FILTERS 0x03
#define XZ_HAS_SIZES 0xc0

bool lzma_inspect_stream(const uint8_t *bytes, size_t size, LzmaStreamInfo *ret) {
        if (size < LZMA_HEADER_SIZE)
                return false;

        *ret = (LzmaStreamInfo){ .dictionary_size = peek_le32(bytes + 1),
                                 .has_properties = true,
                                 .filter = BCJ_NONE };
        return lzma_properties_from_byte(bytes[0], &ret->properties);
}

static uint32_t lzma2_dictionary_size(uint8_t byte) {
        return byte >= 40 ? UINT32_MAX : (2U | (byte & 1)) << (byte / 2 + 11);
}

bool xz_inspect_stream(const uint8_t *bytes, size_t size, LzmaStreamInfo *ret) {
        size_t at = XZ_STREAM_HEADER_SIZE;

        if (size < at + 2 || memcmp(bytes, XZ_MAGIC, sizeof(XZ_MAGIC)) != 0)
                return false;

        size_t end = at + (bytes[at] + 1) * 4;
        uint8_t flags = bytes[at + 1];
        if (end + LZMA2_PROPERTIES_OFFSET >= size)
                return false;

        at += 2;
        for (int n_sizes = __builtin_popcount(flags & XZ_HAS_SIZES); n_sizes > 0 && at < end; at++)
                n_sizes -= bytes[at] < 0x80;

        *ret = (LzmaStreamInfo){ .filter = BCJ_NONE,
                                 .foreign_check = bytes[XZ_CHECK_OFFSET] > XZ_CHECK_CRC32 };

        /* Each filter is an id, the length of its properties, and those. */
        for (int n = flags & XZ_MORE_FILTERS; n > 0 && at + 2 <= end; n--) {
                unsigned filter = bytes[at] - BCJ_FIRST_STREAM_ID, length = bytes[at + 1];

                if (filter < _BCJ_MAX && length == 0 && ret->filter == BCJ_NONE)
                        ret->filter = filter;
                else
                        ret->foreign_filter = true;
                at += 2 + length;
        }
        if (at + 3 > end || bytes[at] != XZ_FILTER_LZMA2)
                return false;

        ret->dictionary_size = lzma2_dictionary_size(bytes[at + 2]);
        ret->has_properties =
                bytes[end] >= LZMA2_NEW_PROPERTIES &&
                lzma_properties_from_byte(bytes[end + LZMA2_PROPERTIES_OFFSET], &ret->properties);
        return true;
}
