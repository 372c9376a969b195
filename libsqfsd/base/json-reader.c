/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/json-reader.h"

#if HAVE_JANSSON
#include <jansson.h>
#include <string.h>

#include "base/library.h"

#define JANSSON_FUNCTIONS(X)  \
        X(json_array_get)     \
        X(json_array_size)    \
        X(json_delete)        \
        X(json_integer_value) \
        X(json_loadb)         \
        X(json_object_get)    \
        X(json_string_length) \
        X(json_string_value)

struct JsonDocument {
        struct {
                JANSSON_FUNCTIONS(LIBRARY_MEMBER)
        } library;
        json_t *root;
};

int json_document_parse(const void *text, size_t size, JsonDocument **ret, Error *error) {
        _cleanup_(json_document_freep) JsonDocument *document = calloc(1, sizeof(*document));
        json_error_t cause = {};

        if (!document)
                return error_oom(error);

        int r = library_load(SONAME_JANSSON, LIBRARY_NAMES(JANSSON_FUNCTIONS), &document->library, error);
        if (r < 0)
                return r;

        document->root =
                document->library.json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);
        if (!document->root && (!*cause.text || json_error_code(&cause) == json_error_out_of_memory))
                return error_oom(error);
        if (!document->root)
                return error_set(error, -EBADMSG, "it is not valid JSON: %s, in line %d", cause.text,
                                 cause.line);

        *ret = TAKE_PTR(document);
        return 0;
}

JsonDocument *json_document_free(JsonDocument *document) {
        if (document && document->root)
                document->library.json_delete(document->root);
        free(document);
        return NULL;
}

JsonValue json_root(const JsonDocument *document) {
        return (JsonValue){ document, document->root };
}

JsonValue json_member(JsonValue object, const char *key) {
        return (JsonValue){ object.document, object.document->library.json_object_get(object.value, key) };
}

JsonValue json_item(JsonValue array, size_t index) {
        return (JsonValue){ array.document, array.document->library.json_array_get(array.value, index) };
}

size_t json_length(JsonValue array) {
        return array.document->library.json_array_size(array.value);
}

const char *json_text(JsonValue string) {
        const char *text = string.document->library.json_string_value(string.value);

        return text && strlen(text) == string.document->library.json_string_length(string.value) ? text
                                                                                                 : NULL;
}

int64_t json_count(JsonValue number) {
        int64_t count = json_is_integer(number.value)
                                ? number.document->library.json_integer_value(number.value)
                                : -1;

        return MAX(count, -1);
}
#else
int json_document_parse(_unused_ const void *text,
                        _unused_ size_t size,
                        _unused_ JsonDocument **ret,
                        Error *error) {
        return error_set(error, -EOPNOTSUPP, "sqfsd was built without Jansson, and cannot read JSON");
}

JsonDocument *json_document_free(_unused_ JsonDocument *document) {
        return NULL;
}

JsonValue json_root(_unused_ const JsonDocument *document) {
        return (JsonValue){};
}

JsonValue json_member(JsonValue object, _unused_ const char *key) {
        return object;
}

JsonValue json_item(JsonValue array, _unused_ size_t index) {
        return array;
}

size_t json_length(_unused_ JsonValue array) {
        return 0;
}

const char *json_text(_unused_ JsonValue string) {
        return NULL;
}

int64_t json_count(_unused_ JsonValue number) {
        return -1;
}
#endif
