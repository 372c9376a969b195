/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Changes to a StagedState, as the journal holds them. sqfsd-staging(7) has the format. */

#include "staging/state.h"

/* Records that apply together or not at all. Zeroed, it is empty. A lack of memory shows when it is applied.
 */
typedef struct StagingUpdate {
        Buffer bytes;
        bool out_of_memory;
} StagingUpdate;

static inline void staging_update_done(StagingUpdate *update) {
        array_done(&update->bytes);
}

/* The others need their node to have been set, in this update or before. */
void update_set_node(StagingUpdate *update, NodeId id, const StagedAttributes *attributes);
void update_set_target(StagingUpdate *update, NodeId id, const char *target);
void update_set_entry(StagingUpdate *update, NodeId directory, const char *name, NodeId child);
void update_forget_entry(StagingUpdate *update, NodeId directory, const char *name);
void update_set_xattr(StagingUpdate *update,
                      NodeId id,
                      const char *name,
                      const void *value,
                      size_t size); /* NULL removes */
void update_add_blocks(StagingUpdate *update, NodeId id, uint64_t first, uint64_t n);

/* All that there is of a node. */
void update_add_whole_node(StagingUpdate *update, const StagedNode *node);

/* Fails with -EBADMSG for records that make no sense, which those that name an inode of `image` do unless
 * they agree with it. That is NULL for records that are trusted. After a failure, some may have applied. */
int records_apply(StagedState *state, Image *image, const uint8_t *bytes, size_t size);
