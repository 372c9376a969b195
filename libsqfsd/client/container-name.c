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

        for (const char *end = rest + strlen(rest); end; end = memrchr(rest, ':', end - rest)) {
                int length = snprintf(path, sizeof(path), "%.*s", (int) (end - rest), rest);

                if (length < PATH_MAX && access(path, F_OK) == 0)
                        return length;
        }
        return strcspn(rest, ":");
}
