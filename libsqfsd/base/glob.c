/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Matches paths against a set of patterns, and remembers which patterns have matched.
 *
 * Every entry of a tree is tried against an exclude list that may have many thousands of lines, most of them
 * plain paths. So each pattern is hashed by its text, which finds the plain ones in one lookup, and only
 * those with wildcards are tried in turn. These are cut at their slashes and matched one name at a time by
 * fnmatch(), so that no wildcard crosses a slash; names_match() adds "**".
 *
 * Patterns are stored normalised, without a leading slash, and each text only once. After the last one is
 * added, nothing changes but the atomic `matched` flags, so any number of threads may match at once. */

#include <fnmatch.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/glob.h"
#include "base/hashmap.h"
#include "base/regex.h"

#define LITERAL (-1) /* as fnmatch() flags: no character of the pattern is a wildcard */
#define REGEX (-2)   /* likewise: its names are regular expressions */

typedef struct GlobPattern {
        const char *typed;  /* for messages */
        const char *path;   /* normalised */
        const char **names; /* `path` cut at its slashes, then NULL; only if it has wildcards */
        regex_t **regexes;  /* for REGEX: one for each of `names`, or NULL for "**" */
        int flags;          /* for fnmatch() */
        atomic_bool matched;
} GlobPattern;

struct GlobSet {
        Arena arena;
        ARRAY(GlobPattern *) all, with_wildcards;
        Hashmap by_path; /* all patterns, by the hash of their path */
        Hashmap parents; /* the hashes of the directories above each pattern's path */
};

bool glob_is_plain(const char *pattern) {
        return !strpbrk(pattern, "*?[\\");
}

bool path_normalize(char *path) {
        char *out = path;

        for (const char *name = path; *(name += strspn(name, "/"));) {
                size_t length = strcspn(name, "/");

                if (length == 2 && memcmp(name, "..", 2) == 0)
                        return false;
                if (length > 1 || *name != '.') {
                        if (out > path)
                                *out++ = '/';
                        out = (char *) memmove(out, name, length) + length;
                }
                name += length;
        }
        *out = 0;
        return true;
}

const char *path_skip_leading_dots(const char *path) {
        for (;;) {
                path += strspn(path, "/");

                size_t n = strspn(path, ".");
                if (n == 0 || n > 2 || (path[n] && path[n] != '/'))
                        return path;
                path += n;
        }
}

static int split_names(GlobSet *set, GlobPattern *pattern) {
        size_t n = 1;

        for (const char *slash = pattern->path; (slash = strchr(slash, '/')); slash++)
                n++;

        char *rest = arena_copy(&set->arena, pattern->path, strlen(pattern->path));
        pattern->names = arena_alloc(&set->arena, (n + 1) * sizeof(*pattern->names));
        if (!rest || !pattern->names)
                return -ENOMEM;

        for (size_t i = 0; i < n; i++)
                pattern->names[i] = strsep(&rest, "/");
        return array_append(&set->with_wildcards, pattern);
}

static bool is_any_depth(const char *name) {
        return name && strcmp(name, "**") == 0;
}

static int compile_names(GlobSet *set, GlobPattern *pattern, Error *error) {
        size_t n = 0;
        int r = 0;

        while (pattern->names[n])
                n++;
        pattern->regexes = arena_alloc(&set->arena, n * sizeof(regex_t *));
        if (!pattern->regexes)
                return error_oom(error);

        for (size_t i = 0; r >= 0 && i < n; i++)
                if (!is_any_depth(pattern->names[i]))
                        r = regex_new(pattern->names[i], &pattern->regexes[i], error);
        return r;
}

static int index_pattern(GlobSet *set, GlobPattern *pattern) {
        const char *path = pattern->path;

        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
                uint64_t key = hash_bytes(path, slash - path, 0);
                if (!hashmap_get(&set->parents, key) && hashmap_add(&set->parents, key, true) < 0)
                        return -ENOMEM;
        }
        if (hashmap_add(&set->by_path, hash_bytes(path, strlen(path), 0), PTR_TO_VALUE(pattern)) < 0)
                return -ENOMEM;
        return array_append(&set->all, pattern);
}

