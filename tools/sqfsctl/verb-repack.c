/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"

static int run(Command *command, Error *error) {
        return command_run_job(command, JOB_REPACK, error);
}

const Verb verb_repack = {
        .name = "repack",
        .operands = "IMAGE OUTPUT",
        .summary = "Edit or recompress an image",
        .min_operands = 2,
        .max_operands = 2,
        .uses = FOR_REPACK,
        .run = run,
};
