/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Some tests run a command or follow a link on the host, which a job must never do for its client. So the
 * job asks the client over a stream socket, and waits for the answer.
 *
 * A message is a size of 32 bits in the host's order, and that many bytes. A question is a few strings, each
 * with its NUL, and the first says what is wanted:
 *
 *     question                              answer
 *     "log" LINE                            empty, once the line is printed
 *     "exec" COMMAND NAME PATH HOST-PATH    "y" if it succeeded, or "n"; empty if it cannot be run
 *     "file" HOST-PATH                      what file(1) says; empty if it cannot be run
 *     "stat" HOST-PATH                      an EntryStatus; empty if the path leads nowhere */

#include <sys/stat.h>

#include "base/report.h"

#define QUESTION_WORDS_MAX 5

/* What tests can see of an inode. */
typedef struct EntryStatus {
        uint64_t mode, uid, gid, size, blocks, number, n_links;
} EntryStatus;

EntryStatus entry_status_from_stat(const struct stat *status);

int channel_send(int fd, const void *bytes, size_t size, Report *report, Error *error);

/* A NUL follows the message, and is not counted. A report, which may be NULL, can cancel the wait. */
int channel_receive(int fd, Buffer *message, Report *report, Error *error);

/* `question` ends with NULL. */
int channel_ask(int fd, const char *const *question, Buffer *answer, Report *report, Error *error);
