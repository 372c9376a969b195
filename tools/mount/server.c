/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "mount/server.h"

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

sigset_t server_ending_signals(void) {
        static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
        struct sigaction action;
        sigset_t set;

        sigemptyset(&set);
        for (size_t i = 0; i < ELEMENTSOF(signals); i++)
                if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
                        sigaddset(&set, signals[i]);
        return set;
}

int server_mount(const Fuse *fuse,
                 const struct fuse_lowlevel_ops *operations,
                 const char *options,
                 const char *point,
                 struct fuse_session **ret,
                 Error *error) {
        const sigset_t signals = server_ending_signals();
        struct fuse_args arguments =
                FUSE_ARGS_INIT(2, ((char *[]){ program_invocation_name, (char *) options, NULL }));

        (void) pthread_sigmask(SIG_BLOCK, &signals, NULL);
        fuse->fuse_set_log_func(on_log);

        struct fuse_session *session = fuse->session_new(&arguments, operations, sizeof(*operations), NULL);
        fuse->fuse_opt_free_args(&arguments);
        if (!session)
                return error_set(error, -EINVAL, "cannot set up FUSE: %s", complaint());

        if (fuse->fuse_session_mount(session, point) != 0) {
                fuse->fuse_session_destroy(session);
                return error_set(error, -EPERM, "cannot mount on %s: %s", point, complaint());
        }

        *ret = session;
        return 0;
}

/* libfuse unmounts whatever is at the path, unless its descriptor polls as broken. A pipe without a reader
 * does, and taking the descriptor's place ends the connection. */
static void disconnect(const Fuse *fuse, struct fuse_session *session) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
                return;

        (void) dup3(ends[1], fuse->fuse_session_fd(session), O_CLOEXEC);
        safe_close(ends[0]);
        safe_close(ends[1]);
}

void server_unmount(const Fuse *fuse, struct fuse_session *session, const MountEntry *mount) {
        if (mount->point && !mount_entry_is_in_place(mount))
                disconnect(fuse, session);
        fuse->fuse_session_unmount(session);
        fuse->fuse_session_destroy(session);
}
