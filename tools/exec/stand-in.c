/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>

#include "exec/stand-in.h"

#define UNFINISHED "unfinished"

void stand_ins_init(StandIns *all, const ExecFolder *empty_folder, const ExecFolder *programs_folder) {
        *all = (StandIns){ empty_folder, programs_folder, .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .programs_mutex = PTHREAD_MUTEX_INITIALIZER };
}

void stand_ins_done(StandIns *all) {
        hashmap_done(&all->nodes);
        hashmap_done(&all->directories);
        hashmap_done(&all->programs);
}

static uint64_t key_of(HostInode inode) {
        return hash_bytes(&inode, sizeof(inode), 0);
}

static int replace_value(Hashmap *map, uint64_t key, uint64_t value) {
        uint64_t old = hashmap_get(map, key);

        if (old == value)
                return 0;
        if (old)
                hashmap_remove(map, key, old);
        return value ? hashmap_add(map, key, value) : 0;
}

/* The host reuses the numbers of files that are gone. */
static int note(StandIns *all, HostInode inode, const Place *place) {
        LOCK_SCOPE(&all->mutex);

        return replace_value(&all->nodes, key_of(inode), place->node)
                       ?: replace_value(&all->directories, key_of(inode), place->directory);
}

int stand_in_adopt(StandIns *all, int fd, const Place *place, HostInode *ret) {
        struct stat status;

        if (fstat(fd, &status) < 0 ||
            (!may_be_stand_in(status.st_mode) && fchmod(fd, STAND_IN_WRITABLE) < 0))
                return -errno;

        *ret = HOST_INODE(&status);
        return note(all, *ret, place);
}

bool stand_in_find(StandIns *all, HostInode inode, Place *ret) {
        LOCK_SCOPE(&all->mutex);

        ret->node = hashmap_get(&all->nodes, key_of(inode));
        ret->directory = hashmap_get(&all->directories, key_of(inode));
        return ret->node != NODE_NONE;
}

static int append_path(const ExecFolder *folder, const char *name, Buffer *path) {
        return buffer_append(path, folder->path, strlen(folder->path))
                       ?: buffer_append(path, "/", 1) ?: buffer_append(path, name, strlen(name) + 1);
}

int stand_in_empty(StandIns *all, const Place *place, HostInode *ret) {
        mode_t type = place->status.st_mode & S_IFMT;
        mode_t mode = type == S_IFIFO ? STAND_IN_WRITABLE : STAND_IN_READ_ONLY;
        char name[EMPTY_STAND_IN_NAME_SIZE];
        int dirfd = all->empty_folder->fd;
        struct stat status;

        empty_stand_in_name(place->node, name);
        int r = type == S_IFDIR ? mkdirat(dirfd, name, mode)
                                : mknodat(dirfd, name, (type == S_IFIFO ? S_IFIFO : S_IFREG) | mode, 0);
        if ((r < 0 && errno != EEXIST) || fstatat(dirfd, name, &status, 0) < 0)
                return errno == ENOENT ? -ENOTCONN : -errno; /* the folder is gone, and not the node */

        /* The umask may have taken bits, or the folder passed on its setgid. */
        if ((status.st_mode & 07777) != mode && fchmodat(dirfd, name, mode, 0) < 0)
                return -errno;

        *ret = HOST_INODE(&status);
        return note(all, *ret, place);
}

int stand_in_empty_path(const StandIns *all, NodeId id, Buffer *path) {
        char name[EMPTY_STAND_IN_NAME_SIZE];

        empty_stand_in_name(id, name);
        return append_path(all->empty_folder, name, path);
}

/* What is in the way had the name earlier. */
static int make_parents(int dirfd, char *name) {
        for (char *slash = name; (slash = strchr(slash, '/')); *slash++ = '/') {
                *slash = '\0';
                (void) unlinkat(dirfd, name, 0);
                if (mkdirat(dirfd, name, 0700) < 0 && errno != EEXIST)
                        return -errno;
        }
        return 0;
}

static int copy_program(StandIns *all, const Place *place, int content_fd, char *name) {
        int dirfd = all->programs_folder->fd;
        ssize_t n;

        (void) unlinkat(dirfd, UNFINISHED, 0);
        _cleanup_close_ int fd = openat(dirfd, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
                return -errno;

        do
                n = sendfile(fd, content_fd, NULL, GIB(1));
        while (n > 0);
        if (n < 0 || fchmod(fd, STAND_IN_READ_ONLY) < 0)
                return -errno;

        int r = stand_in_adopt(all, fd, place, &(HostInode){}) ?: make_parents(dirfd, name);
        if (r < 0)
                return r;

        /* Others may be starting the old version just now, so its name is never missing. */
        if (renameat(dirfd, UNFINISHED, dirfd, name) == 0)
                return 0;

        exec_folder_remove_entry(dirfd, name);
        return renameat(dirfd, UNFINISHED, dirfd, name) < 0 ? -errno : 0;
}

static uint64_t version_of(const Place *place) {
        const struct stat *status = &place->status;
        const uint64_t facts[] = { place->node,
                                   status->st_size,
                                   status->st_mtim.tv_sec,
                                   status->st_mtim.tv_nsec,
                                   status->st_ctim.tv_sec,
                                   status->st_ctim.tv_nsec };

        return hash_bytes(facts, sizeof(facts), 0) | 1;
}

int stand_in_program(
        StandIns *all, const Place *place, const char *seen_path, int content_fd, Buffer *path) {
        LOCK_SCOPE(&all->programs_mutex);
        uint64_t key = hash_bytes(seen_path, strlen(seen_path), 0);
        char name[PATH_MAX - EXEC_FOLDER_MAX];

        if (snprintf(name, sizeof(name), EXEC_PROGRAMS "%s", seen_path) >= (int) sizeof(name))
                return -ENAMETOOLONG;
        if (hashmap_get(&all->programs, key) == version_of(place) &&
            faccessat(all->programs_folder->fd, name, F_OK, 0) == 0)
                return append_path(all->programs_folder, name, path);
        if (content_fd < 0)
                return -ESTALE;

        return copy_program(all, place, content_fd, name)
                       ?: replace_value(&all->programs, key, version_of(place)) ?: append_path(all->programs_folder, name, path);
}
