/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "compat/date.h"

static int spawn_date(const char *text, int output_fd, pid_t *ret) {
        const char *const words[] = { "date", "-d", text, "+%s", NULL };
        posix_spawn_file_actions_t actions;

        int r = posix_spawn_file_actions_init(&actions);
        if (r != 0)
                return -r;

        r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO)
                    ?: posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0)
                    ?: posix_spawnp(ret, words[0], &actions, NULL, (char *const *) words, environ);
        (void) posix_spawn_file_actions_destroy(&actions);
        return -r;
}

/* Gives the first line that date prints, which is empty if it does not understand the text. */
static int ask_date(const char *text, char *line, size_t size) {
        int ends[2];
        pid_t pid = 0;

        if (pipe2(ends, O_CLOEXEC) < 0)
                return -errno;

        _cleanup_close_ int input_fd = ends[0];
        int r = spawn_date(text, ends[1], &pid);
        safe_close(ends[1]);
        if (r < 0)
                return r;

        /* So short an answer fits in the pipe. */
        (void) TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
        ssize_t n = read(input_fd, line, size - 1);
        if (n < 0)
                return -errno;

        line[n] = 0;
        line[strcspn(line, "\n")] = 0;
        return 0;
}

int date_parse(const char *text, int64_t *ret, Error *error) {
        const char *digits = text + (*text == '-');
        bool is_number = !digits[strspn(digits, "0123456789")];
        char line[32] = "";
        int64_t seconds = 0;

        int r = is_number ? 0 : ask_date(text, line, sizeof(line));
        if (r < 0)
                return error_set_errno(error, r, "cannot run date to read '%s'", text);
        if (*text && parse_integer(is_number ? text : line, &seconds, NULL) < 0)
                return error_set(error, -EINVAL, "'%s' is neither seconds since 1970 nor a date", text);
        if (seconds < 0 || seconds > UINT32_MAX)
                return error_set(error, -ERANGE, "'%s' is not a time from 1970 to 2106", text);

        *ret = seconds;
        return 0;
}
