/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/frontend.h"

extern const FrontendFlag action_flags[];

/* Checks every action, and hands them to the job. action-server.h answers the job's questions. */
int actions_add(Command *command, Error *error);
