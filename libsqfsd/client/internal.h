/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the client's own files share. */

#include "client/client.h"
#include "protocol/protocol.h"

#define UNIT_NAME "sqfsd.service"

struct sqfsd_client {
        sqfsd_daemon daemon;
        sd_bus *bus;
        pid_t pid;       /* of a private daemon, until it is reaped */
        int wait_status; /* and then how it ended */
        Error fault;     /* of the shared daemon for which a private one stands in */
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
};

/* How many descriptors one message can carry. A bus hangs up on whoever sends more. */
#define BUS_DESCRIPTORS_MAX 16
#define SOCKET_DESCRIPTORS_MAX 253

size_t request_count_descriptors(const sqfsd_request *request);

int request_output_open_file(const char *path, bool force, RequestOutput *ret, Error *error);
int request_output_open_directory(const char *path, RequestOutput *ret, Error *error);

/* Removes the directory in `created` if it is still empty. */
void request_output_done(RequestOutput *output);

/* A `workers` of OPTION_UNSET leaves the number to the daemon. */
int private_daemon_start(sqfsd_client *client, int64_t workers, Error *error);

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
