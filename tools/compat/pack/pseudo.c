/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* The job takes pseudo files as pairs of a manifest and its data (tree/pseudo.h). The data of a -pf file
 * stays where it is, so the lines that refer to it make a pair of their own. All other lines share one,
 * whose data is the output of the commands.
 *
 * A hard link to an entry of the source is beyond pseudo files, so such lines go into a plain manifest. */

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/hashmap.h"
#include "compat/pack/pseudo-argument.h"
#include "compat/pack/pseudo-file.h"
#include "compat/pack/pseudo-line.h"
#include "compat/pack/pseudo.h"
#include "compat/pack/sources.h"
#include "tree/manifest-line.h"

const FrontendFlag pseudo_flags[] = {
        { "-p", "DEFINITION" },
        { "-pf", "FILE" },
        { "-pd -pseudo-dir", "DEFINITION" },
        { "-pseudo-override", NULL, "pseudo-overrides" },
        {},
};

/* A path that is defined, or that a definition leads through. */
typedef struct PseudoPath {
        char type; /* 0 while it has no definition */
        bool has_children;
        const char *line;
        char *source_name; /* if it is a link to an entry of the source, that entry's path */
        char path[];
} PseudoPath;

typedef struct PseudoConverter {
        Options *options;
        bool needs_root; /* there is no source, and as yet no line for the root */
        Arena arena;
        Hashmap paths;
        Buffer lines, data_lines; /* the second are those of type R in the file being read */
        Buffer source_links;
        int output_fd; /* negative before the first command */
} PseudoConverter;

static void converter_done(PseudoConverter *converter) {
        arena_done(&converter->arena);
        hashmap_done(&converter->paths);
        array_done(&converter->lines);
        array_done(&converter->data_lines);
        array_done(&converter->source_links);
        safe_close(converter->output_fd);
}

/* Adds the path if it is new. NULL when memory runs out. */
static PseudoPath *find_path(PseudoConverter *converter, const char *path, size_t length) {
        uint64_t hash = hash_bytes(path, length, 0);
        PseudoPath *known;

        for (size_t cursor = 0; (known = VALUE_TO_PTR(hashmap_next(&converter->paths, hash, &cursor)));)
                if (strncmp(known->path, path, length) == 0 && known->path[length] == 0)
                        return known;

        known = arena_alloc(&converter->arena, sizeof(*known) + length + 1);
        if (!known || hashmap_add(&converter->paths, hash, PTR_TO_VALUE(known)) < 0)
                return NULL;
        memcpy(known->path, path, length);
        return known;
}

static bool is_leaf(char type) {
        return type != 0 && !strchr("dmx", type);
}

/* Of two definitions that contradict each other, the first counts. Returns whether this one does. */
static int
admit(PseudoConverter *converter, const PseudoDefinition *definition, const char *line, Error *error) {
        const char *path = definition->path, *end = path;
        PseudoPath *known;

        while ((known = find_path(converter, path, (end = strchrnul(end, '/')) - path)) && *end++) {
                if (is_leaf(known->type) && known->type != 's') {
                        print_warning("the pseudo file %s is ignored, since %s is no directory", path,
                                      known->path);
                        return false;
                }
                known->has_children = true;
        }
        if (!known)
                return error_oom(error);
        if (definition->type == 'x')
                return true;

        if (known->type || (known->has_children && is_leaf(definition->type))) {
                if (!known->line || strcmp(known->line, line) != 0 || definition->type == 'f')
                        print_warning("a later definition of the pseudo file /%s is ignored", path);
                return false;
        }
        known->type = definition->type;
        known->line = arena_copy(&converter->arena, line, strlen(line));
        return known->line ? true : error_oom(error);
}

static int run_command(PseudoConverter *converter, const char *command, Error *error) {
        FILE *pipe = popen(command, "re"); // NOLINT(cert-env33-c): the caller wrote it for a shell
        if (!pipe)
                return error_set_errno(error, -errno, "cannot run '%s'", command);

        int r = pseudo_spool(pipe, &converter->output_fd, error), status = pclose(pipe);
        if (r < 0 || status == 0)
                return r;
        return WIFEXITED(status)
                       ? error_set(error, -EIO, "'%s' failed with status %d", command, WEXITSTATUS(status))
                       : error_set(error, -EIO, "'%s' was killed", command);
}

/* Runs a definition's command, and replaces `line` with one that says where the output is. */
static int
capture_output(PseudoConverter *converter, PseudoDefinition definition, char **line, Error *error) {
        int64_t start = converter->output_fd < 0 ? 0 : lseek(converter->output_fd, 0, SEEK_CUR);
        char range[2 * FORMAT_MAX];

        int r = run_command(converter, definition.rest, error);
        if (r < 0)
                return r;

        snprintf(range, sizeof(range), "%" PRIi64 " %" PRIi64,
                 (int64_t) lseek(converter->output_fd, 0, SEEK_CUR) - start, start);
        definition.rest = range;
        free(TAKE_PTR(*line));
        return pseudo_definition_format(&definition, line, error);
}

