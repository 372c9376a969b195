/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The life of a reading mount, which ends when it is unmounted, by a signal, or after an idle time. */

#include <pthread.h>
#include <sys/signalfd.h>

#include "common/inspect.h"
#include "mount/filesystem.h"
#include "mount/request-loop.h"
#include "mount/server.h"

static MountEntry own_mount;

static void end_session(void) {
        if (filesystem.session)
                server_unmount(&filesystem.fuse, TAKE_PTR(filesystem.session), &own_mount);
        mount_entry_done(&own_mount);
        filesystem.image = image_free(filesystem.image);
}

#define IDLE_SIGNAL SIGALRM

static const int ending_signals[] = { SIGHUP, SIGINT, SIGTERM, IDLE_SIGNAL };

static void block_ending_signals(void) {
        sigset_t set;

        sigemptyset(&set);
        for (size_t i = 0; i < ELEMENTSOF(ending_signals); i++)
                sigaddset(&set, ending_signals[i]);
        (void) pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* Those that the caller ignores, as under nohup, stay ignored. */
static int open_ending_signals(void) {
        struct sigaction old;
        sigset_t set;

        sigemptyset(&set);
        for (size_t i = 0; i < ELEMENTSOF(ending_signals); i++)
                if (sigaction(ending_signals[i], NULL, &old) == 0 &&
                    (old.sa_handler != SIG_IGN || ending_signals[i] == IDLE_SIGNAL))
                        sigaddset(&set, ending_signals[i]);

        int fd = signalfd(-1, &set, SFD_CLOEXEC);
        return fd < 0 ? -errno : fd;
}

static void *end_when_idle(_unused_ void *userdata) {
        unsigned n_seen = 0;

        for (uint32_t idle_sec = 0; idle_sec < filesystem.timeout_sec;) {
                (void) sleep(1);

                unsigned n_open = filesystem.n_open, n_requests = filesystem.n_requests;
                idle_sec = n_open > 0 || n_requests != n_seen ? 0 : idle_sec + 1;
                n_seen = n_requests;
        }

        (void) kill(getpid(), IDLE_SIGNAL);
        return NULL;
}

static int serve(_unused_ Command *command, Error *error) {
        _cleanup_close_ int signal_fd = open_ending_signals();
        pthread_t watcher;
        bool has_timeout = filesystem.timeout_sec > 0;

        int r = signal_fd < 0 ? signal_fd : read_ahead_new(filesystem.image, &filesystem.read_ahead);
        if (r >= 0 && has_timeout)
                r = -pthread_create(&watcher, NULL, end_when_idle, NULL);
        if (r >= 0) {
                (void) signal(SIGPIPE, SIG_IGN);
                r = request_loop_run(&filesystem.fuse, filesystem.session, signal_fd);

                if (has_timeout) {
                        (void) pthread_cancel(watcher);
                        (void) pthread_join(watcher, NULL);
                }
        }

        filesystem.read_ahead = read_ahead_free(filesystem.read_ahead);
        end_session();
        return r < 0 ? error_set_errno(error, r, "cannot serve %s", filesystem.name) : 0;
}

static int set_up_filesystem(const MountOptions *options, Error *error) {
        filesystem.uid = options->uid;
        filesystem.gid = options->gid;
        filesystem.timeout_sec = MAX(options->timeout_sec, 0);

        int r = image_lookup(filesystem.image, options->subdir ?: "/", true, &filesystem.root, NULL, error);
        if (r < 0)
                return error_prefix(error, r, "%s", filesystem.name);
        if (filesystem.root.type != INODE_DIRECTORY)
                return error_set(error, -ENOTDIR, "%s: %s is not a directory", filesystem.name,
                                 options->subdir);
        return fuse_library_load(&filesystem.fuse, error);
}

static int mount_image(const MountOptions *given, const char *point, Error *error) {
        _cleanup_free_ char *options = mount_options_for_fuse(given, filesystem.name, false);
        if (!options)
                return error_oom(error);

        block_ending_signals();
        int r = server_mount(&filesystem.fuse, &filesystem_operations, options, point, &filesystem.session,
                             error);

        /* Without /proc it stays unknown. */
        if (r >= 0)
                (void) mount_table_find(point, &own_mount, NULL);
        return r;
}

static int start(Command *command, const MountOptions *options, const char *point, Error *error) {
        filesystem.name = command_operand(command, 0);

        int r = inspect_open(command, filesystem.name, &filesystem.image, error);
        if (r >= 0)
                r = set_up_filesystem(options, error) ?: mount_image(options, point, error);
        if (r < 0)
                end_session();
        return r;
}

const MountServer reading_server = { start, serve, end_session };
