/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Jobs must not wait for the disk, and an io_uring is fastest when one thread alone uses it. So one thread
 * serves the requests of all jobs.
 *
 * Other threads append requests to a list. The ring thread sleeps inside io_uring_enter(), where a condition
 * variable cannot reach it, so it always has a read pending on an eventfd, the doorbell. Writing to that
 * completes the read and wakes it.
 *
 * Invariants:
 *
 * - Only the ring thread touches the io_uring.
 * - A request in flight has one operation in the ring. After a short transfer it is submitted again for the
 *   rest, so its `done` is called exactly once.
 * - The doorbell is written at most once for each sleep, and not while the ring is full, as a completion
 * will then wake the thread anyway. */

#include <liburing.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "base/hashmap.h"
#include "base/thread.h"
#include "io/transfer.h"

/* Every request in flight holds at most one entry, and the doorbell holds one, so they never run out. The
 * size is not tuned: further requests just wait in the list. */
#define RING_ENTRIES 128
#define IN_FLIGHT_MAX (RING_ENTRIES - 1)

/* A completion carries the address of its request, with this bit set for the end of a test's delay. */
#define TAG_DELAY 1U
#define TAG_DOORBELL 0

struct Ring {
        pthread_t thread;
        bool has_thread;
        int doorbell_fd;
        sem_t started;
        int start_result;

        pthread_mutex_t mutex; /* guards these four */
        IoRequest *first, *last;
        bool wants_doorbell, stopping;

        /* The ring thread's own. */
        struct io_uring uring;
        unsigned n_in_flight;
        eventfd_t doorbell_value;
        unsigned max_delay_usec, delay_seed;
        struct __kernel_timespec delays[RING_ENTRIES]; /* the kernel reads them on submission */
};

static struct io_uring_sqe *ring_take_entry(Ring *ring) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);

        assert(entry);
        return entry;
}

static void ring_await_doorbell(Ring *ring) {
        struct io_uring_sqe *entry = ring_take_entry(ring);

        io_uring_prep_read(entry, ring->doorbell_fd, &ring->doorbell_value, sizeof(eventfd_t), 0);
        io_uring_sqe_set_data64(entry, TAG_DOORBELL);
}

static void ring_start_transfer(Ring *ring, IoRequest *request) {
        struct io_uring_sqe *entry = ring_take_entry(ring);

        io_uring_prep_rw(request->operation == IO_READ ? IORING_OP_READV : IORING_OP_WRITEV, entry,
                         request->fd, request->vector, MIN(request->n_vector, IOV_MAX), request->position);
        io_uring_sqe_set_data64(entry, PTR_TO_VALUE(request));
}

static void ring_start_delay(Ring *ring, IoRequest *request) {
        struct io_uring_sqe *entry = ring_take_entry(ring);
        struct __kernel_timespec *delay = &ring->delays[io_uring_sq_ready(&ring->uring) - 1];
        uint64_t usec = (unsigned) rand_r(&ring->delay_seed) % ring->max_delay_usec;

        *delay = (struct __kernel_timespec){ usec / 1000000, usec % 1000000 * 1000 };
        io_uring_prep_timeout(entry, delay, 0, 0);
        io_uring_sqe_set_data64(entry, PTR_TO_VALUE(request) | TAG_DELAY);
}

static void ring_complete(Ring *ring, uint64_t tag, int result) {
        IoRequest *request = VALUE_TO_PTR(tag & ~(uint64_t) TAG_DELAY);
        int r = 1;

        if (tag == TAG_DOORBELL) {
                ring_await_doorbell(ring);
                return;
        }

        /* The kernel gives a request back if it cannot start a thread for it, as under TasksMax=, or if the
         * descriptor is non-blocking. */
        if (!(tag & TAG_DELAY))
                r = result == -ECANCELED || result == -EAGAIN ? request_run_plainly(request)
                                                              : request_advance(request, result);
        if (r > 0) {
                ring_start_transfer(ring, request);
                return;
        }
        ring->n_in_flight--;
        request->done(request, r);
}

/* Returns false once the ring is stopping and has nothing left to do. */
static bool ring_admit(Ring *ring) {
        LOCK_SCOPE(&ring->mutex);

        for (; ring->first && ring->n_in_flight < IN_FLIGHT_MAX; ring->n_in_flight++) {
                IoRequest *request = TAKE_VALUE(ring->first, ring->first->next);

                if (ring->max_delay_usec > 0)
                        ring_start_delay(ring, request);
                else
                        ring_start_transfer(ring, request);
        }
        ring->wants_doorbell = ring->n_in_flight < IN_FLIGHT_MAX;
        return !ring->stopping || ring->n_in_flight > 0;
}

