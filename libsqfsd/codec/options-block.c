/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The options block that may follow the superblock: writing it and reading it. */

#include <stdarg.h>
#include <stdio.h>

#include "base/bytes.h"
#include "codec/lzma-stream.h"
#include "codec/settings.h"

#define LZ4_FORMAT_VERSION 1
#define LZ4_FLAG_HC 1
#define OPENWRT_OPTIONS_SIZE 12

/* Meant as bit 20, but written as the number 20. It lies over the bits of the ia64 and armthumb filters. */
#define OPENWRT_EXTREME 0x14U

/* squashfs-tools-ng refuses an image that announces a later filter. No decoder needs the announcement. */
#define BCJ_ANNOUNCED (BCJ_BIT(BCJ_ARM64) - 1)

static const char *const lzo_algorithms[] = { "lzo1x_1", "lzo1x_1_11", "lzo1x_1_12", "lzo1x_1_15",
                                              "lzo1x_999" };
#define LZO_ALGORITHM_1 0
#define LZO_ALGORITHM_999 4

static size_t write_words(uint8_t *body, uint32_t first, uint32_t second) {
        poke_le32(body, first);
        poke_le32(body + 4, second);
        return 8;
}

/* Other tools refuse levels that their own writers lack, so those go unrecorded. */
static int level_to_record(const CodecSettings *settings, int implied, int max) {
        int min = settings->record_all ? ZSTD_LEVEL_MIN : 1;

        return settings->level >= min && settings->level <= max ? settings->level : implied;
}

static uint32_t declared_dictionary_size(const CodecSettings *settings) {
        return MAX(settings->dictionary_size ?: settings->block_size, METADATA_SIZE);
}

size_t codec_write_options(const CodecSettings *settings, uint8_t ret[CODEC_OPTIONS_MAX]) {
        int level;

        switch (settings->id) {
        case CODEC_GZIP: {
                unsigned window_bits = settings->window_bits ?: GZIP_WINDOW_BITS_MAX;

                level = level_to_record(settings, GZIP_LEVEL_IMPLIED, ZLIB_LEVEL_MAX);
                if (level == GZIP_LEVEL_IMPLIED && window_bits == GZIP_WINDOW_BITS_MAX &&
                    settings->strategies == 0)
                        return 0;
                return write_words(ret, level, window_bits | settings->strategies << 16);
        }
        case CODEC_LZO:
                if (settings->lzo_algorithm != LZO_BY_LEVEL)
                        return write_words(ret, settings->lzo_algorithm - LZO_1X_1, 0);
                if (!has_level(settings) && settings->preset == PRESET_FAST)
                        return write_words(ret, LZO_ALGORITHM_1, 0);
                level = level_to_record(settings, LZO_LEVEL_IMPLIED, LZO_LEVEL_MAX);
                return level == LZO_LEVEL_IMPLIED ? 0 : write_words(ret, LZO_ALGORITHM_999, level);
        case CODEC_XZ: {
                uint32_t dictionary_size = declared_dictionary_size(settings);
                uint32_t bcj = settings->record_all ? settings->bcj | settings->missing_bcj
                                                    : settings->bcj & BCJ_ANNOUNCED;

                if (dictionary_size == largest_input(settings) && bcj == 0)
                        return 0;
                return write_words(ret, dictionary_size, bcj);
        }
        case CODEC_LZ4:
                return write_words(ret, LZ4_FORMAT_VERSION,
                                   lz4_level(settings) >= LZ4_LEVEL_HIGH ? LZ4_FLAG_HC : 0);
        case CODEC_ZSTD:
                level = level_to_record(settings, ZSTD_LEVEL_IMPLIED, ZSTD_LEVEL_MAX);
                poke_le32(ret, level);
                return level == ZSTD_LEVEL_IMPLIED ? 0 : 4;
        default:
                return 0;
        }
}

/* OpenWrt's block has two layouts: the dictionary size comes either before or after the flags, the
 * properties and the nice length. */
static bool openwrt_dictionary_is_last(const uint8_t *body) {
        uint32_t last = peek_le32(body + 8);

        return dictionary_size_is_valid(last) && last <= BLOCK_SIZE_MAX;
}

static bool parse_openwrt(const uint8_t *body, CodecOptions *options) {
        bool dictionary_last = openwrt_dictionary_is_last(body);
        const uint8_t *rest = dictionary_last ? body : body + 4;
        uint32_t flags = peek_le32(rest), properties = peek_le16(rest + 4);
        bool extreme = (flags & OPENWRT_EXTREME) == OPENWRT_EXTREME;

        options->openwrt = true;
        options->dictionary_last = dictionary_last;
        options->dictionary_size = peek_le32(dictionary_last ? body + 8 : body);
        options->bcj = flags & BCJ_ALL & ~(extreme ? OPENWRT_EXTREME : 0);
        options->level = flags >> 16 & 0xf;
        options->extreme = extreme || flags >> 20 & 1;
        options->lc = properties & 7;
        options->lp = properties >> 3 & 7;
        options->pb = properties >> 6 & 7;
        options->nice_length = peek_le16(rest + 6);

        return dictionary_size_is_valid(options->dictionary_size);
}

