/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "compat/ng/destination.h"
#include "compat/ng/generated.h"
#include "compat/ng/unpacking.h"

typedef struct UnpackList {
        const Subtree *subtree;
        size_t base_size; /* of the path of the directory that the destination stands for, with its slash */
        const char *destination;
        int destination_fd;
        FILE *stream;
        unsigned old_depth; /* down to which the entry's directories are in the destination already */
} UnpackList;

/* The original merges directories and replaces nothing, so a job that may replace is safe after this check.
 */
static int
list_entry(_unused_ const Subtree *subtree, const WalkEntry *entry, void *userdata, Error *error) {
        UnpackList *list = userdata;
        const char *path = entry->path + list->base_size;
        unsigned depth = MAX(entry->depth, 1);
        struct stat status;

        fprintf(list->stream, "%u/%s%c", depth, entry->name, 0);

        list->old_depth = MIN(list->old_depth, depth - 1);
        if (list->old_depth < depth - 1 ||
            fstatat(list->destination_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return 0;
        if (!S_ISDIR(status.st_mode) || entry->inode.type != INODE_DIRECTORY)
                return error_set_errno(error, -EEXIST, "cannot create %s/%s", list->destination, path);

        list->old_depth = depth;
        return 0;
}

static int write_list(FILE *stream, void *userdata, Error *error) {
        UnpackList *list = userdata;

        list->stream = stream;
        return subtree_visit(list->subtree, true, list_entry, list, error);
}

static void choose_attributes(Command *command) {
        Options *options = &command->options;

        options->force = options->strict = options->no_hard_links = options->keep_set_id = true;
        options->no_owners = !command_flag(command, "--chown");
        options->no_modes = !command_flag(command, "--chmod");
        options->no_times = !command_flag(command, "--set-times");
        options->no_xattrs = !command_flag(command, "--set-xattr");
}

int unpack_subtree(Command *command, const Subtree *subtree, Error *error) {
        _cleanup_(session_done) Session session = {};
        const char *destination = command_flag(command, "--unpack-root") ?: ".";
        size_t base_size = subtree->top.type == INODE_DIRECTORY ? strlen(subtree->path) + !!*subtree->path
                                                                : (size_t) (subtree->name - subtree->path);

        _cleanup_close_ int fd = open_destination(destination, error);
        if (fd < 0)
                return fd;

        choose_attributes(command);
        UnpackList list = { subtree, base_size, destination, fd };
        int r = generate_option_file(command, "entry-list", "the chosen entries", write_list, &list, error)
                        ?: frontend_set(command, error, "contents-of", "/%.*s", (int) base_size,
                                        subtree->path);
        if (r < 0)
                return r;

        /* To the client, "-" would be standard output. */
        return session_run_job(&session, command, JOB_UNPACK, command_operand(command, 0),
                               strcmp(destination, "-") == 0 ? "./-" : destination, error);
}
