/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Libraries. The loader opens them with system calls of its own, but shows each path to an auditor first;
 * see rtld-audit(7). So this library is loaded a second time as one, and gives it the server's copies. The
 * loader holds its lock meanwhile. */

#include "preload/preload.h"

#include <link.h>
#include <stdio.h>

/* After one miss in a directory that it cannot see, the loader never tries that one again. So such
 * directories are noted, each with its slash and a NUL, and searched here. */
static char folders[4 * PATH_MAX];
static size_t folders_size;

static char answer[PATH_MAX];

static void note_folder(const char *path) {
        const char *slash = strrchr(path, '/');
        size_t size = slash ? slash + 1 - path : 0;
        struct stat status;

        if (size == 0 || size >= sizeof(folders) - folders_size)
                return;

        char *added = folders + folders_size;
        *(char *) mempcpy(added, path, size) = '\0';
        for (const char *folder = folders; folder < added; folder += strlen(folder) + 1)
                if (strcmp(folder, added) == 0)
                        return;
        if (stat(added, &status) == 0)
                folders_size += size + 1;
}

/* Returns 1 with the real path in `answer`, 0 if the path is not the image's, or -1 if the image lacks it.
 */
static int find_copy(const char *path) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_PROGRAM);

        int r = SERVE_OR(&call, NEXT(access)(call.path, F_OK));
        if (r < 0 || call.path == path)
                return call.served ? -1 : 0;

        strcpy(answer, call.path);
        return 1;
}

static bool search_noted_folders(const char *name) {
        char path[PATH_MAX];

        for (const char *folder = folders; folder < folders + folders_size; folder += strlen(folder) + 1)
                if (snprintf(path, sizeof(path), "%s%s", folder, name) < PATH_MAX && find_copy(path) > 0)
                        return true;
        return false;
}

/* The loader shows a name with a slash only before it has expanded it. */
static const char *expand_origin(const char *name, const struct link_map *caller, char buffer[PATH_MAX]) {
        size_t skipped = strcspn(name, "/");
        char program[PATH_MAX] = {};

        if (strncmp(name, "$ORIGIN/", skipped + 1) != 0 && strncmp(name, "${ORIGIN}/", skipped + 1) != 0)
                return name;
        if (!*caller->l_name && readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
                return name;

        const char *file = *caller->l_name ? caller->l_name : program, *slash = strrchr(file, '/');
        return slash && snprintf(buffer, PATH_MAX, "%.*s%s", (int) (slash - file), file, name + skipped) <
                                       PATH_MAX
                       ? buffer
                       : name;
}

_public_ unsigned la_version(unsigned version) {
        return MIN(version, LAV_CURRENT);
}

_public_ char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
        char expanded[PATH_MAX];

        if (flag == LA_SER_ORIG && !strchr(name, '/'))
                return search_noted_folders(name) ? answer : (char *) name;

        int r = find_copy(flag == LA_SER_ORIG ? expand_origin(name, (void *) *cookie, expanded) : name);
        if (r < 0 && flag != LA_SER_ORIG)
                note_folder(name);
        return r > 0 ? answer : (char *) name;
}
