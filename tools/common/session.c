/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <sys/stat.h>

#include "base/parse.h"
#include "common/progress.h"
#include "common/session.h"
#include "common/summary.h"
#include "common/usage.h"

static volatile sig_atomic_t caught_signal;

void session_done(Session *session) {
        session->request = sqfsd_request_free(session->request);
        session->job = sqfsd_job_free(session->job);
        session->client = sqfsd_client_free(session->client);
}

int command_daemon(Command *command, sqfsd_daemon *ret, Error *error) {
        bool system = command_flag(command, "system"), user = command_flag(command, "user");
        bool private = command_flag(command, "private");

        if (system + user + private > 1)
                return command_misuse(command, error, "give only one of --system, --user and --private");

        *ret = system    ? SQFSD_DAEMON_SYSTEM
               : user    ? SQFSD_DAEMON_USER
               : private ? SQFSD_DAEMON_PRIVATE
                         : SQFSD_DAEMON_AUTO;
        return 0;
}

int session_choose_daemon(Session *session, Command *command, Error *error) {
        int r = client_new_for_request(session->daemon, session->request, &session->client, error);
        if (r < 0)
                return r;

        const char *fault = client_shared_fault(session->client);

        /* A front end judges its job by the warnings that are kept, and this says nothing of the result. */
        if (fault && session_embedded_daemon)
                print_warning("using a private daemon: %s", fault);
        else if (fault)
                command_warn(command, "daemon", "using a private daemon", fault, 1);
        return 0;
}

int session_connect(Session *session, Command *command, Error *error) {
        int r = command_daemon(command, &session->daemon, error);
        if (r < 0)
                return r;
        if (session->daemon == SQFSD_DAEMON_PRIVATE)
                return command_misuse(command, error, "a private daemon has no jobs but its own command's");
        return client_new_shared(session->daemon, &session->client, error);
}

int session_find_job(Session *session, Command *command, Error *error) {
        const char *text = command_operand(command, 0);
        int64_t id;

        if (parse_integer(text, &id, NULL) < 0 || id < 0)
                return command_misuse(command, error, "'%s' is not a job's id; sqfsctl jobs lists them",
                                      text);

        int r = session_connect(session, command, error);
        return r < 0 ? r : sqfsd_client_find_job(session->client, id, &session->job, error);
}

static void note_signal(int number) {
        caught_signal = number;
}

/* The first signal cancels the job and waits for its clean-up. The second ends us at once. */
static void catch_signals(void) {
        struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESETHAND }, hangup;

        (void) sigaction(SIGINT, &action, NULL);
        (void) sigaction(SIGTERM, &action, NULL);
        if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
                (void) sigaction(SIGHUP, &action, NULL);
}

int session_wait(Session *session, Command *command, Error *error) {
        Progress progress = {};
        FollowSettings follow = {
                .progress = !command->quiet && !command->no_progress && progress_is_possible()
                                    ? progress_draw
                                    : NULL,
                .userdata = &progress,
                .cancel = &caught_signal,
        };

        if (session->percentage && !command->no_progress)
                follow.progress = progress_print_percentage;

        int r = client_job_follow(session->job, &follow, error);
        progress_erase(&progress);
        if (r < 0)
                return r;

        const JobStatus *status = client_job_status(session->job);
        for (size_t i = 0; i < status->warnings.n; i++) {
                const Warning *warning = &status->warnings.items[i];
                command_warn(command, warning->kind, warning->summary, warning->example, warning->count);
        }

        if (command->json) {
                json_string(command->json, "daemon", client_job_daemon_name(session->job));
                summary_write_json(command->json, status);
        } else if (!command->quiet && !session->no_summary)
                summary_print(command->out, status);

        return sqfsd_job_get_result(session->job, error);
}

static void print_id(const Session *session, Command *command) {
        if (command->json) {
                json_string(command->json, "daemon", client_job_daemon_name(session->job));
                json_unsigned(command->json, "id", sqfsd_job_get_id(session->job));
        } else
                fprintf(command->out, "%" PRIu64 "\n", sqfsd_job_get_id(session->job));
}

