/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The range encoder, and the chunks around it. codec/lzma-model.h explains the format and its terms, and
 * nothing here is tuned.
 *
 * The whole output is in memory, which allows two short cuts. A carry is added to the bytes already written,
 * where a streaming encoder must hold them back. And a chunk that turns out no smaller than its input is
 * overwritten with that input.
 *
 * Invariants:
 *  - The model and the history are at all times those that a decoder has at `position`. To overwrite a
 *    chunk resets both, whatever the parser has planned.
 *  - `bit_prices` always agrees with the model.
 *  - Room is checked before each symbol and not within it, so writes may pass the limit by LZMA_CODER_SLACK.
 *  - Once `overflowed` is set, nothing is written and `position` stands still. */

#include "encode/lzma/coder.h"

/* More than one symbol and a flush can write. */
#define SYMBOL_SIZE_MAX 48

/* Bytes are written three at a time, since no processor can predict when one is due. */
#define PENDING_MAX 24

/* Writes the pending bytes, of which there must be some, and overwrites up to three more. A carry runs back
 * through what is written. The stream's first byte is 0, and stops it at the latest. */
_always_inline_ void write_pending(RangeEncoder *range) {
        uint32_t pending = range->low >> 32, sum = range->next[-1] + (pending >> range->n_pending);

        range->next[-1] = sum;
        if (__builtin_expect(sum > UINT8_MAX, 0))
                for (uint8_t *byte = range->next - 2; ++*byte == 0; byte--)
                        ;
        poke_be32(range->next, pending << (32 - range->n_pending));
        range->next += range->n_pending / 8;
        range->low = (uint32_t) range->low;
        range->n_pending = 0;
}

_always_inline_ void shift_low(RangeEncoder *range, unsigned n_bits) {
        range->low <<= n_bits;
        range->n_pending += n_bits;
        if (__builtin_expect(range->n_pending == PENDING_MAX, 0))
                write_pending(range);
}

/* Moves on by a byte if the range is below LZMA_RANGE_MIN. No bit takes it below 2^16. */
_always_inline_ void normalize(RangeEncoder *range) {
        unsigned n_bits = __builtin_clz(range->range) & 8;

        range->range <<= n_bits;
        shift_low(range, n_bits);
}

/* Without a branch on the bit, which no processor could predict. `probability` is in the coder's model. */
_always_inline_ void put_bit(LzmaCoder *coder, RangeEncoder *range, Probability *probability, unsigned bit) {
        uint32_t zero = *probability, mask = 0 - bit;
        uint32_t step = (range->range >> PROBABILITY_BITS) * ((zero ^ mask) + bit); /* negative for a 1 */

        range->low += -step & mask;
        range->range = (range->range & mask) + step;
        normalize(range);

        /* The shift rounds down, so for a 1 the target is just short of a whole step above zero. */
        int32_t target = PROBABILITY_ONE - (mask & (PROBABILITY_ONE + 1 - (1 << ADAPTATION_SHIFT)));
        zero += (target - (int32_t) zero) >> ADAPTATION_SHIFT;
        *probability = zero;
        memcpy((uint8_t *) &coder->bit_prices + ((uintptr_t) probability - (uintptr_t) &coder->model),
               coder->prices_by_probability[zero], sizeof(*probability));
}

_always_inline_ void
put_tree(LzmaCoder *coder, RangeEncoder *range, Probability *tree, unsigned n_bits, uint32_t value) {
        value |= 1U << n_bits;
#pragma GCC unroll 8
        for (unsigned i = n_bits; i > 0; i--)
                put_bit(coder, range, &tree[value >> i], value >> (i - 1) & 1);
}

_always_inline_ void put_tree_reversed(
        LzmaCoder *coder, RangeEncoder *range, Probability *tree, unsigned n_bits, uint32_t value) {
        for (uint32_t node = 1; n_bits-- > 0; value >>= 1) {
                put_bit(coder, range, &tree[node], value & 1);
                node = node << 1 | (value & 1);
        }
}

_always_inline_ void
put_length(LzmaCoder *coder, RangeEncoder *range, LzmaLengthModel *model, uint32_t length) {
        unsigned position_state = lzma_position_state(coder, coder->position);
        uint32_t value = length - LZMA_LENGTH_MIN;

        put_bit(coder, range, &model->beyond_low, value >= LZMA_SHORT_LENGTHS);
        if (value < LZMA_SHORT_LENGTHS) {
                put_tree(coder, range, model->low[position_state], 3, value);
                return;
        }

        put_bit(coder, range, &model->beyond_middle, value >= 2 * LZMA_SHORT_LENGTHS);
        if (value < 2 * LZMA_SHORT_LENGTHS)
                put_tree(coder, range, model->middle[position_state], 3, value - LZMA_SHORT_LENGTHS);
        else
                put_tree(coder, range, model->high, 8, value - 2 * LZMA_SHORT_LENGTHS);
}

