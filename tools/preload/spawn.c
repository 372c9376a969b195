/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Running programs. The kernel gets the server's copy of one that is in the image. A script's first line is
 * followed here, so that its interpreter may be in the image too, and is given the script's own name. */

#include "preload/preload.h"

#include <alloca.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>

/* As in Linux. */
#define SCRIPT_LINE_MAX 256
#define SCRIPT_DEPTH_MAX 4

typedef struct Launch Launch;

struct Launch {
        /* Like all that take a Launch, it returns 0 or an errno value. */
        int (*start)(const Launch *launch, const char *real_path, char *const *arguments);
        int dirfd;
        char *const *environment;
        bool tries_shell; /* for a file of no known format */

        pid_t *pid;
        const posix_spawn_file_actions_t *actions;
        const posix_spawnattr_t *attributes;
        char *found;
};

static size_t count_words(char *const *words) {
        size_t n = 0;

        while (words && words[n])
                n++;
        return n;
}

/* Returns the interpreter, or NULL if the file is no script. */
static char *read_script_line(int dirfd, const char *path, char line[SCRIPT_LINE_MAX], char **ret_option) {
        _cleanup_close_ int fd = openat(dirfd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

        ssize_t n = fd < 0 ? -1 : read(fd, line, SCRIPT_LINE_MAX - 1);
        if (n < 2 || line[0] != '#' || line[1] != '!')
                return NULL;

        line[n] = '\0';
        for (n = strcspn(line, "\n"); line[n - 1] == ' ' || line[n - 1] == '\t';)
                n--;
        line[n] = '\0';

        char *interpreter = line + 2 + strspn(line + 2, " \t"),
             *end = interpreter + strcspn(interpreter, " \t");
        *ret_option = *end ? end + 1 + strspn(end + 1, " \t") : NULL;
        *end = '\0';
        return *interpreter ? interpreter : NULL;
}

static int launch_file(const Launch *launch, const char *path, char *const *arguments, unsigned depth);

static int launch_script(const Launch *launch,
                         const char *interpreter,
                         const char *option,
                         const char *script,
                         char *const *arguments,
                         unsigned depth) {
        size_t n = count_words(arguments);
        const char **words = alloca((n + 4) * sizeof(char *)), **end = words;

        *end++ = interpreter;
        if (option)
                *end++ = option;
        *end++ = script;
        for (size_t i = 1; i < n; i++)
                *end++ = arguments[i];
        *end = NULL;
        return depth > SCRIPT_DEPTH_MAX ? ELOOP
                                        : launch_file(launch, interpreter, (char **) words, depth + 1);
}

static int launch_binary(const Launch *launch, const char *path, char *const *arguments) {
        CALL(call, launch->dirfd, path, 0, .operation = EXEC_PROGRAM);

        int r = SERVE_OR(&call, NEXT(faccessat)(call.dirfd, call.path, F_OK, 0));
        if (r < 0 && call.served)
                return errno;
        return launch->start(launch, call.path, arguments);
}

static bool is_runnable(int dirfd, const char *path) {
        struct stat status;

        if (fstatat(dirfd, path, &status, 0) < 0)
                return false;
        return S_ISREG(status.st_mode) && status.st_mode & 0111 ? true : (errno = EACCES, false);
}

static bool needs_us(int dirfd, const char *path) {
        struct stat status;

        return touches_image(dirfd, path) || NEXT(fstatat)(dirfd, path, &status, 0) < 0;
}

static int launch_file(const Launch *launch, const char *path, char *const *arguments, unsigned depth) {
        char line[SCRIPT_LINE_MAX], *option = NULL;
        int dirfd = launch->dirfd;

        if (!is_runnable(dirfd, path)) {
                int code = errno;

                /* A spawn's file actions may yet make the path good, as they do /proc/self/fd/3. */
                return launch->actions && !touches_image(dirfd, path)
                               ? launch->start(launch, path, arguments)
                               : code;
        }

        const char *interpreter = read_script_line(dirfd, path, line, &option);
        if (interpreter && (launch->found || needs_us(dirfd, path) || needs_us(dirfd, interpreter)))
                return launch_script(launch, interpreter, option, path, arguments, depth);

        int r = launch_binary(launch, path, arguments);
        return r == ENOEXEC && launch->tries_shell && depth == 0
                       ? launch_script(launch, _PATH_BSHELL, NULL, path, arguments, depth)
                       : r;
}

static int launch_from_path(const Launch *launch, const char *name, char *const *arguments) {
        char path[PATH_MAX];
        int result = ENOENT;

        if (!*name || strchr(name, '/'))
                return launch_file(launch, name, arguments, 0);

        for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin", *end;; folder = end + 1) {
                end = strchrnul(folder, ':');
                if (end - folder + 1 + strlen(name) < sizeof(path)) {
                        strcpy(stpcpy(mempcpy(path, folder, end - folder), end > folder ? "/" : ""), name);

                        /* Checked first, so that a spawn's file actions run only once. */
                        int r = is_runnable(launch->dirfd, path) ? launch_file(launch, path, arguments, 0)
                                                                 : errno;
                        if (r == EACCES)
                                result = r;
                        else if (r != ENOENT && r != ENOTDIR && r != ENOTCONN && r != ESTALE)
                                return r;
                }
                if (!*end)
                        return result;
        }
}

