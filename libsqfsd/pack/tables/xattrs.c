/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Adds extended attributes. An inode holds an index into the xattr id table, whose entry leads to a set of
 * name and value pairs in a table of their own. Each distinct set is stored once. */

#include <string.h>

#include "pack/tables/writer.h"

#define REFERENCE_SIZE sizeof(uint64_t)

/* A value is stored once; later pairs refer to it, unless the reference would be no shorter. */
static int add_pair(TableWriter *writer, const Xattr *xattr) {
        MetadataTable *table = &writer->xattr_pairs;
        bool shareable = xattr->size > REFERENCE_SIZE;
        uint64_t earlier = shareable ? hashmap_get(&writer->value_positions, PTR_TO_VALUE(xattr->value)) : 0;
        const char *name;

        metadata_put(table, xattr_key_encode(writer->dialect, xattr->name, earlier > 0, &name));
        metadata_append(table, name, strlen(name));
        if (earlier > 0) {
                metadata_put(table, u32_encode(writer->dialect, REFERENCE_SIZE));
                metadata_put(table, u64_encode(writer->dialect, metadata_reference(table, earlier - 1)));
                return 0;
        }

        if (shareable &&
            hashmap_add(&writer->value_positions, PTR_TO_VALUE(xattr->value), table->position + 1) < 0)
                return -ENOMEM;
        metadata_put(table, u32_encode(writer->dialect, xattr->size));
        metadata_append(table, xattr->value, xattr->size);
        return 0;
}

int table_add_xattrs(TableWriter *writer, const XattrSet *set, uint32_t *ret, Error *error) {
        uint32_t *index = &writer->xattr_indexes[set->index];

        if (*index == 0) {
                StoredSet stored = { .position = writer->xattr_pairs.position, .n_pairs = set->n };

                for (const Xattr *xattr = set->items; xattr < set->items + set->n; xattr++) {
                        if (add_pair(writer, xattr) < 0)
                                return error_oom(error);
                        stored.size += strlen(xattr->name) + 1 + xattr->size;
                }
                if (array_append(&writer->xattr_sets, stored) < 0)
                        return error_oom(error);
                *index = writer->xattr_sets.n;
        }

        *ret = *index - 1;
        return 0;
}

void table_add_xattr_ids(TableWriter *writer) {
        for (size_t i = 0; i < writer->xattr_sets.n; i++) {
                const StoredSet *set = &writer->xattr_sets.items[i];
                uint64_t reference = metadata_reference(&writer->xattr_pairs, set->position);

                metadata_put(&writer->xattr_ids,
                             xattr_id_encode(writer->dialect, reference, set->n_pairs, set->size));
        }
}
