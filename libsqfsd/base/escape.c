/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"

size_t utf8_decode(const char *text, uint32_t *ret_character) {
        static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
        const uint8_t *bytes = (const uint8_t *) text;

        if (bytes[0] < 0x80) {
                *ret_character = bytes[0];
                return 1;
        }
        if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
                return 0;

        size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
        uint32_t character = bytes[0] & (0x7f >> length);
        for (size_t i = 1; i < length; i++) {
                if ((bytes[i] & 0xc0) != 0x80)
                        return 0;
                character = character << 6 | (bytes[i] & 0x3f);
        }
        if (character < smallest[length] || character > 0x10ffff || (character & ~0x7ffU) == 0xd800)
                return 0;

        *ret_character = character;
        return length;
}

bool utf8_is_valid(const char *text) {
        uint32_t character;

        for (size_t length; *text; text += length) {
                length = utf8_decode(text, &character);
                if (length == 0)
                        return false;
        }
        return true;
}

bool character_is_printable(uint32_t c) {
        bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
        bool moves_text = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
        bool noncharacter = (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;

        return !control && !moves_text && !noncharacter;
}

static char *escape(const char *text, bool double_backslashes) {
        char *escaped = malloc(strlen(text) * 4 + 1), *end = escaped;
        if (!escaped)
                return NULL;

        while (*text) {
                uint32_t character;
                size_t length = utf8_decode(text, &character);

                if (length == 0 || !character_is_printable(character)) {
                        end += sprintf(end, "\\x%02x", (uint8_t) *text++);
                        continue;
                }
                if (character == '\\' && double_backslashes)
                        *end++ = '\\';
                end = mempcpy(end, text, length);
                text += length;
        }
        *end = 0;
        return escaped;
}

char *escape_message(const char *text) {
        return escape(text, false);
}

char *escape_name(const char *name) {
        return escape(name, true);
}
