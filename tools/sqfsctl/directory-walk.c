/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/listing.h"
#include "sqfsctl/directory-walk.h"
#include "tree/host-file.h"
#include "tree/xattr.h"

/* A directory whose children are being visited. */
typedef struct HostFrame {
        ARRAY(char *) names; /* sorted */
        size_t next, path_size;
        uint64_t reference;
} HostFrame;

static void frame_done(HostFrame *frame) {
        for (size_t i = 0; i < frame->names.n; i++)
                free(frame->names.items[i]);
        array_done(&frame->names);
}

void directory_walk_done(DirectoryWalk *walk) {
        for (size_t i = 0; i < walk->frames.n; i++)
                frame_done(&walk->frames.items[i]);
        array_done(&walk->frames);
        array_done(&walk->path);
        walk->fd = safe_close(walk->fd);
}

static uint64_t reference_of(const struct stat *status) {
        const uint64_t identity[] = { status->st_dev, status->st_ino };

        return hash_bytes(identity, sizeof(identity), 0);
}

static ImageInode inode_of(const struct stat *status) {
        bool is_device = S_ISBLK(status->st_mode) || S_ISCHR(status->st_mode);

        return (ImageInode){
                .reference = reference_of(status),
                .type = inode_type_of_mode(status->st_mode),
                .permissions = status->st_mode & 07777,
                .uid = status->st_uid,
                .gid = status->st_gid,
                .mtime = CLAMP((int64_t) status->st_mtime, 0, (int64_t) UINT32_MAX),
                .n_links = status->st_nlink,
                .size = status->st_size,
                .device_major = is_device ? major(status->st_rdev) : 0,
                .device_minor = is_device ? minor(status->st_rdev) : 0,
        };
}

/* The top has no name in its own descriptor but this. */
static const char *name_at(const DirectoryWalkEntry *current) {
        return current->entry.depth > 0 ? current->entry.name : ".";
}

static int fail(const DirectoryWalk *walk, int code, Error *error) {
        return error_prefix(error, host_file_error(code, walk->current.entry.path, error), "%s", walk->name);
}

static int visit(DirectoryWalk *walk, size_t parent_size, const char *name, Error *error) {
        DirectoryWalkEntry *current = &walk->current;
        size_t length = strlen(name);

        walk->path.n = parent_size;
        if ((parent_size > 0 && buffer_append(&walk->path, "/", 1) < 0) ||
            buffer_append(&walk->path, name, length + 1) < 0)
                return error_oom(error);

        current->directory_fd = walk->fd;
        current->entry = (WalkEntry){
                .path = (char *) walk->path.items,
                .path_size = walk->path.n - 1,
                .name = (char *) walk->path.items + walk->path.n - 1 - length,
                .depth = walk->frames.n,
        };
        if (walk->frames.n > LIMIT_DEPTH)
                return error_set(error, -ELOOP, "%s: directories are nested more than %d deep", walk->name,
                                 LIMIT_DEPTH);
        if (fstatat(walk->fd, name_at(current), &current->status, AT_SYMLINK_NOFOLLOW) < 0)
                return fail(walk, errno == ENOENT ? -ESTALE : -errno, error);

        current->entry.inode = inode_of(&current->status);
        return 1;
}

/* A directory that was moved meanwhile has another parent, which must not be taken for the old one. */
static int climb(DirectoryWalk *walk, const HostFrame *parent) {
        struct stat status;

        _cleanup_close_ int fd = openat(walk->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) < 0)
                return -errno;
        if (reference_of(&status) != parent->reference)
                return -ESTALE;

        safe_close(walk->fd);
        walk->fd = TAKE_FD(fd);
        return 0;
}

int directory_walk_next(DirectoryWalk *walk, Error *error) {
        if (!walk->path.items)
                return visit(walk, 0, "", error);

        while (walk->frames.n > 0) {
                HostFrame *frame = &walk->frames.items[walk->frames.n - 1];

                if (frame->next < frame->names.n)
                        return visit(walk, frame->path_size, frame->names.items[frame->next++], error);

                frame_done(frame);
                int r = --walk->frames.n > 0 ? climb(walk, frame - 1) : 0;
                if (r < 0)
                        return fail(walk, r, error);
        }
        return 0;
}

