/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "view/staged-image.h"

#if HAVE_FUSE
#include "mount/server.h"

/* The commit starts a daemon, long after the working directory is gone. */
static void pin_daemon_path(void) {
        const char *given = secure_getenv("SQFSD_DAEMON");
        _cleanup_free_ char *absolute = given && *given != '/' ? realpath(given, NULL) : NULL;

        if (absolute)
                (void) setenv("SQFSD_DAEMON", absolute, true);
}

/* Lets go of the terminal, the working directory, and the pipes whose end a caller may be waiting for. */
static int detach(void) {
        _cleanup_close_ int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

        if (null_fd < 0 || setsid() < 0 || chdir("/") < 0)
                return -errno;
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
                (void) dup2(null_fd, fd);
        return 0;
}

/* The file system is mounted already, and a request that comes before the child is ready just waits. */
static int serve_in_background(const MountServer *server, Command *command, Error *error) {
        pid_t pid = fork();

        if (pid < 0) {
                int r = error_set_errno(error, -errno, "cannot start a process for the mount");
                server->abandon();
                return r;
        }
        if (pid == 0) {
                pin_daemon_path();
                (void) detach();
                _exit(server->serve(command, error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        }

        /* The session is the child's now, and ending it here would end the mount. */
        if (command->json)
                json_unsigned(command->json, "pid", pid);
        return 0;
}

static int read_options(Command *command, MountOptions *options, Error *error) {
        int r = 0;

        /* Whoever can read the image can read all that is in it, so its permissions count only for others.
         */
        if (command_flag(command, "allow-other"))
                r = mount_options_parse(options, "allow_other,default_permissions", error);

        for (size_t i = 0; i < command->given.n; i++)
                if (strcmp(command->given.items[i].name, "options") == 0)
                        r = mount_options_parse(options, command->given.items[i].value, error) ?: r;

        /* Checked before we open anything, which might get the same number. */
        if (options->notify_fd != OPTION_UNSET && fcntl(options->notify_fd, F_SETFD, FD_CLOEXEC) < 0)
                r = error_set(error, -EINVAL, "-o notify_fd: descriptor %" PRIi64 " is not open",
                              TAKE_VALUE(options->notify_fd, OPTION_UNSET));

        if (options->offset != OPTION_UNSET)
                command->options.offset = options->offset;
        command->wrong_usage = r == -EINVAL;
        return r;
}

static int find_mount_point(const char *directory, char **ret, Error *error) {
        _cleanup_free_ char *point = realpath(directory, NULL);
        struct stat status;

        if (!point || stat(point, &status) < 0)
                return error_set_errno(error, -errno, "cannot mount on %s", directory);
        if (!S_ISDIR(status.st_mode))
                return error_set_errno(error, -ENOTDIR, "cannot mount on %s", directory);

        *ret = TAKE_PTR(point);
        return 0;
}

static int run(Command *command, Error *error) {
        const MountServer *server = command_flag(command, "writable") ? &writable_server : &reading_server;
        _cleanup_(mount_options_done) MountOptions options = MOUNT_OPTIONS_NONE;
        _cleanup_free_ char *point = NULL;

        int r = read_options(command, &options, error);
        if (r >= 0)
                r = staged_image_check_flags(command, error);
        if (r >= 0)
                r = find_mount_point(command_operand(command, 1), &point, error);
        if (r >= 0)
                r = server->start(command, &options, point, error);
        mount_options_notify(&options, r >= 0);
        if (r < 0)
                return r;

        r = command_flag(command, "foreground") ? server->serve(command, error)
                                                : serve_in_background(server, command, error);
        if (r >= 0 && command->json)
                json_string(command->json, "mount_point", point);
        return r;
}
#else
static int run(_unused_ Command *command, Error *error) {
        return error_set(error, -EOPNOTSUPP, "this sqfsctl was built without FUSE");
}
#endif

const Verb verb_mount = {
        .name = "mount",
        .operands = "IMAGE DIR",
        .summary = "Mount an image through FUSE, without root",
        .min_operands = 2,
        .max_operands = 2,
        .uses = FOR_READER | FOR_COMMIT,
        .flags =
                (const Flag[]){
                        STAGED_IMAGE_FLAGS,
                        { "foreground", 0, NULL, "Stay until it is unmounted, and report damage" },
                        { "allow-other", 0, NULL, "Let other users in, as the image's modes allow" },
                        { "options", 'o', "LIST",
                          "As for squashfuse: offset=, subdir=, uid=, gid= and more" },
                        {},
                },
        .run = run,
};
