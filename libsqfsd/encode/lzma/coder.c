/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "encode/lzma/coder.h"

#define ADAPTATION_SHIFT 5
#define RANGE_MIN (1U << 24)

/* More than one symbol and a flush can write. */
#define SYMBOL_SIZE_MAX 48

#define CHUNK_SIZE_MAX 65536
#define CHUNK_END 0x00
#define CHUNK_STORED_FIRST 0x01
#define CHUNK_STORED 0x02
#define CHUNK_CONTINUED 0x80
#define CHUNK_NEW_MODEL 0xc0
#define CHUNK_FIRST 0xe0
#define CHUNK_STORED_HEADER_SIZE 3

/* A carry runs back through what is written. The stream's first byte is 0, and stops it at the latest. */
static inline void shift_low(RangeCoder *coder) {
        if (coder->low >> 32)
                for (uint8_t *byte = coder->next - 1; ++*byte == 0; byte--)
                        ;
        *coder->next++ = coder->low >> 24;
        coder->low = (uint32_t) (coder->low << 8);
}

static inline void normalize(RangeCoder *coder) {
        if (coder->range < RANGE_MIN) {
                coder->range <<= 8;
                shift_low(coder);
        }
}

/* Without a branch on the bit, which no processor could predict. */
static inline void put_bit(RangeCoder *coder, Probability *probability, unsigned bit) {
        uint32_t zero = *probability, bound = (coder->range >> PROBABILITY_BITS) * zero, mask = 0 - bit;

        coder->low += bound & mask;
        coder->range = bound + ((coder->range - 2 * bound) & mask);
        *probability = zero + ((PROBABILITY_ONE - zero) >> ADAPTATION_SHIFT & ~mask) -
                       (zero >> ADAPTATION_SHIFT & mask);
        normalize(coder);
}

static inline void put_tree(RangeCoder *coder, Probability *tree, unsigned n_bits, uint32_t value) {
        value |= 1U << n_bits;
        while (n_bits-- > 0)
                put_bit(coder, &tree[value >> (n_bits + 1)], value >> n_bits & 1);
}

static inline void put_tree_reversed(RangeCoder *coder, Probability *tree, unsigned n_bits, uint32_t value) {
        for (uint32_t node = 1; n_bits-- > 0; value >>= 1) {
                put_bit(coder, &tree[node], value & 1);
                node = node << 1 | (value & 1);
        }
}

static inline void put_length(RangeCoder *coder, LengthModel *model, unsigned phase, uint32_t length) {
        uint32_t value = length - LZMA_LENGTH_MIN;

        put_bit(coder, &model->beyond_low, value >= LZMA_SHORT_LENGTHS);
        if (value < LZMA_SHORT_LENGTHS) {
                put_tree(coder, model->low[phase], 3, value);
                return;
        }

        put_bit(coder, &model->beyond_middle, value >= 2 * LZMA_SHORT_LENGTHS);
        if (value < 2 * LZMA_SHORT_LENGTHS)
                put_tree(coder, model->middle[phase], 3, value - LZMA_SHORT_LENGTHS);
        else
                put_tree(coder, model->high, 8, value - 2 * LZMA_SHORT_LENGTHS);
}

static inline void put_distance(RangeCoder *coder, Probabilities *probabilities, Match match) {
        uint32_t value = match.distance - 1, slot = lzma_slot(value);

        put_tree(coder, probabilities->slot[lzma_slot_context(match.length)], LZMA_SLOT_BITS, slot);
        if (slot < 4)
                return;

        unsigned n_bits = slot / 2 - 1;
        if (value < LZMA_NEAR_DISTANCES) {
                put_tree_reversed(coder, probabilities->near + (value >> n_bits << n_bits) - slot, n_bits,
                                  value);
                return;
        }

        while (n_bits-- > LZMA_ALIGN_BITS) {
                coder->range >>= 1;
                coder->low += coder->range & (0 - (value >> n_bits & 1));
                normalize(coder);
        }
        put_tree_reversed(coder, probabilities->align, LZMA_ALIGN_BITS, value);
}

static void reset_model(LzmaCoder *coder) {
        Probability *all = (Probability *) &coder->probabilities;

        for (size_t i = 0; i < sizeof(Probabilities) / sizeof(*all); i++)
                all[i] = PROBABILITY_ONE / 2;
        coder->context = (LzmaContext){ .recent = { 1, 1, 1, 1 } };
}

static size_t chunk_header_size(const LzmaCoder *coder) {
        return !coder->chunked ? 0 : coder->chunk_control == CHUNK_CONTINUED ? 5 : 6;
}

