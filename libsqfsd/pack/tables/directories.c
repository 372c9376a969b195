/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Adds the directories: for each a listing in the directory table, and an inode in the inode table.
 *
 * A listing is the directory's entries, sorted by name, with a header before every so many. A header has
 * the stored offset of the one metadata block in which the inodes of all its entries start. The inode of a
 * long listing also has an index of some headers, so that a lookup need not read it from the start.
 *
 * The problem. The two tables refer to each other by compressed offsets: a listing to its children's inodes,
 * and a directory's inode to its listing. Waiting for the codec at each directory would leave the workers
 * idle.
 *
 * The method. Where a block starts depends only on the blocks before it, and not on what is in it. So the
 * directories whose inodes start in the same block, about 250 at 32 bytes each, form a group. First all
 * their listings are added, while their inodes are only given their positions. A child in the same group is
 * then in a block whose start is known. Once the listings are compressed, side by side, the inodes are
 * added. So there are two waits for each group.
 *
 * Invariant: a directory comes after all that is below it, so each child has its position by then.
 *
 * Groups of whole levels of the tree would be larger. But Linux caches only eight metadata blocks, and du on
 * such an xz image took twice as long as with the directories in the order of a walk. */

#include <string.h>

#include "pack/tables/writer.h"

typedef struct ListingIndexEntry {
        uint64_t position; /* of a header */
        const char *name;  /* the first under it */
} ListingIndexEntry;

typedef ARRAY(ListingIndexEntry) ListingIndexEntries;

typedef struct StoredListing {
        uint64_t position, size;     /* in the uncompressed directory table */
        size_t first_index, n_index; /* in the group's index entries */
} StoredListing;

typedef struct PendingDirectory {
        InodeFields fields;
        StoredListing listing;
} PendingDirectory;

/* Directories whose listings have been added, and whose inodes have only been given their place. */
typedef struct DirectoryGroup {
        ARRAY(PendingDirectory) directories;
        ListingIndexEntries index;
        uint64_t inodes_end; /* where the inode table will end once these are in it */
} DirectoryGroup;

static void group_done(DirectoryGroup *group) {
        array_done(&group->directories);
        array_done(&group->index);
}

/* How many children from the first on can share a header. They also end once they have filled `room` bytes.
 */
static uint32_t
count_under_header(const TableWriter *writer, Node *const *children, uint32_t n_children, uint64_t room) {
        const Inode *first = children[0]->inode;
        size_t entry_size = record_sizes(writer->dialect)->listing_entry;
        uint64_t size = 0;
        uint32_t n = 0;

        for (; n < MIN(n_children, DIRECTORY_HEADER_ENTRIES) && size < room; n++) {
                const Inode *inode = children[n]->inode;

                /* Numbers follow the table's order, so within one block their differences fit 16 bits. */
                if (inode->reference / METADATA_SIZE != first->reference / METADATA_SIZE)
                        break;
                size += entry_size + strlen(children[n]->name);
        }
        return n;
}

static void add_header_and_entries(TableWriter *writer, Node *const *children, uint32_t n) {
        const Inode *first = children[0]->inode;
        uint32_t block = metadata_block_start(&writer->inodes, first->reference);

        /* Entries hold their inode numbers relative to the header's. Any number nearby will do as that base.
         * A round one makes headers repeat, which compresses. */
        uint32_t base = (first->number & ~UINT32_C(0xff)) + 1;

        metadata_put(&writer->directories, directory_header_encode(writer->dialect, n, block, base));
        for (uint32_t i = 0; i < n; i++) {
                const Inode *inode = children[i]->inode;
                size_t name_size = strlen(children[i]->name);
                int16_t delta = (int64_t) inode->number - base;

                metadata_put(&writer->directories,
                             directory_entry_encode(writer->dialect, inode->reference % METADATA_SIZE, delta,
                                                    inode_type(inode), name_size));
                metadata_append(&writer->directories, children[i]->name, name_size);
        }
}

