/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/backend.h"
#include "codec/settings.h"

/* NULL for "none", and for a codec that is not built in. */
static const DecoderBackend *const backends[_CODEC_MAX] = {
        [CODEC_NONE] = NULL,
#if HAVE_GZIP && HAVE_LIBDEFLATE
        [CODEC_GZIP] = &libdeflate_decoder,
#elif HAVE_GZIP
        [CODEC_GZIP] = &zlib_decoder,
#endif
#if HAVE_XZ
        [CODEC_LZMA] = &legacy_lzma_decoder,
        [CODEC_XZ] = &xz_decoder,
#endif
#if HAVE_LZO
        [CODEC_LZO] = &lzo_decoder,
#endif
#if HAVE_LZ4
        [CODEC_LZ4] = &lz4_decoder,
#endif
#if HAVE_ZSTD
        [CODEC_ZSTD] = &zstd_decoder,
#endif
};

struct Decoder {
        const DecoderBackend *backend;
        void *state;
};

static int decoder_new_with(const DecoderBackend *backend, Decoder **ret, Error *error) {
        _cleanup_(decoder_freep) Decoder *decoder = malloc(sizeof(*decoder));

        if (!decoder)
                return error_oom(error);
        *decoder = (Decoder){ .backend = backend };

        if (backend && backend->create) {
                decoder->state = backend->create();
                if (!decoder->state)
                        return error_oom(error);
        }

        *ret = TAKE_PTR(decoder);
        return 0;
}

int decoder_new(CodecId id, Decoder **ret, Error *error) {
        int r = codec_check_built_in(id, error);

        return r < 0 ? r : decoder_new_with(backends[id], ret, error);
}

int decoder_new_vendor_lzma(_unused_ Decoder **ret, Error *error) {
#if HAVE_XZ
        return decoder_new_with(&vendor_lzma_decoder, ret, error);
#else
        return codec_check_built_in(CODEC_LZMA, error);
#endif
}

int codec_identify_framing(_unused_ const void *input,
                           _unused_ size_t size,
                           _unused_ void *scratch,
                           _unused_ size_t capacity,
                           BlockFraming *ret) {
#if HAVE_XZ
        return vendor_lzma_identify(input, size, scratch, capacity, ret);
#else
        /* Such a build reads nothing else under this name. */
        *ret = (BlockFraming){ .kind = FRAMING_ZLIB };
        return 0;
#endif
}

Decoder *decoder_free(Decoder *decoder) {
        if (decoder && decoder->state)
                decoder->backend->destroy(decoder->state);
        free(decoder);
        return NULL;
}

static int
expand(Decoder *decoder, bool library_only, const void *input, size_t size, void *output, size_t capacity) {
        const DecoderBackend *backend = decoder->backend;
        size_t room = MIN(capacity, (size_t) INT_MAX);

        if (!backend || size == 0 || size > INT_MAX)
                return -EBADMSG;

        int r = backend->expand_quickly && !library_only ? backend->expand_quickly(input, size, output, room)
                                                         : -1;
        return r >= 0 ? r : backend->expand(decoder->state, input, size, output, room);
}

int decoder_expand(Decoder *decoder, const void *input, size_t size, void *output, size_t capacity) {
        return expand(decoder, false, input, size, output, capacity);
}

int decoder_expand_by_library(
        Decoder *decoder, const void *input, size_t size, void *output, size_t capacity) {
        return expand(decoder, true, input, size, output, capacity);
}
