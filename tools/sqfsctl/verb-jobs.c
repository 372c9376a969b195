/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"
#include "common/summary.h"

static void write_json(Json *json, const JobStatusList *jobs) {
        json_begin_array(json, "jobs");
        for (size_t i = 0; i < jobs->n; i++) {
                const JobStatus *job = &jobs->items[i];

                json_begin_object(json, NULL);
                summary_write_json(json, job);
                json_unsigned(json, "uid", job->uid);
                json_boolean(json, "detached", job->detached);
                json_unsigned(json, "bytes_done", job->bytes_done);
                json_unsigned(json, "bytes_total", job->bytes_total);
                json_end(json);
        }
        json_end(json);
}

static const char *format_progress(char buffer[FORMAT_MAX], const JobStatus *job) {
        if (job->state == SQFSD_JOB_DONE)
                return "100%";
        if (job->bytes_total == 0)
                return format_size(buffer, job->bytes_done);

        snprintf(buffer, FORMAT_MAX, "%d%%", (int) MIN(100.0 * job->bytes_done / job->bytes_total, 100));
        return buffer;
}

static void print_table(const JobStatusList *jobs) {
        int id_width = 2;

        for (size_t i = 0; i < jobs->n; i++)
                id_width = MAX(id_width, snprintf(NULL, 0, "%" PRIu64, jobs->items[i].id));

        printf("%*s %6s %-6s %-8s %10s %11s  %s\n", id_width, "ID", "UID", "KIND", "STATE", "PROGRESS",
               "TIME", "FILES");
        for (size_t i = 0; i < jobs->n; i++) {
                const JobStatus *job = &jobs->items[i];
                char progress[FORMAT_MAX];

                printf("%*" PRIu64 " %6" PRIu32 " %-6s %-8s %10s %11s  ", id_width, job->id, job->uid,
                       job_kind_name(job->kind), job_state_name(job->state), format_progress(progress, job),
                       FORMAT_DURATION(job->elapsed_usec / 1e6));
                print_name(stdout, job->input);
                if (*job->output) {
                        fputs(" -> ", stdout);
                        print_name(stdout, job->output);
                }
                putchar('\n');
        }
}

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};
        _cleanup_(job_status_list_done) JobStatusList jobs = {};

        int r = session_connect(&session, command, error);
        if (r >= 0)
                r = client_list_jobs(session.client, &jobs, error);
        if (r < 0)
                return r;

        if (command->json)
                write_json(command->json, &jobs);
        else if (jobs.n > 0)
                print_table(&jobs);
        else if (!command->quiet)
                puts("No jobs.");
        return 0;
}

const Verb verb_jobs = {
        .name = "jobs",
        .summary = "List the daemon's jobs",
        .run = run,
};
