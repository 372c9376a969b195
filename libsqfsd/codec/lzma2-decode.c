/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "codec/lzma2-decode.h"

#define _inline_ inline __attribute__((always_inline))

#define PROBABILITY_BITS 11
#define PROBABILITY_ONE (1 << PROBABILITY_BITS)
#define ADAPTATION_SHIFT 5

#define STATES 12
#define LITERAL_STATES 7 /* those that follow a literal */
#define POSITION_STATES 16
#define LITERAL_CONTEXT_BITS_MAX 4
#define LITERAL_CODER_SIZE 0x300
#define FIRST_DIRECT_SLOT 14
#define ALIGN_BITS 4
#define LENGTH_MIN 2

typedef uint16_t Probability;

typedef struct LengthModel {
        Probability beyond_low, beyond_middle;
        Probability low[POSITION_STATES][8], middle[POSITION_STATES][8], high[256];
} LengthModel;

typedef struct Model {
        Probability is_match[STATES][POSITION_STATES], is_long_repeat[STATES][POSITION_STATES];
        Probability is_repeat[STATES], beyond_repeat[3][STATES];
        Probability slot[4][64], near[128], align[1 << ALIGN_BITS];
        LengthModel match_length, repeat_length;
        Probability literal[LITERAL_CODER_SIZE << LITERAL_CONTEXT_BITS_MAX];
} Model;

/* What goes on from one chunk to the next. */
typedef struct Context {
        size_t position;
        unsigned lc, lp, pb, state;
        uint32_t repeats[4]; /* distances less one, the latest first */
        union {
                Model model;
                Probability probabilities[sizeof(Model) / sizeof(Probability)];
        };
} Context;

typedef struct Range {
        uint32_t size, code;
        const uint8_t *input;
} Range;

static _inline_ void refill(Range *range) {
        if (range->size < 1U << 24) {
                range->size <<= 8;
                range->code = range->code << 8 | *range->input++;
        }
}

