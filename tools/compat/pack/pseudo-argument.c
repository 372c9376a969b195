/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* To the original, an argument of -p is one definition, so a command, a target or a value may span lines.
 * Release 1.0.0 read it as a file, with comments and several definitions. Both go on working: it is one
 * definition if the original would take it, unless the further lines are definitions of their own. */

#include <string.h>

#include "base/cleanup.h"
#include "compat/pack/pseudo-argument.h"
#include "compat/pack/pseudo-file.h"
#include "compat/pack/pseudo-line.h"

/* Returns the type of a valid definition, and else 0. Nothing is run or looked for on the host. */
static int find_type(const char *text, Error *error) {
        _cleanup_free_ char *copy = strdup(text), *line = NULL;
        char no_output[] = "0 0";
        PseudoDefinition definition;

        if (!copy)
                return error_oom(error);

        int r = pseudo_definition_split(copy, &definition, NULL);
        if (r >= 0 && definition.type == 'f')
                definition.rest = no_output;
        if (r >= 0)
                r = pseudo_definition_format(&definition, &line, NULL);
        if (r == -ENOMEM)
                return error_oom(error);
        return r < 0 ? 0 : definition.type;
}

/* Returns the number of definitions, or 0 if a line is neither one nor a comment. */
static int count_definitions(const char *text, Error *error) {
        _cleanup_(pseudo_reader_done) PseudoReader reader = {};
        char *line;
        int n = 0;

        int r = pseudo_reader_open_text(&reader, text, error);
        if (r < 0)
                return r;

        for (; (r = pseudo_reader_next(&reader, &line, NULL)) > 0; n++)
                if ((r = find_type(line, error)) <= 0)
                        return r;
        return r == -ENOMEM ? error_oom(error) : r < 0 ? 0 : n;
}

int pseudo_argument_has_lines(const char *text, Error *error) {
        text += strspn(text, " \t");

        bool is_one_line = !strchr(text, '\n');
        if (is_one_line && *text != '#')
                return false;

        int type = find_type(text, error);
        if (type <= 0)
                return type ?: true;

        /* "#name d 755 0 0" makes a directory, but the original finds no parent for "#dev/name". */
        if (*text == '#')
                return !is_one_line || text[strcspn(text, "/ \t")] == '/';

        /* A shell understands comments and joined lines by itself. */
        int n = count_definitions(text, error);
        return n < 0 ? n : n > (type == 'f');
}
