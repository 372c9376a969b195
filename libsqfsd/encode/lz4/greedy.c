/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* lz4's fast mode, with the same result on every host.
 *
 * liblz4 finds matches by hashing a machine word, so its blocks differ with the word's size and byte order.
 * This encoder makes the choices that liblz4 makes on a 64-bit little-endian host, and stands in for it on
 * the others. Every constant here is therefore the format's or liblz4's, and none may be tuned.
 *
 * The method is greedy. Each position that is tried looks up the last one with the same hash, and takes that
 * match if four bytes agree. The step between tries grows while nothing is found. */

#include "encode/lz4/greedy.h"
#include "encode/lz4/format.h"

/* Of liblz4. */
#define SHORT_BLOCK_MAX (65536 + END_NO_MATCH - 2)
#define TRIES_PER_STEP 64

typedef struct Lz4Block {
        uint32_t *latest;
        const uint8_t *input;
        size_t size;
        uint8_t *next, *end; /* of the output */
} Lz4Block;

/* Notes the position under its hash, and returns the one that was there. */
static size_t exchange_latest(Lz4Block *block, size_t position) {
        const uint8_t *bytes = block->input + position;
        size_t hash =
                block->size <= SHORT_BLOCK_MAX
                        ? peek_le32(bytes) * UINT32_C(2654435761) >> (32 - LZ4_GREEDY_HASH_BITS)
                        : (peek_le64(bytes) << 24) * UINT64_C(889523592379) >> (65 - LZ4_GREEDY_HASH_BITS);
        size_t earlier = block->latest[hash];

        block->latest[hash] = position;
        return earlier;
}

/* Returns the distance of a match at the position, or 0. */
static size_t try_position(Lz4Block *block, size_t position) {
        size_t earlier = exchange_latest(block, position);

        if (position - earlier > DISTANCE_MAX ||
            memcmp(block->input + earlier, block->input + position, MATCH_MIN) != 0)
                return 0;
        return position - earlier;
}

/* Moves the position on to the next match. Returns its distance, or 0 at the end of the block. */
static size_t find_match(Lz4Block *block, size_t *position, unsigned acceleration) {
        size_t step = 1;

        for (size_t n_tries = 0; *position + step + END_NO_MATCH <= block->size + 1; n_tries++) {
                size_t distance = try_position(block, *position);
                if (distance > 0)
                        return distance;
                *position += step;
                step = acceleration + n_tries / TRIES_PER_STEP;
        }
        return 0;
}

/* Returns false if there is no room. */
static bool add_sequence(Lz4Block *block, size_t start, size_t n_literals, size_t distance, size_t length) {
        if (sequence_size(n_literals, length) > (size_t) (block->end - block->next))
                return false;

        block->next = put_sequence(block->next, block->input + start, n_literals, distance, length);
        return true;
}

size_t lz4_greedy_compress(
        Lz4Greedy *greedy, const uint8_t *input, size_t size, uint8_t *output, unsigned acceleration) {
        Lz4Block block = { greedy->latest, input, size, output, output + size - 1 };
        size_t written = 0, start = 1;

        /* So every hash starts out at position 0, which is as good a guess as any. */
        *greedy = (Lz4Greedy){};

        size_t distance = find_match(&block, &start, acceleration);
        while (distance > 0) {
                size_t end = start + MATCH_MIN;

                while (start > MAX(written, distance) && input[start - 1] == input[start - 1 - distance])
                        start--;
                while (end < size - END_LITERALS && input[end] == input[end - distance])
                        end++;
                if (!add_sequence(&block, written, start - written, distance, end - start))
                        return 0;

                start = written = end;
                if (end + END_NO_MATCH > size)
                        break;

                (void) exchange_latest(&block, end - 2);
                distance = try_position(&block, start);
                if (distance == 0) {
                        start++;
                        distance = find_match(&block, &start, acceleration);
                }
        }

        return add_sequence(&block, written, size - written, 0, 0) ? block.next - output : 0;
}
