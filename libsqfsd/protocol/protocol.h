/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The names that the daemon and its clients agree on. io.sqfsd1(5) is the reference. */

#include <systemd/sd-bus.h>

#include "options/options.h"

#define BUS_NAME "io.sqfsd1"
#define BUS_MANAGER_PATH "/io/sqfsd1"
#define BUS_MANAGER_INTERFACE "io.sqfsd1.Manager"
#define BUS_JOB_PREFIX "/io/sqfsd1/job"
#define BUS_JOB_INTERFACE "io.sqfsd1.Job"
#define BUS_PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"

/* Why a call is refused. */
#define BUS_ERROR_UNKNOWN_OPTION "io.sqfsd1.Error.UnknownOption"
#define BUS_ERROR_INVALID_OPTION "io.sqfsd1.Error.InvalidOption"
#define BUS_ERROR_INVALID_NAME "io.sqfsd1.Error.InvalidName"
#define BUS_ERROR_BAD_DESCRIPTOR "io.sqfsd1.Error.BadDescriptor"
#define BUS_ERROR_LIMIT_EXCEEDED "io.sqfsd1.Error.LimitExceeded"
#define BUS_ERROR_NO_SUCH_JOB "io.sqfsd1.Error.NoSuchJob"
#define BUS_ERROR_SHUTTING_DOWN "io.sqfsd1.Error.ShuttingDown"

/* A private daemon finds its client's socket here. */
#define PRIVATE_SOCKET_FD 3

/* How many descriptors one message can carry. A bus hangs up on whoever sends more. */
#define BUS_DESCRIPTORS_MAX 16
#define SOCKET_DESCRIPTORS_MAX 253

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)

#define _cleanup_bus_ _cleanup_(sd_bus_close_unrefp)
#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)
#define _cleanup_bus_error_ _cleanup_(sd_bus_error_free)

typedef struct JobPath {
        char text[sizeof(BUS_JOB_PREFIX "/18446744073709551615")];
} JobPath;

JobPath job_path(uint64_t id);

/* On the monotonic clock. */
uint64_t now_usec(void);

/* The inverse of job_kind_name(), or -EINVAL. */
int job_kind_from_name(const char *name);

/* The manager's method that starts a job of this kind. */
const char *job_method_name(JobKind kind);

/* The D-Bus name of the error with which a job ended. */
const char *job_error_name(int code);

/* The negative errno value for a call that was refused. */
int bus_error_code(const sd_bus_error *error);

/* Starts one end of a private connection, and takes the socket over if it gets that far. */
int bus_open_socket(int *fd, bool server, sd_bus **ret);
