/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A file that grows by frames, each with a checksum. A crash leaves whole frames, and perhaps part of one.
 */

#include "base/array.h"
#include "base/error.h"

#define JOURNAL_NAME "journal"
#define JOURNAL_NEW_NAME "journal.new"
#define JOURNAL_HEADER_SIZE 32

typedef struct Journal {
        int fd;
        uint64_t image_identity;
        uint64_t size;     /* of the header and the whole frames */
        uint64_t reserved; /* up to here, the disk has room for it */
} Journal;

#define JOURNAL_NONE ((Journal){ .fd = -EBADF })

void journal_done(Journal *journal);

/* No error names the folder. This fails with -ENOENT if there is no journal. */
int journal_open(int folder_fd, bool writable, Journal *ret, Error *error);

/* Gives each frame's content to `visit`, up to the first that is not whole. `ret_damaged` says whether more
 * follows that than one frame that was cut short. */
typedef int (*FrameVisitor)(void *userdata, const uint8_t *bytes, size_t size, Error *error);
int journal_replay(Journal *journal, FrameVisitor visit, void *userdata, bool *ret_damaged, Error *error);

/* Cuts off what follows the frames that were replayed, and syncs those. */
int journal_trim(const Journal *journal, Error *error);

/* After a failure the journal is as it was. */
int journal_append(Journal *journal, const Buffer *content, Error *error);

/* An empty journal under JOURNAL_NEW_NAME, which journal_install() syncs and renames. */
int journal_create(int folder_fd, uint64_t image_identity, Journal *ret, Error *error);
int journal_install(int folder_fd, const Journal *journal, Error *error);
