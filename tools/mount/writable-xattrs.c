/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>

#include "base/bytes.h"
#include "mount/writable.h"

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

static const Fuse *const fuse = &writable.fuse;

static void reply_xattr(fuse_req_t request, int result, const Buffer *bytes, size_t capacity, Error *error) {
        if (result < 0)
                writable_reply_status(request, result, error);
        else if (capacity == 0)
                fuse->fuse_reply_xattr(request, bytes->n);
        else if (bytes->n > capacity)
                fuse->fuse_reply_err(request, ERANGE);
        else
                fuse->fuse_reply_buf(request, (const char *) bytes->items, bytes->n);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t capacity) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_array_ Buffer value = {};

        int r = view_get_xattr(writable.staged.view, id, name, &value, &error);
        reply_xattr(request, r, &value, capacity, &error);
}

/* The kernel would refuse others than root the value of a trusted attribute, but leaves the list to us. */
static void hide_trusted(Buffer *names) {
        size_t kept = 0;

        for (size_t at = 0, size; at < names->n; at += size) {
                const char *name = (const char *) names->items + at;

                size = strlen(name) + 1;
                if (strncmp(name, "trusted.", strlen("trusted.")) != 0) {
                        memmove(names->items + kept, name, size);
                        kept += size;
                }
        }
        names->n = kept;
}

static void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t capacity) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_array_ Buffer names = {};

        int r = view_list_xattrs(writable.staged.view, id, &names, &error);
        if (fuse->fuse_req_ctx(request)->uid != 0)
                hide_trusted(&names);
        reply_xattr(request, r, &names, capacity, &error);
}

/* The permission bits, if the ACL says no more than they can. */
static int mode_of_acl(const uint8_t *acl, size_t size) {
        static const uint16_t tags[] = { ACL_USER_OBJ, ACL_GROUP_OBJ, ACL_OTHER };
        const size_t header = sizeof(struct posix_acl_xattr_header),
                     step = sizeof(struct posix_acl_xattr_entry);
        int mode = 0;

        if (size != header + ELEMENTSOF(tags) * step || peek_le32(acl) != POSIX_ACL_XATTR_VERSION)
                return -EOPNOTSUPP;

        for (size_t i = 0; i < ELEMENTSOF(tags); i++) {
                const uint8_t *entry = acl + header + i * step;

                if (peek_le16(entry) != tags[i])
                        return -EOPNOTSUPP;
                mode = mode << 3 | (peek_le16(entry + sizeof(*tags)) & 7);
        }
        return mode;
}

/* cp and sed set a mode as an ACL first, and refusing that would cost each file another request. Only chmod
 * knows who may keep a setgid bit, and before Linux 6.2 nothing checks whose file it is. */
static int set_mode_by_acl(NodeId id, uid_t caller, const void *acl, size_t size, Error *error) {
        ViewAttributes wanted = VIEW_ATTRIBUTES_KEPT;
        struct stat status;

        int mode = mode_of_acl(acl, size);
        int r = mode < 0 ? mode : view_stat(writable.staged.view, id, &status, error);
        if (r < 0 || (status.st_mode & S_ISGID) || (caller != 0 && caller != status.st_uid))
                return r < 0 ? r : -EOPNOTSUPP;

        wanted.permissions = (status.st_mode & (S_ISUID | S_ISVTX)) | mode;
        r = view_set_attributes(writable.staged.view, id, &wanted, error);
        (void) fuse->fuse_lowlevel_notify_inval_inode(writable.session, id, -1, 0);
        return r;
}

static void
on_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value, size_t size, int flags) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = strcmp(name, ACCESS_ACL) == 0
                        ? set_mode_by_acl(id, fuse->fuse_req_ctx(request)->uid, value, size, &error)
                        : view_set_xattr(writable.staged.view, id, name, value, size, flags, &error);
        writable_reply_status(request, r, &error);
}

static void on_removexattr(fuse_req_t request, fuse_ino_t id, const char *name) {
        /* Once a directory has taken its mode as an ACL, cp insists on removing its default ACL. */
        if (strcmp(name, ACCESS_ACL) == 0 || strcmp(name, DEFAULT_ACL) == 0)
                fuse->fuse_reply_err(request, 0);
        else
                on_setxattr(request, id, name, NULL, 0, 0);
}

void writable_add_xattr_operations(struct fuse_lowlevel_ops *operations) {
        operations->getxattr = on_getxattr;
        operations->listxattr = on_listxattr;
        operations->setxattr = on_setxattr;
        operations->removexattr = on_removexattr;
}
