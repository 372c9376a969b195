/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Libraries. The loader opens them with system calls of its own, but shows each path to an auditor first;
 * see rtld-audit(7). So this library is loaded a second time as one, and gives it the server's copies. The
 * loader holds its lock meanwhile.
 *
 * After one miss in a directory that it cannot see, the loader never tries that one again. So such
 * directories are noted, and searched here. Those of the program and of LD_LIBRARY_PATH have had their miss
 * already, while the auditor's own libc was looked for. */

#include "preload/preload.h"

#include <link.h>
#include <stdio.h>

/* Each ends with a NUL. The host's are among them to keep their turn, but need no search by themselves. */
static char folders[8 * PATH_MAX];
static size_t folders_size;
static bool has_image_folder;

static char answer[PATH_MAX];

static void note_folder(const char *path, size_t size) {
        char *added = folders + folders_size;

        if (size == 0 || size >= sizeof(folders) - folders_size)
                return;

        *(char *) mempcpy(added, path, size) = '\0';
        for (const char *folder = folders; folder < added; folder += strlen(folder) + 1)
                if (strcmp(folder, added) == 0)
                        return;
        if (access(added, F_OK) < 0)
                return;

        folders_size += size + 1;
        has_image_folder = has_image_folder || touches_image(AT_FDCWD, added);
}

/* Returns `name` if it has no $ORIGIN. */
static const char *expand_origin(const char *name, const struct link_map *owner, char buffer[PATH_MAX]) {
        const char *rest = after_prefix(name, "$ORIGIN") ?: after_prefix(name, "${ORIGIN}");
        char program[PATH_MAX] = {};

        if (!rest || (!*owner->l_name && readlink("/proc/self/exe", program, sizeof(program) - 1) < 0))
                return name;

        const char *file = *owner->l_name ? owner->l_name : program, *slash = strrchr(file, '/');
        return slash && snprintf(buffer, PATH_MAX, "%.*s%s", (int) (slash - file), file, rest) < PATH_MAX
                       ? buffer
                       : name;
}

static void note_search_path(const char *list, const struct link_map *program) {
        char item[PATH_MAX], expanded[PATH_MAX];

        for (size_t size; list && *list; list += size + (list[size] != '\0')) {
                size = strcspn(list, ":");
                (void) snprintf(item, sizeof(item), "%.*s", (int) size, list);

                const char *folder = expand_origin(item, program, expanded);
                note_folder(folder, strlen(folder));
        }
}

static const char *dynamic_string(const struct link_map *map, long tag) {
        uintptr_t table = 0;
        ssize_t offset = -1;

        for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
                if (entry->d_tag == DT_STRTAB)
                        table = entry->d_un.d_ptr;
                else if (entry->d_tag == tag)
                        offset = entry->d_un.d_val;

        /* The loader has relocated the entry, unless the section is read-only. */
        return offset < 0 ? NULL
                          : (const char *) (table < map->l_addr ? table + map->l_addr : table) + offset;
}

static void note_first_folders(const struct link_map *program) {
        const char *run_path = dynamic_string(program, DT_RUNPATH);

        note_search_path(run_path ? NULL : dynamic_string(program, DT_RPATH), program);
        note_search_path(getenv("LD_LIBRARY_PATH"), program);
        note_search_path(run_path, program);
}

typedef enum LibraryPlace {
        LIBRARY_MISSING,
        LIBRARY_ON_HOST,
        LIBRARY_NOT_IN_IMAGE,
        LIBRARY_IN_ANSWER
} LibraryPlace;

static LibraryPlace find_library(const char *path) {
        CALL(call, AT_FDCWD, path, 0, .operation = EXEC_PROGRAM);

        if (SERVE_OR(&call, NEXT(access)(call.path, F_OK)) < 0)
                return call.served ? LIBRARY_NOT_IN_IMAGE : LIBRARY_MISSING;
        if (call.path == path)
                return LIBRARY_ON_HOST;

        strcpy(answer, call.path);
        return LIBRARY_IN_ANSWER;
}

static LibraryPlace search_folders(const char *name) {
        char path[PATH_MAX];

        for (const char *folder = folders; folder < folders + folders_size; folder += strlen(folder) + 1) {
                LibraryPlace place = snprintf(path, sizeof(path), "%s/%s", folder, name) < PATH_MAX
                                             ? find_library(path)
                                             : LIBRARY_MISSING;
                if (place == LIBRARY_ON_HOST || place == LIBRARY_IN_ANSWER)
                        return place;
        }
        return LIBRARY_MISSING;
}

_public_ unsigned la_version(unsigned version) {
        return MIN(version, LAV_CURRENT);
}

/* The first search is for the program itself. A name with a slash is shown only before it is expanded. */
_public_ char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
        const struct link_map *caller = (void *) *cookie;
        const char *slash = strrchr(name, '/');
        char expanded[PATH_MAX];
        static bool has_begun;

        if (!TAKE_VALUE(has_begun, true))
                note_first_folders(caller);
        if (!slash)
                return has_image_folder && search_folders(name) == LIBRARY_IN_ANSWER ? answer
                                                                                     : (char *) name;

        LibraryPlace place = find_library(expand_origin(name, caller, expanded));
        if (place == LIBRARY_NOT_IN_IMAGE && flag != LA_SER_ORIG)
                note_folder(name, slash - name);
        return place == LIBRARY_IN_ANSWER ? answer : (char *) name;
}
