/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/**
 * Hands jobs to sqfsd and follows them. Without its error checks, a program that packs an image is:
 *
 *     sqfsd_client_new(SQFSD_DAEMON_AUTO, &client, &error);
 *     sqfsd_request_new("pack", &request, &error);
 *     sqfsd_request_set_option(request, "compressor", "xz", &error);
 *     sqfsd_request_set_input(request, "rootfs", &error);
 *     sqfsd_request_set_output(request, "root.sqfs", &error);
 *     sqfsd_client_submit(client, request, &job, &error);
 *     sqfsd_job_wait(job, SQFSD_WAIT_FOREVER, &error);
 *     sqfsd_job_get_result(job, &error);
 *
 * Functions that return an int return a negative errno value on failure, and leave their `ret` arguments
 * alone. Those that free accept NULL and return NULL. A client and its jobs belong to one thread. Signal
 * handlers interrupt no call to the daemon: to act on a signal, wait for a job in short steps.
 */

#include <stddef.h>
#include <stdint.h>

#include "sqfsd-error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sqfsd_client sqfsd_client;
typedef struct sqfsd_request sqfsd_request;
typedef struct sqfsd_job sqfsd_job;

typedef enum sqfsd_daemon {
        /** The system's daemon for root and the user's for others, if it is there and would give the same
         * result as a private one. Otherwise a private one. */
        SQFSD_DAEMON_AUTO,
        SQFSD_DAEMON_SYSTEM,
        SQFSD_DAEMON_USER,
        SQFSD_DAEMON_PRIVATE, /**< A child process that ends with the client. */
} sqfsd_daemon;

typedef enum sqfsd_job_state {
        SQFSD_JOB_QUEUED,
        SQFSD_JOB_RUNNING,
        SQFSD_JOB_DONE,
        SQFSD_JOB_FAILED,
        SQFSD_JOB_CANCELED,
} sqfsd_job_state;

#define SQFSD_WAIT_FOREVER UINT64_MAX

/** Connects to a daemon, and starts it if need be. */
int sqfsd_client_new(sqfsd_daemon daemon, sqfsd_client **ret, sqfsd_error *error);

/** Cancels the client's jobs, but for detached ones. Free every sqfsd_job of the client first. */
sqfsd_client *sqfsd_client_free(sqfsd_client *client);

/** Which daemon the client talks to; never SQFSD_DAEMON_AUTO. If that was asked for, a submission changes it
 * to SQFSD_DAEMON_PRIVATE where the bus will not pass the job's descriptors. */
sqfsd_daemon sqfsd_client_get_daemon(const sqfsd_client *client);

/** Queues a job and returns at once. The job takes the input and the output from the request, which may then
 * be freed, or be given new ones. */
int sqfsd_client_submit(sqfsd_client *client, sqfsd_request *request, sqfsd_job **ret, sqfsd_error *error);

/** Finds a job by its id, or fails with -ESRCH. The daemon remembers a job for a while after its end. */
int sqfsd_client_find_job(sqfsd_client *client, uint64_t id, sqfsd_job **ret, sqfsd_error *error);

/** `kind` is "pack", "unpack", "repack" or "verify". */
int sqfsd_request_new(const char *kind, sqfsd_request **ret, sqfsd_error *error);
sqfsd_request *sqfsd_request_free(sqfsd_request *request);

/** Takes an option of sqfsctl(1) by its long name without the dashes; a switch takes NULL as its value.
 * Set the options before the output, whose meaning depends on "tar". */
int sqfsd_request_set_option(sqfsd_request *request,
                             const char *name,
                             const char *value,
                             sqfsd_error *error);

/** Opens the directory or tar to pack, or the image to read. "-" is standard input. A pack also takes
 * oci:DIR[:TAG], oci-archive:FILE[:TAG] and docker-archive:FILE[:TAG], unless a file has that very name. */
int sqfsd_request_set_input(sqfsd_request *request, const char *path, sqfsd_error *error);

/** Names the image or tar to write, or the directory to unpack into, which is created. "-" is standard
 * output. Symbolic links are followed. */
int sqfsd_request_set_output(sqfsd_request *request, const char *path, sqfsd_error *error);

/** The same for a descriptor, which is duplicated. `name` stands for it in messages. An output file that is
 * passed this way is written as a stream, and so may be left incomplete. */
int sqfsd_request_set_input_fd(sqfsd_request *request, int fd, const char *name, sqfsd_error *error);
int sqfsd_request_set_output_fd(sqfsd_request *request, int fd, const char *name, sqfsd_error *error);

/** A detached job outlives its client. A private daemon refuses it. */
void sqfsd_request_set_detached(sqfsd_request *request, int detached);

/** Does not cancel the job. */
sqfsd_job *sqfsd_job_free(sqfsd_job *job);

/** Waits until the job ends or the time is up, and refreshes what the getters below return. Returns 1 if the
 * job has ended, well or not, and 0 if it goes on. Fails only if the daemon is lost. */
int sqfsd_job_wait(sqfsd_job *job, uint64_t timeout_usec, sqfsd_error *error);

/** Asks the job to stop and returns at once. A job that has already ended keeps its result. */
int sqfsd_job_cancel(sqfsd_job *job, sqfsd_error *error);

uint64_t sqfsd_job_get_id(const sqfsd_job *job);
sqfsd_job_state sqfsd_job_get_state(const sqfsd_job *job);
uint64_t sqfsd_job_get_bytes_done(const sqfsd_job *job);

/** 0 while it is unknown, as for a pipe. */
uint64_t sqfsd_job_get_bytes_total(const sqfsd_job *job);

/** Returns 0 if the job is done, -EINPROGRESS if it has not ended, and else the job's own error. */
int sqfsd_job_get_result(const sqfsd_job *job, sqfsd_error *error);

/** One of an ended job's warnings, or -ENOENT past the last. `kind` is a stable name, `summary` is for
 * people. The strings are safe to print, and belong to the job. Any `ret` argument may be NULL. */
int sqfsd_job_get_warning(const sqfsd_job *job,
                          size_t index,
                          const char **ret_kind,
                          const char **ret_summary,
                          const char **ret_example,
                          uint64_t *ret_count);

/** One of the numbers in an ended job's result, by its name in io.sqfsd1(5), or -ENOENT. */
int sqfsd_job_get_figure(const sqfsd_job *job, const char *name, uint64_t *ret);

#ifdef __cplusplus
}
#endif
