/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The patterns of unsquashfs. One is cut at its slashes, and each piece matches one name: "**" is "*", and
 * "." and ".." are names that no image has.
 *
 * Patterns that begin alike share the nodes of a tree, so a walk of the image carries along the few nodes
 * that have matched so far, and tries only their children. A piece without wildcards is found by its hash,
 * so a list of paths costs one lookup for each entry, however long it is. */

#include "base/arena.h"
#include "base/array.h"
#include "base/hashmap.h"
#include "base/regex.h"

typedef enum PatternSyntax {
        SYNTAX_SHELL, /* with "!(a|b)" and its kin; no wildcard matches a leading dot */
        SYNTAX_REGEX, /* POSIX extended, and not anchored */
        SYNTAX_LITERAL,
} PatternSyntax;

typedef struct PatternNode {
        const struct PatternNode *parent;
        const char *text;
        PatternSyntax syntax;
        regex_t *regex;
        bool is_last; /* a pattern ends here */

        /* The children that are not literal. */
        struct PatternNode *first_wildcard, *next_wildcard;
} PatternNode;

typedef ARRAY(const PatternNode *) PatternNodes;

/* Holds the nodes of any number of trees, whose roots are zeroed nodes of the caller's. */
typedef struct Patterns {
        Arena arena;
        Hashmap nodes; /* by parent and text */
        ARRAY(regex_t *) compiled;
} Patterns;

void patterns_done(Patterns *patterns);

/* Cuts the next name off a path, and returns its length: 0 after the last. */
size_t path_next_name(const char **path, const char **ret_name);

/* Finds or makes the child of `*node` for one piece, and moves there. */
int patterns_descend(Patterns *patterns,
                     PatternNode **node,
                     const char *text,
                     size_t length,
                     PatternSyntax syntax,
                     Error *error);

int patterns_add(
        Patterns *patterns, PatternNode *root, const char *text, PatternSyntax syntax, Error *error);

bool pattern_matches(const PatternNode *node, const char *name);

/* Returns 1 if a pattern ends with a child of `parent` that matches the name. Else it has appended those
 * children that match, and returns 0, or -ENOMEM. */
int patterns_advance(const Patterns *patterns,
                     const PatternNode *parent,
                     const char *name,
                     PatternNodes *matches);
