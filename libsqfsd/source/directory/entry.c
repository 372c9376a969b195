/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Metadata is read through libc, never the ring, so that fakeroot and pseudo see every call. */

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/limits.h"
#include "source/directory/scan.h"

/* The version keeps two files apart on a file system whose inode numbers are not unique. */
typedef struct LinkedFile {
        struct LinkKey {
                uint64_t device, number, version;
        } key;
        Inode inode;
} LinkedFile;

typedef struct ScanEntry {
        const ScanBatch *batch;
        int directory_fd;
        Node *node;
        const char *name;
        struct stat status;
} ScanEntry;

/* Returns 1 if the inode is new, and so the caller's to fill in, or 0 if another name has led to it. */
static int claim_inode(Scanner *scanner, const struct stat *status, Inode **ret) {
        Scan *scan = scanner->scan;
        LinkedFile *file;

        if (S_ISDIR(status->st_mode) || status->st_nlink <= 1)
                return (*ret = arena_alloc(&scanner->arena, sizeof(Inode))) ? 1 : -ENOMEM;

        struct LinkKey key = { status->st_dev, status->st_ino, file_version_of(status).data };
        uint64_t hash = hash_bytes(&key, sizeof(key), 0);

        LOCK_SCOPE(&scan->mutex);

        for (size_t cursor = 0; (file = VALUE_TO_PTR(hashmap_next(&scan->linked_files, hash, &cursor)));)
                if (memcmp(&file->key, &key, sizeof(key)) == 0) {
                        *ret = &file->inode;
                        return 0;
                }

        file = arena_alloc(&scanner->arena, sizeof(*file));
        if (!file || hashmap_add(&scan->linked_files, hash, PTR_TO_VALUE(file)) < 0)
                return -ENOMEM;

        file->key = key;
        *ret = &file->inode;
        return 1;
}

static HostPath *new_host_path(Scanner *scanner, const ScanEntry *entry) {
        HostPath *host_path = arena_alloc(&scanner->arena, sizeof(*host_path));

        if (host_path)
                *host_path = (HostPath){ entry->batch->host_path, entry->name };
        return host_path;
}

static int fill_file(Scanner *scanner, const ScanEntry *entry, Error *error) {
        Inode *inode = entry->node->inode;

        HostPath *host_path = new_host_path(scanner, entry);
        if (!host_path)
                return error_oom(error);

        host_path->version = file_version_of(&entry->status);
        inode->file.size = entry->status.st_size;
        inode->file.content = (Content){
                .provider = scanner->scan->provider,
                .cookie = host_path,
                .has_holes = source_trusts_holes(scanner->scan->source, &entry->status),
        };
        return 0;
}

static int fill_directory(Scanner *scanner, const ScanEntry *entry, Error *error) {
        dev_t device = entry->batch->host_name ? entry->status.st_dev : entry->batch->device;

        /* Only directories are compared: on overlayfs, files report the device of their layer. */
        if (scanner->scan->source->settings.one_file_system && entry->status.st_dev != device)
                return 0;

        HostPath *host_path = new_host_path(scanner, entry);
        if (!host_path || array_append(&scanner->found, (ScanBatch){ entry->node, host_path,
                                                                     entry->batch->depth + 1, device }) < 0)
                return error_oom(error);

        host_path->identity = directory_identity(&entry->status);
        host_path->depth = entry->batch->host_path->depth + 1;
        return 0;
}

static int fill_symlink(Scanner *scanner, const ScanEntry *entry, Error *error) {
        char target[LIMIT_SYMLINK + 1];

        ssize_t length = readlinkat(entry->directory_fd, entry->name, target, sizeof(target));
        if (length < 0)
                return host_path_error(entry->batch->host_path, entry->name,
                                       errno == EINVAL ? -ESTALE : -errno, error);
        if (length == 0 || length > LIMIT_SYMLINK)
                return host_path_error(entry->batch->host_path, entry->name,
                                       length ? -ENAMETOOLONG : -EBADMSG, error);

        entry->node->inode->target = arena_copy(&scanner->arena, target, length);
        return entry->node->inode->target ? 0 : error_oom(error);
}

static void inode_from_status(Inode *inode, const struct stat *status) {
        inode->mode = status->st_mode;
        inode->uid = status->st_uid;
        inode->gid = status->st_gid;
        inode->mtime = status->st_mtime;
        inode->implicit = false;
}

static int fill_inode(Scanner *scanner, const ScanEntry *entry, Error *error) {
        Inode *inode = entry->node->inode;
        dev_t device = entry->status.st_rdev;

        inode_from_status(inode, &entry->status);

        switch (inode->mode & S_IFMT) {
        case S_IFREG:
                return fill_file(scanner, entry, error);
        case S_IFDIR:
                return fill_directory(scanner, entry, error);
        case S_IFLNK:
                return fill_symlink(scanner, entry, error);
        case S_IFBLK:
        case S_IFCHR:
                if (inode_set_device(inode, major(device), minor(device), error) < 0)
                        return node_error_prefix(entry->node, -ERANGE, error);
                return 0;
        case S_IFIFO:
        case S_IFSOCK:
                return 0;
        default:
                return host_path_error(entry->batch->host_path, entry->name, -EBADMSG, error);
        }
}

/* The job's own output and cache, which may lie inside the source. */
static bool is_own_file(const SourceSettings *settings, const struct stat *status) {
        for (size_t i = 0; i < settings->n_own_files; i++)
                if (settings->own_files[i].number == status->st_ino &&
                    settings->own_files[i].device == status->st_dev)
                        return true;
        return false;
}

static int scan_entry(Scanner *scanner, ScanEntry *entry, Error *error) {
        Node *node = entry->node;

        if (fstatat(entry->directory_fd, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
                return host_path_error(entry->batch->host_path, entry->name, -errno, error);
        if (is_own_file(&scanner->scan->source->settings, &entry->status))
                return 0;

        int r = claim_inode(scanner, &entry->status, &node->inode);
        if (r <= 0)
                return r < 0 ? error_oom(error) : 0;

        r = fill_inode(scanner, entry, error);
        return r < 0 ? r : xattr_reader_read(&scanner->xattrs, entry->name, node->inode, error);
}

int scan_entries(Scanner *scanner, const ScanBatch *batch, Error *error) {
        int fd = host_cursor_move(&scanner->cursor, batch->host_path, error);
        if (fd < 0)
                return fd;

        int r = xattr_reader_enter(&scanner->xattrs, batch->host_path, fd, error);
        for (uint32_t i = batch->start; r >= 0 && i < batch->end; i++) {
                Node *node = batch->directory->inode->directory.children[i];
                ScanEntry entry = { batch, fd, node, batch->host_name ?: node->name };

                r = scan_entry(scanner, &entry, error);
        }
        return r;
}

int scan_top(Scanner *scanner, ScanBatch *batch, Error *error) {
        Inode *inode = batch->directory->inode;
        struct stat status;

        int fd = host_cursor_move(&scanner->cursor, batch->host_path, error);
        if (fd < 0)
                return fd;
        if (fstat(fd, &status) < 0)
                return host_path_error(batch->host_path, NULL, -errno, error);

        batch->device = status.st_dev;
        inode_from_status(inode, &status);

        int r = xattr_reader_enter(&scanner->xattrs, batch->host_path, fd, error);
        return r < 0 ? r : xattr_reader_read(&scanner->xattrs, NULL, inode, error);
}
