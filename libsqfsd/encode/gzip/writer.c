/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The layout is that of RFC 1951, 3.2.3 to 3.2.7. A section's exact size is known from its counts before a
 * bit is written, so room is checked once and the loops check nothing. */

#include <string.h>

#include "base/bytes.h"
#include "encode/gzip/huffman.h"
#include "encode/gzip/writer.h"

enum {
        FORM_STORED,
        FORM_FIXED,
        FORM_DYNAMIC
};

#define FORM_BITS 3 /* with the flag for the last section */
#define STORED_SIZE_MAX 65535U
#define TOKEN_GROUP 4

/* The alphabet in which a header gives code lengths: 0 to 15, and three kinds of run. */
enum {
        RUN_OF_PREVIOUS = 16,
        RUN_OF_ZEROS,
        LONG_RUN_OF_ZEROS,
        N_HEADER_SYMBOLS
};

#define HEADER_LENGTH_MAX 7

static const uint8_t header_order[N_HEADER_SYMBOLS] = { 16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                        11, 4,  12, 3, 13, 2, 14, 1, 15 };
static const uint8_t header_extra_bits[N_HEADER_SYMBOLS] = { [RUN_OF_PREVIOUS] = 2, 3, 7 };

typedef struct DeflateHeader {
        unsigned n_litlens, n_distances, n_lengths; /* the symbols given for each of the three alphabets */
        uint8_t symbols[N_DEFLATE_SYMBOLS], extras[N_DEFLATE_SYMBOLS];
        size_t n_symbols;
        uint8_t lengths[N_HEADER_SYMBOLS];
} DeflateHeader;

/* At most 56 bits may be added between two flushes. */
static inline void add_bits(DeflateWriter *writer, uint64_t value, unsigned n_bits) {
        writer->bits |= value << writer->n_bits;
        writer->n_bits += n_bits;
}

static inline void flush_bits(DeflateWriter *writer) {
        poke_le64(writer->next, writer->bits);
        writer->next += writer->n_bits / 8;
        writer->bits >>= writer->n_bits & ~7U;
        writer->n_bits %= 8;
}

static inline void put_bits(DeflateWriter *writer, uint64_t value, unsigned n_bits) {
        add_bits(writer, value, n_bits);
        flush_bits(writer);
}

static void align_to_byte(DeflateWriter *writer) {
        put_bits(writer, 0, -writer->n_bits % 8);
}

static void spell_lengths(DeflateHeader *header, const uint8_t *lengths, size_t n) {
        for (size_t i = 0, run; i < n; i += run) {
                uint8_t symbol = lengths[i], extra = 0;

                for (run = 1; i + run < n && lengths[i + run] == symbol && run < (symbol ? 6U : 138U);)
                        run++;

                if (run < 3 || (symbol != 0 && (i == 0 || lengths[i - 1] != symbol)))
                        run = 1;
                else {
                        symbol = symbol != 0 ? RUN_OF_PREVIOUS : run < 11 ? RUN_OF_ZEROS : LONG_RUN_OF_ZEROS;
                        extra = run - (symbol == LONG_RUN_OF_ZEROS ? 11 : 3);
                }
                header->symbols[header->n_symbols] = symbol;
                header->extras[header->n_symbols++] = extra;
        }
}

static unsigned without_last_zeros(const uint8_t *lengths, unsigned n) {
        while (lengths[n - 1] == 0)
                n--;
        return n;
}

