/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Expands LZMA2; lzma-model.h explains the format and its terms.
 *
 * liblzma's decoder serves streams: it writes through a window, and can stop at any bit. A SquashFS block is
 * all there, and so is the room for its output. So the output is the window, and the input's end is checked
 * once for each symbol. The bits of literals, lengths and distances are too close to random for a processor
 * to predict, so they are decoded with masks and not with branches.
 *
 * What keeps untrusted input in bounds:
 *  - A chunk's two sizes are checked against the input and the output before it is decoded.
 *  - A symbol starts within its chunk, and so reads no further than LZMA2_OVERREAD past it.
 *  - A distance is checked against the position before it is used. A state that follows a match therefore
 *    implies that repeats[0] lies within the output.
 *  - Properties are checked before they index the model. */

#include <string.h>

#include "base/bytes.h"
#include "codec/lzma-model.h"
#include "codec/lzma2-decode.h"

#define _inline_ inline __attribute__((always_inline))

/* What goes on from one chunk to the next. */
typedef struct Lzma2Decoder {
        size_t position;
        bool has_properties;
        LzmaProperties properties;
        unsigned state;
        uint32_t repeats[LZMA_REPEATS]; /* distances less one, the latest first */
        LzmaModel model;
} Lzma2Decoder;

/* Each bit cuts a range of `size` in two, in the ratio of its probability. `code` lies in the bit's part. */
typedef struct RangeDecoder {
        uint32_t size, code;
        const uint8_t *input;
} RangeDecoder;

static _inline_ void normalize(RangeDecoder *range) {
        if (range->size < LZMA_RANGE_MIN) {
                range->size <<= 8;
                range->code = range->code << 8 | *range->input++;
        }
}

/* For a bit that the caller branches on anyway. */
static _inline_ bool decode_flag(RangeDecoder *range, Probability *probability) {
        normalize(range);

        uint32_t bound = (range->size >> PROBABILITY_BITS) * *probability;
        if (range->code < bound) {
                range->size = bound;
                *probability += (PROBABILITY_ONE - *probability) >> ADAPTATION_SHIFT;
                return false;
        }
        range->size -= bound;
        range->code -= bound;
        *probability -= *probability >> ADAPTATION_SHIFT;
        return true;
}

/* The same without a branch. Returns all ones for a 1, and 0 for a 0. `value` is what `probability` points
 * at. `target` lies 31 short of one, so that the shift, which rounds down, adapts exactly as above. */
static _inline_ uint32_t decode_bit(RangeDecoder *range, Probability *probability, uint32_t value) {
        normalize(range);

        uint32_t bound = (range->size >> PROBABILITY_BITS) * value;
        uint32_t ones = -(uint32_t) (range->code >= bound);
        uint32_t target = ~ones & (PROBABILITY_ONE - (1 << ADAPTATION_SHIFT) + 1);

        range->size = bound + (ones & (range->size - 2 * bound));
        range->code -= ones & bound;
        *probability = value - ((int32_t) (value - target) >> ADAPTATION_SHIFT);
        return ones;
}

/* Both children are loaded before the bit that chooses between them is known. */
static _inline_ uint32_t decode_tree(RangeDecoder *range, Probability *tree, unsigned n_bits) {
        uint32_t node = 1, value = tree[1];

#pragma GCC unroll 8
        for (unsigned i = 1; i < n_bits; i++) {
                uint32_t left = tree[2 * node], right = tree[2 * node + 1];
                uint32_t ones = decode_bit(range, &tree[node], value);

                value = left ^ (ones & (left ^ right));
                node = 2 * node - ones;
        }
        return 2 * node - decode_bit(range, &tree[node], value) - (1U << n_bits);
}

/* A tree that gives its number's lowest bit first. */
static _inline_ uint32_t decode_reversed(RangeDecoder *range, Probability *tree, unsigned n_bits) {
        uint32_t node = 1, result = 0;

        for (unsigned i = 0; i < n_bits; i++) {
                uint32_t ones = decode_bit(range, &tree[node], tree[node]);

                result |= ones & 1U << i;
                node = 2 * node - ones;
        }
        return result;
}

