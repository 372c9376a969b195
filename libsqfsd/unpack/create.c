/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/listing.h"
#include "unpack/create.h"

static int compare_names(const void *a, const void *b) {
        return strcmp(*(char *const *) a, *(char *const *) b);
}

/* Compares with a listing, which gives names exactly as stored, instead of calling stat() on each. Where
 * case is ignored, stat() would find one old file for both "a" and "A", and the second would replace the
 * first. */
int create_mark_taken_names(EntryWriter *writer, PlanEntry *directory, Error *error) {
        _cleanup_array_ ARRAY(char *) names = {};
        _cleanup_(arena_done) Arena arena = {};

        int directory_fd = writer_open_directory(writer, directory, error);
        if (directory_fd < 0)
                return directory_fd;

        _cleanup_(closedirp) DIR *listing = listing_open(directory_fd);
        if (!listing)
                return writer_error(writer, directory, -errno, "list", error);

        for (const char *found; (found = listing_next(listing));) {
                char *name = arena_copy(&arena, found, strlen(found));
                if (!name || array_append(&names, name) < 0)
                        return error_oom(error);
        }
        if (errno != 0)
                return writer_error(writer, directory, -errno, "list", error);
        if (names.n == 0)
                return 0;

        qsort(names.items, names.n, sizeof(char *), compare_names);
        for (PlanEntry *child = directory->first_child; child; child = child->next_sibling)
                child->name_taken = bsearch(&(char *){ child->name }, names.items, names.n, sizeof(char *),
                                            compare_names);
        return 1;
}

void create_discard(EntryWriter *writer, const PlanEntry *entry) {
        int fd = writer_open_directory(writer, entry->parent, NULL);

        if (fd >= 0)
                (void) unlinkat(fd, writer_working_name(writer, entry),
                                entry->inode.type == INODE_DIRECTORY ? AT_REMOVEDIR : 0);
}

static int rename_over(int fd, const char *temporary, const char *name) {
        /* Exchange and unlink, if possible: ext4 starts writing a file out when it is renamed over another,
         * which doubles an unpack's time. An old directory that is not empty is swapped back. */
        if (renameat2(fd, temporary, fd, name, RENAME_EXCHANGE) == 0) {
                if (unlinkat(fd, temporary, 0) == 0 || unlinkat(fd, temporary, AT_REMOVEDIR) == 0)
                        return 0;
                if (renameat2(fd, temporary, fd, name, RENAME_EXCHANGE) < 0)
                        return -errno;
        }

        if (renameat(fd, temporary, fd, name) == 0)
                return 0;
        if (errno != EISDIR && errno != ENOTDIR)
                return -errno;

        /* Only one of the two is a directory. */
        if (unlinkat(fd, name, errno == EISDIR ? AT_REMOVEDIR : 0) < 0)
                return -errno;
        return renameat(fd, temporary, fd, name) < 0 ? -errno : 0;
}

int create_commit(EntryWriter *writer, PlanEntry *entry, Error *error) {
        if (!entry->name_taken)
                return 0;

        int fd = writer_open_directory(writer, entry->parent, error);
        if (fd < 0)
                return fd;

        int r = rename_over(fd, writer_working_name(writer, entry), entry->name);
        if (r < 0) {
                create_discard(writer, entry);
                return writer_error(writer, entry, r, "replace", error);
        }

        entry->name_taken = false;
        return 0;
}

static int skip(EntryWriter *writer, PlanEntry *entry, const char *kind, const char *summary, Error *error) {
        entry->skipped = true;
        return plan_warn(writer->destination->report, entry, kind, summary, error);
}

static int skip_or_fail(EntryWriter *writer, PlanEntry *entry, int code, Error *error) {
        if (code == -EEXIST)
                return skip(writer, entry, "name-clash",
                            "entries were left out because the file system takes their name for another's",
                            error);
        if (code == -ENAMETOOLONG || code == -EINVAL || code == -EILSEQ)
                return skip(writer, entry, "name",
                            "entries were left out because the file system does not allow their name",
                            error);
        return writer_error(writer, entry, code, "create", error);
}

