/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Chooses who compresses a block. Every codec has its *library*, and also an *optimal* parser of ours, which
 * is called so after its method (path.h). An exact level, the `extreme` setting and the fast preset go to
 * the library. The other presets go to our parser, and the library's decoder checks each of its blocks. The
 * high preset aims at the size of the library's highest level, and small at the least size. Small lets the
 * library try too, and keeps the shorter result. lz4's parser serves only those two. gzip's is made for
 * speed, and serves all but those two. */

#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#include <sys/platform/x86.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "encode/backend.h"
#include "encode/code-hash.h"

#define GZIP_PARSER_LEVEL_MIN 4 /* of zlib's levels, the lowest that our parser stands in for */
#define DECODER_MEMORY KIB(160) /* beside a dictionary */

#if HAVE_VECTOR_VARIANT
#define VARIANTS(name) &name##_scalar, &name##_vector
#else
#define VARIANTS(name) &name##_scalar, &name##_scalar
#endif

/* All are NULL for "none", and for a codec that is not built in. */
static const struct {
        const EncoderBackend *library, *scalar, *vector;
} backends[_CODEC_MAX] = {
        [CODEC_NONE] = {},
#if HAVE_GZIP && HAVE_LIBDEFLATE
        [CODEC_GZIP] = { &libdeflate_encoder, VARIANTS(optimal_gzip_encoder) },
#endif
#if HAVE_XZ
        [CODEC_LZMA] = { &liblzma_encoder, VARIANTS(optimal_lzma_encoder) },
        [CODEC_XZ] = { &liblzma_encoder, VARIANTS(optimal_lzma_encoder) },
#endif
#if HAVE_LZO
        [CODEC_LZO] = { &lzo_encoder, VARIANTS(optimal_lzo_encoder) },
#endif
#if HAVE_LZ4
        [CODEC_LZ4] = { &lz4_encoder, VARIANTS(optimal_lz4_encoder) },
#endif
#if HAVE_ZSTD
        [CODEC_ZSTD] = { &zstd_encoder, VARIANTS(optimal_zstd_encoder) },
#endif
};

struct Encoder {
        CodecSettings settings;
        const EncoderBackend *library, *optimal;
        void *library_state, *optimal_state;

        /* For checking what our own parsers wrote. */
        Decoder *decoder;
        uint8_t *scratch;
        ParserCounts counts;
};

static const EncoderBackend *library_backend(const CodecSettings *settings) {
        if (codec_is_framed(settings))
                return &framed_encoder;
#if HAVE_GZIP
        if (uses_zlib(settings))
                return &zlib_encoder;
#endif
        return codec_name(settings->id) ? backends[settings->id].library : NULL;
}

/* The C library is asked, so GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 selects the scalar variant. */
static bool processor_has_vectors(void) {
#if defined(__x86_64__)
        return CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(BMI1) && CPU_FEATURE_ACTIVE(BMI2) &&
               CPU_FEATURE_ACTIVE(LZCNT);
#elif defined(__aarch64__)
        return getauxval(AT_HWCAP) & HWCAP_ASIMD;
#else
        return false;
#endif
}

/* The library's low levels are faster, and its highest are smaller. The parser knows one window size. */
static bool gzip_parser_serves(const CodecSettings *settings) {
        if (uses_zlib(settings) || aims_at_highest_level(settings))
                return false;
        return !has_level(settings) ||
               (settings->level >= GZIP_PARSER_LEVEL_MIN && settings->level <= ZLIB_LEVEL_MAX);
}

static const EncoderBackend *optimal_backend(const CodecSettings *settings) {
        if (demands_library(settings) || settings->preset == PRESET_FAST || codec_is_framed(settings) ||
            !codec_name(settings->id))
                return NULL;
        if (settings->id == CODEC_GZIP && !gzip_parser_serves(settings))
                return NULL;
        /* lz4's parser stands in for high compression only. */
        if (settings->id == CODEC_LZ4 && lz4_level(settings) < LZ4_LEVEL_HIGH)
                return NULL;
        if (settings->no_vectors || !processor_has_vectors())
                return backends[settings->id].scalar;
        return backends[settings->id].vector;
}

static int plain_fingerprint(const CodecSettings *settings, char ret[ENCODER_FINGERPRINT_MAX]) {
        const EncoderBackend *backend = library_backend(settings);
        uint64_t code = 0;

        int r = backend ? code_hash(backend->functions, &code) : 0;
        if (r < 0)
                return r;

        r = snprintf(ret, ENCODER_FINGERPRINT_MAX,
                     "%s code=%016" PRIx64 " block=%" PRIu32 " preset=%d level=%d bcj=%" PRIu32
                     " dictionary=%" PRIu32 " lc=%d lp=%d pb=%d extreme=%d window=%u%s%s",
                     codec_name(settings->id), code, settings->block_size, settings->preset, settings->level,
                     settings->bcj, settings->dictionary_size, settings->lc, settings->lp, settings->pb,
                     settings->extreme, settings->window_bits, settings->no_end_marker ? " no-marker" : "",
                     settings->inexact_level ? " inexact" : "");
        assert(r < ENCODER_FINGERPRINT_MAX);

        /* Only where set, so that other settings keep the blocks that they have in a cache. */
        if (settings->strategies != 0 || settings->lzo_algorithm != LZO_BY_LEVEL)
                r += snprintf(ret + r, ENCODER_FINGERPRINT_MAX - r, " method=%u",
                              settings->strategies ?: settings->lzo_algorithm);
        assert(r < ENCODER_FINGERPRINT_MAX);
        return 0;
}

