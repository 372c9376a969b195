/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "codec/evidence.h"
#include "codec/lzma-stream.h"
#include "codec/settings.h"

void stream_evidence_add(StreamEvidence *evidence, CodecId id, bool is_metadata, struct iovec head) {
        uint64_t *counts = is_metadata ? evidence->metadata_properties : evidence->data_properties;
        LzmaStreamInfo info;

        if (!(id == CODEC_XZ ? xz_inspect_stream : lzma_inspect_stream)(head.iov_base, head.iov_len, &info))
                return;

        if (info.filter != BCJ_NONE)
                evidence->bcj |= BCJ_BIT(info.filter);
        if (!is_metadata && dictionary_size_is_valid(info.dictionary_size))
                evidence->dictionary_size = MAX(evidence->dictionary_size, info.dictionary_size);
        if (info.has_properties)
                counts[lzma_properties_to_byte(info.properties)]++;
}

static unsigned find_commonest(const uint64_t counts[LZMA_PROPERTIES_BYTES], LzmaProperties *ret) {
        unsigned n_different = 0, best = 0;

        for (unsigned byte = 0; byte < LZMA_PROPERTIES_BYTES; byte++) {
                n_different += counts[byte] > 0;
                if (counts[byte] > counts[best])
                        best = byte;
        }
        if (n_different > 0)
                (void) lzma_properties_from_byte(best, ret);
        return n_different;
}

unsigned stream_evidence_usual_properties(const StreamEvidence *evidence, LzmaProperties *ret) {
        return find_commonest(evidence->data_properties, ret)
                       ?: find_commonest(evidence->metadata_properties, ret);
}

static bool has_properties(const StreamEvidence *evidence, unsigned byte) {
        return evidence->data_properties[byte] > 0 || evidence->metadata_properties[byte] > 0;
}

bool stream_evidence_covers_properties(const StreamEvidence *evidence, const StreamEvidence *other) {
        for (unsigned byte = 0; byte < LZMA_PROPERTIES_BYTES; byte++)
                if (has_properties(other, byte) && !has_properties(evidence, byte))
                        return false;
        return true;
}

/* The streams outrank the options block. Where they differ in lc, lp and pb, the image's writer chose those
 * block by block, and ours may too. OpenWrt's level of 9e is not adopted: on four of its images, our parser
 * was faster than that and about 0.5% smaller. */
static void
adopt_lzma(CodecSettings *settings, const CodecOptions *options, const StreamEvidence *evidence) {
        LzmaProperties properties = { options->lc, options->lp, options->pb };
        unsigned n_different = stream_evidence_usual_properties(evidence, &properties);

        if (n_different == 1 ||
            (n_different == 0 && options->openwrt && lzma_properties_are_valid(properties))) {
                settings->lc = properties.lc;
                settings->lp = properties.lp;
                settings->pb = properties.pb;
        }

        settings->bcj = evidence->bcj;
        settings->dictionary_size =
                MIN(options->dictionary_size ?: UINT32_MAX, evidence->dictionary_size ?: UINT32_MAX);
        if (settings->dictionary_size >= largest_input(settings))
                settings->dictionary_size = 0;
}

CodecSettings codec_settings_from_image(CodecId id,
                                        uint32_t block_size,
                                        struct iovec options,
                                        const StreamEvidence *evidence) {
        CodecSettings settings = CODEC_SETTINGS(id, block_size);
        CodecOptions parsed = CODEC_OPTIONS_NONE(id);

        (void) codec_parse_options(id, options.iov_base, options.iov_len, &parsed, NULL);

        if (codec_has_lzma_streams(id))
                adopt_lzma(&settings, &parsed, evidence);
        else if (parsed.high_compression)
                settings.level = LZ4_LEVEL_MAX;
        else if (parsed.level != CODEC_UNSET)
                settings.level = MAX(parsed.level, ZSTD_LEVEL_MIN);
        else if (parsed.algorithm)
                settings.preset = strcmp(parsed.algorithm, "lzo1x_999") == 0 ? PRESET_DEFAULT : PRESET_FAST;

        /* zlib itself widens a window of 8 bits to 9. */
        if (parsed.window_bits != 0 && parsed.window_bits != GZIP_WINDOW_BITS_MAX)
                settings.window_bits = MAX(parsed.window_bits, GZIP_WINDOW_BITS_MIN);
        return settings;
}