_always_inline_ void put_distance(LzmaCoder *coder, RangeEncoder *range, Match match) {
        LzmaModel *model = &coder->model;
        uint32_t value = match.distance - 1, slot = lzma_slot(value);

        put_tree(coder, range, model->slot[lzma_slot_context(match.length)], LZMA_SLOT_BITS, slot);
        if (slot < 4)
                return;

        unsigned n_bits = slot / 2 - 1;
        if (value < LZMA_NEAR_DISTANCES) {
                put_tree_reversed(coder, range, model->near + (value >> n_bits << n_bits) - slot, n_bits,
                                  value);
                return;
        }

        while (n_bits-- > LZMA_ALIGN_BITS) {
                range->range >>= 1;
                range->low += range->range & (0 - (value >> n_bits & 1));
                normalize(range);
        }
        put_tree_reversed(coder, range, model->align, LZMA_ALIGN_BITS, value);
}

static void reset_state(LzmaCoder *coder) {
        size_t n_contexts = 1U << (coder->properties.lc + coder->properties.lp);

        lzma_model_reset(&coder->model, coder->properties);
        memset(&coder->bit_prices, BIT / BIT_PRICE_UNIT,
               offsetof(LzmaModel, literal) + n_contexts * sizeof(coder->model.literal[0]));
        coder->history = (LzmaHistory){ .repeats = { 1, 1, 1, 1 } };
}

static size_t chunk_header_size(const LzmaCoder *coder) {
        return coder->chunked ? lzma2_coded_header_size(coder->chunk_control) : 0;
}

/* A bare stream counts as one chunk without a header. */
static void open_chunk(LzmaCoder *coder, uint8_t *at) {
        size_t room = coder->limit - MIN((size_t) (at - coder->output), coder->limit);

        coder->chunk = at;
        coder->chunk_position = coder->position;
        coder->range = (RangeEncoder){ .range = UINT32_MAX, .next = at + chunk_header_size(coder) };
        coder->full =
                at + (coder->chunked ? MIN(room, (size_t) LZMA2_STORED_SIZE_MAX - SYMBOL_SIZE_MAX) : room);
        *coder->range.next++ = 0;
}

static void poke_size(uint8_t *bytes, uint32_t size) {
        bytes[0] = (size - 1) >> 8;
        bytes[1] = size - 1;
}

/* These three return the end of the chunk. */
static uint8_t *write_raw_chunk(const LzmaCoder *coder, uint8_t *chunk, uint32_t position, uint32_t size) {
        chunk[0] = position == 0 ? LZMA2_FIRST_RAW : LZMA2_RAW;
        poke_size(chunk + 1, size);
        return mempcpy(chunk + LZMA2_RAW_HEADER_SIZE, coder->data + position, size);
}

static uint8_t *close_coded_chunk(LzmaCoder *coder) {
        uint32_t expanded = coder->position - coder->chunk_position;
        uint8_t *chunk = coder->chunk;

        if (expanded == 0)
                return chunk;

        for (int i = 0; i < 4; i++)
                shift_low(&coder->range, 8);
        if (coder->range.n_pending > 0)
                write_pending(&coder->range);
        if (!coder->chunked)
                return coder->range.next;

        chunk[0] = coder->chunk_control | (expanded - 1) >> 16;
        poke_size(chunk + 1, expanded);
        poke_size(chunk + 3, coder->range.next - chunk - chunk_header_size(coder));
        if (coder->chunk_control != LZMA2_CODED)
                chunk[LZMA2_PROPERTIES_OFFSET] = lzma_properties_to_byte(coder->properties);
        coder->chunk_control = LZMA2_CODED;
        return coder->range.next;
}

/* Makes the chunk a raw one if that is no larger. */
static uint8_t *close_chunk(LzmaCoder *coder) {
        uint32_t expanded = coder->position - coder->chunk_position;
        uint8_t *end = close_coded_chunk(coder);

        if (!coder->chunked || expanded + LZMA2_RAW_HEADER_SIZE > (size_t) (end - coder->chunk))
                return end;

        coder->chunk_control = LZMA2_NEW_PROPERTIES;
        reset_state(coder);
        return write_raw_chunk(coder, coder->chunk, coder->chunk_position, expanded);
}

/* Whether another symbol may be written. */
static inline bool make_room(LzmaCoder *coder) {
        if (coder->range.next <= coder->full)
                return true;

        if (!coder->overflowed && coder->chunked && coder->position > coder->chunk_position)
                open_chunk(coder, close_chunk(coder));
        coder->overflowed = coder->range.next > coder->full;
        return !coder->overflowed;
}

