/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "unpack/attributes.h"

#define MODE_PRIVATE 0600

static bool is_open(const CreatedEntry *created) {
        return created->entry->inode.type == INODE_FILE || created->entry->inode.type == INODE_DIRECTORY;
}

/* A directory that we made stays closed to others until the end, so nobody can open a file in it before the
 * file has its owner. */
mode_t attributes_initial_mode(const PlanEntry *entry) {
        mode_t mode = entry->inode.permissions;

        return entry->parent->merged ? MODE_PRIVATE : (mode & 0777) | MODE_PRIVATE;
}

mode_t attributes_learn_mode(EntryWriter *writer, const PlanEntry *entry, int fd) {
        CreationDefaults *defaults = &writer->defaults;
        mode_t asked = attributes_initial_mode(entry);
        struct stat status;

        if (defaults->merged_ancestor == entry->parent->merged_ancestor &&
            (asked & ~defaults->bits_tried) == 0)
                return asked & defaults->bits_granted;

        /* Bits that we did not ask for mean that the file system invents modes, as vfat does. */
        if (fstat(fd, &status) < 0 || (status.st_mode & 07777 & ~asked) != 0)
                return MODE_UNKNOWN;

        if (defaults->merged_ancestor != entry->parent->merged_ancestor)
                *defaults =
                        (CreationDefaults){ entry->parent->merged_ancestor, status.st_uid, status.st_gid };
        defaults->bits_tried |= asked;
        defaults->bits_granted |= status.st_mode & 0777;
        return status.st_mode & 0777;
}

/* Returns 1 if the entry has its owner, or 0 after a warning. */
static int restore_owner(EntryWriter *writer, const CreatedEntry *created, Error *error) {
        const CreationDefaults *defaults = &writer->defaults;
        const PlanEntry *entry = created->entry;
        uint32_t uid = entry->inode.uid, gid = entry->inode.gid;
        int r;

        if (!entry->merged && defaults->merged_ancestor == entry->parent->merged_ancestor &&
            defaults->uid == uid && defaults->gid == gid)
                return 1;

        /* To chown(), this id means "leave it as it is". */
        if (uid == UINT32_MAX || gid == UINT32_MAX)
                r = -EINVAL;
        else if (is_open(created))
                r = fchown(created->fd, uid, gid) < 0 ? -errno : 0;
        else
                r = fchownat(created->fd, writer_working_name(writer, entry), uid, gid,
                             AT_SYMLINK_NOFOLLOW) < 0
                            ? -errno
                            : 0;

        if (r == 0)
                return 1;
        if (!is_refusal(r))
                return writer_error(writer, entry, r, "set the owner of", error);
        return plan_warn(writer->destination->report, entry, "owner",
                         "owners could not be restored, which takes root (ls --manifest keeps them)", error);
}

static int set_xattr(EntryWriter *writer, const CreatedEntry *created, const ImageXattr *xattr) {
        char path[sizeof("/proc/self/fd/2147483647/") + LIMIT_NAME];
        const char *name = writer_working_name(writer, created->entry);

        if (is_open(created))
                return fsetxattr(created->fd, xattr->name, xattr->value, xattr->size, 0) < 0 ? -errno : 0;

        (void) snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", created->fd, name);
        if (lsetxattr(path, xattr->name, xattr->value, xattr->size, 0) == 0)
                return 0;
        if (errno != ENOENT)
                return -errno;

        /* /proc is not mounted, so change into the directory. unshare() keeps that from other threads. */
        if (unshare(CLONE_FS) < 0 || fchdir(created->fd) < 0)
                return -errno;
        return lsetxattr(name, xattr->name, xattr->value, xattr->size, 0) < 0 ? -errno : 0;
}

/* ext4 says ENOSPC both when it is full and when an inode's attributes outgrow one block. */
static bool is_too_large(int code, int fd) {
        struct statvfs space;

        if (code == -ENOSPC)
                return fstatvfs(fd, &space) == 0 && space.f_bavail > MIB(1) / MAX(space.f_frsize, 1);
        return code == -E2BIG || code == -ERANGE;
}

