/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The D-Bus objects. io.sqfsd1(5) is their reference. */

#include "manager.h"

/* Entries of a vtable, served by the get_property() of the file that holds it. */
#define FIXED(name, type) SD_BUS_PROPERTY(name, type, get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST)
#define CHANGING(name, type) SD_BUS_PROPERTY(name, type, get_property, 0, 0)

int manager_bus_publish(Manager *manager);
int job_bus_publish(Manager *manager);

/* Handles Pack, Unpack, Repack and Verify, once the caller has been allowed. */
int bus_submit(Manager *manager, sd_bus_message *call, uint32_t uid, sd_bus_error *error);

/* Answers those who wait for the job, and signals its client. */
void job_bus_announce_end(Job *job);
void job_bus_forget_waiters(Job *job, const char *name);
