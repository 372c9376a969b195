/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <math.h>
#include <string.h>

#include "base/escape.h"
#include "common/json.h"

static void open_container(Json *json, const char brackets[2]) {
        assert(json->depth < sizeof(json->closers));

        putc(brackets[0], json->stream);
        json->closers[json->depth++] = brackets[1];
        json->after_value = false;
}

static void begin_value(Json *json, const char *key, const char *suffix) {
        if (json->depth == 0 && key)
                open_container(json, "{}");
        if (json->after_value)
                putc(',', json->stream);
        if (key)
                fprintf(json->stream, "\"%s%s\":", key, suffix);
        json->after_value = true;
}

void json_begin_object(Json *json, const char *key) {
        begin_value(json, key, "");
        open_container(json, "{}");
}

void json_begin_array(Json *json, const char *key) {
        begin_value(json, key, "");
        open_container(json, "[]");
}

void json_end(Json *json) {
        assert(json->depth > 0);

        putc(json->closers[--json->depth], json->stream);
        json->after_value = true;
        if (json->depth == 0)
                putc('\n', json->stream);
}

void json_unwind(Json *json, size_t depth) {
        while (json->depth > depth)
                json_end(json);
}

void json_null(Json *json, const char *key) {
        begin_value(json, key, "");
        fputs("null", json->stream);
}

void json_boolean(Json *json, const char *key, bool value) {
        begin_value(json, key, "");
        fputs(value ? "true" : "false", json->stream);
}

void json_unsigned(Json *json, const char *key, uint64_t value) {
        begin_value(json, key, "");
        fprintf(json->stream, "%" PRIu64, value);
}

void json_integer(Json *json, const char *key, int64_t value) {
        begin_value(json, key, "");
        fprintf(json->stream, "%" PRIi64, value);
}

void json_real(Json *json, const char *key, double value) {
        begin_value(json, key, "");
        if (isfinite(value))
                fprintf(json->stream, "%.6f", value);
        else
                fputs("null", json->stream);
}

static void write_base64(FILE *stream, const uint8_t *bytes, size_t size) {
        static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

        for (size_t at = 0; at < size; at += 3) {
                size_t n = MIN(size - at, 3);
                uint32_t group = 0;

                for (size_t i = 0; i < n; i++)
                        group |= bytes[at + i] << (16 - 8 * i);
                for (size_t i = 0; i < 4; i++)
                        putc_unlocked(i <= n ? digits[group >> (18 - 6 * i) & 0x3f] : '=', stream);
        }
}

/* JSON requires escapes only for C0 controls, but the output may go to a terminal, which acts on more. */
static bool needs_escape(uint32_t c) {
        return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
               (c >= 0x2066 && c <= 0x2069);
}

/* Returns whether the text stands for the bytes exactly. */
static bool write_text(FILE *stream, const char *bytes, size_t size) {
        bool exact = true;

        for (size_t at = 0; at < size;) {
                char sequence[5] = {};
                uint32_t character;

                memcpy(sequence, bytes + at, MIN(size - at, 4));
                size_t length = utf8_decode(sequence, &character);
                exact = exact && length > 0 && character != 0;

                if (length == 0)
                        fputs("\\ufffd", stream);
                else if (needs_escape(character))
                        fprintf(stream, "\\u%04x", character);
                else if (character == '"' || character == '\\')
                        fprintf(stream, "\\%c", (char) character);
                else
                        fwrite_unlocked(sequence, 1, length, stream);
                at += length ?: 1;
        }
        return exact;
}

void json_bytes(Json *json, const char *key, const void *bytes, size_t size) {
        begin_value(json, key, "");
        putc('"', json->stream);
        if (!write_text(json->stream, bytes, size) && key) {
                putc('"', json->stream);
                begin_value(json, key, "_base64");
                putc('"', json->stream);
                write_base64(json->stream, bytes, size);
        }
        putc('"', json->stream);
}

void json_string(Json *json, const char *key, const char *text) {
        if (text)
                json_bytes(json, key, text, strlen(text));
        else
                json_null(json, key);
}
