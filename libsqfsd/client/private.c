/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A daemon of the client's own, at the other end of a socket pair. It is the sqfsd program, or a
 * fork of a client that has the daemon linked in. */

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "base/installed.h"
#include "client/internal.h"

/* Returns NULL when memory runs out. */
static char *find_daemon(void) {
        /* In a build tree, in an installed tree that was moved, and side by side. The front ends lie deeper.
         */
        static const char *const places[] = { "../daemon/sqfsd",    "../libexec/sqfsd",       "sqfsd",
                                              "../../daemon/sqfsd", "../../../libexec/sqfsd", NULL };
        const char *chosen = secure_getenv("SQFSD_DAEMON");

        return chosen && *chosen ? strdup(chosen) : installed_path(places, SQFSD_DAEMON_PATH);
}

/* Ctrl-C reaches the whole process group, and must not find the daemon before it ignores it. */
static sigset_t initial_signal_mask(void) {
        sigset_t blocked;

        sigemptyset(&blocked);
        sigaddset(&blocked, SIGINT);
        return blocked;
}

static int spawn(const char *path, int64_t workers, int socket_fd, pid_t *ret) {
        char workers_flag[sizeof("--workers=-9223372036854775808")];
        const char *arguments[] = { path, "--private", workers == OPTION_UNSET ? NULL : workers_flag, NULL };
        posix_spawn_file_actions_t actions;
        posix_spawnattr_t attributes;
        sigset_t blocked = initial_signal_mask();

        (void) snprintf(workers_flag, sizeof(workers_flag), "--workers=%" PRIi64, workers);

        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigmask(&attributes, &blocked);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

        /* An inherited write end would keep a pipe that the daemon reads from ever ending. */
        posix_spawn_file_actions_init(&actions);
        int r = posix_spawn_file_actions_adddup2(&actions, socket_fd, PRIVATE_SOCKET_FD);
        if (r == 0)
                r = posix_spawn_file_actions_addclosefrom_np(&actions, PRIVATE_SOCKET_FD + 1);
        if (r == 0)
                r = posix_spawn(ret, path, &actions, &attributes, (char *const *) arguments, environ);

        posix_spawn_file_actions_destroy(&actions);
        posix_spawnattr_destroy(&attributes);
        return -r;
}

static int start_program(int64_t workers, int socket_fd, pid_t *ret, Error *error) {
        _cleanup_free_ char *path = find_daemon();
        if (!path)
                return error_oom(error);

        int r = spawn(path, workers, socket_fd, ret);
        if (r < 0)
                return error_set(error, r, "cannot start %s: %s; SQFSD_DAEMON can name another place", path,
                                 strerrordesc_np(-r));
        return 0;
}

/* The child starts as after spawn(). It ends with _exit(), as the buffers of stdio are the client's. */
static int start_embedded(EmbeddedDaemon run, int64_t workers, int socket_fd, pid_t *ret, Error *error) {
        sigset_t blocked = initial_signal_mask(), previous;

        (void) pthread_sigmask(SIG_SETMASK, &blocked, &previous);

        pid_t pid = fork();
        if (pid == 0) {
                if (dup2(socket_fd, PRIVATE_SOCKET_FD) < 0)
                        _exit(EXIT_FAILURE);
                close_descriptors_from(PRIVATE_SOCKET_FD + 1);
                _exit(run(workers));
        }

        int r = pid < 0 ? error_set_errno(error, -errno, "cannot start a process for the job") : 0;
        (void) pthread_sigmask(SIG_SETMASK, &previous, NULL);
        if (r >= 0)
                *ret = pid;
        return r;
}

int private_daemon_start(sqfsd_client *client, const sqfsd_request *request, Error *error) {
        int64_t workers = request ? request->options.jobs : OPTION_UNSET;
        int r, pair[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
                return error_set_errno(error, -errno, "cannot make a socket for sqfsd");
        _cleanup_close_ int ours = pair[0], theirs = pair[1];

        if (request && request->embedded_daemon)
                r = start_embedded(request->embedded_daemon, workers, theirs, &client->pid, error);
        else
                r = start_program(workers, theirs, &client->pid, error);
        if (r < 0)
                return r;

        client->daemon = SQFSD_DAEMON_PRIVATE;
        r = bus_open_socket(&ours, false, &client->bus);
        return r < 0 ? error_protocol(error, r) : 0;
}

void private_daemon_stop(sqfsd_client *client) {
        if (client->pid <= 0)
                return;

        if (client->bus) {
                /* A forked child of the caller may hold the socket too, so closing it is not enough. */
                (void) shutdown(sd_bus_get_fd(client->bus), SHUT_RDWR);
                sd_bus_close(client->bus);
        }
        (void) TEMP_FAILURE_RETRY(waitpid(client->pid, &client->wait_status, 0));
        client->pid = 0;
}
