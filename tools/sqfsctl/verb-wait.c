/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};

        int r = session_find_job(&session, command, error);
        return r < 0 ? r : session_wait(&session, command, error);
}

const Verb verb_wait = {
        .name = "wait",
        .operands = "ID",
        .summary = "Wait for a job and report its result",
        .min_operands = 1,
        .max_operands = 1,
        .run = run,
};
