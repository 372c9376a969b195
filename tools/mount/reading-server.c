/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The life of a reading mount, which ends when it is unmounted, by a signal, or after an idle time. */

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "common/inspect.h"
#include "mount/filesystem.h"
#include "mount/guard.h"
#include "mount/request-loop.h"
#include "mount/server.h"

static MountEntry own_mount;

static void end_session(void) {
        if (filesystem.session)
                server_unmount(&filesystem.fuse, TAKE_PTR(filesystem.session), &own_mount);
        mount_entry_done(&own_mount);
        filesystem.image = image_free(filesystem.image);
}

typedef struct EndWatch {
        int signal_fd;
        int stop_fd; /* ends the request loop, and the watch if the loop has ended first */
} EndWatch;

/* A push may be waiting for a page that a read holds, so requests are served until the last has returned. */
static void *watch_for_end(void *userdata) {
        const EndWatch *watch = userdata;
        struct pollfd events[] = { { watch->signal_fd, POLLIN }, { watch->stop_fd, POLLIN } };
        bool has_timeout = filesystem.timeout_sec > 0;
        unsigned n_seen = 0;

        for (uint32_t idle_sec = 0; !has_timeout || idle_sec < filesystem.timeout_sec;) {
                if (poll(events, ELEMENTSOF(events), has_timeout ? 1000 : -1) > 0)
                        break;

                unsigned n_open = filesystem.n_open, n_requests = filesystem.n_requests;
                idle_sec = n_open > 0 || n_requests != n_seen ? 0 : idle_sec + 1;
                n_seen = n_requests;
        }

        read_ahead_halt(filesystem.read_ahead);
        (void) eventfd_write(watch->stop_fd, 1);
        return NULL;
}

static int serve_until_end(const MountGuard *guard) {
        const sigset_t signals = server_ending_signals();
        _cleanup_close_ int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
        _cleanup_close_ int stop_fd = signal_fd < 0 ? -EBADF : eventfd(0, EFD_CLOEXEC);
        EndWatch watch = { signal_fd, stop_fd };
        pthread_t watcher;

        int r = stop_fd < 0 ? -errno : -pthread_create(&watcher, NULL, watch_for_end, &watch);
        if (stop_fd < 0 || r < 0)
                return r;

        (void) signal(SIGPIPE, SIG_IGN);
        r = request_loop_run(&filesystem.fuse, filesystem.session, stop_fd, guard->last_request);
        (void) eventfd_write(stop_fd, 1);
        (void) pthread_join(watcher, NULL);
        return r;
}

static int serve(_unused_ Command *command, Error *error) {
        MountGuard guard = MOUNT_GUARD_NONE;

        int r = mount_guard_start(&guard, filesystem.fuse.fuse_session_fd(filesystem.session));
        if (r >= 0)
                r = read_ahead_new(filesystem.image, filesystem_store, &filesystem.read_ahead);
        if (r >= 0)
                r = serve_until_end(&guard);

        filesystem.read_ahead = read_ahead_free(filesystem.read_ahead);
        mount_guard_done(&guard);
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
