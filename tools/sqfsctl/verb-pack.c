/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"

static int run(Command *command, Error *error) {
        return command_run_job(command, JOB_PACK, error);
}

const Verb verb_pack = {
        .name = "pack",
        .operands = "SOURCE IMAGE",
        .summary = "Build an image from a directory, a tar or a container image",
        .min_operands = 2,
        .max_operands = 2,
        .uses = FOR_PACK,
        .run = run,
};
