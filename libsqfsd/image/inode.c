/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads inodes, and checks what each refers to: its owner, its fragment, its xattrs and its sizes. */

#include <string.h>
#include <sys/stat.h>

#include "image/internal.h"

uint32_t image_inode_mode(const ImageInode *inode) {
        static const uint32_t types[] = {
                [INODE_DIRECTORY] = S_IFDIR,    [INODE_FILE] = S_IFREG,        [INODE_SYMLINK] = S_IFLNK,
                [INODE_BLOCK_DEVICE] = S_IFBLK, [INODE_CHAR_DEVICE] = S_IFCHR, [INODE_FIFO] = S_IFIFO,
                [INODE_SOCKET] = S_IFSOCK,
        };

        return types[inode->type] | inode->permissions;
}

static int resolve_owner(const Image *image, ImageInode *inode, Error *error) {
        uint32_t n_ids = image->info.super.n_ids, n_uids = n_ids, uid = inode->uid, gid = inode->gid;

        if (image->info.dialect.major < 4) {
                n_uids = image->header.n_uids;
                gid = gid == OLD_GID_IS_UID ? uid : n_uids + gid;
        }
        if (uid >= n_uids || gid >= n_ids)
                return error_damaged(error, "the inode's owner is not in the id table");

        inode->uid = image->ids[uid];
        inode->gid = image->ids[gid];
        return 0;
}

unsigned image_id_index(const Image *image, uint32_t id) {
        unsigned index = 0;

        while (index < image->info.super.n_ids && image->ids[index] != id)
                index++;
        return index;
}

static int finish_file(const Image *image, ImageInode *inode, Error *error) {
        const Superblock *super = &image->info.super;
        uint64_t n_blocks = inode->size >> image->header.block_log;
        uint32_t tail = inode->size & (super->block_size - 1);

        if (inode->size > INT64_MAX)
                return error_damaged(error, "the file's size is negative");

        if (inode->fragment == NO_FRAGMENT)
                n_blocks += tail > 0;
        else if (inode->fragment >= super->n_fragments)
                return error_damaged(error, "the file's fragment %" PRIu32 " is not in the fragment table",
                                     inode->fragment);
        else if (tail == 0)
                return error_damaged(error, "the file has a fragment but no tail to put in it");
        else if (inode->fragment_offset > super->block_size - tail)
                return error_damaged(error, "the file's tail runs past the end of its fragment block");

        /* A metadata block takes at least 3 bytes and lists at most 2048 blocks, so the size of the inode
         * table bounds that of a file. */
        uint64_t room = (image->info.layout.directories - image->info.layout.inodes) / 3 + 1;
        if (n_blocks > INT32_MAX || n_blocks / (METADATA_SIZE / sizeof(uint32_t)) > room)
                return error_damaged(
                        error, "a file of %" PRIu64 " bytes has more blocks than the inode table can list",
                        inode->size);

        inode->n_blocks = n_blocks;
        return 0;
}

static int finish_link(Image *image, ImageInode *inode, Error *error) {
        MetadataCursor at = inode->rest;
        uint8_t bytes[4];
        int r;

        if (inode->size == 0 || inode->size > LIMIT_SYMLINK)
                return error_damaged(error, "the link's target has %" PRIu64 " bytes, not 1 to %d",
                                     inode->size, LIMIT_SYMLINK);
        if (!inode->extended)
                return 0;

        r = metadata_read(image, TABLE_INODES, &at, NULL, inode->size, error);
        if (r >= 0)
                r = metadata_read(image, TABLE_INODES, &at, bytes, sizeof(bytes), error);
        if (r >= 0)
                inode->xattrs = image_number(image, bytes, sizeof(bytes));
        return r;
}

/* Version 2 stores no inode numbers, and times only for files and directories. */
static void fill_gaps_of_version_2(const Image *image, ImageInode *inode) {
        inode->number = number_from_reference(inode->reference);
        if (inode->type != INODE_FILE && inode->type != INODE_DIRECTORY)
                inode->mtime = image->info.super.mtime;
}

