/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The file actions of posix_spawn(), which glibc carries out by itself. A path in the image is opened when
 * its action is added, and the action gets a real path to the same. */

#include "preload/preload.h"

#include <spawn.h>
#include <stdio.h>

typedef struct HeldDescriptor {
        const void *_Atomic actions; /* NULL if it is free */
        int fd;
        bool is_directory; /* in which the child is by then */
} HeldDescriptor;

static HeldDescriptor held[256];

/* Takes the descriptor. */
static int hold(const void *actions, int fd, bool is_directory) {
        for (size_t i = 0; is_directory && i < ELEMENTSOF(held); i++)
                if (held[i].actions == actions)
                        held[i].is_directory = false;

        for (size_t i = 0; i < ELEMENTSOF(held); i++)
                if (atomic_compare_exchange_strong(&held[i].actions, &(const void *){ NULL }, actions)) {
                        held[i].fd = fd;
                        held[i].is_directory = is_directory;
                        return 0;
                }

        safe_close(fd);
        return ENOMEM;
}

int spawn_directory(const void *actions) {
        for (size_t i = 0; actions && i < ELEMENTSOF(held); i++)
                if (held[i].actions == actions && held[i].is_directory)
                        return held[i].fd;
        return AT_FDCWD;
}

WRAPPER int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *actions) {
        for (size_t i = 0; i < ELEMENTSOF(held); i++)
                if (held[i].actions == actions) {
                        safe_close(held[i].fd);
                        held[i].actions = NULL;
                }
        return NEXT(posix_spawn_file_actions_destroy)(actions);
}

WRAPPER int posix_spawn_file_actions_addopen(
        posix_spawn_file_actions_t *actions, int target, const char *path, int flags, mode_t mode) {
        char real_path[sizeof("/proc/2147483647/fd/2147483647")];
        int dirfd = spawn_directory(actions);

        if (!touches_image(dirfd, path))
                return NEXT(posix_spawn_file_actions_addopen)(actions, target, path, flags, mode);

        int fd = openat(dirfd, path, flags | O_CLOEXEC, mode);
        if (fd < 0)
                return errno;

        (void) snprintf(real_path, sizeof(real_path), "/proc/%d/fd/%d", getpid(), fd);
        return hold(actions, fd, false)
                       ?: NEXT(posix_spawn_file_actions_addopen)(
                                  actions, target, real_path, flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW), 0);
}

WRAPPER int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *path) {
        CALL(call, spawn_directory(actions), path, 0, .operation = EXEC_OPEN, .flags = O_PATH | O_DIRECTORY);

        int fd = SERVE_OR(&call, NEXT(openat)(call.dirfd, call.path, O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (call.served)
                return errno;
        return (fd < 0 ? 0 : hold(actions, fd, true))
                       ?: NEXT(posix_spawn_file_actions_addchdir_np)(actions, call.path);
}

WRAPPER int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int dirfd) {
        int fd = fcntl(dirfd, F_DUPFD_CLOEXEC, 0);

        return (fd < 0 ? 0 : hold(actions, fd, true))
                       ?: NEXT(posix_spawn_file_actions_addfchdir_np)(actions, dirfd);
}