static int restore_xattrs(EntryWriter *writer, const CreatedEntry *created, Error *error) {
        const UnpackDestination *destination = writer->destination;
        const PlanEntry *entry = created->entry;
        XattrCursor cursor;

        if (entry->inode.xattrs == NO_XATTRS)
                return 0;
        if (!writer->xattr && !(writer->xattr = malloc(sizeof(ImageXattr))))
                return error_oom(error);

        int r = plan_xattrs_begin(destination->plan, entry, &cursor, error);
        while (r >= 0 &&
               (r = plan_xattrs_next(destination->plan, entry, &cursor, writer->xattr, error)) > 0) {
                r = set_xattr(writer, created, writer->xattr);
                if (r == 0)
                        continue;
                if (!is_refusal(r) && !is_too_large(r, created->fd))
                        return writer_error(writer, entry, r, "set an extended attribute of", error);

                _cleanup_free_ char *path = plan_entry_path(entry), *example = NULL;
                if (!path || asprintf(&example, "%s (%s)", path, writer->xattr->name) < 0)
                        return example = NULL, error_oom(error);
                r = report_warn(destination->report, "xattr", "extended attributes could not be restored",
                                example, error);
        }
        return r;
}

static int set_mode(EntryWriter *writer, const CreatedEntry *created, mode_t mode) {
        struct stat parent;

        if (is_open(created))
                return fchmod(created->fd, mode) < 0 ? -errno : 0;

        /* libc needs /proc for AT_SYMLINK_NOFOLLOW. The flag is left out where no other user can write to
         * the directory, and so swap the entry for a symlink. */
        bool ours =
                fstat(created->fd, &parent) == 0 && parent.st_uid == geteuid() && !(parent.st_mode & 022);
        const char *name = writer_working_name(writer, created->entry);
        return fchmodat(created->fd, name, mode, ours ? 0 : AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

static int set_time(EntryWriter *writer, const CreatedEntry *created) {
        const struct timespec times[2] = { { created->entry->inode.mtime },
                                           { created->entry->inode.mtime } };

        /* A time_t of 32 bits ends in 2038. */
        if (times[0].tv_sec < 0)
                return -EOVERFLOW;
        if (is_open(created))
                return futimens(created->fd, times) < 0 ? -errno : 0;

        const char *name = writer_working_name(writer, created->entry);
        return utimensat(created->fd, name, times, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
}

/* unsquashfs leaves the umask to open(), so it has no effect on a file whose mode has to be set afterwards:
 * one with the sticky bit, or a read-only one that gets extended attributes. */
static mode_t final_mode(const UnpackDestination *destination, const ImageInode *inode) {
        bool drops_set_id = destination->settings.no_owners && !destination->settings.keep_set_id;
        mode_t mode = inode->permissions & ~(drops_set_id ? S_ISUID | S_ISGID : 0);
        bool has_xattrs = inode->xattrs != NO_XATTRS && !destination->plan->settings.xattrs.drop_all;

        if (inode->type != INODE_FILE || (mode & S_ISVTX) || (has_xattrs && !(mode & S_IWUSR)))
                return mode;
        return mode & ~destination->settings.file_umask;
}

/* The order matters: chown clears set-id bits and capabilities, and a mode may forbid setting attributes. */
int attributes_restore(EntryWriter *writer, const CreatedEntry *created, Error *error) {
        Report *report = writer->destination->report;
        const PlanEntry *entry = created->entry;
        mode_t mode = final_mode(writer->destination, &entry->inode);

        int r = writer->destination->settings.no_owners ? 1 : restore_owner(writer, created, error);
        if (r < 0)
                return r;

        /* Without its owner, a set-id program would run as whoever unpacked it. */
        if (r == 0 && entry->inode.type == INODE_FILE && (mode & (S_ISUID | S_ISGID))) {
                mode &= ~(S_ISUID | S_ISGID);
                r = plan_warn(report, entry, "set-id", "set-id bits were left off files without their owner",
                              error);
        }
        if (r >= 0)
                r = restore_xattrs(writer, created, error);
        if (r < 0)
                return r;

        bool keeps_mode = entry->inode.type == INODE_SYMLINK ||
                          (entry->merged && writer->destination->plan->settings.no_modes);
        r = keeps_mode || mode == created->mode ? 0 : set_mode(writer, created, mode);
        if (r < 0 && !is_refusal(r))
                return writer_error(writer, entry, r, "set the mode of", error);
        if (r < 0 && (r = plan_warn(report, entry, "mode", "modes could not be restored", error)) < 0)
                return r;

        r = writer->destination->settings.no_times ? 0 : set_time(writer, created);
        if (r < 0 && r != -EOVERFLOW && !is_refusal(r))
                return writer_error(writer, entry, r, "set the time of", error);
        return r < 0 ? plan_warn(report, entry, "time", "times could not be restored", error) : 0;
}
