/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/limit-search.h"
#include "base/thread.h"

static void *search_main(void *argument) {
        LimitSearch *search = argument;

        search->result = job_open_wrapper(search->run, &search->source, search->container, &search->wrapper,
                                          &search->error);
        return NULL;
}

void limit_search_start(LimitSearch *search,
                        const JobRun *run,
                        const WrapperSource *source,
                        const Container *container) {
        *search = (LimitSearch){ .run = run, .source = *source, .container = container };
        search->source.skips_device_trees = false;

        search->has_thread = thread_start(&search->thread, search_main, search) == 0;
        if (!search->has_thread)
                search_main(search);
}

static void join(LimitSearch *search) {
        if (search->has_thread)
                pthread_join(search->thread, NULL);
        search->has_thread = false;
}

int limit_search_finish(LimitSearch *search, Wrapper **wrapper, Error *error) {
        join(search);
        if (!TAKE_PTR(search->run))
                return 0;
        if (search->result < 0)
                return error_move(error, &search->error) ?: search->result;

        wrapper_free(*wrapper);
        *wrapper = TAKE_PTR(search->wrapper);
        return 0;
}

void limit_search_done(LimitSearch *search) {
        join(search);
        wrapper_free(search->wrapper);
        sqfsd_error_done(&search->error);
}
