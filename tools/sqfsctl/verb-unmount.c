/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "mount/control.h"

/* The kernel does not tell root about another user's mount, but a writer keeps its image locked. */
static bool server_is_dead(const MountEntry *mount) {
        struct statfs status;

        if (statfs(mount->point, &status) < 0)
                return errno == ENOTCONN || errno == ECONNABORTED;
        if (mount->owner == getuid())
                return false;

        _cleanup_close_ int fd = open(mount->image, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
}

static int unmount_without_server(const MountEntry *mount, Error *error) {
        if (!server_is_dead(mount))
                return error_set(error, -ECONNREFUSED,
                                 "cannot reach the server of %s, which may be in another network namespace; "
                                 "fusermount3 -u unmounts and commits",
                                 mount->point);

        int r = mount_entry_unmount(mount, false, error);
        if (r < 0)
                return r;
        return error_set(error, -ENOTCONN,
                         "%s is unmounted, but its server had died; the changes to %s are still staged, and "
                         "the next mount --writable goes on from them",
                         mount->point, mount->image);
}

static int unmount_writable(Command *command, const MountEntry *mount, Error *error) {
        const ControlRequest request = {
                .discard = !!command_flag(command, "discard"),
                .json = !!command->json,
                .quiet = command->quiet,
        };

        _cleanup_close_ int fd = control_request(mount, request, error);
        if (fd < 0)
                return fd == -ECONNREFUSED ? unmount_without_server(mount, error) : fd;

        /* Should we be killed, a fusermount3 that goes on keeps the request standing. */
        (void) fcntl(fd, F_SETFD, 0);

        int r = mount_entry_unmount(mount, false, error);
        if (r < 0) {
                control_withdraw(fd);
                return r;
        }
        return control_relay_answer(fd, command, error);
}

static int run(Command *command, Error *error) {
        _cleanup_(mount_entry_done) MountEntry mount = {};
        const char *directory = command_operand(command, 0);

        int r = mount_table_find(directory, &mount, error);
        if (r < 0)
                return r;
        if (!mount.is_ours)
                return error_set(error, -EINVAL, "%s was not mounted by sqfsctl", directory);
        if (geteuid() != 0 && geteuid() != mount.owner)
                return error_set(error, -EPERM, "%s was mounted by another user", directory);

        /* One that was remounted read-only still has its changes. */
        mount.is_writable = mount.is_writable || control_has_server(&mount);

        if (command->json) {
                json_string(command->json, "mount_point", mount.point);
                json_string(command->json, "image", mount.image);
                json_boolean(command->json, "writable", mount.is_writable);
        }
        return mount.is_writable ? unmount_writable(command, &mount, error)
                                 : mount_entry_unmount(&mount, false, error);
}

const Verb verb_unmount = {
        .name = "unmount",
        .operands = "DIR",
        .summary = "Unmount an image, and wait until its changes are committed",
        .min_operands = 1,
        .max_operands = 1,
        .flags =
                (const Flag[]){
                        { "discard", 0, NULL, "Give up the staged changes, and leave the image as it is" },
                        {},
                },
        .run = run,
};
