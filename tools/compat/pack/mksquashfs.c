/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <sys/stat.h>

#include "compat/pack/packing.h"

static const FrontendFlag flags[] = {
        { "-noappend" },
        { "-tar" },
        { "-keep-as-directory" },
        { "-one-file-system", NULL, "one-file-system" },
        { "-sort", "FILE" },
        { "-wildcards" },
        { "-e", "PATH...", .takes_rest = true },
        {},
};

static int refuse_append(const Command *command, const char *output, Error *error) {
        struct stat status;

        if (command_flag(command, "-noappend") || stat(output, &status) < 0 ||
            (S_ISREG(status.st_mode) && status.st_size == 0))
                return 0;
        return error_set(
                error, -EEXIST,
                "%s exists, and appending is not supported; give -noappend to replace it, or use sqfsctl repack",
                output);
}

static int run(Command *command, Error *error) {
        _cleanup_(sources_done) HostSources sources;
        const char *input = "-", *output = command_operand(command, command->operands.n - 1), *text;
        bool tar = command_flag(command, "-tar"), wildcards = tar || command_flag(command, "-wildcards");

        sources_init(&sources);
        if (command->operands.n < 2)
                return error_set(error, -EINVAL, "give at least one source, and then the image");
        if (tar && (command->operands.n > 2 || strcmp(command_operand(command, 0), "-") != 0))
                return error_set(error, -EINVAL, "-tar reads standard input, so the source must be -");
        if (tar && command_flag(command, "-sort"))
                return error_set(error, -EINVAL, "-sort cannot reorder a tar");

        command->options.force = true;
        int r = refuse_append(command, output, error);
        if (r >= 0 && !tar)
                r = sources_choose(&sources, command, &input, error);
        if (r >= 0)
                r = sources_read_priorities(&sources, command, error);
        if (r >= 0)
                r = sources_read_excludes(&sources, command, wildcards, error);
        for (size_t cursor = 0; r >= 0 && (text = frontend_next_value(command, "-e", &cursor));)
                r = sources_exclude(&sources, command, text, wildcards, error);
        return r < 0 ? r : packing_run(command, &sources, input, output, error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "mksquashfs",
                .usage = "SOURCE... IMAGE [FLAG...] [-e PATH...]",
                .version = "version 4.5.1",
                .style = STYLE_WORDS,
                .tables = (const FrontendFlag *const[]){ flags, packing_flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
