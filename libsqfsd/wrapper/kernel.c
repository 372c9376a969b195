/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The compression is told from the bytes, since a header says "none" for a kernel that brings its own
 * loader. A stream's end is not judged: kernels are padded, and the header around them has the checksum. */

#if HAVE_XZ
#include <lzma.h>
#endif
#if HAVE_GZIP
#include <zlib.h>
#endif

#include "base/bytes.h"
#include "codec/lzma-stream.h"
#include "wrapper/kernel.h"

#define LOADER_SIZE_MAX KIB(64)
#define LZMA_MEMORY_MAX MIB(65)
#define STEP KIB(256)

#if HAVE_GZIP
static int expand_gzip(const uint8_t *packed, size_t size, size_t size_max, Buffer *output) {
        z_stream stream = { .next_in = (uint8_t *) packed, .avail_in = size };
        int status = inflateInit2(&stream, MAX_WBITS + 16);

        while (status == Z_OK && output->n < size_max) {
                size_t room = MIN(STEP, size_max - output->n);

                if (array_reserve(output, room) < 0) {
                        status = Z_MEM_ERROR;
                        break;
                }
                stream.next_out = output->items + output->n;
                stream.avail_out = room;
                status = inflate(&stream, Z_NO_FLUSH);
                output->n += room - stream.avail_out;
        }
        inflateEnd(&stream);
        return status == Z_MEM_ERROR ? -ENOMEM : 0;
}
#endif

#if HAVE_XZ
/* LZMA has no magic. But its properties have a range, encoders choose a dictionary of whole pages, the
 * length is modest or unknown, and the range coder's first byte is 0. */
static bool starts_lzma(const uint8_t bytes[LZMA_HEADER_SIZE + 1]) {
        uint32_t dictionary = peek_le32(bytes + 1);
        uint64_t length = peek_le64(bytes + LZMA_HEADER_LENGTH_OFFSET);

        return bytes[0] < 9 * 5 * 5 && dictionary > 0 && dictionary % KIB(4) == 0 &&
               __builtin_popcount(dictionary) <= 2 && dictionary < LZMA_MEMORY_MAX &&
               (length == UINT64_MAX || (length > 0 && length < MIB(1024))) && bytes[LZMA_HEADER_SIZE] == 0;
}

static int expand_lzma(const uint8_t *packed, size_t size, size_t size_max, Buffer *output) {
        lzma_stream stream = LZMA_STREAM_INIT;
        lzma_ret status = lzma_alone_decoder(&stream, LZMA_MEMORY_MAX);

        stream.next_in = packed;
        stream.avail_in = size;
        while (status == LZMA_OK && output->n < size_max) {
                size_t room = MIN(STEP, size_max - output->n);

                if (array_reserve(output, room) < 0) {
                        status = LZMA_MEM_ERROR;
                        break;
                }
                stream.next_out = output->items + output->n;
                stream.avail_out = room;
                status = lzma_code(&stream, LZMA_RUN);
                output->n += room - stream.avail_out;
        }
        lzma_end(&stream);
        return status == LZMA_MEM_ERROR ? -ENOMEM : 0;
}

/* A loader's own data can pass for a header, so a few are tried. What those yield is too little to matter.
 */
static int find_and_expand_lzma(const uint8_t *packed, size_t size, size_t size_max, Buffer *output) {
        unsigned tries = 16;

        for (size_t i = 0; i < LOADER_SIZE_MAX && i + LZMA_HEADER_SIZE < size && tries > 0; i++) {
                if (!starts_lzma(packed + i))
                        continue;

                tries--;
                int r = expand_lzma(packed + i, size - i, size_max, output);
                if (r < 0 || output->n >= size - i)
                        return r;
        }
        return 0;
}
#endif

int kernel_expand(_unused_ const uint8_t *packed,
                  _unused_ size_t size,
                  _unused_ size_t size_max,
                  _unused_ Buffer *output,
                  Error *error) {
        int r = 0;

#if HAVE_GZIP
        if (size >= 3 && memcmp(packed, "\x1f\x8b\x08", 3) == 0)
                r = expand_gzip(packed, size, size_max, output);
#endif
#if HAVE_XZ
        if (r == 0 && output->n == 0)
                r = find_and_expand_lzma(packed, size, size_max, output);
#endif
        return r < 0 ? error_oom(error) : 0;
}
