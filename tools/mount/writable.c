/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names and attributes. Every change passes through the kernel, which updates its caches itself, so it may
 * keep each answer for good. Ids are never reused, so nothing counts its lookups. */

#include <fcntl.h>
#include <sys/statvfs.h>

#include "mount/writable.h"

#define FOREVER 1e9 /* seconds */

/* From this version of the protocol on, a direct write drops the pages that it outdates. */
#define PROTOCOL_COHERENT_DIRECT_IO 39

static_assert(NODE_ROOT == FUSE_ROOT_ID, "ids are passed on as they are");

Writable writable = { .folder_fd = -EBADF, .mutex = PTHREAD_MUTEX_INITIALIZER };

static const Fuse *const fuse = &writable.fuse;

void writable_reply_status(fuse_req_t request, int result, const Error *error) {
        if (result < 0 && error->code != 0)
                print_warning("%s: %s", writable.staged.path, sqfsd_error_message(error));
        fuse->fuse_reply_err(request, result < 0 ? view_errno(result, error) : 0);
}

int writable_entry(NodeId id, struct fuse_entry_param *ret, Error *error) {
        *ret = (struct fuse_entry_param){ .ino = id, .attr_timeout = FOREVER, .entry_timeout = FOREVER };
        return view_stat(writable.staged.view, id, &ret->attr, error);
}

static void reply_entry(fuse_req_t request, int result, NodeId id, Error *error) {
        struct fuse_entry_param entry;

        int r = result < 0 ? result : writable_entry(id, &entry, error);
        if (r < 0)
                return writable_reply_status(request, r, error);
        fuse->fuse_reply_entry(request, &entry);
}

static void reply_attributes(fuse_req_t request, int result, NodeId id, Error *error) {
        struct stat status;

        int r = result < 0 ? result : view_stat(writable.staged.view, id, &status, error);
        if (r < 0)
                return writable_reply_status(request, r, error);
        fuse->fuse_reply_attr(request, &status, FOREVER);
}

/* The kernel is left to truncate on open, and to take the setuid bit from a file that changes. Its writeback
 * cache stays off, so that a write that has returned is staged, and a full disk fails the write itself. */
static void on_init(_unused_ void *userdata, struct fuse_conn_info *connection) {
        connection->want |= connection->capable & FUSE_CAP_CACHE_SYMLINKS;
        connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO |
                              FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV);
        writable.has_coherent_direct_io = connection->proto_minor >= PROTOCOL_COHERENT_DIRECT_IO;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        NodeId id = NODE_NONE;

        /* An id of 0 lets the kernel remember that there is no such name. */
        int r = view_lookup(writable.staged.view, parent, name, &id, &error);
        if (r == -ENOENT && error.code == 0)
                fuse->fuse_reply_entry(request, &(struct fuse_entry_param){ .entry_timeout = FOREVER });
        else
                reply_entry(request, r, id, &error);
}

/* Until now the kernel might have opened a file that it had looked up just before a rename replaced it. An
 * inode without a name cannot be looked up again, so the count is of no interest. */
static void on_forget(fuse_req_t request, fuse_ino_t id, _unused_ uint64_t n_lookups) {
        view_forget(writable.staged.view, id);
        fuse->fuse_reply_none(request);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, _unused_ struct fuse_file_info *file) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        reply_attributes(request, 0, id, &error);
}

static ViewAttributes wanted_attributes(const struct stat *status, int fields) {
        ViewAttributes wanted = VIEW_ATTRIBUTES_KEPT;

        if (fields & FUSE_SET_ATTR_MODE)
                wanted.permissions = status->st_mode & ALLPERMS;
        if (fields & FUSE_SET_ATTR_UID)
                wanted.uid = status->st_uid;
        if (fields & FUSE_SET_ATTR_GID)
                wanted.gid = status->st_gid;
        if (fields & FUSE_SET_ATTR_MTIME)
                wanted.mtime = status->st_mtim;
        if (fields & FUSE_SET_ATTR_MTIME_NOW)
                wanted.mtime.tv_nsec = UTIME_NOW;
        return wanted;
}

