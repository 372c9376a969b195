/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* One mutex guards the pool and its queues; it is held for a few dozen instructions a task. A free worker
 * serves the queue that has used the least CPU time. Each worker sleeps on a semaphore of its own, so that
 * new tasks wake exactly the workers that they need. */

#include <sched.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/thread.h"
#include "pool/host.h"
#include "pool/pool.h"

/* How far a queue that is new, or had nothing to do, may lag behind the others, and so be served first. */
#define CREDIT_NSEC MSEC(250)

/* About one time slice of the kernel's. */
#define LONG_TASK_NSEC MSEC(8)

/* How long a worker waits for a queue's next task before it gives itself to another queue's long one. */
#define LINGER_NSEC MSEC(2)

#define CPUS_MAX 8192

typedef struct CpuMask {
        cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
} CpuMask;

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
        bool idle, serial;
        const atomic_bool *canceled;  /* or NULL */
        pthread_mutex_t serial_mutex; /* guards a serial queue, in place of the pool's */

        TaskList urgent, ordinary;
        size_t n_queued;
        pthread_cond_t drained;

        int64_t used_nsec;
        int64_t task_nsec; /* a moving average; 0 until a task has ended */

        unsigned width, n_running;
        unsigned slots[]; /* a stack of the free ones, from n_running up */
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

static size_t task_list_append(TaskList *list, Task *tasks) {
        size_t n = 0;

        *(list->first ? &list->last->next : &list->first) = tasks;
        for (; tasks; tasks = tasks->next, n++)
                list->last = tasks;
        return n;
}

static Task *work_queue_pop(WorkQueue *queue) {
        TaskList *list = queue->urgent.first ? &queue->urgent : &queue->ordinary;
        Task *task = list->first;

        assert(task);
        list->first = task->next;
        queue->n_queued--;
        return task;
}

static bool work_queue_has_long_tasks(const WorkQueue *queue) {
        return queue->task_nsec == 0 || queue->task_nsec >= LONG_TASK_NSEC;
}

/* Running more short tasks at once than there are CPUs would buy only context switches and cold caches. */
static size_t work_queue_startable(const WorkQueue *queue) {
        unsigned limit =
                work_queue_has_long_tasks(queue) ? queue->width : MIN(queue->width, queue->pool->n_cpus);

        return queue->n_running < limit ? MIN(queue->n_queued, limit - queue->n_running) : 0;
}

static int work_queue_rank(const WorkQueue *queue) {
        return queue->canceled && *queue->canceled ? -1 : queue->idle;
}

/* Running tasks count already, or all workers would rush to one queue. */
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

/* Best is one that waits for this queue, then one pinned to another CPU than the caller's, which is busy. */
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

/* Wakes a worker for each task that could start. They are woken after the unlock, or the first thing that
 * each met would be the mutex. */
static void pool_unlock_and_wake(Pool *pool, const WorkQueue *submitted) {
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
 * left at once, it would queue behind a long task at every step. The queue pays for the wait. */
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
        long n_cpus = allowed_cpus(&allowed) ?: sysconf(_SC_NPROCESSORS_ONLN);
        unsigned quota = host_cpu_quota();

        return n_cpus > 0 ? MIN((unsigned) n_cpus, quota) : 1;
}

/* One worker for each CPU. Any beyond that float, so that two never compete for a CPU while another idles.
 */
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
