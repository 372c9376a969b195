/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/parse.h"
#include "base/text-file.h"
#include "compat/pack/sources.h"

typedef struct PathTranslator {
        const HostSources *sources;
        Command *command;
        bool wildcards;
        int64_t priority;
        FILE *sort_file;
} PathTranslator;

typedef int (*TextHandler)(PathTranslator *translator, char *text, Error *error);

/* Unless one directory becomes the root, the root gets the mode and owner that mksquashfs gives it. Its time
 * is that of the newest source, where mksquashfs would read the clock. */
void sources_init(HostSources *sources) {
        *sources = (HostSources){ .root = { .st_mode = 0777, .st_uid = getuid(), .st_gid = getgid() } };
}

void sources_done(HostSources *sources) {
        array_done(&sources->list);
        arena_done(&sources->strings);
}

/* Like realpath(), but a symbolic link at the end stands for itself. */
static int resolve(const char *path, char ret[PATH_MAX], struct stat *ret_status) {
        const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

        if (lstat(path, ret_status) < 0)
                return -errno;
        if (!S_ISLNK(ret_status->st_mode))
                return realpath(path, ret) ? 0 : -errno;

        _cleanup_free_ char *parent = slash ? strndup(path, name - path) : strdup(".");
        if (!parent || !realpath(parent, ret))
                return -errno;

        size_t length = ret[1] ? strlen(ret) : 0;
        return (size_t) snprintf(ret + length, PATH_MAX - length, "/%s", name) < PATH_MAX - length
                       ? 0
                       : -ENAMETOOLONG;
}

int sources_choose(HostSources *sources, Command *command, const char **ret_input, Error *error) {
        size_t n = command->operands.n - 1;

        *ret_input = "/";
        for (size_t i = 0; i < n; i++) {
                const char *typed = command_operand(command, i);
                char resolved[PATH_MAX];
                struct stat status;

                int r = resolve(typed, resolved, &status);
                if (r < 0)
                        return error_set_errno(error, r, "cannot find the source %s", typed);

                bool is_root =
                        n == 1 && S_ISDIR(status.st_mode) && !command_flag(command, "-keep-as-directory");
                const char *path = arena_copy(&sources->strings, resolved, strlen(resolved));
                if (!path || array_append(&sources->list,
                                          (HostSource){ path, is_root ? "" : strrchr(path, '/') + 1 }) < 0)
                        return error_oom(error);
                sources->root.st_mtime = MAX(sources->root.st_mtime, status.st_mtime);

                if (is_root) {
                        *ret_input = typed;
                        sources->root = status;
                } else if (!path[1])
                        return error_set(error, -EINVAL, "%s has no name to go by in the image", typed);
                else if ((r = options_set(&command->options, "members", path + 1, error)) < 0)
                        return r;
        }
        return 0;
}

static bool is_host_path(const char *text) {
        return text[0] == '/' || strncmp(text, "./", 2) == 0 || strncmp(text, "../", 3) == 0;
}

/* Calls `handle` with each path that a file of the host has in the image, and returns how many there are. */
static int for_host_path(PathTranslator *translator, const char *path, TextHandler handle, Error *error) {
        const HostSources *sources = translator->sources;
        char resolved[PATH_MAX], in_image[2 * PATH_MAX];
        struct stat status;
        int n = 0;

        if (resolve(path, resolved, &status) < 0)
                return 0;

        for (const HostSource *source = sources->list.items; source < sources->list.items + sources->list.n;
             source++) {
                size_t length = source->path[1] ? strlen(source->path) : 0;
                const char *rest = resolved + length;

                if (strncmp(resolved, source->path, length) != 0 || (*rest && *rest != '/'))
                        continue;

                snprintf(in_image, sizeof(in_image), "%s%s%s", *source->name ? "/" : "", source->name, rest);
                int r = handle(translator, *in_image ? in_image : strcpy(in_image, "/"), error);
                if (r < 0)
                        return r;
                n++;
        }
        return n;
}

/* A path that starts with "/", "./" or "../" is the host's. Any other is tried below each source. */
static int for_path(PathTranslator *translator, char *text, TextHandler handle, Error *error) {
        const HostSources *sources = translator->sources;
        int n = 0;

        if (sources->list.n == 0)
                return handle(translator, text, error);
        if (is_host_path(text))
                n = for_host_path(translator, text, handle, error);
        else
                for (size_t i = 0; i < sources->list.n && n >= 0; i++) {
                        char path[2 * PATH_MAX];

                        snprintf(path, sizeof(path), "%s/%s", sources->list.items[i].path, text);
                        int r = for_host_path(translator, path, handle, error);
                        n = r < 0 ? r : n + r;
                }

        if (n == 0)
                print_warning("%s is in none of the sources", text);
        return MIN(n, 0);
}

