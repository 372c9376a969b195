/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/limits.h"
#include "base/replacement.h"
#include "base/temporary.h"

#define COMPARE_CHUNK KIB(256)
#define ACL_XATTR "system.posix_acl_access"

static int fail(const Replacement *replacement, int code, const char *action, Error *error) {
        return error_set_errno(error, code, "cannot %s %s", action, replacement->settings.display_name);
}

static int lost_race(const Replacement *replacement, Error *error) {
        return error_set(
                error, -EEXIST, "%s was %s by another writer while the job ran, and is left as it is",
                replacement->settings.display_name, replacement->has_previous ? "changed" : "created");
}

static int temporary_failed(const Replacement *replacement, int code, Error *error) {
        const HostEntry *entry = replacement->settings.entry;
        const char *name = replacement->settings.display_name;
        char temporary[NAME_MAX + 1];
        struct stat status;

        if (code == -EBUSY)
                return error_set(error, code, "%s is being written by another job", name);

        temporary_name(entry->name, temporary);
        if (fstatat(entry->dirfd, temporary, &status, AT_SYMLINK_NOFOLLOW) >= 0)
                return error_set_errno(error, code, "cannot create %s: %s is in the way", name, temporary);
        return fail(replacement, code, "create", error);
}

int replacement_create(Replacement *replacement,
                       const ReplacementSettings *settings,
                       const struct stat *previous,
                       Error *error) {
        const HostEntry *entry = settings->entry;

        *replacement = (Replacement){ .settings = *settings, .fd = -EBADF, .has_previous = previous };
        if (previous)
                replacement->previous = *previous;

        /* Without /proc, an unprivileged process has no way to give such a file a name. */
        _cleanup_close_ int fd = openat(entry->dirfd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
        if (fd >= 0 && access(proc_path(fd).text, F_OK) >= 0) {
                (void) temporary_remove_stale(entry->dirfd, entry->name);
                replacement->fd = TAKE_FD(fd);
                return 0;
        }

        replacement->fd = temporary_create(entry->dirfd, entry->name, 0600);
        if (replacement->fd < 0)
                return temporary_failed(replacement, replacement->fd, error);
        replacement->has_temporary_name = true;
        return 0;
}

void replacement_done(Replacement *replacement) {
        const HostEntry *entry = replacement->settings.entry;

        if (TAKE_VALUE(replacement->has_temporary_name, false)) {
                char temporary[NAME_MAX + 1];

                temporary_name(entry->name, temporary);
                (void) unlinkat(entry->dirfd, temporary, 0);
        }
        replacement->fd = safe_close(replacement->fd);
}

/* Fails if the name now belongs to another file than at the start, or that was written to. A chmod or chown
 * meanwhile is no conflict, and the new file inherits it. */
static int check_previous(Replacement *replacement, Error *error) {
        const HostEntry *entry = replacement->settings.entry;
        const struct stat *then = &replacement->previous;
        struct stat current;

        if (fstatat(entry->dirfd, entry->name, &current, AT_SYMLINK_NOFOLLOW) < 0) {
                if (errno != ENOENT)
                        return fail(replacement, -errno, "check", error);
                replacement->has_previous = false;
                return 0;
        }

        if (!replacement->has_previous || !S_ISREG(current.st_mode) || current.st_dev != then->st_dev ||
            current.st_ino != then->st_ino || current.st_size != then->st_size ||
            current.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            current.st_mtim.tv_nsec != then->st_mtim.tv_nsec)
                return lost_race(replacement, error);

        replacement->previous = current;
        return 0;
}

/* `size` is that of `a`. What cannot be read counts as different. */
static bool have_same_bytes(int a, int b, uint64_t size, const Report *report) {
        _cleanup_free_ uint8_t *buffer = malloc(2 * COMPARE_CHUNK);
        struct stat status;

        if (!buffer || fstat(b, &status) < 0 || (uint64_t) status.st_size != size)
                return false;

        for (uint64_t offset = 0; offset < size; offset += COMPARE_CHUNK) {
                ssize_t n = MIN(size - offset, COMPARE_CHUNK);

                if (report->canceled || pread(a, buffer, n, offset) != n ||
                    pread(b, buffer + n, n, offset) != n || memcmp(buffer, buffer + n, n) != 0)
                        return false;
        }
        return true;
}

/* With an ACL the group's mode bits are a mask, so the mode alone would open the file to the whole group. */
static void copy_acl(int from, int to) {
        _cleanup_free_ void *acl = malloc(LIMIT_XATTR_VALUE);

        ssize_t size = acl ? fgetxattr(from, ACL_XATTR, acl, LIMIT_XATTR_VALUE) : 0;
        if (size > 0)
                (void) fsetxattr(to, ACL_XATTR, acl, size, 0);
        else if (size < 0 && errno == ENODATA)
                (void) fremovexattr(to, ACL_XATTR);
}

static int set_access(const Replacement *replacement, int previous_fd, Report *report, Error *error) {
        const struct stat *previous = &replacement->previous;
        mode_t mode = 0666 & ~replacement->settings.umask;
        struct stat own;

        if (fstat(replacement->fd, &own) < 0)
                return fail(replacement, -errno, "check", error);

        if (replacement->has_previous) {
                mode = previous->st_mode & 07777;
                if ((own.st_uid != previous->st_uid || own.st_gid != previous->st_gid) &&
                    fchown(replacement->fd, previous->st_uid, previous->st_gid) < 0) {
                        (void) !fchown(replacement->fd, -1, previous->st_gid);
                        mode &= ~(S_ISUID | S_ISGID);

                        int r = report_warn(report, "output-owner",
                                            "the replaced file's owner cannot be kept",
                                            replacement->settings.display_name, error);
                        if (r < 0)
                                return r;
                }
                if (previous_fd >= 0)
                        copy_acl(previous_fd, replacement->fd);
        }

        mode |= replacement->execute_bits & (mode & 0444) >> 2;

        /* File systems such as FAT have no modes to set. */
        if (fchmod(replacement->fd, mode) < 0 && errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
                return fail(replacement, -errno, "set the mode of", error);
        return 0;
}

static int link_as(const Replacement *replacement, const char *name) {
        ProcPath path = proc_path(replacement->fd);

        return linkat(AT_FDCWD, path.text, replacement->settings.entry->dirfd, name, AT_SYMLINK_FOLLOW) < 0
                       ? -errno
                       : 0;
}

static int take_temporary_name(Replacement *replacement, const char *temporary, Error *error) {
        const HostEntry *entry = replacement->settings.entry;
        int r;

        (void) temporary_lock(replacement->fd);
        while ((r = link_as(replacement, temporary)) == -EEXIST) {
                r = temporary_remove_stale(entry->dirfd, entry->name);
                if (r < 0)
                        break;
        }
        if (r < 0)
                return temporary_failed(replacement, r, error);

        replacement->has_temporary_name = true;
        return 0;
}

static int exchange_names(const Replacement *replacement) {
        const HostEntry *entry = replacement->settings.entry;
        char temporary[NAME_MAX + 1];

        temporary_name(entry->name, temporary);
        return renameat2(entry->dirfd, temporary, entry->dirfd, entry->name, RENAME_EXCHANGE);
}

static void give_name_back(const Replacement *replacement) {
        const HostEntry *entry = replacement->settings.entry;

        if (replacement->is_exchanged)
                (void) exchange_names(replacement);
        else if (replacement->is_staged && !replacement->has_previous)
                (void) unlinkat(entry->dirfd, entry->name, 0);
}

/* Only one job can hold the temporary name, so no other slips in between the check and the rename. */
static int take_name(Replacement *replacement, bool reversibly, Error *error) {
        const HostEntry *entry = replacement->settings.entry;
        char temporary[NAME_MAX + 1];
        int r;

        if (!replacement->has_temporary_name && !replacement->has_previous) {
                r = link_as(replacement, entry->name);
                if (r == -EEXIST)
                        return lost_race(replacement, error);
                return r < 0 ? fail(replacement, r, "create", error) : 0;
        }

        temporary_name(entry->name, temporary);
        r = replacement->has_temporary_name ? 0 : take_temporary_name(replacement, temporary, error);
        if (r >= 0)
                r = check_previous(replacement, error);
        if (r < 0)
                return r;

        replacement->is_exchanged =
                reversibly && replacement->has_previous && exchange_names(replacement) >= 0;
        if (replacement->is_exchanged)
                return 0;

        if (renameat(entry->dirfd, temporary, entry->dirfd, entry->name) < 0)
                return fail(replacement, -errno, replacement->has_previous ? "replace" : "create", error);
        replacement->has_temporary_name = false;
        return 0;
}

/* A directory that may be written but not read cannot be opened; then its whole file system is synced. */
static int sync_directory(const Replacement *replacement, Error *error) {
        _cleanup_close_ int fd =
                openat(replacement->settings.entry->dirfd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if ((fd >= 0 ? fsync(fd) : syncfs(replacement->fd)) < 0 && errno != EINVAL)
                return error_set_errno(error, -errno, "%s is in place, but its directory cannot be synced",
                                       replacement->settings.display_name);
        return 0;
}

int replacement_open_previous(const Replacement *replacement) {
        const HostEntry *entry = replacement->settings.entry;

        return replacement->has_previous
                       ? openat(entry->dirfd, entry->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                       : -EBADF;
}

bool replacement_is_unchanged(const Replacement *replacement, const Report *report) {
        _cleanup_close_ int fd =
                replacement->settings.keep_unchanged ? replacement_open_previous(replacement) : -EBADF;

        return fd >= 0 && have_same_bytes(fd, replacement->fd, replacement->previous.st_size, report);
}

static int stage(Replacement *replacement, Report *report, Error *error) {
        int r = check_previous(replacement, error);
        if (r < 0 || replacement_is_unchanged(replacement, report))
                return r;

        _cleanup_close_ int previous_fd = replacement_open_previous(replacement);
        r = set_access(replacement, previous_fd, report, error);
        if (r < 0)
                return r;
        if (fsync(replacement->fd) < 0 && errno != EINVAL)
                return fail(replacement, -errno, "write", error);

        replacement->is_staged = true;
        return 0;
}

static int take_names(Replacement *const *all, size_t n, Error *error) {
        for (size_t i = 0; i < n; i++) {
                int r = all[i]->is_staged ? take_name(all[i], i + 1 < n, error) : 0;
                if (r >= 0)
                        continue;

                while (i > 0)
                        give_name_back(all[--i]);
                return r;
        }
        return 0;
}

int replacement_publish_all(Replacement *const *all, size_t n, Report *report, Error *error) {
        bool any = false;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < n; i++) {
                r = stage(all[i], report, error);
                any = any || all[i]->is_staged;
        }
        if (r < 0 || !any)
                return r;

        r = report_check_canceled(report, error);
        if (r >= 0)
                r = take_names(all, n, error);
        for (size_t i = 0; r >= 0 && i < n; i++)
                r = all[i]->is_staged ? sync_directory(all[i], error) : 0;
        return r < 0 ? r : 1;
}

int replacement_publish(Replacement *replacement, Report *report, Error *error) {
        return replacement_publish_all(&replacement, 1, report, error);
}
