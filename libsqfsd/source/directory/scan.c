/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/thread.h"
#include "source/directory/scan.h"

#define THREADS_MAX 64

typedef struct DirectoryInput {
        SourceInput input;
        ContentProvider provider;
        HostPath top;
} DirectoryInput;

/* Returns false when all is done, or something has failed. */
static bool take_batch(Scan *scan, ScanBatch *ret) {
        LOCK_SCOPE(&scan->mutex);

        while (scan->pending.n == 0 && scan->n_busy > 0 && scan->error.code == 0)
                pthread_cond_wait(&scan->changed, &scan->mutex);
        if (scan->pending.n == 0 || scan->error.code != 0) {
                pthread_cond_broadcast(&scan->changed);
                return false;
        }

        *ret = scan->pending.items[--scan->pending.n];
        scan->n_busy++;
        if (scan->pending.n > 0)
                pthread_cond_signal(&scan->changed);
        return true;
}

/* Pushes the batches that the last one has produced. Returns true if it kept the first of them for this
 * thread, which has the directory open already. */
static bool end_batch(Scanner *scanner, ScanBatch *ret, Error *error) {
        Scan *scan = scanner->scan;
        ScanBatches *found = &scanner->found;

        LOCK_SCOPE(&scan->mutex);

        if (array_reserve(&scan->pending, found->n) < 0)
                (void) error_oom(error);
        (void) error_move(&scan->error, error);
        if (scan->error.code != 0 || found->n == 0) {
                scan->n_busy--;
                return false;
        }

        if (found->n > 1)
                pthread_cond_signal(&scan->changed);
        while (found->n > 1)
                scan->pending.items[scan->pending.n++] = found->items[--found->n];
        *ret = found->items[--found->n];
        return true;
}

static int run_batch(Scanner *scanner, ScanBatch *batch, Error *error) {
        int r = report_check_canceled(scanner->scan->source->report, error);
        if (r < 0)
                return r;
        if (batch->end > 0)
                return scan_entries(scanner, batch, error);

        r = batch->depth > 0 ? 0 : scan_top(scanner, batch, error);
        return r < 0 ? r : scan_list(scanner, batch, error);
}

static void *scanner_main(void *argument) {
        Scanner *scanner = argument;
        Error error = {};
        ScanBatch batch;

        (void) prctl(PR_SET_NAME, "sqfsd-scan");
        scanner->xattrs = xattr_reader_make(scanner->scan->source, scanner->scan->top);

        while (take_batch(scanner->scan, &batch))
                do
                        (void) run_batch(scanner, &batch, &error);
                while (end_batch(scanner, &batch, &error));

        host_cursor_done(&scanner->cursor);
        xattr_reader_done(&scanner->xattrs);
        array_done(&scanner->listing);
        array_done(&scanner->found);
        return NULL;
}

/* A thread has two descriptors at most. Together they stay within a quarter of the limit. */
static unsigned count_threads(unsigned wanted) {
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
                wanted = MIN(wanted, limit.rlim_cur / 8);
        return CLAMP(wanted, 1, THREADS_MAX);
}

static int run_scanners(Scan *scan, Error *error) {
        const SourceSettings *settings = &scan->source->settings;
        unsigned wanted = count_threads(settings->actions ? 1 : settings->n_threads), n = 0;
        int r = 0;

        _cleanup_free_ Scanner *scanners = calloc(wanted, sizeof(*scanners));
        if (!scanners)
                return error_oom(error);

        for (; n < wanted; n++) {
                scanners[n].scan = scan;
                r = thread_start(&scanners[n].thread, scanner_main, &scanners[n]);
                if (r < 0)
                        break;
        }
        if (n == 0)
                return error_set_errno(error, r, "cannot start a thread");

        for (unsigned i = 0; i < n; i++) {
                pthread_join(scanners[i].thread, NULL);
                arena_merge(tree_arena(scan->source->tree), &scanners[i].arena);
        }
        return error_move(error, &scan->error);
}

static void free_input(SourceInput *input) {
        free(CONTAINER_OF(input, DirectoryInput, input));
}

int source_add_directory(Source *source, Node *top, int fd, const char *name, Error *error) {
        DirectoryInput *directory = malloc(sizeof(*directory));
        if (!directory)
                return error_oom(error);

        *directory = (DirectoryInput){
                .input.free = free_input,
                .provider = host_path_provider(),
                .top = { .name = name, .top_fd = fd },
        };
        int r = source_adopt(source, &directory->input, name, error);
        if (r < 0)
                return r;

        Scan scan = {
                .source = source,
                .top = top,
                .provider = &directory->provider,
                .list = { source, &directory->top },
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .changed = PTHREAD_COND_INITIALIZER,
                .linked_files = TAKE_VALUE(source->host_files, (Hashmap){}),
        };
        r = file_list_read(&scan.list, error);

        const ListedEntry *root = scan.list.root;
        ScanBatch first = { top, root ? root->host_directory : &directory->top, .listed = root };
        if (r >= 0 && array_append(&scan.pending, first) < 0)
                r = error_oom(error);
        if (r >= 0)
                r = run_scanners(&scan, error);
        if (r >= 0)
                file_list_prune(&scan.list, top);
        array_done(&scan.pending);
        file_list_done(&scan.list);
        if (source->settings.host_links.name)
                source->host_files = scan.linked_files;
        else
                hashmap_done(&scan.linked_files);
        return r;
}
