/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/parse.h"
#include "compat/effort.h"
#include "compat/frontend.h"

static const FrontendFlag flags[] = {
        { "--compressor -c", "NAME", "compressor" },
        { "--comp-extra -X", "OPTION,..." },
        { "--block-size -b", "SIZE", "block-size" },
        { "--dev-block-size -B", "SIZE" },
        { "--exportable -e", NULL, "exportable" },
        { "--no-tail-packing -T", NULL, "no-tail-packing" },
        { "--no-xattr -x", NULL, "no-xattrs" },
        { "--no-keep-time -k" },
        { "--no-skip -s", NULL, "strict" },
        { "--force -f", NULL, "force" },
        { "--num-jobs -j", "N", "jobs" },
        { "--queue-backlog -Q", "N" },
        { "--quiet -q" },
        { "--help -h" },
        { "--version -V" },
        {},
};

static int set_codec_option(Command *command, char *text, Error *error) {
        static const char *const names[][2] = {
                { "level", "level" }, { "window", "window-bits" }, { "lc", "lc" }, { "lp", "lp" },
                { "pb", "pb" },       { "extreme", "extreme" },
        };
        Options *options = &command->options;
        const char *name = strsep(&text, "="), *value = text;

        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                if (strcmp(name, names[i][0]) == 0)
                        return options_set(options, names[i][1], value, error);

        if (value && strcmp(name, "dictsize") == 0)
                return frontend_set_dictionary(command, value, error);
        if (value && strcmp(name, "algorithm") == 0)
                return frontend_set_lzo_algorithm(command, value, error);
        if (!value && strcmp(name, "hc") == 0 && strcmp(options->compressor, "lz4") == 0)
                return options_set(options, "level", LZ4_LEVEL_OF_HC, error);
        if (!value && frontend_add_word(command, "bcj", name, NULL) >= 0)
                return 0;
        return frontend_unsupported(error, "--comp-extra %s", name);
}

static int choose_encoding(Command *command, Error *error) {
        const char *padding = command_flag(command, "--dev-block-size"), *list;
        int64_t size;

        if (padding && (parse_size(padding, &size, NULL) < 0 || size != KIB(4)))
                return frontend_unsupported(error, "--dev-block-size %s", padding);

        int r = command->options.compressor ? 0 : options_set(&command->options, "compressor", "xz", error);
        for (size_t cursor = 0; r >= 0 && (list = frontend_next_value(command, "--comp-extra", &cursor));) {
                _cleanup_free_ char *copy = strdup(list);
                if (!copy)
                        return error_oom(error);

                for (char *rest = copy; rest && r >= 0;)
                        r = set_codec_option(command, strsep(&rest, ","), error);
        }
        return r < 0 ? r : effort_match_original(&command->options, error);
}

/* To the original, $SOURCE_DATE_EPOCH is the time of whatever has none, and clamps nothing. */
static int choose_times(Command *command, Error *error) {
        Options *options = &command->options;

        int r = options_inherit(options, JOB_PACK, error);
        if (r < 0)
                return r;

        options->image_time = MAX(options->source_date_epoch, 0);
        options->source_date_epoch = UINT32_MAX;
        if (command_flag(command, "--no-keep-time"))
                options->mtime = options->image_time;
        return 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};

        if (command->operands.n > 1)
                return error_set(error, -EINVAL,
                                 "give the image alone; the tar is read from standard input");

        int r = choose_encoding(command, error);
        if (r >= 0)
                r = choose_times(command, error);
        return r < 0 ? r
                     : session_run_job(&session, command, JOB_PACK, "-", command_operand(command, 0), error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "tar2sqfs",
                .usage = "[FLAG...] IMAGE",
                .version = "(squashfs-tools-ng) 1.2.0",
                .style = STYLE_GNU,
                .tables = (const FrontendFlag *const[]){ flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
