/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Clients may submit more than the host can run at once, and one user must not crowd the others out. So
 * every limit exists twice, for the daemon and for each user. A job that would exceed a limit on jobs or
 * descriptors is refused, and one that would exceed a limit on running jobs or memory waits.
 *
 * Whenever anything changes, queue_advance() goes through the active jobs and starts those that fit. Usage
 * is summed from the list each time and not kept in counters, so it cannot drift.
 *
 * Invariants:
 *
 * - All of this runs on the bus thread.
 * - A job is in `active` or in `ended`, and `ended` has room reserved for all active ones, so ending a job
 *   cannot fail.
 * - A job's memory is granted when it starts, and stays the same until it ends.
 * - If no job is running, the first one starts whatever it needs, so none waits for ever. */

#include <string.h>

#include "bus.h"
#include "log.h"
#include "queue.h"
#include "results.h"

/* Ended jobs are forgotten oldest first. Each class has its own limit, so that many jobs of one class do not
 * push out the results of another. */
typedef enum Retention {
        RETAIN_UNCOLLECTED, /* its client is connected, and has not fetched the result */
        RETAIN_DETACHED,
        RETAIN_OTHER,
} Retention;

/* The first two match the default of MaxJobs=. The others are kept only to be listed. */
static const size_t retained_max[] = {
        [RETAIN_UNCOLLECTED] = 1024,
        [RETAIN_DETACHED] = 1024,
        [RETAIN_OTHER] = 64,
};

static void usage_add(Usage *usage, const Job *job) {
        usage->jobs++;
        usage->descriptors += job->descriptors;
        if (job->status.state == SQFSD_JOB_RUNNING) {
                usage->running++;
                usage->memory += job->memory;
        }
}

Usage queue_usage(const Manager *manager) {
        Usage usage = {};

        for (size_t i = 0; i < manager->active.n; i++)
                usage_add(&usage, manager->active.items[i]);
        return usage;
}

static Usage user_usage(const Manager *manager, uint32_t uid) {
        Usage usage = {};

        for (size_t i = 0; i < manager->active.n; i++)
                if (manager->active.items[i]->status.uid == uid)
                        usage_add(&usage, manager->active.items[i]);
        return usage;
}

static int check_room(const Job *job, Usage usage, const Usage *limit, bool per_user, Error *error) {
        const char *whose = per_user ? "of yours" : "in all", *suffix = per_user ? "PerUser" : "";

        if (usage.jobs >= limit->jobs)
                return error_set(error, -EDQUOT,
                                 "the daemon already has %" PRIu64
                                 " jobs %s; try again later, or raise MaxJobs%s= in sqfsd.conf",
                                 usage.jobs, whose, suffix);
        if (usage.descriptors + job->descriptors > limit->descriptors)
                return error_set(
                        error, -EDQUOT,
                        "the daemon holds at most %" PRIu64
                        " files for jobs %s; try again later, or raise MaxDescriptors%s= in sqfsd.conf",
                        limit->descriptors, whose, suffix);
        return 0;
}

int queue_add(Manager *manager, Job *job, Error *error) {
        const Settings *settings = &manager->settings;

        int r = check_room(job, queue_usage(manager), &settings->limit, false, error);
        if (r >= 0)
                r = check_room(job, user_usage(manager, job->status.uid), &settings->user_limit, true,
                               error);
        if (r < 0)
                return r;

        if (array_reserve(&manager->ended, manager->active.n + 1) < 0 ||
            array_append(&manager->active, job) < 0)
                return error_oom(error);

        job->status.id = ++manager->last_id;
        job_memory_range(&job->request, &manager->engine, &job->least_memory, &job->best_memory);
        results_begin(manager, &job->status);
        return 0;
}

static Job *list_take(JobList *list, size_t index) {
        Job *job = list->items[index];

        memmove(&list->items[index], &list->items[index + 1], (--list->n - index) * sizeof(Job *));
        return job;
}

static Retention retention(const Job *job) {
        if (job->status.detached)
                return RETAIN_DETACHED;
        return job->client && !job->collected ? RETAIN_UNCOLLECTED : RETAIN_OTHER;
}

static void forget_old_jobs(Manager *manager) {
        size_t seen[ELEMENTSOF(retained_max)] = {};

        for (size_t i = manager->ended.n; i-- > 0;) {
                Retention class = retention(manager->ended.items[i]);
                if (++seen[class] <= retained_max[class])
                        continue;

                Job *job = list_take(&manager->ended, i);
                results_remove(manager, &job->status);
                job_free(job);
        }
}

