/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Legacy LZMA, which mainline Linux cannot mount, and the framings that vendors gave it. */

#include "base/bytes.h"
#include "codec/backend.h"
#include "codec/liblzma.h"
#include "codec/lzma-stream.h"
#include "codec/settings.h"

#define LENGTH_UNKNOWN UINT64_MAX
#define VENDOR_PREFIX "7zip"
#define SHORT_HEADER_SIZE 5
#define DD_WRT_HEADER_SIZE 4

/* One way to read a block: where its stream starts, and what the header before that says. */
typedef struct LzmaFraming {
        size_t header_size;
        LzmaProperties properties;
        uint64_t length;
} LzmaFraming;

/* With `open_ended`, a stream of unknown length may simply stop where its input does. */
static int expand_framed(lzma_stream *stream,
                         const LzmaFraming *framing,
                         bool open_ended,
                         const uint8_t *input,
                         size_t size,
                         uint8_t *output,
                         size_t capacity) {
        /* The declared dictionary is of no interest: no match reaches further back than the output. */
        lzma_options_lzma options = {
                .dict_size = MAX(capacity, LZMA_DICT_SIZE_MIN),
                .lc = framing->properties.lc,
                .lp = framing->properties.lp,
                .pb = framing->properties.pb,
                .ext_flags = LZMA_LZMA1EXT_ALLOW_EOPM,
        };
        lzma_set_ext_size(options, framing->length);

        /* A range coder's first byte is always zero. */
        if (size <= framing->header_size || input[framing->header_size] != 0)
                return -EBADMSG;
        if (framing->length != LENGTH_UNKNOWN && framing->length > capacity)
                return -EBADMSG;

        lzma_ret r = lzma_raw_decoder(
                stream, (lzma_filter[]){ { LZMA_FILTER_LZMA1EXT, &options }, { LZMA_VLI_UNKNOWN } });
        if (r == LZMA_OK)
                r = liblzma_run(stream, input + framing->header_size, size - framing->header_size, output,
                                capacity);

        if (r == LZMA_STREAM_END)
                return stream->total_out;
        if (r == LZMA_BUF_ERROR && open_ended && framing->length == LENGTH_UNKNOWN && stream->avail_in == 0)
                return stream->total_out;
        return r == LZMA_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

static bool read_full_header(const uint8_t *input, size_t size, LzmaFraming *ret) {
        if (size < LZMA_HEADER_SIZE)
                return false;

        *ret = (LzmaFraming){ .header_size = LZMA_HEADER_SIZE,
                              .length = peek_le64(input + LZMA_HEADER_LENGTH_OFFSET) };
        return lzma_properties_from_byte(input[0], &ret->properties);
}

static int expand(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        LzmaFraming framing;

        if (!read_full_header(input, size, &framing))
                return -EBADMSG;
        return expand_framed(state, &framing, false, input, size, output, capacity);
}

const DecoderBackend legacy_lzma_decoder = { .create = liblzma_decoder_create,
                                             .destroy = liblzma_decoder_destroy,
                                             .expand = expand };

#define FRAMINGS_MAX 4

/* Those that the first bytes allow, the most telling first. */
static size_t list_framings(const uint8_t *input, size_t size, LzmaFraming ret[FRAMINGS_MAX]) {
        LzmaProperties properties;
        size_t n = 0;

        if (size <= SHORT_HEADER_SIZE)
                return 0;

        if (read_full_header(input, size, &ret[n]))
                n++;
        if (lzma_properties_from_byte(input[0], &properties) &&
            dictionary_size_is_valid(peek_le32(input + 1)))
                ret[n++] = (LzmaFraming){ SHORT_HEADER_SIZE, properties, LENGTH_UNKNOWN };

        ret[n++] = (LzmaFraming){ 0, LZMA_PROPERTIES_STANDARD, LENGTH_UNKNOWN };

        properties = (LzmaProperties){ .pb = input[0], .lc = input[1], .lp = input[2] };
        if (lzma_properties_are_valid(properties))
                ret[n++] = (LzmaFraming){ DD_WRT_HEADER_SIZE, properties, LENGTH_UNKNOWN };
        return n;
}

/* Some vendors' writers keep whichever of zlib and LZMA made a block smaller. */
static int expand_zlib(const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        _cleanup_(decoder_freep) Decoder *decoder = NULL;

        if (size < 2 || (input[0] & 0x8f) != 8 || (input[0] << 8 | input[1]) % 31 != 0)
                return -EBADMSG;

        int r = decoder_new(CODEC_GZIP, &decoder, NULL);
        if (r < 0)
                return r == -ENOMEM ? r : -EBADMSG;
        return decoder_expand(decoder, input, size, output, capacity);
}

static size_t prefix_size(const uint8_t *input, size_t size) {
        size_t length = strlen(VENDOR_PREFIX);

        return size > length && memcmp(input, VENDOR_PREFIX, length) == 0 ? length : 0;
}

/* For a block without its prefix. */
static int expand_any_framing(lzma_stream *stream,
                              const uint8_t *input,
                              size_t size,
                              uint8_t *output,
                              size_t capacity,
                              LzmaFraming *ret) {
        LzmaFraming framings[FRAMINGS_MAX];
        size_t n = list_framings(input, size, framings);
        int r = -EBADMSG;

        /* A proper end is strong evidence, so every framing may show one before any is taken on trust. */
        for (size_t i = 0; i < 2 * n && r == -EBADMSG; i++) {
                *ret = framings[i % n];
                r = expand_framed(stream, ret, i >= n, input, size, output, capacity);
        }
        return r;
}

static int expand_vendor(void *state, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        size_t prefix = prefix_size(input, size);
        LzmaFraming framing;

        int r = expand_zlib(input, size, output, capacity);
        return r != -EBADMSG ? r
                             : expand_any_framing(state, input + prefix, size - prefix, output, capacity,
                                                  &framing);
}

int vendor_lzma_identify(
        const uint8_t *input, size_t size, uint8_t *scratch, size_t capacity, BlockFraming *ret) {
        _cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
        size_t prefix = prefix_size(input, size);
        LzmaFraming found;

        *ret = (BlockFraming){ .kind = FRAMING_ZLIB };
        int r = expand_zlib(input, size, scratch, capacity);
        if (r != -EBADMSG)
                return MIN(r, 0);

        r = expand_any_framing(&stream, input + prefix, size - prefix, scratch, capacity, &found);
        if (r < 0)
                return r;

        *ret = (BlockFraming){
                .kind = FRAMING_LZMA,
                .header_size = prefix + found.header_size,
                .has_length = found.length != LENGTH_UNKNOWN,
                .lc = found.properties.lc,
                .lp = found.properties.lp,
                .pb = found.properties.pb,
                .dictionary_size =
                        found.header_size >= SHORT_HEADER_SIZE ? peek_le32(input + prefix + 1) : 0,
        };
        memcpy(ret->header, input, ret->header_size);

        /* Only an end marker ends a stream whose length the decoder is not told. */
        found.length = LENGTH_UNKNOWN;
        r = expand_framed(&stream, &found, false, input + prefix, size - prefix, scratch, capacity);
        ret->has_end_marker = r >= 0;
        return r == -ENOMEM ? r : 0;
}

const DecoderBackend vendor_lzma_decoder = { .create = liblzma_decoder_create,
                                             .destroy = liblzma_decoder_destroy,
                                             .expand = expand_vendor };