static int finish(Image *image, ImageInode *inode, Error *error) {
        int r;

        if (image->info.dialect.major == 2)
                fill_gaps_of_version_2(image, inode);
        else if (inode->number == 0 || inode->number > image->info.super.n_inodes)
                return error_damaged(error, "inode number %" PRIu32 " is not between 1 and %" PRIu32,
                                     inode->number, image->info.super.n_inodes);
        if (inode->permissions & S_IFMT)
                return error_damaged(error, "the inode's mode %#o has file type bits", inode->permissions);

        r = resolve_owner(image, inode, error);
        if (r >= 0 && inode->type == INODE_FILE)
                r = finish_file(image, inode, error);
        if (r >= 0 && inode->type == INODE_SYMLINK)
                r = finish_link(image, inode, error);
        if (r < 0)
                return r;

        if (inode->xattrs != NO_XATTRS && inode->xattrs >= image->info.n_xattr_sets)
                return error_damaged(error,
                                     "the inode's xattr index %" PRIu32 " is not in the xattr id table",
                                     inode->xattrs);
        return 0;
}

int image_inode(Image *image, uint64_t reference, ImageInode *ret, Error *error) {
        MetadataCursor at = metadata_cursor(image, TABLE_INODES, reference);
        const Dialect *dialect = &image->info.dialect;
        uint8_t bytes[RECORD_SIZE_MAX];
        ImageInode inode;
        int r;

        r = metadata_read(image, TABLE_INODES, &at, bytes, 2, error);
        if (r < 0)
                return r;

        unsigned type = decode_inode_type(dialect, bytes);
        size_t size = inode_record_size(dialect, type);
        if (size == 0)
                return error_damaged(error, "the inode has the unknown type %u", type);

        r = metadata_read(image, TABLE_INODES, &at, bytes + 2, size - 2, error);
        if (r < 0)
                return r;

        decode_inode(dialect, bytes, &inode);
        inode.reference = reference;
        inode.rest = at;

        r = finish(image, &inode, error);
        if (r < 0)
                return r;

        *ret = inode;
        return 0;
}

/* Skips what follows the fixed part of an inode: a block list, a link's target or a directory's index. */
static int find_end(Image *image, const ImageInode *inode, MetadataCursor *ret, Error *error) {
        IndexCursor index = INDEX_CURSOR(inode);
        int r;

        *ret = inode->rest;
        switch (inode->type) {
        case INODE_FILE:
                return metadata_read(image, TABLE_INODES, ret, NULL,
                                     (uint64_t) inode->n_blocks * sizeof(uint32_t), error);
        case INODE_SYMLINK:
                return metadata_read(image, TABLE_INODES, ret, NULL,
                                     inode->size + (inode->extended ? sizeof(inode->xattrs) : 0), error);
        case INODE_DIRECTORY:
                do
                        r = directory_index_next(image, &index, error);
                while (r > 0);
                *ret = index.at;
                return r;
        default:
                return 0;
        }
}

int image_inode_after(Image *image, const ImageInode *inode, ImageInode *ret, Error *error) {
        const ImageTable *table = &image->tables[TABLE_INODES];
        MetadataCursor end;

        int r = find_end(image, inode, &end, error);
        if (r < 0 || end.block == table->end)
                return r;
        return image_inode(image, (end.block - table->start) << 16 | end.offset, ret, error) ?: 1;
}

bool image_next_content(Image *image, ImageInode *inode) {
        const unsigned skipped_max = 256;

        for (unsigned i = 0; i <= skipped_max && image_inode_after(image, inode, inode, NULL) > 0; i++)
                if (inode->type == INODE_FILE && inode->size > 0)
                        return true;
        return false;
}

int image_read_link(Image *image, const ImageInode *link, char ret[LIMIT_SYMLINK + 1], Error *error) {
        MetadataCursor at = link->rest;
        int r;

        if (link->type != INODE_SYMLINK)
                return error_set(error, -EINVAL, "not a symbolic link");

        r = metadata_read(image, TABLE_INODES, &at, ret, link->size, error);
        if (r < 0)
                return r;
        if (memchr(ret, 0, link->size))
                return error_damaged(error, "the link's target holds a NUL byte");

        ret[link->size] = 0;
        return 0;
}
