/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/effort.h"
#include "compat/ng/text.h"
#include "compat/ng/writer.h"
#include "format/format.h"

const FrontendFlag writer_flags[] = {
        { "--compressor -c", "NAME", "compressor" },
        { "--comp-extra -X", "OPTION,..." },
        { "--block-size -b", "SIZE", "block-size" },
        { "--dev-block-size -B", "SIZE", "pad-to" },
        { "--defaults -d", "KEY=VALUE,..." },
        { "--exportable -e", NULL, "exportable" },
        { "--no-tail-packing -T", NULL, "no-tail-packing" },
        { "--force -f", NULL, "force" },
        { "--num-jobs -j", "N", "jobs" },
        { "--queue-backlog -Q", "N" }, /* without effect: the daemon sizes its queues itself */
        { "--quiet -q" },
        { "--help -h" },
        { "--version -V" },
        {},
};

static void print_codec_help(const char *compressor) {
        static const char *const lists[][2] = {
                { "gzip", "level=1..9 window=8..15 default filtered huffman rle fixed" },
                { "xz", "dictsize=SIZE|N% level=0..9 lc=0..4 lp=0..4 pb=0..4 extreme "
                        "x86 powerpc ia64 arm armthumb sparc" },
                { "lzma", "dictsize=SIZE|N% level=0..9 lc=0..4 lp=0..4 pb=0..4 extreme" },
                { "lzo", "algorithm=lzo1x_1|lzo1x_1_11|lzo1x_1_12|lzo1x_1_15|lzo1x_999 level=1..9" },
                { "lz4", "hc" },
                { "zstd", "level=1..22" },
        };

        printf("Available options for %s compressor:\n", compressor);
        for (size_t i = 0; i < ELEMENTSOF(lists); i++)
                if (strcmp(compressor, lists[i][0]) == 0)
                        printf("    %s\n", lists[i][1]);
}

static int set_codec_switch(Command *command, const char *name, Error *error) {
        static const char *const strategies[][2] = {
                { "default", "default" },        { "filtered", "filtered" }, { "huffman", "huffman_only" },
                { "rle", "run_length_encoded" }, { "fixed", "fixed" },
        };

        for (size_t i = 0; i < ELEMENTSOF(strategies); i++)
                if (strcmp(name, strategies[i][0]) == 0)
                        return frontend_add_word(command, "strategies", strategies[i][1], error);

        if (strcmp(name, "extreme") == 0)
                return options_set(&command->options, "extreme", NULL, error);
        if (strcmp(name, "hc") == 0 && strcmp(command->options.compressor, "lz4") == 0)
                return options_set(&command->options, "level", LZ4_LEVEL_OF_HC, error);
        if (frontend_add_word(command, "bcj", name, NULL) < 0)
                return error_set(error, -EINVAL, "unknown compressor option '%s'", name);
        return 0;
}

static int set_codec_option(Command *command, const char *name, const char *value, Error *error) {
        if (!value)
                return set_codec_switch(command, name, error);
        if (strcmp(name, "dictsize") == 0)
                return frontend_set_dictionary(command, value, error);
        if (strcmp(name, "algorithm") == 0)
                return frontend_set_lzo_algorithm(command, value, error);
        if (strcmp(name, "window") == 0)
                return options_set(&command->options, "window-bits", value, error);
        if (strcmp(name, "level") == 0 || strcmp(name, "lc") == 0 || strcmp(name, "lp") == 0 ||
            strcmp(name, "pb") == 0)
                return options_set(&command->options, name, value, error);
        return error_set(error, -EINVAL, "unknown compressor option '%s'", name);
}

static int set_default(WriterDefaults *defaults, const char *name, const char *value, Error *error) {
        if (value && strcmp(name, "mode") == 0)
                return ng_parse_number(value, 0, 07777, "a mode", &defaults->mode, error);
        if (value && strcmp(name, "uid") == 0)
                return ng_parse_number(value, 0, UINT32_MAX - 1, "a user id", &defaults->uid, error);
        if (value && strcmp(name, "gid") == 0)
                return ng_parse_number(value, 0, UINT32_MAX - 1, "a group id", &defaults->gid, error);
        if (value && strcmp(name, "mtime") == 0)
                return ng_parse_number(value, 0, UINT32_MAX, "a time", &defaults->mtime, error);
        return error_set(error, -EINVAL, "give mode=, uid=, gid= or mtime=, not '%s'", name);
}

/* Reads a value of --defaults or, without `defaults`, of --comp-extra. */
static int read_list(Command *command, const char *text, WriterDefaults *defaults, Error *error) {
        _cleanup_free_ char *list = strdup(text);
        if (!list)
                return error_oom(error);

        for (char *rest = list; rest && *rest;) {
                char *value = strsep(&rest, ",");
                const char *name = strsep(&value, "=");

                int r = defaults ? set_default(defaults, name, value, error)
                                 : set_codec_option(command, name, value, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", defaults ? "--defaults" : "--comp-extra");
        }
        return 0;
}

static uint32_t time_from_environment(void) {
        const char *text = getenv("SOURCE_DATE_EPOCH");
        uint32_t seconds = 0;

        if (text && *text && ng_parse_number(text, 10, UINT32_MAX, "a time", &seconds, NULL) < 0)
                print_warning("SOURCE_DATE_EPOCH=%s is not a time, so 0 is taken", text);
        return seconds;
}

int writer_configure(Command *command, WriterDefaults *ret, Error *error) {
        Options *options = &command->options;
        const char *extra;

        if (!options->compressor && options_set(options, "compressor", "xz", error) < 0)
                return -ENOMEM;
        if (strcmp(command_flag(command, "--comp-extra") ?: "", "help") == 0) {
                print_codec_help(options->compressor);
                return 0;
        }
        if (command->operands.n != 1)
                return error_set(error, -EINVAL, "name the image, and give all else by flags; see --help");

        *ret = (WriterDefaults){ .mode = 0755, .mtime = time_from_environment() };
        int r = read_list(command, command_flag(command, "--defaults") ?: "", ret, error);
        for (size_t cursor = 0; r >= 0 && (extra = frontend_next_value(command, "--comp-extra", &cursor));)
                r = read_list(command, extra, NULL, error);
        if (r >= 0)
                r = effort_match_original(options, error);
        if (r < 0)
                return r;

        /* To the original, $SOURCE_DATE_EPOCH is the time of whatever has none, and clamps nothing. */
        options->source_date_epoch = UINT32_MAX;
        options->image_time = ret->mtime;
        return 1;
}

int writer_pass_defaults(const WriterDefaults *defaults, struct DirectoryOptions *options, Error *error) {
        *options = (struct DirectoryOptions){ NULL, defaults->uid, defaults->gid, defaults->mtime };
        if (asprintf(&options->mode, "%" PRIo32, defaults->mode) < 0)
                return options->mode = NULL, error_oom(error);
        return 0;
}
