/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How an image with staged changes differs from the image alone.
 *
 * Every inode has an id that lasts as long as the changes do. An inode of the image that is untouched has no
 * StagedNode. One that has changed, or is new, has all of its attributes here; of its directory entries and
 * extended attributes, only those that differ. So renaming a directory costs no more than renaming a file.
 *
 * A regular file whose content has changed has a data file, which is sparse and has each byte at its own
 * offset. The data file's size and modification time are the file's. A byte comes from the image if it lies
 * below `base_size` in a block that is not staged, and otherwise from the data file. */

#include <time.h>

#include "base/array.h"
#include "base/hashmap.h"
#include "image/image.h"

typedef uint64_t NodeId;

#define NODE_NONE 0
#define NODE_ROOT 1
#define NODE_FIRST_NEW (UINT64_C(1) << 49) /* above every id that is made from an inode's reference */

static inline NodeId node_id_of(const Image *image, uint64_t reference) {
        return reference == image_root(image)->reference ? NODE_ROOT : reference + NODE_ROOT + 1;
}

static inline bool node_id_is_new(NodeId id) {
        return id >= NODE_FIRST_NEW;
}

/* For one that is not new. */
static inline uint64_t node_id_reference(const Image *image, NodeId id) {
        return id == NODE_ROOT ? image_root(image)->reference : id - NODE_ROOT - 1;
}

typedef struct StagedTime {
        int64_t seconds;
        uint32_t nanoseconds;
} StagedTime;

typedef struct StagedAttributes {
        uint32_t mode; /* with the S_IF* type */
        uint32_t uid, gid, n_links;
        uint32_t device_major, device_minor;
        StagedTime mtime, ctime;

        bool has_data;
        uint64_t base_size; /* never grows; the whole size if there is no data file */
} StagedAttributes;

typedef struct StagedEntry {
        NodeId directory;
        NodeId child; /* NODE_NONE hides the image's entry of this name */
        size_t index; /* among its directory's */
        char name[];
} StagedEntry;

typedef struct StagedXattr {
        bool is_removed; /* it hides the image's of this name */
        uint32_t size;
        const uint8_t *value;
        char name[];
} StagedXattr;

typedef struct StagedNode {
        NodeId id;
        size_t index; /* among all nodes */
        StagedAttributes attributes;
        char *target; /* of a new symlink */
        ARRAY(StagedEntry *) entries;
        ARRAY(StagedXattr *) xattrs; /* sorted by name */

        ARRAY(uint64_t) blocks;  /* a bit for each, set if it is staged */
        ARRAY(uint32_t) unsaved; /* staged blocks that the journal does not have yet */
} StagedNode;

typedef struct StagedState {
        uint32_t block_size;
        NodeId next_id;
        ARRAY(StagedNode *) nodes;
        Hashmap by_id, entries;
} StagedState;

void staged_state_done(StagedState *state);

/* Each gives NULL where the image counts as it is. */
StagedNode *staged_node(const StagedState *state, NodeId id);
StagedEntry *staged_entry(const StagedState *state, NodeId directory, const char *name);
StagedXattr *staged_xattr(const StagedNode *node, const char *name);
bool staged_has_block(const StagedNode *node, uint64_t block);

/* How many bytes from `offset` on, up to `end`, come from the same place, and whether that is the image. */
uint64_t staged_extent(
        const StagedState *state, const StagedNode *node, uint64_t offset, uint64_t end, bool *ret_in_image);

/* For records.c and staging.c. Each returns 0 or -ENOMEM. */
int staged_set_node(StagedState *state, NodeId id, const StagedAttributes *attributes);
int staged_set_entry(StagedState *state, StagedNode *directory, const char *name, NodeId child);
int staged_set_xattr(StagedNode *node, const char *name, const void *value, size_t size); /* NULL removes */
int staged_set_blocks(StagedNode *node, uint64_t first, uint64_t end);
void staged_forget_entry(StagedState *state, StagedNode *directory, const char *name);
void staged_forget_node(StagedState *state, StagedNode *node);
