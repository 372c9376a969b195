/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes JSON as it goes, so that a long listing needs no memory. Inside an array the key is NULL. Write
 * errors stay in the stream, for whoever flushes it. */

#include <stdio.h>

#include "base/macro.h"

typedef struct Json {
        FILE *stream;
        char closers[16]; /* of the containers that are open */
        size_t depth;
        bool after_value;
} Json;

/* A member written while nothing is open starts the outermost object. */
void json_begin_object(Json *json, const char *key);
void json_begin_array(Json *json, const char *key);
void json_end(Json *json);

/* Closes containers until `depth` of them are left open. */
void json_unwind(Json *json, size_t depth);

void json_null(Json *json, const char *key);
void json_boolean(Json *json, const char *key, bool value);
void json_unsigned(Json *json, const char *key, uint64_t value);
void json_integer(Json *json, const char *key, int64_t value);
void json_real(Json *json, const char *key, double value);

/* NULL gives null. Bytes that are not UTF-8 become U+FFFD, and KEY_base64 then holds them all exactly; so a
 * file name belongs in an object, not directly in an array. */
void json_string(Json *json, const char *key, const char *text);

/* The same for bytes that may hold NULs. A NUL also brings the KEY_base64 member. */
void json_bytes(Json *json, const char *key, const void *bytes, size_t size);
