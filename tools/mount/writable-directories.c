/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Open directories. Each keeps the names that it had when it was last read from its start, so that positions
 * stay put while a program deletes what it lists. */

#include "base/thread.h"
#include "mount/writable.h"

#define N_DOTS 2

static const Fuse *const fuse = &writable.fuse;

static void free_listing(ViewListing *listing) {
        if (listing)
                view_listing_done(listing);
        free(listing);
}

static int open_directory(struct fuse_file_info *info) {
        _cleanup_free_ ViewListing *listing = calloc(1, sizeof(*listing));
        LOCK_SCOPE(&writable.mutex);

        info->fh = PTR_TO_VALUE(listing);
        if (!listing || hashmap_add(&writable.directories, info->fh, info->fh) < 0)
                return -ENOMEM;

        listing = NULL;
        return 0;
}

static void close_directory(uint64_t handle) {
        LOCK_SCOPE(&writable.mutex);

        hashmap_remove(&writable.directories, handle, handle);
        free_listing(VALUE_TO_PTR(handle));
}

void writable_close_directories(void) {
        for (size_t i = 0; i < writable.directories.capacity; i++)
                free_listing(VALUE_TO_PTR(writable.directories.slots[i].value));
        hashmap_done(&writable.directories);
}

static void on_opendir(fuse_req_t request, _unused_ fuse_ino_t id, struct fuse_file_info *info) {
        if (open_directory(info) < 0)
                fuse->fuse_reply_err(request, ENOMEM);
        else if (fuse->fuse_reply_open(request, info) < 0)
                close_directory(info->fh);
}

static void on_releasedir(fuse_req_t request, _unused_ fuse_ino_t id, struct fuse_file_info *info) {
        close_directory(info->fh);
        fuse->fuse_reply_err(request, 0);
}

static const char *describe_dot(NodeId directory, bool is_parent, struct fuse_entry_param *ret) {
        View *view = writable.staged.view;

        *ret = (struct fuse_entry_param){ .attr = { .st_ino = NODE_ROOT, .st_mode = S_IFDIR } };
        (void) view_stat(view, is_parent ? view_parent(view, directory) : directory, &ret->attr, NULL);
        return is_parent ? ".." : ".";
}

/* The kernel caches what it is told here, so the name is looked up anew. Returns NULL if it is gone. */
static const char *describe_entry(NodeId directory, const ViewEntry *listed, struct fuse_entry_param *ret) {
        NodeId id;

        int r = view_lookup(writable.staged.view, directory, listed->name, &id, NULL)
                        ?: writable_entry(id, ret, NULL);

        /* A damaged inode is listed without attributes, and fails by itself when it is looked up. */
        if (r < 0)
                *ret = (struct fuse_entry_param){ .attr = { .st_ino = listed->number,
                                                            .st_mode = listed->type } };
        return r == -ENOENT ? NULL : listed->name;
}

static int list_anew(NodeId directory, ViewListing *listing, Error *error) {
        view_listing_done(listing);
        *listing = (ViewListing){};
        return view_list(writable.staged.view, directory, listing, error);
}

static void
on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_free_ char *bytes = malloc(size);
        ViewListing *listing = VALUE_TO_PTR(info->fh);
        size_t used = 0;

        int r = !bytes                               ? error_oom(&error)
                : offset == 0 || !listing->entries.n ? list_anew(id, listing, &error)
                                                     : 0;
        if (r < 0)
                return writable_reply_status(request, r, &error);

        for (uint64_t i = offset; i < N_DOTS + listing->entries.n; i++) {
                struct fuse_entry_param entry;
                const char *name = i < N_DOTS
                                           ? describe_dot(id, i == 1, &entry)
                                           : describe_entry(id, &listing->entries.items[i - N_DOTS], &entry);
                if (!name)
                        continue;

                size_t n = fuse->fuse_add_direntry_plus(request, bytes + used, size - used, name, &entry,
                                                        i + 1);
                if (n > size - used)
                        break;
                used += n;
        }
        fuse->fuse_reply_buf(request, bytes, used);
}

static void on_fsyncdir(fuse_req_t request,
                        _unused_ fuse_ino_t id,
                        _unused_ int only_data,
                        _unused_ struct fuse_file_info *info) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        writable_reply_status(request, view_sync(writable.staged.view, NULL, &error), &error);
}

void writable_add_directory_operations(struct fuse_lowlevel_ops *operations) {
        operations->opendir = on_opendir;
        operations->releasedir = on_releasedir;
        operations->readdirplus = on_readdirplus;
        operations->fsyncdir = on_fsyncdir;
}
