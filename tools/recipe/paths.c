/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "recipe/paths.h"

char *format_path(const char *format, ...) {
        va_list arguments;
        char *path;

        va_start(arguments, format);
        int r = vasprintf(&path, format, arguments);
        va_end(arguments);
        return r < 0 ? NULL : path;
}

const char *path_last_name(const char *path) {
        const char *slash = strrchr(path, '/');

        return slash ? slash + 1 : path;
}

char *path_locate(const char *path) {
        const char *name = path_last_name(path);

        _cleanup_free_ char *given =
                name == path ? strdup(".") : strndup(path, MAX(name - path - 1, (ptrdiff_t) 1));
        if (!given)
                return NULL;

        _cleanup_free_ char *directory = realpath(given, NULL);
        if (!directory && errno != ENOMEM && strlen(given) < strlen(path))
                directory = path_locate(given);
        return directory ? format_path("%s/%s", directory[1] ? directory : "", name) : NULL;
}

const char *path_below(const char *directory, const char *path) {
        size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);

        if (strncmp(path, directory, length) != 0 || (path[length] && path[length] != '/'))
                return NULL;
        return path + length + (path[length] == '/');
}

bool image_file_name(const char *image, unsigned file, char ret[PATH_MAX]) {
        if (file == 0)
                return snprintf(ret, PATH_MAX, "%s", image) < PATH_MAX;
        return companion_name(image, file - 1, ret, PATH_MAX);
}

int strings_take(OptionStrings *strings, char *string, Error *error) {
        if (string && array_append(strings, string) >= 0)
                return 0;

        free(string);
        return error_oom(error);
}

void strings_done(OptionStrings *strings) {
        while (strings->n > 0)
                free(strings->items[--strings->n]);
        array_done(strings);
}