/* `agreeing` selects the second and third trees, and turns 0 at the first unexpected bit. */
static _inline_ uint8_t decode_literal_after_match(RangeDecoder *range,
                                                   Probability *trees,
                                                   uint32_t expected) {
        uint32_t node = 1, agreeing = 0x100;

#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) {
                expected <<= 1;

                Probability *probability = &trees[agreeing + (expected & agreeing) + node];
                uint32_t ones = decode_bit(range, probability, *probability);

                agreeing &= ~(expected ^ ones);
                node = 2 * node - ones;
        }
        return node;
}

static _inline_ uint32_t decode_length(RangeDecoder *range,
                                       LzmaLengthModel *model,
                                       unsigned position_state) {
        if (!decode_flag(range, &model->beyond_low))
                return LZMA_LENGTH_MIN + decode_tree(range, model->low[position_state], 3);
        if (!decode_flag(range, &model->beyond_middle))
                return LZMA_LENGTH_MIN + LZMA_SHORT_LENGTHS +
                       decode_tree(range, model->middle[position_state], 3);
        return LZMA_LENGTH_MIN + 2 * LZMA_SHORT_LENGTHS + decode_tree(range, model->high, 8);
}

static _inline_ uint32_t decode_distance(RangeDecoder *range, LzmaModel *model, uint32_t length) {
        uint32_t slot = decode_tree(range, model->slot[lzma_slot_context(length)], LZMA_SLOT_BITS);
        if (slot < 4)
                return slot;

        unsigned n_bits = slot / 2 - 1;
        uint32_t distance = 2 | (slot & 1);
        if (slot < LZMA_NEAR_SLOTS)
                return (distance << n_bits) +
                       decode_reversed(range, model->near + (distance << n_bits) - slot, n_bits);

        /* The middle bits have no probability: each halves the range. */
        for (; n_bits > LZMA_ALIGN_BITS; n_bits--) {
                normalize(range);
                range->size >>= 1;
                range->code -= range->size;

                uint32_t borrow = -(range->code >> 31);
                range->code += borrow & range->size;
                distance = 2 * distance + 1 + borrow;
        }
        return distance << LZMA_ALIGN_BITS | decode_reversed(range, model->align, LZMA_ALIGN_BITS);
}

/* Puts the distance first among the repeats, and returns the length. */
static _inline_ uint32_t decode_match(RangeDecoder *range,
                                      LzmaModel *model,
                                      unsigned *state,
                                      uint32_t repeats[LZMA_REPEATS],
                                      unsigned position_state) {
        unsigned before = *state;

        if (!decode_flag(range, &model->is_repeat[before])) {
                uint32_t length = decode_length(range, &model->match_length, position_state);

                repeats[3] = repeats[2];
                repeats[2] = repeats[1];
                repeats[1] = repeats[0];
                repeats[0] = decode_distance(range, model, length);
                *state = lzma_state_after_match(before);
                return length;
        }

        if (decode_flag(range, &model->beyond_repeat[0][before])) {
                uint32_t chosen = repeats[1];

                if (decode_flag(range, &model->beyond_repeat[1][before])) {
                        chosen = repeats[2];
                        if (decode_flag(range, &model->beyond_repeat[2][before])) {
                                chosen = repeats[3];
                                repeats[3] = repeats[2];
                        }
                        repeats[2] = repeats[1];
                }
                repeats[1] = repeats[0];
                repeats[0] = chosen;
        } else if (!decode_flag(range, &model->is_long_repeat[before][position_state])) {
                *state = lzma_state_after_repeat(before, true);
                return 1;
        }

        *state = lzma_state_after_repeat(before, false);
        return decode_length(range, &model->repeat_length, position_state);
}

/* Where there is `room`, it writes up to 15 bytes too many, which later symbols replace. */
static _inline_ void copy_match(uint8_t *to, size_t distance, size_t length, size_t room) {
        if (distance >= 16 && length + 16 <= room)
                for (size_t i = 0; i < length; i += 16)
                        memcpy(to + i, to + i - distance, 16);
        else if (distance == 1)
                memset(to, to[-1], length);
        else
                for (const uint8_t *from = to - distance; length > 0; length--)
                        *to++ = *from++;
}

