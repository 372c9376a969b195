/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "base/macro.h"

/* Those that this thread may run on. The call fails only if there are more than its set holds. */
static inline unsigned count_cpus(void) {
        cpu_set_t allowed;

        return sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

/* Starts a thread with every signal blocked, so that the process's signals go to whoever handles them. */
static inline int thread_start(pthread_t *ret, void *(*run)(void *), void *argument) {
        sigset_t all, saved;

        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved);
        int r = pthread_create(ret, NULL, run, argument);
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
        return -r;
}

static inline void semaphore_wait(sem_t *semaphore) {
        while (sem_wait(semaphore) < 0)
                assert(errno == EINTR);
}
