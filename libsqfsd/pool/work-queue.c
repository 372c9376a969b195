/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A job's side of the pool: its queue of tasks. */

#include "base/clock.h"
#include "pool/internal.h"

/* A queue that is new or was empty has used less CPU time than the others, and is served first until it has
 * caught up. Its lead is cut to this, so that a small job runs at once and a large one does not shut out the
 * rest. */
#define CREDIT_NSEC MSEC(250)

int work_queue_new(Pool *pool, unsigned max_workers, bool idle, WorkQueue **ret, Error *error) {
        unsigned n_workers = MIN(max_workers, pool->n_workers), width = MAX(n_workers, 1);

        WorkQueue *queue = malloc(sizeof(*queue) + width * sizeof(queue->slots[0]));
        if (!queue)
                return error_oom(error);

        *queue = (WorkQueue){
                .pool = pool,
                .idle = idle,
                .serial = n_workers == 0,
                .serial_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                .drained = PTHREAD_COND_INITIALIZER,
                .width = width,
        };
        for (unsigned i = 0; i < width; i++)
                queue->slots[i] = i;

        if (!queue->serial) {
                LOCK_SCOPE(&pool->mutex);
                queue->next = TAKE_VALUE(pool->queues, queue);
        }
        *ret = queue;
        return 0;
}

void work_queue_watch_cancel(WorkQueue *queue, const atomic_bool *canceled) {
        LOCK_SCOPE(&queue->pool->mutex);

        queue->canceled = canceled;
}

WorkQueue *work_queue_free(WorkQueue *queue) {
        if (!queue)
                return NULL;

        work_queue_drain(queue);
        if (!queue->serial) {
                LOCK_SCOPE(&queue->pool->mutex);

                WorkQueue **link = &queue->pool->queues;
                while (*link != queue)
                        link = &(*link)->next;
                *link = queue->next;
        }
        pthread_cond_destroy(&queue->drained);
        pthread_mutex_destroy(&queue->serial_mutex);
        free(queue);
        return NULL;
}

bool work_queue_is_serial(const WorkQueue *queue) {
        return queue->serial;
}

unsigned work_queue_width(const WorkQueue *queue) {
        return queue->width;
}

void work_queue_narrow(WorkQueue *queue, unsigned width) {
        LOCK_SCOPE(&queue->pool->mutex);

        assert(width > 0 && queue->n_queued == 0 && queue->n_running == 0);
        queue->width = MIN(queue->width, width);
        for (unsigned i = 0; i < queue->width; i++)
                queue->slots[i] = i;
}

/* What a task submits runs once that task has returned, because there is only one slot. */
static void work_queue_run_serially(WorkQueue *queue, TaskList *list, Task *tasks) {
        LOCK_SCOPE(&queue->serial_mutex);

        queue->n_queued += task_list_append(list, tasks);
        if (queue->n_running > 0)
                return;

        queue->n_running = 1;
        while (queue->n_queued > 0) {
                Task *task = work_queue_pop(queue);
                task->run(task, 0);
        }
        queue->n_running = 0;
}

static void work_queue_add(WorkQueue *queue, TaskList *list, Task *tasks) {
        Pool *pool = queue->pool;

        if (queue->serial) {
                work_queue_run_serially(queue, list, tasks);
                return;
        }

        pthread_mutex_lock(&pool->mutex);
        queue->used_nsec = MAX(queue->used_nsec, pool->served_nsec[queue->idle] - CREDIT_NSEC);
        queue->n_queued += task_list_append(list, tasks);
        pool_unlock_and_wake(pool, queue);
}

void work_queue_submit(WorkQueue *queue, Task *tasks) {
        work_queue_add(queue, &queue->ordinary, tasks);
}

void work_queue_submit_urgent(WorkQueue *queue, Task *tasks) {
        work_queue_add(queue, &queue->urgent, tasks);
}

void work_queue_drain(WorkQueue *queue) {
        pthread_mutex_t *mutex = queue->serial ? &queue->serial_mutex : &queue->pool->mutex;

        LOCK_SCOPE(mutex);
        while (queue->n_queued > 0 || queue->n_running > 0)
                pthread_cond_wait(&queue->drained, mutex);
}
