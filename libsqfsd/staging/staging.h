/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The folder in which changes to an image are staged: a journal of records, and the data files.
 *
 * Each update is in the journal before it takes effect, so a process that is killed loses none. Against a
 * power cut, nothing is synced until someone asks, and two rules keep an unsynced change from harming what
 * was safe before it:
 *
 *   - A record that hides content of the image behind a data file is written only after that file is synced.
 *   - A data file is deleted only after the record that made it useless is synced.
 *
 * Nothing here is thread-safe. Errors start with the folder's name. */

#include <sys/stat.h>

#include "staging/journal.h"
#include "staging/records.h"

typedef struct Staging {
        StagedState state;
        bool lost_records; /* the journal was damaged, and what followed the damage is left out */

        /* Private. */
        Image *image;
        char *name;
        int folder_fd, data_fd;
        Journal journal;
        uint64_t compacted_size; /* of the journal, when it was opened or last rewritten */
        ARRAY(NodeId) unused;    /* data files that wait to be deleted */
        uint64_t unused_bytes;
        bool failed; /* the state and the journal may differ, so there can be no more updates */
} Staging;

typedef enum StagingUse {
        STAGING_READ,  /* keeps writers out, but for one that has handed over */
        STAGING_WRITE, /* locks the folder, and starts in an empty one */
} StagingUse;

/* Duplicates the descriptor, and borrows the image. Fails with -EBUSY if there is another writer, and with
 * -ESTALE if the changes are against another image. */
int staging_open(int folder_fd, const char *name, Image *image, StagingUse use, Staging **ret, Error *error);
Staging *staging_free(Staging *staging);
DEFINE_CLEANUP(Staging *, staging_free);

static inline bool staging_is_empty(const Staging *staging) {
        return staging->state.nodes.n == 0;
}

/* Returns a descriptor. With O_CREAT it starts empty. */
int staging_open_data(const Staging *staging, NodeId id, int flags, Error *error);
int staging_stat_data(const Staging *staging, NodeId id, struct stat *ret, Error *error);

/* For whoever is about to publish `result`, which is the image with these changes. If the writer dies before
 * it has cleared them, the next one then knows that they are in the image. */
int staging_note_result(const Staging *staging, const Image *result, Error *error);

/* The rest is for the writer. */

/* Pointers to nodes stay valid, and those to entries and xattrs do not. */
int staging_update(Staging *staging, const StagingUpdate *update, Error *error);

/* The data file has all of the block now. The journal learns of it with staging_save_blocks(). */
int staging_add_block(StagedNode *node, uint64_t block, Error *error);
int staging_save_blocks(Staging *staging, StagedNode *node, Error *error);

/* Syncs a data file with its name, before a record refers to it. */
int staging_sync_data(const Staging *staging, int fd, Error *error);

/* Syncs the journal and the folders, but no data file. */
int staging_sync(Staging *staging, Error *error);

/* Syncs everything. */
int staging_sync_all(Staging *staging, Error *error);

/* Only saves every node's blocks, which is all that another process needs to read the changes. */
int staging_save_all(Staging *staging, Error *error);

/* Saves them, and lets a job open the folder. There can be no more updates. */
int staging_hand_over(Staging *staging, Error *error);

/* For a new node that has no name and is not open. */
void staging_drop_node(Staging *staging, StagedNode *node);

/* Empties the folder. Only staging_free() may follow. */
int staging_destroy(Staging *staging, Error *error);
