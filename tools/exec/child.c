/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The command may be in the image, and so may its interpreter and the working directory. The preloaded
 * library knows how to start such a one, so it is loaded here too, where it replaces nothing. */

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "exec/child.h"
#include "exec/program.h"
#include "preload/protocol.h"

typedef struct Launcher {
        __typeof__(chdir) *chdir;
        __typeof__(posix_spawnp) *posix_spawnp;
        __typeof__(sqfsd_find_program) *find_program;
} Launcher;

static sigset_t awaited_signals(void) {
        static const int numbers[] = { SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                       SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE, SIGCHLD };
        sigset_t set;

        sigemptyset(&set);
        for (size_t i = 0; i < ELEMENTSOF(numbers); i++)
                sigaddset(&set, numbers[i]);
        return set;
}

void child_block_signals(sigset_t *ret_mask) {
        sigset_t set = awaited_signals();

        (void) signal(SIGCHLD, SIG_DFL);
        (void) pthread_sigmask(SIG_BLOCK, &set, ret_mask);
}

static int load_launcher(const ExecServer *server, Launcher *ret, Error *error) {
        if (setenv(EXEC_VARIABLE, exec_server_folder(server), true) < 0)
                return error_oom(error);

        void *library = dlopen(exec_server_library(server), RTLD_NOW | RTLD_LOCAL);
        (void) unsetenv(EXEC_VARIABLE);
        if (!library)
                return error_set(error, -ELIBACC, "%s", dlerror());

        *ret = (Launcher){ dlsym(library, "chdir"), dlsym(library, "posix_spawnp"),
                           dlsym(library, "sqfsd_find_program") };
        if (!ret->chdir || !ret->posix_spawnp || !ret->find_program)
                return error_set(error, -ELIBBAD, "%s is not sqfsd's library", exec_server_library(server));
        return 0;
}

static void warn_of_obstacle(Command *command, const char *program, const char *library, const char *name) {
        const char *obstacle = program_obstacle(program, library);
        char summary[128];

        if (!obstacle)
                return;

        (void) snprintf(summary, sizeof(summary), "the command will not see the image, as it %s", obstacle);
        command_warn(command, "not-preloaded", summary, name, 1);
}

static int spawn(const Launcher *launcher, char **words, const sigset_t *mask, pid_t *ret) {
        posix_spawnattr_t attributes;

        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigmask(&attributes, mask);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

        int r = launcher->posix_spawnp(ret, words[0], NULL, &attributes, words, environ);
        posix_spawnattr_destroy(&attributes);
        return -r;
}

/* The terminal signals its whole foreground group, so the command has those already. Only a hangup may go to
 * the session's leader alone. */
static bool is_for_child(const siginfo_t *signal) {
        if (signal->si_signo == SIGCHLD || signal->si_signo == SIGPIPE)
                return false;
        return signal->si_code != SI_KERNEL || signal->si_signo == SIGALRM ||
               (signal->si_signo == SIGHUP && getsid(0) == getpid());
}

static int wait_for(pid_t pid, Error *error) {
        sigset_t set = awaited_signals();
        siginfo_t signal;
        int status;

        for (pid_t ended; (ended = waitpid(pid, &status, WNOHANG)) != pid;) {
                if (ended < 0)
                        return error_set_errno(error, -errno, "cannot wait for the command");
                if (sigwaitinfo(&set, &signal) > 0 && is_for_child(&signal))
                        (void) kill(pid, signal.si_signo);
        }
        return status;
}

int child_run(Command *command, const ExecServer *server, char **words, const sigset_t *mask, Error *error) {
        char path[PATH_MAX];
        Launcher launcher = {};
        pid_t pid;

        int r = load_launcher(server, &launcher, error);
        if (r < 0)
                return r;

        /* If the image covers the working directory, the command starts in the image's. */
        if (getcwd(path, sizeof(path)))
                (void) launcher.chdir(path);

        if (launcher.find_program(words[0], path) == 0)
                warn_of_obstacle(command, path, exec_server_library(server), words[0]);

        r = spawn(&launcher, words, mask, &pid);
        if (r < 0) {
                (void) error_set_errno(error, r, "cannot run %s", words[0]);
                print_error(error);
                sqfsd_error_done(error);
                return W_EXITCODE(r == -ENOENT ? 127 : 126, 0);
        }

        raise_descriptor_limit(); /* each process of the command takes one here */
        return wait_for(pid, error);
}
