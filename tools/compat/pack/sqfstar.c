/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/pack/excludes.h"
#include "compat/pack/packing.h"
#include "compat/pack/pseudo.h"
#include "compat/pack/stream.h"

static const FrontendFlag flags[] = {
        { "-force", NULL, "force" },
        {},
};

static int run(Command *command, Error *error) {
        _cleanup_(sources_done) HostSources sources = { .from_tar = true };
        const char *output = command_operand(command, 0);

        if (command_flag(command, "-mem-default"))
                return packing_print_default_memory();
        if (command_flag(command, "-fix"))
                return stream_fix(output, error);
        if (!HAS_FLAG(command, "-force", "-stream") && access(output, F_OK) == 0)
                return error_set(error, -EEXIST, "%s exists; give -force to replace it", output);

        command->options.exportable = frontend_switch(command, "-exports", "-no-exports", false);

        int r = stream_choose_output(command, &output, error) ?: excludes_add(&sources, command, 1, error);
        return r < 0 ? r : packing_run(command, &sources, "-", output, error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "sqfstar",
                .usage = "[FLAG...] IMAGE [EXCLUDE...]",
                .style = STYLE_WORDS_FIRST,
                .tables = (const FrontendFlag *const[]){ flags, packing_flags, pseudo_flags, stream_flags,
                                                         NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
