/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The library that shows an image to other programs. Every file includes this first.
 *
 * A wrapper describes its call, and has serve() offer it to the server. If the path is not the image's, the
 * wrapper makes the real call. Most are written in terms of their *at() form, so that few need to do either.
 *
 * A wrapper must be as safe as what it wraps: in a signal handler, after vfork(), and before any constructor
 * has run. So there are no locks, and only those allocate whose originals do.
 *
 * glibc has up to three symbols for a function, as programs differ in the widths of off_t and time_t. Files
 * that depend on those are compiled once for each, and glibc's headers pick the symbol's name. Wrappers are
 * weak, so that those that come out the same do not clash. */

#undef _FORTIFY_SOURCE
#undef _TIME_BITS
#ifdef NARROW_OFFSETS
#undef _FILE_OFFSET_BITS
#elif !defined(NARROW_TIMES)
#define _TIME_BITS 64
#endif

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "preload/protocol.h"

#define WRAPPER __attribute__((weak, visibility("default")))

/* The function that one of our wrappers hides. */
#define NEXT(function)                                               \
        ({                                                           \
                static void *_Atomic next_;                          \
                if (!next_)                                          \
                        next_ = next_function((void *) &(function)); \
                (__typeof__(&(function))) (void *) next_;            \
        })

void *next_function(void *wrapper);

static inline int fail(int code) {
        errno = code;
        return -1;
}

typedef struct Preload {
        char folder[EXEC_FOLDER_MAX];
        ExecSettings settings;
} Preload;

/* NULL in a process that has no server. */
const Preload *preload(void);

typedef struct PathCall {
        /* Once serve() has declined, these are what the real call is to get. */
        int dirfd;
        const char *path;
        char *scratch; /* PATH_MAX bytes, for a path that is rewritten */

        bool may_be_empty; /* an empty path means `dirfd` itself */
        ExecRequest request;
        const char *text;
        const void *value;

        /* The reply's data, as far as it fits. With `allocates`, the caller frees `data`. */
        void *data;
        size_t capacity;
        bool allocates;

        ExecReply reply;
        int fd;
        bool served;
        unsigned n_links;
} PathCall;

/* Declares a call. `at_flags` are AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH; the rest sets up the request. */
#define CALL(name, at, where, at_flags, ...)                          \
        char name##_scratch[PATH_MAX];                                \
        PathCall name = { .dirfd = (at),                              \
                          .path = (where),                            \
                          .scratch = name##_scratch,                  \
                          .may_be_empty = AT_EMPTY_PATH & (at_flags), \
                          .request = { .follow = !(AT_SYMLINK_NOFOLLOW & (at_flags)), __VA_ARGS__ } }

/* The rest of a path that begins with these whole names, or NULL. */
const char *after_prefix(const char *path, const char *prefix);

/* Returns whether the server has answered. Keeps errno. */
bool serve(PathCall *call);

/* The same for a stand-in that a real call has come upon. */
bool serve_stand_in(PathCall *call, HostInode stand_in);

/* After a real call failed with ENOENT: replaces a dangling symlink in the path by its target, which may be
 * in the image. Returns whether there was one. */
bool follow_dangling_link(PathCall *call);

/* Whether a function that goes on by itself from this path must be ours. */
bool touches_image(int dirfd, const char *path);

/* 0, or -1 with errno. */
static inline int call_result(const PathCall *call) {
        return call->reply.error ? fail(call->reply.error) : 0;
}

/* Gives call_result(), or the value of the real call. */
#define SERVE_OR(call, real)                                                                             \
        ({                                                                                               \
                __typeof__(real) result_;                                                                \
                do                                                                                       \
                        result_ = serve(call) ? call_result(call) : (real);                              \
                while (result_ < 0 && !(call)->served && errno == ENOENT && follow_dangling_link(call)); \
                result_;                                                                                 \
        })

/* For the result of a real call that may have been sent to an empty stand-in. If that is out of reach, the
 * program must not conclude that the image lacks the name. */
static inline int check_stand_in(const PathCall *call, int result) {
        return result < 0 && errno == ENOENT && call->reply.outcome == EXEC_REDIRECTED ? fail(ENOTCONN)
                                                                                       : result;
}

/* Sends the request with this path, and fills in the reply, or its error. */
void exchange(PathCall *call, const char *path);

/* Borrows the descriptor; see catalog.h. */
void catalog_map(int fd);

/* Returns whether it has filled in the reply. If not, it may have shortened the path for the server. */
bool catalog_answer(PathCall *call, const char **path);

/* For exec: the environment, with what makes a program load this library. `ret` has room for
 * environment_room() bytes. */
size_t environment_room(char *const *given);
char **environment_complete(char *const *given, void *room);

/* Where a program that is spawned with these posix_spawn_file_actions_t starts, or AT_FDCWD. */
int spawn_directory(const void *actions);
