/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Who may do what. A directory descriptor grants nothing, since the daemon works below it with its own
 * rights: to run a job is to act as the daemon's user. So only that user and root may, and on the system bus
 * those whom polkit allows. */

#include "manager.h"

typedef int (*AuthorizedHandler)(Manager *manager, sd_bus_message *call, uint32_t uid, sd_bus_error *error);

/* The caller's unique name; empty on a private connection. */
const char *access_sender(sd_bus_message *call);

/* The caller's effective user id, as the bus knows it. */
int access_caller(const Manager *manager, sd_bus_message *call, uint32_t *ret_uid);

bool access_is_client(const Job *job, sd_bus_message *call);
bool access_may_see(const Job *job, uint32_t uid);

/* Runs the handler, at once or when polkit has agreed. Returns what a method handler returns. */
int access_authorize(Manager *manager, sd_bus_message *call, AuthorizedHandler handler, sd_bus_error *error);

void access_forget_client(Manager *manager, const char *name);
void access_done(Manager *manager);