/* The job follows no symlink on its way from the host's root. */
static int
find_host_file(PseudoConverter *converter, const PseudoDefinition *link, char ret[PATH_MAX], Error *error) {
        char followed[PATH_MAX];
        struct stat status = {};

        int r = link->type == 'h' && !realpath(link->rest, followed)
                        ? -errno
                        : resolve_host_path(link->type == 'h' ? followed : link->rest, ret, &status);
        if (r < 0)
                return error_set_errno(error, r, "cannot link to %s", link->rest);
        if (S_ISDIR(status.st_mode))
                return error_set(error, -EISDIR, "%s is a directory, which cannot have a hard link",
                                 link->rest);
        if (converter->options->pseudo_links.n > 0)
                return 0;

        int fd = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return fd < 0 ? error_set_errno(error, -errno, "cannot open /")
                      : option_store_file(option_find("pseudo-links"), converter->options, fd, "/", NULL,
                                          error);
}

/* Whether a link's target can only be an entry of the source. */
static int links_to_source(PseudoConverter *converter, const PseudoDefinition *link, Error *error) {
        struct stat status;

        if (link->type != 'L')
                return link->type == 'l' && (lstat(link->rest, &status) < 0 || S_ISDIR(status.st_mode));

        const PseudoPath *target = find_path(converter, link->rest, strlen(link->rest));
        return target ? !is_leaf(target->type) : error_oom(error);
}

/* All checks come before a command runs, so its line is first made as if there were no output. */
static int make_line(PseudoConverter *converter, PseudoDefinition definition, char **ret, Error *error) {
        char host_path[PATH_MAX], no_output[] = "0 0";
        int r = 0;

        if (definition.type == 'f')
                definition.rest = no_output;
        else if (strchr("lh", definition.type)) {
                r = find_host_file(converter, &definition, host_path, error);
                definition.namesake = definition.type == 'l' ? definition.rest : NULL;
                definition.rest = host_path;
        }
        return r < 0 ? r : pseudo_definition_format(&definition, ret, error);
}

static int add_line(Buffer *lines, const char *line, Error *error) {
        if (buffer_append(lines, line, strlen(line)) < 0 || array_append(lines, '\n') < 0)
                return error_oom(error);
        return 0;
}

/* Such a link is made only after all pseudo files, so a line that names it goes to its target. */
static int follow_source_link(PseudoConverter *converter, char **path, Error *error) {
        const PseudoPath *known = find_path(converter, *path, strlen(*path));

        if (known && known->source_name)
                *path = known->source_name;
        return known ? 0 : error_oom(error);
}

static int add_source_link(PseudoConverter *converter, PseudoDefinition link, Error *error) {
        _cleanup_free_ char *line = NULL;

        link.type = 'L';
        link.rest += strspn(link.rest, "/");

        int r = follow_source_link(converter, &link.rest, error)
                        ?: pseudo_definition_format(&link, &line, error);
        if (r < 0)
                return r;

        PseudoPath *known = find_path(converter, link.path, strlen(link.path));
        if (!known || !(known->source_name = arena_copy(&converter->arena, link.rest, strlen(link.rest))))
                return error_oom(error);
        return add_line(&converter->source_links, line, error);
}

static int add_definition(PseudoConverter *converter, char *text, Error *error) {
        _cleanup_free_ char *line = NULL;
        PseudoDefinition definition;

        int r = pseudo_definition_split(text, &definition, error);
        if (r >= 0)
                r = links_to_source(converter, &definition, error);
        if (r > 0)
                return add_source_link(converter, definition, error);
        if (r >= 0 && strchr("mx", definition.type))
                r = follow_source_link(converter, &definition.path, error);
        if (r >= 0)
                r = make_line(converter, definition, &line, error);
        if (r < 0)
                return r;

        bool is_root = !*definition.path && definition.type != 'x';
        if (is_root && definition.type != 'd') {
                print_warning("a pseudo file for / is ignored unless its type is d, D or x");
                return 0;
        }

        r = admit(converter, &definition, line, error);
        if (r <= 0)
                return r;
        if (is_root && !TAKE_VALUE(converter->needs_root, false))
                return 0;
        if (definition.type == 'f' && (r = capture_output(converter, definition, &line, error)) < 0)
                return r;

        return add_line(definition.type == 'r' ? &converter->data_lines : &converter->lines, line, error);
}

