/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/parse.h"
#include "compat/effort.h"
#include "compat/pack/encoding.h"

int encoding_read_size(const Command *command, const char *flag, int64_t *ret, Error *error) {
        const char *text = command_flag(command, flag);
        if (!text)
                return 0;

        const char *bytes = strcasestr(text, "bytes");
        _cleanup_free_ char *size =
                strndup(text, bytes && !bytes[strlen("bytes")] ? (size_t) (bytes - text) : SIZE_MAX);
        if (!size)
                return error_oom(error);

        int r = parse_size(size, ret, error);
        return r < 0 ? error_prefix(error, r, "%s", flag) : 0;
}

static int choose_block_size(Command *command, Error *error) {
        int64_t size = OPTION_UNSET;

        int r = encoding_read_size(command, "-b", &size, error);
        if (r < 0 || size == OPTION_UNSET)
                return r;

        r = option_store_number(option_find("block-size"), &command->options, size, error);
        return r < 0 ? error_prefix(error, r, "-b") : 0;
}

static int tune_codec(Command *command, Error *error) {
        const char *dictionary = command_flag(command, "-Xdict-size"),
                   *algorithm = command_flag(command, "-Xalgorithm");
        Options *options = &command->options;

        int r = dictionary ? frontend_set_dictionary(command, dictionary, error) : 0;
        if (r >= 0 && algorithm)
                r = frontend_set_lzo_algorithm(command, algorithm, error);
        if (r < 0 || !command_flag(command, "-Xhc"))
                return r;

        if (strcmp(options->compressor, "lz4") != 0)
                return error_set(error, -EINVAL, "-Xhc needs -comp lz4");
        return options_set(options, "level", LZ4_LEVEL_OF_HC, error);
}

static int choose_raw_parts(Command *command, Error *error) {
        static const char *const parts[][2] = {
                { "-noI", "inodes,ids" }, { "-noId", "ids" },   { "-noD", "data" },
                { "-noF", "fragments" },  { "-noX", "xattrs" },
        };
        int r = 0;

        for (size_t i = 0; i < ELEMENTSOF(parts) && r >= 0; i++)
                if (HAS_FLAG(command, parts[i][0], "-no-compression"))
                        r = frontend_add_word(command, "uncompressed", parts[i][1], error);
        return r;
}

int encoding_choose(Command *command, Error *error) {
        command->options.record_options = true;

        int r = command->options.compressor ? 0
                                            : options_set(&command->options, "compressor", "gzip", error);
        if (r >= 0)
                r = choose_block_size(command, error);
        if (r >= 0)
                r = tune_codec(command, error);
        if (r >= 0)
                r = choose_raw_parts(command, error);
        return r < 0 ? r : effort_match_original(&command->options, error);
}
