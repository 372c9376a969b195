/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The watches are in place before a build begins, so what changes during it waits in inotify's queue and
 * brings the next one. Each build runs in a child, and so ends as it would under "sqfsctl build". */

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/parse.h"
#include "common/usage.h"
#include "recipe/build.h"
#include "recipe/changes.h"

#define SETTLE_DEFAULT_MSEC 1000
#define SETTLE_MAX_MSEC 3600000
#define RETRY_BUILD MSEC(10000)
#define RETRY_HOOKS MSEC(2000)
#define RETRY_MAX MSEC(600000)
#define FOREVER INT64_MAX

#define EXIT_HOOKS_PENDING 3 /* from a child */

typedef enum WatchTask {
        TASK_NONE,
        TASK_BUILD,
        TASK_HOOKS,
} WatchTask;

typedef struct Watcher {
        Command *command;
        int64_t settle;
        Changes changes;

        int signal_fd;
        sigset_t first_mask;
        bool stopped;

        WatchTask retry; /* what is to be done after `pause`, if nothing changes until then */
        int64_t pause;
} Watcher;

static void watcher_done(Watcher *watcher) {
        changes_done(&watcher->changes);
        safe_close(watcher->signal_fd);
}

static int open_signals(Watcher *watcher, Error *error) {
        sigset_t signals;

        (void) sigemptyset(&signals);
        (void) sigaddset(&signals, SIGINT);
        (void) sigaddset(&signals, SIGTERM);
        (void) sigaddset(&signals, SIGCHLD);
        (void) signal(SIGCHLD, SIG_DFL);
        (void) sigprocmask(SIG_BLOCK, &signals, &watcher->first_mask);

        watcher->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
        return watcher->signal_fd < 0 ? error_set_errno(error, -errno, "cannot receive signals") : 0;
}

static void take_signal(Watcher *watcher) {
        struct signalfd_siginfo info;

        if (read(watcher->signal_fd, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD)
                watcher->stopped = true;
}

/* Only at the start is a broken recipe an error. Later, the build reports it. */
static int renew_watches(Watcher *watcher, bool first, Error *error) {
        _cleanup_(recipe_done) Recipe recipe = {};

        int r = build_load_recipe(&recipe, watcher->command, first ? error : NULL);
        if (r < 0 && first)
                return r;

        changes_done(&watcher->changes);
        return changes_open(&watcher->changes, &recipe, &watcher->command->options, error);
}

/* Returns whether a change came in that time. */
static int wait_for_change(Watcher *watcher, int64_t duration, Error *error) {
        struct pollfd fds[] = { { watcher->signal_fd, POLLIN, 0 }, { watcher->changes.fd, POLLIN, 0 } };
        int64_t start = now_nsec(CLOCK_MONOTONIC), left = duration;
        int r = 0;

        for (; r == 0 && left > 0 && !watcher->stopped;
             left = duration - (now_nsec(CLOCK_MONOTONIC) - start)) {
                struct timespec timeout = timespec_from_nsec(MIN(left, RETRY_MAX));

                if (ppoll(fds, ELEMENTSOF(fds), &timeout, NULL) < 0 && errno != EINTR)
                        return error_set_errno(error, -errno, "cannot wait for changes");
                if (fds[0].revents)
                        take_signal(watcher);
                if (fds[1].revents)
                        r = changes_read(&watcher->changes, error);
        }
        return r;
}

/* Silence counts only while all is watched: a new directory may still be filling. */
static int wait_for_rest(Watcher *watcher, Error *error) {
        for (;;) {
                int r = wait_for_change(watcher, watcher->settle, error);
                if (r > 0)
                        continue;
                if (r < 0 || watcher->stopped || !watcher->changes.stale)
                        return r;

                r = renew_watches(watcher, false, error);
                if (r < 0)
                        return r;
        }
}

static int run_child(Watcher *watcher, WatchTask task, pid_t parent) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        Command *command = watcher->command;

        /* Watches that a child held open would count against the user's limit. */
        safe_close(watcher->changes.fd);
        (void) unsetenv("NOTIFY_SOCKET");
        (void) sigprocmask(SIG_SETMASK, &watcher->first_mask, NULL);
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
                return EXIT_FAILURE;

        if (task == TASK_HOOKS && command->json) {
                command->json = NULL;
                command->quiet = true;
        }

        int r = task == TASK_BUILD ? build_recipe(command, &error) : build_retry_hooks(command, &error);
        return command_finish(command, r > 0 ? EXIT_HOOKS_PENDING : r, &error);
}

