/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* To a front end, a level asks for a size and not for a library's very blocks. So where one of our presets
 * reaches that size in less time, it stands in for the level, which the options block still records. Low
 * levels are faster than any parser of ours, and stay with the library. */

#include <string.h>

#include "base/parse.h"
#include "codec/settings.h"
#include "compat/effort.h"

#define XZ_LEVEL_USUAL 6      /* the higher ones differ only in a dictionary that no block fills */
#define ZSTD_LEVEL_OPTIMAL 13 /* from here libzstd parses short blocks optimally, and long ones from 16 */

static bool uses_codec(const Options *options, const char *name) {
        return strcmp(options->compressor, name) == 0;
}

static const char *preset_for_zstd(const Options *options) {
        bool long_blocks = options->block_size > (int64_t) ZSTD_SHORT_BLOCK_MAX;

        if (options->level > ZSTD_LEVEL_IMPLIED)
                return "high";
        return options->level >= (long_blocks ? ZSTD_LEVEL_IMPLIED : ZSTD_LEVEL_OPTIMAL) ? "compat" : NULL;
}

/* Our usual effort owes its margin to choosing lc, lp and pb for each block. */
static const char *preset_for_xz(const Options *options) {
        bool has_properties =
                options->lc != OPTION_UNSET || options->lp != OPTION_UNSET || options->pb != OPTION_UNSET;

        if (options->extreme || options->level >= XZ_LEVEL_USUAL)
                return "high";
        return options->level == OPTION_UNSET && has_properties ? "high" : NULL;
}

/* The preset that stands in for the level, or NULL if the library is the faster way. */
static const char *preset_for_level(const Options *options) {
        if (uses_codec(options, "zstd"))
                return preset_for_zstd(options);
        if (uses_codec(options, "lzo"))
                return options->level >= LZO_LEVEL_IMPLIED ? "high" : NULL;
        if (uses_codec(options, "lz4"))
                return options->level == LZ4_LEVEL_MAX ? "high" : NULL;
        if (uses_codec(options, "xz") || uses_codec(options, "lzma"))
                return preset_for_xz(options);
        return NULL;
}

static int wants_exact_levels(bool *ret, Error *error) {
        const char *text = getenv("SQFSD_EXACT_LEVELS");

        *ret = false;
        int r = text && *text ? parse_boolean(text, ret, error) : 0;
        return r < 0 ? error_prefix(error, r, "$SQFSD_EXACT_LEVELS") : 0;
}

int effort_match_original(Options *options, Error *error) {
        const char *preset = NULL;
        bool exact;

        int r = wants_exact_levels(&exact, error);
        if (r < 0)
                return r;

        /* Fill fragment blocks as the original does. Our way, a block for each kind of content, is smaller
         * on most trees but larger on some. */
        options->compat_layout = true;

        if (!exact && uses_codec(options, "gzip")) {
                /* The highest level only repeats the original's default. For the others, the encoder picks
                 * the fastest way to the size of zlib's level. */
                if (options->level == GZIP_LEVEL_IMPLIED)
                        options->level = OPTION_UNSET;
                options->inexact_level = options->level != OPTION_UNSET;
        } else if (!exact) {
                preset = preset_for_level(options);
                options->inexact_level = preset;
        }
        return options->preset ? 0 : options_set(options, "preset", preset ?: "compat", error);
}
