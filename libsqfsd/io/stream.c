/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A write must not block, or a reader that stalls would keep the job from being canceled. But setting
 * O_NONBLOCK would change the descriptor for the client and its shell too. So each kind of file has its own
 * way not to block: a socket has a flag for one call, and a pipe is fed by splice() from a non-blocking pipe
 * of our own, which moves pages and copies nothing. */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "io/stream.h"
#include "io/transfer.h"

#define PIPE_SIZE (1 << 20) /* the default of fs.pipe-max-size */

/* What a terminal takes without blocking once poll() has called it writable. */
#define TERMINAL_CHUNK 256

typedef enum StreamKind {
        STREAM_FILE,
        STREAM_PIPE,
        STREAM_SOCKET,
        STREAM_TERMINAL,
        STREAM_OVERRIDDEN, /* an IoFile whose descriptor may not be written directly */
} StreamKind;

struct OutputStream {
        StreamKind kind;
        int fd;
        const char *name;
        Report *report;
        int relay[2];
        size_t n_relayed; /* bytes in the relay: the front of the vector, until they have moved on */

        const IoFile *file; /* STREAM_OVERRIDDEN only */
        uint64_t offset;
};

int stream_new(int fd, const char *name, Report *report, OutputStream **ret, Error *error) {
        struct stat status;

        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 || fstat(fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot write %s", name);
        if ((flags & O_ACCMODE) == O_RDONLY)
                return error_set(error, -EBADF, "%s is not open for writing", name);

        _cleanup_(stream_freep) OutputStream *stream = malloc(sizeof(*stream));
        if (!stream)
                return error_oom(error);
        *stream = (OutputStream){ STREAM_FILE, fd, name, report, .relay = { -EBADF, -EBADF } };

        if (S_ISFIFO(status.st_mode)) {
                stream->kind = STREAM_PIPE;
                if (pipe2(stream->relay, O_CLOEXEC | O_NONBLOCK) < 0)
                        return error_set_errno(error, -errno, "cannot write %s", name);

                /* At the default size, writer and reader would wake each other every 64 KiB. */
                (void) fcntl(stream->relay[1], F_SETPIPE_SZ, PIPE_SIZE);
                if (fcntl(fd, F_GETPIPE_SZ) < PIPE_SIZE)
                        (void) fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
        } else if (S_ISSOCK(status.st_mode))
                stream->kind = STREAM_SOCKET;
        else if (S_ISCHR(status.st_mode) && isatty(fd))
                stream->kind = STREAM_TERMINAL;

        *ret = TAKE_PTR(stream);
        return 0;
}

int stream_new_for_file(const IoFile *file, Report *report, OutputStream **ret, Error *error) {
        int r = stream_new(file->fd, file->name, report, ret, error);
        if (r >= 0 && file->override) {
                (*ret)->kind = STREAM_OVERRIDDEN;
                (*ret)->file = file;
        }
        return r;
}

OutputStream *stream_free(OutputStream *stream) {
        if (!stream)
                return NULL;

        safe_close(stream->relay[0]);
        safe_close(stream->relay[1]);
        free(stream);
        return NULL;
}

static ssize_t write_to_pipe(OutputStream *stream, const struct iovec *vector, int n_vector) {
        if (stream->n_relayed == 0) {
                ssize_t taken = writev(stream->relay[1], vector, n_vector);
                if (taken < 0)
                        return taken;
                stream->n_relayed = taken;
        }

        ssize_t moved =
                splice(stream->relay[0], NULL, stream->fd, NULL, stream->n_relayed, SPLICE_F_NONBLOCK);
        if (moved > 0)
                stream->n_relayed -= moved;
        return moved;
}

static ssize_t write_to_terminal(const OutputStream *stream, const struct iovec *vector) {
        if (poll(&(struct pollfd){ stream->fd, POLLOUT }, 1, 0) <= 0) {
                errno = EAGAIN;
                return -1;
        }
        return write(stream->fd, vector->iov_base, MIN(vector->iov_len, TERMINAL_CHUNK));
}

static ssize_t write_some(OutputStream *stream, struct iovec *vector, int n_vector) {
        switch (stream->kind) {
        case STREAM_PIPE:
                return write_to_pipe(stream, vector, n_vector);
        case STREAM_SOCKET:
                return sendmsg(stream->fd, &(struct msghdr){ .msg_iov = vector, .msg_iovlen = n_vector },
                               MSG_DONTWAIT | MSG_NOSIGNAL);
        case STREAM_TERMINAL:
                return write_to_terminal(stream, vector);
        default:
                return writev(stream->fd, vector, n_vector);
        }
}

static int write_to_file(OutputStream *stream, struct iovec *vector, size_t n_vector, Error *error) {
        uint64_t start = stream->offset;

        for (size_t i = 0; i < n_vector; i++)
                stream->offset += vector[i].iov_len;
        return report_check_canceled(stream->report, error)
                       ?: io_write_vector(stream->file, start, vector, n_vector, error);
}

static int write_all(OutputStream *stream, struct iovec *vector, size_t n_vector, Error *error) {
        vector_advance(&vector, &n_vector, 0);

        while (n_vector > 0) {
                int r = report_check_canceled(stream->report, error);
                if (r < 0)
                        return r;

                ssize_t size = write_some(stream, vector, MIN(n_vector, IOV_MAX));
                if (size > 0)
                        vector_advance(&vector, &n_vector, size);
                else if (size < 0 && (errno == EAGAIN || errno == EINTR))
                        r = report_poll(stream->report, stream->fd, POLLOUT, error);
                else
                        r = io_error(&(IoFile){ .name = stream->name }, IO_WRITE,
                                     size < 0 ? -errno : -ENOSPC, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int stream_write_vector(OutputStream *stream, struct iovec *vector, size_t n_vector, Error *error) {
        sigset_t fatal, saved;

        sigemptyset(&fatal);
        sigaddset(&fatal, SIGPIPE);
        sigaddset(&fatal, SIGXFSZ);
        pthread_sigmask(SIG_BLOCK, &fatal, &saved);

        int r = stream->kind == STREAM_OVERRIDDEN ? write_to_file(stream, vector, n_vector, error)
                                                  : write_all(stream, vector, n_vector, error);
        if (r == -EPIPE || r == -EFBIG)
                (void) sigtimedwait(&fatal, NULL, &(struct timespec){});

        pthread_sigmask(SIG_SETMASK, &saved, NULL);
        return r;
}

int stream_write(OutputStream *stream, const void *bytes, size_t size, Error *error) {
        return stream_write_vector(stream, &(struct iovec){ (void *) bytes, size }, 1, error);
}
