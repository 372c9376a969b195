/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Modes, owners, times and extended attributes. They are only recorded: none reaches a file of the host, but
 * for a data file's time. */

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "tree/xattr.h"
#include "view/internal.h"

static int set_data_time(const View *view, NodeId id, struct timespec time, Error *error) {
        _cleanup_close_ int opened = -EBADF;
        int fd = view_open_data_fd(view, id);

        if (fd < 0)
                fd = opened = staging_open_data(view->staging, id, O_RDONLY, error);
        if (fd >= 0 && futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, time }) < 0)
                return error_set_errno(error, -errno, "cannot set the time of a staged file");
        return MIN(fd, 0);
}

int view_set_attributes(View *view, NodeId id, const ViewAttributes *wanted, Error *error) {
        bool sets_time = wanted->mtime.tv_nsec != UTIME_OMIT,
             sets_others = wanted->permissions >= 0 || wanted->uid >= 0 || wanted->gid >= 0;
        VIEW_WRITE_SCOPE(view);
        ViewNode node;

        int r = view_node_to_change(view, id, &node, error);
        if (r >= 0 && sets_time && node.attributes.has_data)
                r = set_data_time(view, id, wanted->mtime, error);
        if (r < 0 || (!sets_others && (!sets_time || node.attributes.has_data)))
                return r;

        StagedAttributes *attributes = &node.attributes;
        if (wanted->permissions >= 0)
                attributes->mode = (attributes->mode & S_IFMT) | (wanted->permissions & ALLPERMS);
        if (wanted->uid >= 0)
                attributes->uid = wanted->uid;
        if (wanted->gid >= 0)
                attributes->gid = wanted->gid;
        if (sets_time)
                attributes->mtime = wanted->mtime.tv_nsec == UTIME_NOW
                                            ? attributes->ctime
                                            : (StagedTime){ wanted->mtime.tv_sec, wanted->mtime.tv_nsec };
        return view_save_node(view, &node, error);
}

/* Appends to the buffer the value of the image's attribute `name`, and returns 1 if there is one. With no
 * name, it appends the names of those that the staging says nothing of. */
static int
read_image_xattrs(const View *view, const ViewNode *node, const char *name, Buffer *buffer, Error *error) {
        XattrCursor cursor;

        if (node_id_is_new(node->id) || node->base.xattrs == NO_XATTRS)
                return 0;

        _cleanup_free_ ImageXattr *xattr = malloc(sizeof(*xattr));
        int r = xattr ? image_xattrs_begin(view->image, &node->base, &cursor, error) : error_oom(error);
        while (r >= 0 && (r = image_xattrs_next(view->image, &cursor, xattr, error)) > 0)
                if (name && strcmp(xattr->name, name) == 0)
                        return buffer_append(buffer, xattr->value, xattr->size) ?: 1;
                else if (!name && !(node->staged && staged_xattr(node->staged, xattr->name)))
                        r = buffer_append(buffer, xattr->name, strlen(xattr->name) + 1);
        return r;
}

static int get_xattr(const View *view, const ViewNode *node, const char *name, Buffer *value, Error *error) {
        const StagedXattr *staged = node->staged ? staged_xattr(node->staged, name) : NULL;

        if (staged)
                return staged->is_removed ? -ENODATA : buffer_append(value, staged->value, staged->size);

        int r = read_image_xattrs(view, node, name, value, error);
        return r == 0 ? -ENODATA : MIN(r, 0);
}

int view_get_xattr(View *view, NodeId id, const char *name, Buffer *value, Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        return view_node(view, id, &node, error) ?: get_xattr(view, &node, name, value, error);
}

static int list_xattrs(const View *view, const ViewNode *node, Buffer *names, Error *error) {
        int r = read_image_xattrs(view, node, NULL, names, error);

        for (size_t i = 0; r >= 0 && node->staged && i < node->staged->xattrs.n; i++) {
                const StagedXattr *xattr = node->staged->xattrs.items[i];

                r = xattr->is_removed ? 0 : buffer_append(names, xattr->name, strlen(xattr->name) + 1);
        }
        return r;
}

int view_list_xattrs(View *view, NodeId id, Buffer *names, Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        return view_node(view, id, &node, error) ?: list_xattrs(view, &node, names, error);
}

/* Linux cannot list more names than fit into a value. */
static int check_room_for_name(const View *view, const ViewNode *node, const char *name, Error *error) {
        _cleanup_array_ Buffer names = {};

        int r = list_xattrs(view, node, &names, error);
        return r >= 0 && names.n + strlen(name) + 1 > LIMIT_XATTR_VALUE ? -ENOSPC : r;
}

int view_set_xattr(
        View *view, NodeId id, const char *name, const void *value, size_t size, int flags, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};
        _cleanup_array_ Buffer old = {};
        VIEW_WRITE_SCOPE(view);
        ViewNode node;

        int r = view_node_to_change(view, id, &node, error);
        if (r < 0)
                return r;
        if (!xattr_is_storable(name) || image_info(view->image)->dialect.major < 4)
                return -EOPNOTSUPP;
        if (strlen(name) > LIMIT_XATTR_NAME || size > LIMIT_XATTR_VALUE)
                return size > LIMIT_XATTR_VALUE ? -E2BIG : -ERANGE;

        r = get_xattr(view, &node, name, &old, error);
        if (r == -ENODATA && value && !(flags & XATTR_REPLACE))
                r = check_room_for_name(view, &node, name, error);
        else if (r == 0 && value && (flags & XATTR_CREATE))
                r = -EEXIST;
        if (r < 0)
                return r;

        update_set_node(&update, id, &node.attributes);
        update_set_xattr(&update, id, name, value, size);
        return staging_update(view->staging, &update, error);
}
