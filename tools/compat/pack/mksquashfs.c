/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/pack/actions.h"
#include "compat/pack/append.h"
#include "compat/pack/excludes.h"
#include "compat/pack/packing.h"
#include "compat/pack/priorities.h"
#include "compat/pack/pseudo.h"
#include "compat/pack/recover.h"
#include "compat/pack/stream.h"

static const FrontendFlag flags[] = {
        { "-tar" },
        { "-keep-as-directory" },
        { "-no-strip -tarstyle" },
        { "-cpiostyle" },
        { "-cpiostyle0" },
        { "-max-depth", "N", "max-depth" },
        { "-one-file-system", NULL, "one-file-system" },
        { "-one-file-system-x", NULL, "omit-mounts", "files,directories" },
        { "-sort", "FILE" },
        { "-log", "FILE" },
        { "-wildcards" },
        { "-e", "PATH...", .takes_rest = true },
        {},
};

static int check_standard_input(const Command *command, Error *error) {
        int n_readers = HAS_FLAG(command, "-tar") + HAS_FLAG(command, "-cpiostyle", "-cpiostyle0");
        const char *path;

        if (n_readers > 0 && (command->operands.n > 2 || strcmp(command_operand(command, 0), "-") != 0))
                return error_set(error, -EINVAL,
                                 "-tar and -cpiostyle read standard input, so the source must be -");
        if (n_readers == 0 && strcmp(command_operand(command, 0), "-") == 0 &&
            !HAS_FLAG(command, "-p", "-pf", "-pd"))
                return error_set(error, -EINVAL, "the source - needs -tar, -cpiostyle or pseudo files");

        for (size_t cursor = 0; (path = frontend_next_value(command, "-pf", &cursor));)
                n_readers += strcmp(path, "-") == 0;
        if (n_readers > 1)
                return error_set(error, -EINVAL,
                                 "only one of -tar, -cpiostyle and -pf can read standard input");
        return 0;
}

static int check_tar_flags(const Command *command, Error *error) {
        if (HAS_FLAG(command, "-sort", "-max-depth"))
                return error_set(error, -EINVAL, "-sort and -max-depth do not apply to a tar");
        return 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(sources_done) HostSources sources = { .from_tar = command_flag(command, "-tar") };
        const char *input = "-", *output = command_operand(command, command->operands.n - 1);
        Options *options = &command->options;

        if (command_flag(command, "-mem-default"))
                return packing_print_default_memory();
        if (command_flag(command, "-fix"))
                return stream_fix(output, error);
        if (command->operands.n < 2)
                return error_set(error, -EINVAL, "give at least one source, and then the image");
        if (command_flag(command, "-recover"))
                return recover_image(command, output, error);

        /* The original's help says that -tar turns the export table off, but it does not. */
        options->exportable = frontend_switch(command, "-exports", "-no-exports", true);
        options->force = true;

        int r = check_standard_input(command, error);
        if (r >= 0)
                r = stream_choose_output(command, &output, error);
        if (r >= 0)
                r = append_prepare(command, output, error);
        if (r >= 0 && options->one_file_system)
                r = frontend_add_word(command, "omit-mounts", "files", error);
        if (r >= 0)
                r = excludes_add(&sources, command, command->operands.n, error);
        if (r >= 0)
                r = sources.from_tar ? check_tar_flags(command, error)
                                     : sources_choose(&sources, command, &input, error);
        if (r >= 0)
                r = priorities_add(&sources, command, error);
        if (r >= 0)
                r = actions_add(command, error);
        return r < 0 ? r : packing_run(command, &sources, input, output, error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "mksquashfs",
                .usage = "SOURCE... IMAGE [FLAG...] [-e PATH...]",
                .style = STYLE_WORDS,
                .tables = (const FrontendFlag *const[]){ flags, packing_flags, pseudo_flags, stream_flags,
                                                         append_flags, action_flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
