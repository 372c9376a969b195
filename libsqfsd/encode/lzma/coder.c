/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The range encoder, and the chunks around it. codec/lzma-model.h explains the format and its terms, and
 * nothing here is tuned.
 *
 * The whole output is in memory, which allows two short cuts. A carry is added to the bytes already written,
 * where a streaming encoder must hold them back. And a chunk that turns out no smaller than its input is
 * overwritten with that input.
 *
 * Invariants:
 *  - The model and the history are at all times those that a decoder has at `position`. A raw chunk resets
 *    both, whatever the parser has planned.
 *  - Room is checked before each symbol and not within it, so writes may pass the limit by LZMA_CODER_SLACK.
 *  - Once `overflowed` is set, nothing is written and `position` stands still. */

#include "encode/lzma/coder.h"

/* More than one symbol and a flush can write. */
#define SYMBOL_SIZE_MAX 48

/* A carry runs back through what is written. The stream's first byte is 0, and stops it at the latest. */
static inline void shift_low(RangeEncoder *coder) {
        if (coder->low >> 32)
                for (uint8_t *byte = coder->next - 1; ++*byte == 0; byte--)
                        ;
        *coder->next++ = coder->low >> 24;
        coder->low = (uint32_t) (coder->low << 8);
}

static inline void normalize(RangeEncoder *coder) {
        if (coder->range < LZMA_RANGE_MIN) {
                coder->range <<= 8;
                shift_low(coder);
        }
}

/* Without a branch on the bit, which no processor could predict. */
static inline void put_bit(RangeEncoder *coder, Probability *probability, unsigned bit) {
        uint32_t zero = *probability, bound = (coder->range >> PROBABILITY_BITS) * zero, mask = 0 - bit;

        coder->low += bound & mask;
        coder->range = bound + ((coder->range - 2 * bound) & mask);
        *probability = zero + ((PROBABILITY_ONE - zero) >> ADAPTATION_SHIFT & ~mask) -
                       (zero >> ADAPTATION_SHIFT & mask);
        normalize(coder);
}

static inline void put_tree(RangeEncoder *coder, Probability *tree, unsigned n_bits, uint32_t value) {
        value |= 1U << n_bits;
        while (n_bits-- > 0)
                put_bit(coder, &tree[value >> (n_bits + 1)], value >> n_bits & 1);
}

static inline void
put_tree_reversed(RangeEncoder *coder, Probability *tree, unsigned n_bits, uint32_t value) {
        for (uint32_t node = 1; n_bits-- > 0; value >>= 1) {
                put_bit(coder, &tree[node], value & 1);
                node = node << 1 | (value & 1);
        }
}

static inline void
put_length(RangeEncoder *coder, LzmaLengthModel *model, unsigned position_state, uint32_t length) {
        uint32_t value = length - LZMA_LENGTH_MIN;

        put_bit(coder, &model->beyond_low, value >= LZMA_SHORT_LENGTHS);
        if (value < LZMA_SHORT_LENGTHS) {
                put_tree(coder, model->low[position_state], 3, value);
                return;
        }

        put_bit(coder, &model->beyond_middle, value >= 2 * LZMA_SHORT_LENGTHS);
        if (value < 2 * LZMA_SHORT_LENGTHS)
                put_tree(coder, model->middle[position_state], 3, value - LZMA_SHORT_LENGTHS);
        else
                put_tree(coder, model->high, 8, value - 2 * LZMA_SHORT_LENGTHS);
}

static inline void put_distance(RangeEncoder *coder, LzmaModel *model, Match match) {
        uint32_t value = match.distance - 1, slot = lzma_slot(value);

        put_tree(coder, model->slot[lzma_slot_context(match.length)], LZMA_SLOT_BITS, slot);
        if (slot < 4)
                return;

        unsigned n_bits = slot / 2 - 1;
        if (value < LZMA_NEAR_DISTANCES) {
                put_tree_reversed(coder, model->near + (value >> n_bits << n_bits) - slot, n_bits, value);
                return;
        }

        while (n_bits-- > LZMA_ALIGN_BITS) {
                coder->range >>= 1;
                coder->low += coder->range & (0 - (value >> n_bits & 1));
                normalize(coder);
        }
        put_tree_reversed(coder, model->align, LZMA_ALIGN_BITS, value);
}

