/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/session.h"

static void write_json(Json *json, const char *daemon, const DaemonStatus *status) {
        json_string(json, "daemon", daemon);
        json_string(json, "version", status->version);
        json_unsigned(json, "pid", status->pid);
        json_unsigned(json, "workers", status->workers);
        json_string(json, "io", status->io);
        json_string(json, "io_error", *status->io_error ? status->io_error : NULL);
        json_unsigned(json, "memory_budget", status->memory_budget);
        json_unsigned(json, "memory_granted", status->memory_granted);
        json_unsigned(json, "jobs_running", status->jobs_running);
        json_unsigned(json, "jobs_queued", status->jobs_queued);
        json_unsigned(json, "jobs_done", status->jobs_done);
        json_unsigned(json, "jobs_failed", status->jobs_failed);
        json_unsigned(json, "jobs_canceled", status->jobs_canceled);
}

static void print_status(const char *daemon, const DaemonStatus *status) {
        printf("  Daemon: %s, version %s, process %" PRIu32 "\n", daemon, status->version, status->pid);
        printf(" Workers: %" PRIu32 "\n", status->workers);
        if (*status->io_error)
                printf("     I/O: %s (%s)\n", status->io, status->io_error);
        else
                printf("     I/O: %s\n", status->io);
        printf("  Memory: %s of %s granted to jobs\n", FORMAT_SIZE(status->memory_granted),
               FORMAT_SIZE(status->memory_budget));
        printf("    Jobs: %" PRIu32 " running, %" PRIu32 " queued; %s done, %s failed, %s canceled\n",
               status->jobs_running, status->jobs_queued, FORMAT_COUNT(status->jobs_done),
               FORMAT_COUNT(status->jobs_failed), FORMAT_COUNT(status->jobs_canceled));
}

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};
        _cleanup_(daemon_status_done) DaemonStatus status = {};

        int r = command_daemon(command, &session.daemon, error);
        if (r >= 0)
                r = session_choose_daemon(&session, command, error);
        if (r >= 0)
                r = client_get_status(session.client, &status, error);
        if (r < 0)
                return r;

        if (command->json)
                write_json(command->json, client_daemon_name(session.client), &status);
        else
                print_status(client_daemon_name(session.client), &status);
        return 0;
}

const Verb verb_status = {
        .name = "status",
        .summary = "Show the daemon that a job would go to",
        .run = run,
};
