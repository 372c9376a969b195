/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fnmatch.h>
#include <string.h>

#include "base/glob.h"
#include "base/text-file.h"
#include "compat/flags.h"
#include "compat/ng/generated.h"
#include "compat/ng/sort-file.h"
#include "compat/ng/text.h"
#include "format/format.h"

#define STORAGE_FLAGS "dont_fragment dont_compress dont_deduplicate nosparse"
#define PRIORITIES_MAX (1 << 16)

typedef struct SortRule {
        int64_t priority;
        bool is_glob;
        int glob_flags;      /* for fnmatch() */
        const char *storage; /* the job's flags, each after a comma */
} SortRule;

typedef struct SortedFile {
        const char *path;
        const SortRule *rule; /* NULL until a line matches */
} SortedFile;

typedef struct SortFile {
        const char *name;
        int64_t alignment;
        Arena arena;
        ARRAY(SortedFile) files; /* by path */
        ARRAY(int64_t) priorities;
} SortFile;

static void sort_file_done(SortFile *sort) {
        arena_done(&sort->arena);
        array_done(&sort->files);
        array_done(&sort->priorities);
}

static int compare_paths(const void *a, const void *b) {
        return strcmp(((const SortedFile *) a)->path, ((const SortedFile *) b)->path);
}

static int compare_priorities(const void *a, const void *b) {
        return CMP(*(const int64_t *) a, *(const int64_t *) b);
}

static int collect_file(Node *node, void *userdata, Error *error) {
        SortFile *sort = userdata;

        if (!S_ISREG(node->inode->mode))
                return 0;

        _cleanup_free_ char *path = node_path(node);
        const char *copy = path ? arena_copy(&sort->arena, path + 1, strlen(path + 1)) : NULL;
        return !copy || array_append(&sort->files, (SortedFile){ copy }) < 0 ? error_oom(error) : 0;
}

static int parse_flag(SortFile *sort, SortRule *rule, const char *flag, Error *error) {
        _cleanup_free_ char *storage = NULL;
        int r;

        if (strcmp(flag, "glob") == 0 || strcmp(flag, "glob_no_path") == 0) {
                rule->is_glob = true;
                rule->glob_flags = strcmp(flag, "glob") == 0 ? FNM_PATHNAME : 0;
                return 0;
        }

        if (strcmp(flag, "align") == 0)
                r = asprintf(&storage, "%s,align=%" PRIi64, rule->storage, sort->alignment);
        else if (spellings_hold(STORAGE_FLAGS, flag, strlen(flag)))
                r = asprintf(&storage, "%s,%s", rule->storage, flag);
        else
                return error_set(error, -EINVAL, "there is no flag '%s'", flag);
        if (r < 0)
                return storage = NULL, error_oom(error);

        rule->storage = arena_copy(&sort->arena, storage, r);
        return rule->storage ? 0 : error_oom(error);
}

/* Leaves the text at the path. */
static int parse_rule(SortFile *sort, char **text, SortRule *ret, Error *error) {
        const char *number = ng_take_word(text);
        char *end;

        errno = 0;
        *ret = (SortRule){ strtoll(number, &end, 10), .storage = "" };
        if (errno != 0 || *end)
                return error_set(error, -EINVAL, "'%s' is not a priority", number);
        if (**text != '[')
                return 0;

        char *flags = strsep(text, "]") + 1;
        if (!*text || strspn(*text, BLANKS) == 0)
                return error_set(error, -EINVAL, "flags end with ']' and a space");
        *text += strspn(*text, BLANKS);

        int r = 0;
        while (r >= 0 && flags && *flags)
                r = parse_flag(sort, ret, text_strip(strsep(&flags, ",")), error);
        return r;
}

static bool claim(SortedFile *file, const SortRule *rule) {
        if (!file || file->rule)
                return false;

        file->rule = rule;
        return true;
}

