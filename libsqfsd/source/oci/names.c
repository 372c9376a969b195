/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>

#include "source/oci/names.h"

/* What Docker and Podman put before a short name. */
static const char *without_registry(const char *name) {
        static const char *const prefixes[] = { "docker.io/library/", "docker.io/", "localhost/",
                                                "library/" };

        for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
                if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
                        return name + strlen(prefixes[i]);
        return name;
}

TagMatch tag_match(const char *name, const char *wanted) {
        if (!name)
                return TAG_DIFFERS;

        name = without_registry(name);
        wanted = without_registry(wanted);

        size_t length = strlen(wanted);
        if (strncmp(name, wanted, length) == 0 && (!name[length] || strcmp(name + length, ":latest") == 0))
                return TAG_EQUAL;

        const char *colon = strrchr(name, ':');
        return colon && strcmp(colon + 1, wanted) == 0 ? TAG_ENDS : TAG_DIFFERS;
}

static Platform platform_of(const char *os, const char *architecture, const char *variant) {
        /* Linux's names for Go's, and the variants that go without saying. */
        static const struct {
                const char *name, *alias, *usual_variant;
        } architectures[] = {
                { "amd64", "x86_64", "v1" },
                { "arm64", "aarch64", "v8" },
                { "386", "i386", "" },
        };
        Platform platform = {};

        if (!os || !architecture || !*architecture)
                return platform;

        variant = variant ?: "";
        for (size_t i = 0; i < ELEMENTSOF(architectures); i++)
                if (strcmp(architecture, architectures[i].name) == 0 ||
                    strcmp(architecture, architectures[i].alias) == 0) {
                        architecture = architectures[i].name;
                        if (strcmp(variant, architectures[i].usual_variant) == 0)
                                variant = "";
                }

        (void) snprintf(platform.text, sizeof(platform.text), "%.30s/%.30s%s%.30s", os, architecture,
                        *variant ? "/" : "", variant);
        return platform;
}

Platform platform_from_json(JsonValue object) {
        return platform_of(json_text(json_member(object, "os")),
                           json_text(json_member(object, "architecture")),
                           json_text(json_member(object, "variant")));
}

Platform platform_from_text(const char *text) {
        char copy[PLATFORM_MAX], *rest = copy;

        (void) snprintf(copy, sizeof(copy), "%s", text);
        const char *os = strsep(&rest, "/"), *architecture = strsep(&rest, "/");
        return platform_of(os, architecture, rest);
}

bool platform_is_variant_of(const Platform *platform, const Platform *wanted) {
        size_t length = strlen(wanted->text);

        return strncmp(platform->text, wanted->text, length) == 0 && platform->text[length] == '/';
}
