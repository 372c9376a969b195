/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What OnChange= needs of a service manager. Nothing here waits for a unit, which may be ordered after the
 * one that we run in. */

#include <systemd/sd-bus.h>

#include "base/error.h"

typedef struct ServiceManager {
        sd_bus *bus;
        bool system;
} ServiceManager;

typedef enum UnitState {
        UNIT_IDLE,
        UNIT_FAILED,
        UNIT_BUSY, /* it has a job, as a oneshot service has while it runs; a start would merge with that */
        UNIT_RUNNING, /* a service of another type; a start would do nothing */
        UNIT_EXITED,  /* active through RemainAfterExit=; a start does not run it again */
} UnitState;

int service_manager_open(ServiceManager *manager, bool system, Error *error);
void service_manager_done(ServiceManager *manager);

bool unit_is_template(const char *unit);

/* A template's instance for an absolute path, in which %f gives it back. Any other unit stays as it is. NULL
 * if memory runs out. */
char *unit_for_path(const char *unit, const char *path);

/* Returns a UnitState. Fails if the unit cannot be loaded. */
int unit_get_state(const ServiceManager *manager, const char *unit, Error *error);

int unit_start(const ServiceManager *manager, const char *unit, Error *error);

/* Has a transient unit named `witness` start the unit, after its present job if it is `busy`, and create the
 * file `receipt` if that succeeds. Returns 1, or 0 if there is such a witness already. */
int unit_start_witnessed(const ServiceManager *manager,
                         const char *unit,
                         bool busy,
                         const char *witness,
                         const char *receipt,
                         Error *error);
