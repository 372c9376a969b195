/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>

#include "base/parse.h"
#include "base/text-file.h"
#include "compat/unpack/selection.h"

void selection_done(Selection *selection) {
        selection->patterns = glob_set_free(selection->patterns);
}

static int add_pattern(Selection *selection, const Command *command, const char *text, Error *error) {
        bool literal = command_flag(command, "-no-wildcards");

        return (literal ? glob_set_add_literal : glob_set_add_shell)(&selection->patterns, text, error);
}

static int add_file(Selection *selection, const Command *command, const char *path, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        char *line;
        int r = 0;

        while (r >= 0 && (r = text_file_next_entry(&file, &line, error)) > 0)
                r = add_pattern(selection, command, line, error);
        return r;
}

int selection_read(Selection *selection, const Command *command, Error *error) {
        const char *depth = command_flag(command, "-max-depth"), *path;

        selection->max_depth = LIMIT_DEPTH + 1;
        int r = depth ? parse_size(depth, &selection->max_depth, error) : 0;

        for (size_t i = 1; i < command->operands.n && r >= 0; i++)
                r = add_pattern(selection, command, command_operand(command, i), error);
        for (size_t cursor = 0; r >= 0 && (path = frontend_next_value(command, "-ef", &cursor));)
                r = add_file(selection, command, path, error);
        return r;
}

int selection_walk(
        const Selection *selection, Image *image, SelectionVisitor visit, void *userdata, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        unsigned match_depth = UINT_MAX; /* the depth of the match that the walk is in or below */
        const WalkEntry *entry;

        int r = image_walk_new(image, image_root(image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                bool enters = entry->inode.type == INODE_DIRECTORY && !entry->leaving;

                if (entry->depth <= match_depth && !entry->leaving)
                        match_depth =
                                !selection->patterns || glob_set_matches(selection->patterns, entry->path)
                                        ? entry->depth
                                        : UINT_MAX;

                SelectionMatch match = entry->depth < match_depth    ? ENTRY_ABOVE_MATCH
                                       : entry->depth == match_depth ? ENTRY_MATCHES
                                                                     : ENTRY_BELOW_MATCH;
                bool wanted = match != ENTRY_ABOVE_MATCH || entry->leaving ||
                              (enters && glob_set_may_match_below(selection->patterns, entry->path));

                r = wanted ? visit(entry, match, userdata, error) : SELECTION_SKIP;
                if (enters && (r == SELECTION_SKIP || entry->depth >= selection->max_depth))
                        image_walk_skip(walk);
        }
        return r;
}