/* For a bit that the caller branches on anyway. */
static _inline_ bool decide(Range *range, Probability *probability) {
        refill(range);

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

/* Returns all ones for a 1, and 0 for a 0. `value` is what `probability` points at. */
static _inline_ uint32_t decode_bit(Range *range, Probability *probability, uint32_t value) {
        refill(range);

        uint32_t bound = (range->size >> PROBABILITY_BITS) * value;
        uint32_t ones = -(uint32_t) (range->code >= bound);
        uint32_t target = ~ones & (PROBABILITY_ONE - (1 << ADAPTATION_SHIFT) + 1);

        range->size = bound + (ones & (range->size - 2 * bound));
        range->code -= ones & bound;
        *probability = value - ((int32_t) (value - target) >> ADAPTATION_SHIFT);
        return ones;
}

/* Both children are loaded before the bit that chooses between them is known. */
static _inline_ uint32_t decode_tree(Range *range, Probability *tree, unsigned n_bits) {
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

static _inline_ uint32_t decode_reversed(Range *range, Probability *tree, unsigned n_bits) {
        uint32_t node = 1, result = 0;

        for (unsigned i = 0; i < n_bits; i++) {
                uint32_t ones = decode_bit(range, &tree[node], tree[node]);

                result |= ones & 1U << i;
                node = 2 * node - ones;
        }
        return result;
}

/* As long as its bits agree with the byte that the last match would give next, they have their own models.
 */
static _inline_ uint8_t decode_literal_after_match(Range *range, Probability *coder, uint32_t expected) {
        uint32_t node = 1, agreeing = 0x100;

#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) {
                expected <<= 1;

                Probability *probability = &coder[agreeing + (expected & agreeing) + node];
                uint32_t ones = decode_bit(range, probability, *probability);

                agreeing &= ~(expected ^ ones);
                node = 2 * node - ones;
        }
        return node;
}

static _inline_ uint32_t decode_length(Range *range, LengthModel *model, unsigned position_state) {
        if (!decide(range, &model->beyond_low))
                return LENGTH_MIN + decode_tree(range, model->low[position_state], 3);
        if (!decide(range, &model->beyond_middle))
                return LENGTH_MIN + 8 + decode_tree(range, model->middle[position_state], 3);
        return LENGTH_MIN + 16 + decode_tree(range, model->high, 8);
}

static _inline_ uint32_t decode_distance(Range *range, Model *model, uint32_t length) {
        uint32_t slot = decode_tree(range, model->slot[MIN(length - LENGTH_MIN, 3)], 6);
        if (slot < 4)
                return slot;

        unsigned n_bits = slot / 2 - 1;
        uint32_t distance = 2 | (slot & 1);
        if (slot < FIRST_DIRECT_SLOT)
                return (distance << n_bits) +
                       decode_reversed(range, model->near + (distance << n_bits) - slot, n_bits);

        for (; n_bits > ALIGN_BITS; n_bits--) {
                refill(range);
                range->size >>= 1;
                range->code -= range->size;

                uint32_t borrow = -(range->code >> 31);
                range->code += borrow & range->size;
                distance = 2 * distance + 1 + borrow;
        }
        return distance << ALIGN_BITS | decode_reversed(range, model->align, ALIGN_BITS);
}

/* Puts the distance first among the repeats, and returns the length. */
static _inline_ uint32_t
decode_match(Range *range, Model *model, unsigned *state, uint32_t repeats[4], unsigned position_state) {
        unsigned before = *state;
        bool after_literal = before < LITERAL_STATES;

        if (!decide(range, &model->is_repeat[before])) {
                uint32_t length = decode_length(range, &model->match_length, position_state);

                repeats[3] = repeats[2];
                repeats[2] = repeats[1];
                repeats[1] = repeats[0];
                repeats[0] = decode_distance(range, model, length);
                *state = after_literal ? 7 : 10;
                return length;
        }

        if (decide(range, &model->beyond_repeat[0][before])) {
                uint32_t chosen = repeats[1];

                if (decide(range, &model->beyond_repeat[1][before])) {
                        chosen = repeats[2];
                        if (decide(range, &model->beyond_repeat[2][before])) {
                                chosen = repeats[3];
                                repeats[3] = repeats[2];
                        }
                        repeats[2] = repeats[1];
                }
                repeats[1] = repeats[0];
                repeats[0] = chosen;
        } else if (!decide(range, &model->is_long_repeat[before][position_state])) {
                *state = after_literal ? 9 : 11;
                return 1;
        }

        *state = after_literal ? 8 : 11;
        return decode_length(range, &model->repeat_length, position_state);
}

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
static bool decode_chunk(Context *context, const Lzma2Block *block, const uint8_t *input_end, size_t end) {
        static const uint8_t after_literal[STATES] = { 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5 };
        const uint8_t *input = block->input;
        Range range = { UINT32_MAX, (uint32_t) input[1] << 24 | input[2] << 16 | input[3] << 8 | input[4],
                        input + 5 };
        unsigned lc = context->lc, lp_mask = (1U << context->lp) - 1, pb_mask = (1U << context->pb) - 1;
        unsigned state = context->state;
        uint32_t repeats[4], dictionary_size = block->dictionary_size;
        size_t position = context->position;
        uint8_t *output = block->output;
        Model *model = &context->model;

        memcpy(repeats, context->repeats, sizeof(repeats));

        while (position < end && range.input <= input_end) {
                if (!decide(&range, &model->is_match[state][position & pb_mask])) {
                        unsigned previous = position > 0 ? output[position - 1] : 0;
                        unsigned index = (position & lp_mask) << lc | previous >> (8 - lc);
                        Probability *coder = model->literal + LITERAL_CODER_SIZE * index;

                        output[position] =
                                state < LITERAL_STATES
                                        ? decode_tree(&range, coder, 8)
                                        : decode_literal_after_match(&range, coder,
                                                                     output[position - repeats[0] - 1]);
                        position++;
                        state = after_literal[state];
                        continue;
                }

                uint32_t length = decode_match(&range, model, &state, repeats, position & pb_mask);
                if (repeats[0] >= position || repeats[0] >= dictionary_size || length > end - position)
                        return false;

                copy_match(output + position, repeats[0] + 1, length, end - position);
                position += length;
        }

        refill(&range);
        context->position = position;
        context->state = state;
        memcpy(context->repeats, repeats, sizeof(repeats));
        return input[0] == 0 && position == end && range.input == input_end && range.code == 0;
}

/* A chunk's first byte. */
enum {
        CONTROL_END,
        CONTROL_FIRST_RAW,
        CONTROL_RAW,
        CONTROL_CODED = 0x80,
        CONTROL_NEW_STATE = 0xa0,
        CONTROL_NEW_PROPERTIES = 0xc0,
        CONTROL_FIRST_CODED = 0xe0,
};

static void reset_state(Context *context) {
        size_t n = offsetof(Model, literal) / sizeof(Probability) +
                   (LITERAL_CODER_SIZE << (context->lc + context->lp));

        for (size_t i = 0; i < n; i++)
                context->probabilities[i] = PROBABILITY_ONE / 2;
        memset(context->repeats, 0, sizeof(context->repeats));
        context->state = 0;
}

/* The header, of six bytes at most, may reach into what the caller allows to be over-read. */
static bool take_chunk(Context *context, Lzma2Block *block, bool *has_properties) {
        const uint8_t *header = block->input;
        unsigned control = header[0];
        bool is_coded = control >= CONTROL_CODED;
        size_t size = ((is_coded ? control & 0x1f : 0) << 16 | header[1] << 8 | header[2]) + 1;
        size_t stored = is_coded ? (size_t) (header[3] << 8 | header[4]) + 1 : size;
        size_t header_size = is_coded ? 5 + (control >= CONTROL_NEW_PROPERTIES) : 3;

        if ((control == CONTROL_FIRST_RAW || control >= CONTROL_FIRST_CODED) != (context->position == 0) ||
            (!is_coded && control > CONTROL_RAW) || size > block->capacity - context->position ||
            header_size + stored > (size_t) (block->input_end - header))
                return false;

        if (control >= CONTROL_NEW_PROPERTIES) {
                context->lc = header[5] % 9;
                context->lp = header[5] / 9 % 5;
                context->pb = header[5] / 45;
                *has_properties = context->lc + context->lp <= LITERAL_CONTEXT_BITS_MAX && context->pb <= 4;
        }
        if (is_coded && !*has_properties)
                return false;
        if (control >= CONTROL_NEW_STATE)
                reset_state(context);

        block->input += header_size;
        if (is_coded && !decode_chunk(context, block, block->input + stored, context->position + size))
                return false;
        if (!is_coded) {
                memcpy(block->output + context->position, block->input, size);
                context->position += size;
        }
        block->input += stored;
        return true;
}

int lzma2_decode(Lzma2Block *block) {
        bool has_properties = false;
        Context context = {};

        while (block->input < block->input_end) {
                if (*block->input == CONTROL_END) {
                        block->input++;
                        return context.position;
                }
                if (!take_chunk(&context, block, &has_properties))
                        break;
        }
        return -1;
}
