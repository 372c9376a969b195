/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Decides where the entropy tables change.
 *
 * Problem. Each of zstd's own blocks has its own tables. Where the data changes its kind, as from one file's
 * tail to the next, new tables save bits on every symbol. But they have to be stored too.
 *
 * Method. The parser's segments are gathered into *chunks* of a few KiB, each with a histogram of its
 * symbols. A chunk's *cost* estimates its size as a zstd block: the entropy of its histogram, plus tables
 * and headers. Its *gain* is what one block for it and the next chunk would save over two. The pair with the
 * highest gain is joined, again and again, until every gain is negative. The cuts that remain become
 * *delimiters*: sequences without a match, at which libzstd ends a zstd block.
 *
 * Invariants:
 *  - A cut falls among a sequence's literals or at their ends, never inside a match. So the matches stay as
 *    they are, and any choice of cuts is valid.
 *  - Each chunk but the last covers SPLIT_CHUNK_SIZE bytes or more, which bounds their number.
 *  - Costs leave out the extra bits, which are the same wherever the cuts are. */

#include "encode/zstd/split.h"

/* Tuned estimates of what a block spends on describing itself: its headers, its literals' table, and each
 * symbol that occurs in that table or in the three others, which are coded with FSE. */
#define BLOCK_COST (200 * BIT)
#define HUFFMAN_TABLE_COST (100 * BIT)
#define HUFFMAN_ENTRY_COST (11 * BIT / 4)
#define FSE_ENTRY_COST (9 * BIT / 2)

/* The entropy of the counts, which is total * log2(total) less the sum of count * log2(count), plus the
 * table's entries. */
static int32_t alphabet_cost(const uint32_t *counts, size_t n, int32_t entry_cost, uint32_t *ret_total) {
        uint32_t total = 0, sum = 0, n_used = 0;

        for (size_t i = 0; i < n; i++) {
                total += counts[i];
                sum += counts[i] * log2_cost(counts[i] + (counts[i] == 0));
                n_used += counts[i] > 0;
        }

        *ret_total = total;
        return total == 0 ? 0 : total * log2_cost(total) - sum + n_used * entry_cost;
}

static int32_t histogram_cost(const ZstdHistogram *histogram) {
        const uint32_t *counts = histogram->counts;
        uint32_t n;

        /* Literals are stored raw where a table would not pay. */
        int32_t literals =
                alphabet_cost(counts, SYMBOLS_LITERAL_LENGTH, HUFFMAN_ENTRY_COST, &n) + HUFFMAN_TABLE_COST;
        int32_t cost = BLOCK_COST + MIN(literals, (int32_t) n * 8 * BIT);

        cost += alphabet_cost(counts + SYMBOLS_LITERAL_LENGTH, N_LITERAL_LENGTH_CODES, FSE_ENTRY_COST, &n);
        cost += alphabet_cost(counts + SYMBOLS_MATCH_LENGTH, N_MATCH_LENGTH_CODES, FSE_ENTRY_COST, &n);
        return cost + alphabet_cost(counts + SYMBOLS_OFFSET, N_OFFSET_CODES, FSE_ENTRY_COST, &n);
}

void zstd_split_add(ZstdSplitter *splitter, const ZstdHistogram *symbols, size_t size, SplitCut end) {
        if (splitter->missing == 0) {
                assert(splitter->n_chunks < ELEMENTSOF(splitter->storage));
                splitter->storage[splitter->n_chunks++] = (SplitChunk){};
                splitter->missing = SPLIT_CHUNK_SIZE;
        }

        SplitChunk *chunk = &splitter->storage[splitter->n_chunks - 1];
        histogram_add(&chunk->histogram, symbols, 1);
        chunk->end = end;
        splitter->missing -= MIN(size, splitter->missing);
}

/* Of joining chunk `i` with the next. */
static void update_gain(ZstdSplitter *splitter, size_t i) {
        if (i + 1 >= splitter->n_chunks)
                return;

        SplitChunk *chunk = splitter->chunks[i], *next = splitter->chunks[i + 1];
        ZstdHistogram joined = chunk->histogram;

        histogram_add(&joined, &next->histogram, 1);
        chunk->gain = chunk->cost + next->cost - histogram_cost(&joined);
}

static void join_chunks(ZstdSplitter *splitter) {
        SplitChunk **chunks = splitter->chunks;

        for (size_t i = splitter->n_chunks; i-- > 0;) {
                chunks[i] = &splitter->storage[i];
                chunks[i]->cost = histogram_cost(&chunks[i]->histogram);
                update_gain(splitter, i);
        }

        while (splitter->n_chunks > 1) {
                size_t best = 0;

                for (size_t i = 1; i + 1 < splitter->n_chunks; i++)
                        if (chunks[i]->gain > chunks[best]->gain)
                                best = i;
                if (chunks[best]->gain < 0)
                        return;

                /* The later one stays, since it knows where the pair ends. */
                histogram_add(&chunks[best + 1]->histogram, &chunks[best]->histogram, 1);
                chunks[best + 1]->cost += chunks[best]->cost - chunks[best]->gain;
                splitter->n_chunks--;
                memmove(chunks + best, chunks + best + 1, (splitter->n_chunks - best) * sizeof(*chunks));

                update_gain(splitter, best);
                if (best > 0)
                        update_gain(splitter, best - 1);
        }
}

size_t zstd_split(ZstdSplitter *splitter, ZSTD_Sequence *sequences, size_t n) {
        join_chunks(splitter);

        /* From the back, so that each sequence moves once. A delimiter takes the literals before it. */
        size_t unmoved = n;
        for (size_t n_cuts = splitter->n_chunks - 1; n_cuts > 0; n_cuts--) {
                const SplitChunk *chunk = splitter->chunks[n_cuts - 1];
                ZSTD_Sequence *cut = sequences + chunk->end.sequence;

                memmove(cut + n_cuts, cut, (unmoved - chunk->end.sequence) * sizeof(*cut));
                cut[n_cuts].litLength -= chunk->end.n_literals;
                *cut = (ZSTD_Sequence){ .litLength = chunk->end.n_literals };
                unmoved = chunk->end.sequence + 1;
        }
        return n + splitter->n_chunks - 1;
}