static void ring_serve(Ring *ring) {
        ring_await_doorbell(ring);

        while (ring_admit(ring)) {
                struct io_uring_cqe *completion;

                /* On a working ring this fails only while the kernel is short of memory. */
                int r = io_uring_submit_and_wait(&ring->uring, 1);
                if (r < 0 && r != -EINTR)
                        (void) usleep(1000);

                while (io_uring_peek_cqe(&ring->uring, &completion) == 0) {
                        uint64_t tag = io_uring_cqe_get_data64(completion);
                        int result = completion->res;

                        io_uring_cqe_seen(&ring->uring, completion);
                        ring_complete(ring, tag, result);
                }
        }
}

/* Ends the doorbell's read, which would otherwise outlive its buffer. */
static void ring_retire_doorbell(Ring *ring) {
        (void) eventfd_write(ring->doorbell_fd, 1);
        while (io_uring_submit_and_wait(&ring->uring, 1) == -EINTR)
                ;
}

static int ring_set_up(Ring *ring) {
        /* These flags, from Linux 6.1, spare the thread an interrupt for each completion. */
        int r = io_uring_queue_init(RING_ENTRIES, &ring->uring,
                                    IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
        if (r == -EINVAL)
                r = io_uring_queue_init(RING_ENTRIES, &ring->uring, 0);
        if (r < 0)
                return r;

        /* A filter may allow the set-up and still forbid the use. */
        r = ring->uring.features & IORING_FEAT_FAST_POLL ? io_uring_get_events(&ring->uring) : -ENOSYS;
        if (r < 0)
                io_uring_queue_exit(&ring->uring);
        return r;
}

static void *ring_main(void *argument) {
        Ring *ring = argument;

        (void) prctl(PR_SET_NAME, "sqfsd-ring");

        ring->start_result = ring_set_up(ring);
        sem_post(&ring->started);
        if (ring->start_result < 0)
                return NULL;

        ring_serve(ring);
        ring_retire_doorbell(ring);
        io_uring_queue_exit(&ring->uring);
        return NULL;
}

static int explain_refusal(int code, Error *error) {
        switch (code) {
        case -EPERM:
        case -EACCES:
                return error_set_errno(
                        error, code,
                        "io_uring is forbidden by a seccomp filter or kernel.io_uring_disabled");
        case -ENOSYS:
                return error_set(
                        error, code,
                        "io_uring is filtered out, or missing from this kernel (it takes Linux 5.7)");
        case -ENOMEM:
                return error_set_errno(error, code, "io_uring does not fit the limit on locked memory");
        default:
                return error_set_errno(error, code, "cannot set up io_uring");
        }
}

int ring_new(unsigned max_delay_usec, Ring **ret, Error *error) {
        _cleanup_(ring_freep) Ring *ring = malloc(sizeof(*ring));
        if (!ring)
                return error_oom(error);

        *ring = (Ring){
                .doorbell_fd = eventfd(0, EFD_CLOEXEC),
                .mutex = PTHREAD_MUTEX_INITIALIZER,
                .max_delay_usec = max_delay_usec,
        };
        if (ring->doorbell_fd < 0)
                return error_set_errno(error, -errno, "cannot set up io_uring");
        sem_init(&ring->started, 0, 0);

        int r = thread_start(&ring->thread, ring_main, ring);
        if (r < 0)
                return error_set_errno(error, r, "cannot start the io_uring thread");
        ring->has_thread = true;

        semaphore_wait(&ring->started);
        if (ring->start_result < 0)
                return explain_refusal(ring->start_result, error);

        *ret = TAKE_PTR(ring);
        return 0;
}

Ring *ring_free(Ring *ring) {
        if (!ring)
                return NULL;

        if (ring->has_thread) {
                pthread_mutex_lock(&ring->mutex);
                ring->stopping = true;
                pthread_mutex_unlock(&ring->mutex);

                (void) eventfd_write(ring->doorbell_fd, 1);
                pthread_join(ring->thread, NULL);
        }
        safe_close(ring->doorbell_fd);
        free(ring);
        return NULL;
}

void ring_submit(Ring *ring, IoRequest *request) {
        request->next = NULL;

        pthread_mutex_lock(&ring->mutex);
        *(ring->first ? &ring->last->next : &ring->first) = request;
        ring->last = request;
        bool wake = TAKE_VALUE(ring->wants_doorbell, false);
        pthread_mutex_unlock(&ring->mutex);

        if (wake)
                (void) eventfd_write(ring->doorbell_fd, 1);
}
