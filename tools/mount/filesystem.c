/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The cost of a FUSE mount is its round trips, so this file avoids them. An image never changes: the kernel
 * may cache every answer for good, gets attributes along with each listing, and opens files without asking.
 * Reading a small file is then one request, or none if it was read ahead.
 *
 * A FUSE node id is derived from the inode's reference, so there is no table of nodes to keep. */

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "common/print.h"
#include "mount/filesystem.h"

#define FOREVER 1e9 /* seconds */

Filesystem filesystem;

static const Fuse *const fuse = &filesystem.fuse;

/* Programs get EIO for whatever is wrong with the image; the cause goes to standard error. */
static void reply_failure(fuse_req_t request, int code, const Error *error) {
        print_warning("%s: %s", filesystem.name, sqfsd_error_message(error));
        fuse->fuse_reply_err(request, code == -ENOMEM ? ENOMEM : EIO);
}

static fuse_ino_t node_id(const ImageInode *inode) {
        if (inode->reference == filesystem.root.reference)
                return FUSE_ROOT_ID;
        return inode->reference + FUSE_ROOT_ID + 1;
}

static int node_inode(fuse_ino_t id, ImageInode *ret, Error *error) {
        if (filesystem.timeout_sec > 0)
                filesystem.n_requests++;
        if (id != FUSE_ROOT_ID)
                return image_inode(filesystem.image, id - FUSE_ROOT_ID - 1, ret, error);

        *ret = filesystem.root;
        return 0;
}

static struct stat inode_stat(const ImageInode *inode) {
        return (struct stat){
                .st_ino = inode->number,
                .st_mode = image_inode_mode(inode),
                .st_nlink = inode->n_links,
                .st_uid = filesystem.uid < 0 ? inode->uid : filesystem.uid,
                .st_gid = filesystem.gid < 0 ? inode->gid : filesystem.gid,
                .st_rdev = makedev(inode->device_major, inode->device_minor),
                .st_size = inode->size,
                .st_blksize = image_info(filesystem.image)->super.block_size,
                .st_blocks = DIV_ROUND_UP(inode->size - MIN(inode->sparse, inode->size), 512),
                .st_atime = inode->mtime,
                .st_mtime = inode->mtime,
                .st_ctime = inode->mtime,
        };
}

static struct fuse_entry_param inode_entry(const ImageInode *inode) {
        return (struct fuse_entry_param){
                .ino = node_id(inode),
                .attr = inode_stat(inode),
                .attr_timeout = FOREVER,
                .entry_timeout = FOREVER,
        };
}

static void on_init(_unused_ void *userdata, struct fuse_conn_info *connection) {
        connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
        connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
        if (filesystem.timeout_sec > 0)
                return;

        filesystem.opens_files = connection->capable & FUSE_CAP_NO_OPEN_SUPPORT;
        filesystem.opens_directories = connection->capable & FUSE_CAP_NO_OPENDIR_SUPPORT;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        ImageInode directory, inode;

        int r = node_inode(parent, &directory, &error);
        if (r >= 0)
                r = image_find(filesystem.image, &directory, name, &inode, &error);
        if (r < 0)
                return reply_failure(request, r, &error);

        /* An id of 0 lets the kernel remember that there is no such name. */
        struct fuse_entry_param entry =
                r > 0 ? inode_entry(&inode) : (struct fuse_entry_param){ .entry_timeout = FOREVER };
        fuse->fuse_reply_entry(request, &entry);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, _unused_ struct fuse_file_info *file) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        ImageInode inode;

        int r = node_inode(id, &inode, &error);
        if (r < 0)
                return reply_failure(request, r, &error);

        struct stat status = inode_stat(&inode);
        fuse->fuse_reply_attr(request, &status, FOREVER);
}

static void on_readlink(fuse_req_t request, fuse_ino_t id) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        char target[LIMIT_SYMLINK + 1];
        ImageInode inode;

        int r = node_inode(id, &inode, &error) ?: image_read_link(filesystem.image, &inode, target, &error);
        if (r < 0)
                return reply_failure(request, r, &error);
        fuse->fuse_reply_readlink(request, target);
}

