/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/bytes.h"
#include "encode/content-kind.h"

/* Tuned. A wrong guess costs only bytes or time. */
#define SAMPLE_SIZE 128
#define SAMPLE_RUN 32
#define SMALL_ALPHABET_MAX 20
#define N_SAMPLED_WORDS 1024
#define WORD_HASH_BITS 13
#define COMMON_WORD_COUNT 3

#define MAGIC(bytes, kind) \
        { bytes, sizeof(bytes) - 1, kind }

static const struct {
        char bytes[6];
        uint8_t size;
        ContentKind kind;
} magics[] = {
        MAGIC("\177ELF", CONTENT_EXECUTABLE),      MAGIC("MZ\220\0", CONTENT_EXECUTABLE),
        MAGIC("\037\213\010", CONTENT_COMPRESSED),                                          /* gzip */
        MAGIC("\3757zXZ", CONTENT_COMPRESSED),     MAGIC("(\265/\375", CONTENT_COMPRESSED), /* zstd */
        MAGIC("BZh9", CONTENT_COMPRESSED),         MAGIC("PK\003\004", CONTENT_COMPRESSED),
        MAGIC("\211PNG", CONTENT_COMPRESSED),      MAGIC("\377\330\377", CONTENT_COMPRESSED), /* JPEG */
        MAGIC("wOF2", CONTENT_COMPRESSED),
};

static bool is_control(uint8_t byte) {
        return byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\033');
}

static unsigned count_distinct(const uint8_t *sample, size_t size) {
        bool seen[256] = {};
        unsigned n = 0;

        for (size_t i = 0; i < size; i++) {
                n += !seen[sample[i]];
                seen[sample[i]] = true;
        }
        return n;
}

ContentKind content_kind(const void *bytes, size_t size) {
        size_t sample_size = MIN(size, SAMPLE_SIZE);
        unsigned n_controls = 0;

        if (size == 0)
                return CONTENT_TEXT;

        for (size_t i = 0; i < ELEMENTSOF(magics); i++)
                if (size >= magics[i].size && *(const char *) bytes == magics[i].bytes[0] &&
                    memcmp(bytes, magics[i].bytes, magics[i].size) == 0)
                        return magics[i].kind;

        const uint8_t *head = bytes, *middle = head + (size - sample_size) / 2;
        for (size_t i = 0; i < sample_size; i++)
                n_controls += is_control(head[i]) + is_control(middle[i]);
        if (n_controls == 0)
                return CONTENT_TEXT;

        /* 128 random bytes hold 101 different ones, give or take 4. Machine code holds far fewer. */
        return count_distinct(middle, sample_size) >= 88 ? CONTENT_COMPRESSED : CONTENT_OTHER;
}

bool content_has_small_alphabet(const void *bytes, size_t size) {
        uint8_t sample[2 * SAMPLE_SIZE];

        if (size < sizeof(sample) || content_kind(bytes, size) != CONTENT_TEXT)
                return false;

        /* In runs, since single bytes at a fixed step may all fall into one column. */
        for (size_t i = 0; i < sizeof(sample) / SAMPLE_RUN; i++)
                memcpy(sample + i * SAMPLE_RUN,
                       (const uint8_t *) bytes + i * (size / (sizeof(sample) / SAMPLE_RUN)), SAMPLE_RUN);
        return count_distinct(sample, sizeof(sample)) <= SMALL_ALPHABET_MAX;
}

unsigned content_common_words(const void *bytes, size_t size) {
        uint8_t counts[1 << WORD_HASH_BITS] = {};
        uint16_t hashes[N_SAMPLED_WORDS];
        uint32_t chance = 0, n_common = 0;

        if (size < N_SAMPLED_WORDS * sizeof(uint32_t))
                return 0;

        /* One word from each stretch, at an offset that varies so as not to fall into one column. The
         * offsets come from a linear congruential generator, and are the same for every block of a size. */
        for (uint64_t i = 0; i < N_SAMPLED_WORDS; i++) {
                chance = chance * 1664525 + 1013904223;
                size_t at = (i << 16 | chance >> 16) * (size - sizeof(uint32_t)) / (N_SAMPLED_WORDS << 16);
                uint32_t word = peek_le32((const uint8_t *) bytes + at);

                hashes[i] = word * 0x9e3779b1U >> (32 - WORD_HASH_BITS);
                counts[hashes[i]] += counts[hashes[i]] < COMMON_WORD_COUNT;
        }

        for (size_t i = 0; i < N_SAMPLED_WORDS; i++)
                n_common += counts[hashes[i]] == COMMON_WORD_COUNT;
        return 100 * n_common / N_SAMPLED_WORDS;
}
