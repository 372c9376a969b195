/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"

static int run(Command *command, Error *error) {
        return command_run_job(command, JOB_VERIFY, error);
}

const Verb verb_verify = {
        .name = "verify",
        .operands = "IMAGE",
        .summary = "Check every table and block of an image",
        .min_operands = 1,
        .max_operands = 1,
        .uses = FOR_VERIFY,
        .run = run,
};
