/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/temporary.h"
#include "compat/pack/pseudo.h"
#include "tree/manifest-line.h"

/* Converts a pseudo file to a manifest. Each line with a command becomes a line of type R, and the command's
 * output goes into the data that follows the lines. */
typedef struct PseudoConverter {
        FILE *lines, *data; /* the second is opened for the first command */
        int64_t mtime;
} PseudoConverter;

static void converter_done(PseudoConverter *converter) {
        if (converter->lines)
                (void) fclose(converter->lines);
        if (converter->data)
                (void) fclose(converter->data);
}

static int open_stream(int fd, FILE **ret, Error *error) {
        _cleanup_close_ int owned_fd = fd;

        *ret = fd < 0 ? NULL : fdopen(fd, "w+");
        if (!*ret)
                return error_set_errno(error, fd < 0 ? fd : -errno, "cannot make a temporary file");

        (void) TAKE_FD(owned_fd);
        return 0;
}

static int copy_stream(FILE *from, FILE *to, Error *error) {
        char buffer[KIB(64)];
        size_t n;

        while ((n = fread(buffer, 1, sizeof(buffer), from)) > 0 && fwrite(buffer, n, 1, to) == 1)
                ;
        if (fflush(to) != 0 || ferror(to) || ferror(from))
                return error_set_errno(error, -errno, "cannot write a temporary file ($TMPDIR says where)");
        return 0;
}

static int run_command(const char *command, FILE *output, Error *error) {
        FILE *pipe = popen(command, "re"); // NOLINT(cert-env33-c): the caller wrote it for a shell
        if (!pipe)
                return error_set_errno(error, -errno, "cannot run '%s'", command);

        int r = copy_stream(pipe, output, error), status = pclose(pipe);
        if (r < 0 || status == 0)
                return r;
        return WIFEXITED(status)
                       ? error_set(error, -EIO, "'%s' failed with status %d", command, WEXITSTATUS(status))
                       : error_set(error, -EIO, "'%s' was killed", command);
}

static int convert_line(PseudoConverter *converter, const char *line, Error *error) {
        const char *type, *command;

        int r = manifest_line_find_command(line, &type, &command, error);
        if (r == 0)
                fputs(line, converter->lines);
        if (r <= 0)
                return r;

        if (!converter->data && (r = open_stream(temporary_open_scratch(NULL), &converter->data, error)) < 0)
                return r;

        int64_t start = ftello(converter->data);
        r = run_command(command, converter->data, error);
        if (r < 0)
                return r;

        fprintf(converter->lines, "%.*sR ", (int) (type - line), line);
        if (*type == 'f')
                fprintf(converter->lines, "%" PRIi64, converter->mtime);
        fprintf(converter->lines, "%.*s %" PRIi64 " %" PRIi64, (int) (command - type - 1), type + 1,
                (int64_t) ftello(converter->data) - start, start);
        return 0;
}

/* Lines keep their numbers, for the job's messages. Returns whether the file goes on with data of its own.
 */
static int convert_lines(PseudoConverter *converter, TextFile *file, Error *error) {
        _cleanup_array_ Buffer joined = {};
        char *line;
        int r;

        while ((r = text_file_next(file, &line, error)) > 0 && strcmp(line, MANIFEST_DATA_MARKER) != 0) {
                unsigned number = file->line;

                if (line[strspn(line, " \t")] != '#') {
                        r = manifest_line_join(file, line, &joined, error);
                        if (r < 0)
                                return r;
                        r = convert_line(converter, (char *) joined.items, error);
                        if (r < 0)
                                return error_prefix(error, r, "%s:%u", file->name, number);
                }
                for (; number <= file->line; number++)
                        fputc('\n', converter->lines);
        }
        return r;
}

/* Returns a descriptor for the manifest. It stays in memory, unless it has data, which may be large. */
static int finish(PseudoConverter *converter, Error *error) {
        _cleanup_(converter_done) PseudoConverter whole = {};

        if (converter->data)
                fputs(MANIFEST_DATA_MARKER "\n#\n", converter->lines);
        if (fflush(converter->lines) != 0 || ferror(converter->lines))
                return error_oom(error);

        if (converter->data) {
                rewind(converter->lines);
                rewind(converter->data);

                int r = open_stream(temporary_open_scratch(NULL), &whole.lines, error)
                                ?: copy_stream(converter->lines, whole.lines, error)
                                ?: copy_stream(converter->data, whole.lines, error);
                if (r < 0)
                        return r;
        }

        int fd = fcntl(fileno(whole.lines ?: converter->lines), F_DUPFD_CLOEXEC, 3);
        return fd < 0 ? error_set_errno(error, -errno, "cannot pass on the pseudo files") : fd;
}

/* Takes the descriptor. */
static int add_manifest(Options *options, int fd, const char *name, Error *error) {
        _cleanup_close_ int owned_fd = fd;
        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = name };
        _cleanup_(converter_done)
                PseudoConverter converter = { .mtime = MAX(options->source_date_epoch, 0) };

        int r = open_stream(frontend_open_text(""), &converter.lines, error)
                        ?: convert_lines(&converter, &file, error);
        if (r > 0 && (converter.data || file.is_stream))
                return text_file_error(
                        &file, error, "a pseudo file with data must be a regular file, and run no commands");
        if (r >= 0)
                r = r > 0 ? TAKE_FD(owned_fd) : finish(&converter, error);
        return r < 0 ? r : option_store_file(option_find("manifest"), options, r, name, NULL, error);
}

static int add_definitions(Command *command, Error *error) {
        _cleanup_array_ Buffer lines = {};
        const char *text;

        for (size_t cursor = 0; (text = frontend_next_value(command, "-p", &cursor));)
                if (buffer_append(&lines, text, strlen(text)) < 0 || array_append(&lines, '\n') < 0)
                        return error_oom(error);
        if (lines.n == 0)
                return 0;

        lines.items[lines.n - 1] = 0;
        int fd = frontend_open_text((char *) lines.items);
        return fd < 0 ? error_set_errno(error, fd, "cannot pass on -p")
                      : add_manifest(&command->options, fd, "-p", error);
}

int pseudo_add_files(Command *command, Error *error) {
        const char *path;

        int r = options_inherit(&command->options, JOB_PACK, error) ?: add_definitions(command, error);
        for (size_t cursor = 0; r >= 0 && (path = frontend_next_value(command, "-pf", &cursor));) {
                int fd = open(strcmp(path, "-") == 0 ? "/dev/stdin" : path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

                r = fd < 0 ? error_set_errno(error, -errno, "-pf: cannot open %s", path)
                           : add_manifest(&command->options, fd, path, error);
        }
        return r;
}
