/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Scope owns resources: declare them with a cleanup attribute, and hand them over with TAKE_*(). */

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macro.h"

#define TAKE_VALUE(variable, empty)                     \
        ({                                              \
                __typeof__(variable) taken_ = variable; \
                (variable) = empty;                     \
                taken_;                                 \
        })
#define TAKE_PTR(variable) TAKE_VALUE(variable, NULL)
#define TAKE_FD(variable) TAKE_VALUE(variable, -EBADF)

/* Defines destructorp(), for use as _cleanup_(destructorp). */
#define DEFINE_CLEANUP(type, destructor)                          \
        _unused_ static inline void destructor##p(type *object) { \
                if (*object)                                      \
                        destructor(*object);                      \
        }

static inline void freep(void *pointer) {
        free(*(void **) pointer);
}

/* Keeps errno, and returns the value that marks a descriptor as closed. */
static inline int safe_close(int fd) {
        if (fd >= 0) {
                int saved_errno = errno;
                (void) close(fd);
                errno = saved_errno;
        }
        return -EBADF;
}

static inline void closep(const int *fd) {
        safe_close(*fd);
}

static inline pthread_mutex_t *mutex_lock(pthread_mutex_t *mutex) {
        pthread_mutex_lock(mutex);
        return mutex;
}

static inline void mutex_unlockp(pthread_mutex_t **mutex) {
        pthread_mutex_unlock(*mutex);
}

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Holds the mutex until the end of the scope. */
#define LOCK_SCOPE(mutex)                 \
        _unused_ _cleanup_(mutex_unlockp) \
        pthread_mutex_t *locked_ = mutex_lock(mutex)
