/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The parts of a repack that make the new image. The wrapper is left to repack.c. */

#include "image/survey.h"
#include "job/run.h"
#include "staging/staging.h"
#include "wrapper/wrapper.h"

#define STREAMED_REFUSAL "%s is a streamed image; run mksquashfs -fix on it first"

typedef enum RepackMethod {
        REPACK_COPY,       /* byte for byte */
        REPACK_REUSE,      /* the stored blocks are copied, and the tables are new */
        REPACK_RECOMPRESS, /* every file is expanded and stored anew */
} RepackMethod;

typedef struct RepackPlan {
        Image *image;
        const char *name; /* for messages */
        RepackMethod method;
        PackSettings settings;  /* unless copying */
        const Staging *staging; /* changes to `image`, or NULL */

        ImageSurvey survey; /* of `image`, kept so that it is made only once */
        bool has_survey;
} RepackPlan;

/* Chooses the method from the options, and the settings from them and the image. */
int repack_plan(const JobRun *run, Image *image, const char *name, RepackPlan *ret, Error *error);

/* `plan->settings` are what a pack would take from the options. This replaces the flags, the codec's
 * settings and the options block with the image's own, as far as the options leave them open. */
int repack_inherit_settings(const Options *given, RepackPlan *plan, Error *error);

/* After that, for an old or a vendor's format: makes the settings those of the image's own dialect, or
 * refuses what it cannot hold. */
int repack_keep_dialect(const JobRun *run, RepackPlan *plan, Error *error);

/* Holds the plan against the `original` image, which the device's kernel is known to read. It may change the
 * plan of a replacement image, and notes what the user has asked for beyond that. `wrapper` may be NULL. */
int repack_suit_kernel(
        const JobRun *run, Image *original, const Wrapper *wrapper, RepackPlan *plan, Error *error);

/* Adds to the plan the staged changes that the options name, if any. The caller keeps them until the output
 * is published, which keeps writers out. */
int repack_open_staging(const JobRun *run, RepackPlan *plan, Staging **ret, Error *error);

/* Tells the staging folder of the image that was written to `target`. */
int repack_note_result(const Staging *staging, const IoFile *target, Error *error);

/* Applies the edits and writes the image to `target`, without padding. Not for REPACK_COPY. */
int repack_build(const JobRun *run,
                 const RepackPlan *plan,
                 const Output *output,
                 const IoFile *target,
                 uint64_t *ret_size,
                 Error *error);

/* For a pack with "append-to": writes the old image and the source to the output, as one image. */
int repack_append(const JobRun *run, const Output *output, uint64_t *ret_size, Error *error);

/* For --dry-run: reports the entries in which the image that was written to `target` differs from `old`,
 * which a pack may lack. */
int repack_report_changes(const JobRun *run, Image *old, const IoFile *target, Error *error);

/* Takes the place of publishing. `result` is the job's so far, and `size` the output's, or 0 if it was not
 * completed. `old` and `output` may be NULL after a failure. Returns what the real run would. */
int repack_end_dry_run(
        const JobRun *run, const Image *old, const Output *output, uint64_t size, int result, Error *error);