/* Returns 1 if a directory is there to be merged into. */
static int find_directory(EntryWriter *writer, PlanEntry *entry, Error *error) {
        struct stat status;

        int fd = writer_open_directory(writer, entry->parent, error);
        if (fd < 0)
                return fd;
        if (fstatat(fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode))
                return 0;

        /* An earlier unpack may have left it read-only. It gets the image's mode at the end. */
        if (!entry->implied && (status.st_mode & S_IRWXU) != S_IRWXU)
                (void) fchmodat(fd, entry->name, (status.st_mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
        return 1;
}

int create_directory(EntryWriter *writer, PlanEntry *entry, Error *error) {
        int r = entry->name_taken ? find_directory(writer, entry, error) : 0;
        if (r < 0)
                return r;

        entry->merged = r > 0;
        entry->merged_ancestor = entry->merged ? entry : entry->parent->merged_ancestor;
        if (entry->merged)
                return create_mark_taken_names(writer, entry, error);

        int fd = writer_open_directory(writer, entry->parent, error);
        if (fd < 0)
                return fd;
        if (mkdirat(fd, writer_working_name(writer, entry), S_IRWXU) < 0)
                return skip_or_fail(writer, entry, -errno, error);
        return create_commit(writer, entry, error);
}

int create_file(EntryWriter *writer, PlanEntry *entry, CreatedEntry *ret, Error *error) {
        int parent_fd = writer_open_directory(writer, entry->parent, error);
        if (parent_fd < 0)
                return parent_fd;

        int fd = openat(parent_fd, writer_working_name(writer, entry),
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, attributes_initial_mode(entry));
        if (fd < 0) {
                *ret = (CreatedEntry){ entry, -EBADF };
                return skip_or_fail(writer, entry, -errno, error);
        }

        *ret = (CreatedEntry){ entry, fd, attributes_learn_mode(writer, entry, fd) };
        return 0;
}

static int complete_special(EntryWriter *writer, const CreatedEntry *created, Error *error) {
        int r = attributes_restore(writer, created, error);
        if (r < 0) {
                create_discard(writer, created->entry);
                return r;
        }
        return create_commit(writer, created->entry, error);
}

int create_special(EntryWriter *writer, PlanEntry *entry, Error *error) {
        const UnpackPlan *plan = writer->destination->plan;
        const ImageInode *inode = &entry->inode;
        char target[LIMIT_SYMLINK + 1];

        int r = inode->type == INODE_SYMLINK ? image_read_link(plan->settings.image, inode, target, error)
                                             : 0;
        if (r < 0)
                return plan_prefix_error(plan, entry, r, error);

        int fd = writer_open_directory(writer, entry->parent, error);
        if (fd < 0)
                return fd;

        const char *name = writer_working_name(writer, entry);
        if (inode->type == INODE_SYMLINK)
                r = symlinkat(target, fd, name);
        else
                r = mknodat(fd, name, image_inode_mode(inode) & S_IFMT,
                            makedev(inode->device_major, inode->device_minor));
        if (r == 0)
                return complete_special(writer, &(CreatedEntry){ entry, fd, MODE_UNKNOWN }, error);

        if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
                return skip_or_fail(writer, entry, -errno, error);
        if (inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE)
                return skip(writer, entry, "device", "device nodes could not be created, which takes root",
                            error);
        return skip(writer, entry, "file-type",
                    "entries were left out because the file system lacks their type", error);
}

/* Returns 0, the errno value that linkat() gave, or a negative one with an error. */
static int try_link(EntryWriter *writer, const PlanEntry *entry, const PlanEntry *original, Error *error) {
        int fd = writer_open_directory(writer, original->parent, error);
        if (fd < 0)
                return fd;

        _cleanup_close_ int original_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (original_fd < 0)
                return writer_error(writer, original->parent, -errno, "open", error);

        fd = writer_open_directory(writer, entry->parent, error);
        if (fd < 0)
                return fd;
        return linkat(original_fd, original->name, fd, writer_working_name(writer, entry), 0) < 0 ? errno
                                                                                                  : 0;
}

int create_hard_link(EntryWriter *writer, PlanEntry *entry, const PlanEntry *original, Error *error) {
        int r;

        if (!original)
                return 1;

        do
                r = try_link(writer, entry, original, error);
        while (r == EXDEV && (original = original->earlier_copy));
        if (r < 0)
                return r;
        if (r == 0)
                return create_commit(writer, entry, error);
        if (r != EXDEV && r != EMLINK && r != EPERM && r != EOPNOTSUPP && r != ENOSYS)
                return skip_or_fail(writer, entry, -r, error);

        r = plan_warn(writer->destination->report, entry, "hard-link",
                      "hard links could not be made, and are copies", error);
        return r < 0 ? r : 1;
}
