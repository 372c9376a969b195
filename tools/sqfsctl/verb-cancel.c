/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"
#include "common/summary.h"

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};

        int r = session_find_job(&session, command, error);
        if (r >= 0)
                r = sqfsd_job_cancel(session.job, error);
        if (r >= 0)
                r = client_job_follow(session.job, &(FollowSettings){}, error);
        if (r < 0)
                return r;

        const JobStatus *status = client_job_status(session.job);
        if (command->json)
                summary_write_json(command->json, status);
        if (status->state != SQFSD_JOB_CANCELED)
                return error_set(error, -EALREADY, "job %" PRIu64 " had already ended (%s)", status->id,
                                 job_state_name(status->state));

        if (!command->json && !command->quiet)
                printf("Job %" PRIu64 " is canceled.\n", status->id);
        return 0;
}

const Verb verb_cancel = {
        .name = "cancel",
        .operands = "ID",
        .summary = "Stop a job",
        .min_operands = 1,
        .max_operands = 1,
        .run = run,
};
