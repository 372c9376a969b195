/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* diff(1) finds the hunks. It is given both texts as files in memory, so it never sees a user's name. Some
 * texts would keep it busy for minutes; it is then stopped, and one hunk replaces the whole text. */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "sqfsctl/hunks.h"
#include "tree/host-file.h"

#define DIFF_CPU_SECONDS 5
#define EXIT_NOT_RUN 127

static size_t line_size(const Buffer *text, size_t at) {
        const uint8_t *end = memchr(text->items + at, '\n', text->n - at);

        return end ? (size_t) (end - text->items) + 1 - at : text->n - at;
}

static size_t count_lines(const Buffer *text) {
        size_t n = 0;

        for (size_t at = 0; at < text->n; at += line_size(text, at))
                n++;
        return n;
}

static int append_lines(Buffer *hunks, char sign, const Buffer *text) {
        static const char unfinished[] = "\n\\ No newline at end of file\n";

        for (size_t at = 0, size; at < text->n; at += size) {
                size = line_size(text, at);
                if (buffer_append(hunks, &sign, 1) < 0 || buffer_append(hunks, text->items + at, size) < 0)
                        return -ENOMEM;
        }
        if (text->n == 0 || text->items[text->n - 1] == '\n')
                return 0;
        return buffer_append(hunks, unfinished, strlen(unfinished));
}

static int replace_whole(const Buffer *old, const Buffer *new, Buffer *hunks, Error *error) {
        char header[64];

        int size = snprintf(header, sizeof(header), "@@ -%d,%zu +%d,%zu @@\n", old->n > 0, count_lines(old),
                            new->n > 0, count_lines(new));
        if (buffer_append(hunks, header, size) < 0 || append_lines(hunks, '-', old) < 0 ||
            append_lines(hunks, '+', new) < 0)
                return error_oom(error);
        return 0;
}

/* Returns a descriptor that a child inherits, or a negative errno value. */
static int memory_file(const Buffer *text) {
        _cleanup_close_ int fd = memfd_create("text", 0);

        return fd < 0 ? -errno : pwrite_all(fd, text->items, text->n, 0) ?: TAKE_FD(fd);
}

/* Returns its wait status, or a negative errno value. */
static int run_diff(int old_fd, int new_fd, int output_fd) {
        ProcPath old_path = proc_path(old_fd);
        int status;

        (void) signal(SIGCHLD, SIG_DFL);

        pid_t pid = fork();
        if (pid < 0)
                return -errno;
        if (pid == 0) {
                (void) setrlimit(RLIMIT_CPU, &(struct rlimit){ DIFF_CPU_SECONDS, DIFF_CPU_SECONDS });
                if (dup2(new_fd, STDIN_FILENO) >= 0 && dup2(output_fd, STDOUT_FILENO) >= 0)
                        execvpe("diff",
                                (char *[]){ (char[]){ "diff" }, (char[]){ "-au" }, old_path.text,
                                            (char[]){ "-" }, NULL },
                                (char *[]){ NULL });
                _exit(EXIT_NOT_RUN);
        }
        return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -errno : status;
}

/* All but the two lines that name the files. */
static int take_output(int fd, Buffer *hunks, Error *error) {
        off_t size = lseek(fd, 0, SEEK_END);

        _cleanup_free_ char *output = size > 0 ? malloc(size) : NULL;
        if (size > 0 && !output)
                return error_oom(error);

        const char *first =
                output && host_file_read(fd, 0, output, size) >= 0 ? memmem(output, size, "\n@@ ", 4) : NULL;
        if (!first)
                return error_set(error, -EIO, "diff(1) gave no unified diff");
        return buffer_append(hunks, first + 1, output + size - first - 1) < 0 ? error_oom(error) : 0;
}

int hunks_find(const Buffer *old, const Buffer *new, Buffer *hunks, Error *error) {
        if (old->n == 0 || new->n == 0)
                return replace_whole(old, new, hunks, error);

        _cleanup_close_ int old_fd = memory_file(old), new_fd = memory_file(new),
                            output_fd = memory_file(&(Buffer){});
        int status = MIN(old_fd, MIN(new_fd, output_fd));
        if (status >= 0)
                status = run_diff(old_fd, new_fd, output_fd);
        if (status < 0)
                return error_set_errno(error, status, "cannot run diff(1)");

        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
                return replace_whole(old, new, hunks, error);
        if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_RUN)
                return error_set(error, -ENOENT, "-u needs diff(1) in $PATH; install diffutils");
        if (!WIFEXITED(status) || WEXITSTATUS(status) != 1)
                return error_set(error, -EIO, "diff(1) failed");
        return take_output(output_fd, hunks, error);
}
