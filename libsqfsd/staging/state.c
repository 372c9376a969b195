/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "staging/state.h"

static void node_free(StagedNode *node) {
        for (size_t i = 0; i < node->entries.n; i++)
                free(node->entries.items[i]);
        for (size_t i = 0; i < node->xattrs.n; i++)
                free(node->xattrs.items[i]);
        array_done(&node->entries);
        array_done(&node->xattrs);
        array_done(&node->blocks);
        array_done(&node->unsaved);
        free(node->target);
        free(node);
}

void staged_state_done(StagedState *state) {
        for (size_t i = 0; i < state->nodes.n; i++)
                node_free(state->nodes.items[i]);
        array_done(&state->nodes);
        hashmap_done(&state->by_id);
        hashmap_done(&state->entries);
}

StagedNode *staged_node(const StagedState *state, NodeId id) {
        return VALUE_TO_PTR(hashmap_get(&state->by_id, id));
}

static uint64_t entry_key(NodeId directory, const char *name) {
        return hash_bytes(name, strlen(name), directory);
}

StagedEntry *staged_entry(const StagedState *state, NodeId directory, const char *name) {
        uint64_t key = entry_key(directory, name);
        StagedEntry *entry;

        for (size_t cursor = 0; (entry = VALUE_TO_PTR(hashmap_next(&state->entries, key, &cursor)));)
                if (entry->directory == directory && strcmp(entry->name, name) == 0)
                        return entry;
        return NULL;
}

/* Where the name is, or belongs. */
static size_t xattr_index(const StagedNode *node, const char *name) {
        size_t low = 0, high = node->xattrs.n;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (strcmp(node->xattrs.items[middle]->name, name) < 0)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

StagedXattr *staged_xattr(const StagedNode *node, const char *name) {
        size_t i = xattr_index(node, name);

        return i < node->xattrs.n && strcmp(node->xattrs.items[i]->name, name) == 0 ? node->xattrs.items[i]
                                                                                    : NULL;
}

bool staged_has_block(const StagedNode *node, uint64_t block) {
        return block / 64 < node->blocks.n && node->blocks.items[block / 64] >> block % 64 & 1;
}

uint64_t staged_extent(const StagedState *state,
                       const StagedNode *node,
                       uint64_t offset,
                       uint64_t end,
                       bool *ret_in_image) {
        uint64_t base_end = MIN(end, node->attributes.base_size), block = offset / state->block_size;

        *ret_in_image = offset < base_end && !staged_has_block(node, block);
        if (offset >= base_end)
                return end - offset;

        while (block * state->block_size < base_end && staged_has_block(node, block) != *ret_in_image)
                block++;
        return MIN(block * state->block_size, base_end) - offset;
}

int staged_set_node(StagedState *state, NodeId id, const StagedAttributes *attributes) {
        StagedNode *node = staged_node(state, id);

        if (!node) {
                node = calloc(1, sizeof(*node));
                if (!node || array_reserve(&state->nodes, 1) < 0 ||
                    hashmap_add(&state->by_id, id, PTR_TO_VALUE(node)) < 0) {
                        free(node);
                        return -ENOMEM;
                }

                node->id = id;
                node->index = state->nodes.n++;
                state->nodes.items[node->index] = node;
                state->next_id = MAX(state->next_id, id + 1);
        }
        node->attributes = *attributes;
        return 0;
}

int staged_set_entry(StagedState *state, StagedNode *directory, const char *name, NodeId child) {
        StagedEntry *entry = staged_entry(state, directory->id, name);

        if (!entry) {
                entry = malloc(sizeof(*entry) + strlen(name) + 1);
                if (!entry || array_reserve(&directory->entries, 1) < 0 ||
                    hashmap_add(&state->entries, entry_key(directory->id, name), PTR_TO_VALUE(entry)) < 0) {
                        free(entry);
                        return -ENOMEM;
                }

                *entry = (StagedEntry){ directory->id, .index = directory->entries.n++ };
                memcpy(entry->name, name, strlen(name) + 1);
                directory->entries.items[entry->index] = entry;
        }
        entry->child = child;
        return 0;
}

int staged_set_xattr(StagedNode *node, const char *name, const void *value, size_t size) {
        size_t name_size = strlen(name) + 1, i = xattr_index(node, name);

        StagedXattr *xattr = malloc(sizeof(*xattr) + name_size + size);
        if (!xattr || array_reserve(&node->xattrs, 1) < 0) {
                free(xattr);
                return -ENOMEM;
        }

        *xattr = (StagedXattr){ .is_removed = !value, .size = size };
        xattr->value = memcpy(mempcpy(xattr->name, name, name_size), value ?: "", size);

        StagedXattr **slot = &node->xattrs.items[i];
        if (staged_xattr(node, name))
                free(*slot);
        else
                memmove(slot + 1, slot, (node->xattrs.n++ - i) * sizeof(*slot));
        *slot = xattr;
        return 0;
}

int staged_set_blocks(StagedNode *node, uint64_t first, uint64_t end) {
        while (first < end && node->blocks.n < DIV_ROUND_UP(end, 64))
                if (array_append(&node->blocks, 0) < 0)
                        return -ENOMEM;

        for (uint64_t n; first < end; first += n) {
                n = MIN(end - first, 64 - first % 64);
                node->blocks.items[first / 64] |= UINT64_MAX >> (64 - n) << first % 64;
        }
        return 0;
}

void staged_forget_entry(StagedState *state, StagedNode *directory, const char *name) {
        StagedEntry *entry = staged_entry(state, directory->id, name);
        if (!entry)
                return;

        StagedEntry *last = directory->entries.items[--directory->entries.n];
        directory->entries.items[last->index = entry->index] = last;
        hashmap_remove(&state->entries, entry_key(directory->id, name), PTR_TO_VALUE(entry));
        free(entry);
}

void staged_forget_node(StagedState *state, StagedNode *node) {
        for (size_t i = 0; i < node->entries.n; i++)
                hashmap_remove(&state->entries, entry_key(node->id, node->entries.items[i]->name),
                               PTR_TO_VALUE(node->entries.items[i]));

        StagedNode *last = state->nodes.items[--state->nodes.n];
        state->nodes.items[last->index = node->index] = last;
        hashmap_remove(&state->by_id, node->id, PTR_TO_VALUE(node));
        node_free(node);
}