#define COMPLETED(environment) environment_complete(environment, alloca(environment_room(environment)))

static int start_by_exec(const Launch *launch, const char *path, char *const *arguments) {
        char **environment = COMPLETED(launch->environment);

        (void) NEXT(execve)(path, arguments, environment);
        return errno;
}

WRAPPER int execve(const char *path, char *const arguments[], char *const environment[]) {
        return fail(launch_file(&(Launch){ start_by_exec, AT_FDCWD, environment }, path, arguments, 0));
}

WRAPPER int execvpe(const char *name, char *const arguments[], char *const environment[]) {
        return fail(
                launch_from_path(&(Launch){ start_by_exec, AT_FDCWD, environment, true }, name, arguments));
}

WRAPPER int execv(const char *path, char *const arguments[]) {
        return execve(path, arguments, environ);
}

WRAPPER int execvp(const char *name, char *const arguments[]) {
        return execvpe(name, arguments, environ);
}

WRAPPER int execveat(int dirfd, const char *path, char *const arguments[], char *const given[], int flags) {
        CALL(call, dirfd, path, flags, .operation = EXEC_REAL_PATH);
        char whole[PATH_MAX];

        call.data = whole;
        call.capacity = sizeof(whole);
        if (serve(&call))
                return call_result(&call) ?: execve(whole, arguments, given);

        char **environment = COMPLETED(given);
        return NEXT(execveat)(call.dirfd, call.path, arguments, environment, flags);
}

WRAPPER int fexecve(int fd, char *const arguments[], char *const environment[]) {
        return fd < 0 ? fail(EINVAL) : execveat(fd, "", arguments, environment, AT_EMPTY_PATH);
}

static int
exec_list(__typeof__(execve) *run, const char *path, const char *first, va_list *list, bool has_own) {
        va_list counted;
        size_t n = 1;

        va_copy(counted, *list);
        for (const char *word = first; word; word = va_arg(counted, const char *))
                n++;
        va_end(counted);

        const char **words = alloca(n * sizeof(char *));
        for (size_t i = 0; i < n; i++)
                words[i] = i == 0 ? first : va_arg(*list, const char *);
        return run(path, (char **) words, has_own ? va_arg(*list, char **) : environ);
}

#define LIST_WRAPPER(name, run, has_own_environment)                             \
        WRAPPER int name(const char *path, const char *first, ...) {             \
                va_list list;                                                    \
                va_start(list, first);                                           \
                int r = exec_list(run, path, first, &list, has_own_environment); \
                va_end(list);                                                    \
                return r;                                                        \
        }

LIST_WRAPPER(execl, execve, false)
LIST_WRAPPER(execle, execve, true)
LIST_WRAPPER(execlp, execvpe, false)

static int start_by_spawn(const Launch *launch, const char *path, char *const *arguments) {
        char **environment = COMPLETED(launch->environment);

        return NEXT(posix_spawn)(launch->pid, path, launch->actions, launch->attributes, arguments,
                                 environment);
}

#define SPAWN_LAUNCH(pid_, actions_, attributes_, environment_)                                            \
        (Launch) {                                                                                         \
                start_by_spawn, spawn_directory(actions_), environment_, .pid = pid_, .actions = actions_, \
                                                                         .attributes = attributes_         \
        }

WRAPPER int posix_spawn(pid_t *pid,
                        const char *path,
                        const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes,
                        char *const arguments[],
                        char *const environment[]) {
        return launch_file(&SPAWN_LAUNCH(pid, actions, attributes, environment), path, arguments, 0);
}

WRAPPER int posix_spawnp(pid_t *pid,
                         const char *name,
                         const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes,
                         char *const arguments[],
                         char *const environment[]) {
        return launch_from_path(&SPAWN_LAUNCH(pid, actions, attributes, environment), name, arguments);
}

static int only_note(const Launch *launch, const char *path, _unused_ char *const *arguments) {
        (void) snprintf(launch->found, PATH_MAX, "%s", path);
        return 0;
}

_public_ int sqfsd_find_program(const char *name, char ret[PATH_MAX]) {
        return launch_from_path(&(Launch){ only_note, AT_FDCWD, .found = ret }, name, NULL);
}