int encoder_fingerprint(const CodecSettings *settings, char ret[ENCODER_FINGERPRINT_MAX]) {
        const BlockFraming *framing = &settings->data_framing;

        if (!codec_is_framed(settings))
                return plain_fingerprint(settings, ret);

        /* Only data blocks are cached. */
        CodecSettings plain = framed_settings(settings, BLOCK_DATA);
        int r = plain_fingerprint(&plain, ret);
        if (r < 0)
                return r;

        size_t used = strlen(ret);
        used += snprintf(ret + used, ENCODER_FINGERPRINT_MAX - used,
                         " length=%d marker=%d header=", framing->has_length, framing->has_end_marker);
        assert(used + 2 * FRAMING_HEADER_MAX < ENCODER_FINGERPRINT_MAX);
        for (size_t i = 0; i < framing->header_size; i++)
                used += snprintf(ret + used, ENCODER_FINGERPRINT_MAX - used, "%02x", framing->header[i]);
        return 0;
}

bool encoder_is_slow(const CodecSettings *settings) {
        const EncoderBackend *backend = library_backend(settings);

        return backend && (!backend->is_slow || backend->is_slow(settings));
}

uint64_t encoder_memory(const CodecSettings *settings) {
        const EncoderBackend *library = library_backend(settings), *optimal = optimal_backend(settings);
        uint64_t total = sizeof(Encoder);

        if (optimal)
                total += optimal->memory(settings) + 2 * largest_input(settings) + DECODER_MEMORY;
        if (library && (!optimal || settings->preset == PRESET_SMALL))
                total += library->memory(settings);
        return total;
}

int encoder_new(const CodecSettings *settings, Encoder **ret, Error *error) {
        _cleanup_(encoder_freep) Encoder *encoder = NULL;
        int r;

        r = codec_check_settings(settings, error);
        if (r < 0)
                return r;

        encoder = malloc(sizeof(*encoder));
        if (!encoder)
                return error_oom(error);
        *encoder = (Encoder){ .settings = *settings,
                              .library = library_backend(settings),
                              .optimal = optimal_backend(settings) };

        if (encoder->optimal) {
                encoder->optimal_state = encoder->optimal->create(&encoder->settings);
                encoder->scratch = malloc(largest_input(settings));
                if (!encoder->optimal_state || !encoder->scratch)
                        return error_oom(error);

                r = decoder_new(settings->id, &encoder->decoder, error);
                if (r < 0)
                        return r;
        }

        *ret = TAKE_PTR(encoder);
        return 0;
}

Encoder *encoder_free(Encoder *encoder) {
        if (!encoder)
                return NULL;

        if (encoder->library_state)
                encoder->library->destroy(encoder->library_state);
        if (encoder->optimal_state)
                encoder->optimal->destroy(encoder->optimal_state);
        decoder_free(encoder->decoder);
        free(encoder->scratch);
        free(encoder);
        return NULL;
}

static int
compress_by_library(Encoder *encoder, BlockKind kind, const void *input, size_t size, void *output) {
        if (!encoder->library_state)
                encoder->library_state = encoder->library->create(&encoder->settings);
        if (!encoder->library_state)
                return -ENOMEM;
        return encoder->library->compress(encoder->library_state, kind, input, size, output);
}

/* A parser of ours has not had the libraries' decades of use, so the library expands each of its blocks. */
static int
compress_and_check(Encoder *encoder, BlockKind kind, const void *input, size_t size, void *output) {
        int length = encoder->optimal->compress(encoder->optimal_state, kind, input, size, output);
        if (length <= 0)
                return length;

        int r = decoder_expand_by_library(encoder->decoder, output, length, encoder->scratch, size);
        if (r < 0)
                return r;
        return (size_t) r == size && memcmp(encoder->scratch, input, size) == 0 ? length : -EBADMSG;
}

int encoder_compress(Encoder *encoder, BlockKind kind, const void *input, size_t size, void *output) {
        assert(size <= largest_input(&encoder->settings));

        if (!encoder->library || size < 2)
                return 0;
        if (!encoder->optimal)
                return compress_by_library(encoder, kind, input, size, output);

        int length = compress_and_check(encoder, kind, input, size, output);
        encoder->counts.n_blocks++;
        if (length < 0 && length != -ENOMEM) {
                encoder->counts.n_fallbacks++;
                return compress_by_library(encoder, kind, input, size, output);
        }
        if (length < 0 || encoder->settings.preset != PRESET_SMALL)
                return length;

        int other = compress_by_library(encoder, kind, input, size, encoder->scratch);
        if (other == 0 || (length > 0 && other >= length))
                return length;
        if (other > 0)
                memcpy(output, encoder->scratch, other);
        return other;
}

ParserCounts encoder_parser_counts(const Encoder *encoder) {
        return encoder->counts;
}
