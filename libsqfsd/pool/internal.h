/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the workers and the queues share. pool.c has the method and the invariants. */

#include "base/thread.h"
#include "pool/pool.h"

typedef struct TaskList {
        Task *first, *last;
} TaskList;

typedef struct Worker {
        Pool *pool;
        pthread_t thread;
        int cpu; /* negative unless pinned */
        sem_t wake;
        bool asleep;
        const WorkQueue *awaited; /* while lingering; only compared, as the queue may be gone */
        struct Worker *next_to_wake;
} Worker;

struct WorkQueue {
        Pool *pool;
        WorkQueue *next;
        bool idle;   /* of an --idle job */
        bool serial; /* runs its tasks on the submitting thread, and is not in the pool's list */
        const atomic_bool *canceled;  /* or NULL */
        pthread_mutex_t serial_mutex; /* guards a serial queue, in place of the pool's */

        TaskList urgent, ordinary;
        size_t n_queued;
        pthread_cond_t drained;

        int64_t used_nsec; /* the CPU time charged to it */
        int64_t task_nsec; /* a moving average; 0 until a task has ended */

        unsigned width, n_running;
        unsigned slots[]; /* those from n_running up are free */
};

struct Pool {
        pthread_mutex_t mutex;
        WorkQueue *queues;
        int64_t served_nsec[2]; /* the highest used_nsec yet served, among ordinary and among idle queues */
        bool stopping;

        unsigned n_cpus, n_asleep, n_waking;
        unsigned n_workers;
        Worker workers[];
};

static inline size_t task_list_append(TaskList *list, Task *tasks) {
        size_t n = 0;

        *(list->first ? &list->last->next : &list->first) = tasks;
        for (; tasks; tasks = tasks->next, n++)
                list->last = tasks;
        return n;
}

static inline Task *work_queue_pop(WorkQueue *queue) {
        TaskList *list = queue->urgent.first ? &queue->urgent : &queue->ordinary;
        Task *task = list->first;

        assert(task);
        list->first = task->next;
        queue->n_queued--;
        return task;
}

/* Unlocks the pool, and wakes a worker for each task that could start. `submitted` is the queue that has
 * just got tasks, or NULL. */
void pool_unlock_and_wake(Pool *pool, const WorkQueue *submitted);
