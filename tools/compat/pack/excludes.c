/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/text-file.h"
#include "compat/pack/excludes.h"

#define ANYWHERE "... "

typedef struct Excluder {
        HostSources *sources;
        Command *command;
        bool has_patterns, is_regex;
} Excluder;

static int exclude_file(HostSources *sources, Command *command, const char *text, Error *error) {
        int r = 0;

        if (is_host_path(text))
                return sources_exclude_file(sources, command, text, error)
                               ?: warn_of_missing_file(command, text, error);

        for (size_t i = 0; r >= 0 && i < sources_count_operands(sources, command); i++) {
                char path[PATH_MAX];

                if (snprintf(path, sizeof(path), "%s/%s", command_operand(command, i), text) < PATH_MAX)
                        r = sources_exclude_file(sources, command, path, error);
        }
        return r;
}

/* To a job, three names of a pattern mean more than they do to the original. These spellings do not. */
static const char *plain_spelling(const char *name, bool is_regex) {
        static const char *const spellings[][3] = {
                { ".", "\\.", ".{1}" },
                { "..", "\\..", ".{2}" },
                { "**", "*", "(**)" },
        };

        for (size_t i = 0; i < ELEMENTSOF(spellings); i++)
                if (strcmp(name, spellings[i][0]) == 0)
                        return spellings[i][1 + is_regex];
        return name;
}

static int exclude_pattern(Command *command, const char *text, bool is_regex, Error *error) {
        bool anywhere = strncmp(text, ANYWHERE, strlen(ANYWHERE)) == 0;
        _cleanup_array_ Buffer pattern = {};

        /* The original refuses these too: it could not tell a host's path from the image's. */
        if (is_host_path(text))
                return error_set(error, -EINVAL, "%s: a pattern must not start with /, ./ or ../", text);

        _cleanup_free_ char *names = strdup(text + (anywhere ? strlen(ANYWHERE) : 0));
        if (!names)
                return error_oom(error);

        for (char *rest = names, *name; (name = strtok_r(rest, "/", &rest));) {
                const char *spelling = plain_spelling(name, is_regex);

                if (buffer_append(&pattern, "/", 1) < 0 ||
                    buffer_append(&pattern, spelling, strlen(spelling)) < 0)
                        return error_oom(error);
        }
        if (pattern.n == 0)
                return 0;
        return frontend_set(command, error, is_regex ? "exclude-regex" : "exclude-shell", "%s%.*s",
                            anywhere ? "**/" : "", (int) pattern.n - 1, pattern.items + 1);
}

static int exclude(const Excluder *excluder, const char *text, Error *error) {
        return excluder->has_patterns ? exclude_pattern(excluder->command, text, excluder->is_regex, error)
                                      : exclude_file(excluder->sources, excluder->command, text, error);
}

/* Blanks at the end of a line belong to the name. A backslash protects a blank or a '#' at its start. */
static int read_excludes(const Excluder *excluder, const char *path, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "-ef: cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        char *line;
        int r;

        while ((r = text_file_next(&file, &line, error)) > 0) {
                line += strspn(line, " \t");
                if (*line == '#')
                        continue;

                line += *line == '\\';
                r = *line ? exclude(excluder, line, error) : 0;
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", path, file.line);
        }
        return r;
}

int excludes_add(HostSources *sources, Command *command, size_t first_operand, Error *error) {
        const Excluder excluder = { sources, command,
                                    sources->from_tar || HAS_FLAG(command, "-wildcards", "-regex"),
                                    frontend_switch(command, "-regex", "-wildcards", false) };
        const char *text;
        int r = 0;

        for (size_t cursor = 0; r >= 0 && (text = frontend_next_value(command, "-ef", &cursor));)
                r = read_excludes(&excluder, text, error);
        for (size_t cursor = 0; r >= 0 && (text = frontend_next_value(command, "-e", &cursor));)
                r = exclude(&excluder, text, error);
        for (size_t i = first_operand; r >= 0 && i < command->operands.n; i++)
                r = exclude(&excluder, command_operand(command, i), error);
        return MIN(r, 0);
}
