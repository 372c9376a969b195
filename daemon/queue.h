/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Admits jobs, starts them as the limits allow, and remembers them for a while after they end. */

#include "manager.h"

/* What the active jobs of all users take. */
Usage queue_usage(const Manager *manager);

/* Gives the job its id and takes it over, or fails with -EDQUOT. It starts at the next queue_advance(). */
int queue_add(Manager *manager, Job *job, Error *error);
void queue_advance(Manager *manager);

/* Ends the jobs whose threads have returned. */
void queue_reap(Manager *manager);

Job *queue_find(const Manager *manager, uint64_t id);

void queue_cancel(Job *job);
void queue_cancel_all(Manager *manager);

/* A client has left the bus. */
void queue_forget_client(Manager *manager, const char *name);
