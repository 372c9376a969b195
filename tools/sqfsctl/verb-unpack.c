/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "common/session.h"

static int run(Command *command, Error *error) {
        if (!command->options.tar && strcmp(command_operand(command, 1), "-") == 0)
                return command_misuse(command, error, "a tree cannot go to standard output; use --tar");

        for (size_t i = 2; i < command->operands.n; i++) {
                int r = options_set(&command->options, "paths", command_operand(command, i), error);
                if (r < 0)
                        return r;
        }
        return command_run_job(command, JOB_UNPACK, error);
}

const Verb verb_unpack = {
        .name = "unpack",
        .operands = "IMAGE DIR [PATH...]",
        .summary = "Extract an image to a directory or a tar",
        .min_operands = 2,
        .max_operands = SIZE_MAX,
        .uses = FOR_UNPACK,
        .run = run,
};
