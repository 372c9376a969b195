/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "job/run.h"
#include "pack/pack.h"
#include "unpack/unpack.h"

/* Each worker has an encoder, and those of a large host need not fit a small cgroup. A repack has yet to
 * read its image, so it goes by its options alone. */
static uint64_t encoders_that_fit(const JobRequest *request, const Engine *engine) {
        PackSettings settings;

        if ((request->kind != JOB_PACK && request->kind != JOB_REPACK) ||
            job_pack_settings(&request->options, &settings, NULL) < 0)
                return UINT64_MAX;
        return engine->encoders_memory / encoder_memory(&settings.codec) ?: 1;
}

static unsigned worker_limit(const JobRequest *request, const Engine *engine) {
        uint64_t fit = encoders_that_fit(request, engine);
        unsigned n = MIN(pool_size(engine->pool), fit);

        return request->options.jobs == OPTION_UNSET ? n : (unsigned) MIN(request->options.jobs, n);
}

void job_memory_range(const JobRequest *request,
                      const Engine *engine,
                      uint64_t *ret_least,
                      uint64_t *ret_best) {
        unsigned n_workers = worker_limit(request, engine);
        PackSettings settings;

        if (request->kind == JOB_UNPACK) {
                unpack_memory_range(n_workers, ret_least, ret_best);
                return;
        }

        /* Before it has read its image, a job knows neither the block size nor the codec. */
        bool is_known =
                request->kind == JOB_PACK && job_pack_settings(&request->options, &settings, NULL) >= 0;

        pack_memory_range(is_known ? settings.codec.block_size : BLOCK_SIZE_MAX, n_workers, ret_least,
                          ret_best);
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

int job_run(const JobRequest *request, const Engine *engine, Report *report, Error *error) {
        const Options *options = &request->options;
        unsigned n_workers = worker_limit(request, engine);
        _cleanup_(lane_freep) Lane *lane = NULL;
        _cleanup_free_ char *cache_path = NULL;
        _cleanup_close_ int cache_fd = -EBADF;
        Ring *ring = NULL;

        int r = choose_ring(options, engine, &ring, error);
        if (r >= 0)
                r = lane_new(engine->pool, n_workers, options->idle, &lane, error);
        if (r < 0)
                return r;
        lane_watch_cancel(lane, &report->canceled);

        const OptionFile *cache_dir = options->cache_dir.n > 0 ? options->cache_dir.items : NULL;
        if (options->cache && !cache_dir)
                cache_fd = open_default_cache(report, &cache_path);

        JobRun run = {
                .request = request,
                .options = options,
                .engine = engine,
                .report = report,
                .lane = lane,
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
                },
        };
        report_add_figure(report, "workers", n_workers);

        switch (request->kind) {
        case JOB_PACK:
                return job_pack(&run, error);
        case JOB_VERIFY:
                return job_verify(&run, error);
        case JOB_REPACK:
                return job_repack(&run, error);
        case JOB_UNPACK:
                return job_unpack(&run, error);
        }
        return error_set(error, -EINVAL, "there is no such kind of job");
}
