/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* unsquashfs's main mode: a survey, then a job, with the original's header before it and its summary after.
 */

#include <string.h>

#include "base/thread.h"
#include "common/summary.h"
#include "compat/unpack/extraction.h"
#include "compat/unpack/survey.h"

static void print_header(const Unsquashfs *state, const ExtractionSurvey *survey) {
        int64_t n = state->input.jobs == OPTION_UNSET ? count_cpus() : state->input.jobs;

        printf("Parallel unsquashfs: Using %" PRIi64 " %s\n%" PRIu64 " inodes (%" PRIu64
               " blocks) to write\n\n",
               n, PLURAL(n, "processor", "processors"), survey->n_inodes, survey->n_blocks);
        (void) fflush(stdout);
}

static void print_summary(const JobStatus *status) {
        static const struct {
                const char *figure, *one, *many;
        } lines[] = {
                { "files", "file", "files" },
                { "directories", "directory", "directories" },
                { "symlinks", "symlink", "symlinks" },
                { "devices", "device", "devices" },
                { "fifos", "fifo", "fifos" },
                { "sockets", "socket", "sockets" },
                { "hard_links", "hardlink", "hardlinks" },
        };

        putchar('\n');
        for (size_t i = 0; i < ELEMENTSOF(lines); i++) {
                uint64_t n = summary_figure(status, lines[i].figure);
                printf("created %" PRIu64 " %s\n", n, PLURAL(n, lines[i].one, lines[i].many));
        }
}

static int set_options(const Unsquashfs *state, Error *error) {
        Command *command = state->input.command;
        Options *options = &command->options;

        options->force = command_flag(command, "-force");
        options->keep_existing = !options->force;
        options->strict = command_flag(command, "-strict-errors");
        options->keep_going = command_flag(command, "-ignore-errors");
        if (state->listing.all_time >= 0)
                options->mtime = state->listing.all_time;
        if (geteuid() == 0)
                return 0;

        options->no_owners = true;
        int r = options_inherit(options, JOB_UNPACK, error);
        if (!options->force)
                options->file_umask = options->umask;

        /* Of the three kinds of attribute, that leaves "user.". The survey has told of the others. */
        return r < 0 ? r : options_set(options, "xattrs-exclude", "[!u]*", error);
}

static int run_job(const Unsquashfs *state, const ExtractionSurvey *survey, Session *session, Error *error) {
        bool everything = selection_is_everything(&state->selection) && !survey->incomplete;

        /* To the client, "-" would be standard output. */
        const char *destination = strcmp(state->listing.top, "-") == 0 ? "./-" : state->listing.top;

        int r = set_options(state, error);
        if (r >= 0)
                r = input_begin_job(&state->input, session, everything ? NULL : &survey->list, error);
        if (r >= 0)
                r = sqfsd_request_set_output(session->request, destination, error);
        return r < 0 ? r : session_run_request(session, state->input.command, error);
}

int unsquashfs_extract(Unsquashfs *state, Error *error) {
        _cleanup_(survey_done) ExtractionSurvey survey = {};
        _cleanup_(session_done) Session session = {};
        Command *command = state->input.command;

        if (!*state->listing.top)
                return error_set(error, -EINVAL, "-dest is empty; the working directory is '.'");

        int r = survey_run(&survey, state, error);
        if (r < 0)
                return r;
        if (state->selection.has_extracts && state->selection.max_depth > 0 && survey.n_entries == 1)
                print_warning("nothing in the image matches");
        if (!command->quiet)
                print_header(state, &survey);
        if (survey.failed)
                return EXIT_FAILURE;

        r = run_job(state, &survey, &session, error);
        if (r >= 0 && HAS_FLAG(command, "-info", "-linfo"))
                r = unsquashfs_list(state, error);
        if (r < 0)
                return r;

        const JobStatus *status = client_job_status(session.job);
        unsquashfs_end_progress(state, survey.n_inodes + survey.n_blocks);
        if (!command->quiet)
                print_summary(status);
        return input_status(&state->input, survey.incomplete || status->warnings.n > 0);
}
