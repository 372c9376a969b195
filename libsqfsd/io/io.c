/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>

#include "base/thread.h"
#include "io/transfer.h"

#define WRITE_BEHIND_STEP MIB(4)

void vector_advance(struct iovec **vector, size_t *n_vector, size_t size) {
        for (; *n_vector > 0; ++*vector, --*n_vector) {
                struct iovec *first = *vector;

                if (size < first->iov_len) {
                        first->iov_base = (uint8_t *) first->iov_base + size;
                        first->iov_len -= size;
                        return;
                }
                size -= first->iov_len;
        }
}

int request_advance(IoRequest *request, ssize_t result) {
        if (result == -EINTR)
                return 1;
        if (result < 0)
                return result;
        if (result == 0)
                return request->operation == IO_READ ? -ENODATA : -ENOSPC;

        request->position += result;
        vector_advance(&request->vector, &request->n_vector, result);
        return request->n_vector > 0;
}

int request_run_plainly(IoRequest *request) {
        int r;

        do {
                int n = MIN(request->n_vector, IOV_MAX);
                ssize_t size = request->operation == IO_READ
                                       ? preadv(request->fd, request->vector, n, request->position)
                                       : pwritev(request->fd, request->vector, n, request->position);
                r = request_advance(request, size < 0 ? -errno : size);
        } while (r > 0);
        return r;
}

uint64_t request_end(const IoRequest *request) {
        uint64_t end = request->position;

        for (size_t i = 0; i < request->n_vector; i++)
                end += request->vector[i].iov_len;
        return end;
}

/* Without this the disk would idle during the job, and the job during the final sync: for an image of 186 MB
 * that sync took about 0.29 s, and takes under 0.1 s with it. Write-back stays one step behind the request,
 * clear of the writes that are still in flight. */
void request_start_write_back(const IoRequest *request) {
        uint64_t end = request_end(request);
        uint64_t first = MAX(request->position / WRITE_BEHIND_STEP, 1), last = end / WRITE_BEHIND_STEP;
        if (last > first)
                (void) sync_file_range(request->fd, (first - 1) * WRITE_BEHIND_STEP,
                                       (last - first) * WRITE_BEHIND_STEP, SYNC_FILE_RANGE_WRITE);
}

void io_submit(const IoFile *file, IoRequest *request) {
        request->fd = file->fd;
        request->position = file->base + request->offset;
        vector_advance(&request->vector, &request->n_vector, 0);
        if (file->write_behind && request->operation == IO_WRITE)
                request_start_write_back(request);

        /* The ring would take an offset of all ones for the descriptor's own position. */
        if (request->position < file->base || request->position > INT64_MAX)
                request->done(request, -EOVERFLOW);
        else if (request->n_vector == 0)
                request->done(request, 0);
        else if (file->override)
                request->done(request, file->override->run(file->override, request));
        else if (file->ring)
                ring_submit(file->ring, request);
        else
                request->done(request, request_run_plainly(request));
}

static void on_awaited_done(IoRequest *request, int result) {
        AwaitedRequest *awaited = CONTAINER_OF(request, AwaitedRequest, request);

        awaited->result = result;
        sem_post(&awaited->finished);
}

static void start_awaited(AwaitedRequest *awaited, const IoFile *file, IoRequest request) {
        awaited->request = request;
        awaited->request.done = on_awaited_done;
        awaited->file = file;
        sem_init(&awaited->finished, 0, 0);
        io_submit(file, &awaited->request);
}

void io_start_write(
        AwaitedRequest *awaited, const IoFile *file, uint64_t offset, const void *bytes, size_t size) {
        awaited->bytes = (struct iovec){ (void *) bytes, size };
        start_awaited(awaited, file, (IoRequest){ IO_WRITE, offset, &awaited->bytes, 1 });
}

int io_await(AwaitedRequest *awaited, Error *error) {
        const IoFile *file = TAKE_PTR(awaited->file);

        if (!file)
                return 0;

        semaphore_wait(&awaited->finished);
        sem_destroy(&awaited->finished);
        return awaited->result < 0 ? io_error(file, awaited->request.operation, awaited->result, error) : 0;
}

static int transfer(const IoFile *file,
                    IoOperation operation,
                    uint64_t offset,
                    struct iovec *vector,
                    size_t n_vector,
                    Error *error) {
        AwaitedRequest awaited = {};

        start_awaited(&awaited, file, (IoRequest){ operation, offset, vector, n_vector });
        return io_await(&awaited, error);
}

int io_read(const IoFile *file, uint64_t offset, void *bytes, size_t size, Error *error) {
        return transfer(file, IO_READ, offset, &(struct iovec){ bytes, size }, 1, error);
}

int io_write(const IoFile *file, uint64_t offset, const void *bytes, size_t size, Error *error) {
        return transfer(file, IO_WRITE, offset, &(struct iovec){ (void *) bytes, size }, 1, error);
}

int io_write_vector(
        const IoFile *file, uint64_t offset, struct iovec *vector, size_t n_vector, Error *error) {
        return transfer(file, IO_WRITE, offset, vector, n_vector, error);
}

int io_error(const IoFile *file, IoOperation operation, int result, Error *error) {
        const char *name = file->override ? file->override->name : file->name;

        if (operation == IO_READ && result == -ENODATA)
                return error_set(error, result, "cannot read %s: the file ends too early", name);
        if (result == -EFBIG)
                return error_set(
                        error, result,
                        "cannot write %s: File too large for its file system or the file-size limit", name);
        return error_set_errno(error, result, "cannot %s %s", operation == IO_READ ? "read" : "write", name);
}

int io_write_zeros(const IoFile *file, uint64_t start, uint64_t end, Error *error) {
        static const uint8_t zeros[KIB(16)];
        int r = 0;

        for (; r >= 0 && start < end; start += sizeof(zeros))
                r = io_write(file, start, zeros, MIN(end - start, sizeof(zeros)), error);
        return r;
}