static void on_setattr(fuse_req_t request,
                       fuse_ino_t id,
                       struct stat *status,
                       int fields,
                       _unused_ struct fuse_file_info *file) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        const ViewAttributes wanted = wanted_attributes(status, fields);
        View *view = writable.staged.view;

        int r = fields & FUSE_SET_ATTR_SIZE ? view_truncate(view, id, status->st_size, &error) : 0;
        reply_attributes(request, r ?: view_set_attributes(view, id, &wanted, &error), id, &error);
}

/* Asked only where modes do not count. As for root, a file without any x bit is still no program. */
static void on_access(fuse_req_t request, fuse_ino_t id, int mask) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        struct stat status;

        int r = view_stat(writable.staged.view, id, &status, &error);
        if (r >= 0 && (mask & X_OK) && !S_ISDIR(status.st_mode) && !(status.st_mode & 0111))
                r = -EACCES;
        writable_reply_status(request, r, &error);
}

static void on_readlink(fuse_req_t request, fuse_ino_t id) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        char target[LIMIT_SYMLINK + 1];

        int r = view_read_link(writable.staged.view, id, target, &error);
        if (r < 0)
                return writable_reply_status(request, r, &error);
        fuse->fuse_reply_readlink(request, target);
}

int writable_create(
        fuse_req_t request, NodeId parent, const char *name, ViewNewNode new, NodeId *ret, Error *error) {
        const struct fuse_ctx *caller = fuse->fuse_req_ctx(request);

        new.uid = caller->uid;
        new.gid = caller->gid;
        return view_create(writable.staged.view, parent, name, &new, ret, error);
}

static void make_node(fuse_req_t request, NodeId parent, const char *name, ViewNewNode new) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        NodeId id = NODE_NONE;

        int r = writable_create(request, parent, name, new, &id, &error);
        reply_entry(request, r, id, &error);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device) {
        make_node(request, parent, name, (ViewNewNode){ .mode = mode, .device = device });
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
        make_node(request, parent, name, (ViewNewNode){ .mode = S_IFDIR | (mode & ALLPERMS) });
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name) {
        make_node(request, parent, name, (ViewNewNode){ .mode = S_IFLNK, .target = target });
}

static void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        reply_entry(request, view_link(writable.staged.view, id, parent, name, &error), id, &error);
}

static void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        writable_reply_status(request, view_remove(writable.staged.view, parent, name, false, &error),
                              &error);
}

static void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        writable_reply_status(request, view_remove(writable.staged.view, parent, name, true, &error),
                              &error);
}

static void on_rename(fuse_req_t request,
                      fuse_ino_t from,
                      const char *from_name,
                      fuse_ino_t to,
                      const char *to_name,
                      unsigned flags) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = view_rename(writable.staged.view, from, from_name, to, to_name, flags, &error);
        writable_reply_status(request, r, &error);
}

/* The room for changes is the staging folder's. */
static void on_statfs(fuse_req_t request, _unused_ fuse_ino_t id) {
        struct statvfs status;

        if (fstatvfs(writable.folder_fd, &status) < 0) {
                fuse->fuse_reply_err(request, errno);
                return;
        }

        status.f_namemax = NAME_MAX;
        fuse->fuse_reply_statfs(request, &status);
}

void writable_operations(struct fuse_lowlevel_ops *ret) {
        *ret = (struct fuse_lowlevel_ops){
                .init = on_init,
                .lookup = on_lookup,
                .forget = on_forget,
                .getattr = on_getattr,
                .setattr = on_setattr,
                .access = on_access,
                .readlink = on_readlink,
                .mknod = on_mknod,
                .mkdir = on_mkdir,
                .symlink = on_symlink,
                .link = on_link,
                .unlink = on_unlink,
                .rmdir = on_rmdir,
                .rename = on_rename,
                .statfs = on_statfs,
        };
        writable_add_file_operations(ret);
        writable_add_directory_operations(ret);
        writable_add_xattr_operations(ret);
}
