/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/parse.h"
#include "base/text-file.h"
#include "compat/unpack/follow.h"
#include "compat/unpack/selection.h"

#define UNANCHORED "... "

typedef struct SelectionReader {
        Selection *selection;
        const Command *command;
        PatternSyntax syntax;
} SelectionReader;

typedef int (*PatternAdder)(const SelectionReader *reader, const char *text, Error *error);

void selection_done(Selection *selection) {
        patterns_done(&selection->patterns);
}

static bool follows_links(const Command *command) {
        return HAS_FLAG(command, "-follow-symlinks", "-missing-symlinks", "-match");
}

int selection_syntax(const Command *command, PatternSyntax *ret, Error *error) {
        bool literal = command_flag(command, "-no-wildcards") || follows_links(command);
        bool regex = command_flag(command, "-regex");

        *ret = regex ? SYNTAX_REGEX : literal ? SYNTAX_LITERAL : SYNTAX_SHELL;
        return regex && literal ? error_set(error, -EINVAL,
                                            "-regex cannot go with -no-wildcards, or a flag that implies it")
                                : 0;
}

static int add_extract(const SelectionReader *reader, const char *text, Error *error) {
        Selection *selection = reader->selection;

        selection->has_extracts = true;
        if (*text == '/' && !text[strspn(text, "/")]) {
                selection->extracts.is_last = true;
                return 0;
        }
        return patterns_add(&selection->patterns, &selection->extracts, text, reader->syntax, error);
}

static int add_exclude(const SelectionReader *reader, const char *text, Error *error) {
        Selection *selection = reader->selection;
        bool anchored = strncmp(text, UNANCHORED, strlen(UNANCHORED)) != 0;

        selection->has_excludes = true;
        return patterns_add(&selection->patterns,
                            anchored ? &selection->excludes : &selection->unanchored_excludes,
                            anchored ? text : text + strlen(UNANCHORED), reader->syntax, error);
}

static int add_resolved(Selection *selection, const ResolvedEntry *entry, Error *error) {
        _cleanup_array_ ARRAY(const char *) names = {};
        PatternNode *node = &selection->extracts;

        for (; entry->parent; entry = entry->parent)
                if (array_append(&names, entry->name) < 0)
                        return error_oom(error);

        while (names.n > 0) {
                const char *name = names.items[--names.n];

                int r = patterns_descend(&selection->patterns, &node, name, strlen(name), SYNTAX_LITERAL,
                                         error);
                if (r < 0)
                        return r;
        }
        node->is_last = selection->has_extracts = true;
        return 0;
}

/* Adds where the path leads, and every link on the way, so that it leads there after unpacking too. */
static int add_followed(const SelectionReader *reader, const char *path, Error *error) {
        Selection *selection = reader->selection;
        _cleanup_(follower_done) LinkFollower follower = { selection->image };
        const ResolvedEntry *entry = follower_add(&follower, NULL, "", image_root(selection->image));

        int r = entry ? follow_path(&follower, &entry, path, error) : error_oom(error);
        if (r < 0)
                return r;
        if (r == 0 && HAS_FLAG(reader->command, "-missing-symlinks", "-match"))
                return error_set(error, -ENOENT, "Extract filename %s can't be resolved", path);
        if (r == 0) {
                print_plain("Extract filename %s can't be resolved", path);
                return add_extract(reader, path, error);
        }

        r = add_resolved(selection, entry, error);
        for (size_t i = 0; i < follower.links.n && r >= 0; i++)
                r = add_resolved(selection, follower.links.items[i], error);
        return r;
}

/* Unlike in our own lists, white space at the end of a line is part of the name. A backslash protects white
 * space or '#' at its start. */
static int add_file(const SelectionReader *reader, const char *path, PatternAdder add, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        char *text;
        int r;

        while ((r = text_file_next(&file, &text, error)) > 0) {
                while (isspace((unsigned char) *text))
                        text++;
                if (*text == '#')
                        continue;

                text += *text == '\\';
                r = *text ? add(reader, text, error) : 0;
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", path, file.line);
        }
        return r;
}

