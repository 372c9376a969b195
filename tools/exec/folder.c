/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "exec/folder.h"

#define PREFIX "sqfsd-exec-"
#define MARK "locked"

void exec_folder_remove_entry(int dirfd, const char *name) {
        if (unlinkat(dirfd, name, AT_REMOVEDIR) == 0 || unlinkat(dirfd, name, 0) == 0)
                return;

        int fd = openat(dirfd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        DIR *directory = fd < 0 ? NULL : fdopendir(fd);
        if (!directory) {
                safe_close(fd);
                return;
        }

        for (const struct dirent *entry; (entry = readdir(directory));)
                if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                        exec_folder_remove_entry(fd, entry->d_name);
        (void) closedir(directory);
        (void) unlinkat(dirfd, name, AT_REMOVEDIR);
}

/* A folder gets its mark only once it is locked. */
static bool is_abandoned(int parent_fd, const char *name) {
        _cleanup_close_ int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;

        return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
               fstatat(fd, MARK, &status, AT_SYMLINK_NOFOLLOW) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
}

static void remove_abandoned(const char *parent) {
        DIR *directory = opendir(parent);
        if (!directory)
                return;

        for (const struct dirent *entry; (entry = readdir(directory));)
                if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
                    is_abandoned(dirfd(directory), entry->d_name))
                        exec_folder_remove_entry(dirfd(directory), entry->d_name);
        (void) closedir(directory);
}

static int create_in(const char *place, bool must_run_programs, ExecFolder *ret) {
        _cleanup_free_ char *parent = realpath(place, NULL);
        ExecFolder folder;
        struct statvfs status;

        if (!parent || statvfs(parent, &status) < 0)
                return -errno;
        if (must_run_programs && status.f_flag & ST_NOEXEC)
                return -EACCES;
        if (snprintf(folder.path, sizeof(folder.path), "%s/" PREFIX "XXXXXX", parent) >= EXEC_FOLDER_MAX)
                return -ENAMETOOLONG;

        remove_abandoned(parent);
        if (!mkdtemp(folder.path))
                return -errno;

        folder.fd = open(folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder.fd < 0) {
                int r = -errno;
                (void) rmdir(folder.path);
                return r;
        }

        if (flock(folder.fd, LOCK_EX) == 0)
                (void) mknodat(folder.fd, MARK, S_IFREG | 0600, 0);
        *ret = folder;
        return 0;
}

int exec_folder_create(ExecFolderUse use, ExecFolder *ret, Error *error) {
        const char *places[] = { secure_getenv("TMPDIR") ?: "", use == FOLDER_FOR_PROGRAMS ? "" : "/dev/shm",
                                 "/tmp", "/var/tmp", "/dev/shm" };
        int r = 0;

        for (int must_run_programs = use == FOLDER_FOR_PROGRAMS; must_run_programs >= 0; must_run_programs--)
                for (size_t i = 0; i < ELEMENTSOF(places); i++) {
                        r = create_in(places[i], must_run_programs, ret);
                        if (r >= 0)
                                return 0;
                }
        return error_set_errno(error, r, "cannot create a folder in $TMPDIR, /tmp, /var/tmp or /dev/shm");
}

void exec_folder_remove(ExecFolder *folder) {
        if (!*folder->path)
                return;

        exec_folder_remove_entry(AT_FDCWD, folder->path);
        safe_close(folder->fd);
        *folder = (ExecFolder){};
}
