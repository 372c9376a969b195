/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes tokens as deflate's blocks. They are called *sections* here, as a SquashFS block holds several. */

#include "encode/gzip/symbols.h"
#include "encode/variant.h"

#define DEFLATE_WRITER_SLACK 8 /* whole words are stored, so this much past `end` must be writable */

typedef struct DeflateWriter {
        uint8_t *next, *end;
        uint64_t bits; /* not yet passed by `next`; fewer than 8 between calls */
        unsigned n_bits;
} DeflateWriter;

/* A parser makes a *batch* of tokens at a time, which has the form of a section and may become part of one.
 * The longest has a token for each byte of a stretch (nearest.h), and one more: the block's end may cut its
 * last match down to two literals. */
#define STRETCH_SIZE 8192 /* tuned; half of it gives 0.4% in size, and takes 2% more time */
#define BATCH_TOKENS_MAX (STRETCH_SIZE + 1)

typedef struct DeflateSection {
        const uint8_t *bytes; /* what the tokens stand for */
        size_t size;
        const DeflateToken *tokens;
        size_t n_tokens;
        DeflateCounts counts; /* of the tokens' symbols */
} DeflateSection;

/* Takes the shortest of the three forms: stored, fixed codes or its own codes. After the last section,
 * `next` is the end of the stream. Returns false, having written nothing, if the section does not fit. */
bool deflate_write_section(DeflateWriter *writer, const DeflateSection *section, bool is_last)
        VARIANT_SYMBOL(deflate_write_section);
