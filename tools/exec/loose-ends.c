/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "exec/loose-ends.h"

#define WRITERS_WAIT MSEC(5000)
#define WRITERS_POLL_MICROSECONDS 20000

/* <linux/magic.h> clashes with format/format.h. */
#define NFS_SUPER_MAGIC 0x6969
#define CIFS_SUPER_MAGIC 0xff534d42
#define SMB2_SUPER_MAGIC 0xfe534d42

typedef bool (*EntryTest)(int dirfd, const char *name, void *userdata);

/* Stops at the first entry that passes the test. */
static bool has_entry(int dirfd, const char *path, EntryTest test, void *userdata) {
        int fd = openat(dirfd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        DIR *directory = fd < 0 ? NULL : fdopendir(fd);
        bool found = false;

        if (!directory) {
                safe_close(fd);
                return false;
        }

        for (const struct dirent *entry; !found && (entry = readdir(directory));)
                found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
                        test(fd, entry->d_name, userdata);
        (void) closedir(directory);
        return found;
}

/* These also refuse a lease when their server has granted none. */
static bool has_remote_leases(const struct statfs *status) {
        uint32_t type = status->f_type;

        return type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC;
}

/* Linux refuses a read lease while a file is open or mapped for writing. Should one be broken before it is
 * given up here, the signal must be harmless. */
static bool has_writer(int dirfd, const char *name, _unused_ void *userdata) {
        _cleanup_close_ int fd = openat(dirfd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct statfs status;

        return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 &&
               errno == EAGAIN && fstatfs(fd, &status) == 0 && !has_remote_leases(&status);
}

static bool has_writers(const StagedImage *staged) {
        return staged->staging && has_entry(staged->staging->data_fd, ".", has_writer, NULL);
}

void wait_for_writers(const StagedImage *staged) {
        int64_t end = now_nsec(CLOCK_MONOTONIC) + WRITERS_WAIT;

        while (has_writers(staged) && now_nsec(CLOCK_MONOTONIC) < end)
                (void) usleep(WRITERS_POLL_MICROSECONDS);
}

int check_for_writers(const StagedImage *staged, Error *error) {
        if (!has_writers(staged))
                return 0;
        return error_set(
                error, -EBUSY,
                "a process that outlives the command still has a file open for writing; the changes "
                "stay staged in %s",
                staged->folder);
}

/* A socket has no content to lose. */
static bool is_lost(int dirfd, const char *name, void *ret_name) {
        struct stat status;

        strcpy(ret_name, name);
        return fstatat(dirfd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISSOCK(status.st_mode);
}

static bool holds_lost_file(int dirfd, const char *name, void *ret_name) {
        return unlinkat(dirfd, name, AT_REMOVEDIR) < 0 && errno == ENOTEMPTY &&
               has_entry(dirfd, name, is_lost, ret_name);
}

int check_for_lost_files(const char *folder, Error *error) {
        char name[NAME_MAX + 1];

        if (!has_entry(AT_FDCWD, folder, holds_lost_file, name))
                return 0;
        return error_set(error, -EIO,
                         "%s is lost, as it was created by a program that does not see the image", name);
}
