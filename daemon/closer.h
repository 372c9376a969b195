/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Closes clients' descriptors away from the bus thread. All functions are for the bus thread. */

#include <systemd/sd-bus.h>
#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct Closer Closer;

int closer_new(sd_event *event, Closer **ret);

/* Waits until every descriptor is closed. */
Closer *closer_free(Closer *closer);

/* Takes the descriptors over. Negative ones are skipped. */
void closer_add_descriptors(Closer *closer, const int *fds, size_t n_fds);

/* For a message that is about to be dispatched. The descriptors in it stay usable until that is over. */
void closer_add_message(Closer *closer, sd_bus_message *message);

/* Keeps them usable for longer, or no longer. Call it first while the message is being dispatched. */
void closer_hold_message(Closer *closer, const sd_bus_message *message, bool hold);