static int add_flag(const SelectionReader *reader, const GivenFlag *flag, Error *error) {
        int64_t *depth = &reader->selection->max_depth;

        if (strcmp(flag->name, "-ef") == 0)
                return add_file(reader, flag->value, add_extract, error);
        if (strcmp(flag->name, "-excf") == 0)
                return add_file(reader, flag->value, add_exclude, error);
        if (strcmp(flag->name, "-exclude-list") == 0)
                return add_exclude(reader, flag->value, error);
        if (strcmp(flag->name, "-max-depth") == 0 &&
            ((parse_integer(flag->value, depth, NULL) < 0 && parse_size(flag->value, depth, NULL) < 0) ||
             *depth < 0))
                return error_set(error, -EINVAL, "-max-depth: '%s' is not a number of levels", flag->value);
        return 0;
}

int selection_read(Selection *selection, const Command *command, Image *image, Error *error) {
        SelectionReader reader = { selection, command };
        PatternAdder add_operand = command_flag(command, "-excludes") ? add_exclude
                                   : follows_links(command)           ? add_followed
                                                                      : add_extract;

        selection->image = image;
        selection->max_depth = INT64_MAX;

        int r = selection_syntax(command, &reader.syntax, error);
        for (size_t i = 0; i < command->given.n && r >= 0; i++)
                r = add_flag(&reader, &command->given.items[i], error);
        for (size_t i = 1; i < command->operands.n && r >= 0; i++)
                r = add_operand(&reader, command_operand(command, i), error);
        return r;
}

bool selection_is_everything(const Selection *selection) {
        return !selection->has_extracts && !selection->has_excludes && selection->max_depth == INT64_MAX;
}

/* The nodes that have matched the path to a directory. */
typedef struct DirectoryMatches {
        PatternNodes extracts, excludes;
        bool whole; /* an extract pattern has ended here or above */
} DirectoryMatches;

typedef ARRAY(DirectoryMatches) MatchesByDepth;

static void matches_done(MatchesByDepth *levels) {
        for (size_t i = 0; i < levels->n; i++) {
                array_done(&levels->items[i].extracts);
                array_done(&levels->items[i].excludes);
        }
        array_done(levels);
}

/* patterns_advance() for several nodes. */
static int
advance(const Selection *selection, const PatternNodes *parents, const char *name, PatternNodes *matches) {
        int r = 0;

        for (size_t i = 0; i < parents->n && r == 0; i++)
                r = patterns_advance(&selection->patterns, parents->items[i], name, matches);
        return r;
}

/* Returns 1 if the entry is chosen, 0 or -ENOMEM. */
static int match_entry(const Selection *selection, MatchesByDepth *levels, const WalkEntry *entry) {
        if (levels->n == entry->depth && array_append(levels, (DirectoryMatches){}) < 0)
                return -ENOMEM;

        assert(entry->depth < levels->n);
        DirectoryMatches *own = &levels->items[entry->depth];
        own->extracts.n = own->excludes.n = 0;
        if (selection->has_excludes && array_append(&own->excludes, &selection->unanchored_excludes) < 0)
                return -ENOMEM;
        if (entry->depth == 0) {
                own->whole = !selection->has_extracts || selection->extracts.is_last;
                return array_append(&own->extracts, &selection->extracts)
                               ?: array_append(&own->excludes, &selection->excludes) ?: 1;
        }

        const DirectoryMatches *parent = own - 1;
        int r = parent->whole ? 1 : advance(selection, &parent->extracts, entry->name, &own->extracts);
        if (r < 0 || (r == 0 && (own->extracts.n == 0 || entry->inode.type != INODE_DIRECTORY)))
                return r;

        own->whole = r > 0;
        r = advance(selection, &parent->excludes, entry->name, &own->excludes);
        return r < 0 ? r : r == 0;
}

int selection_walk(const Selection *selection, SelectionVisitor visit, void *userdata, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        _cleanup_(matches_done) MatchesByDepth levels = {};
        const WalkEntry *entry;

        int r = image_walk_new(selection->image, image_root(selection->image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                if (entry->leaving)
                        continue;

                r = match_entry(selection, &levels, entry);
                if (r < 0)
                        return error_oom(error);

                r = r > 0 ? visit(entry, userdata, error) : SELECTION_SKIP;
                if (r == SELECTION_SKIP || entry->depth >= selection->max_depth)
                        image_walk_skip(walk);
        }
        return r;
}
