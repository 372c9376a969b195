/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "action/channel.h"
#include "base/escape.h"
#include "base/thread.h"
#include "compat/pack/action-server.h"

/* The values come as arguments, so no name is ever read as part of a command. */
#define EXEC_SCRIPT "export NAME=\"$2\" PATHNAME=\"$3\" SOURCE_PATHNAME=\"$4\"; exec /bin/sh -c \"$1\""

/* Returns its wait status, or a negative errno value. It gets no input, and its messages are dropped. So is
 * its output, unless there is a file for it. */
static int run_program(const char *const *arguments, int output_fd) {
        posix_spawn_file_actions_t files;
        posix_spawnattr_t attributes;
        sigset_t signals;
        int status;
        pid_t pid;

        posix_spawnattr_init(&attributes);
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes, &signals);
        sigaddset(&signals, SIGPIPE);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
        posix_spawn_file_actions_init(&files);

        int r = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0)
                ?: posix_spawn_file_actions_adddup2(&files, MAX(output_fd, STDIN_FILENO), STDOUT_FILENO)
                ?: posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDERR_FILENO)
                ?: posix_spawnp(&pid, arguments[0], &files, &attributes, (char *const *) arguments, environ);

        posix_spawn_file_actions_destroy(&files);
        posix_spawnattr_destroy(&attributes);
        if (r != 0)
                return -r;
        return waitpid(pid, &status, 0) < 0 ? -errno : status;
}

static int answer_exec(const ActionServer *server, const char *const *words) {
        const char *const arguments[] = { "/bin/sh", "-c",     EXEC_SCRIPT, "sh", words[0],
                                          words[1],  words[2], words[3],    NULL };

        int status = run_program(arguments, -EBADF);
        return channel_send(server->fd, status == 0 ? "y" : "n", status >= 0, NULL, NULL);
}

static int answer_log(const ActionServer *server, const char *line) {
        _cleanup_free_ char *escaped = isatty(fileno(server->log)) ? escape_message(line) : strdup(line);

        if (!escaped || fprintf(server->log, "%s\n", escaped) < 0 || fflush(server->log) != 0)
                return -EIO;
        return channel_send(server->fd, "", 0, NULL, NULL);
}

static int answer_file(const ActionServer *server, const char *path) {
        _cleanup_close_ int fd = memfd_create("file", MFD_CLOEXEC);
        char text[KIB(16)];
        ssize_t size = 0;

        if (fd >= 0 && run_program((const char *const[]){ "file", "-b", "--", path, NULL }, fd) == 0)
                size = pread(fd, text, sizeof(text), 0);
        return channel_send(server->fd, text, MAX(size, 0), NULL, NULL);
}

static int answer_stat(const ActionServer *server, const char *path) {
        struct stat status;

        if (stat(path, &status) < 0)
                return channel_send(server->fd, "", 0, NULL, NULL);

        EntryStatus found = entry_status_from_stat(&status);
        return channel_send(server->fd, &found, sizeof(found), NULL, NULL);
}

static int answer(const ActionServer *server, const Buffer *question) {
        const char *words[QUESTION_WORDS_MAX], *at = (char *) question->items, *end = at + question->n;

        for (size_t i = 0; i < QUESTION_WORDS_MAX; i++) {
                words[i] = at;
                at = MIN(at + strlen(at) + 1, end);
        }

        if (strcmp(words[0], "file") == 0)
                return answer_file(server, words[1]);
        if (strcmp(words[0], "stat") == 0)
                return answer_stat(server, words[1]);
        if (strcmp(words[0], "exec") == 0)
                return answer_exec(server, words + 1);
        return answer_log(server, words[1]);
}

static void *serve(void *argument) {
        _cleanup_free_ ActionServer *server = argument;
        _cleanup_array_ Buffer question = {};

        while (channel_receive(server->fd, &question, NULL, NULL) >= 0 && answer(server, &question) >= 0)
                ;
        safe_close(server->fd);
        return NULL;
}

static int start_thread(void *userdata, Error *error) {
        ActionServer *server = userdata;
        pthread_t thread;

        _cleanup_free_ ActionServer *copy = malloc(sizeof(*copy));
        if (!copy)
                return error_oom(error);
        *copy = *server;

        int r = thread_start(&thread, serve, copy);
        if (r < 0)
                return error_set_errno(error, r, "cannot start a thread for the actions");

        (void) pthread_detach(thread);
        (void) TAKE_PTR(copy);
        (void) TAKE_FD(server->fd);
        return 0;
}

int action_server_attach(ActionServer *server, Command *command, Session *session, Error *error) {
        int fds[2];

        if (command->options.action.n == 0)
                return 0;
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
                return error_set_errno(error, -errno, "cannot make a socket for the actions");

        *server = (ActionServer){ fds[0], command_flag(command, "-stream") ? stderr : stdout };
        session->on_submit = start_thread;
        session->userdata = server;
        return option_store_file(option_find("action-socket"), &command->options, fds[1], "actions", NULL,
                                 error);
}

void action_server_done(ActionServer *server) {
        safe_close(TAKE_FD(server->fd));
}