/* Takes the descriptor, which is negative if there is no data, and empties `lines`. */
static int add_pair(Command *command, Buffer *lines, int data_fd, const char *name, Error *error) {
        _cleanup_close_ int fd = data_fd;

        if (lines->n == 0)
                return 0;
        if (fd < 0 && (fd = frontend_open_text("")) < 0)
                return error_set_errno(error, fd, "cannot pass on %s", name);

        lines->items[TAKE_VALUE(lines->n, 0) - 1] = 0;
        return frontend_add_text(command, "pseudo", name, (char *) lines->items, error)
                       ?: option_store_file(option_find("pseudo-data"), &command->options, TAKE_FD(fd), name,
                                            NULL, error);
}

static int add_definitions(PseudoConverter *converter, PseudoReader *reader, Error *error) {
        char *text;
        int r;

        while ((r = pseudo_reader_next(reader, &text, error)) > 0 &&
               (r = add_definition(converter, text, error)) >= 0)
                ;
        return r;
}

static int add_file(PseudoConverter *converter, Command *command, const char *path, Error *error) {
        _cleanup_(pseudo_reader_done) PseudoReader reader = {};

        int r = pseudo_reader_open(&reader, path, error);
        if (r < 0)
                return r;

        r = add_definitions(converter, &reader, error);
        if (r >= 0 && reader.has_data)
                r = pseudo_reader_open_data(&reader, error);
        if (r < 0)
                return error_prefix(error, r, "%s:%u", path, reader.number);
        return add_pair(command, &converter->data_lines, reader.has_data ? r : -EBADF, path, error);
}

static int add_argument(PseudoConverter *converter, const char *text, Error *error) {
        if (!text[strspn(text, " \t")])
                return 0;

        _cleanup_(pseudo_reader_done) PseudoReader reader = {};
        _cleanup_free_ char *copy = strdup(text);

        int r = copy ? pseudo_argument_has_lines(text, error) : error_oom(error);
        if (r > 0)
                r = pseudo_reader_open_text(&reader, text, error)
                            ?: add_definitions(converter, &reader, error);
        else if (r == 0)
                r = add_definition(converter, copy, error);
        if (r >= 0 && converter->data_lines.n > 0)
                r = error_set(error, -EINVAL, "type R needs the data of a -pf file");
        return r < 0 ? error_prefix(error, r, "-p '%s'", text) : 0;
}

static int set_default_directory(PseudoConverter *converter, const char *argument, Error *error) {
        _cleanup_free_ char *text = malloc(strlen(argument) + sizeof("/ ")), *line = NULL;
        PseudoDefinition definition;

        if (!text)
                return error_oom(error);
        (void) stpcpy(stpcpy(text, "/ "), argument);

        int r = pseudo_definition_split(text, &definition, error);
        if (r >= 0 && definition.type != 'd')
                r = error_set(error, -EINVAL, "the type must be d or D");
        if (r >= 0)
                r = pseudo_definition_format(&definition, &line, error);
        if (r >= 0)
                r = options_set(converter->options, "pseudo-default", line, error);
        return r < 0 ? error_prefix(error, r, "-pd '%s'", argument) : 0;
}

int pseudo_add_files(Command *command, bool has_source, Error *error) {
        _cleanup_(converter_done)
                PseudoConverter converter = { &command->options, !has_source, .output_fd = -EBADF };
        const char *default_directory = command_flag(command, "-pd");

        /* To the original, a root that only -pd describes is no pseudo file. */
        command->options.pseudo_overrides &= HAS_FLAG(command, "-p", "-pf");

        int r = default_directory ? set_default_directory(&converter, default_directory, error) : 0;
        for (size_t i = 0; r >= 0 && i < command->given.n; i++) {
                const GivenFlag *given = &command->given.items[i];

                if (strcmp(given->name, "-p") == 0)
                        r = add_argument(&converter, given->value, error);
                else if (strcmp(given->name, "-pf") == 0)
                        r = add_file(&converter, command, given->value, error);
        }
        if (r >= 0 && converter.needs_root)
                r = default_directory
                            ? add_line(&converter.lines, command->options.pseudo_default, error)
                            : error_set(error, -EINVAL,
                                        "the source is -, so give -tar, -cpiostyle or a pseudo file for /");

        if (r >= 0 && converter.source_links.n > 0)
                r = frontend_add_bytes(command, "manifest", "the pseudo links to entries of the source",
                                       converter.source_links.items, converter.source_links.n, error);
        if (r < 0)
                return r;

        if (converter.output_fd >= 0 && lseek(converter.output_fd, 0, SEEK_SET) < 0)
                return error_set_errno(error, -errno, "cannot pass on the output of the commands");
        return add_pair(command, &converter.lines, TAKE_FD(converter.output_fd), "the pseudo files", error);
}
