/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <endian.h>
#include <string.h>

#include "pack/data/area.h"
#include "pack/tables/writer.h"

InodeType inode_type(const Inode *inode) {
        return inode_type_of_mode(inode->mode);
}

static int drop_xattrs(TableWriter *writer, const Node *node, Error *error) {
        _cleanup_free_ char *path = node_path(node);

        return report_warn(writer->report, "xattrs-dropped", "SquashFS 3 cannot store extended attributes",
                           path ?: node->name, error);
}

static int check_device(const TableWriter *writer, const Node *node, Error *error) {
        uint32_t major = node->inode->device.major, minor = node->inode->device.minor;

        if (writer->dialect->major == 4 || MAX(major, minor) <= OLD_DEVICE_NUMBER_MAX)
                return 0;

        int r = error_set(error, -EOVERFLOW,
                          "SquashFS 3 cannot store the device %" PRIu32 ":%" PRIu32
                          "; its numbers end at %u",
                          major, minor, OLD_DEVICE_NUMBER_MAX);
        return node_error_prefix(node, r, error);
}

int table_describe_inode(TableWriter *writer, const Node *node, InodeFields *ret, Error *error) {
        const Inode *inode = node->inode;
        int r;

        *ret = (InodeFields){
                .type = inode_type(inode),
                .permissions = inode->mode & ALLPERMS,
                .mtime = inode->mtime,
                .number = inode->number,
                .n_links = inode->n_links,
                .xattrs = NO_XATTRS,
        };

        r = table_add_owner(writer, node, ret, error);
        if (r < 0 || !inode->xattrs)
                return r;
        if (writer->dialect->major < 4)
                return drop_xattrs(writer, node, error);
        return table_add_xattrs(writer, inode->xattrs, &ret->xattrs, error);
}

/* Stays below the size, as in mksquashfs: archivers take a file that occupies no block for an empty one. */
static uint64_t count_sparse_bytes(const Inode *inode, uint64_t n_blocks, uint32_t block_size) {
        const uint32_t *word = inode->file.location.words;
        uint64_t sparse = 0;

        for (uint64_t i = 0; i < n_blocks; i += word_n_blocks(*word++))
                if (word_is_hole(*word))
                        sparse += MIN((uint64_t) word_n_blocks(*word) * block_size,
                                      inode->file.size - i * block_size);
        return MIN(sparse, inode->file.size - 1);
}

static void add_block_list(TableWriter *writer, const uint32_t *word, uint64_t n_blocks) {
        MetadataTable *table = &writer->inodes;
        bool big_endian = writer->dialect->big_endian;

        for (uint64_t i = 0; i < n_blocks; i += word_n_blocks(*word++))
                if (word_is_hole(*word))
                        metadata_append_zeros(table, word_n_blocks(*word) * sizeof(uint32_t));
                else
                        metadata_append(table, &(uint32_t){ big_endian ? htobe32(*word) : htole32(*word) },
                                        sizeof(uint32_t));
}

static void add_file(TableWriter *writer, const Inode *inode, InodeFields *fields) {
        const Location *location = &inode->file.location;
        uint64_t size = inode->file.size;
        bool has_fragment = size > 0 && location->fragment != NO_FRAGMENT;
        uint64_t n_blocks = file_n_blocks(inode, writer->block_size);

        /* Fields that mean nothing are zero, which compresses best. */
        fields->file.size = size;
        fields->file.start = n_blocks > 0 ? location->start : 0;
        fields->file.sparse = count_sparse_bytes(inode, n_blocks, writer->block_size);
        fields->file.fragment = has_fragment ? writer->fragment_indexes[location->fragment] : NO_FRAGMENT;
        fields->file.fragment_offset = has_fragment ? location->fragment_offset : 0;

        metadata_put(&writer->inodes, inode_encode(writer->dialect, fields));
        add_block_list(writer, location->words, n_blocks);
}

static void add_symlink(TableWriter *writer, const Inode *inode, InodeFields *fields) {
        fields->target_size = strlen(inode->target);
        metadata_put(&writer->inodes, inode_encode(writer->dialect, fields));
        metadata_append(&writer->inodes, inode->target, fields->target_size);
        if (fields->xattrs != NO_XATTRS)
                metadata_put(&writer->inodes, u32_encode(writer->dialect, fields->xattrs));
}

int table_add_inode(TableWriter *writer, const Node *node, Error *error) {
        Inode *inode = node->inode;
        InodeFields fields;
        int r;

        r = table_describe_inode(writer, node, &fields, error);
        if (r >= 0 && (S_ISBLK(inode->mode) || S_ISCHR(inode->mode)))
                r = check_device(writer, node, error);
        if (r < 0)
                return r;

        inode->reference = writer->inodes.position;
        if (fields.type == INODE_FILE)
                add_file(writer, inode, &fields);
        else if (fields.type == INODE_SYMLINK)
                add_symlink(writer, inode, &fields);
        else {
                fields.device.major = inode->device.major;
                fields.device.minor = inode->device.minor;
                metadata_put(&writer->inodes, inode_encode(writer->dialect, &fields));
        }
        return 0;
}