static void end_job(Manager *manager, size_t index) {
        Job *job = list_take(&manager->active, index);

        job_finish(job);
        manager->ended.items[manager->ended.n++] = job;
        manager->status.jobs_done += job->status.state == SQFSD_JOB_DONE;
        manager->status.jobs_failed += job->status.state == SQFSD_JOB_FAILED;
        manager->status.jobs_canceled += job->status.state == SQFSD_JOB_CANCELED;

        results_save(manager, &job->status);
        if (manager->scope != SCOPE_PRIVATE)
                log_job(&job->status);
        job_bus_announce_end(job);
}

static bool fits(const Job *job, const Usage *usage, const Usage *limit) {
        return usage->running == 0 ||
               (usage->running < limit->running && usage->memory + job->least_memory <= limit->memory);
}

/* A job gets more than its minimum only out of the first half of the budget. So jobs that stall with full
 * buffers still leave room for the minimums of others. */
static uint64_t memory_for(const Job *job, const Usage *usage, const Usage *limit) {
        uint64_t spare = limit->memory / 2 > usage->memory ? limit->memory / 2 - usage->memory : 0;

        return CLAMP(spare, job->least_memory, job->best_memory);
}

/* Returns true if the job has started, or has failed to. */
static bool try_start(Manager *manager, Job *job, const Usage *all) {
        const Settings *settings = &manager->settings;

        if (!fits(job, all, &settings->limit))
                return false;

        Usage user = user_usage(manager, job->status.uid);
        if (!fits(job, &user, &settings->user_limit))
                return false;

        uint64_t granted = memory_for(job, all, &settings->limit);
        uint64_t granted_to_user = memory_for(job, &user, &settings->user_limit);
        (void) job_start(job, MIN(granted, granted_to_user), &job->error);
        return true;
}

/* In order of arrival, but a job that does not fit holds up none that does. */
void queue_advance(Manager *manager) {
        Usage all = queue_usage(manager);

        for (size_t i = 0; i < manager->active.n;) {
                Job *job = manager->active.items[i];

                if (job->status.state == SQFSD_JOB_QUEUED && job->error.code == 0 &&
                    try_start(manager, job, &all))
                        all = queue_usage(manager);

                if (job->status.state == SQFSD_JOB_QUEUED && job->error.code != 0)
                        end_job(manager, i);
                else
                        i++;
        }
        forget_old_jobs(manager);
        manager_changed(manager);
}

void queue_reap(Manager *manager) {
        for (size_t i = 0; i < manager->active.n;)
                if (manager->active.items[i]->returned)
                        end_job(manager, i);
                else
                        i++;
        queue_advance(manager);
}

static Job *list_find(const JobList *list, uint64_t id) {
        for (size_t i = list->n; i-- > 0;)
                if (list->items[i]->status.id == id)
                        return list->items[i];
        return NULL;
}

Job *queue_find(const Manager *manager, uint64_t id) {
        return list_find(&manager->active, id) ?: list_find(&manager->ended, id);
}

/* A queued job that has an error ends at the next advance. */
static void mark_canceled(Job *job) {
        if (job->status.state == SQFSD_JOB_RUNNING)
                report_cancel(job->report);
        else if (job->status.state == SQFSD_JOB_QUEUED)
                error_set(&job->error, -ECANCELED, "the job was canceled");
}

void queue_cancel(Job *job) {
        mark_canceled(job);
        queue_advance(job->manager);
}

void queue_cancel_all(Manager *manager) {
        for (size_t i = 0; i < manager->active.n; i++)
                mark_canceled(manager->active.items[i]);
        queue_advance(manager);
}

static bool forget_client_in(JobList *list, const char *name) {
        bool found = false;

        for (size_t i = 0; i < list->n; i++) {
                Job *job = list->items[i];

                job_bus_forget_waiters(job, name);
                if (!job->client || strcmp(job->client, name) != 0)
                        continue;

                found = true;
                free(TAKE_PTR(job->client));
                if (!job->status.detached)
                        mark_canceled(job);
        }
        return found;
}

void queue_forget_client(Manager *manager, const char *name) {
        bool had_active = forget_client_in(&manager->active, name);
        bool had_ended = forget_client_in(&manager->ended, name);

        if (had_active || had_ended)
                queue_advance(manager);
}
