#pragma once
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
        SQFSD_DAEMON_AUTO,
        SQFSD_DAEMON_SYSTEM,
        SQFSD_DAEMON_USER,
        SQFSD_DAEMON_PRIVATE,
} sqfsd_daemon;
typedef enum sqfsd_job_state {
        SQFSD_JOB_QUEUED,
        SQFSD_JOB_RUNNING,
        SQFSD_JOB_DONE,
        SQFSD_JOB_FAILED,
        SQFSD_JOB_CANCELED,
} sqfsd_job_state;
#define SQFSD_WAIT_FOREVER UINT64_MAX
int sqfsd_client_new(sqfsd_daemon daemon, sqfsd_client **ret, sqfsd_error *error);
sqfsd_client *sqfsd_client_free(sqfsd_client *client);
sqfsd_daemon sqfsd_client_get_daemon(const sqfsd_client *client);
int sqfsd_client_submit(sqfsd_client *client, sqfsd_request *request, sqfsd_job **ret, sqfsd_error *error);
int sqfsd_client_find_job(sqfsd_client *client, uint64_t id, sqfsd_job **ret, sqfsd_error *error);
int sqfsd_request_new(const char *kind, sqfsd_request **ret, sqfsd_error *error);
sqfsd_request *sqfsd_request_free(sqfsd_request *request);
int sqfsd_request_set_option(sqfsd_request *request,
                             const char *name,
                             const char *value,
                             sqfsd_error *error);
int sqfsd_request_set_input(sqfsd_request *request, const char *path, sqfsd_error *error);
int sqfsd_request_set_output(sqfsd_request *request, const char *path, sqfsd_error *error);
int sqfsd_request_set_input_fd(sqfsd_request *request, int fd, const char *name, sqfsd_error *error);
int sqfsd_request_set_output_fd(sqfsd_request *request, int fd, const char *name, sqfsd_error *error);
void sqfsd_request_set_detached(sqfsd_request *request, int detached);
sqfsd_job *sqfsd_job_free(sqfsd_job *job);
int sqfsd_job_wait(sqfsd_job *job, uint64_t timeout_usec, sqfsd_error *error);
int sqfsd_job_cancel(sqfsd_job *job, sqfsd_error *error);
uint64_t sqfsd_job_get_id(const sqfsd_job *job);
sqfsd_job_state sqfsd_job_get_state(const sqfsd_job *job);
uint64_t sqfsd_job_get_bytes_done(const sqfsd_job *job);
uint64_t sqfsd_job_get_bytes_total(const sqfsd_job *job);
int sqfsd_job_get_result(const sqfsd_job *job, sqfsd_error *error);
int sqfsd_job_get_warning(const sqfsd_job *job,
                          size_t index,
                          const char **ret_kind,
                          const char **ret_summary,
                          const char **ret_example,
                          uint64_t *ret_count);
int sqfsd_job_get_figure(const sqfsd_job *job, const char *name, uint64_t *ret);
#ifdef __cplusplus
}
#endif