/* Returns whether the rule counts for any file. */
static bool apply_rule(SortFile *sort, const SortRule *rule, const char *pattern) {
        SortedFile *files = sort->files.items;
        bool matched = false;

        if (!rule->is_glob && sort->files.n > 0)
                return claim(bsearch(&(SortedFile){ pattern }, files, sort->files.n, sizeof(*files),
                                     compare_paths),
                             rule);

        for (size_t i = 0; i < sort->files.n; i++)
                if (fnmatch(pattern, files[i].path, rule->glob_flags) == 0)
                        matched |= claim(&files[i], rule);
        return matched;
}

static int read_line(char *text, void *userdata, Error *error) {
        SortFile *sort = userdata;

        if (*text == '#')
                return 0;

        SortRule *rule = arena_alloc(&sort->arena, sizeof(*rule));
        int r = rule ? parse_rule(sort, &text, rule, error) : error_oom(error);
        if (r < 0)
                return r;

        bool is_quoted = *text == '"';
        char *path = is_quoted ? ng_take_quoted(&text) : text_strip(text);
        if (!path || !*path || (is_quoted && *text) || !path_normalize(path))
                return error_set(error, -EINVAL, "a line ends with one path, which has no '..'");

        if (!apply_rule(sort, rule, path))
                print_warning("%s: no match for '%s'", sort->name, path);
        else if (array_append(&sort->priorities, rule->priority) < 0)
                return error_oom(error);
        return 0;
}

/* The job's priorities have 16 bits and run the other way, so each is replaced by its rank. */
static int rank_priorities(SortFile *sort, Error *error) {
        size_t n = 1;

        if (array_append(&sort->priorities, 0) < 0)
                return error_oom(error);

        int64_t *priorities = sort->priorities.items;
        qsort(priorities, sort->priorities.n, sizeof(*priorities), compare_priorities);
        for (size_t i = 1; i < sort->priorities.n; i++)
                if (priorities[i] != priorities[n - 1])
                        priorities[n++] = priorities[i];

        sort->priorities.n = n;
        return n > PRIORITIES_MAX ? error_set(error, -E2BIG, "%s has more than %u different priorities",
                                              sort->name, PRIORITIES_MAX)
                                  : 0;
}

static void write_line(const SortFile *sort, FILE *stream, const char *path, const SortRule *rule) {
        const int64_t *found = bsearch(&rule->priority, sort->priorities.items, sort->priorities.n,
                                       sizeof(int64_t), compare_priorities);

        for (fputc('/', stream); *path; fputc(*path++, stream))
                if (strchr(" \t\\", *path))
                        fputc('\\', stream);
        fprintf(stream, " %td", INT16_MAX - (found - sort->priorities.items));
        if (*rule->storage)
                fprintf(stream, " [%s]", rule->storage + 1);
        fputc('\n', stream);
}

static int write_lines(FILE *stream, void *userdata, Error *error) {
        const SortFile *sort = userdata;

        write_line(sort, stream, "", &(SortRule){ .storage = "" });
        for (size_t i = 0; i < sort->files.n; i++) {
                const SortedFile *file = &sort->files.items[i];

                if (file->rule && strpbrk(file->path, "\r\n"))
                        return error_set(error, -EINVAL, "%s: cannot sort /%s, which has a line break",
                                         sort->name, file->path);
                if (file->rule)
                        write_line(sort, stream, file->path, file->rule);
        }
        return 0;
}

int sort_file_pass(Draft *draft, Command *command, const char *name, Error *error) {
        int64_t padding = command->options.pad_to;
        _cleanup_(sort_file_done)
                SortFile sort = { name, padding == OPTION_UNSET ? IMAGE_PADDING : padding };

        int r = tree_walk(tree_root(draft->tree), collect_file, &sort, error);
        if (r < 0)
                return r;
        if (sort.files.n > 1)
                qsort(sort.files.items, sort.files.n, sizeof(SortedFile), compare_paths);

        r = ng_read_lines(name, read_line, &sort, error) ?: rank_priorities(&sort, error);
        return r < 0 ? r : generate_option_file(command, "sort", name, write_lines, &sort, error);
}
