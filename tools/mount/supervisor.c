/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* While other threads serve, one more takes signals and the requests of sqfsctl unmount. */

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "mount/request-loop.h"
#include "mount/server.h"
#include "mount/supervisor.h"

static bool is_unmounted(const Supervisor *supervisor) {
        struct pollfd device = { .fd = supervisor->fuse->fuse_session_fd(supervisor->session) };

        return poll(&device, 1, 0) > 0 && (device.revents & POLLERR);
}

static void take_request(Supervisor *supervisor) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        ControlRequest request;

        _cleanup_close_ int fd = control_accept(supervisor->listener_fd, &request);
        if (fd < 0)
                return;

        /* The client ends its side once it has tried to unmount, or withdraws the request. */
        if (recv(fd, &(char){ 0 }, 1, 0) > 0)
                return;
        if (is_unmounted(supervisor)) {
                supervisor->client_fd = TAKE_FD(fd);
                supervisor->request = request;
                return;
        }

        int r = error_set(&error, -EBUSY,
                          "%s is still mounted in another place or namespace; its changes are committed "
                          "when the last of those is unmounted",
                          supervisor->mount.image);
        (void) control_answer(fd, &(Command){}, 0, "", r, &error);
}

/* After a lazy unmount, something else may be mounted there. */
/* The kernel may hold pages of a mapping that are not written yet. So the first signal only detaches the
 * mount, and the session ends when the last file is closed. */
static void take_signal(Supervisor *supervisor) {
        struct signalfd_siginfo info;

        if (read(supervisor->signal_fd, &info, sizeof(info)) < 0)
                return;

        if (TAKE_VALUE(supervisor->was_signaled, true) ||
            (mount_entry_is_in_place(&supervisor->mount) &&
             mount_entry_unmount(&supervisor->mount, true, NULL) < 0))
                (void) eventfd_write(supervisor->stop_fd, 1);
}

static void *supervise(void *userdata) {
        Supervisor *supervisor = userdata;
        struct pollfd stop = { supervisor->stop_fd, POLLIN }, signals = { supervisor->signal_fd, POLLIN },
                      clients = { supervisor->listener_fd, POLLIN };

        while (supervisor->client_fd < 0) {
                struct pollfd events[] = { stop, signals, clients };

                (void) poll(events, ELEMENTSOF(events), -1);
                if (events[0].revents)
                        break;
                if (events[1].revents)
                        take_signal(supervisor);
                else if (events[2].revents)
                        take_request(supervisor);
        }
        return NULL;
}

static int run_loop(Supervisor *supervisor) {
        pthread_t thread;

        int r = thread_start(&thread, supervise, supervisor);
        if (r < 0)
                return r;

        r = request_loop_run(supervisor->fuse, supervisor->session, supervisor->stop_fd, NULL);
        (void) eventfd_write(supervisor->stop_fd, 1);
        (void) pthread_join(thread, NULL);
        return r;
}

int supervisor_run(Supervisor *supervisor, Error *error) {
        const sigset_t signals = server_ending_signals();

        (void) signal(SIGPIPE, SIG_IGN);

        _cleanup_close_ int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC),
                            stop_fd = eventfd(0, EFD_CLOEXEC);
        supervisor->signal_fd = signal_fd;
        supervisor->stop_fd = stop_fd;

        int r = signal_fd < 0 || stop_fd < 0 ? -errno : run_loop(supervisor);
        return r < 0 ? error_set_errno(error, r, "cannot serve %s", supervisor->mount.image) : 0;
}

void supervisor_end_session(Supervisor *supervisor) {
        supervisor->listener_fd = safe_close(supervisor->listener_fd);
        if (supervisor->session)
                server_unmount(supervisor->fuse, TAKE_PTR(supervisor->session), &supervisor->mount);
}