/* Starts an indexed header after every 8 KiB, so that a lookup expands two blocks at most. */
static int
add_listing(TableWriter *writer, const Inode *inode, ListingIndexEntries *index, StoredListing *ret) {
        Node *const *children = inode->directory.children;
        const MetadataTable *table = &writer->directories;
        uint64_t next_index = table->position + METADATA_SIZE;

        *ret = (StoredListing){ .position = table->position, .first_index = index->n };
        for (uint32_t i = 0, n; i < inode->directory.n_children; i += n) {
                if (table->position >= next_index) {
                        if (array_append(index, (ListingIndexEntry){ table->position, children[i]->name }) <
                            0)
                                return -ENOMEM;
                        next_index = table->position + METADATA_SIZE;
                }
                n = count_under_header(writer, children + i, inode->directory.n_children - i,
                                       next_index - table->position);
                add_header_and_entries(writer, children + i, n);
        }
        ret->size = table->position - ret->position;
        ret->n_index = index->n - ret->first_index;
        return 0;
}

/* The count has 16 bits, so a huge directory keeps only every so many entries of its index. */
static void thin_index(ListingIndexEntries *index, StoredListing *listing) {
        size_t step = listing->n_index / (UINT16_MAX + 1) + 1;

        listing->n_index /= step;
        for (size_t i = 0; i < listing->n_index; i++)
                index->items[listing->first_index + i] =
                        index->items[listing->first_index + (i + 1) * step - 1];
        index->n = listing->first_index + listing->n_index;
}

static int add_to_group(TableWriter *writer, DirectoryGroup *group, const Node *node, Error *error) {
        InodeFields fields;
        StoredListing listing;
        int r;

        if (add_listing(writer, node->inode, &group->index, &listing) < 0)
                return error_oom(error);
        if (listing.size > listing_size_max(writer->dialect))
                return node_error_prefix(node,
                                         error_set(error, -EFBIG, "its names pass the format's limit of %s",
                                                   writer->dialect->major == 4 ? "4 GiB" : "128 MiB"),
                                         error);
        thin_index(&group->index, &listing);

        r = table_describe_inode(writer, node, &fields, error);
        if (r < 0)
                return r;
        fields.directory.listing_size = listing.size;
        fields.directory.parent = node->parent ? node->parent->inode->number : writer->order.n + 1;
        fields.directory.n_index = listing.n_index;

        node->inode->reference = group->inodes_end;
        group->inodes_end += inode_encode(writer->dialect, &fields).size;
        for (size_t i = listing.first_index; i < group->index.n; i++)
                group->inodes_end +=
                        record_sizes(writer->dialect)->listing_index + strlen(group->index.items[i].name);

        return array_append(&group->directories, (PendingDirectory){ fields, listing }) < 0
                       ? error_oom(error)
                       : 0;
}

static void
add_directory_inode(TableWriter *writer, PendingDirectory *directory, const ListingIndexEntries *index) {
        const StoredListing *listing = &directory->listing;

        /* An empty listing may lie past the table's last block, so it is said to be at the start. */
        directory->fields.directory.listing =
                listing->size > 0 ? metadata_reference(&writer->directories, listing->position) : 0;
        metadata_put(&writer->inodes, inode_encode(writer->dialect, &directory->fields));

        for (size_t i = 0; i < listing->n_index; i++) {
                const ListingIndexEntry *entry = &index->items[listing->first_index + i];
                uint32_t block = metadata_block_start(&writer->directories, entry->position);
                size_t name_size = strlen(entry->name);

                metadata_put(&writer->inodes,
                             directory_index_encode(writer->dialect, entry->position - listing->position,
                                                    block, name_size));
                metadata_append(&writer->inodes, entry->name, name_size);
        }
}

int table_add_directories(TableWriter *writer, size_t *next, Error *error) {
        _cleanup_(group_done) DirectoryGroup group = { .inodes_end = writer->inodes.position };

        do {
                int r = add_to_group(writer, &group, writer->order.items[(*next)++], error);
                if (r < 0)
                        return r;
        } while (group.inodes_end / METADATA_SIZE == writer->inodes.position / METADATA_SIZE &&
                 *next < writer->order.n && S_ISDIR(writer->order.items[*next]->inode->mode));

        for (size_t i = 0; i < group.directories.n; i++)
                add_directory_inode(writer, &group.directories.items[i], &group.index);
        return 0;
}
