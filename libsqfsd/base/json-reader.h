/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reads JSON, through a Jansson that is loaded on first use. Lookups never fail: what is missing or has
 * another type gives an absent value, so a chain of them needs one check at its end. */

#include "base/cleanup.h"
#include "base/error.h"

typedef struct JsonDocument JsonDocument;

/* Valid as long as its document, and so is its text. */
typedef struct JsonValue {
        const JsonDocument *document;
        struct json_t *value; /* NULL if absent */
} JsonValue;

/* The text must be an object or an array. A key that comes twice is an error, as readers differ on it. */
int json_document_parse(const void *text, size_t size, JsonDocument **ret, Error *error);
JsonDocument *json_document_free(JsonDocument *document);
DEFINE_CLEANUP(JsonDocument *, json_document_free);

JsonValue json_root(const JsonDocument *document);
JsonValue json_member(JsonValue object, const char *key);
JsonValue json_item(JsonValue array, size_t index);

/* 0 for anything but an array. */
size_t json_length(JsonValue array);

/* NULL for anything but a string, and for one with a NUL in it. */
const char *json_text(JsonValue string);

/* -1 for anything but a whole number from 0 up. */
int64_t json_count(JsonValue number);