static int exclude_path(PathTranslator *translator, char *path, Error *error) {
        if (strcmp(path, "/") == 0)
                return 0;

        _cleanup_free_ char *pattern = frontend_literal_pattern(path);
        return pattern ? options_set(&translator->command->options, "exclude-shell", pattern, error)
                       : error_oom(error);
}

static int exclude_pattern(Command *command, char *text, Error *error) {
        bool anywhere = strncmp(text, "... ", 4) == 0;
        char *end = text += anywhere ? 4 : 0;

        /* The original refuses these too: it could not tell a host's path from the image's. */
        if (is_host_path(text))
                return error_set(error, -EINVAL, "%s: a wildcard must not start with /, ./ or ../", text);

        /* To the original, two stars mean no more than one. */
        for (const char *c = text; (*end = *c); c++)
                if (c[0] == '\\' && c[1]) {
                        end[1] = *++c;
                        end += 2;
                } else if (c[0] != '*' || c[1] != '*')
                        end++;

        return frontend_set(command, error, "exclude-shell", "%s%s", anywhere ? "**/" : "", text);
}

static int exclude(PathTranslator *translator, char *text, Error *error) {
        return translator->wildcards ? exclude_pattern(translator->command, text, error)
                                     : for_path(translator, text, exclude_path, error);
}

int sources_exclude(
        const HostSources *sources, Command *command, const char *text, bool wildcards, Error *error) {
        _cleanup_free_ char *copy = strdup(text);

        return copy ? exclude(&(PathTranslator){ sources, command, wildcards }, copy, error)
                    : error_oom(error);
}

static int for_each_line(PathTranslator *translator, const char *flag, TextHandler handle, Error *error) {
        const char *path;

        for (size_t cursor = 0; (path = frontend_next_value(translator->command, flag, &cursor));) {
                _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
                if (fd < 0)
                        return error_set_errno(error, -errno, "%s: cannot open %s", flag, path);

                _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
                char *line;
                int r;

                while ((r = text_file_next_entry(&file, &line, error)) > 0) {
                        r = handle(translator, line, error);
                        if (r < 0)
                                return error_prefix(error, r, "%s:%u", path, file.line);
                }
                if (r < 0)
                        return r;
        }
        return 0;
}

int sources_read_excludes(const HostSources *sources, Command *command, bool wildcards, Error *error) {
        return for_each_line(&(PathTranslator){ sources, command, wildcards }, "-ef", exclude, error);
}

static int prioritize_path(PathTranslator *translator, char *path, _unused_ Error *error) {
        for (const char *c = path; *c; c++)
                fprintf(translator->sort_file, "%s%c", strchr(" \t\\", *c) ? "\\" : "", *c);
        fprintf(translator->sort_file, " %" PRIi64 "\n", translator->priority);
        return 0;
}

/* A line is a path, with backslashes before its blanks, and a number. */
static int prioritize(PathTranslator *translator, char *line, Error *error) {
        char *c = line, *end = line;

        for (; *c && *c != ' ' && *c != '\t'; c++)
                *end++ = *(c += c[0] == '\\' && c[1]);

        if (parse_integer(text_strip(c), &translator->priority, NULL) < 0 ||
            translator->priority < INT16_MIN || translator->priority > INT16_MAX)
                return error_set(error, -EINVAL, "a line is a path and a priority from -32768 to 32767");

        *end = 0;
        return for_path(translator, line, prioritize_path, error);
}

int sources_read_priorities(const HostSources *sources, Command *command, Error *error) {
        _cleanup_free_ char *text = NULL;
        size_t size;

        if (!command_flag(command, "-sort"))
                return 0;

        PathTranslator translator = { sources, command, .sort_file = open_memstream(&text, &size) };
        if (!translator.sort_file)
                return error_oom(error);

        int r = for_each_line(&translator, "-sort", prioritize, error);
        if (fclose(translator.sort_file) != 0)
                return error_oom(error);
        return r < 0 ? r : frontend_add_text(command, "sort", "-sort", text, error);
}
