/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opening files, by descriptor and by stream. */

#include "preload/preload.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

#define MODE_ARGUMENT(flags)                                                              \
        ({                                                                                \
                va_list arguments_;                                                       \
                va_start(arguments_, flags);                                              \
                mode_t mode_ = __OPEN_NEEDS_MODE(flags) ? va_arg(arguments_, mode_t) : 0; \
                va_end(arguments_);                                                       \
                mode_;                                                                    \
        })

static int flags_for_real_call(const PathCall *call, int flags) {
        return call->reply.outcome == EXEC_REDIRECTED ? flags & ~(O_CREAT | O_EXCL | O_TRUNC) : flags;
}

WRAPPER int openat(int dirfd, const char *path, int flags, ...) {
        mode_t mode = MODE_ARGUMENT(flags);
        bool follows = !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
        CALL(call, dirfd, path, follows ? 0 : AT_SYMLINK_NOFOLLOW, .operation = EXEC_OPEN, .flags = flags,
             .mode = S_IFREG | (mode & 07777));

        int r = SERVE_OR(&call,
                         NEXT(openat)(call.dirfd, call.path, flags_for_real_call(&call, flags), mode));
        return r >= 0 && call.served ? call.fd : check_stand_in(&call, r);
}

WRAPPER int open(const char *path, int flags, ...) {
        return openat(AT_FDCWD, path, flags, MODE_ARGUMENT(flags));
}

WRAPPER int creat(const char *path, mode_t mode) {
        return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

/* What _FORTIFY_SOURCE makes of a call without a mode. */
#ifdef NARROW_OFFSETS
#define CHECKED(name) __##name##_2
#else
#define CHECKED(name) __##name##64_2
#endif

int CHECKED(open)(const char *path, int flags);
int CHECKED(openat)(int dirfd, const char *path, int flags);

WRAPPER int CHECKED(openat)(int dirfd, const char *path, int flags) {
        return __OPEN_NEEDS_MODE(flags) ? NEXT(CHECKED(openat))(dirfd, path, flags)
                                        : openat(dirfd, path, flags);
}

WRAPPER int CHECKED(open)(const char *path, int flags) {
        return CHECKED(openat)(AT_FDCWD, path, flags);
}

WRAPPER int truncate(const char *path, off_t size) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_TRUNCATE, .number = size);

        return size < 0 ? fail(EINVAL) : SERVE_OR(&call, NEXT(truncate)(call.path, size));
}

static int open_for_stream(const char *path, const char *mode) {
        size_t size = strcspn(mode, ",");
        int flags = *mode == 'r' ? 0 : O_CREAT | (*mode == 'w' ? O_TRUNC : O_APPEND);

        if (!*mode || !strchr("rwa", *mode))
                return fail(EINVAL);

        flags |= memchr(mode, '+', size) ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
        flags |= (memchr(mode, 'x', size) ? O_EXCL : 0) | (memchr(mode, 'e', size) ? O_CLOEXEC : 0);

        int fd = open(path, flags, 0666);
        if (fd >= 0 && flags & O_APPEND && !(flags & O_RDWR))
                (void) lseek(fd, 0, SEEK_END);
        return fd;
}

WRAPPER FILE *fopen(const char *path, const char *mode) {
        if (!touches_image(AT_FDCWD, path)) {
                CALL(call, AT_FDCWD, path, 0);

                FILE *real = NEXT(fopen)(path, mode);
                if (real || errno != ENOENT || !follow_dangling_link(&call))
                        return real;
        }

        int fd = open_for_stream(path, mode);
        FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);
        if (!stream)
                safe_close(fd);
        return stream;
}

/* Only glibc can reset a stream, so it opens another file, whose descriptor is then replaced. */
WRAPPER FILE *freopen(const char *path, const char *mode, FILE *stream) {
        if (!touches_image(AT_FDCWD, path))
                return NEXT(freopen)(path, mode, stream);

        (void) fflush(stream);
        int fd = open_for_stream(path, mode), code = errno;
        char plain_mode[] = { *mode, strchr(mode, '+') ? '+' : '\0', '\0' };

        stream = NEXT(freopen)(fd < 0 ? "" : "/dev/null", plain_mode, stream);
        if (fd < 0)
                errno = code;
        if (stream && fd == fileno(stream))
                return freopen(path, mode, stream); /* The stream's own had been closed. */
        if (stream)
                (void) dup3(fd, fileno(stream), fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
        safe_close(fd);
        return stream;
}

#define PLACEHOLDER "XXXXXX"
#define N_RANDOM (sizeof(PLACEHOLDER) - 1)

static void fill_at_random(char *letters) {
        static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        uint64_t bits;

        if (getrandom(&bits, sizeof(bits), GRND_NONBLOCK) < 0) {
                struct timespec now;

                (void) clock_gettime(CLOCK_MONOTONIC, &now);
                bits = (uint64_t) now.tv_nsec * getpid();
        }
        for (size_t i = 0; i < N_RANDOM; i++, bits /= sizeof(alphabet) - 1)
                letters[i] = alphabet[bits % (sizeof(alphabet) - 1)];
}

/* A directory with O_DIRECTORY, else a file. */
static int create_unique(char *template, int suffix_size, int flags) {
        size_t size = strlen(template);

        if (suffix_size < 0 || size < N_RANDOM + suffix_size ||
            memcmp(template + size - suffix_size - N_RANDOM, PLACEHOLDER, N_RANDOM) != 0)
                return fail(EINVAL);

        for (unsigned attempt = 0; attempt < TMP_MAX; attempt++) {
                fill_at_random(template + size - suffix_size - N_RANDOM);

                int r = flags & O_DIRECTORY
                                ? mkdir(template, 0700)
                                : open(template, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
                if (r >= 0 || errno != EEXIST)
                        return r;
        }
        return -1;
}

WRAPPER int mkostemps(char *template, int suffix_size, int flags) {
        return touches_image(AT_FDCWD, template) ? create_unique(template, suffix_size, flags & ~O_DIRECTORY)
                                                 : NEXT(mkostemps)(template, suffix_size, flags);
}

WRAPPER int mkostemp(char *template, int flags) {
        return mkostemps(template, 0, flags);
}

WRAPPER int mkstemps(char *template, int suffix_size) {
        return mkostemps(template, suffix_size, 0);
}

WRAPPER int mkstemp(char *template) {
        return mkostemps(template, 0, 0);
}

WRAPPER char *mkdtemp(char *template) {
        if (!touches_image(AT_FDCWD, template))
                return NEXT(mkdtemp)(template);
        return create_unique(template, 0, O_DIRECTORY) < 0 ? NULL : template;
}
