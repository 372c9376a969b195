/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Expands LZMA2; lzma-model.h explains the format and its terms.
 *
 * liblzma's decoder serves streams: it writes through a window, and can stop at any bit. A SquashFS block is
 * all there, and so is the room for its output. So the output is the window, and the input's end is checked
 * once for each symbol. The bits of literals, lengths and distances are too close to random for a processor
 * to predict, so range-decoder.h decodes them without branches.
 *
 * What keeps untrusted input in bounds:
 *  - A chunk's two sizes are checked against the input and the output before it is decoded.
 *  - A symbol starts within its chunk, and so reads no further than LZMA2_OVERREAD past it.
 *  - A distance is checked against the position before it is used. A state that follows a match therefore
 *    implies that repeats[0] lies within the output.
 *  - Properties are checked before they index the model. */

#include <string.h>

#include "codec/lzma2-decode.h"
#include "codec/range-decoder.h"

#define COPY_WIDTH 16

/* What goes on from one chunk to the next. */
typedef struct Lzma2Decoder {
        size_t position;
        bool has_properties;
        LzmaProperties properties;
        unsigned state;
        uint32_t repeats[LZMA_REPEATS]; /* distances less one, the latest first */
        LzmaModel model;
} Lzma2Decoder;

_always_inline_ uint32_t decode_tree(RangeDecoder *range, Probability *tree, unsigned n_bits) {
        TreeWalk walk = { .node = 1, .value = tree[1] };

#pragma GCC unroll 8
        for (unsigned i = 1; i < n_bits; i++)
                range_decode_bit(range, &walk, &tree[walk.node], &tree[2 * walk.node], i == 1);

        /* The last node has no children, so any will do. */
        range_decode_bit(range, &walk, &tree[walk.node], tree, n_bits == 1);
        tree_walk_adapt(&walk);
        return walk.node - (1U << n_bits);
}

/* A tree that gives its number's lowest bit first. It has five bits at most. */
_always_inline_ uint32_t decode_reversed(RangeDecoder *range, Probability *tree, unsigned n_bits) {
        static const uint8_t reversed[32] = { 0, 16, 8, 24, 4, 20, 12, 28, 2, 18, 10, 26, 6, 22, 14, 30,
                                              1, 17, 9, 25, 5, 21, 13, 29, 3, 19, 11, 27, 7, 23, 15, 31 };

        return reversed[decode_tree(range, tree, n_bits) << (5 - n_bits)];
}

/* A bit uses the second and third trees as long as the node is a prefix of the expected byte. They are laid
 * out as one here, indexed by that prefix and the expected bit, so their values wait for no decoded bit. */
_always_inline_ uint8_t decode_literal_after_match(RangeDecoder *range,
                                                   Probability *trees,
                                                   uint8_t expected) {
        size_t leaf = 0x100 | expected;
        Probability *agreeing = trees + 0x100, *probability = &agreeing[leaf >> 7];
        TreeWalk walk = { .node = 1, .value = *probability };

#pragma GCC unroll 8
        for (unsigned n_left = 7; n_left > 0; n_left--) {
                range_decode_bit(range, &walk, probability, &trees[2 * walk.node], n_left == 7);
                probability = tree_walk_divert(&walk, leaf >> n_left, &trees[walk.node],
                                               &agreeing[leaf >> (n_left - 1)]);
        }
        range_decode_bit(range, &walk, probability, trees, false);
        tree_walk_adapt(&walk);
        return walk.node;
}

_always_inline_ uint32_t decode_length(RangeDecoder *range,
                                       LzmaLengthModel *model,
                                       unsigned position_state) {
        if (!range_decode_flag(range, &model->beyond_low))
                return LZMA_LENGTH_MIN + decode_tree(range, model->low[position_state], 3);
        if (!range_decode_flag(range, &model->beyond_middle))
                return LZMA_LENGTH_MIN + LZMA_SHORT_LENGTHS +
                       decode_tree(range, model->middle[position_state], 3);
        return LZMA_LENGTH_MIN + 2 * LZMA_SHORT_LENGTHS + decode_tree(range, model->high, 8);
}

/* Damage gives UINT32_MAX, which is beyond any output. */
_always_inline_ uint32_t decode_distance(RangeDecoder *range, LzmaModel *model, uint32_t length) {
        uint32_t slot = decode_tree(range, model->slot[lzma_slot_context(length)], LZMA_SLOT_BITS);
        if (slot < 4)
                return slot;

        unsigned n_bits = slot / 2 - 1;
        uint32_t distance = 2 | (slot & 1);
        if (slot < LZMA_NEAR_SLOTS)
                return (distance << n_bits) +
                       decode_reversed(range, model->near + (distance << n_bits) - slot, n_bits);

        if (!range_decode_direct(range, n_bits - LZMA_ALIGN_BITS, &distance))
                return UINT32_MAX;
        return distance << LZMA_ALIGN_BITS | decode_reversed(range, model->align, LZMA_ALIGN_BITS);
}

