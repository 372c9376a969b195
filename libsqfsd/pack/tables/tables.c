/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes all that follows the data area: the tables of inodes, directories, fragments, exports, ids and
 * xattrs. Linux demands that order, without a gap.
 *
 * The inodes are numbered first, and then added in the order of their numbers. The other tables fill as
 * inodes refer to them. All are compressed as they grow (metadata.h), and wait in memory until the sizes of
 * those before them are known. Only the inode table is written as it grows: it comes first, and with a word
 * for each block of each file, holes included, it can be far larger than the tree in memory. */

#include "pack/tables/tables.h"
#include "pack/tables/writer.h"

typedef struct TableOutput {
        const IoFile *image;
        const Dialect *dialect;
        uint64_t position;
} TableOutput;

static void id_list_done(IdList *list) {
        array_done(&list->ids);
        hashmap_done(&list->indexes);
}

static void table_writer_done(TableWriter *writer) {
        metadata_table_done(&writer->inodes);
        metadata_table_done(&writer->directories);
        metadata_table_done(&writer->fragments);
        metadata_table_done(&writer->exports);
        metadata_table_done(&writer->ids);
        metadata_table_done(&writer->xattr_pairs);
        metadata_table_done(&writer->xattr_ids);
        array_done(&writer->order);
        array_done(&writer->xattr_sets);

        id_list_done(&writer->users);
        id_list_done(&writer->groups);
        hashmap_done(&writer->value_positions);
        free(writer->fragment_indexes);
        free(writer->xattr_indexes);
}

static int number_inode(TableWriter *writer, const Node *node) {
        node->inode->number = writer->order.n + 1;
        return array_append(&writer->order, node);
}