static GlobPattern *find_by_text(const GlobSet *set, const char *path, size_t length) {
        uint64_t key = hash_bytes(path, length, 0);
        GlobPattern *pattern;

        for (size_t cursor = 0; (pattern = VALUE_TO_PTR(hashmap_next(&set->by_path, key, &cursor)));)
                if (strncmp(pattern->path, path, length) == 0 && pattern->path[length] == 0)
                        break;
        return pattern;
}

static int add(GlobSet **set_pointer, const char *typed, int flags, Error *error) {
        GlobSet *set = *set_pointer = *set_pointer ?: calloc(1, sizeof(*set));
        if (!set)
                return error_oom(error);

        char *path = arena_copy(&set->arena, typed, strlen(typed));
        if (!path)
                return error_oom(error);
        if (*typed == 0)
                return error_set(error, -EINVAL, "a pattern is empty");
        if (!path_normalize(path))
                return error_set(error, -EINVAL, "pattern '%s' has '..'; patterns start at the root", typed);

        GlobPattern *pattern = find_by_text(set, path, strlen(path));
        if (!pattern) {
                pattern = arena_alloc(&set->arena, sizeof(*pattern));
                if (!pattern)
                        return error_oom(error);

                pattern->typed = arena_copy(&set->arena, typed, strlen(typed));
                pattern->path = path;
                if (!pattern->typed || index_pattern(set, pattern) < 0)
                        return error_oom(error);
        }
        if (flags == LITERAL || pattern->names || (flags != REGEX && !strpbrk(path, "*?[(\\")))
                return 0;

        pattern->flags = flags;
        if (split_names(set, pattern) < 0)
                return error_oom(error);
        return flags == REGEX ? compile_names(set, pattern, error) : 0;
}

int glob_set_add(GlobSet **set, const char *pattern, Error *error) {
        return add(set, pattern, 0, error);
}

int glob_set_add_shell(GlobSet **set, const char *pattern, Error *error) {
        return add(set, pattern, FNM_PERIOD | FNM_EXTMATCH, error);
}

int glob_set_add_regex(GlobSet **set, const char *pattern, Error *error) {
        return add(set, pattern, REGEX, error);
}

int glob_set_add_literal(GlobSet **set, const char *path, Error *error) {
        return add(set, path, LITERAL, error);
}

int glob_set_add_exclude(GlobSet **set, const char *pattern, Error *error) {
        int r = glob_set_add(set, pattern, error);

        if (r >= 0 && pattern[strspn(pattern, "./")] == 0 && glob_set_matches(*set, ""))
                return error_set(error, -EINVAL, "pattern '%s' would exclude the root itself", pattern);
        return r;
}

GlobSet *glob_set_free(GlobSet *set) {
        if (!set)
                return NULL;

        for (size_t i = 0; i < set->with_wildcards.n; i++) {
                const GlobPattern *pattern = set->with_wildcards.items[i];

                for (size_t j = 0; pattern->regexes && pattern->names[j]; j++)
                        regex_free(pattern->regexes[j]);
        }
        arena_done(&set->arena);
        array_done(&set->all);
        array_done(&set->with_wildcards);
        hashmap_done(&set->by_path);
        hashmap_done(&set->parents);
        free(set);
        return NULL;
}

/* Given the start of a name in a path, returns the start of the next. After the last name that is one past
 * the path's end, so loops stop on `path >= end`. */
static const char *next_name(const char *name) {
        return strchrnul(name, '/') + 1;
}

static bool name_matches(const GlobPattern *pattern, const char **wanted, const char *name) {
        size_t length = strcspn(name, "/");
        char copy[PATH_MAX];

        if (length >= sizeof(copy))
                return false;
        *(char *) mempcpy(copy, name, length) = 0;
        return pattern->regexes ? regex_matches(pattern->regexes[wanted - pattern->names], copy)
                                : fnmatch(*wanted, copy, pattern->flags) == 0;
}

