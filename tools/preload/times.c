/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Setting times. An image has none of access. */

#include "preload/preload.h"

#include <sys/time.h>
#include <utime.h>

#define TIME_REQUEST(times)                                                     \
        .operation = EXEC_SET_TIME, .seconds = (times) ? (times)[1].tv_sec : 0, \
        .nanoseconds = (times) ? (times)[1].tv_nsec : UTIME_NOW

WRAPPER int utimensat(int dirfd, const char *path, const struct timespec times[2], int flags) {
        CALL(call, dirfd, path, flags, TIME_REQUEST(times));

        return SERVE_OR(&call, NEXT(utimensat)(call.dirfd, call.path, times, flags));
}

WRAPPER int futimens(int fd, const struct timespec times[2]) {
        CALL(call, fd, "", AT_EMPTY_PATH, TIME_REQUEST(times));

        return fd >= 0 && serve(&call) ? call_result(&call) : NEXT(futimens)(fd, times);
}

/* A NULL path means the descriptor itself. */
static int set_microseconds(int fd, const char *path, const struct timeval times[2], int flags) {
        struct timespec exact[2] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_NOW } };

        for (size_t i = 0; times && i < 2; i++) {
                if (times[i].tv_usec < 0 || times[i].tv_usec >= 1000000)
                        return fail(EINVAL);
                TIMEVAL_TO_TIMESPEC(&times[i], &exact[i]);
        }
        return path ? utimensat(fd, path, exact, flags) : futimens(fd, exact);
}

WRAPPER int futimesat(int dirfd, const char *path, const struct timeval times[2]) {
        return set_microseconds(dirfd, path, times, 0);
}

WRAPPER int utimes(const char *path, const struct timeval times[2]) {
        return set_microseconds(AT_FDCWD, path, times, 0);
}

WRAPPER int lutimes(const char *path, const struct timeval times[2]) {
        return set_microseconds(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}

WRAPPER int futimes(int fd, const struct timeval times[2]) {
        return set_microseconds(fd, NULL, times, 0);
}

WRAPPER int utime(const char *path, const struct utimbuf *times) {
        return utimes(path, times ? (struct timeval[]){ { times->actime }, { times->modtime } } : NULL);
}
