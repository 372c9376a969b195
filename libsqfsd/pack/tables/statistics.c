/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The figures of the "statistics" option, from which a front end prints its original's summary. */

#include <stdio.h>

#include "pack/tables/writer.h"

#define USED_AS_UID 1
#define USED_AS_GID 2

static void count_inodes(const TableWriter *writer, uint8_t *id_uses) {
        uint64_t n_by_type[(S_IFMT >> 12) + 1] = {}, n_blocks = 0, n_bytes = 0, n_empty = 0, n_links = 0;

        for (size_t i = 0; i < writer->order.n; i++) {
                const Inode *inode = writer->order.items[i]->inode;

                n_by_type[inode->mode >> 12]++;
                if (S_ISREG(inode->mode)) {
                        n_blocks += DIV_ROUND_UP(inode->file.size, writer->block_size);
                        n_bytes += inode->file.size;
                        n_empty += inode->file.size == 0;
                }
                if (!S_ISDIR(inode->mode))
                        n_links += inode->n_links - 1;
                id_uses[hashmap_get(&writer->users.indexes, inode->uid)] |= USED_AS_UID;
                id_uses[hashmap_get(&writer->users.indexes, inode->gid)] |= USED_AS_GID;
        }

        report_add_figure(writer->report, "symlinks", n_by_type[S_IFLNK >> 12]);
        report_add_figure(writer->report, "devices", n_by_type[S_IFBLK >> 12] + n_by_type[S_IFCHR >> 12]);
        report_add_figure(writer->report, "fifos", n_by_type[S_IFIFO >> 12]);
        report_add_figure(writer->report, "sockets", n_by_type[S_IFSOCK >> 12]);
        report_add_figure(writer->report, "hard_links", n_links);
        report_add_figure(writer->report, "empty_files", n_empty);
        report_add_figure(writer->report, "file_blocks", n_blocks);
        report_add_figure(writer->report, "file_content_bytes", n_bytes);
}

static int list_ids(const TableWriter *writer, const uint8_t *id_uses, unsigned use, Error *error) {
        char text[sizeof("4294967295")];
        int r = 0;

        for (size_t i = 0; r >= 0 && i < writer->users.ids.n; i++)
                if (id_uses[i + 1] & use) {
                        (void) snprintf(text, sizeof(text), "%" PRIu32, writer->users.ids.items[i]);
                        report_add_figure(writer->report, use == USED_AS_UID ? "uids" : "gids", 1);
                        r = report_add_detail(writer->report, use == USED_AS_UID ? "uid" : "gid", text,
                                              error);
                }
        return r;
}

int table_report_statistics(const TableWriter *writer, const Superblock *superblock, Error *error) {
        Report *report = writer->report;

        /* By index plus 1, as the list has them. */
        _cleanup_free_ uint8_t *id_uses = calloc(writer->users.ids.n + 1, 1);
        if (!id_uses)
                return error_oom(error);

        report_add_figure(report, "used_bytes", superblock->bytes_used);
        report_add_figure(report, "superblock_flags", superblock->flags);
        report_add_figure(report, "compressor_id", superblock->codec_id);
        report_add_figure(report, "block_size", superblock->block_size);
        report_add_figure(report, "fragments", superblock->n_fragments);
        report_add_figure(report, "ids", superblock->n_ids);
        report_add_figure(report, "inode_table_bytes",
                          superblock->directory_table - superblock->inode_table);
        report_add_figure(report, "inode_table_expanded_bytes", writer->inodes.position);
        report_add_figure(report, "directory_table_bytes", writer->directories.stored.n);
        report_add_figure(report, "directory_table_expanded_bytes", writer->directories.position);
        report_add_figure(report, "xattr_table_bytes", writer->xattr_pairs.stored.n);
        report_add_figure(report, "xattr_table_expanded_bytes", writer->xattr_pairs.position);

        count_inodes(writer, id_uses);
        return list_ids(writer, id_uses, USED_AS_UID, error)
                       ?: list_ids(writer, id_uses, USED_AS_GID, error);
}
