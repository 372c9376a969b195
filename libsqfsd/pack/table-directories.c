/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A listing holds the stored offsets of its children's inodes, and a directory's inode that of its listing.
 * So directories go one level at a time: all the listings, then all the inodes. The workers are waited for
 * twice a level, however many directories it has. */

#include <string.h>

#include "pack/table-writer.h"

#define ENTRY_SIZE 8
#define LISTING_SIZE_MAX (UINT32_MAX - 3)

typedef struct IndexEntry {
        uint64_t position; /* of a header */
        const char *name;  /* the first under it */
} IndexEntry;

typedef ARRAY(IndexEntry) IndexEntries;

typedef struct Listing {
        uint64_t position, size;
        size_t first_index, n_index;
} Listing;

/* How many children from the first on can share a header. A run also ends once it has filled `room`. */
static uint32_t measure_run(Node *const *children, uint32_t n_children, uint64_t room) {
        const Inode *first = children[0]->inode;
        uint64_t size = 0;
        uint32_t n = 0;

        for (; n < MIN(n_children, DIRECTORY_HEADER_ENTRIES) && size < room; n++) {
                const Inode *inode = children[n]->inode;

                /* Numbers follow the table's order, so within one block their differences fit 16 bits. */
                if (inode->reference / METADATA_SIZE != first->reference / METADATA_SIZE)
                        break;
                size += ENTRY_SIZE + strlen(children[n]->name);
        }
        return n;
}

static void add_run(TableWriter *writer, Node *const *children, uint32_t n) {
        const Inode *first = children[0]->inode;
        uint32_t block = metadata_block_start(&writer->inodes, first->reference);

        /* Any number nearby will do as the base. A round one makes headers repeat, which compresses. */
        uint32_t base = (first->number & ~UINT32_C(0xff)) + 1;

        metadata_put(&writer->directories, directory_header_encode(n, block, base));
        for (uint32_t i = 0; i < n; i++) {
                const Inode *inode = children[i]->inode;
                size_t name_size = strlen(children[i]->name);
                int16_t delta = (int64_t) inode->number - base;

                metadata_put(&writer->directories,
                             directory_entry_encode(inode->reference % METADATA_SIZE, delta,
                                                    inode_type(inode), name_size));
                metadata_append(&writer->directories, children[i]->name, name_size);
        }
}

/* Starts an indexed header after every 8 KiB, so that a lookup expands two blocks at most. */
static int add_listing(TableWriter *writer, const Inode *inode, IndexEntries *index, Listing *ret) {
        Node *const *children = inode->directory.children;
        const MetadataTable *table = &writer->directories;
        uint64_t next_index = table->position + METADATA_SIZE;

        *ret = (Listing){ .position = table->position, .first_index = index->n };
        for (uint32_t i = 0, n; i < inode->directory.n_children; i += n) {
                if (table->position >= next_index) {
                        if (array_append(index, (IndexEntry){ table->position, children[i]->name }) < 0)
                                return -ENOMEM;
                        next_index = table->position + METADATA_SIZE;
                }
                n = measure_run(children + i, inode->directory.n_children - i, next_index - table->position);
                add_run(writer, children + i, n);
        }
        ret->size = table->position - ret->position;
        ret->n_index = index->n - ret->first_index;
        return 0;
}

static int add_directory_inode(TableWriter *writer,
                               const Node *node,
                               const Listing *listing,
                               const IndexEntries *index,
                               Error *error) {
        /* The count has 16 bits, so a huge directory keeps only every so many entries of its index. */
        size_t step = listing->n_index / (UINT16_MAX + 1) + 1;
        InodeFields fields;
        int r;

        if (listing->size > LISTING_SIZE_MAX) {
                _cleanup_free_ char *path = node_path(node);

                return error_set(error, -EFBIG, "%s: its names pass the format's limit of 4 GiB a directory",
                                 path ?: node->name);
        }

        r = table_describe_inode(writer, node, &fields, error);
        if (r < 0)
                return r;

        /* An empty listing may lie past the table's last block, so it is said to be at the start. */
        fields.directory.listing =
                listing->size > 0 ? metadata_reference(&writer->directories, listing->position) : 0;
        fields.directory.listing_size = listing->size;
        fields.directory.parent = node->parent ? node->parent->inode->number : writer->order.n + 1;
        fields.directory.n_index = listing->n_index / step;

        node->inode->reference = writer->inodes.position;
        metadata_put(&writer->inodes, inode_encode(&fields));
        for (size_t i = step - 1; i < listing->n_index; i += step) {
                const IndexEntry *entry = &index->items[listing->first_index + i];
                uint32_t block = metadata_block_start(&writer->directories, entry->position);
                size_t name_size = strlen(entry->name);

                metadata_put(&writer->inodes,
                             directory_index_encode(entry->position - listing->position, block, name_size));
                metadata_append(&writer->inodes, entry->name, name_size);
        }
        return 0;
}

int table_add_directories(TableWriter *writer, const Node *const *nodes, size_t n_nodes, Error *error) {
        _cleanup_free_ Listing *listings = calloc(n_nodes, sizeof(*listings));
        _cleanup_array_ IndexEntries index = {};
        int r;

        if (!listings)
                return error_oom(error);

        for (size_t i = 0; i < n_nodes; i++)
                if (add_listing(writer, nodes[i]->inode, &index, &listings[i]) < 0)
                        return error_oom(error);

        for (size_t i = 0; i < n_nodes; i++) {
                r = add_directory_inode(writer, nodes[i], &listings[i], &index, error);
                if (r < 0)
                        return r;
        }
        return 0;
}
