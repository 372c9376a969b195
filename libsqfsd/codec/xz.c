/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One whole xz stream for each block, within what the decoder in Linux takes. */

#include "codec/backend.h"
#include "codec/bcj.h"
#include "codec/liblzma.h"
#include "codec/range-decoder.h"

#define DECODER_MEMORY_MAX (XZ_DICTIONARY_MAX + MIB(2))

int xz_check_filters(uint32_t filters, Error *error) {
        if (filters & ~BCJ_ALL)
                return error_set(error, -EINVAL, "unknown BCJ filter");

        for (Bcj filter = 0; filter < _BCJ_MAX; filter++)
                if ((filters & BCJ_BIT(filter)) &&
                    !lzma_filter_decoder_is_supported(BCJ_FIRST_STREAM_ID + filter))
                        return error_set(error, -EOPNOTSUPP,
                                         "liblzma %s lacks the BCJ filter %s; install a newer one",
                                         lzma_version_string(), bcj_name(filter));
        return 0;
}

static int expand(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        lzma_stream *stream = state;

        lzma_ret r = lzma_stream_decoder(stream, DECODER_MEMORY_MAX, 0);
        if (r == LZMA_OK)
                r = liblzma_run(stream, input, size, output, capacity);

        if (r == LZMA_STREAM_END)
                return stream->total_out;
        return r == LZMA_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

/* With its assembly, our decoder is faster than that of liblzma 5.8. In plain C it is known to beat only
 * those before 5.6. */
static int expand_quickly(const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        bool is_faster = RANGE_DECODER_ASSEMBLY || lzma_version_number() < 50060000;

        return is_faster ? xz_expand_quickly(input, size, output, capacity) : -1;
}

const DecoderBackend xz_decoder = { .create = liblzma_decoder_create,
                                    .destroy = liblzma_decoder_destroy,
                                    .expand = expand,
                                    .expand_quickly = expand_quickly };
