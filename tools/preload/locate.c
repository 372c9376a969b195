/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whose a path is. It enters the image where it starts at a stand-in, or where the top's name follows a
 * directory that the kernel says is the anchor. So nothing is normalised here, and an absolute path without
 * that name costs no system call. The server takes it from there, and hands it back if it leaves again.
 *
 * A symlink from outside dangles, and is followed once the real call has failed. But where the image hides a
 * directory of the host, that call would succeed, so there every path is looked at first. */

#include "preload/preload.h"

#include <ctype.h>

const char *after_prefix(const char *path, const char *prefix) {
        size_t size = strlen(prefix);

        return strncmp(path, prefix, size) == 0 && (path[size] == '/' || !path[size]) ? path + size : NULL;
}

static bool is_stand_in(int dirfd, HostInode *ret) {
        struct stat status;

        if (NEXT(fstatat)(dirfd, "", &status, AT_EMPTY_PATH) < 0 || !may_be_stand_in(status.st_mode))
                return false;

        *ret = HOST_INODE(&status);
        return true;
}

/* Such paths make up for the *at() calls that Linux lacks. */
static const char *enter_by_descriptor(const PathCall *call, HostInode *ret) {
        const char *rest = after_prefix(call->path, "/proc/self/cwd");
        int fd = AT_FDCWD;

        if (!rest) {
                rest = after_prefix(call->path, "/proc/self/fd") ?: after_prefix(call->path, "/dev/fd");
                if (!rest || !*rest || !isdigit((unsigned char) rest[1]))
                        return NULL;
                fd = strtol(rest + 1, (char **) &rest, 10);
        }
        return (*rest == '/' || (!*rest && call->request.follow)) && is_stand_in(fd, ret) ? rest : NULL;
}

/* Apart, so that other paths do not pay for its stack. */
__attribute__((noinline)) static bool is_anchor(int dirfd, const char *path, size_t size) {
        char prefix[PATH_MAX];
        struct stat status;

        *(char *) mempcpy(prefix, path, size) = '\0';
        return NEXT(fstatat)(dirfd, prefix, &status, AT_EMPTY_PATH) == 0 &&
               host_inode_equal(HOST_INODE(&status), preload()->settings.anchor);
}

static const char *enter_at_top(int dirfd, const char *path) {
        const char *top = preload()->settings.top;

        for (const char *name = path; (name = strstr(name, top)); name++) {
                const char *rest = name == path || name[-1] == '/' ? after_prefix(name, top) : NULL;

                if (rest && is_anchor(dirfd, path, name - path))
                        return rest;
        }
        return NULL;
}

/* Whether as much of the path as exists is the directory that the image hides. */
__attribute__((noinline)) static const char *enter_at_covered(const PathCall *call, bool *ret_is_missing) {
        int flags = call->request.follow ? 0 : AT_SYMLINK_NOFOLLOW;
        char prefix[PATH_MAX];
        struct stat status;

        for (strcpy(prefix, call->path); NEXT(fstatat)(call->dirfd, prefix, &status, flags) < 0; flags = 0) {
                char *slash = strrchr(prefix, '/');

                *ret_is_missing = errno == ENOENT;
                if (errno != ENOENT || !slash)
                        return NULL;
                *slash = '\0';
        }
        return host_inode_equal(HOST_INODE(&status), preload()->settings.covered)
                       ? call->path + strlen(prefix)
                       : NULL;
}

/* Returns the part of the path that is for the server, or NULL. */
static const char *enter(PathCall *call, bool trusts_start) {
        HostInode *start = &call->request.start;

        /* A program may learn where its copy is, and look for its other files from there. */
        const char *own = after_prefix(call->path, preload()->folder);
        if (own) {
                own = after_prefix(own, "/" EXEC_PROGRAMS);
                if (!own || !*own)
                        return NULL;
                call->path = own;
        }

        if (trusts_start) {
                const char *rest = call->path[0] == '/'              ? enter_by_descriptor(call, start)
                                   : is_stand_in(call->dirfd, start) ? call->path
                                                                     : NULL;
                if (rest)
                        return rest;
        }

        *start = (HostInode){};
        return enter_at_top(call->dirfd, call->path);
}

static bool offer(PathCall *call) {
        for (bool trusts_start = true;;) {
                const char *rest = enter(call, trusts_start);
                bool is_missing = false;

                if (!rest && *call->path && preload()->settings.covered.number != 0)
                        rest = enter_at_covered(call, &is_missing);
                if (!rest && is_missing && call->request.follow && follow_dangling_link(call))
                        continue;
                if (!rest)
                        return false;

                exchange(call, rest);
                if (call->reply.outcome == EXEC_DONE)
                        return true;

                trusts_start = call->reply.outcome != EXEC_UNKNOWN;
                if (!trusts_start)
                        continue;

                call->dirfd = AT_FDCWD;
                call->path = call->scratch;
                if (call->reply.outcome == EXEC_REDIRECTED)
                        return false;
                if (++call->n_links > EXEC_LINKS_MAX) {
                        call->reply = (ExecReply){ .error = ELOOP };
                        return true;
                }
        }
}

bool serve(PathCall *call) {
        int saved_errno = errno;

        call->served = preload() && call->path && (*call->path || call->may_be_empty) &&
                       strnlen(call->path, PATH_MAX) < PATH_MAX && offer(call);
        errno = saved_errno;
        return call->served;
}

bool serve_stand_in(PathCall *call, HostInode stand_in) {
        int saved_errno = errno;

        if (!preload())
                return false;

        call->request.start = stand_in;
        exchange(call, "");
        errno = saved_errno;
        return call->served = call->reply.outcome == EXEC_DONE;
}

bool touches_image(int dirfd, const char *path) {
        CALL(call, dirfd, path, 0, .operation = EXEC_STAT);

        return serve(&call) || call.path != path;
}

/* Cuts names off the end until what is left exists. Returns the size of the target if that is a symlink. */
static ssize_t read_last_link(int dirfd, char *path, char target[PATH_MAX]) {
        for (;;) {
                ssize_t n = NEXT(readlinkat)(dirfd, path, target, PATH_MAX);
                char *slash = strrchr(path, '/');

                if (n >= 0 || errno != ENOENT || !slash || slash == path)
                        return n;
                *slash = '\0';
        }
}

static bool replace_link(PathCall *call) {
        char link[PATH_MAX], target[PATH_MAX];
        struct stat status;

        strcpy(link, call->path);
        ssize_t n = read_last_link(call->dirfd, link, target);
        const char *rest = call->path + strlen(link), *slash = strrchr(link, '/');
        if (n <= 0 || (!*rest && !call->request.follow) || NEXT(fstatat)(call->dirfd, link, &status, 0) == 0)
                return false;

        size_t kept = target[0] == '/' || !slash ? 0 : slash + 1 - link;
        if (kept + n + strlen(rest) >= PATH_MAX)
                return false;

        strcpy(mempcpy(link + kept, target, n), rest);
        call->path = strcpy(call->scratch, link);
        return true;
}

bool follow_dangling_link(PathCall *call) {
        bool found = preload() && call->path && strnlen(call->path, PATH_MAX) < PATH_MAX &&
                     call->n_links++ < EXEC_LINKS_MAX && replace_link(call);

        errno = ENOENT;
        return found;
}
