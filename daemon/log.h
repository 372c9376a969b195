/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Messages go to the journal if standard error does, and else to standard error. */

#include <syslog.h>

#include "protocol/status.h"

void log_message(int priority, const char *format, ...) _printf_(2, 3);

/* The one entry that a job leaves. sqfsd(8) lists its fields. */
void log_job(const JobStatus *status);
