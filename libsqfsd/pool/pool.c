/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The workers, and how they choose among the jobs' queues.
 *
 * Tasks range from microseconds (hashing) to seconds (xz on a large block) and cannot be interrupted, so
 * taking turns by task would starve a job with short ones. Instead each queue is charged the CPU time of its
 * tasks, and a free worker serves the queue that has used the least. Queues of canceled jobs come before all
 * others, and those of --idle jobs after them.
 *
 * Invariants:
 *
 * - One mutex guards the pool and all its queues. It is never held while a task runs.
 * - At most `width` tasks of a queue run at once, each with a slot of its own.
 * - Each worker sleeps on its own semaphore, so new tasks wake exactly the workers that they need.
 * `n_asleep` counts those that may be chosen, and `n_waking` those that were chosen but do not have the
 * mutex yet.
 *
 * The time constants here and in work-queue.c are round figures and not tuned optima. The fairness study of
 * sqfsd-benchmarks(7) measures their joint effect: how much a small job is delayed beside an xz job. */

#include <sched.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/thread.h"
#include "pool/host.h"
#include "pool/internal.h"

/* From here on a task counts as long: about one time slice of the kernel's scheduler. */
#define LONG_TASK_NSEC MSEC(8)

/* How long a worker waits for a queue's next task before it starts a long one of another queue. */
#define LINGER_NSEC MSEC(2)

#define CPUS_MAX 8192

typedef struct CpuMask {
        cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
} CpuMask;

static bool work_queue_has_long_tasks(const WorkQueue *queue) {
        return queue->task_nsec == 0 || queue->task_nsec >= LONG_TASK_NSEC;
}

/* Running more short tasks at once than there are CPUs would buy only context switches and cold caches. */
static size_t work_queue_startable(const WorkQueue *queue) {
        unsigned limit =
                work_queue_has_long_tasks(queue) ? queue->width : MIN(queue->width, queue->pool->n_cpus);

        return queue->n_running < limit ? MIN(queue->n_queued, limit - queue->n_running) : 0;
}

/* Lower ranks are served first. */
static int work_queue_rank(const WorkQueue *queue) {
        return queue->canceled && *queue->canceled ? -1 : queue->idle;
}

/* Running tasks are charged only when they end, so an estimate stands in for them. Without it, all free
 * workers would choose the same queue. */
static bool work_queue_precedes(const WorkQueue *a, const WorkQueue *b) {
        int order = work_queue_rank(a) - work_queue_rank(b);
        if (order != 0)
                return order < 0;
        return a->used_nsec + a->n_running * a->task_nsec < b->used_nsec + b->n_running * b->task_nsec;
}

static WorkQueue *pool_choose_queue(const Pool *pool) {
        WorkQueue *best = NULL;

        for (WorkQueue *queue = pool->queues; queue; queue = queue->next)
                if (work_queue_startable(queue) > 0 && (!best || work_queue_precedes(queue, best)))
                        best = queue;
        return best;
}

/* In order of preference: a worker that lingers for this queue, one pinned to another CPU than the caller's
 * (which the caller keeps busy), one pinned to the caller's, and one that is not pinned. */
static Worker *pool_choose_sleeper(Pool *pool, const WorkQueue *queue) {
        int own_cpu = sched_getcpu(), best_rank = 0;
        Worker *best = NULL;

        for (Worker *worker = pool->workers; worker < pool->workers + pool->n_workers; worker++) {
                if (!worker->asleep || (worker->awaited && worker->awaited != queue))
                        continue;

                int rank = worker->awaited ? 4 : worker->cpu < 0 ? 1 : worker->cpu == own_cpu ? 2 : 3;
                if (rank > best_rank) {
                        best = worker;
                        best_rank = rank;
                }
        }
        return best;
}

/* Workers are woken after the unlock, or each would at once block on the mutex. */
void pool_unlock_and_wake(Pool *pool, const WorkQueue *submitted) {
        Worker *chosen = NULL, *worker;
        size_t startable = 0;

        for (const WorkQueue *queue = pool->queues; queue && pool->n_asleep > 0; queue = queue->next)
                startable += work_queue_startable(queue);

        while (pool->n_waking < startable && (worker = pool_choose_sleeper(pool, submitted))) {
                worker->asleep = false;
                worker->next_to_wake = TAKE_VALUE(chosen, worker);
                pool->n_asleep--;
                pool->n_waking++;
        }
        pthread_mutex_unlock(&pool->mutex);

        while ((worker = chosen)) {
                chosen = worker->next_to_wake;
                sem_post(&worker->wake);
        }
}

static void worker_sleep(Worker *worker) {
        Pool *pool = worker->pool;

        worker->asleep = true;
        pool->n_asleep++;
        pthread_mutex_unlock(&pool->mutex);
        semaphore_wait(&worker->wake);
        pthread_mutex_lock(&pool->mutex);
        pool->n_waking--;
}

/* A job that waits for each result before it submits more has an empty queue most of the time. If its worker
 * left at once, the job would wait behind another's long task at every step. So the worker lingers, and the
 * time is charged to the queue that it waits for. */
static void worker_linger(Worker *worker, const WorkQueue *awaited) {
        Pool *pool = worker->pool;
        int64_t start = now_nsec(CLOCK_MONOTONIC);
        struct timespec deadline = timespec_from_nsec(start + LINGER_NSEC);

        worker->awaited = awaited;
        worker->asleep = true;
        pool->n_asleep++;
        pthread_mutex_unlock(&pool->mutex);
        bool posted = sem_clockwait(&worker->wake, CLOCK_MONOTONIC, &deadline) >= 0;
        pthread_mutex_lock(&pool->mutex);

        if (worker->asleep) {
                worker->asleep = false;
                pool->n_asleep--;
        } else {
                if (!posted)
                        semaphore_wait(&worker->wake);
                pool->n_waking--;
        }

        worker->awaited = NULL;
        for (WorkQueue *queue = pool->queues; queue; queue = queue->next)
                if (queue == awaited)
                        queue->used_nsec += now_nsec(CLOCK_MONOTONIC) - start;
}

