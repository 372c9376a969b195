/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the parts of the table writer share. While it runs, an inode's `reference` is its position in the
 * uncompressed inode table. */

#include "base/hashmap.h"
#include "pack/tables/metadata.h"
#include "tree/tree.h"

/* A set of xattrs in the table of pairs. */
typedef struct StoredSet {
        uint64_t position;
        uint32_t n_pairs, size;
} StoredSet;

/* The distinct user or group ids, in the order of their first use. */
typedef struct IdList {
        ARRAY(uint32_t) ids;
        Hashmap indexes; /* by id; each plus 1 */
} IdList;

typedef struct TableWriter {
        const Dialect *dialect;
        Report *report;
        uint32_t block_size;
        MetadataTable inodes, directories, fragments, exports, ids, xattr_pairs, xattr_ids;

        /* A name for each inode, in the order of the table, which is also that of the numbers. A
         * directory comes after all that is below it. */
        ARRAY(const Node *) order;

        /* In 4.0 the first holds the groups too. */
        IdList users, groups;

        /* "Plus 1" leaves 0 to mean that there is none yet. */
        uint32_t *fragment_indexes; /* from the data area's numbering to the table's */

        uint32_t *xattr_indexes; /* by XattrSet.index; each plus 1 */
        ARRAY(StoredSet) xattr_sets;
        Hashmap value_positions; /* by the address of a value in the tree; each plus 1 */
} TableWriter;

InodeType inode_type(const Inode *inode);

/* Gives the indexes of an inode's user and group, adding them to the lists as needed. */
int table_add_owner(TableWriter *writer, const Node *node, InodeFields *fields, Error *error);

/* After the last inode: fills the id table of 4.0, or gives the plain array that came before it. */
void table_add_ids(TableWriter *writer);
int table_encode_old_ids(const TableWriter *writer, Buffer *ret);

/* Fills in what all types have, adding to the id and xattr tables as needed. */
int table_describe_inode(TableWriter *writer, const Node *node, InodeFields *ret, Error *error);

/* Adds any inode but a directory. */
int table_add_inode(TableWriter *writer, const Node *node, Error *error);

/* Adds the listings and inodes of the directory at `next` in the order and of some that follow it, and moves
 * `next` past them. */
int table_add_directories(TableWriter *writer, size_t *next, Error *error);

/* A set's index in the xattr id table, to which it is added on first use. */
int table_add_xattrs(TableWriter *writer, const XattrSet *set, uint32_t *ret, Error *error);

/* After the last set, so that no set has to wait for the blocks before it. */
void table_add_xattr_ids(TableWriter *writer);

/* After the tables are written. */
int table_report_statistics(const TableWriter *writer, const Superblock *superblock, Error *error);
