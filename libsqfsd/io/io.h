/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reads and writes on an image: on the one io_uring thread that all jobs share, or, without a ring, by
 * plain calls on the submitting thread. Requests are unordered, so never read a range before its write
 * has completed. */

#include <semaphore.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/error.h"

typedef struct Ring Ring;

/* Starts the ring thread, or says why the host does not allow one. Tests pass a `max_delay_usec` above 0,
 * which holds each request back for a random time and so shuffles the completions. */
int ring_new(unsigned max_delay_usec, Ring **ret, Error *error);
Ring *ring_free(Ring *ring);
DEFINE_CLEANUP(Ring *, ring_free);

typedef struct IoOverride IoOverride;

/* A file or block device that holds an image. Offsets in requests count from `base`. */
typedef struct IoFile {
        Ring *ring; /* NULL for plain calls */
        int fd;
        uint64_t base;
        const char *name;     /* for messages */
        bool write_behind;    /* it will be synced, so the disk may as well start early */
        IoOverride *override; /* usually NULL */
} IoFile;

typedef enum IoOperation {
        IO_READ,
        IO_WRITE,
} IoOperation;

/* The caller owns a request, its vector and its buffers, and keeps them until `done` is called. */
typedef struct IoRequest {
        IoOperation operation;
        uint64_t offset;
        struct iovec *vector; /* of any length; used up as the transfer goes on */
        size_t n_vector;

        /* Called once, on the ring thread or inside io_submit(); it must not block. The result is 0 when all
         * was transferred, -ENODATA if a read met the end of the file, or another negative errno value. */
        void (*done)(struct IoRequest *request, int result);

        /* Set by io_submit(). */
        int fd;
        uint64_t position;
        struct IoRequest *next;
} IoRequest;

/* From any thread but a worker. */
void io_submit(const IoFile *file, IoRequest *request);

/* Submit one request and wait for it. */
int io_read(const IoFile *file, uint64_t offset, void *bytes, size_t size, Error *error);
int io_write(const IoFile *file, uint64_t offset, const void *bytes, size_t size, Error *error);
int io_write_vector(
        const IoFile *file, uint64_t offset, struct iovec *vector, size_t n_vector, Error *error);

/* For a thread that has other work until it waits. Zeroed, there is nothing to wait for. */
typedef struct AwaitedRequest {
        IoRequest request;
        struct iovec bytes;
        const IoFile *file; /* until it has been waited for */
        sem_t finished;
        int result;
} AwaitedRequest;

void io_start_write(
        AwaitedRequest *awaited, const IoFile *file, uint64_t offset, const void *bytes, size_t size);
int io_await(AwaitedRequest *awaited, Error *error);

/* From `start` up to `end`. */
int io_write_zeros(const IoFile *file, uint64_t start, uint64_t end, Error *error);

/* Turns a request's failed result into an error that names the file and the cause. */
int io_error(const IoFile *file, IoOperation operation, int result, Error *error);