/* Puts the distance first among the repeats, and returns the length. */
_always_inline_ uint32_t decode_match(RangeDecoder *range,
                                      LzmaModel *model,
                                      unsigned *state,
                                      uint32_t repeats[LZMA_REPEATS],
                                      unsigned position_state) {
        unsigned before = *state;

        if (!range_decode_flag(range, &model->is_repeat[before])) {
                uint32_t length = decode_length(range, &model->match_length, position_state);

                repeats[3] = repeats[2];
                repeats[2] = repeats[1];
                repeats[1] = repeats[0];
                repeats[0] = decode_distance(range, model, length);
                *state = lzma_state_after_match(before);
                return length;
        }

        if (range_decode_flag(range, &model->beyond_repeat[0][before])) {
                uint32_t chosen = repeats[1];

                if (range_decode_flag(range, &model->beyond_repeat[1][before])) {
                        chosen = repeats[2];
                        if (range_decode_flag(range, &model->beyond_repeat[2][before])) {
                                chosen = repeats[3];
                                repeats[3] = repeats[2];
                        }
                        repeats[2] = repeats[1];
                }
                repeats[1] = repeats[0];
                repeats[0] = chosen;
        } else if (!range_decode_flag(range, &model->is_long_repeat[before][position_state])) {
                *state = lzma_state_after_repeat(before, true);
                return 1;
        }

        *state = lzma_state_after_repeat(before, false);
        return decode_length(range, &model->repeat_length, position_state);
}

/* The two may overlap. */
_always_inline_ void copy_wide(uint8_t *to, const uint8_t *from) {
        uint8_t bytes[COPY_WIDTH];

        memcpy(bytes, from, COPY_WIDTH);
        memcpy(to, bytes, COPY_WIDTH);
}

/* Where there is `room`, it writes up to COPY_WIDTH - 1 bytes too many, which later symbols replace. */
_always_inline_ void copy_match(uint8_t *to, size_t distance, size_t length, size_t room) {
        const uint8_t *end = to + length;

        if (length + COPY_WIDTH > room) {
                for (; to < end; to++)
                        *to = *(to - distance);
                return;
        }

        /* A match that overlaps itself repeats a pattern, so twice the distance serves as well. */
        for (; distance < MIN((size_t) (end - to), (size_t) COPY_WIDTH); distance *= 2) {
                if (distance == 1) {
                        memset(to, to[-1], length);
                        return;
                }
                copy_wide(to, to - distance);
                to += distance;
        }
        do
                copy_wide(to, to - distance);
        while ((to += COPY_WIDTH) < end);
}

/* Takes the block's input up to `input_end`, which must give the output up to `end` exactly. */
static bool
decode_chunk(Lzma2Decoder *decoder, const Lzma2Block *block, const uint8_t *input_end, size_t end) {
        const uint8_t *input = block->input;
        RangeDecoder range = { .size = UINT32_MAX, .code = peek_be32(input + 1), .input = input + 5 };
        LzmaProperties properties = decoder->properties;
        unsigned pb_mask = (1U << properties.pb) - 1;
        unsigned state = decoder->state;
        uint32_t *repeats = decoder->repeats, dictionary_size = block->dictionary_size;
        size_t position = decoder->position;
        uint8_t *output = block->output;
        unsigned previous = position > 0 ? output[position - 1] : 0;
        unsigned context_mask = (0x100U << properties.lp) - 1, context_shift = 8 - properties.lc;
        LzmaModel *model = &decoder->model;

        while (position < end && range.input <= input_end) {
                if (!range_decode_flag(&range, &model->is_match[state][position & pb_mask])) {
                        /* This is lzma_literal_context(), without the wait for a byte just stored. */
                        Probability *trees =
                                model->literal[((position << 8 | previous) & context_mask) >> context_shift];

                        previous = lzma_follows_match(state)
                                           ? decode_literal_after_match(&range, trees,
                                                                        output[position - repeats[0] - 1])
                                           : decode_tree(&range, trees, 8);
                        output[position++] = previous;
                        state = lzma_state_after_literal(state);
                        continue;
                }

                uint32_t length = decode_match(&range, model, &state, repeats, position & pb_mask);
                if (repeats[0] >= position || repeats[0] >= dictionary_size || length > end - position)
                        return false;

                copy_match(output + position, repeats[0] + 1, length, end - position);
                position += length;
                previous = output[position - 1];
        }

        range_normalize(&range);
        decoder->position = position;
        decoder->state = state;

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
