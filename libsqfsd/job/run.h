/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the kinds of job have in common while they run. */

#include "cache/cache.h"
#include "io/output.h"
#include "job/job.h"
#include "pack/settings.h"

typedef struct JobRun {
        const JobRequest *request;
        const Options *options;
        const Engine *engine;
        Report *report;
        WorkQueue *queue;
        Ring *ring; /* NULL for plain calls */
        OutputSettings output;
        int cache_fd; /* the cache's top folder if the job asks for one, else negative */
        const char *cache_name;
        const struct Node
                *reserved; /* when appending: a directory with the names that the root has already */
} JobRun;

int job_pack(const JobRun *run, Error *error);
int job_unpack(const JobRun *run, Error *error);
int job_repack(const JobRun *run, Error *error);
int job_verify(const JobRun *run, Error *error);

/* Fails with -EFBIG. */
int job_check_max_size(const JobRun *run, uint64_t size, Error *error);

/* Adds the output's SHA-256 to the report, if the job asks for that. */
int job_report_checksum(const JobRun *run, const Output *output, uint64_t size, Error *error);

/* Publishes an image with its companions, and reports that. */
int job_publish(const JobRun *run, Output *output, uint64_t size, Error *error);

/* The size of the pool, or --jobs if that is lower. */
unsigned job_worker_limit(const Options *options, const Engine *engine);

/* The encoding options, with their defaults. */
int job_pack_settings(const Options *options, PackSettings *ret, Error *error);

/* NULL if the job did not ask for a cache, if compressing is faster than a look-up, or if the folder is
 * unusable. */
Cache *job_open_cache(const JobRun *run, const CodecSettings *codec, const Output *output);

/* Divides the job's memory between encoders and buffers, and narrows its work queue to the encoders that
 * fit. */
PackContext
job_pack_context(const JobRun *run, const CodecSettings *codec, const IoFile *image, Cache *cache);
