/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "compat/unpack/survey.h"

typedef struct Surveyor {
        const Unsquashfs *state;
        ExtractionSurvey *survey;
        bool is_root, force;
        int old_fd;         /* the destination, if it is there */
        unsigned old_depth; /* the walk's directories down to this depth are there too */
        Hashmap seen;       /* references of inodes */
        bool in_refused;    /* the walk is below a directory that is not to be written */
        bool xattr_refused; /* the message about that comes once */
        ImageXattr xattr;   /* scratch */
} Surveyor;

typedef enum Severity {
        FATAL_IF_STRICT,
        FATAL_UNLESS_IGNORED,
        FATAL_ALWAYS,
} Severity;

void survey_done(ExtractionSurvey *survey) {
        array_done(&survey->list);
}

static void surveyor_done(Surveyor *surveyor) {
        safe_close(surveyor->old_fd);
        hashmap_done(&surveyor->seen);
}

static const char *type_name(InodeType type) {
        static const char *const names[] = {
                [INODE_SYMLINK] = "symlink",
                [INODE_BLOCK_DEVICE] = "block device",
                [INODE_CHAR_DEVICE] = "character device",
                [INODE_FIFO] = "fifo",
                [INODE_SOCKET] = "socket",
        };

        return names[type];
}

/* Prints the original's message, unless it would have stopped by now. Returns true. */
_printf_(3, 4) static bool complain(const Surveyor *surveyor, Severity severity, const char *format, ...) {
        const Command *command = surveyor->state->input.command;
        ExtractionSurvey *survey = surveyor->survey;
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        if (survey->failed)
                return true;

        survey->incomplete = true;
        survey->failed = severity == FATAL_ALWAYS || command_flag(command, "-strict-errors") ||
                         (severity == FATAL_UNLESS_IGNORED && !command_flag(command, "-ignore-errors"));

        va_start(arguments, format);
        if (vasprintf(&message, format, arguments) < 0)
                message = NULL;
        va_end(arguments);

        print_plain("%s%s", survey->failed ? "FATAL ERROR: " : "", message ?: "out of memory");
        return true;
}

static bool refuse_link(const Surveyor *surveyor, int code) {
        return complain(surveyor, FATAL_UNLESS_IGNORED,
                        "create_inode: failed to create hardlink, because %s", strerror(code));
}

/* Without -force no old directory is entered, so only the root's children can meet an old entry. */
static bool is_taken(const Surveyor *surveyor, const WalkEntry *entry) {
        struct stat status;

        return !surveyor->force && entry->depth == 1 && surveyor->old_fd >= 0 &&
               fstatat(surveyor->old_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Says why, if the entry is not to be written. */
static bool refuse_entry(const Surveyor *surveyor, const WalkEntry *entry, bool is_link) {
        const char *top = surveyor->state->listing.top, *path = entry->path;
        InodeType type = entry->inode.type;

        if (!surveyor->is_root && (type == INODE_BLOCK_DEVICE || type == INODE_CHAR_DEVICE))
                return is_link ? refuse_link(surveyor, ENOENT)
                               : complain(
                                         surveyor, FATAL_IF_STRICT,
                                         "create_inode: could not create %s %s/%s, because you're not superuser!",
                                         type_name(type), top, path);
        if (!is_taken(surveyor, entry))
                return false;

        if (is_link)
                return refuse_link(surveyor, EEXIST);
        if (type == INODE_DIRECTORY)
                return complain(surveyor, FATAL_UNLESS_IGNORED,
                                "dir_scan: failed to make directory %s/%s, because File exists", top, path);
        if (type == INODE_FILE)
                return complain(surveyor, FATAL_ALWAYS, "write_file: file %s/%s already exists", top, path);
        return complain(surveyor, FATAL_IF_STRICT,
                        "create_inode: failed to create %s %s/%s, because File exists", type_name(type), top,
                        path);
}

/* With -force the original writes through a link to a directory, wherever that leads. We replace it. */
static void check_old_link(Surveyor *surveyor, const WalkEntry *entry) {
        struct stat status;

        if (!surveyor->force || surveyor->old_fd < 0 || entry->inode.type != INODE_DIRECTORY ||
            entry->depth == 0 || entry->depth > surveyor->old_depth + 1)
                return;

        surveyor->old_depth = entry->depth - 1;
        if (fstatat(surveyor->old_fd, entry->path, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return;
        if (S_ISDIR(status.st_mode))
                surveyor->old_depth++;
        else if (S_ISLNK(status.st_mode))
                print_warning("replacing the symbolic link %s/%s with a directory, instead of following it",
                              surveyor->state->listing.top, entry->path);
}

/* An ordinary user gets only those named "user.*". */
static int check_xattrs(Surveyor *surveyor, const WalkEntry *entry, Error *error) {
        const Unsquashfs *state = surveyor->state;
        XattrCursor cursor;

        if (surveyor->is_root || surveyor->xattr_refused)
                return 0;

        int r = unsquashfs_xattrs_begin(state, &entry->inode, &cursor, error);
        while (r >= 0 && (r = unsquashfs_xattrs_next(state, &cursor, &surveyor->xattr, error)) > 0)
                if (strncmp(surveyor->xattr.name, "user.", strlen("user.")) != 0)
                        break;
        if (r <= 0)
                return r;

        surveyor->xattr_refused = complain(
                surveyor, FATAL_IF_STRICT,
                "write_xattr: could not write xattr %s for file %s%s%s because you're not superuser!",
                surveyor->xattr.name, state->listing.top, *entry->path ? "/" : "", entry->path);
        return 0;
}

/* Returns whether the entry is a later name of its inode, or -ENOMEM. */
static int count_entry(Surveyor *surveyor, const ImageInode *inode) {
        const ImageInfo *info = image_info(surveyor->state->input.image);
        ExtractionSurvey *survey = surveyor->survey;

        survey->n_entries++;
        if (inode->type == INODE_DIRECTORY)
                return false;

        survey->n_inodes++;
        if (hashmap_get(&surveyor->seen, inode->reference))
                return true;
        if (inode->type == INODE_FILE)
                survey->n_blocks += DIV_ROUND_UP(inode->size, info->super.block_size);
        return hashmap_add(&surveyor->seen, inode->reference, true);
}

static int survey_entry(const WalkEntry *entry, void *userdata, Error *error) {
        Surveyor *surveyor = userdata;

        int is_link = count_entry(surveyor, &entry->inode);
        if (is_link < 0)
                return error_oom(error);

        /* What is below a refused directory still counts for the header. */
        if (entry->depth <= 1)
                surveyor->in_refused = false;
        if (surveyor->in_refused)
                return 0;
        if (refuse_entry(surveyor, entry, is_link)) {
                surveyor->in_refused = entry->inode.type == INODE_DIRECTORY;
                return 0;
        }

        check_old_link(surveyor, entry);

        int r = check_xattrs(surveyor, entry, error);
        return r < 0 ? r : input_list_entry(&surveyor->survey->list, entry->depth, entry->name, error);
}

int survey_run(ExtractionSurvey *survey, const Unsquashfs *state, Error *error) {
        _cleanup_(surveyor_done) Surveyor surveyor = {
                .state = state,
                .survey = survey,
                .is_root = geteuid() == 0,
                .force = command_flag(state->input.command, "-force"),
                .old_fd = open(state->listing.top, O_PATH | O_DIRECTORY | O_CLOEXEC),
        };

        return unsquashfs_walk(state, survey_entry, &surveyor, error);
}
