/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A push into the page cache waits for any read of the same page, and not even SIGKILL ends that wait. If
 * the server is killed just then, nobody answers the read. The waiting thread keeps /dev/fuse open, so the
 * kernel does not fail the read either, and the process stays for ever.
 *
 * So the guard shares /dev/fuse, and sleeps until the server's main thread has died. If the rest of the
 * server does not follow, it fails every request: those that are queued, and those that the server had
 * taken. It cannot list the latter, but ids only rise, so it tries all that are near the last one. */

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "mount/guard.h"

#define PATIENCE_MSEC 50
#define ID_STEP 2            /* an interrupt has the id of its request, plus one */
#define IDS_BEFORE (1 << 18) /* more than can pass while one request is in hand */
#define IDS_AFTER (1 << 12)
#define REQUEST_PAGES 257 /* the kernel hands out no request to a buffer that its largest would not fit */

/* The guard's descriptors. */
enum {
        FUSE_FD,
        LIFELINE_FD,
        N_FDS,
};

static void fail_request(uint64_t id) {
        const struct fuse_out_header reply = { sizeof(reply), -ENOTCONN, id };

        (void) !write(FUSE_FD, &reply, sizeof(reply));
}

static void fail_requests(uint64_t last_taken) {
        size_t size = REQUEST_PAGES * sysconf(_SC_PAGESIZE);
        _cleanup_free_ struct fuse_in_header *request = malloc(size);

        last_taken -= last_taken % ID_STEP;
        for (uint64_t id = last_taken - MIN(last_taken, IDS_BEFORE); id < last_taken + IDS_AFTER;
             id += ID_STEP)
                if (id > 0)
                        fail_request(id);

        (void) fcntl(FUSE_FD, F_SETFL, O_NONBLOCK);
        while (request && read(FUSE_FD, request, size) > 0)
                fail_request(request->unique);
}

/* It leaves the server's process group and name, so that what is aimed at those spares it. */
static void keep_guard(const MountGuard *guard, pid_t server, int fuse_fd, int lifeline_fd) {
        sigset_t all, death;

        sigfillset(&all);
        sigemptyset(&death);
        sigaddset(&death, SIGUSR1);
        (void) sigprocmask(SIG_SETMASK, &all, NULL);
        (void) setsid();
        (void) prctl(PR_SET_NAME, "sqfsd-guard");
        (void) prctl(PR_SET_PDEATHSIG, SIGUSR1);

        if (dup2(fuse_fd, FUSE_FD) < 0 || dup2(lifeline_fd, LIFELINE_FD) < 0 || getppid() != server)
                return;
        closefrom(N_FDS);

        struct pollfd events[] = { { LIFELINE_FD, POLLIN }, { signalfd(-1, &death, 0), POLLIN } };
        (void) poll(events, ELEMENTSOF(events), -1);
        while (poll(events, 1, PATIENCE_MSEC) == 0)
                fail_requests(*guard->last_request);
}

int mount_guard_start(MountGuard *guard, int fuse_fd) {
        pid_t server = getpid();
        int ends[2];

        void *shared = mmap(NULL, sizeof(*guard->last_request), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (shared == MAP_FAILED)
                return -errno;

        guard->last_request = shared;
        if (pipe2(ends, O_CLOEXEC) < 0)
                return -errno;

        guard->lifeline_fd = ends[1];
        guard->pid = fork();
        if (guard->pid == 0) {
                keep_guard(guard, server, fuse_fd, ends[0]);
                _exit(EXIT_SUCCESS);
        }

        safe_close(ends[0]);
        return guard->pid < 0 ? -errno : 0;
}

void mount_guard_done(MountGuard *guard) {
        safe_close(guard->lifeline_fd);
        if (guard->pid > 0)
                (void) TEMP_FAILURE_RETRY(waitpid(guard->pid, NULL, 0));
        if (guard->last_request)
                (void) munmap(guard->last_request, sizeof(*guard->last_request));
        *guard = MOUNT_GUARD_NONE;
}
