/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A listing holds the stored offsets of its children's inodes, and a directory's inode that of its listing.
 * But where a block starts does not depend on what is in it. So the directories whose inodes share a block,
 * about 250, form a wave: their listings are compressed together, and then that one block.
 *
 * Waves of whole levels would be wider, but Linux keeps only eight metadata blocks, and takes twice as long
 * to walk a tree that is not stored in the order of the walk. */

#include <string.h>

#include "pack/tables/writer.h"

#define ENTRY_SIZE 8
#define INDEX_ENTRY_SIZE 12
#define LISTING_SIZE_MAX (UINT32_MAX - DOT_ENTRIES_SIZE)

typedef struct IndexEntry {
        uint64_t position; /* of a header */
        const char *name;  /* the first under it */
} IndexEntry;

typedef ARRAY(IndexEntry) IndexEntries;

typedef struct Listing {
        uint64_t position, size;
        size_t first_index, n_index;
} Listing;

typedef struct Directory {
        InodeFields fields;
        Listing listing;
} Directory;

/* Directories whose listings have been added, and whose inodes have only been given their place. */
typedef struct Wave {
        ARRAY(Directory) directories;
        IndexEntries index;
        uint64_t inodes_end;
} Wave;

static void wave_done(Wave *wave) {
        array_done(&wave->directories);
        array_done(&wave->index);
}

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

/* The count has 16 bits, so a huge directory keeps only every so many entries of its index. */
static void thin_index(IndexEntries *index, Listing *listing) {
        size_t step = listing->n_index / (UINT16_MAX + 1) + 1;

        listing->n_index /= step;
        for (size_t i = 0; i < listing->n_index; i++)
                index->items[listing->first_index + i] =
                        index->items[listing->first_index + (i + 1) * step - 1];
        index->n = listing->first_index + listing->n_index;
}

static int join_wave(TableWriter *writer, Wave *wave, const Node *node, Error *error) {
        InodeFields fields;
        Listing listing;
        int r;

        if (add_listing(writer, node->inode, &wave->index, &listing) < 0)
                return error_oom(error);
        if (listing.size > LISTING_SIZE_MAX)
                return node_error_prefix(
                        node, error_set(error, -EFBIG, "its names pass the format's limit of 4 GiB"), error);
        thin_index(&wave->index, &listing);

        r = table_describe_inode(writer, node, &fields, error);
        if (r < 0)
                return r;
        fields.directory.listing_size = listing.size;
        fields.directory.parent = node->parent ? node->parent->inode->number : writer->order.n + 1;
        fields.directory.n_index = listing.n_index;

        node->inode->reference = wave->inodes_end;
        wave->inodes_end += inode_encode(&fields).size;
        for (size_t i = listing.first_index; i < wave->index.n; i++)
                wave->inodes_end += INDEX_ENTRY_SIZE + strlen(wave->index.items[i].name);

        return array_append(&wave->directories, (Directory){ fields, listing }) < 0 ? error_oom(error) : 0;
}

static void add_directory_inode(TableWriter *writer, Directory *directory, const IndexEntries *index) {
        const Listing *listing = &directory->listing;

        /* An empty listing may lie past the table's last block, so it is said to be at the start. */
        directory->fields.directory.listing =
                listing->size > 0 ? metadata_reference(&writer->directories, listing->position) : 0;
        metadata_put(&writer->inodes, inode_encode(&directory->fields));

        for (size_t i = 0; i < listing->n_index; i++) {
                const IndexEntry *entry = &index->items[listing->first_index + i];
                uint32_t block = metadata_block_start(&writer->directories, entry->position);
                size_t name_size = strlen(entry->name);

                metadata_put(&writer->inodes,
                             directory_index_encode(entry->position - listing->position, block, name_size));
                metadata_append(&writer->inodes, entry->name, name_size);
        }
}

int table_add_directories(TableWriter *writer, size_t *next, Error *error) {
        _cleanup_(wave_done) Wave wave = { .inodes_end = writer->inodes.position };

        do {
                int r = join_wave(writer, &wave, writer->order.items[(*next)++], error);
                if (r < 0)
                        return r;
        } while (wave.inodes_end / METADATA_SIZE == writer->inodes.position / METADATA_SIZE &&
                 *next < writer->order.n && S_ISDIR(writer->order.items[*next]->inode->mode));

        for (size_t i = 0; i < wave.directories.n; i++)
                add_directory_inode(writer, &wave.directories.items[i], &wave.index);
        return 0;
}
