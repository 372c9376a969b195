/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/ng/text.h"
#include "compat/ng/writer.h"

static const FrontendFlag flags[] = {
        { "--root-becomes -r", "DIR" },         { "--no-symlink-retarget -S" },
        { "--no-xattr -x", NULL, "no-xattrs" }, { "--no-keep-time -k" },
        { "--no-skip -s", NULL, "strict" },     {},
};

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};
        const char *root = command_flag(command, "--root-becomes");
        Options *options = &command->options;
        WriterDefaults defaults;

        int r = writer_configure(command, &defaults, error);
        if (r <= 0)
                return r;

        if (command_flag(command, "--no-keep-time"))
                options->mtime = defaults.mtime;
        options->retarget_symlinks = root && !command_flag(command, "--no-symlink-retarget");

        r = writer_pass_defaults(&defaults, &options->defaults, error);
        if (r >= 0 && root)
                r = ng_parse_root(root, &options->tar_root, error);
        return r < 0 ? r
                     : session_run_job(&session, command, JOB_PACK, "-", command_operand(command, 0), error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "tar2sqfs",
                .usage = "[FLAG...] IMAGE < TAR",
                .style = STYLE_GNU,
                .tables = (const FrontendFlag *const[]){ flags, writer_flags, NULL },
                .counts_operands = true,
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
