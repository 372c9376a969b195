/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "job/run.h"

unsigned job_worker_limit(const Options *options, const Engine *engine) {
        unsigned n = pool_size(engine->pool);

        return options->jobs == OPTION_UNSET ? n : (unsigned) MIN(options->jobs, n);
}

static int choose_ring(const Options *options, const Engine *engine, Ring **ret, Error *error) {
        const char *choice = options->io ?: "auto";

        if (strcmp(choice, "uring") == 0 && !engine->ring)
                return error_set(error, -EOPNOTSUPP, "%s; --io auto or --io sync works without it",
                                 engine->ring_error);

        *ret = strcmp(choice, "sync") == 0 ? NULL : engine->ring;
        return 0;
}

/* Returns a descriptor, or a negative value after a warning. */
static int open_default_cache(Report *report, char **ret_path) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = cache_default_path(ret_path, &error);
        if (r >= 0)
                r = cache_open_top(*ret_path, true, &error);
        if (r < 0)
                cache_warn_unusable(report, &error);
        return r;
}

/* Whether the job may still need what a block device holds while it writes that device. Partitions and loop
 * devices overlap in ways that their numbers do not show, so any input that could be on it counts. */
static bool may_read_own_output(const JobRequest *request) {
        struct stat input;

        return request->kind == JOB_REPACK || request->options.append_to.n > 0 || request->options.dry_run ||
               fstat(request->input_fd, &input) < 0 || S_ISBLK(input.st_mode);
}

static int dispatch(const JobRun *run, Error *error) {
        switch (run->request->kind) {
        case JOB_PACK:
                return job_pack(run, error);
        case JOB_VERIFY:
                return job_verify(run, error);
        case JOB_REPACK:
                return job_repack(run, error);
        case JOB_UNPACK:
                return job_unpack(run, error);
        }
        return error_set(error, -EINVAL, "there is no such kind of job");
}

int job_run(const JobRequest *request, const Engine *engine, Report *report, Error *error) {
        const Options *options = &request->options;
        unsigned n_workers = job_worker_limit(options, engine);
        _cleanup_(work_queue_freep) WorkQueue *queue = NULL;
        _cleanup_free_ char *cache_path = NULL;
        _cleanup_close_ int cache_fd = -EBADF;
        Ring *ring = NULL;

        int r = options_check_values(options, request->kind, error);
        if (r >= 0)
                r = choose_ring(options, engine, &ring, error);
        if (r >= 0)
                r = work_queue_new(engine->pool, n_workers, options->idle, &queue, error);
        if (r < 0)
                return r;
        work_queue_watch_cancel(queue, &report->canceled);

        const OptionFile *cache_dir =
                options->cache_dir.n > 0 && !options->dry_run ? options->cache_dir.items : NULL;
        if (options->cache && !cache_dir && !options->dry_run)
                cache_fd = open_default_cache(report, &cache_path);

        JobRun run = {
                .request = request,
                .options = options,
                .engine = engine,
                .report = report,
                .queue = queue,
                .ring = ring,
                .cache_fd = cache_dir ? cache_dir->fd : cache_fd,
                .cache_name = cache_dir ? cache_dir->name : cache_path,
                .output = {
                        .fd = request->output_fd,
                        .name = request->output_entry,
                        .display_name = request->output_name,
                        .force = options->force,
                        .keep_unchanged = options->keep_unchanged,
                        .umask = options->umask == OPTION_UNSET ? 0022 : options->umask,
                        .always_stage = may_read_own_output(request),
                },
        };

        r = dispatch(&run, error);
        report_add_figure(report, "workers", work_queue_is_serial(queue) ? 0 : work_queue_width(queue));
        return r;
}