void codec_update_options(const CodecSettings *settings, uint8_t *body, size_t size) {
        bool dictionary_last = size == OPENWRT_OPTIONS_SIZE && openwrt_dictionary_is_last(body);
        uint8_t *flags = dictionary_last ? body : body + 4;

        assert(size == 8 || size == OPENWRT_OPTIONS_SIZE);

        poke_le32(dictionary_last ? body + 8 : body, declared_dictionary_size(settings));
        poke_le32(flags, peek_le32(flags) | (settings->bcj & BCJ_ANNOUNCED));
}

static bool parse_body(const uint8_t *body, size_t size, CodecOptions *options) {
        uint32_t first = size >= 4 ? peek_le32(body) : 0, second = size >= 8 ? peek_le32(body + 4) : 0;

        switch (options->id) {
        case CODEC_GZIP:
                options->level = first;
                options->window_bits = second & 0xffff;
                options->strategies = second >> 16;
                return size == 8 && first >= 1 && first <= ZLIB_LEVEL_MAX && options->window_bits >= 8 &&
                       options->window_bits <= GZIP_WINDOW_BITS_MAX;
        case CODEC_LZO:
                if (size != 8 || first >= ELEMENTSOF(lzo_algorithms) || second > LZO_LEVEL_MAX)
                        return false;
                options->algorithm = lzo_algorithms[first];
                if (first == LZO_ALGORITHM_999 && second > 0)
                        options->level = second;
                return true;
        case CODEC_LZMA:
        case CODEC_XZ:
                if (size == OPENWRT_OPTIONS_SIZE)
                        return parse_openwrt(body, options);
                options->dictionary_size = first;
                options->bcj = second & BCJ_ALL;
                return size == 8 && dictionary_size_is_valid(first);
        case CODEC_LZ4:
                options->high_compression = second & LZ4_FLAG_HC;
                return size >= 8 && first == LZ4_FORMAT_VERSION;
        case CODEC_ZSTD:
                options->level = (int32_t) first;
                return size == 4 && options->level != CODEC_UNSET && options->level <= ZSTD_LEVEL_MAX;
        default:
                return false;
        }
}

int codec_parse_options(CodecId id, const void *body, size_t size, CodecOptions *ret, Error *error) {
        CodecOptions options = CODEC_OPTIONS_NONE(id);

        if (size == 0 && id == CODEC_LZ4)
                return error_set(error, -EBADMSG, "the options block that lz4 requires is missing");
        if (size > 0 && !parse_body(body, size, &options))
                return error_set(error, -EBADMSG, "the options block of %zu bytes is not valid for %s", size,
                                 codec_name(id) ?: "an unknown compressor");

        *ret = options;
        return 0;
}

_printf_(3,
         4) static void append(char text[CODEC_TEXT_MAX], const char *separator, const char *format, ...) {
        size_t length = strlen(text);
        va_list arguments;

        if (length > 0)
                length += snprintf(text + length, CODEC_TEXT_MAX - length, "%s", separator);
        assert(length < CODEC_TEXT_MAX);

        va_start(arguments, format);
        (void) vsnprintf(text + length, CODEC_TEXT_MAX - length, format, arguments);
        va_end(arguments);
}

void codec_describe_options(const CodecOptions *options, char ret[CODEC_TEXT_MAX]) {
        char filters[CODEC_TEXT_MAX] = "";

        for (Bcj filter = 0; filter < _BCJ_MAX; filter++)
                if (options->bcj & BCJ_BIT(filter))
                        append(filters, ",", "%s", bcj_name(filter));

        ret[0] = '\0';
        if (options->algorithm)
                append(ret, ", ", "%s", options->algorithm);
        if (options->level != CODEC_UNSET)
                append(ret, ", ", "level %d%s", options->level, options->extreme ? " extreme" : "");
        if (options->window_bits != 0)
                append(ret, ", ", "window %u", options->window_bits);
        if (options->strategies != 0)
                append(ret, ", ", "strategies %#x", options->strategies);
        if (options->high_compression)
                append(ret, ", ", "high compression");
        if (options->dictionary_size != 0)
                append(ret, ", ", "dictionary %" PRIu32, options->dictionary_size);
        if (options->bcj != 0)
                append(ret, ", ", "bcj %s", filters);
        if (options->openwrt)
                append(ret, ", ", "lc %d, lp %d, pb %d, nice length %u (OpenWrt)", options->lc, options->lp,
                       options->pb, options->nice_length);
}

const char *codec_kernel_objection(const CodecOptions *options, uint32_t block_size, struct iovec block) {
        LzmaStreamInfo info;

        if (options->id != CODEC_XZ || !xz_inspect_stream(block.iov_base, block.iov_len, &info))
                return NULL;

        if (info.foreign_check)
                return "its xz checksum is not CRC32";
        if (info.foreign_filter)
                return "it uses an xz filter other than one plain BCJ filter";
        if (info.dictionary_size > (options->dictionary_size ?: MAX(block_size, METADATA_SIZE)))
                return "it declares a larger xz dictionary than the image does";
        return NULL;
}
