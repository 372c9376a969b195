/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "common/inspect.h"

#if HAVE_FUSE
#include "mount/filesystem.h"
#include "mount/mount-options.h"

/* libfuse explains a failure only to its log, and its log function takes no context. */
static _Thread_local char last_complaint[256];

_printf_(2,
         0) static void on_log(_unused_ enum fuse_log_level level, const char *format, va_list arguments) {
        (void) vsnprintf(last_complaint, sizeof(last_complaint), format, arguments);
        last_complaint[strcspn(last_complaint, "\n")] = '\0';
}

static const char *complaint(void) {
        return *last_complaint ? last_complaint : "fusermount3 has refused";
}

static void end_session(void) {
        const Fuse *fuse = &filesystem.fuse;

        fuse->fuse_session_unmount(filesystem.session);
        fuse->fuse_session_destroy(TAKE_PTR(filesystem.session));
}

static int mount_session(const MountOptions *given, const char *point, Error *error) {
        const Fuse *fuse = &filesystem.fuse;

        _cleanup_free_ char *options = mount_options_for_fuse(given, filesystem.name);
        if (!options)
                return error_oom(error);

        fuse->fuse_set_log_func(on_log);
        struct fuse_args arguments =
                FUSE_ARGS_INIT(2, ((char *[]){ program_invocation_name, options, NULL }));
        struct fuse_session *session =
                fuse->session_new(&arguments, &filesystem_operations, sizeof(filesystem_operations), NULL);
        fuse->fuse_opt_free_args(&arguments);
        if (!session)
                return error_set(error, -EINVAL, "cannot set up FUSE: %s", complaint());

        if (fuse->fuse_session_mount(session, point) != 0) {
                fuse->fuse_session_destroy(session);
                return error_set(error, -EPERM, "cannot mount on %s: %s", point, complaint());
        }

        filesystem.session = session;
        return 0;
}

/* A store may be waiting for a page that a read holds, and not even SIGKILL ends that wait. So reads are
 * served until the last store has returned. */
static void on_signal(_unused_ int signal) {
        read_ahead_halt(filesystem.read_ahead);
        filesystem.fuse.fuse_session_exit(filesystem.session);
}

#define IDLE_SIGNAL SIGALRM

static const int ending_signals[] = { SIGHUP, SIGINT, SIGTERM, IDLE_SIGNAL };

static void mask_ending_signals(int how) {
        sigset_t set;

        sigemptyset(&set);
        for (size_t i = 0; i < ELEMENTSOF(ending_signals); i++)
                sigaddset(&set, ending_signals[i]);
        (void) pthread_sigmask(how, &set, NULL);
}

/* Those that the caller ignores, as under nohup, stay ignored. */
static void handle_ending_signals(void) {
        struct sigaction old;

        for (size_t i = 0; i < ELEMENTSOF(ending_signals); i++)
                if (sigaction(ending_signals[i], NULL, &old) == 0 &&
                    (old.sa_handler != SIG_IGN || ending_signals[i] == IDLE_SIGNAL))
                        (void) sigaction(ending_signals[i], &(struct sigaction){ .sa_handler = on_signal },
                                         NULL);
        (void) signal(SIGPIPE, SIG_IGN);
}

/* Only a signal wakes libfuse's loop. */
static void *end_when_idle(void *serving_thread) {
        unsigned n_seen = 0;

        for (uint32_t idle_sec = 0; idle_sec < filesystem.timeout_sec;) {
                (void) sleep(1);

                unsigned n_open = filesystem.n_open, n_requests = filesystem.n_requests;
                idle_sec = n_open > 0 || n_requests != n_seen ? 0 : idle_sec + 1;
                n_seen = n_requests;
        }

        (void) pthread_kill(*(pthread_t *) serving_thread, IDLE_SIGNAL);
        return NULL;
}

static int serve(Error *error) {
        struct fuse_loop_config config = { .max_idle_threads = 10 };
        pthread_t self = pthread_self(), watcher;
        bool has_timeout = filesystem.timeout_sec > 0;

        int r = read_ahead_new(filesystem.image, filesystem_store, &filesystem.read_ahead);
        if (r >= 0 && has_timeout)
                r = -pthread_create(&watcher, NULL, end_when_idle, &self);
        if (r >= 0) {
                handle_ending_signals();
                mask_ending_signals(SIG_UNBLOCK);
                r = filesystem.fuse.fuse_session_loop_mt_32(filesystem.session, &config);
                mask_ending_signals(SIG_BLOCK);

                if (has_timeout) {
                        (void) pthread_cancel(watcher);
                        (void) pthread_join(watcher, NULL);
                }
        }

        filesystem.read_ahead = read_ahead_free(filesystem.read_ahead);
        end_session();
        return r < 0 ? error_set_errno(error, r, "cannot serve %s", filesystem.name) : 0;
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
static int serve_in_background(Json *json, Error *error) {
        pid_t pid = fork();

        if (pid < 0) {
                int r = error_set_errno(error, -errno, "cannot start a process for the mount");
                end_session();
                return r;
        }
        if (pid == 0) {
                (void) detach();
                _exit(serve(NULL) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
        }

        /* The session is the child's now, and ending it here would end the mount. */
        if (json)
                json_unsigned(json, "pid", pid);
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

static int set_up_filesystem(Image *image, const MountOptions *options, Error *error) {
        filesystem.image = image;
        filesystem.uid = options->uid;
        filesystem.gid = options->gid;
        filesystem.timeout_sec = MAX(options->timeout_sec, 0);

        int r = image_lookup(image, options->subdir ?: "/", true, &filesystem.root, NULL, error);
        if (r < 0)
                return error_prefix(error, r, "%s", filesystem.name);
        if (filesystem.root.type != INODE_DIRECTORY)
                return error_set(error, -ENOTDIR, "%s: %s is not a directory", filesystem.name,
                                 options->subdir);
        return fuse_library_load(&filesystem.fuse, error);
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
        _cleanup_(mount_options_done) MountOptions options = MOUNT_OPTIONS_NONE;
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_free_ char *point = NULL;

        filesystem.name = command_operand(command, 0);
        int r = read_options(command, &options, error);
        if (r >= 0)
                r = inspect_open(command, filesystem.name, &image, error);
        if (r >= 0)
                r = set_up_filesystem(image, &options, error);
        if (r >= 0)
                r = find_mount_point(command_operand(command, 1), &point, error);
        if (r >= 0) {
                /* No signal may leave a mount behind that nobody serves. */
                mask_ending_signals(SIG_BLOCK);
                r = mount_session(&options, point, error);
        }
        mount_options_notify(&options, r >= 0);
        if (r < 0)
                return r;

        r = command_flag(command, "foreground") ? serve(error) : serve_in_background(command->json, error);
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
        .uses = FOR_READER,
        .flags =
                (const Flag[]){
                        { "foreground", 0, NULL, "Stay until it is unmounted, and report damage" },
                        { "allow-other", 0, NULL, "Let other users in, as the image's modes allow" },
                        { "options", 'o', "LIST",
                          "As for squashfuse: offset=, subdir=, uid=, gid= and more" },
                        {},
                },
        .run = run,
};
