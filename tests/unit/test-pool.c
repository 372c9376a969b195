/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/thread.h"
#include "pool/pool.h"
#include "test.h"

#define N_JOBS 2000
#define SLOTS_MAX 16

typedef struct Shared {
        WorkQueue *queue;
        atomic_bool slot_taken[SLOTS_MAX], stop;
        atomic_uint n_done, n_clashes;
        pthread_barrier_t barrier;
        sem_t entered, released;
} Shared;

typedef struct TestJob {
        Task task;
        Shared *shared;
        unsigned place; /* in the order of execution */
        unsigned burn_usec, n_repeats;
        cpu_set_t cpus;
        char thread_name[16];
} TestJob;

static TestJob *job_of(Task *task) {
        return CONTAINER_OF(task, TestJob, task);
}

static TestJob *make_jobs(Shared *shared, size_t n, void (*run)(Task *, unsigned), unsigned burn_usec) {
        TestJob *jobs = calloc(n, sizeof(*jobs));

        assert_non_null(jobs);
        for (size_t i = 0; i < n; i++)
                jobs[i] = (TestJob){ { run, i + 1 < n ? &jobs[i + 1].task : NULL },
                                     shared,
                                     .burn_usec = burn_usec };
        return jobs;
}

static Pool *make_pool(unsigned n_workers) {
        Pool *pool;

        assert_int_equal(pool_new(n_workers, &pool, NULL), 0);
        return pool;
}

static WorkQueue *make_queue(Pool *pool, unsigned max_workers, bool idle) {
        WorkQueue *queue;

        assert_int_equal(work_queue_new(pool, max_workers, idle, &queue, NULL), 0);
        return queue;
}

static uint64_t cpu_usec(void) {
        struct timespec time;

        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return time.tv_sec * UINT64_C(1000000) + time.tv_nsec / 1000;
}

static void run_counted(Task *task, _unused_ unsigned slot) {
        TestJob *job = job_of(task);

        for (uint64_t end = cpu_usec() + job->burn_usec; !job->shared->stop && cpu_usec() < end;)
                ;
        job->place = job->shared->n_done++;
}

static void run_in_slot(Task *task, unsigned slot) {
        TestJob *job = job_of(task);
        Shared *shared = job->shared;

        if (slot >= work_queue_width(shared->queue) || atomic_exchange(&shared->slot_taken[slot], true)) {
                shared->n_clashes++;
                return;
        }

        shared->n_done++;
        if (job->n_repeats++ == 0) {
                task->next = NULL;
                work_queue_submit_urgent(shared->queue, task);
        }
        shared->slot_taken[slot] = false;
}

static void run_gate(Task *task, _unused_ unsigned slot) {
        sem_post(&job_of(task)->shared->entered);
        semaphore_wait(&job_of(task)->shared->released);
}

/* Keeps a pool of one busy, so that the test can fill its queues first. */
static TestJob *close_gate(Shared *shared, WorkQueue *queue) {
        TestJob *gate = make_jobs(shared, 1, run_gate, 0);

        sem_init(&shared->entered, 0, 0);
        sem_init(&shared->released, 0, 0);
        work_queue_submit(queue, &gate->task);
        semaphore_wait(&shared->entered);
        return gate;
}

static void *submit_one_by_one(void *argument) {
        TestJob *jobs = argument;

        for (size_t i = 0; i < N_JOBS; i++) {
                jobs[i].task.next = NULL;
                work_queue_submit(jobs[i].shared->queue, &jobs[i].task);
        }
        return NULL;
}

TEST(every_task_runs_in_a_slot_of_its_own) {
        static const unsigned widths[] = { 0, 1, 3, SLOTS_MAX };
        _cleanup_(pool_freep) Pool *pool = make_pool(SLOTS_MAX);
        Shared shared[ELEMENTSOF(widths)] = {};
        pthread_t threads[2 * ELEMENTSOF(widths)];
        TestJob *jobs[ELEMENTSOF(threads)];

        for (size_t i = 0; i < ELEMENTSOF(widths); i++)
                shared[i].queue = make_queue(pool, widths[i], i == 1);
        for (size_t i = 0; i < ELEMENTSOF(threads); i++) {
                jobs[i] = make_jobs(&shared[i / 2], N_JOBS, run_in_slot, 0);
                assert_int_equal(thread_start(&threads[i], submit_one_by_one, jobs[i]), 0);
        }
        for (size_t i = 0; i < ELEMENTSOF(threads); i++)
                pthread_join(threads[i], NULL);

        for (size_t i = 0; i < ELEMENTSOF(widths); i++) {
                assert_int_equal(work_queue_is_serial(shared[i].queue), widths[i] == 0);
                assert_int_equal(work_queue_width(shared[i].queue), MAX(widths[i], 1));
                work_queue_free(shared[i].queue);
                assert_int_equal(shared[i].n_clashes, 0);
                assert_int_equal(shared[i].n_done, 2 * 2 * N_JOBS);
                free(jobs[2 * i]);
                free(jobs[2 * i + 1]);
        }
}

TEST(a_pool_of_none_runs_tasks_on_the_spot) {
        _cleanup_(pool_freep) Pool *pool = make_pool(0);
        _cleanup_(work_queue_freep) WorkQueue *queue = make_queue(pool, 4, false);
        Shared shared = {};
        _cleanup_free_ TestJob *jobs = make_jobs(&shared, 3, run_counted, 0);

        work_queue_submit(queue, &jobs->task);
        assert_int_equal(shared.n_done, 3);
        assert_int_equal(jobs[2].place, 2);
}