static int compare_names(const void *a, const void *b) {
        return strcmp(*(char *const *) a, *(char *const *) b);
}

static int list_names(HostFrame *frame, int fd) {
        _cleanup_(closedirp) DIR *listing = listing_open(fd);
        if (!listing)
                return -errno;

        for (const char *name; (name = listing_next(listing));) {
                char *copy = strdup(name);

                if (!copy || array_append(&frame->names, copy) < 0) {
                        free(copy);
                        return -ENOMEM;
                }
        }
        if (errno != 0)
                return -errno;

        if (frame->names.n > 1)
                qsort(frame->names.items, frame->names.n, sizeof(char *), compare_names);
        return 0;
}

int directory_walk_enter(DirectoryWalk *walk) {
        const WalkEntry *entry = &walk->current.entry;
        HostFrame frame = { .path_size = entry->path_size };
        struct stat status;

        /* An automount point is another inode once it is open. */
        _cleanup_close_ int fd =
                openat(walk->fd, name_at(&walk->current), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) < 0)
                return -errno;
        frame.reference = reference_of(&status);

        int r = list_names(&frame, fd);
        if (r >= 0)
                r = array_append(&walk->frames, frame);
        if (r < 0) {
                frame_done(&frame);
                return r;
        }

        safe_close(walk->fd);
        walk->fd = TAKE_FD(fd);
        return 0;
}

void directory_walk_skip(DirectoryWalk *walk) {
        if (walk->frames.n > walk->current.entry.depth)
                frame_done(&walk->frames.items[walk->frames.n - 1]);
}

static int compare_xattrs(const void *a, const void *b) {
        return strcmp(((const Xattr *) a)->name, ((const Xattr *) b)->name);
}

static int read_xattr(const char *path, const char *name, InodeDetails *details) {
        _cleanup_free_ void *value = malloc(LIMIT_XATTR_VALUE);
        if (!value)
                return -ENOMEM;

        ssize_t size = lgetxattr(path, name, value, LIMIT_XATTR_VALUE);
        if (size < 0)
                return -errno;

        const Xattr xattr = {
                .name = arena_copy(&details->arena, name, strlen(name)),
                .value = (uint8_t *) arena_copy(&details->arena, value, size),
                .size = size,
        };
        return xattr.name && xattr.value ? array_append(&details->xattrs, xattr) : -ENOMEM;
}

static int read_xattrs(const DirectoryWalkEntry *current, InodeDetails *details) {
        _cleanup_free_ char *names = malloc(XATTR_LIST_MAX);
        int r = 0;

        if (!names)
                return -ENOMEM;
        if (fchdir(current->directory_fd) < 0)
                return -errno;

        ssize_t size = llistxattr(name_at(current), names, XATTR_LIST_MAX);
        if (size < 0)
                return errno == EOPNOTSUPP || errno == ENOSYS ? 0 : -errno;

        for (const char *name = names; r >= 0 && name < names + size; name += strlen(name) + 1)
                if (xattr_is_storable(name))
                        r = read_xattr(name_at(current), name, details);

        if (details->xattrs.n > 1)
                qsort(details->xattrs.items, details->xattrs.n, sizeof(Xattr), compare_xattrs);
        return r;
}

int directory_walk_details(const DirectoryWalk *walk, bool with_xattrs, InodeDetails *details) {
        const DirectoryWalkEntry *current = &walk->current;

        details->inode = current->entry.inode;
        if (details->inode.type == INODE_SYMLINK) {
                char target[PATH_MAX];

                ssize_t size =
                        readlinkat(current->directory_fd, current->entry.name, target, sizeof(target));
                if (size < 0)
                        return -errno;

                details->target = arena_copy(&details->arena, target, size);
                if (!details->target)
                        return -ENOMEM;
        }
        return with_xattrs ? read_xattrs(current, details) : 0;
}