static void reset_state(LzmaCoder *coder) {
        lzma_model_reset(&coder->model, coder->properties);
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

/* Returns the end of the chunk. */
static uint8_t *close_chunk(LzmaCoder *coder) {
        uint32_t expanded = coder->position - coder->chunk_position;
        uint8_t *chunk = coder->chunk;

        for (int i = 0; i < 4; i++)
                shift_low(&coder->range);
        if (!coder->chunked)
                return coder->range.next;

        if (expanded + LZMA2_RAW_HEADER_SIZE <= (size_t) (coder->range.next - chunk)) {
                chunk[0] = coder->chunk_position == 0 ? LZMA2_FIRST_RAW : LZMA2_RAW;
                poke_size(chunk + 1, expanded);
                coder->chunk_control = LZMA2_NEW_PROPERTIES;
                reset_state(coder);
                return mempcpy(chunk + LZMA2_RAW_HEADER_SIZE, coder->data + coder->chunk_position, expanded);
        }

        chunk[0] = coder->chunk_control | (expanded - 1) >> 16;
        poke_size(chunk + 1, expanded);
        poke_size(chunk + 3, coder->range.next - chunk - chunk_header_size(coder));
        if (coder->chunk_control != LZMA2_CODED)
                chunk[LZMA2_PROPERTIES_OFFSET] = lzma_properties_to_byte(coder->properties);
        coder->chunk_control = LZMA2_CODED;
        return coder->range.next;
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

void lzma_coder_put_literal(LzmaCoder *coder) {
        if (!make_room(coder))
                return;

        RangeEncoder range = coder->range;
        Probability *tree =
                coder->model.literal[lzma_literal_context(coder->properties, coder->data, coder->position)];
        const uint8_t *here = coder->data + coder->position;
        uint32_t state = coder->history.state, value = *here | 0x100;

        /* `agreeing` selects the trees for the expected byte, and turns 0 at the first bit that differs. */
        uint32_t agreeing = lzma_follows_match(state) ? 0x100 : 0,
                 expected = agreeing ? *(here - coder->history.repeats[0]) : 0;

        put_bit(&range, &coder->model.is_match[state][lzma_position_state(coder, coder->position)], 0);
        for (int i = 0; i < 8; i++) {
                expected <<= 1;
                put_bit(&range, &tree[agreeing + (expected & agreeing) + (value >> 8)], value >> 7 & 1);
                value <<= 1;
                agreeing &= ~(expected ^ value);
        }

        coder->range = range;
        coder->history.state = lzma_state_after_literal(state);
        coder->position++;
}

static void put_match(LzmaCoder *coder, Match match) {
        LzmaModel *model = &coder->model;
        unsigned state = coder->history.state, position_state = lzma_position_state(coder, coder->position);
        unsigned index = lzma_repeat_index(&coder->history, match.distance);
        RangeEncoder range = coder->range;

        put_bit(&range, &model->is_match[state][position_state], 1);
        put_bit(&range, &model->is_repeat[state], index < LZMA_REPEATS);
        if (index == LZMA_REPEATS) {
                put_length(&range, &model->match_length, position_state, match.length);
                put_distance(&range, model, match);
        } else {
                for (unsigned i = 0; i <= index && i < LZMA_REPEATS - 1; i++)
                        put_bit(&range, &model->beyond_repeat[i][state], index > i);
                if (index == 0)
                        put_bit(&range, &model->is_long_repeat[state][position_state], match.length > 1);
                if (match.length > 1)
                        put_length(&range, &model->repeat_length, position_state, match.length);
        }
        coder->range = range;
}

void lzma_coder_put_match(LzmaCoder *coder, Match match) {
        if (!make_room(coder))
                return;

        /* A raw chunk resets the repeats that the parser counted on. One byte cannot be a new match. */
        if (match.length == 1 && match.distance != coder->history.repeats[0]) {
                lzma_coder_put_literal(coder);
                return;
        }

        put_match(coder, match);
        coder->history = lzma_history_after_match(&coder->history, match);
        coder->position += match.length;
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
