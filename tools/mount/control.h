/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How sqfsctl unmount talks to the server of a writable mount.
 *
 * The client sends a request, waits until the server has it, tries to unmount, and ends its side of the
 * connection. The server follows the request only if it was not withdrawn, and the mount is gone by then.
 * Its answer is the outcome of the commit. */

#include "common/command.h"
#include "mount/mount-table.h"

typedef struct ControlRequest {
        uint8_t version, discard, json, quiet;
} ControlRequest;

/* The server's side. */

/* Both return a descriptor. Only the server's own user and root are accepted. */
int control_listen(const MountEntry *mount, Error *error);
int control_accept(int listener_fd, ControlRequest *ret);

/* `output` is the summary, or JSON members that each start with a comma. */
int control_answer(int fd,
                   const Command *command,
                   size_t first_warning,
                   const char *output,
                   int result,
                   const Error *failure);

/* The client's side. */

bool control_has_server(const MountEntry *mount);

/* Returns a descriptor, or -ECONNREFUSED without an error if the mount has no server within reach. */
int control_request(const MountEntry *mount, ControlRequest request, Error *error);

/* If unmounting has failed. The server may look only after someone else has unmounted, and would discard. */
void control_withdraw(int fd);

/* Waits for the answer, and makes its output, warnings and result the command's own. */
int control_relay_answer(int fd, Command *command, Error *error);
