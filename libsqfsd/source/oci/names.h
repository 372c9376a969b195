/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Tags and platforms, as people type them and as images record them. */

#include "base/json-reader.h"

typedef enum TagMatch {
        TAG_DIFFERS,
        TAG_ENDS,  /* "12" for "debian:12" */
        TAG_EQUAL, /* also "debian" for "docker.io/library/debian:latest" */
} TagMatch;

/* `name` may be NULL. */
TagMatch tag_match(const char *name, const char *wanted);

#define PLATFORM_MAX 96

/* Like "linux/arm/v7", with one spelling for each platform. Empty if it is not known. */
typedef struct Platform {
        char text[PLATFORM_MAX];
} Platform;

/* From an index's "platform", or a configuration, which has the same members. */
Platform platform_from_json(JsonValue object);

/* From OS/ARCH[/VARIANT]. */
Platform platform_from_text(const char *text);

/* Whether `platform` is `wanted` with a variant added. */
bool platform_is_variant_of(const Platform *platform, const Platform *wanted);
