/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What verify and repack have in common about wrappers. */

#include "job/run.h"
#include "wrapper/open.h"

/* nest_open(), with what the job's options say about the flash. */
int job_open_wrapper(const JobRun *run,
                     const WrapperSource *source,
                     const Container *container,
                     Wrapper **ret,
                     Error *error);

/* Adds the wrapper's kinds and its size limit to the job's result. */
int job_report_wrapper(const JobRun *run, const Wrapper *wrapper, Error *error);

/* Checks and reports what surrounds the image in the job's input. */
int job_verify_wrapper(const JobRun *run, const LocatedImage *input, Error *error);

/* Reads a rebuilt file afresh and checks it as verify would. It was made from `original`. */
int repack_check_result(const JobRun *run,
                        const Wrapper *original,
                        const WrapperSource *result,
                        Error *error);

/* The same for a result with containers, in the file `fd`. They are decoded again, and must give the image
 * that is in `content`, the innermost one's. */
int repack_check_nested_result(const JobRun *run,
                               const Wrapper *original,
                               const WrapperSource *content,
                               int fd,
                               uint64_t file_size,
                               Error *error);
