/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The client's end of action/channel.h. */

#include <stdio.h>

#include "base/error.h"

/* Returns the job's end of the socket. A thread answers until every copy of that is closed. */
int action_server_start(FILE *log, Error *error);
