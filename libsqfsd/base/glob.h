/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Patterns for paths in a tree. They are anchored at the root, so "/proc", "./proc", "proc/" and "proc" are
 * the same. Within one name, '*', '?', '[...]' and '\' work as in the shell, on bytes, and match a leading
 * dot too. A name of "**" stands for any number of directories or, at the end, for all that is below.
 * A pattern also matches the path that is spelled just like it. */

#include "base/cleanup.h"
#include "base/error.h"

typedef struct GlobSet GlobSet;

/* NULL is the empty set: adding makes one, and every other function accepts it. Patterns with ".." are
 * refused. */
int glob_set_add(GlobSet **set, const char *pattern, Error *error);

/* The same for a path that has no wildcards, whatever it is spelled like. */
int glob_set_add_literal(GlobSet **set, const char *path, Error *error);

/* The same for mksquashfs's -wildcards: no wildcard matches a leading dot, and "!(a|b)" and its kin work. */
int glob_set_add_shell(GlobSet **set, const char *pattern, Error *error);

/* The same for its -regex: each name of the pattern is a regular expression, which may match anywhere in a
 * name. Neither of these two matches a path merely for being spelled like it. */
int glob_set_add_regex(GlobSet **set, const char *pattern, Error *error);

/* glob_set_add() for what is to be left out of a tree, which cannot be the root. */
int glob_set_add_exclude(GlobSet **set, const char *pattern, Error *error);

GlobSet *glob_set_free(GlobSet *set);
DEFINE_CLEANUP(GlobSet *, glob_set_free);

/* These are thread-safe. Paths are like "usr/bin" or "/usr/bin", and the root is "" or "/". The first two
 * remember which patterns have matched. */
bool glob_set_matches(GlobSet *set, const char *path);

/* Whether the path or a directory above it matches. */
bool glob_set_covers(GlobSet *set, const char *path);

/* Whether anything below a directory could match. */
bool glob_set_may_match_below(const GlobSet *set, const char *path);

/* The next pattern, as it was typed, that has matched nothing and lies below no other's match; or NULL.
 * The cursor starts at 0. */
const char *glob_set_next_unmatched(GlobSet *set, size_t *cursor);

/* The same after a walk that has tried the paths below each match as well. */
const char *glob_set_first_unmatched(const GlobSet *set);

/* Whether a pattern has neither wildcards nor escapes. */
bool glob_is_plain(const char *pattern);

/* Drops empty names and ".", in place, leaving a path like "usr/bin" or "". Returns false if it has "..". */
bool path_normalize(char *path);

/* What follows any mix of "/", "./" and "../" at the start of a path. It is empty for "." and "..". */
const char *path_skip_leading_dots(const char *path);
