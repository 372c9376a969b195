/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The daemon's state and life cycle. Everything here runs on the bus thread, which never waits for a job or
 * touches a client's file; job threads read only `engine` and `job_done_fd`. */

#include <systemd/sd-event.h>

#include "closer.h"
#include "job.h"
#include "settings.h"

typedef enum Scope {
        SCOPE_SYSTEM,
        SCOPE_USER,
        SCOPE_PRIVATE,
} Scope;

typedef ARRAY(Job *) JobList;

struct Manager {
        Scope scope;
        Settings settings;

        Engine engine;
        Error ring_error;
        DaemonStatus status;

        sd_event *event;
        sd_bus *bus;
        Closer *closer;
        int job_done_fd; /* an eventfd that job threads write to as they end */
        sd_event_source *job_done, *idle_timer, *state_changed, *stop_timer;
        uint64_t n_early_messages; /* yet to be handled, of those that came before the name was ours */
        bool has_name, started_by_bus, stopping, stop_overdue;

        JobList active; /* queued and running, oldest first */
        JobList ended;  /* in the order of their ends */
        uint64_t last_id;
        int results_fd;                      /* a directory, if there is one */
        ARRAY(struct PolkitQuery *) queries; /* calls that wait for polkit */
};

int manager_new(Scope scope, const Settings *settings, Manager **ret, Error *error);
Manager *manager_free(Manager *manager);
DEFINE_CLEANUP(Manager *, manager_free);

/* Serves until it is stopped or idle. Fails with -ETIMEDOUT if it left jobs running that would not stop; the
 * manager must then not be freed. */
int manager_run(Manager *manager, Error *error);

/* Call after anything that bears on the status line or on whether the daemon is needed. */
void manager_changed(Manager *manager);