/* Takes the block's input up to `input_end`, which must give the output up to `end` exactly. */
static bool
decode_chunk(Lzma2Decoder *decoder, const Lzma2Block *block, const uint8_t *input_end, size_t end) {
        const uint8_t *input = block->input;
        RangeDecoder range = { .size = UINT32_MAX, .code = peek_be32(input + 1), .input = input + 5 };
        LzmaProperties properties = decoder->properties;
        unsigned pb_mask = (1U << properties.pb) - 1;
        unsigned state = decoder->state;
        uint32_t repeats[LZMA_REPEATS], dictionary_size = block->dictionary_size;
        size_t position = decoder->position;
        uint8_t *output = block->output;
        LzmaModel *model = &decoder->model;

        memcpy(repeats, decoder->repeats, sizeof(repeats));

        while (position < end && range.input <= input_end) {
                if (!decode_flag(&range, &model->is_match[state][position & pb_mask])) {
                        Probability *trees =
                                model->literal[lzma_literal_context(properties, output, position)];

                        output[position] =
                                lzma_follows_match(state)
                                        ? decode_literal_after_match(&range, trees,
                                                                     output[position - repeats[0] - 1])
                                        : decode_tree(&range, trees, 8);
                        position++;
                        state = lzma_state_after_literal(state);
                        continue;
                }

                uint32_t length = decode_match(&range, model, &state, repeats, position & pb_mask);
                if (repeats[0] >= position || repeats[0] >= dictionary_size || length > end - position)
                        return false;

                copy_match(output + position, repeats[0] + 1, length, end - position);
                position += length;
        }

        normalize(&range);
        decoder->position = position;
        decoder->state = state;
        memcpy(decoder->repeats, repeats, sizeof(repeats));

        /* A range coder starts with a zero byte, and its code ends at zero. */
        return input[0] == 0 && position == end && range.input == input_end && range.code == 0;
}

static void reset_state(Lzma2Decoder *decoder) {
        lzma_model_reset(&decoder->model, decoder->properties);
        memset(decoder->repeats, 0, sizeof(decoder->repeats));
        decoder->state = 0;
}

/* The header, of six bytes at most, may reach into what the caller allows to be over-read. */
static bool take_chunk(Lzma2Decoder *decoder, Lzma2Block *block) {
        const uint8_t *header = block->input;
        unsigned control = header[0];
        bool is_coded = control >= LZMA2_CODED;
        size_t size = ((is_coded ? control & 0x1f : 0) << 16 | header[1] << 8 | header[2]) + 1;
        size_t stored = is_coded ? (size_t) (header[3] << 8 | header[4]) + 1 : size;
        size_t header_size = is_coded ? lzma2_coded_header_size(control) : LZMA2_RAW_HEADER_SIZE;

        if ((control == LZMA2_FIRST_RAW || control >= LZMA2_FIRST_CODED) != (decoder->position == 0) ||
            (!is_coded && control > LZMA2_RAW) || size > block->capacity - decoder->position ||
            header_size + stored > (size_t) (block->input_end - header))
                return false;

        if (control >= LZMA2_NEW_PROPERTIES)
                decoder->has_properties =
                        lzma_properties_from_byte(header[LZMA2_PROPERTIES_OFFSET], &decoder->properties);
        if (is_coded && !decoder->has_properties)
                return false;
        if (control >= LZMA2_NEW_STATE)
                reset_state(decoder);

        block->input += header_size;
        if (is_coded && !decode_chunk(decoder, block, block->input + stored, decoder->position + size))
                return false;
        if (!is_coded) {
                memcpy(block->output + decoder->position, block->input, size);
                decoder->position += size;
        }
        block->input += stored;
        return true;
}

int lzma2_decode(Lzma2Block *block) {
        Lzma2Decoder decoder = {};

        while (block->input < block->input_end) {
                if (*block->input == LZMA2_END) {
                        block->input++;
                        return decoder.position;
                }
                if (!take_chunk(&decoder, block))
                        break;
        }
        return -1;
}
