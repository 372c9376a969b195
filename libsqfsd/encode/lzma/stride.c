/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Writes counting data without the parser.
 *
 * Problem. In a list of numbers, each is a copy of the one before with the last digit changed. It is just as
 * well a copy of the thousandth before, with another digit changed, and that digit is the same a thousand
 * times over. The model would learn it, and it would cost next to nothing. But the parser sees only today's
 * prices, by which its habit is always cheaper. So it stays with whatever it tried first, and the size is a
 * matter of luck: from half of liblzma's to more than twice.
 *
 * Method. A *stride* is a distance at which the data is a copy but for frequent *changes*, which are nearly
 * always to the same byte or two. Any other change is a *surprise*. The distances of the matches at the next
 * few positions are tried, and the one that gets furthest on a few surprises is written as it stands:
 * a literal for each change, and repeats between them. */

#include "encode/lzma/stride.h"

/* All of these are tuned. */
#define PROBE_POSITIONS 12
#define PROBE_DEPTH 16
#define STRIDE_LENGTH_MAX 8192
#define SURPRISES_MAX 5
#define CHANGES_MIN 100 /* fewer do not pay for training the model */
#define COPY_MAX 64     /* where copies are this long, the parser does well */

/* How many bytes follow the stride, up to its last change. 0 if it is none. */
static uint32_t stride_length(const uint8_t *here, uint32_t distance, uint32_t limit) {
        uint32_t length = 0, n_changes = 0, n_surprises = 0;
        int last = -1, before_last = -1;

        for (;;) {
                uint32_t copy = common_length(here + length, here + length - distance,
                                              MIN(limit - length, (uint32_t) COPY_MAX));
                if (copy == COPY_MAX || length + copy == limit)
                        break;

                int change = here[length + copy];
                if (change != last && change != before_last && ++n_surprises > SURPRISES_MAX)
                        break;

                before_last = last;
                last = change;
                length += copy + 1;
                n_changes++;
        }
        return n_changes >= CHANGES_MIN && length >= 3 * n_changes ? length : 0;
}

/* The present distance wins a tie, as the model knows its changes already. */
static Match find_stride(const LzmaCoder *coder, const MatchFinder *finder, uint32_t limit) {
        const uint8_t *here = coder->data + coder->position;
        Match best = { stride_length(here, coder->history.repeats[0], limit), coder->history.repeats[0] };

        for (uint32_t i = 0; i < PROBE_POSITIONS; i++) {
                Match matches[MATCHES_MAX];
                size_t n =
                        match_finder_search(finder, coder->position + i, 0, COPY_MAX, PROBE_DEPTH, matches);

                if (n == 0 || matches[n - 1].distance > coder->position)
                        continue;
                if (matches[n - 1].length == COPY_MAX)
                        return (Match){};

                uint32_t length = stride_length(here, matches[n - 1].distance, limit);
                if (length > best.length + COPY_MAX)
                        best = (Match){ length, matches[n - 1].distance };
        }
        return best;
}

bool lzma_write_stride(LzmaCoder *coder, const MatchFinder *finder, uint32_t size) {
        uint32_t limit = MIN(size - coder->position, (uint32_t) STRIDE_LENGTH_MAX);

        if (coder->position == 0 || limit < PROBE_POSITIONS + COPY_MAX)
                return false;

        Match stride = find_stride(coder, finder, limit);
        for (uint32_t end = coder->position + stride.length; coder->position < end && !coder->overflowed;) {
                const uint8_t *here = coder->data + coder->position;
                uint32_t copy = common_length(here, here - stride.distance, end - coder->position);

                if (copy >= LZMA_LENGTH_MIN)
                        lzma_coder_put_match(coder, (Match){ copy, stride.distance });
                else
                        lzma_coder_put_literals(coder, 1);
        }
        return stride.length > 0;
}