/* ENOSYS tells a kernel that can open without us to send no more such requests. */
static void reply_open(fuse_req_t request, struct fuse_file_info *file, bool kernel_can) {
        file->keep_cache = true;
        if (kernel_can) {
                fuse->fuse_reply_err(request, ENOSYS);
                return;
        }

        /* No release follows an open that was interrupted. */
        filesystem.n_open++;
        if (fuse->fuse_reply_open(request, file) < 0)
                filesystem.n_open--;
}

static void on_release(fuse_req_t request, _unused_ fuse_ino_t id, _unused_ struct fuse_file_info *file) {
        filesystem.n_requests++;
        filesystem.n_open--;
        fuse->fuse_reply_err(request, 0);
}

static void on_open(fuse_req_t request, _unused_ fuse_ino_t id, struct fuse_file_info *file) {
        reply_open(request, file, filesystem.opens_files);
}

static void on_opendir(fuse_req_t request, _unused_ fuse_ino_t id, struct fuse_file_info *file) {
        reply_open(request, file, filesystem.opens_directories);
}

int filesystem_store(const ImageInode *file, uint64_t offset, const void *bytes, size_t size) {
        struct fuse_bufvec vector = FUSE_BUFVEC_INIT(size);

        vector.buf[0].mem = (void *) bytes;
        return fuse->fuse_lowlevel_notify_store(filesystem.session, node_id(file), offset, &vector, 0);
}

static void
on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_free_ char *buffer = malloc(size);
        ImageInode inode;

        int r = buffer ? node_inode(id, &inode, &error) : error_oom(&error);
        if (r < 0)
                return reply_failure(request, r, &error);

        /* O_DIRECT bypasses the page cache, so reading ahead would not help. */
        if (!(file->flags & O_DIRECT))
                read_ahead_note(filesystem.read_ahead, &inode, offset, size);

        int64_t n = image_read(filesystem.image, &inode, offset, buffer, size, &error);
        if (n < 0)
                return reply_failure(request, n, &error);
        fuse->fuse_reply_buf(request, buffer, n);
}

/* The kernel asks only for SEEK_DATA and SEEK_HOLE. The end of a file counts as a hole. */
static void
on_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence, _unused_ struct fuse_file_info *file) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        ImageInode inode;

        int r = node_inode(id, &inode, &error);
        if (r < 0)
                return reply_failure(request, r, &error);
        if (offset < 0 || (uint64_t) offset >= inode.size)
                return (void) fuse->fuse_reply_err(request, ENXIO);

        int64_t found =
                image_seek(filesystem.image, &inode, offset, inode.size, whence == SEEK_HOLE, &error);
        if (found < 0)
                return reply_failure(request, found, &error);
        if (whence == SEEK_DATA && (uint64_t) found == inode.size)
                return (void) fuse->fuse_reply_err(request, ENXIO);
        fuse->fuse_reply_lseek(request, found);
}

typedef struct ReaddirReply {
        fuse_req_t request;
        char *bytes;
        size_t size, capacity;
} ReaddirReply;

/* Offsets 1 and 2 follow "." and ".."; above that they are the positions in the image's listing. */
#define N_DOTS 2

static bool
reply_add_entry(ReaddirReply *reply, const char *name, const struct fuse_entry_param *entry, off_t next) {
        size_t room = reply->capacity - reply->size;
        size_t size = fuse->fuse_add_direntry_plus(reply->request, reply->bytes + reply->size, room, name,
                                                   entry, next);

        if (size <= room)
                reply->size += size;
        return size <= room;
}