/* Returns the header's size in bits. */
static size_t plan_header(const uint8_t lengths[N_DEFLATE_SYMBOLS], DeflateHeader *ret) {
        uint8_t joined[N_DEFLATE_SYMBOLS];
        uint32_t counts[N_HEADER_SYMBOLS] = {};

        *ret = (DeflateHeader){
                .n_litlens = without_last_zeros(lengths, SYMBOL_FIRST_DISTANCE),
                .n_distances = without_last_zeros(lengths + SYMBOL_FIRST_DISTANCE, N_DISTANCE_SYMBOLS),
                .n_lengths = N_HEADER_SYMBOLS,
        };
        memcpy(mempcpy(joined, lengths, ret->n_litlens), lengths + SYMBOL_FIRST_DISTANCE, ret->n_distances);
        spell_lengths(ret, joined, ret->n_litlens + ret->n_distances);

        for (size_t i = 0; i < ret->n_symbols; i++)
                counts[ret->symbols[i]]++;
        huffman_lengths(counts, N_HEADER_SYMBOLS, HEADER_LENGTH_MAX, ret->lengths);
        while (ret->lengths[header_order[ret->n_lengths - 1]] == 0)
                ret->n_lengths--;

        size_t n_bits = 5 + 5 + 4 + 3 * ret->n_lengths;
        for (size_t i = 0; i < N_HEADER_SYMBOLS; i++)
                n_bits += counts[i] * (ret->lengths[i] + header_extra_bits[i]);
        return n_bits;
}

static void write_header(DeflateWriter *writer, const DeflateHeader *header) {
        uint16_t codes[N_HEADER_SYMBOLS];

        put_bits(writer, header->n_litlens - SYMBOL_FIRST_LENGTH, 5);
        put_bits(writer, header->n_distances - 1, 5);
        put_bits(writer, header->n_lengths - 4, 4);
        for (size_t i = 0; i < header->n_lengths; i++)
                put_bits(writer, header->lengths[header_order[i]], 3);

        huffman_codes(header->lengths, N_HEADER_SYMBOLS, codes);
        for (size_t i = 0; i < header->n_symbols; i++) {
                uint8_t symbol = header->symbols[i];

                add_bits(writer, codes[symbol], header->lengths[symbol]);
                put_bits(writer, header->extras[i], header_extra_bits[symbol]);
        }
}

/* A code, and the bits that it takes together with the extra bits that follow it. */
typedef struct DeflateCode {
        uint32_t bits;
        uint16_t n_bits, n_with_extra;
} DeflateCode;

typedef struct TokenCodes {
        DeflateCode by_symbol[N_DEFLATE_SYMBOLS];

        /* These have the extra bits in `bits`. That of a literal is empty. */
        DeflateCode by_length[DEFLATE_LENGTH_MAX + 1];
} TokenCodes;

static void make_token_codes(const uint8_t *lengths, TokenCodes *ret) {
        uint16_t codes[N_DEFLATE_SYMBOLS];

        huffman_codes(lengths, SYMBOL_FIRST_DISTANCE, codes);
        huffman_codes(lengths + SYMBOL_FIRST_DISTANCE, N_DISTANCE_SYMBOLS, codes + SYMBOL_FIRST_DISTANCE);
        for (unsigned symbol = 0; symbol < N_DEFLATE_SYMBOLS; symbol++)
                ret->by_symbol[symbol] = (DeflateCode){ codes[symbol], lengths[symbol],
                                                        lengths[symbol] + symbol_extra_bits(symbol) };

        ret->by_length[1] = (DeflateCode){};
        for (unsigned length = DEFLATE_LENGTH_MIN; length <= DEFLATE_LENGTH_MAX; length++) {
                DeflateCode code = ret->by_symbol[length_symbol(length)];

                code.bits |= (length - DEFLATE_LENGTH_MIN) % (1U << length_extra_bits(length))
                             << code.n_bits;
                ret->by_length[length] = code;
        }
}

static inline uint64_t spell_token(const TokenCodes *codes, DeflateToken token, unsigned *ret_n_bits) {
        const DeflateCode *first = &codes->by_length[token_length(token)];
        const DeflateCode *second = &codes->by_symbol[token_symbol(token)];

        *ret_n_bits = first->n_with_extra + second->n_with_extra;
        return first->bits | (uint64_t) (second->bits | token_extra(token) << second->n_bits)
                                     << first->n_with_extra;
}

/* A group of tokens is looked up before any is stored. Where a processor may not move a load ahead of a
 * store, as in many virtual machines, each token would otherwise wait for the size of the one before. */
