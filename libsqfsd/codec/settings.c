/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The compressors' names, and which settings each takes. */

#include <string.h>

#include "codec/bcj.h"
#include "codec/settings.h"

typedef struct Codec {
        const char *name;
        bool built_in;
        int level_min, level_max; /* those of its library */
} Codec;

static const Codec codecs[_CODEC_MAX] = {
        [CODEC_NONE] = { "none", true },
        [CODEC_GZIP] = { "gzip", HAVE_GZIP, 1, LIBDEFLATE_LEVEL_MAX },
        [CODEC_LZMA] = { "lzma", HAVE_XZ, 0, 9 },
        [CODEC_LZO] = { "lzo", HAVE_LZO, 1, LZO_LEVEL_MAX },
        [CODEC_XZ] = { "xz", HAVE_XZ, 0, 9 },
        [CODEC_LZ4] = { "lz4", HAVE_LZ4, LZ4_LEVEL_MIN, LZ4_LEVEL_MAX },
        [CODEC_ZSTD] = { "zstd", HAVE_ZSTD, ZSTD_LEVEL_MIN, ZSTD_LEVEL_MAX },
};

const char *codec_name(CodecId id) {
        return (unsigned) id < _CODEC_MAX ? codecs[id].name : NULL;
}

int codec_from_name(const char *name, CodecId *ret, Error *error) {
        for (CodecId id = 0; id < _CODEC_MAX; id++)
                if (strcmp(name, codecs[id].name) == 0) {
                        *ret = id;
                        return 0;
                }
        return error_set(error, -EINVAL,
                         "unknown compressor '%s'; choose zstd, gzip, xz, lzma, lzo, lz4 or none", name);
}

bool codec_is_built_in(CodecId id) {
        return codec_name(id) && codecs[id].built_in;
}

int codec_check_built_in(CodecId id, Error *error) {
        if (!codec_name(id))
                return error_set(error, -EOPNOTSUPP, "unknown compressor number %u", id);
        if (!codec_is_built_in(id))
                return error_set(error, -EOPNOTSUPP, "this build of sqfsd lacks the %s compressor",
                                 codec_name(id));
        return 0;
}

static int check_level(const CodecSettings *settings, Error *error) {
        const Codec *codec = &codecs[settings->id];
        int max = uses_zlib(settings) ? ZLIB_LEVEL_MAX : codec->level_max;

        if (!has_level(settings))
                return 0;
        if (settings->id == CODEC_NONE)
                return error_set(error, -EINVAL, "the compressor 'none' has no levels");
        if (settings->level < codec->level_min || settings->level > max)
                return error_set(error, -EINVAL, "%s has no level %d; choose one from %d to %d", codec->name,
                                 settings->level, codec->level_min, max);
        return 0;
}

static bool in_range_or_unset(int value, int max) {
        return value == CODEC_UNSET || (value >= 0 && value <= max);
}

static int check_lzma_settings(const CodecSettings *settings, Error *error) {
        uint32_t dictionary = settings->dictionary_size;
        int lc = settings->lc, lp = settings->lp, pb = settings->pb;

        if (settings->id != CODEC_XZ && settings->id != CODEC_LZMA) {
                if (dictionary != 0 || lc != CODEC_UNSET || lp != CODEC_UNSET || pb != CODEC_UNSET ||
                    settings->extreme)
                        return error_set(
                                error, -EINVAL,
                                "a dictionary size, lc, lp, pb and extreme apply to xz and lzma, not to %s",
                                codec_name(settings->id));
                return 0;
        }

        if (dictionary != 0 &&
            (!dictionary_size_is_valid(dictionary) || dictionary > largest_input(settings)))
                return error_set(error, -EINVAL,
                                 "the dictionary size %" PRIu32
                                 " is not 2^n or 3*2^n bytes from 4K to the block size",
                                 dictionary);
        if (!in_range_or_unset(lc, 4) || !in_range_or_unset(lp, 4) || !in_range_or_unset(pb, 4) ||
            MAX(lc, 0) + MAX(lp, 0) > 4)
                return error_set(error, -EINVAL,
                                 "lc, lp, pb and the sum of lc and lp must each be from 0 to 4");
        return 0;
}

int codec_check_settings(const CodecSettings *settings, Error *error) {
        unsigned window = settings->window_bits;
        int r;

        r = codec_check_built_in(settings->id, error);
        if (r < 0)
                return r;

        if (settings->block_size < BLOCK_SIZE_MIN || settings->block_size > BLOCK_SIZE_MAX ||
            __builtin_popcount(settings->block_size) != 1)
                return error_set(error, -EINVAL,
                                 "the block size %" PRIu32 " is not a power of two from 4K to 1M",
                                 settings->block_size);
        if (window != 0 && settings->id != CODEC_GZIP)
                return error_set(error, -EINVAL, "a window size applies to gzip, not to %s",
                                 codec_name(settings->id));
        if (window != 0 && (window < GZIP_WINDOW_BITS_MIN || window > GZIP_WINDOW_BITS_MAX))
                return error_set(error, -EINVAL, "gzip has no window of %u bits; choose 8 to 15", window);
        if (settings->strategies != 0 && settings->id != CODEC_GZIP)
                return error_set(error, -EINVAL, "only gzip has a choice of strategies");
        if (settings->lzo_algorithm != LZO_BY_LEVEL && (settings->id != CODEC_LZO || has_level(settings)))
                return error_set(error, -EINVAL,
                                 "lzo's fast algorithms go with no level and no other codec");
        if ((settings->bcj | settings->missing_bcj) != 0 && settings->id != CODEC_XZ)
                return error_set(error, -EINVAL, "BCJ filters apply to xz, not to %s; add --compressor xz",
                                 codec_name(settings->id));

#if HAVE_XZ
        r = xz_check_filters(settings->bcj, error);
        if (r < 0)
                return r;
#endif

        r = check_lzma_settings(settings, error);
        if (r < 0)
                return r;

        return check_level(settings, error);
}

/* A filter is only ever tried, so an image is as good without one, if a little larger. */
static void set_missing_filters_aside(_unused_ CodecSettings *settings) {
#if HAVE_XZ
        for (Bcj filter = 0; filter < _BCJ_MAX; filter++)
                if (xz_check_filters(settings->bcj & BCJ_BIT(filter), NULL) < 0)
                        settings->missing_bcj |= BCJ_BIT(filter);
        settings->bcj &= ~settings->missing_bcj;
#endif
}

int codec_complete_settings(CodecSettings *settings, const char *name, const char *filters, Error *error) {
        int r = codec_from_name(name, &settings->id, error);
        if (r >= 0 && filters)
                r = codec_parse_bcj(filters, &settings->bcj, error);
        if (settings->record_all)
                set_missing_filters_aside(settings);
        return r < 0 ? r : codec_check_settings(settings, error);
}