/* In the order of a walk, which is how an image is most often read. */
static int number_leaves(TableWriter *writer, const Inode *directory) {
        Node *const *children = directory->directory.children;

        for (uint32_t i = 0; i < directory->directory.n_children; i++) {
                const Inode *inode = children[i]->inode;

                if (S_ISDIR(inode->mode) ? number_leaves(writer, inode) < 0
                                         : inode->number == 0 && number_inode(writer, children[i]) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int number_directories(TableWriter *writer, const Node *node) {
        Node *const *children = node->inode->directory.children;

        for (uint32_t i = 0; i < node->inode->directory.n_children; i++)
                if (S_ISDIR(children[i]->inode->mode) && number_directories(writer, children[i]) < 0)
                        return -ENOMEM;
        return number_inode(writer, node);
}

/* Keeps a directory's children together, so that its listing needs the fewest headers. */
static int number_siblings(TableWriter *writer, const Inode *directory) {
        Node *const *children = directory->directory.children;

        for (uint32_t i = 0; i < directory->directory.n_children; i++)
                if (S_ISDIR(children[i]->inode->mode) && number_siblings(writer, children[i]->inode) < 0)
                        return -ENOMEM;
        for (uint32_t i = 0; i < directory->directory.n_children; i++)
                if (children[i]->inode->number == 0 && number_inode(writer, children[i]) < 0)
                        return -ENOMEM;
        return 0;
}

/* A listing needs the stored offsets of its children's inodes, and so has to wait for their blocks to be
 * compressed. With all directories last, the other inodes keep the workers busy without such a wait. In an
 * uncompressed table nothing waits, and the order with the shortest listings is used. */
static int number_inodes(TableWriter *writer, const Node *root) {
        if (writer->inodes.uncompressed)
                return number_siblings(writer, root->inode) < 0 ? -ENOMEM : number_inode(writer, root);
        return number_leaves(writer, root->inode) < 0 ? -ENOMEM : number_directories(writer, root);
}

/* Lists only the blocks that a file refers to: unsquashfs refuses more fragments than inodes, which a tar
 * that replaces its own entries could otherwise bring about. */
static uint32_t add_fragments(TableWriter *writer, const FragmentEntry *fragments, uint32_t n_fragments) {
        uint32_t n_used = 0;

        for (size_t i = 0; i < writer->order.n; i++) {
                const Inode *inode = writer->order.items[i]->inode;

                if (S_ISREG(inode->mode) && inode->file.size > 0 &&
                    inode->file.location.fragment != NO_FRAGMENT) {
                        assert(inode->file.location.fragment < n_fragments);
                        writer->fragment_indexes[inode->file.location.fragment] = true;
                }
        }

        for (uint32_t i = 0; i < n_fragments; i++)
                if (writer->fragment_indexes[i]) {
                        writer->fragment_indexes[i] = n_used++;
                        metadata_put(&writer->fragments,
                                     fragment_entry_encode(writer->dialect, &fragments[i]));
                }
        metadata_close(&writer->fragments);
        return n_used;
}

static int add_inodes(TableWriter *writer, Error *error) {
        for (size_t next = 0; next < writer->order.n;) {
                const Node *node = writer->order.items[next];
                int r;

                if (S_ISDIR(node->inode->mode))
                        r = table_add_directories(writer, &next, error);
                else {
                        r = table_add_inode(writer, node, error);
                        next++;
                }
                if (r < 0)
                        return r;
        }

        /* 7-Zip looks for the root's listing even if it is empty, and needs a block to find it in. */
        if (writer->directories.position == 0)
                metadata_put(&writer->directories, u32_encode(writer->dialect, 0));

        if (writer->dialect->major == 4)
                table_add_ids(writer);
        table_add_xattr_ids(writer);
        metadata_close(&writer->inodes);
        metadata_close(&writer->directories);
        metadata_close(&writer->ids);
        metadata_close(&writer->xattr_pairs);
        metadata_close(&writer->xattr_ids);
        return 0;
}

static void add_exports(TableWriter *writer) {
        for (size_t i = 0; i < writer->order.n; i++) {
                uint64_t position = writer->order.items[i]->inode->reference;

                metadata_put(&writer->exports,
                             u64_encode(writer->dialect, metadata_reference(&writer->inodes, position)));
        }
        metadata_close(&writer->exports);
}

static int write_buffer(TableOutput *output, const Buffer *buffer, Error *error) {
        uint64_t position = output->position;

        output->position += buffer->n;
        return buffer->n > 0 ? io_write(output->image, position, buffer->items, buffer->n, error) : 0;
}

/* Writes a table's blocks, an optional header and the index of the blocks. The superblock points past the
 * blocks, at `ret_offset`. */
static int
write_indexed(TableOutput *output, MetadataTable *table, Record header, uint64_t *ret_offset, Error *error) {
        uint64_t start = output->position;

        *ret_offset = start + table->stored.n;
        if (header.size > 0 && buffer_append(&table->stored, header.bytes, header.size) < 0)
                return error_oom(error);

        for (uint64_t position = 0; position < table->position; position += METADATA_SIZE) {
                Record entry = u64_encode(output->dialect, start + metadata_block_start(table, position));

                if (buffer_append(&table->stored, entry.bytes, entry.size) < 0)
                        return error_oom(error);
        }
        return write_buffer(output, &table->stored, error);
}

static int write_xattrs(TableWriter *writer, TableOutput *output, uint64_t *ret_offset, Error *error) {
        Record header = xattr_table_encode(writer->dialect, output->position, writer->xattr_sets.n);
        int r;

        r = write_buffer(output, &writer->xattr_pairs.stored, error);
        if (r < 0)
                return r;
        return write_indexed(output, &writer->xattr_ids, header, ret_offset, error);
}

static int write_ids(TableWriter *writer, TableOutput *output, ImageHeader *header, Error *error) {
        _cleanup_array_ Buffer ids = {};

        header->super.n_ids = writer->users.ids.n + writer->groups.ids.n;
        if (writer->dialect->major == 4)
                return write_indexed(output, &writer->ids, (Record){}, &header->super.id_table, error);

        header->n_uids = writer->users.ids.n;
        header->super.id_table = output->position;

        /* unsquashfs refuses a position for an array that is empty. */
        header->gid_table =
                writer->groups.ids.n > 0 ? output->position + header->n_uids * sizeof(uint32_t) : 0;
        return table_encode_old_ids(writer, &ids) < 0 ? error_oom(error) : write_buffer(output, &ids, error);
}

static int write_tables(TableWriter *writer, TableOutput *output, ImageHeader *header, Error *error) {
        Superblock *superblock = &header->super;
        int r;

        superblock->export_table = superblock->xattr_table = NO_TABLE;
        superblock->inode_table = output->position;
        output->position += writer->inodes.n_written;
        r = write_buffer(output, &writer->inodes.stored, error);

        superblock->directory_table = output->position;
        if (r >= 0)
                r = write_buffer(output, &writer->directories.stored, error);

        /* Even without fragments this offset is set: other readers take it for the end of the listings. */
        if (r >= 0)
                r = write_indexed(output, &writer->fragments, (Record){}, &superblock->fragment_table,
                                  error);
        if (r >= 0 && writer->exports.position > 0)
                r = write_indexed(output, &writer->exports, (Record){}, &superblock->export_table, error);
        if (r >= 0)
                r = write_ids(writer, output, header, error);
        if (r >= 0 && writer->xattr_sets.n > 0)
                r = write_xattrs(writer, output, &superblock->xattr_table, error);

        superblock->bytes_used = output->position;
        return r;
}

static void add_figures(const TableWriter *writer, Report *report) {
        uint64_t n_files = 0, n_directories = 0;

        for (size_t i = 0; i < writer->order.n; i++) {
                n_files += S_ISREG(writer->order.items[i]->inode->mode);
                n_directories += S_ISDIR(writer->order.items[i]->inode->mode);
        }

        report_add_figure(report, "inodes", writer->order.n);
        report_add_figure(report, "files", n_files);
        report_add_figure(report, "directories", n_directories);
}

int tables_write(Tree *tree,
                 const FragmentEntry *fragments,
                 uint32_t n_fragments,
                 uint64_t position,
                 const PackSettings *settings,
                 const PackContext *context,
                 ImageHeader *header,
                 Error *error) {
        Superblock *superblock = &header->super;
        _cleanup_(metadata_queue_freep) MetadataQueue *queue = NULL;
        const Node *root = tree_root(tree);
        int r;

        if (metadata_queue_new(settings, context, &queue) < 0)
                return error_oom(error);

        _cleanup_(table_writer_done) TableWriter writer = {
                .dialect = &settings->dialect,
                .report = context->report,
                .block_size = settings->codec.block_size,
                .inodes = metadata_table(queue, SUPER_UNCOMPRESSED_INODES),
                .directories = metadata_table(queue, SUPER_UNCOMPRESSED_INODES),
                .fragments = metadata_table(queue, SUPER_UNCOMPRESSED_FRAGMENTS),
                .exports = metadata_table(queue, SUPER_UNCOMPRESSED_INODES),
                .ids = metadata_table(queue, SUPER_UNCOMPRESSED_INODES | SUPER_UNCOMPRESSED_IDS),
                .xattr_pairs = metadata_table(queue, SUPER_UNCOMPRESSED_XATTRS),
                .xattr_ids = metadata_table(queue, SUPER_UNCOMPRESSED_XATTRS),
                .fragment_indexes = calloc((size_t) n_fragments + 1, sizeof(uint32_t)),
                .xattr_indexes = calloc((size_t) tree_n_xattr_sets(tree) + 1, sizeof(uint32_t)),
        };
        if (!writer.fragment_indexes || !writer.xattr_indexes || number_inodes(&writer, root) < 0)
                return error_oom(error);

        writer.inodes.start = position;
        superblock->n_fragments = add_fragments(&writer, fragments, n_fragments);
        r = add_inodes(&writer, error);
        if (r < 0)
                return r;
        if (settings->flags & SUPER_EXPORTABLE)
                add_exports(&writer);
        r = metadata_finish(queue, error);
        if (r < 0)
                return r;

        superblock->n_inodes = writer.order.n;
        superblock->root_inode = metadata_reference(&writer.inodes, root->inode->reference);
        add_figures(&writer, context->report);
        r = write_tables(&writer, &(TableOutput){ context->image, writer.dialect, position }, header, error);
        return r >= 0 && settings->statistics ? table_report_statistics(&writer, superblock, error) : r;
}
