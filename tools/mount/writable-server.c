/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The life of a writable mount: it is opened, served, and then committed. The server commits, and not
 * sqfsctl unmount, so that any way of unmounting does, and with the rights of the user who mounted. */

#include <fcntl.h>
#include <syslog.h>

#include "base/descriptors.h"
#include "mount/server.h"
#include "mount/supervisor.h"
#include "mount/writable.h"

static Supervisor supervisor = { .fuse = &writable.fuse, .listener_fd = -EBADF, .client_fd = -EBADF };

static int check_options(Command *command, const MountOptions *options, Error *error) {
        const char *word = options->subdir                ? "subdir"
                           : options->uid != OPTION_UNSET ? "uid"
                           : options->gid != OPTION_UNSET ? "gid"
                           : options->timeout_sec > 0     ? "timeout"
                           : options->is_read_only        ? "ro"
                                                          : NULL;

        return word ? command_misuse(command, error, "-o %s does not go with --writable", word) : 0;
}

static void end_session(void) {
        supervisor_end_session(&supervisor);
        writable_close_directories();
}

static void release(void) {
        end_session();
        staged_image_done(&writable.staged);
        mount_entry_done(&supervisor.mount);
        writable.folder_fd = safe_close(writable.folder_fd);
}

static int mount_view(const MountOptions *given, const char *point, Error *error) {
        struct fuse_lowlevel_ops operations;

        writable.folder_fd = open(writable.staged.folder, O_PATH | O_CLOEXEC);
        if (writable.folder_fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", writable.staged.folder);

        _cleanup_free_ char *options = mount_options_for_fuse(given, writable.staged.path, true);
        if (!options)
                return error_oom(error);

        view_keep_until_forgotten(writable.staged.view);
        writable_operations(&operations);
        int r = server_mount(&writable.fuse, &operations, options, point, &supervisor.session, error)
                        ?: mount_table_find(point, &supervisor.mount, error);
        writable.session = supervisor.session;
        if (r >= 0)
                r = supervisor.listener_fd = control_listen(&supervisor.mount, error);
        return MIN(r, 0);
}

static int start(Command *command, const MountOptions *options, const char *point, Error *error) {
        writable.staged = STAGED_IMAGE_NONE;
        raise_descriptor_limit(); /* each changed file that a program has open takes one here */

        int r = check_options(command, options, error) ?: fuse_library_load(&writable.fuse, error);
        if (r >= 0)
                r = staged_image_open(&writable.staged, command, command_operand(command, 0), error)
                            ?: mount_view(options, point, error);
        if (r < 0)
                release();
        return r;
}

static int keep_staged(Command *command, Error *error) {
        Staging *staging = writable.staged.staging;

        if (staging_is_empty(staging))
                return 0;

        command_warn(command, "not-committed", "a signal ended the mount, and its changes stay staged",
                     writable.staged.folder, 1);
        return staging_sync_all(staging, error);
}

/* A signal may end the process from here on, or cancel the job. The changes stay staged either way. */
static int commit(Command *command, Error *error) {
        const sigset_t signals = server_ending_signals();

        int r = staging_save_all(writable.staged.staging, error);
        if (r < 0)
                return r;

        (void) pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        r = staged_image_commit(&writable.staged, command, error);
        if (r == 0 && !command->json && !command->quiet) {
                print_name(command->out, writable.staged.path);
                fputs(": no changes\n", command->out);
        }
        return r;
}

static int settle_changes(Command *command, Error *error) {
        int r = supervisor.request.discard ? staged_image_discard(&writable.staged, error)
                : supervisor.was_signaled && supervisor.client_fd < 0 ? keep_staged(command, error)
                                                                      : commit(command, error);

        if (command->json)
                json_boolean(command->json, "committed", r > 0);
        return MIN(r, 0);
}

/* The client hears only after the locks are gone, so that it can mount again at once. */
static int settle_for_client(Command *command, Error *error) {
        _cleanup_close_ int fd = supervisor.client_fd;
        _cleanup_free_ char *output = NULL;
        size_t size;

        FILE *stream = open_memstream(&output, &size);
        if (!stream)
                return error_oom(error);

        Json members = { .stream = stream, .depth = 1, .after_value = true };
        const Command own = *command;
        command->out = stream;
        command->json = supervisor.request.json ? &members : NULL;
        command->quiet = supervisor.request.quiet;

        int r = settle_changes(command, error);
        command->out = own.out;
        command->json = own.json;

        release();
        (void) fclose(stream);
        (void) control_answer(fd, command, own.warnings.n, output ?: "", r, error);
        return r;
}

static int serve(Command *command, Error *error) {
        int r = supervisor_run(&supervisor, error);

        end_session();
        if (r >= 0)
                r = supervisor.client_fd >= 0 ? settle_for_client(command, error)
                                              : settle_changes(command, error);
        if (r < 0 && supervisor.client_fd < 0 && !command_flag(command, "foreground"))
                syslog(LOG_USER | LOG_ERR, "%s", sqfsd_error_message(error));
        release();
        return r;
}

const MountServer writable_server = { start, serve, release };