/* Returns the child's exit status. */
static int run_task(Watcher *watcher, WatchTask task, Error *error) {
        pid_t parent = getpid(), child = fork(), ended;
        int status;

        if (child < 0)
                return error_set_errno(error, -errno, "cannot start a build");
        if (child == 0)
                _exit(run_child(watcher, task, parent));

        for (bool told = false; (ended = waitpid(child, &status, WNOHANG)) == 0;) {
                take_signal(watcher);
                if (watcher->stopped && !TAKE_VALUE(told, true))
                        (void) kill(child, SIGTERM);
        }
        if (ended < 0)
                return error_set_errno(error, -errno, "cannot wait for the build");

        if (WIFSIGNALED(status) && !watcher->stopped)
                print_warning("the build was ended by a signal: %s", strsignal(WTERMSIG(status)));
        return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

/* A build can fail for what no watch shows, such as a full disk, so it is tried again too. */
static void plan_retry(Watcher *watcher, WatchTask task, int status) {
        WatchTask retry = status == 0 ? TASK_NONE : status == EXIT_HOOKS_PENDING ? TASK_HOOKS : task;

        if (retry == TASK_NONE)
                watcher->pause = FOREVER;
        else if (retry == watcher->retry)
                watcher->pause = MIN(2 * watcher->pause, RETRY_MAX);
        else
                watcher->pause = retry == TASK_BUILD ? RETRY_BUILD : RETRY_HOOKS;
        watcher->retry = retry;

        (void) sd_notifyf(false, "STATUS=%s",
                          retry == TASK_BUILD   ? "The last build failed"
                          : retry == TASK_HOOKS ? "The image is current; OnChange= has yet to succeed"
                                                : "The image is current");
}

static int watch(Watcher *watcher, Error *error) {
        for (WatchTask task = TASK_BUILD;;) {
                int r = task == TASK_BUILD ? wait_for_rest(watcher, error) : 0;
                if (r >= 0 && !watcher->stopped)
                        r = run_task(watcher, task, error);
                if (r < 0 || watcher->stopped)
                        return MIN(r, 0);

                plan_retry(watcher, task, r);
                r = wait_for_change(watcher, watcher->pause, error);
                if (r < 0)
                        return r;
                if (r > 0)
                        watcher->retry = TASK_NONE;

                /* The source of a failed build may have been mounted since, which raises no event. */
                watcher->changes.stale |= watcher->retry == TASK_BUILD;
                task = r > 0 ? TASK_BUILD : watcher->retry;
        }
}

static int check_usage(Command *command, int64_t *ret_settle, Error *error) {
        const char *text = command_flag(command, "settle");
        int64_t msec = SETTLE_DEFAULT_MSEC;

        if (command_flag(command, "no-wait") || command_flag(command, "dry-run"))
                return command_misuse(command, error, "watch takes neither --no-wait nor --dry-run");
        if (text && (parse_integer(text, &msec, NULL) < 0 || msec < 1 || msec > SETTLE_MAX_MSEC))
                return command_misuse(command, error, "--settle: '%s' is not a number from 1 to %d", text,
                                      SETTLE_MAX_MSEC);

        *ret_settle = MSEC(msec);
        return usage_check_job(command, JOB_PACK, NULL, error);
}

static int run(Command *command, Error *error) {
        _cleanup_(watcher_done)
                Watcher watcher = { .command = command, .changes = CHANGES_NONE, .signal_fd = -EBADF };

        int r = check_usage(command, &watcher.settle, error);
        if (r >= 0)
                r = open_signals(&watcher, error);
        if (r >= 0)
                r = renew_watches(&watcher, true, error);
        if (r < 0)
                return r;

        (void) sd_notify(false, "READY=1");
        return watch(&watcher, error);
}

const Verb verb_watch = {
        .name = "watch",
        .operands = "RECIPE",
        .summary = "Build whenever the source has changed and come to rest",
        .min_operands = 1,
        .max_operands = 1,
        .uses = FOR_PACK,
        .flags = (const Flag[]){ { "settle", 0, "MSEC", "How long the source must be at rest (1000)" }, {} },
        .run = run,
};
