/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "compat/pack/sources.h"

typedef struct ListWriter {
        HostSources *sources;
        Buffer records;

        /* For sources that keep their paths: the last start that was cut off, and where it leads. */
        char *start;
        char start_path[PATH_MAX];
} ListWriter;

static void list_writer_done(ListWriter *writer) {
        array_done(&writer->records);
        free(writer->start);
}

void sources_done(HostSources *sources) {
        array_done(&sources->list);
        arena_done(&sources->strings);
        hashmap_done(&sources->excluded);
}

size_t sources_count_operands(const HostSources *sources, const Command *command) {
        bool is_dash = command->operands.n == 2 && strcmp(command_operand(command, 0), "-") == 0;

        return sources->from_tar || is_dash ? 0 : command->operands.n - 1;
}

bool is_host_path(const char *text) {
        return text[0] == '/' || strncmp(text, "./", 2) == 0 || strncmp(text, "../", 3) == 0;
}

int resolve_host_path(const char *path, char ret[PATH_MAX], struct stat *ret_status) {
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

int warn_of_missing_file(const Command *command, const char *path, Error *error) {
        if (command_flag(command, "-exit-on-error"))
                return error_set(error, -ENOENT, "cannot find %s", path);

        print_warning("cannot find %s, so it is ignored", path);
        return 0;
}

int sources_exclude_file(HostSources *sources, Command *command, const char *path, Error *error) {
        struct stat status;

        if (lstat(path, &status) < 0)
                return 0;
        if (inode_set_add(&sources->excluded, status.st_dev, status.st_ino) < 0)
                return error_oom(error);
        return frontend_set(command, error, "exclude-inode", "%ju:%ju", (uintmax_t) status.st_dev,
                            (uintmax_t) status.st_ino)
                       ?: 1;
}

static int add_source(HostSources *sources, const char *path, const char *name, Error *error) {
        HostSource source = { arena_copy(&sources->strings, path, strlen(path)),
                              arena_copy(&sources->strings, name, strlen(name)) };

        return source.path && source.name && array_append(&sources->list, source) >= 0 ? 0
                                                                                       : error_oom(error);
}

static int add_record(ListWriter *writer,
                      const char *letters,
                      const char *host_path,
                      const char *image_path,
                      Error *error) {
        const char *fields[] = { letters, host_path, image_path };

        for (size_t i = 0; i < ELEMENTSOF(fields); i++)
                if (buffer_append(&writer->records, fields[i], strlen(fields[i]) + 1) < 0)
                        return error_oom(error);
        return 0;
}

/* Puts a source into the root. One that is typed as "link/" has the link's name and its target's content. */
static int add_member(ListWriter *writer, const char *typed, Error *error) {
        char path[PATH_MAX], copy[PATH_MAX];
        struct stat status;

        int r = resolve_host_path(typed, path, &status);
        if (r < 0)
                return error_set_errno(error, r, "cannot find the source %s", typed);
        if (inode_set_has(&writer->sources->excluded, status.st_dev, status.st_ino))
                return 0;

        (void) snprintf(copy, sizeof(copy), "%s", typed);
        for (size_t n = strlen(copy); n > 1 && (copy[n - 1] == '/' || strcmp(copy + n - 2, "/.") == 0); n--)
                copy[n - 1] = 0;

        const char *name = *path_skip_leading_dots(basename(copy)) ? basename(copy) : basename(path);
        if (!*name)
                return error_set(error, -EINVAL, "%s has no name to go by in the image", typed);
        return add_source(writer->sources, path, name, error) ?: add_record(writer, "ru", path, name, error);
}

/* Finds the directory that the first `length` bytes of a path lead to, which are only dots and slashes. */
static int find_start(ListWriter *writer, const char *typed, size_t length, Error *error) {
        HostSources *sources = writer->sources;

        if (writer->start && strlen(writer->start) == length && memcmp(writer->start, typed, length) == 0)
                return 0;

        free(writer->start);
        writer->start = strndup(typed, length);
        if (!writer->start || !realpath(length > 0 ? writer->start : ".", writer->start_path))
                return error_set_errno(error, -errno, "cannot find the source %s", typed);

        for (size_t i = 0; i < sources->list.n; i++)
                if (strcmp(sources->list.items[i].path, writer->start_path) == 0)
                        return 0;
        return add_source(sources, writer->start_path, "", error);
}

static bool has_dots_as_name(const char *path) {
        for (const char *name = path; *name; name += strcspn(name, "/"), name += strspn(name, "/"))
                if (path_skip_leading_dots(name) != name)
                        return true;
        return false;
}

/* Adds a source under its own path, less any "/", "./" and "../" at the start. */
static int add_with_path(ListWriter *writer, const char *typed, bool recursive, Error *error) {
        const char *rest = path_skip_leading_dots(typed);
        _cleanup_free_ char *path = NULL;

        if (!*rest && recursive)
                return error_set(error, -EINVAL, "-no-strip leaves nothing of the source '%s'", typed);
        if (!*rest)
                return 0;
        if (has_dots_as_name(rest))
                return error_set(error, -EINVAL, "%s: a path that is kept has . and .. only at its start",
                                 typed);

        int r = find_start(writer, typed, rest - typed, error);
        if (r < 0)
                return r;
        if (asprintf(&path, "%s/%s", writer->start_path, rest) < 0) {
                path = NULL;
                return error_oom(error);
        }
        return add_record(writer, recursive ? "rp" : "p", path, rest, error);
}

static int add_piped_paths(ListWriter *writer, char end, Error *error) {
        _cleanup_free_ char *line = NULL;
        size_t size = 0;
        int r = 0;

        for (ssize_t n; r >= 0 && (n = getdelim(&line, &size, end, stdin)) > 0;)
                if (TAKE_VALUE(line[n - 1], 0) != end)
                        print_warning("the last path on standard input is not ended, so it is ignored");
                else if (strlen(line) + 1 < (size_t) n)
                        r = error_set(error, -EINVAL, "the path '%s' goes on after a NUL; try -cpiostyle0",
                                      line);
                else
                        r = add_with_path(writer, line, false, error);

        return r < 0 || feof(stdin) ? r : error_set_errno(error, -errno, "cannot read standard input");
}

static int write_list(ListWriter *writer, const Command *command, Error *error) {
        HostSources *sources = writer->sources;
        size_t n = sources_count_operands(sources, command);
        bool piped = HAS_FLAG(command, "-cpiostyle", "-cpiostyle0"),
             keeps_paths = piped || command_flag(command, "-no-strip");

        int r = piped ? add_piped_paths(writer, command_flag(command, "-cpiostyle0") ? 0 : '\n', error) : 0;
        for (size_t i = 0; r >= 0 && i < n; i++)
                r = keeps_paths ? add_with_path(writer, command_operand(command, i), true, error)
                                : add_member(writer, command_operand(command, i), error);

        if (!piped && n == 0) {
                sources->only_pseudo = sources->has_root = true;
                return 0;
        }

        /* If all paths start in one directory, that describes the root. */
        sources->has_root = keeps_paths && sources->list.n == 1;
        return r >= 0 && sources->has_root ? add_record(writer, "", sources->list.items->path, "", error)
                                           : r;
}

static bool is_one_directory(const HostSources *sources, const Command *command, char ret[PATH_MAX]) {
        struct stat status;

        return sources_count_operands(sources, command) == 1 &&
               !HAS_FLAG(command, "-keep-as-directory", "-no-strip", "-cpiostyle", "-cpiostyle0") &&
               resolve_host_path(command_operand(command, 0), ret, &status) >= 0 && S_ISDIR(status.st_mode);
}

int sources_choose(HostSources *sources, Command *command, const char **ret_input, Error *error) {
        _cleanup_(list_writer_done) ListWriter writer = { sources };
        char path[PATH_MAX];

        if (is_one_directory(sources, command, path)) {
                *ret_input = command_operand(command, 0);
                sources->has_root = true;
                return add_source(sources, path, "", error);
        }

        /* A scan leaves the old image out by itself, but a list may name it. */
        int r = sources_exclude_file(sources, command, command_operand(command, command->operands.n - 1),
                                     error);
        if (r >= 0)
                r = write_list(&writer, command, error);
        if (r < 0)
                return r;

        *ret_input = "/";
        return frontend_add_bytes(command, "file-map", "the list of sources", writer.records.items,
                                  writer.records.n, error);
}
