/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* LZMA's range decoder. Each bit cuts a range of `size` in two, in the ratio of its probability, and `code`
 * lies in the bit's part. Once the range is below LZMA_RANGE_MIN, both take in another byte.
 *
 * Every bit waits for the one before it, so speed is the length of that chain: a shift, a multiplication and
 * a comparison. Neither the bit nor the need for a byte can be predicted, and a branch that goes wrong costs
 * as much as three bits. Compilers do not reliably keep such choices free of branches, so on x86-64 they are
 * conditional moves in assembly. Each has a twin in plain C, for other processors. Work that is
 * not on the chain is put behind the multiplication, where it takes no execution unit from the chain. */

#include "base/bytes.h"
#include "codec/lzma-model.h"

#ifndef RANGE_DECODER_ASSEMBLY
#if defined(__x86_64__) && defined(__LP64__)
#define RANGE_DECODER_ASSEMBLY 1
#else
#define RANGE_DECODER_ASSEMBLY 0
#endif
#endif

typedef struct RangeDecoder {
        uint32_t size, code;
        const uint8_t *input;
} RangeDecoder;

/* Takes in a byte if one is due, and may read it even if not. */
_always_inline_ void range_normalize(RangeDecoder *range) {
#if RANGE_DECODER_ASSEMBLY
        uint32_t next_code = range->code << 8;

        __asm__ volatile(
                "movb %[byte], %b[next_code]\n\t"
                "cmp %[min], %[size]\n\t"
                "cmovb %[next_size], %[size]\n\t"
                "cmovb %[next_code], %[code]\n\t"
                "adc $0, %[input]"
                : [size] "+r"(range->size), [code] "+r"(range->code), [input] "+r"(range->input),
                  [next_code] "+&r"(next_code)
                : [min] "i"(LZMA_RANGE_MIN), [next_size] "r"(range->size << 8), [byte] "m"(*range->input)
                : "cc");
#else
        if (range->size < LZMA_RANGE_MIN) {
                range->size <<= 8;
                range->code = range->code << 8 | *range->input++;
        }
#endif
}

/* Normalizes, and returns the size of a 0's part. */
_always_inline_ uint32_t range_bound(RangeDecoder *range, uint32_t value) {
#if RANGE_DECODER_ASSEMBLY
        /* To choose between two shifts of the old size is a cycle faster than to wait for the new one. */
        uint32_t bound = range->size >> PROBABILITY_BITS;

        __asm__ volatile("cmp %[min], %[size]\n\t"
                         "cmovb %[if_due], %[bound]\n\t"
                         "imul %[value], %[bound]"
                         : [bound] "+&r"(bound)
                         : [min] "i"(LZMA_RANGE_MIN), [size] "r"(range->size),
                           [if_due] "r"(range->size >> (PROBABILITY_BITS - 8)), [value] "r"(value)
                         : "cc");
        range_normalize(range);
        return bound;
#else
        range_normalize(range);
        return (range->size >> PROBABILITY_BITS) * value;
#endif
}

#define ADAPTED_TO_0(p) ((p) + ((PROBABILITY_ONE - (p)) >> ADAPTATION_SHIFT))
#define ADAPTED_TO_1(p) ((p) - ((p) >> ADAPTATION_SHIFT))

/* For a bit that the caller branches on anyway. */
_always_inline_ bool range_decode_flag(RangeDecoder *range, Probability *probability) {
        uint32_t value = *probability, bound = range_bound(range, value);

        if (range->code < bound) {
                range->size = bound;
                *probability = ADAPTED_TO_0(value);
                return false;
        }
        range->size -= bound;
        range->code -= bound;
        *probability = ADAPTED_TO_1(value);
        return true;
}

/* A walk down a tree. */
typedef struct TreeWalk {
        size_t node;  /* a 1, and then the bits so far */
        size_t value; /* the probability of the next bit, loaded ahead so that no bit waits for memory */

        /* That of the last bit, which is yet to be adapted. */
        Probability *last;
        size_t last_value;
} TreeWalk;

#define ADAPTED_1(p) \
        { ADAPTED_TO_0(p), ADAPTED_TO_1(p) }