/* `cpu_nsec` is the thread's CPU time when its last task ended, which saves one system call a task. */
static void worker_run_task(Worker *worker, WorkQueue *queue, int64_t *cpu_nsec) {
        Pool *pool = worker->pool;
        Task *task = work_queue_pop(queue);
        unsigned slot = queue->slots[queue->n_running++];
        int64_t start = *cpu_nsec;

        pool->served_nsec[queue->idle] = MAX(pool->served_nsec[queue->idle], queue->used_nsec);
        pool_unlock_and_wake(pool, NULL);

        task->run(task, slot);
        *cpu_nsec = now_nsec(CLOCK_THREAD_CPUTIME_ID);
        int64_t spent = MAX(*cpu_nsec - start, 1);

        pthread_mutex_lock(&pool->mutex);
        queue->slots[--queue->n_running] = slot;
        queue->used_nsec += spent;
        queue->task_nsec = queue->task_nsec == 0 ? spent : (7 * queue->task_nsec + spent) / 8;
        if (queue->n_running == 0 && queue->n_queued == 0)
                pthread_cond_broadcast(&queue->drained);
}

static void *worker_main(void *argument) {
        Worker *worker = argument;
        Pool *pool = worker->pool;
        const WorkQueue *served = NULL; /* set only while the mutex has been held since its task ended */
        int64_t cpu_nsec = 0;

        (void) prctl(PR_SET_NAME, "sqfsd-worker");

        LOCK_SCOPE(&pool->mutex);
        while (!pool->stopping) {
                WorkQueue *queue = pool_choose_queue(pool);
                const WorkQueue *last = TAKE_PTR(served);

                if (!queue)
                        worker_sleep(worker);
                else if (last && last->n_queued == 0 && pool->n_asleep == 0 &&
                         queue->task_nsec >= LONG_TASK_NSEC && work_queue_precedes(last, queue))
                        worker_linger(worker, last);
                else {
                        worker_run_task(worker, queue, &cpu_nsec);
                        served = queue;
                }
        }
        return NULL;
}

/* Returns how many there are, or 0 if the kernel does not say. */
static unsigned allowed_cpus(CpuMask *ret) {
        return sched_getaffinity(0, sizeof(*ret), ret->sets) < 0 ? 0 : CPU_COUNT_S(sizeof(*ret), ret->sets);
}

unsigned pool_default_size(void) {
        CpuMask allowed;
        long n_cpus = (long) allowed_cpus(&allowed) ?: sysconf(_SC_NPROCESSORS_ONLN);
        unsigned quota = host_cpu_quota();

        return n_cpus > 0 ? MIN((unsigned) n_cpus, quota) : 1;
}

/* Pins one worker to each CPU. Any further ones stay unpinned, as two that were pinned to one CPU would
 * compete for it while another is idle. */
static void pool_pin_workers(Pool *pool, const CpuMask *allowed) {
        Worker *worker = pool->workers;

        LOCK_SCOPE(&pool->mutex);
        for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
                if (!CPU_ISSET_S(cpu, sizeof(*allowed), allowed->sets))
                        continue;

                CpuMask one = {};
                CPU_SET_S(cpu, sizeof(one), one.sets);
                if (pthread_setaffinity_np(worker->thread, sizeof(one), one.sets) == 0)
                        worker->cpu = cpu;
                worker++;
        }
}

static int pool_start_workers(Pool *pool, unsigned n_workers, Error *error) {
        while (pool->n_workers < n_workers) {
                Worker *worker = &pool->workers[pool->n_workers];

                *worker = (Worker){ .pool = pool, .cpu = -1 };
                sem_init(&worker->wake, 0, 0);

                int r = thread_start(&worker->thread, worker_main, worker);
                if (r < 0)
                        return error_set_errno(error, r, "cannot start worker %u of %u (try a lower --jobs)",
                                               pool->n_workers + 1, n_workers);
                pool->n_workers++;
        }
        return 0;
}

int pool_new(unsigned n_workers, Pool **ret, Error *error) {
        _cleanup_(pool_freep) Pool *pool = calloc(1, sizeof(*pool) + n_workers * sizeof(Worker));
        if (!pool)
                return error_oom(error);

        CpuMask allowed;
        unsigned n_allowed = allowed_cpus(&allowed);

        pthread_mutex_init(&pool->mutex, NULL);
        pool->n_cpus = n_allowed ?: n_workers;

        int r = pool_start_workers(pool, n_workers, error);
        if (r < 0)
                return r;
        if (n_allowed > 0 && n_workers >= n_allowed)
                pool_pin_workers(pool, &allowed);

        *ret = TAKE_PTR(pool);
        return 0;
}

Pool *pool_free(Pool *pool) {
        if (!pool)
                return NULL;

        pthread_mutex_lock(&pool->mutex);
        assert(!pool->queues);
        pool->stopping = true;
        pthread_mutex_unlock(&pool->mutex);

        for (unsigned i = 0; i < pool->n_workers; i++)
                sem_post(&pool->workers[i].wake);
        for (unsigned i = 0; i < pool->n_workers; i++)
                pthread_join(pool->workers[i].thread, NULL);
        free(pool);
        return NULL;
}

unsigned pool_size(const Pool *pool) {
        return pool->n_workers;
}
