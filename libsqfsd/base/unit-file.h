/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Files in the syntax of systemd's units, with one section. sqfsd.recipe(5) describes it. Where systemd
 * would log a line and go on, this fails: an unknown section or key, a line that is no assignment, a single
 * value given twice. */

#include "base/error.h"

typedef struct UnitKey {
        const char *name;
        bool list; /* may repeat, and each word of the value is an assignment of its own */
} UnitKey;

/* `key` is an index into the keys. The value has lost its quotes and comment, and may be empty. The parser
 * puts the file, the line and the key before the handler's message. */
typedef int (*UnitHandler)(size_t key, const char *value, void *userdata, Error *error);

typedef struct UnitSyntax {
        const char *section; /* without the brackets */
        const UnitKey *keys;
        size_t n_keys;
        UnitHandler handler;
} UnitSyntax;

/* `name` is for messages. */
int unit_file_parse(int fd, const char *name, const UnitSyntax *syntax, void *userdata, Error *error);
