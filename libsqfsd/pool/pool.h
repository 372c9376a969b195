/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The worker pool, shared by all jobs. Workers compute and never do I/O. Each job queues its tasks in a
 * lane of its own, and the workers share their time fairly among the lanes. */

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/error.h"

typedef struct Pool Pool;
typedef struct Lane Lane;

/* Embedded in whatever it works on. The pool does not touch a task again once `run` is called. `slot` is
 * below lane_width(), and no two running tasks of a lane share one: it indexes the job's codec contexts. */
typedef struct Task {
        void (*run)(struct Task *task, unsigned slot);
        struct Task *next;
} Task;

/* One for each CPU that the affinity mask and the cgroup's quota allow. */
unsigned pool_default_size(void);

/* Workers are pinned only if they cover all allowed CPUs. A pool of 0 has no threads. */
int pool_new(unsigned n_workers, Pool **ret, Error *error);
Pool *pool_free(Pool *pool);
DEFINE_CLEANUP(Pool *, pool_free);
unsigned pool_size(const Pool *pool);

/* At most `max_workers` tasks run at once. With 0, or on a pool of 0, the lane is serial: submitting a task
 * runs it on the spot. An idle lane is served only when no other has work. */
int lane_new(Pool *pool, unsigned max_workers, bool idle, Lane **ret, Error *error);

/* Once the flag is set, the lane is served before all others, so that even an idle job can wind up. The flag
 * is borrowed. */
void lane_watch_cancel(Lane *lane, const atomic_bool *canceled);

/* Waits for the lane's tasks first. */
Lane *lane_free(Lane *lane);
DEFINE_CLEANUP(Lane *, lane_free);

bool lane_is_serial(const Lane *lane);

/* The number of slots, at least 1. */
unsigned lane_width(const Lane *lane);

/* Lowers that number to at most `width`, which is not 0. The lane must be drained. */
void lane_narrow(Lane *lane, unsigned width);

/* Queues a list of tasks linked by `next`, to start in order. From any thread, a task included. */
void lane_submit(Lane *lane, Task *tasks);

/* The same, ahead of the lane's ordinary tasks: for short work that the job is waiting on. */
void lane_submit_urgent(Lane *lane, Task *tasks);

/* Returns once every task submitted to the lane has returned. */
void lane_drain(Lane *lane);
