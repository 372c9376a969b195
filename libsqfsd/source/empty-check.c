/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "source/empty-check.h"
#include "base/thread.h"
#include "source/internal.h"

/* Files are handed out in slices of the walk's order, so that a thread seldom changes directory. Fewer than
 * one slice are not worth a thread. */
#define FILES_PER_SLICE 1024
#define THREADS_MAX 4

struct EmptyCheck {
        const Source *source;
        pthread_t threads[THREADS_MAX];
        size_t n_threads;

        pthread_mutex_t mutex; /* guards the rest */
        size_t next;           /* the first file that no thread has taken */
        Error error;
};

/* Returns how many files the caller is to check, from `ret_first` on. */
static size_t take_slice(EmptyCheck *check, size_t *ret_first) {
        LOCK_SCOPE(&check->mutex);

        size_t n = MIN(check->source->empty_files.n - check->next, FILES_PER_SLICE);
        *ret_first = TAKE_VALUE(check->next, check->next + n);
        return n;
}

static void stop(EmptyCheck *check, Error *error) {
        LOCK_SCOPE(&check->mutex);

        check->next = check->source->empty_files.n;
        if (error)
                (void) error_move(&check->error, error);
}

static void *check_slices(void *argument) {
        _cleanup_(content_handle_done) ContentHandle handle = CONTENT_HANDLE_NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        EmptyCheck *check = argument;

        for (size_t first, n; (n = take_slice(check, &first)) > 0;) {
                int r = report_check_canceled(check->source->report, &error);

                for (size_t i = first; r >= 0 && i < first + n; i++) {
                        const Inode *inode = check->source->empty_files.items[i];
                        ContentProvider *provider = inode->file.content.provider;

                        r = provider->check_empty(provider, &handle, inode, &error);
                }
                if (r < 0)
                        stop(check, &error);
        }
        return NULL;
}

EmptyCheck *empty_check_start(const Source *source) {
        size_t wanted = MIN(source->empty_files.n / FILES_PER_SLICE, source->settings.n_threads);

        EmptyCheck *check = malloc(sizeof(*check));
        if (!check)
                return NULL;

        *check = (EmptyCheck){ .source = source, .mutex = PTHREAD_MUTEX_INITIALIZER };
        while (check->n_threads < MIN(wanted, THREADS_MAX) &&
               thread_start(&check->threads[check->n_threads], check_slices, check) == 0)
                check->n_threads++;
        return check;
}

static void join_threads(EmptyCheck *check) {
        while (check->n_threads > 0)
                pthread_join(check->threads[--check->n_threads], NULL);
}

int empty_check_finish(EmptyCheck *check, Error *error) {
        check_slices(check);
        join_threads(check);
        return error_move(error, &check->error);
}

EmptyCheck *empty_check_free(EmptyCheck *check) {
        if (!check)
                return NULL;

        stop(check, NULL);
        join_threads(check);
        sqfsd_error_done(&check->error);
        free(check);
        return NULL;
}