/* A bare stream counts as one chunk without a header. */
static void open_chunk(LzmaCoder *coder, uint8_t *at) {
        size_t room = coder->limit - MIN((size_t) (at - coder->output), coder->limit);

        coder->chunk = at;
        coder->chunk_position = coder->position;
        coder->range = (RangeCoder){ .range = UINT32_MAX, .next = at + chunk_header_size(coder) };
        coder->full = at + (coder->chunked ? MIN(room, (size_t) CHUNK_SIZE_MAX - SYMBOL_SIZE_MAX) : room);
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

        if (expanded + CHUNK_STORED_HEADER_SIZE <= coder->range.next - chunk) {
                chunk[0] = coder->chunk_position == 0 ? CHUNK_STORED_FIRST : CHUNK_STORED;
                poke_size(chunk + 1, expanded);
                coder->chunk_control = CHUNK_NEW_MODEL;
                reset_model(coder);
                return mempcpy(chunk + CHUNK_STORED_HEADER_SIZE, coder->data + coder->chunk_position,
                               expanded);
        }

        chunk[0] = coder->chunk_control | (expanded - 1) >> 16;
        poke_size(chunk + 1, expanded);
        poke_size(chunk + 3, coder->range.next - chunk - chunk_header_size(coder));
        if (coder->chunk_control != CHUNK_CONTINUED)
                chunk[5] = lzma_model_to_byte(coder->model);
        coder->chunk_control = CHUNK_CONTINUED;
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
                      LzmaModel model,
                      bool chunked,
                      const uint8_t *data,
                      uint8_t *output,
                      size_t limit) {
        coder->model = model;
        coder->chunked = chunked;
        coder->data = data;
        coder->position = 0;
        coder->output = output;
        coder->limit = limit;
        coder->overflowed = false;
        coder->chunk_control = CHUNK_FIRST;
        reset_model(coder);
        open_chunk(coder, output);
}

void lzma_coder_put_literal(LzmaCoder *coder) {
        if (!make_room(coder))
                return;

        RangeCoder range = coder->range;
        Probability *tree = coder->probabilities.literal[lzma_literal_context(coder, coder->position)];
        const uint8_t *here = coder->data + coder->position;
        uint32_t state = coder->context.state, value = *here | 0x100;

        /* After a match, the byte that would have continued it is context until the first bit that differs.
         */
        uint32_t agree = lzma_follows_match(state) ? 0x100 : 0,
                 expected = agree ? *(here - coder->context.recent[0]) : 0;

        put_bit(&range, &coder->probabilities.is_match[state][lzma_phase(coder, coder->position)], 0);
        for (int i = 0; i < 8; i++) {
                expected <<= 1;
                put_bit(&range, &tree[agree + (expected & agree) + (value >> 8)], value >> 7 & 1);
                value <<= 1;
                agree &= ~(expected ^ value);
        }

        coder->range = range;
        coder->context.state = lzma_state_after_literal(state);
        coder->position++;
}

static void put_match(LzmaCoder *coder, Match match) {
        Probabilities *probabilities = &coder->probabilities;
        unsigned state = coder->context.state, phase = lzma_phase(coder, coder->position);
        unsigned index = lzma_repeat_index(&coder->context, match.distance);
        RangeCoder range = coder->range;

        put_bit(&range, &probabilities->is_match[state][phase], 1);
        put_bit(&range, &probabilities->is_repeat[state], index < LZMA_REPEATS);
        if (index == LZMA_REPEATS) {
                put_length(&range, &probabilities->match_length, phase, match.length);
                put_distance(&range, probabilities, match);
        } else {
                for (unsigned i = 0; i <= index && i < LZMA_REPEATS - 1; i++)
                        put_bit(&range, &probabilities->beyond_repeat[i][state], index > i);
                if (index == 0)
                        put_bit(&range, &probabilities->is_long_repeat[state][phase], match.length > 1);
                if (match.length > 1)
                        put_length(&range, &probabilities->repeat_length, phase, match.length);
        }
        coder->range = range;
}

void lzma_coder_put_match(LzmaCoder *coder, Match match) {
        if (!make_room(coder))
                return;

        /* A stored chunk makes the coder forget the distances that the parser counted on. */
        if (match.length == 1 && match.distance != coder->context.recent[0]) {
                lzma_coder_put_literal(coder);
                return;
        }

        put_match(coder, match);
        coder->context = lzma_context_after_match(&coder->context, match);
        coder->position += match.length;
}

size_t lzma_coder_finish(LzmaCoder *coder) {
        if (coder->overflowed || (!coder->chunked && !make_room(coder)))
                return 0;

        /* A bare stream ends with a match whose stored distance is all ones. */
        if (!coder->chunked)
                put_match(coder, (Match){ .length = LZMA_LENGTH_MIN, .distance = 0 });

        uint8_t *end = close_chunk(coder);
        if (coder->chunked)
                *end++ = CHUNK_END;

        size_t size = end - coder->output;
        return size <= coder->limit ? size : 0;
}
