/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One pseudo definition in the original's syntax, which differs from a manifest's: it has no octal escapes,
 * quoted targets or comments, but it has commands, paths of the host and every date of date(1). */

#include <stdio.h>

#include "base/error.h"

/* The strings point into the text that was split. */
typedef struct PseudoDefinition {
        char *path; /* with no slash at either end; "" is the root */
        char type;  /* in lower case, but for L */
        bool has_mtime;
        int64_t mtime;
        char *attributes[3];  /* the mode, user and group, if the type has them */
        char *rest;           /* all after those; for a link, its target */
        const char *namesake; /* of type l, once `rest` is resolved on the host: the target as written */
} PseudoDefinition;

/* `text` is overwritten. */
int pseudo_definition_split(char *text, PseudoDefinition *ret, Error *error);

/* Returns it as a checked line of a manifest, with no line end, which the caller frees. For type f, `rest`
 * must by now be the size and offset of the command's output. */
int pseudo_definition_format(const PseudoDefinition *definition, char **ret, Error *error);
