/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/pack/packing.h"

static const FrontendFlag flags[] = {
        { "-force", NULL, "force" },
        {},
};

static int run(Command *command, Error *error) {
        const char *output = command_operand(command, 0);
        HostSources sources;

        sources_init(&sources);
        if (!command->options.force && access(output, F_OK) == 0)
                return error_set(error, -EEXIST, "%s exists; give -force to replace it", output);

        int r = sources_read_excludes(&sources, command, true, error);
        for (size_t i = 1; i < command->operands.n && r >= 0; i++)
                r = sources_exclude(&sources, command, command_operand(command, i), true, error);
        return r < 0 ? r : packing_run(command, &sources, "-", output, error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "sqfstar",
                .usage = "[FLAG...] IMAGE [EXCLUDE...]",
                .version = "version 4.5.1",
                .style = STYLE_WORDS_FIRST,
                .tables = (const FrontendFlag *const[]){ flags, packing_flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