TEST(urgent_tasks_come_first_and_idle_queues_last) {
        _cleanup_(pool_freep) Pool *pool = make_pool(1);
        _cleanup_(work_queue_freep) WorkQueue *queue = make_queue(pool, 1, false),
                                              *idle = make_queue(pool, 1, true);
        Shared shared = {};
        _cleanup_free_ TestJob *gate = close_gate(&shared, queue),
                               *late = make_jobs(&shared, 5, run_counted, 0),
                               *ordinary = make_jobs(&shared, 5, run_counted, 100),
                               *urgent = make_jobs(&shared, 5, run_counted, 100);

        work_queue_submit(idle, &late->task);
        work_queue_submit(queue, &ordinary->task);
        work_queue_submit_urgent(queue, &urgent->task);
        sem_post(&shared.released);
        work_queue_drain(queue);
        work_queue_drain(idle);

        for (unsigned i = 0; i < 5; i++) {
                assert_int_equal(urgent[i].place, i);
                assert_int_equal(ordinary[i].place, 5 + i);
                assert_int_equal(late[i].place, 10 + i);
        }
}

TEST(queues_share_time_and_not_turns) {
        _cleanup_(pool_freep) Pool *pool = make_pool(1);
        _cleanup_(work_queue_freep) WorkQueue *slow = make_queue(pool, 1, false),
                                              *quick = make_queue(pool, 1, false);
        Shared shared = {};
        _cleanup_free_ TestJob *gate = close_gate(&shared, slow),
                               *long_ones = make_jobs(&shared, 500, run_counted, 10000),
                               *short_ones = make_jobs(&shared, 500, run_counted, 100);

        work_queue_submit(slow, &long_ones->task);
        work_queue_submit(quick, &short_ones->task);
        sem_post(&shared.released);
        work_queue_drain(quick);
        shared.stop = true;
        work_queue_drain(slow);

        /* Equal time is five long tasks. Taking turns would make it 500, and strict priority none. */
        assert_in_range(short_ones[499].place - 499, 1, 100);
}

static void run_together(Task *task, _unused_ unsigned slot) {
        TestJob *job = job_of(task);

        prctl(PR_GET_NAME, job->thread_name);
        sched_getaffinity(0, sizeof(job->cpus), &job->cpus);
        pthread_barrier_wait(&job->shared->barrier);
}

/* Has every worker run one task, and gives the CPUs that some worker is pinned to. */
static cpu_set_t pinned_cpus(unsigned n_workers) {
        _cleanup_(pool_freep) Pool *pool = make_pool(n_workers);
        _cleanup_(work_queue_freep) WorkQueue *queue = make_queue(pool, n_workers, false);
        Shared shared = {};
        _cleanup_free_ TestJob *jobs = make_jobs(&shared, n_workers, run_together, 0);
        cpu_set_t pinned = {};

        pthread_barrier_init(&shared.barrier, NULL, n_workers);
        work_queue_submit(queue, &jobs->task);
        work_queue_drain(queue);

        for (unsigned i = 0; i < n_workers; i++) {
                assert_string_equal(jobs[i].thread_name, "sqfsd-worker");
                if (CPU_COUNT(&jobs[i].cpus) == 1)
                        CPU_OR(&pinned, &pinned, &jobs[i].cpus);
        }
        return pinned;
}

TEST(workers_are_pinned_only_if_they_cover_every_cpu) {
        cpu_set_t allowed, pinned;

        assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
        unsigned n_cpus = CPU_COUNT(&allowed);
        assert_in_range(pool_default_size(), 1, n_cpus);

        for (unsigned n_workers = n_cpus; n_workers <= n_cpus + 3; n_workers += 3) {
                pinned = pinned_cpus(n_workers);
                assert_true(CPU_EQUAL(&pinned, &allowed));
        }
        if (n_cpus > 1) {
                pinned = pinned_cpus(n_cpus - 1);
                assert_int_equal(CPU_COUNT(&pinned), 0);
        }
}

/* Lanes end while a worker still waits for their next task. */
TEST(short_queues_come_and_go_beside_a_slow_one) {
        _cleanup_(pool_freep) Pool *pool = make_pool(2);
        _cleanup_(work_queue_freep) WorkQueue *slow = make_queue(pool, 2, false);
        Shared slow_shared = {}, shared = {};
        _cleanup_free_ TestJob *long_ones = make_jobs(&slow_shared, 1000, run_counted, 10000),
                               *job = make_jobs(&shared, 1, run_counted, 0);

        work_queue_submit(slow, &long_ones->task);
        for (unsigned i = 0; i < 10; i++) {
                _cleanup_(work_queue_freep) WorkQueue *queue = make_queue(pool, 2, false);

                for (unsigned step = 0; step < 10; step++) {
                        work_queue_submit(queue, &job->task);
                        work_queue_drain(queue);
                }
        }
        slow_shared.stop = true;
        work_queue_drain(slow);
        assert_int_equal(shared.n_done, 100);
        assert_int_equal(slow_shared.n_done, 1000);
}

TEST_MAIN(cmocka_unit_test(every_task_runs_in_a_slot_of_its_own),
          cmocka_unit_test(a_pool_of_none_runs_tasks_on_the_spot),
          cmocka_unit_test(urgent_tasks_come_first_and_idle_queues_last),
          cmocka_unit_test(queues_share_time_and_not_turns),
          cmocka_unit_test(workers_are_pinned_only_if_they_cover_every_cpu),
          cmocka_unit_test(short_queues_come_and_go_beside_a_slow_one))