static int list_directory(ReaddirReply *reply, const ImageInode *directory, off_t offset, Error *error) {
        DirectoryCursor cursor;

        for (; offset < N_DOTS; offset++) {
                const struct fuse_entry_param dot = {
                        .attr.st_ino = offset == 0 ? directory->number : directory->parent ?: directory->number,
                        .attr.st_mode = S_IFDIR,
                };
                if (!reply_add_entry(reply, offset == 0 ? "." : "..", &dot, offset + 1))
                        return 0;
        }

        int r = image_directory_seek(filesystem.image, directory, MIN(offset - N_DOTS, UINT32_MAX), &cursor,
                                     error);
        while (r >= 0 && (r = image_directory_next(filesystem.image, &cursor, error)) > 0) {
                struct fuse_entry_param entry = { .attr.st_ino = cursor.entry.number };
                ImageInode inode;

                /* A damaged inode is listed without attributes, and fails by itself when it is looked up. */
                if (image_entry_inode(filesystem.image, &cursor.entry, &inode, NULL) >= 0)
                        entry = inode_entry(&inode);
                if (!reply_add_entry(reply, cursor.entry.name, &entry, (off_t) cursor.position + N_DOTS))
                        break;
        }
        return r;
}

static void on_readdirplus(
        fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, _unused_ struct fuse_file_info *file) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_free_ char *bytes = malloc(size);
        ReaddirReply reply = { request, bytes, .capacity = size };
        ImageInode directory;

        int r = bytes ? node_inode(id, &directory, &error) : error_oom(&error);
        if (r >= 0)
                r = list_directory(&reply, &directory, offset, &error);

        /* Entries before any damage are delivered. The next request starts at the damage, and fails. */
        if (r < 0 && reply.size == 0)
                return reply_failure(request, r, &error);
        fuse->fuse_reply_buf(request, bytes, reply.size);
}

static void reply_xattr(fuse_req_t request, const void *bytes, size_t size, size_t capacity) {
        if (capacity == 0)
                fuse->fuse_reply_xattr(request, size);
        else if (size > capacity)
                fuse->fuse_reply_err(request, ERANGE);
        else
                fuse->fuse_reply_buf(request, bytes, size);
}

static int node_xattrs(fuse_ino_t id, XattrCursor *ret, Error *error) {
        ImageInode inode;

        return node_inode(id, &inode, error) ?: image_xattrs_begin(filesystem.image, &inode, ret, error);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t capacity) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        XattrCursor cursor;
        ImageXattr xattr;

        int r = node_xattrs(id, &cursor, &error);
        while (r >= 0 && (r = image_xattrs_next(filesystem.image, &cursor, &xattr, &error)) > 0)
                if (strcmp(xattr.name, name) == 0)
                        return reply_xattr(request, xattr.value, xattr.size, capacity);
        if (r < 0)
                return reply_failure(request, r, &error);
        fuse->fuse_reply_err(request, ENODATA);
}

static void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t capacity) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_array_ Buffer names = {};
        bool is_root = fuse->fuse_req_ctx(request)->uid == 0;
        XattrCursor cursor;
        ImageXattr xattr;

        /* The kernel would refuse others the value of a trusted attribute, but leaves the list to us. */
        int r = node_xattrs(id, &cursor, &error);
        while (r >= 0 && (r = image_xattrs_next(filesystem.image, &cursor, &xattr, &error)) > 0)
                if (is_root || strncmp(xattr.name, "trusted.", strlen("trusted.")) != 0)
                        r = buffer_append(&names, xattr.name, strlen(xattr.name) + 1);
        if (r < 0)
                return reply_failure(request, r, &error);
        reply_xattr(request, names.items, names.n, capacity);
}

static void on_statfs(fuse_req_t request, _unused_ fuse_ino_t id) {
        const Superblock *super = &image_info(filesystem.image)->super;
        const struct statvfs status = {
                .f_bsize = super->block_size,
                .f_frsize = super->block_size,
                .f_blocks = DIV_ROUND_UP(super->bytes_used, super->block_size),
                .f_files = super->n_inodes,
                .f_namemax = LIMIT_NAME,
        };

        fuse->fuse_reply_statfs(request, &status);
}

const struct fuse_lowlevel_ops filesystem_operations = {
        .init = on_init,
        .lookup = on_lookup,
        .getattr = on_getattr,
        .readlink = on_readlink,
        .open = on_open,
        .read = on_read,
        .lseek = on_lseek,
        .release = on_release,
        .opendir = on_opendir,
        .releasedir = on_release,
        .readdirplus = on_readdirplus,
        .getxattr = on_getxattr,
        .listxattr = on_listxattr,
        .statfs = on_statfs,
};
