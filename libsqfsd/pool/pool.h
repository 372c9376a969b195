/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The worker pool, shared by all jobs. Workers compute and never do I/O. Each job puts its tasks in a
 * work queue of its own, and the workers share their time fairly among the queues. */

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/error.h"

typedef struct Pool Pool;
typedef struct WorkQueue WorkQueue;

/* Embedded in whatever it works on. The pool does not touch a task again once `run` is called. `slot` is
 * below work_queue_width(), and no two running tasks of a queue share one: it indexes the job's codec
 * contexts. */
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

/* At most `max_workers` tasks run at once. With 0, or on a pool of 0, the queue is serial: submitting a task
 * runs it on the spot. An idle queue is served only when no other has work. */
int work_queue_new(Pool *pool, unsigned max_workers, bool idle, WorkQueue **ret, Error *error);

/* Once the flag is set, the queue is served before all others, so that even an idle job can wind up. The
 * flag is borrowed. */
void work_queue_watch_cancel(WorkQueue *queue, const atomic_bool *canceled);

/* Waits for the queue's tasks first. */
WorkQueue *work_queue_free(WorkQueue *queue);
DEFINE_CLEANUP(WorkQueue *, work_queue_free);

bool work_queue_is_serial(const WorkQueue *queue);

/* The number of slots, at least 1. */
unsigned work_queue_width(const WorkQueue *queue);

/* Lowers that number to at most `width`, which is not 0. The queue must be drained. */
void work_queue_narrow(WorkQueue *queue, unsigned width);

/* Queues a list of tasks linked by `next`, to start in order. From any thread, a task included. */
void work_queue_submit(WorkQueue *queue, Task *tasks);

/* The same, ahead of the queue's ordinary tasks: for short work that the job is waiting on. */
void work_queue_submit_urgent(WorkQueue *queue, Task *tasks);

/* Returns once every task submitted to the queue has returned. */
void work_queue_drain(WorkQueue *queue);
