/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each round of SHA-256 needs the result of the one before, so x86's SHA instructions spend half of their
 * time waiting. A second message fills those waits, but libcrypto has no public function for two. So the
 * 64-byte chunks that both inputs have are hashed here, straight into libcrypto's states, and it does the
 * rest. */

#include "cache/sha256-pair.h"

#if defined(__x86_64__) && HAVE_LIBCRYPTO
#include <immintrin.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/platform/x86.h>

#define _sha_instructions_ __attribute__((target("sha,ssse3")))

/* From FIPS 180-4. */
static const uint32_t round_constants[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

/* The eight working variables, a to h, as the instructions want them. */
typedef struct ShaVariables {
        __m128i abef, cdgh;
} ShaVariables;

static ShaVariables load_variables(const SHA256_CTX *context) {
        const SHA_LONG *h = context->h;

        return (ShaVariables){ _mm_set_epi32(h[0], h[1], h[4], h[5]),
                               _mm_set_epi32(h[2], h[3], h[6], h[7]) };
}

static void store_variables(SHA256_CTX *context, ShaVariables variables, size_t n_chunks) {
        uint64_t n_bits = ((uint64_t) context->Nh << 32 | context->Nl) + 8 * SHA256_CBLOCK * n_chunks;
        __m128i abcd = _mm_unpackhi_epi64(variables.cdgh, variables.abef);
        __m128i efgh = _mm_unpacklo_epi64(variables.cdgh, variables.abef);

        _mm_storeu_si128((__m128i *) context->h, _mm_shuffle_epi32(abcd, _MM_SHUFFLE(0, 1, 2, 3)));
        _mm_storeu_si128((__m128i *) context->h + 1, _mm_shuffle_epi32(efgh, _MM_SHUFFLE(0, 1, 2, 3)));
        context->Nl = n_bits;
        context->Nh = n_bits >> 32;
}

/* Takes rounds 4 * step to 4 * step + 3. `words` has the last 16 words of the message schedule, in a circle.
 */
_sha_instructions_ static inline void
four_rounds(ShaVariables *variables, __m128i words[static 4], const uint8_t *chunk, size_t step) {
        const __m128i swap_bytes = _mm_set_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
        __m128i *next = &words[step % 4];

        if (step < 4)
                *next = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *) chunk + step), swap_bytes);
        else {
                __m128i last = words[(step + 3) % 4];
                __m128i partial = _mm_add_epi32(_mm_sha256msg1_epu32(*next, words[(step + 1) % 4]),
                                                _mm_alignr_epi8(last, words[(step + 2) % 4], 4));
                *next = _mm_sha256msg2_epu32(partial, last);
        }

        /* Two rounds turn abef into cdgh, so the two swap their roles and swap back. */
        __m128i sums = _mm_add_epi32(*next, _mm_loadu_si128((const __m128i *) round_constants + step));
        variables->cdgh = _mm_sha256rnds2_epu32(variables->cdgh, variables->abef, sums);
        variables->abef = _mm_sha256rnds2_epu32(variables->abef, variables->cdgh, _mm_srli_si128(sums, 8));
}

static ShaVariables add_variables(ShaVariables a, ShaVariables b) {
        return (ShaVariables){ _mm_add_epi32(a.abef, b.abef), _mm_add_epi32(a.cdgh, b.cdgh) };
}

_sha_instructions_ static void
add_chunks(SHA256_CTX contexts[static 2], const uint8_t *first, const uint8_t *second, size_t n_chunks) {
        ShaVariables a = load_variables(&contexts[0]), b = load_variables(&contexts[1]);

        for (size_t offset = 0; offset < n_chunks * SHA256_CBLOCK; offset += SHA256_CBLOCK) {
                ShaVariables a_before = a, b_before = b;
                __m128i a_words[4], b_words[4];

#pragma GCC unroll 16
                for (size_t step = 0; step < 16; step++) {
                        four_rounds(&a, a_words, first + offset, step);
                        four_rounds(&b, b_words, second + offset, step);
                }
                a = add_variables(a, a_before);
                b = add_variables(b, b_before);
        }

        store_variables(&contexts[0], a, n_chunks);
        store_variables(&contexts[1], b, n_chunks);
}

/* Hashes the start of both inputs, and returns how many bytes of each. */
static size_t add_common_part(Digest digests[static 2], const struct iovec inputs[static 2]) {
        size_t size = MIN(inputs[0].iov_len, inputs[1].iov_len);
        const uint8_t *first = inputs[0].iov_base, *second = inputs[1].iov_base;
        SHA256_CTX contexts[2];

        for (size_t i = 0; i < 2; i++)
                memcpy(&contexts[i], digests[i].state, sizeof(SHA256_CTX));
        if (!CPU_FEATURE_ACTIVE(SHA) || size < SHA256_CBLOCK || contexts[0].num != contexts[1].num)
                return 0;

        /* This completes the chunk that libcrypto has begun. */
        size_t head = SHA256_CBLOCK - contexts[0].num, n_chunks = (size - head) / SHA256_CBLOCK;
        digests[0].crypto.update(&contexts[0], first, head);
        digests[1].crypto.update(&contexts[1], second, head);
        add_chunks(contexts, first + head, second + head, n_chunks);

        for (size_t i = 0; i < 2; i++)
                memcpy(digests[i].state, &contexts[i], sizeof(SHA256_CTX));
        return head + n_chunks * SHA256_CBLOCK;
}
#else
static size_t add_common_part(_unused_ Digest digests[static 2],
                              _unused_ const struct iovec inputs[static 2]) {
        return 0;
}
#endif

void sha256_add_pair(Digest digests[static 2], const struct iovec inputs[static 2]) {
        size_t done = add_common_part(digests, inputs);

        for (size_t i = 0; i < 2; i++)
                digest_add(&digests[i], (const uint8_t *) inputs[i].iov_base + done,
                           inputs[i].iov_len - done);
}
