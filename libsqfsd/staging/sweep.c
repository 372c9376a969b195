/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Deleting a file that has reached the disk may wait for it, so many are deleted on several threads. */

#include <stdatomic.h>
#include <string.h>

#include "base/listing.h"
#include "base/thread.h"
#include "staging/internal.h"

#define THREADS_MAX 7
#define FILES_PER_THREAD 256

typedef struct DataSweep {
        int data_fd;
        ARRAY(NodeId) ids;
        atomic_size_t next;
} DataSweep;

static void sweep_done(DataSweep *sweep) {
        array_done(&sweep->ids);
}

static void *delete_files(void *argument) {
        DataSweep *sweep = argument;

        for (size_t i; (i = sweep->next++) < sweep->ids.n;)
                (void) unlinkat(sweep->data_fd, data_name(sweep->ids.items[i]).text, 0);
        return NULL;
}

static int list_unused(const Staging *staging, DataSweep *sweep, Error *error) {
        _cleanup_(closedirp) DIR *listing = listing_open(staging->data_fd);
        const char *name;

        while (listing && (name = listing_next(listing))) {
                NodeId id = strtoull(name, NULL, 16);
                const StagedNode *node = staged_node(&staging->state, id);

                if (strcmp(name, data_name(id).text) == 0 && !(node && node->attributes.has_data) &&
                    array_append(&sweep->ids, id) < 0)
                        return error_oom(error);
        }
        return errno != 0 ? error_set_errno(error, -errno, "cannot list its data") : 0;
}

int staging_sweep(const Staging *staging, Error *error) {
        _cleanup_(sweep_done) DataSweep sweep = { staging->data_fd };
        pthread_t threads[THREADS_MAX];
        size_t n = 0;

        int r = list_unused(staging, &sweep, error);
        if (r < 0)
                return r;

        while (n < MIN(sweep.ids.n / FILES_PER_THREAD, THREADS_MAX) &&
               thread_start(&threads[n], delete_files, &sweep) == 0)
                n++;

        delete_files(&sweep);
        while (n > 0)
                pthread_join(threads[--n], NULL);
        return 0;
}
