/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/unpack/cat.h"

static const FrontendFlag flags[] = {
        { "-h[elp]" },
        { "-v[ersion]" },
        {},
};

static int run(Command *command, Error *error) {
        _cleanup_(input_done) InputImage input = {};

        if (command->operands.n < 2)
                return error_set(error, -EINVAL, "name the files to print, after the image");

        int r = input_open(&input, command, error);
        return r < 0 ? r : cat_files(&input, error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "sqfscat",
                .usage = "[FLAG...] IMAGE PATTERN...",
                .style = STYLE_WORDS_FIRST,
                .tables = (const FrontendFlag *const[]){ input_flags, flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
