/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Between the grammar (parse.c) and the arguments of each keyword (keywords.c). */

#include "action/action.h"

struct CallParser {
        ActionList *list;
        bool during_scan; /* the action is an exclude */
        unsigned depth;
};

/* Each ends with a keyword that has no name. */
extern const Keyword action_keywords[], test_keywords[];

/* For an argument that is an expression. */
int parse_inner_expression(const CallParser *parser, const char *text, const Term **ret, Error *error);
