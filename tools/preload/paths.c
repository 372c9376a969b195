/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The working directory, and other calls that give a path. None may give a stand-in's. */

#include "preload/preload.h"

#include <stdio.h>

static bool is_in_folder(const char *path) {
        return preload() &&
               (after_prefix(path, preload()->folder) || after_prefix(path, preload()->settings.stand_ins));
}

/* The server has forgotten a directory that was removed, but its stand-in is still there. */
static bool is_in_removed_directory(void) {
        char path[PATH_MAX];
        struct stat status;

        return NEXT(fstatat)(AT_FDCWD, "", &status, AT_EMPTY_PATH) == 0 && may_be_stand_in(status.st_mode) &&
               NEXT(getcwd)(path, sizeof(path)) && is_in_folder(path);
}

/* Returns 1 with the path of what the real file stands in for, 0 if it is no stand-in, or -1. */
static int path_behind(int dirfd, const char *path, char ret[PATH_MAX]) {
        CALL(call, dirfd, path, 0, .operation = EXEC_REAL_PATH);
        struct stat status;

        call.data = ret;
        call.capacity = PATH_MAX;
        if (NEXT(fstatat)(dirfd, path, &status, AT_EMPTY_PATH) < 0 || !may_be_stand_in(status.st_mode) ||
            !serve_stand_in(&call, HOST_INODE(&status)))
                return 0;
        return call_result(&call) ?: 1;
}

WRAPPER int chdir(const char *path) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_OPEN, .flags = O_PATH | O_DIRECTORY);

        return check_stand_in(&call, SERVE_OR(&call, NEXT(chdir)(call.path)));
}

WRAPPER char *getcwd(char *buffer, size_t size) {
        char path[PATH_MAX];

        int r = path_behind(AT_FDCWD, "", path);
        if (r == 0 && is_in_removed_directory())
                r = fail(ENOENT);
        if (r <= 0)
                return r < 0 ? NULL : NEXT(getcwd)(buffer, size);

        size_t needed = strlen(path) + 1;
        if (size < needed && (buffer || size > 0)) {
                errno = size > 0 ? ERANGE : EINVAL;
                return NULL;
        }

        buffer = buffer ?: malloc(MAX(size, needed));
        return buffer ? strcpy(buffer, path) : NULL;
}

WRAPPER char *get_current_dir_name(void) {
        const char *logical = getenv("PWD");
        struct stat here, there;

        if (logical && stat(".", &here) == 0 && stat(logical, &there) == 0 &&
            host_inode_equal(HOST_INODE(&here), HOST_INODE(&there)))
                return strdup(logical);
        return getcwd(NULL, 0);
}

static bool is_process_link(const char *path) {
        return strncmp(path, "/proc/", strlen("/proc/")) == 0 ||
               strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
}

WRAPPER ssize_t readlinkat(int dirfd, const char *path, char *buffer, size_t size) {
        CALL(call, dirfd, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, .operation = EXEC_READ_LINK);
        char behind[PATH_MAX];

        call.data = buffer;
        call.capacity = size;
        ssize_t n = SERVE_OR(&call, NEXT(readlinkat)(call.dirfd, call.path, buffer, size));
        if (n < 0 || call.served)
                return n < 0 ? n : (ssize_t) MIN(call.reply.size, size);
        if (!is_process_link(call.path) || path_behind(call.dirfd, call.path, behind) <= 0)
                return n;

        /* Callers often count on zeros that they put there. */
        memset(buffer, 0, n);
        n = MIN(strlen(behind), size);
        memcpy(buffer, behind, n);
        return n;
}

WRAPPER ssize_t readlink(const char *path, char *buffer, size_t size) {
        return readlinkat(AT_FDCWD, path, buffer, size);
}

/* The checked form, as dlsym() before glibc 2.36 finds an obsolete realpath(). */
char *__realpath_chk(const char *path, char *buffer, size_t room);

static int resolve_on_host(const char *path, char ret[PATH_MAX]) {
        if (!NEXT(__realpath_chk)(path, ret, PATH_MAX))
                return -1;
        return is_in_folder(ret) && path_behind(AT_FDCWD, path, ret) < 0 ? -1 : 0;
}

WRAPPER char *realpath(const char *path, char *buffer) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_REAL_PATH);
        char own[PATH_MAX];

        call.data = buffer ?: own;
        call.capacity = PATH_MAX;
        if (SERVE_OR(&call, resolve_on_host(call.path, call.data)) < 0)
                return NULL;
        return buffer ?: strdup(own);
}

WRAPPER char *canonicalize_file_name(const char *path) {
        return realpath(path, NULL);
}

/* What _FORTIFY_SOURCE makes of these. With too little room, glibc's own end the program. */
char *__getcwd_chk(char *buffer, size_t size, size_t room);
ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room);
ssize_t __readlinkat_chk(int dirfd, const char *path, char *buffer, size_t size, size_t room);

WRAPPER char *__realpath_chk(const char *path, char *buffer, size_t room) {
        return room < PATH_MAX ? NEXT(__realpath_chk)(path, buffer, room) : realpath(path, buffer);
}

WRAPPER char *__getcwd_chk(char *buffer, size_t size, size_t room) {
        return room < size ? NEXT(__getcwd_chk)(buffer, size, room) : getcwd(buffer, size);
}

WRAPPER ssize_t __readlinkat_chk(int dirfd, const char *path, char *buffer, size_t size, size_t room) {
        return room < size ? NEXT(__readlinkat_chk)(dirfd, path, buffer, size, room)
                           : readlinkat(dirfd, path, buffer, size);
}

WRAPPER ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room) {
        return __readlinkat_chk(AT_FDCWD, path, buffer, size, room);
}
