/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unlike the patterns that choose what to unpack, these follow symbolic links, know "." and "..", and must
 * match. Whatever is matched but cannot be printed gets the original's message, and the rest goes on. */

#include <string.h>

#include "compat/unpack/cat.h"
#include "compat/unpack/follow.h"
#include "compat/unpack/selection.h"

/* From here on, expanding a file on several threads gains more than starting a job costs. */
#define JOB_SIZE_MIN MIB(4)

typedef struct Cat {
        const InputImage *input;
        PatternSyntax syntax;
        Patterns patterns;
        PatternNode pieces; /* the parent of every piece, so that each is compiled once */
        LinkFollower follower;
        bool incomplete;
        char buffer[KIB(128)];
} Cat;

static void cat_done(Cat *cat) {
        patterns_done(&cat->patterns);
        follower_done(&cat->follower);
}

#define complain(cat, format, path) ((cat)->incomplete = true, print_plain("cat: " format, path), 0)

/* Lists an entry after the directories above it. */
static int list_way_to(const ResolvedEntry *entry, Buffer *list, Error *error) {
        int r = entry->parent ? list_way_to(entry->parent, list, error) : 0;

        return r < 0 ? r : input_list_entry(list, entry->depth, entry->name, error);
}

static int print_by_job(const Cat *cat, const ResolvedEntry *file, Error *error) {
        _cleanup_array_ Buffer list = {};

        int r = list_way_to(file, &list, error);
        return r < 0 ? r : input_write_content(cat->input, &list, stdout, "standard output", error);
}

static int print_content(Cat *cat, const ResolvedEntry *file, Error *error) {
        int64_t n;

        if (file->inode.size >= JOB_SIZE_MIN && file->depth <= LIMIT_DEPTH)
                return print_by_job(cat, file, error);

        for (uint64_t at = 0; (n = image_read(cat->input->image, &file->inode, at, cat->buffer,
                                              sizeof(cat->buffer), error)) > 0;
             at += n)
                if (fwrite(cat->buffer, n, 1, stdout) != 1)
                        return error_set_errno(error, -errno, "cannot write to standard output");
        return n < 0 ? error_prefix(error, n, "%s: %s", cat->input->path, file->name) : 0;
}

static int
cat_below(Cat *cat, const ResolvedEntry *directory, const char *shown, const char *rest, Error *error);

/* `shown` is the entry's path as it was reached, and `rest` what is left of the pattern. */
static int
cat_entry(Cat *cat, const ResolvedEntry *entry, const char *shown, const char *rest, Error *error) {
        bool is_last = !rest[strspn(rest, "/")], is_link = entry->inode.type == INODE_SYMLINK;

        int r = is_link ? follow_link(&cat->follower, &entry, error) : 1;
        if (r <= 0)
                return r < 0 ? r : complain(cat, "%s failed to resolve symbolic link", shown);

        InodeType type = entry->inode.type;
        if (is_last && type == INODE_FILE)
                return print_content(cat, entry, error);
        if (!is_last && type == INODE_DIRECTORY)
                return cat_below(cat, entry, shown, rest, error);

        if (is_link)
                return is_last ? complain(cat, "%s symbolic link does not resolve to a regular file", shown)
                               : complain(cat, "%s symbolic link does not resolve to a directory", shown);
        if (!is_last)
                return complain(cat, "%s is not a directory", shown);
        return type == INODE_DIRECTORY ? complain(cat, "%s is a directory", *shown ? shown : "/")
                                       : complain(cat, "%s is not a regular file", shown);
}

/* Returns 1, since something has matched. */
static int
cat_child(Cat *cat, const ResolvedEntry *child, const char *shown, const char *rest, Error *error) {
        _cleanup_free_ char *path = NULL;

        if (!child || asprintf(&path, "%s/%s", shown, child->name) < 0)
                return path = NULL, error_oom(error);

        int r = cat_entry(cat, child, path, rest, error);
        return r < 0 ? r : 1;
}

/* Returns whether anything has matched. */
static int cat_matches(Cat *cat,
                       const ResolvedEntry *directory,
                       const PatternNode *piece,
                       const char *shown,
                       const char *rest,
                       Error *error) {
        Image *image = cat->input->image;
        DirectoryCursor cursor;
        bool matched = false;
        ImageInode inode;
        int r;

        if (piece->syntax == SYNTAX_LITERAL) {
                r = image_find(image, &directory->inode, piece->text, &inode, error);
                return r <= 0 ? r
                              : cat_child(cat, follower_add(&cat->follower, directory, piece->text, &inode),
                                          shown, rest, error);
        }

        r = image_directory_begin(image, &directory->inode, &cursor, error);
        while (r >= 0 && (r = image_directory_next(image, &cursor, error)) > 0) {
                if (!pattern_matches(piece, cursor.entry.name))
                        continue;

                matched = true;
                r = image_entry_inode(image, &cursor.entry, &inode, error);
                if (r >= 0)
                        r = cat_child(cat,
                                      follower_add(&cat->follower, directory, cursor.entry.name, &inode),
                                      shown, rest, error);
        }
        return r < 0 ? r : matched;
}

static int
cat_below(Cat *cat, const ResolvedEntry *directory, const char *shown, const char *rest, Error *error) {
        _cleanup_free_ char *typed = NULL;
        PatternNode *piece = &cat->pieces;
        const char *name;

        size_t length = path_next_name(&rest, &name);
        if (asprintf(&typed, "%s/%.*s", shown, (int) length, name) < 0)
                return typed = NULL, error_oom(error);

        if (length <= 2 && strspn(name, ".") == length) {
                const ResolvedEntry *next = length == 2 ? directory->parent : directory;

                return next ? cat_entry(cat, next, typed, rest, error)
                            : complain(cat, "%s, cannot ascend beyond root directory", typed);
        }

        int r = patterns_descend(&cat->patterns, &piece, name, length, cat->syntax, error);
        if (r == -EINVAL) {
                r = complain(cat, "invalid regex: %s", sqfsd_error_message(error));
                sqfsd_error_done(error);
                return r;
        }
        if (r >= 0)
                r = cat_matches(cat, directory, piece, shown, rest, error);
        return r != 0 ? r : complain(cat, "no matches for %s", typed);
}

static int cat_pattern(Cat *cat, const char *pattern, Error *error) {
        Image *image = cat->input->image;
        const char *name;
        size_t n_names = 0;

        /* Each name is a level of recursion. */
        for (const char *rest = pattern; path_next_name(&rest, &name) > 0;)
                if (++n_names > LIMIT_DEPTH + 1)
                        return error_set(error, -ENAMETOOLONG, "a pattern has more than %d names",
                                         LIMIT_DEPTH + 1);

        follower_done(&cat->follower);
        cat->follower = (LinkFollower){ image };

        const ResolvedEntry *root = follower_add(&cat->follower, NULL, "", image_root(image));
        return root ? cat_entry(cat, root, "", pattern, error) : error_oom(error);
}

int cat_files(const InputImage *input, Error *error) {
        _cleanup_(cat_done) Cat cat = { input };
        Command *command = input->command;

        command->no_progress = true;
        int r = selection_syntax(command, &cat.syntax, error);
        for (size_t i = 1; i < command->operands.n && r >= 0; i++)
                r = cat_pattern(&cat, command_operand(command, i), error);
        return r < 0 ? r : input_status(input, cat.incomplete);
}
