/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the client's own files share. */

#include "client/client.h"
#include "protocol/protocol.h"

#define UNIT_NAME "sqfsd.service"
#define SUBMIT_TIMEOUT_USEC (300 * USEC_PER_SEC) /* someone may be typing a password */

struct sqfsd_client {
        sqfsd_daemon daemon;
        sd_bus *bus;
        pid_t pid;       /* of a private daemon, until it is reaped */
        int wait_status; /* and then how it ended */
        Error fault;     /* of the shared daemon for which a private one stands in */

        bool automatic;         /* the caller left the choice of daemon to us */
        bool has_jobs;          /* a job has been submitted or found on `bus` */
        sqfsd_client *fallback; /* a private daemon that takes all further jobs; see probe.c */
};

/* Where a job writes, in the terms of the protocol. */
typedef struct RequestOutput {
        int fd;
        char *entry;   /* a name in the directory `fd`, or NULL to write to `fd` itself */
        char *created; /* the path of a directory made for the job, until the job has a use for it */
} RequestOutput;

#define REQUEST_OUTPUT_NONE ((RequestOutput){ .fd = -EBADF })

struct sqfsd_request {
        JobKind kind;
        Options options;
        int input_fd;
        RequestOutput output;
        EmbeddedDaemon embedded_daemon; /* may be NULL */
};

struct sqfsd_job {
        sqfsd_client *client;
        char *daemon; /* its unique name, if the job cannot outlive that process */
        JobStatus status;
        RequestOutput output; /* to clean up after a failure */
};

int client_job_new(sqfsd_client *client, uint64_t id, sqfsd_job **ret);

/* Sets the client's `fallback` if its bus would drop the request, or fails if the caller wants that bus. */
int client_fall_back_if_dropped(sqfsd_client *client, const sqfsd_request *request, Error *error);

size_t request_count_descriptors(const sqfsd_request *request);

/* Adds the files of a seal that lie beside an image to the options, or takes them out again. */
int request_open_companions(sqfsd_request *request, const char *image, Error *error);
void request_forget_companions(sqfsd_request *request);

/* Fails if a new seal would leave the files of an old one beside a symlink. */
int request_check_linked_output(const sqfsd_request *request, const char *image, Error *error);

int request_output_open_file(const char *path, bool force, RequestOutput *ret, Error *error);
int request_output_open_directory(const char *path, RequestOutput *ret, Error *error);

/* Removes the directory in `created` if it is still empty. */
void request_output_done(RequestOutput *output);

/* The request may be NULL. */
int private_daemon_start(sqfsd_client *client, const sqfsd_request *request, Error *error);

/* Hangs up and waits until the daemon has cleaned up and gone. */
void private_daemon_stop(sqfsd_client *client);

typedef enum Activation {
        ACTIVATION_PENDING,
        ACTIVATION_DONE,
        ACTIVATION_FAILED,
} Activation;

/* How far the bus has got with starting the daemon for a call that was sent before. */
Activation activation_state(sd_bus *bus);

/* A `destination` of NULL is whichever daemon has the well-known name. */
int client_new_call(sqfsd_client *client,
                    const char *destination,
                    const char *path,
                    const char *interface,
                    const char *method,
                    sd_bus_message **ret);

/* Fails with -EOWNERDEAD if the daemon is gone. A timeout of 0 is the bus's default. */
int client_call(sqfsd_client *client,
                sd_bus_message *call,
                uint64_t timeout_usec,
                sd_bus_message **ret,
                Error *error);

/* For a message that could not be built or understood. */
#define error_protocol(error, code) error_set_errno(error, code, "cannot talk to sqfsd")

/* For a public function that was called against its documentation. */
#define error_misuse(error) error_set(error, -EINVAL, "%s: invalid argument", __func__)