/* Matches the pattern's names against those of the path up to `end`. A "**" first stands for no name, and
 * on each mismatch takes one more. Only the latest "**" is ever tried again, since it can take whatever an
 * earlier one would have. So the cost is at most the product of the two numbers of names. */
static bool names_match(const GlobPattern *pattern, const char *path, const char *end) {
        const char **names = pattern->names, **retry_names = NULL, *retry_path = NULL;

        while (path < end) {
                if (is_any_depth(*names)) {
                        if (!names[1])
                                return true;
                        retry_names = ++names;
                        retry_path = path;
                } else if (*names && name_matches(pattern, names, path)) {
                        names++;
                        path = next_name(path);
                } else if (retry_names) {
                        names = retry_names;
                        path = retry_path = next_name(retry_path);
                } else
                        return false;
        }
        return !*names;
}

/* Reading first keeps threads from fighting over the cache line of a pattern that matches often. */
static bool mark_matched(GlobPattern *pattern) {
        if (!pattern->matched)
                pattern->matched = true;
        return true;
}

/* Whether the first `length` bytes of the path match. It goes on after a match, to mark every pattern that
 * matches too. */
static bool prefix_matches(GlobSet *set, const char *path, size_t length) {
        GlobPattern *same_text = find_by_text(set, path, length);
        bool found = same_text && same_text->flags == 0 && mark_matched(same_text);

        for (size_t i = 0; i < set->with_wildcards.n; i++) {
                GlobPattern *pattern = set->with_wildcards.items[i];
                if (!(found && pattern->matched) && names_match(pattern, path, path + length))
                        found = mark_matched(pattern);
        }
        return found;
}

bool glob_set_matches(GlobSet *set, const char *path) {
        path += *path == '/';
        return set && prefix_matches(set, path, strlen(path));
}

static bool parent_matches(GlobSet *set, const char *path) {
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
                if (prefix_matches(set, path, slash - path))
                        return true;
        return *path && prefix_matches(set, path, 0);
}

bool glob_set_covers(GlobSet *set, const char *path) {
        if (!set)
                return false;

        path += *path == '/';
        /* The path is tried even if a parent has matched, so that its own pattern is marked. */
        bool covered = parent_matches(set, path);
        return prefix_matches(set, path, strlen(path)) || covered;
}

static bool names_may_match_below(const GlobPattern *pattern, const char *path, const char *end) {
        const char **names = pattern->names;

        for (; path < end && *names && !is_any_depth(*names); names++, path = next_name(path))
                if (!name_matches(pattern, names, path))
                        return false;
        return *names;
}

bool glob_set_may_match_below(const GlobSet *set, const char *path) {
        if (!set)
                return false;

        path += *path == '/';
        size_t length = strlen(path);
        if (length == 0 || hashmap_get(&set->parents, hash_bytes(path, length, 0)))
                return true;

        for (size_t i = 0; i < set->with_wildcards.n; i++)
                if (names_may_match_below(set->with_wildcards.items[i], path, path + length))
                        return true;
        return false;
}

/* A walk does not enter a directory that has matched, so it never tries the patterns that lie below it. */
static bool is_shadowed(const GlobSet *set, const char *path) {
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
                const GlobPattern *above = find_by_text(set, path, slash - path);
                if (above && above->matched)
                        return true;

                for (size_t i = 0; i < set->with_wildcards.n; i++) {
                        above = set->with_wildcards.items[i];
                        if (above->matched && names_match(above, path, slash))
                                return true;
                }
        }
        return false;
}

const char *glob_set_next_unmatched(GlobSet *set, size_t *cursor) {
        while (set && *cursor < set->all.n) {
                const GlobPattern *pattern = set->all.items[(*cursor)++];
                if (!pattern->matched && !is_shadowed(set, pattern->path))
                        return pattern->typed;
        }
        return NULL;
}

const char *glob_set_first_unmatched(const GlobSet *set) {
        for (size_t i = 0; set && i < set->all.n; i++)
                if (!set->all.items[i]->matched)
                        return set->all.items[i]->typed;
        return NULL;
}
