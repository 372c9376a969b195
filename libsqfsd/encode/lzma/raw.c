/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Copies data that is compressed already, without the parser.
 *
 * Problem. Such data is the slowest of all to parse, to write and to read, since each byte is a literal. It
 * comes out 1.4% larger, and the model forgets what it had learned. A fragment block often holds some of it
 * between files that compress well.
 *
 * Method. LZMA2 can hold raw chunks between coded ones, for 13 bytes of headers and flushing. The data is
 * judged a *cell* at a time. A cell is random if it has next to no matches, and if two of its bytes are
 * equal hardly more often than by chance. The same is asked of the high halves of neighbouring bytes, which
 * a literal's context would exploit. */

#include "encode/lzma/raw.h"

/* All of these are tuned. */
#define CELL_SIZE 512U
#define CELLS_MIN 2
#define MATCHES_PER_CELL_MAX 12
#define COLLISIONS_MAX 620 /* pairs of equal bytes in a cell; chance gives 511, give or take 23 */

static bool is_random(const MatchFinder *finder, uint32_t start) {
        const uint8_t *data = finder->data;
        uint16_t bytes[256] = {}, halves[256] = {};
        uint32_t n_equal_bytes = 0, n_equal_halves = 0, n_matches = 0;

        for (uint32_t i = start; i < start + CELL_SIZE; i++) {
                int32_t earlier = finder->links4[i];

                n_equal_bytes += bytes[data[i]]++;
                n_equal_halves += halves[(data[i - 1] & 0xf0) | data[i] >> 4]++;
                n_matches += (earlier >= 0) & (peek_le32(data + MAX(earlier, 0)) == peek_le32(data + i));
        }
        return MAX(n_equal_bytes, n_equal_halves) <= COLLISIONS_MAX && n_matches <= MATCHES_PER_CELL_MAX;
}

/* How many bytes from `start` are random, as far as one chunk holds them. */
static uint32_t random_length(const MatchFinder *finder, uint32_t start, uint32_t size) {
        uint32_t limit = MIN(size - start, (uint32_t) LZMA2_STORED_SIZE_MAX), length = 0;

        while (length + CELL_SIZE <= limit && is_random(finder, start + length))
                length += CELL_SIZE;
        return length;
}

void lzma_write_raw(LzmaCoder *coder, const MatchFinder *finder, uint32_t size) {
        while (coder->chunked && !coder->overflowed) {
                uint32_t length = random_length(finder, coder->position, size);
                if (length < CELLS_MIN * CELL_SIZE)
                        return;

                lzma_coder_put_raw(coder, length);
        }
}
