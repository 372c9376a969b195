/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A status to and from D-Bus, as single properties or as an a{sv} of all of them. */

#include <systemd/sd-bus.h>

#include "protocol/status.h"

/* Append the bare value, as a property getter must. */
int job_status_append_property(sd_bus_message *message, const char *name, const JobStatus *status);
int daemon_status_append_property(sd_bus_message *message, const char *name, const DaemonStatus *status);

int job_status_append(sd_bus_message *message, const JobStatus *status);

/* These skip properties that they do not know. They return 1, or 0 at the end of an enclosing array. */
int job_status_read(sd_bus_message *message, JobStatus *ret);
int daemon_status_read(sd_bus_message *message, DaemonStatus *ret);
