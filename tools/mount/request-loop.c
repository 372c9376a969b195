/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A program that walks a tree sends request after request, and waking a thread for each costs more than
 * answering it. So one thread at a time takes requests, and looks for the next for a moment before it
 * sleeps. It leaves that post to another only for a request that may take long. */

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "mount/request-loop.h"

#define N_THREADS 6
#define SPIN_NSEC 80000
#define SLOW_READ_NSEC 150000
#define BACKOFF_MAX 64
#define STOP_CHECK_INTERVAL 256 /* requests, for a program that never lets us sleep */

typedef struct RequestLoop {
        const Fuse *fuse;
        struct fuse_session *session;
        int stop_fd;
        _Atomic uint64_t *last_request;
        atomic_bool was_slow; /* the latest read; one from the block cache is not worth waking a thread */

        pthread_mutex_t post; /* guards the rest */
        int result;
        unsigned n_received;

        /* Spinning is in vain for a slow program, and holds up one that needs this processor. So each time
         * that it fails, more waits go without it. */
        unsigned backoff, n_to_skip;
} RequestLoop;

static int try_receive(const RequestLoop *loop, struct fuse_buf *request) {
        int r = loop->fuse->fuse_session_receive_buf(loop->session, request);

        if (r > 0 && loop->last_request)
                *loop->last_request = ((const struct fuse_in_header *) request->mem)->unique;

        /* An unmount while a request is being read ends the session with this, and not with ENODEV. */
        if (r == -ECONNABORTED)
                return 0;
        return r == -EINTR ? -EAGAIN : r;
}

static int spin(RequestLoop *loop, struct fuse_buf *request) {
        int r = -EAGAIN;

        if (loop->n_to_skip > 0) {
                loop->n_to_skip--;
                return r;
        }

        for (int64_t end = now_nsec(CLOCK_MONOTONIC) + SPIN_NSEC;
             r == -EAGAIN && now_nsec(CLOCK_MONOTONIC) < end;)
                r = try_receive(loop, request);

        loop->backoff = r == -EAGAIN ? MIN(2 * loop->backoff + 1, BACKOFF_MAX) : loop->backoff / 2;
        loop->n_to_skip = r == -EAGAIN ? loop->backoff : 0;
        return r;
}

/* Returns 0 at the session's end. */
static int receive(RequestLoop *loop, struct fuse_buf *request) {
        struct pollfd events[] = { { loop->fuse->fuse_session_fd(loop->session), POLLIN },
                                   { loop->stop_fd, POLLIN } };

        if (++loop->n_received % STOP_CHECK_INTERVAL == 0 && poll(&events[1], 1, 0) > 0)
                return 0;

        int r = try_receive(loop, request);
        if (r == -EAGAIN)
                r = spin(loop, request);
        while (r == -EAGAIN) {
                (void) poll(events, ELEMENTSOF(events), -1);
                r = events[1].revents ? 0 : try_receive(loop, request);
        }
        return r;
}

/* The others take the view's lock for writing or are quick, so a second thread would not help them. */
static bool may_take_long(const struct fuse_buf *request) {
        const struct fuse_in_header *header = request->mem;

        return header->opcode == FUSE_READ;
}

static void process_read(RequestLoop *loop, const struct fuse_buf *request) {
        bool leaves = loop->was_slow;

        if (leaves)
                pthread_mutex_unlock(&loop->post);

        int64_t start = now_nsec(CLOCK_MONOTONIC);
        loop->fuse->fuse_session_process_buf(loop->session, request);
        bool is_slow = now_nsec(CLOCK_MONOTONIC) - start > SLOW_READ_NSEC;

        loop->was_slow = is_slow;
        if (leaves)
                pthread_mutex_lock(&loop->post);
}

static void *serve(void *userdata) {
        RequestLoop *loop = userdata;
        struct fuse_buf request = {};

        pthread_mutex_lock(&loop->post);
        while (loop->result > 0 && (loop->result = receive(loop, &request)) > 0)
                if (may_take_long(&request))
                        process_read(loop, &request);
                else
                        loop->fuse->fuse_session_process_buf(loop->session, &request);
        pthread_mutex_unlock(&loop->post);

        free(request.mem);
        return NULL;
}

int request_loop_run(const Fuse *fuse,
                     struct fuse_session *session,
                     int stop_fd,
                     _Atomic uint64_t *last_request) {
        RequestLoop loop = { fuse,       session, stop_fd, last_request, .post = PTHREAD_MUTEX_INITIALIZER,
                             .result = 1 };
        pthread_t others[N_THREADS - 1];
        size_t n = 0;

        if (fcntl(fuse->fuse_session_fd(session), F_SETFL, O_NONBLOCK) < 0)
                return -errno;

        /* Fewer threads will do. */
        while (n < ELEMENTSOF(others) && thread_start(&others[n], serve, &loop) == 0)
                n++;
        (void) serve(&loop);
        while (n > 0)
                (void) pthread_join(others[--n], NULL);
        return loop.result;
}
