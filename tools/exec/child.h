/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The command of sqfsctl exec. */

#include <signal.h>

#include "exec/server.h"

/* Holds back the signals that are for the command, so that none ends this process while it has a folder to
 * remove. `ret_mask` is the mask to put back. */
void child_block_signals(sigset_t *ret_mask);

/* Runs it with that mask, and passes those signals on. Returns the status from waitpid(). */
int child_run(Command *command, const ExecServer *server, char **words, const sigset_t *mask, Error *error);