static bool is_standard_output(const char *path) {
        struct stat named, standard;

        return strcmp(path, "-") == 0 ||
               (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 && !S_ISCHR(named.st_mode) &&
                named.st_dev == standard.st_dev && named.st_ino == standard.st_ino);
}

int session_begin_request(
        Session *session, Command *command, JobKind kind, const char *input, Error *error) {
        if (strcmp(input, "-") == 0 && isatty(STDIN_FILENO))
                return command_misuse(command, error,
                                      "standard input is a terminal; redirect it or name a file");

        if (command->options.cache_dir_error.code < 0) {
                command_warn(command, "cache", WARNING_CACHE_UNUSABLE,
                             sqfsd_error_message(&command->options.cache_dir_error), 1);
                command->options.cache = false;
        }
        command->options.detach = command_flag(command, "no-wait");
        if (command->json && options_ask_for_seal(&command->options))
                command->options.sha256 = true;

        int r = command_daemon(command, &session->daemon, error);
        if (r >= 0)
                r = options_inherit(&command->options, kind, error);
        if (r >= 0)
                r = request_new(kind, &command->options, &session->request, error);
        if (r < 0)
                return r;

        request_set_embedded_daemon(session->request, session_embedded_daemon);
        return sqfsd_request_set_input(session->request, input, error);
}

int session_run_request(Session *session, Command *command, Error *error) {
        int r = session_choose_daemon(session, command, error);
        if (r >= 0)
                r = sqfsd_client_submit(session->client, session->request, &session->job, error);
        if (r >= 0 && session->on_submit)
                r = session->on_submit(session->userdata, error);
        if (r < 0)
                return r;

        /* Our copy of a pipe must not keep its other end waiting. */
        session->request = sqfsd_request_free(session->request);

        if (command_flag(command, "no-wait")) {
                print_id(session, command);
                return 0;
        }

        catch_signals();
        r = session_wait(session, command, error);
        if (r < 0)
                command->signal = caught_signal;
        return r;
}

int command_claim_output(Command *command, const char *output, Error *error) {
        if (strcmp(output, "-") == 0 && isatty(STDOUT_FILENO))
                return command_misuse(command, error,
                                      "standard output is a terminal; redirect it or name a file");
        if (is_standard_output(output))
                command_yield_stdout(command);
        return 0;
}

/* A front end judges its job by the warnings that are kept, so it gets none from here. */
static void warn_of_seal_beside_link(const Session *session, Command *command, const char *output) {
        const JobStatus *status = client_job_status(session->job);
        char by_link[PATH_MAX], by_target[PATH_MAX];

        if (!session_embedded_daemon && status->kind != JOB_UNPACK && !summary_figure(status, "unchanged") &&
            !summary_figure(status, "dry_run") && companion_is_beside_link(output, by_link, by_target))
                command_warn(command, "stale-seal", WARNING_STALE_SEAL, by_link, 1);
}

int session_run_job(Session *session,
                    Command *command,
                    JobKind kind,
                    const char *input,
                    const char *output,
                    Error *error) {
        int r = output ? command_claim_output(command, output, error) : 0;
        if (r >= 0)
                r = session_begin_request(session, command, kind, input, error);
        if (r >= 0 && output)
                r = sqfsd_request_set_output(session->request, output, error);
        if (r >= 0)
                r = session_run_request(session, command, error);
        if (r >= 0 && output)
                warn_of_seal_beside_link(session, command, output);
        return r;
}

int command_run_job(Command *command, JobKind kind, Error *error) {
        _cleanup_(session_done) Session session = {};

        int r = usage_check_job(command, kind, kind == JOB_PACK ? DEFAULT_COMPRESSOR : NULL, error);
        if (r < 0)
                return r;

        return session_run_job(&session, command, kind, command_operand(command, 0),
                               command_operand(command, 1), error);
}
