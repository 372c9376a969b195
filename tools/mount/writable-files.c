/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Open files. A handle is the view's ViewFile. */

#include <fcntl.h>

#include "mount/writable.h"

static const Fuse *const fuse = &writable.fuse;

static ViewFile *file_of(const struct fuse_file_info *info) {
        return VALUE_TO_PTR(info->fh);
}

static int open_file(NodeId id, struct fuse_file_info *info, Error *error) {
        ViewFile *file;

        int r = view_open(writable.staged.view, id, &file, error);
        if (r < 0)
                return r;

        info->fh = PTR_TO_VALUE(file);
        info->keep_cache = true;
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 11)
        /* Only blocks that replace the image's wait for a flush. */
        info->noflush = node_id_is_new(id) || (info->flags & O_ACCMODE) == O_RDONLY;
#endif
        return 0;
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = open_file(id, info, &error);
        if (r < 0)
                return writable_reply_status(request, r, &error);

        /* No release follows an open that was interrupted. */
        if (fuse->fuse_reply_open(request, info) < 0)
                view_close(writable.staged.view, file_of(info));
}

static void on_create(
        fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        const ViewNewNode new = { .mode = S_IFREG | (mode & ALLPERMS) };
        struct fuse_entry_param entry;
        NodeId id;

        int r = writable_create(request, parent, name, new, &id, &error);
        if (r >= 0)
                r = writable_entry(id, &entry, &error) ?: open_file(id, info, &error);
        if (r < 0)
                return writable_reply_status(request, r, &error);

        /* A new file that is only written cannot be mapped, and has no privileges to lose. Bypassing the
         * page cache spares it a copy, and a request for security.capability before each write. */
        info->direct_io = writable.has_coherent_direct_io && !(mode & (S_ISUID | S_ISGID)) &&
                          (info->flags & (O_ACCMODE | O_DSYNC)) == O_WRONLY;
        if (fuse->fuse_reply_create(request, &entry, info) < 0)
                view_close(writable.staged.view, file_of(info));
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
        /* Pages of a mapping are written after the last flush. What fails here is tried again at the end. */
        if (!node_id_is_new(id) && (info->flags & O_ACCMODE) == O_RDWR)
                (void) view_flush(writable.staged.view, file_of(info), NULL);

        view_close(writable.staged.view, file_of(info));
        fuse->fuse_reply_err(request, 0);
}

static void
on_read(fuse_req_t request, _unused_ fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_free_ char *buffer = malloc(size);

        int64_t n = buffer ? view_read(writable.staged.view, file_of(info), offset, buffer, size, &error)
                           : error_oom(&error);
        if (n < 0)
                return writable_reply_status(request, n, &error);
        fuse->fuse_reply_buf(request, buffer, n);
}

static void on_write(fuse_req_t request,
                     _unused_ fuse_ino_t id,
                     const char *bytes,
                     size_t size,
                     off_t offset,
                     struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int64_t n = view_write(writable.staged.view, file_of(info), offset, bytes, size, &error);

        /* The kernel takes any success for all of a mapping's pages. */
        if (n >= 0 && (size_t) n < size && info->writepage)
                n = -ENOSPC;
        if (n < 0)
                return writable_reply_status(request, n, &error);
        fuse->fuse_reply_write(request, n);
}

static void on_fallocate(fuse_req_t request,
                         _unused_ fuse_ino_t id,
                         int mode,
                         off_t offset,
                         off_t size,
                         struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = view_allocate(writable.staged.view, file_of(info), mode, offset, size, &error);
        writable_reply_status(request, r, &error);
}

static void
on_lseek(fuse_req_t request, _unused_ fuse_ino_t id, off_t offset, int whence, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int64_t found = view_seek(writable.staged.view, file_of(info), offset, whence, &error);
        if (found < 0)
                return writable_reply_status(request, found, &error);
        fuse->fuse_reply_lseek(request, found);
}

static void on_flush(fuse_req_t request, _unused_ fuse_ino_t id, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        writable_reply_status(request, view_flush(writable.staged.view, file_of(info), &error), &error);
}

static void
on_fsync(fuse_req_t request, _unused_ fuse_ino_t id, _unused_ int only_data, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        writable_reply_status(request, view_sync(writable.staged.view, file_of(info), &error), &error);
}

void writable_add_file_operations(struct fuse_lowlevel_ops *operations) {
        operations->open = on_open;
        operations->create = on_create;
        operations->release = on_release;
        operations->read = on_read;
        operations->write = on_write;
        operations->fallocate = on_fallocate;
        operations->lseek = on_lseek;
        operations->flush = on_flush;
        operations->fsync = on_fsync;
}
