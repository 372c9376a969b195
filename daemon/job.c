/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/ioprio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "job.h"
#include "manager.h"
#include "options/option-table.h"
#include "protocol/protocol.h"

/* The same whatever the stack limit of whoever started the daemon. */
#define JOB_STACK_SIZE MIB(8)

int job_new(Manager *manager, Job **ret) {
        Job *job = malloc(sizeof(*job));
        if (!job)
                return -ENOMEM;

        *job = (Job){
                .manager = manager,
                .status = JOB_STATUS_EMPTY,
                .request = { .input_fd = -EBADF, .output_fd = -EBADF },
        };
        options_init(&job->request.options);
        *ret = job;
        return 0;
}

static void release_request(JobRequest *request) {
        request->input_fd = safe_close(request->input_fd);
        request->output_fd = safe_close(request->output_fd);
        options_done(&request->options);
        options_init(&request->options);
}

/* For the bus thread, which must not close a client's descriptors. */
static void release_request_later(Job *job) {
        JobRequest *request = &job->request;
        int fds[SOCKET_DESCRIPTORS_MAX] = { TAKE_FD(request->input_fd), TAKE_FD(request->output_fd) };
        size_t n = 2;
        int *fd;

        for (size_t i = 0; (fd = options_descriptor(&request->options, i)); i++) {
                if (n == ELEMENTSOF(fds))
                        closer_add_descriptors(job->manager->closer, fds, TAKE_VALUE(n, 0));
                fds[n++] = TAKE_FD(*fd);
        }
        closer_add_descriptors(job->manager->closer, fds, n);
        release_request(request);
}

Job *job_free(Job *job) {
        if (!job)
                return NULL;

        assert(job->status.state != SQFSD_JOB_RUNNING);
        assert(job->waiters.n == 0);

        release_request_later(job);
        report_free(job->report);
        sqfsd_error_done(&job->error);
        job_status_done(&job->status);
        array_done(&job->waiters);
        free(job->client);
        free(job);
        return NULL;
}

/* Both settings are the calling thread's alone, and pass to the threads that it starts. */
static void lower_priority(void) {
        (void) setpriority(PRIO_PROCESS, gettid(), PRIO_MAX - 1);
        (void) syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, gettid(),
                       IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0));
}

/* Another user's job gets no cache: the files in it would belong to the daemon's user, and a hit would
 * reveal what earlier jobs have packed. */
static void withhold_cache(Options *options, Report *report) {
        if (!options->cache && options->cache_dir.n == 0)
                return;

        options->cache = false;
        option_reset(option_find("cache-dir"), options);
        report_note(report, "cache", WARNING_CACHE_UNUSABLE, "it is for the daemon's own user only");
}

static void *job_thread(void *userdata) {
        Job *job = userdata;
        int done_fd = job->manager->job_done_fd;

        (void) pthread_setname_np(pthread_self(), "sqfsd-job");
        if (job->request.options.idle)
                lower_priority();
        if (job->foreign)
                withhold_cache(&job->request.options, job->report);

        int r = job_run(&job->request, &job->manager->engine, job->report, &job->error);
        if (r >= 0)
                sqfsd_error_done(&job->error);
        else if (job->error.code == 0)
                error_set_errno(&job->error, r, "the job failed");

        /* Here and not on the bus thread, as closing a file can block. */
        release_request(&job->request);
        job->returned = true;
        (void) eventfd_write(done_fd, 1);
        return NULL;
}

int job_start(Job *job, uint64_t memory, Error *error) {
        pthread_attr_t attributes;

        int r = report_new(job->request.options.strict, &job->report);
        if (r < 0)
                return error_set_errno(error, r, "cannot start the job");

        job->memory = job->request.memory = memory;
        job->started_usec = now_usec();

        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, JOB_STACK_SIZE);
        r = -pthread_create(&job->thread, &attributes, job_thread, job);
        pthread_attr_destroy(&attributes);
        if (r < 0)
                return error_set_errno(error, r, "cannot start a thread for the job");

        job->status.state = SQFSD_JOB_RUNNING;
        return 0;
}

void job_refresh(Job *job) {
        if (job->status.state != SQFSD_JOB_RUNNING)
                return;

        job->status.bytes_done = job->report->bytes_done;
        job->status.bytes_total = job->report->bytes_total;
        job->status.elapsed_usec = now_usec() - job->started_usec;
}

static int take_report(JobStatus *status, const Report *report) {
        int r = 0;

        for (size_t i = 0; r >= 0 && i < report->warnings.n; i++)
                r = job_status_add_warning(status, &report->warnings.items[i]);
        for (size_t i = 0; r >= 0 && i < report->figures.n; i++)
                r = job_status_add_figure(status, &report->figures.items[i]);
        for (size_t i = 0; r >= 0 && i < report->details.n; i++)
                r = job_status_add_detail(status, &report->details.items[i]);
        return r;
}

void job_finish(Job *job) {
        if (job->status.state == SQFSD_JOB_RUNNING) {
                pthread_join(job->thread, NULL);
                job_refresh(job);
                if (take_report(&job->status, job->report) < 0)
                        error_set(&job->error, -ENOMEM, "out of memory for the job's warnings");
        }

        const char *message = sqfsd_error_message(&job->error);
        if (job->error.code == -ECANCELED && job->manager->stopping)
                message = "the job was canceled, because the daemon is stopping";
        job_status_end(&job->status, job->error.code, message);

        release_request_later(job);
        job->report = report_free(job->report);
        sqfsd_error_done(&job->error);
}