void lzma_coder_init(LzmaCoder *coder) {
        for (uint32_t zero = 1; zero < PROBABILITY_ONE; zero++) {
                uint32_t price = PROBABILITY_BITS * BIT - log2_cost(zero);

                coder->prices_by_probability[zero][0] =
                        coder->prices_by_probability[PROBABILITY_ONE - zero][1] =
                                MIN((price + BIT_PRICE_UNIT / 2) / BIT_PRICE_UNIT, (uint32_t) UINT8_MAX);
        }
}

void lzma_coder_start(LzmaCoder *coder,
                      LzmaProperties properties,
                      bool chunked,
                      const uint8_t *data,
                      uint8_t *output,
                      size_t limit) {
        coder->properties = properties;
        coder->chunked = chunked;
        coder->end_marker = !chunked;
        coder->data = data;
        coder->position = 0;
        coder->output = output;
        coder->limit = limit;
        coder->overflowed = false;
        coder->chunk_control = LZMA2_FIRST_CODED;
        reset_state(coder);
        open_chunk(coder, output);
}

static inline void put_literal(LzmaCoder *coder) {
        uint32_t position = coder->position, state = coder->history.state;
        Probability *trees =
                coder->model.literal[lzma_literal_context(coder->properties, coder->data, position)];
        LzmaLiteralBits bits =
                lzma_literal_bits(state, coder->data[position],
                                  coder->data[position - MIN(coder->history.repeats[0], position)]);
        RangeEncoder range = coder->range;

        put_bit(coder, &range, &coder->model.is_match[state][lzma_position_state(coder, position)], 0);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
                put_bit(coder, &range, &trees[bits[i] / 2], bits[i] % 2);

        coder->range = range;
        coder->history.state = lzma_state_after_literal(state);
        coder->position++;
}

void lzma_coder_put_literals(LzmaCoder *coder, uint32_t n) {
        for (; n > 0 && make_room(coder); n--)
                put_literal(coder);
}

/* Which of the repeats a distance is; LZMA_REPEATS for a new one. */
static inline unsigned repeat_index(const LzmaHistory *history, uint32_t distance) {
        unsigned found = 1U << LZMA_REPEATS;

#pragma GCC unroll 4
        for (unsigned i = 0; i < LZMA_REPEATS; i++)
                found |= (history->repeats[i] == distance) << i;
        return __builtin_ctz(found);
}

static void put_match(LzmaCoder *coder, Match match) {
        LzmaModel *model = &coder->model;
        unsigned state = coder->history.state, position_state = lzma_position_state(coder, coder->position);
        unsigned index = repeat_index(&coder->history, match.distance);
        RangeEncoder range = coder->range;

        put_bit(coder, &range, &model->is_match[state][position_state], 1);
        put_bit(coder, &range, &model->is_repeat[state], index < LZMA_REPEATS);
        if (index == LZMA_REPEATS) {
                put_length(coder, &range, &model->match_length, match.length);
                put_distance(coder, &range, match);
        } else {
                for (unsigned i = 0; i <= index && i < LZMA_REPEATS - 1; i++)
                        put_bit(coder, &range, &model->beyond_repeat[i][state], index > i);
                if (index == 0)
                        put_bit(coder, &range, &model->is_long_repeat[state][position_state],
                                match.length > 1);
                if (match.length > 1)
                        put_length(coder, &range, &model->repeat_length, match.length);
        }
        coder->range = range;
}

void lzma_coder_put_match(LzmaCoder *coder, Match match) {
        if (!make_room(coder))
                return;

        /* A reset drops the repeats that the parser counted on. One byte cannot be a new match. */
        if (match.length == 1 && match.distance != coder->history.repeats[0]) {
                lzma_coder_put_literals(coder, 1);
                return;
        }

        put_match(coder, match);
        coder->history = lzma_history_after_match(&coder->history, match);
        coder->position += match.length;
}

void lzma_coder_put_raw(LzmaCoder *coder, uint32_t size) {
        assert(coder->chunked && coder->position > 0 && size <= LZMA2_STORED_SIZE_MAX);

        if (coder->overflowed)
                return;

        uint8_t *chunk = close_coded_chunk(coder);
        if ((size_t) (chunk - coder->output) + LZMA2_RAW_HEADER_SIZE + size > coder->limit) {
                coder->overflowed = true;
                coder->full = coder->output;
                return;
        }

        chunk = write_raw_chunk(coder, chunk, coder->position, size);
        coder->position += size;
        open_chunk(coder, chunk);
}

size_t lzma_coder_finish(LzmaCoder *coder) {
        if (coder->overflowed || (!coder->chunked && !make_room(coder)))
                return 0;

        /* The marker is a match whose stored distance is all ones. */
        if (coder->end_marker)
                put_match(coder, (Match){ .length = LZMA_LENGTH_MIN, .distance = 0 });

        uint8_t *end = close_chunk(coder);
        if (coder->chunked)
                *end++ = LZMA2_END;

        size_t size = end - coder->output;
        return size <= coder->limit ? size : 0;
}
