/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* `ulimit -v` counts address space that is only reserved, and by default glibc reserves a lot: 8 MiB for
 * each thread's stack, and 64 MiB for each malloc arena, of which it makes one for each thread for as long
 * as one fits. The last arena can leave too little for the job's buffers, so a job fails under one limit and
 * works under a lower one. Here each kind of use gets a share of the limit instead. */

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "rlimits.h"

#define OPEN_FILES_WANTED 65536

/* For all threads but a job's own, which sets its size itself. */
#define SMALL_STACK_SIZE MIB(1)

/* Outside the memory budget: the program, its libraries, and the stacks of the first job. */
#define FIXED_SPACE MIB(64)

/* How much of the limit allows one more of each. An arena then takes an eighth of its share. A worker brings
 * up to two stacks, its own and a scanner's, which is an eighth too, and a job about 16 MiB of stacks, a
 * quarter. */
#define SPACE_PER_ARENA MIB(512)
#define SPACE_PER_WORKER MIB(16)
#define SPACE_PER_JOB MIB(64)

uint64_t rlimits_raise_open_files(void) {
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
                return FD_SETSIZE;

        struct rlimit raised = { MIN(limit.rlim_max, OPEN_FILES_WANTED), limit.rlim_max };
        if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
                return raised.rlim_cur;
        return limit.rlim_cur;
}

static uint64_t soft_limit(int resource) {
        struct rlimit limit;

        return getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX
                                                                                  : limit.rlim_cur;
}

/* `ulimit -d` counts stacks and buffers too. A 32-bit process has a limit without asking for one, and can
 * count on 2 GiB. */
static uint64_t address_space(void) {
        uint64_t all = soft_limit(RLIMIT_AS), data = soft_limit(RLIMIT_DATA);

        return MIN(MIN(all, data), sizeof(void *) < 8 ? GIB(2) : UINT64_MAX);
}

static void shrink_stacks(void) {
        pthread_attr_t attributes;

        pthread_attr_init(&attributes);
        if (pthread_attr_setstacksize(&attributes, SMALL_STACK_SIZE) == 0)
                (void) pthread_setattr_default_np(&attributes);
        pthread_attr_destroy(&attributes);
}

void rlimits_fit_address_space(Settings *settings) {
        uint64_t space = address_space();
        if (space == UINT64_MAX)
                return;

        uint64_t spare = space - MIN(space, FIXED_SPACE);

        shrink_stacks();
        (void) mallopt(M_ARENA_MAX, MIN(1 + space / SPACE_PER_ARENA, WORKERS_MAX));
        settings->workers = MIN(settings->workers, 1 + spare / SPACE_PER_WORKER);
        settings->limit.running = MIN(settings->limit.running, 1 + spare / SPACE_PER_JOB);
        settings->limit.memory = MIN(settings->limit.memory, MAX(spare / 2, MIB(1)));
}
