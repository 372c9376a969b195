/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The client's end of action/channel.h. */

#include <stdio.h>

#include "common/session.h"

typedef struct ActionServer {
        int fd;
        FILE *log;
} ActionServer;

#define ACTION_SERVER_NONE \
        { .fd = -EBADF }

/* If the command has actions, gives it the job's end of a socket. From the job's submission on, a thread
 * answers until every copy of that is closed. */
int action_server_attach(ActionServer *server, Command *command, Session *session, Error *error);
void action_server_done(ActionServer *server);
