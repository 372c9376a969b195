/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Metadata is read through libc, never the ring, so that fakeroot and pseudo see every call. */

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/limits.h"
#include "io/output.h"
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
        Node *node;
        const ListedEntry *listed; /* or NULL */

        /* On the host. */
        const HostPath *directory;
        int directory_fd;
        const char *name;
        struct stat status, directory_status; /* the second only for a listed entry */
} ScanEntry;

/* Returns 1 if the inode is new, and so the caller's to fill in, or 0 if another name has led to it. */
static int claim_inode(Scanner *scanner, const struct stat *status, Inode **ret) {
        Scan *scan = scanner->scan;
        const SourceSettings *settings = &scan->source->settings;
        LinkedFile *file;

        /* Entries that are gathered from several places may overlap, and so give any file a second name. So
         * may a pseudo file. */
        bool is_gathered =
                (scan->list.root && !scan->list.root->host_directory) || settings->host_links.name;

        if (S_ISDIR(status->st_mode) || (status->st_nlink <= 1 && !is_gathered) || settings->no_hard_links)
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
                *host_path = (HostPath){ entry->directory, entry->name };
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

static bool is_listed(const ScanEntry *entry) {
        return entry->listed && entry->listed->host_directory;
}

static bool is_on_other_device(const ScanEntry *entry) {
        return !is_listed(entry) && entry->status.st_dev != entry->batch->device;
}

/* `host_path` is NULL if the directory gets only what is listed below it. */
static int add_batch(Scanner *scanner, const ScanEntry *entry, const HostPath *host_path, Error *error) {
        ScanBatch batch = {
                .directory = entry->node,
                .host_path = host_path,
                .depth = entry->batch->depth + 1,
                .device = is_listed(entry) ? entry->status.st_dev : entry->batch->device,
                .listed = entry->listed,
        };

        return array_append(&scanner->found, batch) < 0 ? error_oom(error) : 0;
}

static int fill_directory(Scanner *scanner, const ScanEntry *entry, Error *error) {
        /* Only directories are compared: on overlayfs, files report the device of their layer. */
        if ((scanner->scan->source->settings.one_file_system && is_on_other_device(entry)) ||
            (!entry->batch->host_path && !(entry->listed && entry->listed->recursive)))
                return add_batch(scanner, entry, NULL, error);

        HostPath *host_path = new_host_path(scanner, entry);
        if (!host_path)
                return error_oom(error);

        host_path->identity = directory_identity(&entry->status);
        host_path->depth = entry->directory->depth + 1;
        return add_batch(scanner, entry, host_path, error);
}

static int fill_symlink(Scanner *scanner, const ScanEntry *entry, Error *error) {
        char target[LIMIT_SYMLINK + 1];

        ssize_t length = readlinkat(entry->directory_fd, entry->name, target, sizeof(target));
        if (length < 0)
                return host_path_error(entry->directory, entry->name, errno == EINVAL ? -ESTALE : -errno,
                                       error);
        if (length == 0 || length > LIMIT_SYMLINK)
                return host_path_error(entry->directory, entry->name, length ? -ENAMETOOLONG : -EBADMSG,
                                       error);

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
                return host_path_error(entry->directory, entry->name, -EBADMSG, error);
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

/* A file on another device may also be one of overlayfs, so the kernel is asked whether it is mounted. */
static bool is_omitted_mount(const SourceSettings *settings, const ScanEntry *entry) {
        bool is_directory = S_ISDIR(entry->status.st_mode);
        struct statx status;

        if (!(is_directory ? settings->omit_mounted_directories : settings->omit_mounted_files) ||
            !is_on_other_device(entry))
                return false;
        return is_directory ||
               (statx(entry->directory_fd, entry->name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
                (status.stx_attributes & STATX_ATTR_MOUNT_ROOT));
}

/* Returns whether an action excludes the entry. */
static int show_to_actions(const SourceSettings *settings, const ScanEntry *entry, Error *error) {
        if (!settings->actions)
                return false;

        _cleanup_free_ char *path = host_path_format(entry->directory, entry->name);
        return path ? actions_on_scanned(settings->actions, entry->node, &entry->status, path, error)
                    : error_oom(error);
}

static int is_left_out(const SourceSettings *settings, const ScanEntry *entry, Error *error) {
        if (is_listed(entry) && settings->output &&
            output_is_entry(settings->output, &entry->directory_status, entry->name))
                return true;
        if (is_own_file(settings, &entry->status) || is_omitted_mount(settings, entry))
                return true;
        if (inode_set_has(&settings->excluded_inodes, entry->status.st_dev, entry->status.st_ino))
                return actions_on_excluded(settings->actions, entry->node->parent, error) ?: true;

        int r = show_to_actions(settings, entry, error);
        if (r == 0 && S_ISREG(entry->status.st_mode) && settings->signing_key.number != 0 &&
            settings->signing_key.number == entry->status.st_ino &&
            settings->signing_key.device == entry->status.st_dev)
                return error_set(error, -EKEYREJECTED,
                                 "the signing key is part of the source, as %s; move it, or exclude it",
                                 entry->name);
        return r;
}

/* An entry whose status is known. */
static int scan_entry(Scanner *scanner, const ScanEntry *entry, Error *error) {
        Node *node = entry->node;

        int r = is_left_out(&scanner->scan->source->settings, entry, error);
        if (r != 0)
                return MIN(r, 0);
        if (entry->listed && entry->listed->first_child && !S_ISDIR(entry->status.st_mode))
                return node_error_prefix(
                        node,
                        error_set(error, -ENOTDIR, "it is no directory, but entries are listed below it"),
                        error);

        r = claim_inode(scanner, &entry->status, &node->inode);
        if (r <= 0)
                return r < 0 ? error_oom(error) : 0;

        r = fill_inode(scanner, entry, error);
        return r < 0 ? r : xattr_reader_read(&scanner->xattrs, entry->name, node->inode, error);
}

/* Makes the entry's directory the one in which both its status and its xattrs are read. */
static int enter_directory(Scanner *scanner, ScanEntry *entry, const HostPath *directory, Error *error) {
        if (entry->directory == directory)
                return 0;

        entry->directory = directory;
        entry->directory_fd = host_cursor_move(&scanner->cursor, directory, error);
        if (entry->directory_fd < 0)
                return entry->directory_fd;
        if (entry->batch->listed && fstat(entry->directory_fd, &entry->directory_status) < 0)
                return host_path_error(directory, NULL, -errno, error);
        return xattr_reader_enter(&scanner->xattrs, directory, entry->directory_fd, error);
}

static int read_status(ScanEntry *entry) {
        return fstatat(entry->directory_fd, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW) < 0 ? -errno
                                                                                                  : 0;
}

static int scan_implicit(Scanner *scanner, const ScanEntry *entry, Error *error) {
        Inode *inode = entry->node->inode = arena_alloc(&scanner->arena, sizeof(*inode));
        if (!inode)
                return error_oom(error);

        inode->mode = S_IFDIR | 0755;
        inode->implicit = true;
        return add_batch(scanner, entry, NULL, error);
}

/* No listing has shown this entry, so its absence is the list's fault and not a change. */
static int scan_listed(Scanner *scanner, ScanEntry *entry, Error *error) {
        entry->name = entry->listed->host_name ?: entry->name;

        int r = enter_directory(scanner, entry, entry->listed->host_directory, NULL) ?: read_status(entry);
        if (r >= 0)
                return scan_entry(scanner, entry, error);

        _cleanup_free_ char *path = host_path_format(entry->directory, entry->name);
        if (r == -ESTALE)
                return error_set(error, -ENOENT, "a directory above %s is missing, or is a symbolic link",
                                 path ?: entry->name);
        return error_set_errno(error, r, "cannot find %s", path ?: entry->name);
}

static int scan_node(Scanner *scanner, ScanEntry *entry, Error *error) {
        if (is_listed(entry))
                return scan_listed(scanner, entry, error);
        if (!entry->batch->host_path)
                return scan_implicit(scanner, entry, error);

        int r = enter_directory(scanner, entry, entry->batch->host_path, error);
        if (r < 0)
                return r;

        r = read_status(entry);
        if (r == -ENOENT && entry->listed)
                return scan_implicit(scanner, entry, error);
        return r < 0 ? host_path_error(entry->directory, entry->name, r, error)
                     : scan_entry(scanner, entry, error);
}

int scan_entries(Scanner *scanner, const ScanBatch *batch, Error *error) {
        ScanEntry entry = { .batch = batch };
        int r = 0;

        for (uint32_t i = batch->start; r >= 0 && i < batch->end; i++) {
                entry.node = batch->directory->inode->directory.children[i];
                entry.name = entry.node->name;
                entry.listed = file_list_find(&scanner->scan->list, batch->listed, entry.name);
                r = scan_node(scanner, &entry, error);
        }
        return r;
}

int scan_top(Scanner *scanner, ScanBatch *batch, Error *error) {
        Inode *inode = batch->directory->inode;
        struct stat status;

        if (!batch->host_path)
                return 0;

        int fd = host_cursor_move(&scanner->cursor, batch->host_path, error);
        if (fd < 0)
                return fd;
        if (fstat(fd, &status) < 0)
                return host_path_error(batch->host_path, NULL, -errno, error);

        batch->device = status.st_dev;
        inode_from_status(inode, &status);

        const ScanEntry top = { .node = batch->directory, .directory = batch->host_path, .status = status };
        int r = show_to_actions(&scanner->scan->source->settings, &top, error)
                        ?: xattr_reader_enter(&scanner->xattrs, batch->host_path, fd, error);
        if (batch->listed && !batch->listed->recursive)
                batch->host_path = NULL;
        return r < 0 ? r : xattr_reader_read(&scanner->xattrs, NULL, inode, error);
}
