/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macro.h"
#include "client/container-name.h"

size_t container_prefix_length(const char *name) {
        static const char *const prefixes[] = { "oci:", "oci-archive:", "docker-archive:" };

        for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
                if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
                        return strlen(prefixes[i]);
        return 0;
}

size_t container_path_length(const char *rest) {
        char path[PATH_MAX];

        for (size_t length = 0; length < sizeof(path); length++) {
                length += strcspn(rest + length, ":");
                (void) snprintf(path, sizeof(path), "%.*s", (int) length, rest);
                if (strcmp(path, "-") == 0 || access(path, F_OK) == 0)
                        return length;
                if (!rest[length])
                        break;
        }
        return strcspn(rest, ":");
}
