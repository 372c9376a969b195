/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* File names are bytes. These make them fit for a terminal, the journal and a D-Bus string. */

#include "base/macro.h"

/* The length of the valid UTF-8 sequence that starts the string, or 0. */
size_t utf8_decode(const char *text, uint32_t *ret_character);
bool utf8_is_valid(const char *text);
bool character_is_printable(uint32_t character);

/* Writes control characters, direction overrides, noncharacters and invalid UTF-8 as \xNN. Escaping a
 * message twice changes nothing. The caller frees the result, which is NULL when memory runs out. */
char *escape_message(const char *text);

/* The same, and doubles backslashes, so that no two names look alike. */
char *escape_name(const char *name);
