/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/parse.h"
#include "base/text-file.h"
#include "compat/pack/priorities.h"

typedef struct SortTranslator {
        const HostSources *sources;
        const Command *command;
        FILE *output;
        int64_t priority;

        /* The first relative path decides for all. If no source has it, they start in the working directory,
         * as for mkisofs. */
        bool decided, from_working_directory;
} SortTranslator;

static void write_path(FILE *output, const char *path) {
        for (const char *c = path; *c; c++)
                fprintf(output, "%s%c", strchr(" \t\\", *c) ? "\\" : "", *c);
}

/* Writes a line for each path that a file of the host has in the image. Returns whether there is that file.
 */
static bool translate_path(const SortTranslator *translator, const char *path) {
        char resolved[PATH_MAX];
        struct stat status;

        if (resolve_host_path(path, resolved, &status) < 0)
                return false;

        for (size_t i = 0; i < translator->sources->list.n; i++) {
                const HostSource *source = &translator->sources->list.items[i];
                size_t length = source->path[1] ? strlen(source->path) : 0;

                if (strncmp(resolved, source->path, length) != 0 ||
                    (resolved[length] && resolved[length] != '/'))
                        continue;

                fputc('/', translator->output);
                write_path(translator->output, source->name);
                write_path(translator->output, resolved + length);
                fprintf(translator->output, " %" PRIi64 "\n", translator->priority);
        }
        return true;
}

/* Returns how many sources have the path. */
static size_t translate_below_sources(const SortTranslator *translator, const char *text) {
        size_t n = 0;

        for (size_t i = 0; i < sources_count_operands(translator->sources, translator->command); i++) {
                char path[PATH_MAX];

                if (snprintf(path, sizeof(path), "%s/%s", command_operand(translator->command, i), text) <
                    PATH_MAX)
                        n += translate_path(translator, path);
        }
        return n;
}

static int translate(SortTranslator *translator, const char *text, Error *error) {
        size_t n;

        if (is_host_path(text) || translator->from_working_directory)
                n = translate_path(translator, text);
        else {
                n = translate_below_sources(translator, text);
                if (!TAKE_VALUE(translator->decided, true) && n == 0)
                        n = translator->from_working_directory = translate_path(translator, text);
        }

        if (n > 1)
                return error_set(error, -EINVAL, "several sources have %s; give its path on the host", text);
        return n == 0 ? warn_of_missing_file(translator->command, text, error) : 0;
}

/* A line is a path, with backslashes before its blanks, and a number. */
static int translate_line(SortTranslator *translator, char *line, Error *error) {
        char *c = line, *end = line;

        for (; *c && *c != ' ' && *c != '\t'; c++)
                *end++ = *(c += c[0] == '\\' && c[1]);

        if (parse_integer(text_strip(c), &translator->priority, NULL) < 0 ||
            translator->priority < INT16_MIN || translator->priority > INT16_MAX)
                return error_set(error, -EINVAL, "a line is a path and a priority from -32768 to 32767");

        /* A star for all that is in a directory says no more than the directory does. */
        if (end - line >= 2 && end[-2] == '/' && end[-1] == '*')
                end--;
        *end = 0;
        return translate(translator, line, error);
}

static int translate_file(SortTranslator *translator, const char *path, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "-sort: cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        char *line;
        int r;

        while ((r = text_file_next_entry(&file, &line, error)) > 0) {
                r = translate_line(translator, line, error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", path, file.line);
        }
        return r;
}

int priorities_add(const HostSources *sources, Command *command, Error *error) {
        _cleanup_free_ char *text = NULL;
        const char *path;
        size_t size;
        int r = 0;

        if (!command_flag(command, "-sort"))
                return 0;

        SortTranslator translator = { sources, command, open_memstream(&text, &size) };
        if (!translator.output)
                return error_oom(error);

        for (size_t cursor = 0; r >= 0 && (path = frontend_next_value(command, "-sort", &cursor));)
                r = translate_file(&translator, path, error);
        if (fclose(translator.output) != 0)
                return error_oom(error);
        return r < 0 ? r : frontend_add_text(command, "sort", "-sort", text, error);
}
