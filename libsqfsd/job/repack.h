/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The parts of a repack that make the new image. The wrapper is left to repack.c. */

#include "image/image.h"
#include "job/run.h"

typedef enum RepackMethod {
        REPACK_COPY,       /* byte for byte */
        REPACK_REUSE,      /* the stored blocks are copied, and the tables are new */
        REPACK_RECOMPRESS, /* every file is expanded and stored anew */
} RepackMethod;

typedef struct RepackPlan {
        Image *image;
        const char *name; /* for messages */
        RepackMethod method;
        PackSettings settings; /* unless copying */
} RepackPlan;

/* Chooses the method from the options, and the settings from them and the image. */
int repack_plan(const JobRun *run, Image *image, const char *name, RepackPlan *ret, Error *error);

/* `plan->settings` are what a pack would take from the options. This replaces the flags, the codec's
 * settings and the options block with the image's own, as far as the options leave them open. */
int repack_inherit_settings(const Options *given, RepackPlan *plan, Error *error);

/* Applies the edits and writes the image to `target`, without padding. Not for REPACK_COPY. */
int repack_build(const JobRun *run,
                 const RepackPlan *plan,
                 const Output *output,
                 const IoFile *target,
                 uint64_t *ret_size,
                 Error *error);