#define ADAPTED_4(p) ADAPTED_1(p), ADAPTED_1(p + 1), ADAPTED_1(p + 2), ADAPTED_1(p + 3)
#define ADAPTED_16(p) ADAPTED_4(p), ADAPTED_4(p + 4), ADAPTED_4(p + 8), ADAPTED_4(p + 12)
#define ADAPTED_64(p) ADAPTED_16(p), ADAPTED_16(p + 16), ADAPTED_16(p + 32), ADAPTED_16(p + 48)
#define ADAPTED_256(p) ADAPTED_64(p), ADAPTED_64(p + 64), ADAPTED_64(p + 128), ADAPTED_64(p + 192)
#define ADAPTED_1024(p) ADAPTED_256(p), ADAPTED_256(p + 256), ADAPTED_256(p + 512), ADAPTED_256(p + 768)

/* Ends a walk. A table makes the decoder 3% faster than the arithmetic does. */
_always_inline_ void tree_walk_adapt(const TreeWalk *walk) {
        static const Probability adapted[PROBABILITY_ONE][2] = { ADAPTED_1024(0), ADAPTED_1024(1024) };

        *walk->last = adapted[walk->last_value][walk->node & 1];
}

/* Appends a bit to the node, and goes on with the value of one of the two `children`. `probability` is where
 * the present value came from. */
_always_inline_ void range_decode_bit(RangeDecoder *range,
                                      TreeWalk *walk,
                                      Probability *probability,
                                      const Probability children[2],
                                      bool is_first) {
        uint32_t bound = range_bound(range, walk->value);

        if (!is_first)
                tree_walk_adapt(walk);
        walk->last = probability;
        walk->last_value = walk->value;

        /* As for a 1, unless the code is below the bound. */
        range->size -= bound;
        walk->value = children[1];
        walk->node *= 2;
#if RANGE_DECODER_ASSEMBLY
        __asm__ volatile("sub %[bound], %[code]\n\t"
                         "cmovb %[bound], %[size]\n\t"
                         "cmovb %[left], %[value]\n\t"
                         "cmovb %[old_code], %[code]\n\t"
                         "sbb $-1, %[node]"
                         : [size] "+&r"(range->size), [code] "+&r"(range->code), [value] "+&r"(walk->value),
                           [node] "+r"(walk->node)
                         : [bound] "r"(bound), [left] "r"((size_t) children[0]), [old_code] "r"(range->code)
                         : "cc");
#else
        size_t if_0 = -(size_t) (range->code < bound);

        range->size ^= if_0 & (range->size ^ bound);
        walk->value ^= if_0 & (walk->value ^ children[0]);
        range->code -= ~if_0 & bound;
        walk->node += if_0 + 1;
#endif
}

/* If the walk is at `node`, its next bit uses `other`. Returns that, or else `usual`. */
_always_inline_ Probability *
tree_walk_divert(TreeWalk *walk, size_t node, Probability *usual, Probability *other) {
#if RANGE_DECODER_ASSEMBLY
        __asm__("cmp %[node], %[at]\n\t"
                "cmove %[other_value], %[value]\n\t"
                "cmove %[other], %[usual]"
                : [value] "+&r"(walk->value), [usual] "+r"(usual)
                : [node] "r"(node), [at] "r"(walk->node), [other_value] "r"((size_t) *other),
                  [other] "r"(other)
                : "cc");
        return usual;
#else
        ptrdiff_t if_there = -(ptrdiff_t) (walk->node == node);

        walk->value ^= if_there & (walk->value ^ *other);
        return usual + (if_there & (other - usual));
#endif
}

/* Appends to `number` up to 26 bits that have no probability: each halves the range. Returns false for a
 * code that no encoder writes.
 *
 * With four more bytes behind the code, none need be taken in between. Halving rounds down only until the
 * first byte would be, so the bits that it drops until then are kept apart, in `low`. */
_always_inline_ bool range_decode_direct(RangeDecoder *range, unsigned n_bits, uint32_t *number) {
        range_normalize(range);

        uint64_t low = range->size & 0xffU >> __builtin_clz(range->size);
        uint64_t high = (range->size - low) << 32, size;
        uint64_t code = (uint64_t) range->code << 32 | peek_be32(range->input);

        do {
                high >>= 1;
                low >>= 1;
                size = high | low << 32;
                *number = 2 * *number + (code >= size);
                code = MIN(code, code - size);
        } while (--n_bits > 0);

        unsigned n_bytes = __builtin_clzll(size) / 8;
        range->size = size >> (32 - 8 * n_bytes);
        range->code = code >> (32 - 8 * n_bytes);
        range->input += n_bytes;
        return code < size;
}
