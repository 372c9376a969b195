/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Every close() of a file on FUSE or NFS may wait for the server, even that of a duplicate. On the bus
 * thread, one server that hangs would stop the daemon for all clients. A running job closes its descriptors
 * on its own thread; this file deals with the rest: those of jobs that never ran, and those inside messages.
 *
 * sd-bus closes a message's descriptors when it frees the message, which only the bus thread may do. So the
 * message is kept while another thread puts a harmless file in the place of each descriptor with dup3().
 * That thread does the waiting. What the bus thread then closes is the harmless file.
 *
 * Each batch has a thread of its own, so that one that hangs holds up no other. A descriptor that a message
 * carries but does not mention cannot be found through sd-bus, and is still closed on the bus thread. */

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/thread.h"
#include "closer.h"

/* Further batches wait for one of these. */
#define CLOSER_THREADS_MAX 64

typedef struct CloseBatch {
        struct CloseBatch *next;
        sd_bus_message *message; /* which owns the descriptors; NULL if the batch does */
        ARRAY(int) fds;
        bool held, has_thread;

        int done_fd;
        pthread_t thread;
        atomic_bool done;
} CloseBatch;

struct Closer {
        CloseBatch *batches; /* newest first */
        unsigned n_threads;
        int done_fd; /* an eventfd: written when there is something to do, and also the harmless file */
        sd_event_source *source;
};

static void batch_free(CloseBatch *batch) {
        for (size_t i = 0; !batch->message && i < batch->fds.n; i++)
                safe_close(batch->fds.items[i]);
        sd_bus_message_unref(batch->message);
        array_done(&batch->fds);
        free(batch);
}

static void *batch_run(void *userdata) {
        CloseBatch *batch = userdata;

        (void) pthread_setname_np(pthread_self(), "sqfsd-close");
        for (size_t i = 0; i < batch->fds.n; i++)
                (void) dup3(batch->done_fd, batch->fds.items[i], O_CLOEXEC);

        batch->done = true;
        (void) eventfd_write(batch->done_fd, 1);
        return NULL;
}

static void finish_batch(Closer *closer, CloseBatch **link) {
        CloseBatch *batch = TAKE_VALUE(*link, (*link)->next);

        if (batch->has_thread) {
                pthread_join(batch->thread, NULL);
                closer->n_threads--;
        }
        batch_free(batch);
}

static void start_batches(Closer *closer) {
        for (CloseBatch **link = &closer->batches; *link && closer->n_threads < CLOSER_THREADS_MAX;) {
                CloseBatch *batch = *link;

                if (!batch->held && !batch->has_thread) {
                        /* With no thread to be had, a close that may block is better than none. */
                        if (thread_start(&batch->thread, batch_run, batch) < 0) {
                                finish_batch(closer, link);
                                continue;
                        }
                        batch->has_thread = true;
                        closer->n_threads++;
                }
                link = &batch->next;
        }
}

static int on_wakeup(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata) {
        Closer *closer = userdata;

        (void) eventfd_read(fd, &(eventfd_t){ 0 });
        for (CloseBatch **link = &closer->batches; *link;)
                if ((*link)->done)
                        finish_batch(closer, link);
                else
                        link = &(*link)->next;
        start_batches(closer);
        return 0;
}

static CloseBatch *batch_new(const Closer *closer) {
        CloseBatch *batch = calloc(1, sizeof(*batch));

        if (batch)
                batch->done_fd = closer->done_fd;
        return batch;
}

/* The batch starts from the event loop, and so after the handler of the current message has returned. */
static void submit_batch(Closer *closer, CloseBatch *batch) {
        if (batch->fds.n == 0) {
                batch_free(batch);
                return;
        }
        batch->next = TAKE_VALUE(closer->batches, batch);
        (void) eventfd_write(closer->done_fd, 1);
}

void closer_add_descriptors(Closer *closer, const int *fds, size_t n_fds) {
        CloseBatch *batch = batch_new(closer);

        for (size_t i = 0; i < n_fds; i++)
                if (fds[i] >= 0 && (!batch || array_append(&batch->fds, fds[i]) < 0))
                        safe_close(fds[i]);
        if (batch)
                submit_batch(closer, batch);
}

/* A message may mention one descriptor any number of times. */
static int read_descriptor(sd_bus_message *message, CloseBatch *batch) {
        int fd;

        int r = sd_bus_message_read_basic(message, SD_BUS_TYPE_UNIX_FD, &fd);
        if (r < 0)
                return r;

        for (size_t i = 0; i < batch->fds.n; i++)
                if (batch->fds.items[i] == fd)
                        return 0;
        return array_append(&batch->fds, fd);
}

/* Reads the whole message, whatever its signature. */
static void find_descriptors(sd_bus_message *message, CloseBatch *batch) {
        for (int r = 0, depth = 0; r >= 0;) {
                const char *contents = NULL;
                char type;

                r = sd_bus_message_peek_type(message, &type, &contents);
                if (r < 0 || (r == 0 && depth == 0))
                        return;

                if (r == 0) {
                        r = sd_bus_message_exit_container(message);
                        depth--;
                } else if (type == SD_BUS_TYPE_UNIX_FD)
                        r = read_descriptor(message, batch);
                else if (type == SD_BUS_TYPE_ARRAY &&
                         strcmp(contents, "y") == 0) /* skip() goes byte by byte */
                        r = sd_bus_message_read_array(message, 'y', &(const void *){ NULL }, &(size_t){ 0 });
                else if (contents) {
                        r = sd_bus_message_enter_container(message, type, contents);
                        depth++;
                } else
                        r = sd_bus_message_skip(message, NULL);
        }
}

void closer_add_message(Closer *closer, sd_bus_message *message) {
        if (!strpbrk(sd_bus_message_get_signature(message, true) ?: "", "hv"))
                return;

        CloseBatch *batch = batch_new(closer);
        if (!batch)
                return;

        batch->message = sd_bus_message_ref(message);
        find_descriptors(message, batch);
        (void) sd_bus_message_rewind(message, true);
        submit_batch(closer, batch);
}

void closer_hold_message(Closer *closer, const sd_bus_message *message, bool hold) {
        for (CloseBatch *batch = closer->batches; batch; batch = batch->next)
                if (batch->message == message)
                        batch->held = hold;
        (void) eventfd_write(closer->done_fd, 1);
}

int closer_new(sd_event *event, Closer **ret) {
        Closer *closer = calloc(1, sizeof(*closer));
        if (!closer)
                return -ENOMEM;

        closer->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        int r = closer->done_fd < 0 ? -errno
                                    : sd_event_add_io(event, &closer->source, closer->done_fd, EPOLLIN,
                                                      on_wakeup, closer);

        /* Ahead of the bus, or a run of calls would pile their descriptors up. */
        if (r >= 0)
                r = sd_event_source_set_priority(closer->source, SD_EVENT_PRIORITY_IMPORTANT);
        if (r < 0) {
                closer_free(closer);
                return r;
        }

        *ret = closer;
        return 0;
}

Closer *closer_free(Closer *closer) {
        if (!closer)
                return NULL;

        while (closer->batches)
                finish_batch(closer, &closer->batches);
        sd_event_source_unref(closer->source);
        safe_close(closer->done_fd);
        free(closer);
        return NULL;
}