static void write_tokens(DeflateWriter *writer, const DeflateSection *section, const uint8_t *lengths) {
        const DeflateToken *token = section->tokens, *end = token + section->n_tokens;
        uint64_t bits[TOKEN_GROUP];
        unsigned n_bits[TOKEN_GROUP];
        TokenCodes codes;

        make_token_codes(lengths, &codes);

        DeflateWriter local = *writer; /* which no stored byte can alias, so it stays in registers */
        for (; end - token >= TOKEN_GROUP; token += TOKEN_GROUP) {
#pragma GCC unroll 4
                for (size_t i = 0; i < TOKEN_GROUP; i++)
                        bits[i] = spell_token(&codes, token[i], &n_bits[i]);
#pragma GCC unroll 4
                for (size_t i = 0; i < TOKEN_GROUP; i++)
                        put_bits(&local, bits[i], n_bits[i]);
        }
        *writer = local;

        for (; token < end; token++) {
                bits[0] = spell_token(&codes, *token, &n_bits[0]);
                put_bits(writer, bits[0], n_bits[0]);
        }
        put_bits(writer, codes.by_symbol[SYMBOL_END].bits, lengths[SYMBOL_END]);
}

static void write_stored(DeflateWriter *writer, const uint8_t *bytes, size_t size, bool is_last) {
        while (size > 0) {
                uint32_t part = MIN(size, STORED_SIZE_MAX);

                put_bits(writer, (is_last && part == size) | FORM_STORED << 1, FORM_BITS);
                align_to_byte(writer);
                put_bits(writer, part | ~part << 16, 32);
                writer->next = mempcpy(writer->next, bytes, part);
                bytes += part;
                size -= part;
        }
}

static void fixed_lengths(uint8_t ret[N_DEFLATE_SYMBOLS]) {
        memset(ret, 8, SYMBOL_FIRST_DISTANCE);
        memset(ret + 144, 9, 256 - 144);
        memset(ret + 256, 7, 280 - 256);
        memset(ret + SYMBOL_FIRST_DISTANCE, 5, N_DISTANCE_SYMBOLS);
}

static size_t coded_bits(const DeflateCounts *counts, const uint8_t lengths[N_DEFLATE_SYMBOLS]) {
        size_t n_bits = FORM_BITS;

        for (unsigned symbol = 0; symbol < N_DEFLATE_SYMBOLS; symbol++)
                n_bits += counts->of[symbol] * (lengths[symbol] + symbol_extra_bits(symbol));
        return n_bits;
}

bool deflate_write_section(DeflateWriter *writer, const DeflateSection *section, bool is_last) {
        uint8_t fixed[N_DEFLATE_SYMBOLS], dynamic[N_DEFLATE_SYMBOLS];
        DeflateCounts counts = section->counts;
        DeflateHeader header;

        assert(section->size > 0);

        counts.of[SYMBOL_END] = 1;
        fixed_lengths(fixed);
        huffman_lengths(counts.of, SYMBOL_FIRST_DISTANCE, HUFFMAN_LENGTH_MAX, dynamic);
        huffman_lengths(counts.of + SYMBOL_FIRST_DISTANCE, N_DISTANCE_SYMBOLS, HUFFMAN_LENGTH_MAX,
                        dynamic + SYMBOL_FIRST_DISTANCE);

        /* Only the stored form's size is a bound, since its padding varies. */
        size_t stored_bits = 8 * section->size + DIV_ROUND_UP(section->size, STORED_SIZE_MAX) * 42;
        size_t fixed_bits = coded_bits(&counts, fixed);
        size_t dynamic_bits = coded_bits(&counts, dynamic) + plan_header(dynamic, &header);
        size_t n_bits = MIN(stored_bits, MIN(fixed_bits, dynamic_bits));

        if (DIV_ROUND_UP(writer->n_bits + n_bits, 8) > (size_t) (writer->end - writer->next))
                return false;

        if (n_bits == stored_bits)
                write_stored(writer, section->bytes, section->size, is_last);
        else if (n_bits == fixed_bits) {
                put_bits(writer, is_last | FORM_FIXED << 1, FORM_BITS);
                write_tokens(writer, section, fixed);
        } else {
                put_bits(writer, is_last | FORM_DYNAMIC << 1, FORM_BITS);
                write_header(writer, &header);
                write_tokens(writer, section, dynamic);
        }
        if (is_last)
                align_to_byte(writer);
        return true;
}
