/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One line on standard error, redrawn in place. */

#include "protocol/status.h"

typedef struct Progress {
        bool drawn;
        uint64_t last_usec, last_bytes;
        double rate; /* bytes a second, smoothed */
        int percent; /* the last that was printed */
} Progress;

/* Whether standard error is a terminal that can redraw a line. */
bool progress_is_possible(void);

/* Fits FollowSettings, with a Progress as the userdata. */
void progress_draw(const JobStatus *status, void *userdata);
void progress_erase(Progress *progress);

/* Fits it too, and prints a line on standard output for each new percentage, as dialog(1) takes for a gauge.
 * It leaves 100 to the caller, who knows when all is done. */
void progress_print_percentage(const JobStatus *status, void *userdata);

/* squashfs-tools draws its bar into a file or a pipe too, where only this last state matters. */
void progress_print_full_bar(uint64_t n_steps);
