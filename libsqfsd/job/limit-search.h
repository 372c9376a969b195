/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Finding a size limit in a device tree means expanding a kernel, which takes as long as a small edit. The
 * limit is not needed until the new image is complete. So repack starts with a wrapper that was read
 * without it, while a thread reads the wrapper again in full. */

#include "job/wrapper-check.h"

typedef struct LimitSearch {
        const JobRun *run; /* NULL unless a search is under way */
        WrapperSource source;
        const Container *container;

        pthread_t thread;
        bool has_thread;

        int result;
        Error error;
        Wrapper *wrapper;
} LimitSearch;

/* Starts on a zeroed search, with the arguments of job_open_wrapper(). The source's file must bear being
 * read from two threads. */
void limit_search_start(LimitSearch *search,
                        const JobRun *run,
                        const WrapperSource *source,
                        const Container *container);

/* Replaces `*wrapper` with the one that knows its limit. Does nothing if no search was started. */
int limit_search_finish(LimitSearch *search, Wrapper **wrapper, Error *error);

void limit_search_done(LimitSearch *search);
