/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The command line. Flags may stand anywhere before "--". They cannot be abbreviated, or a new flag would
 * break the scripts that relied on an abbreviation. */

#include "common/command.h"

/* A Flag or an option of the table, as a verb sees it. */
typedef struct VerbFlag {
        Flag flag;
        const OptionInfo *option;
        const char *heading;
} VerbFlag;

typedef ARRAY(VerbFlag) VerbFlags;

/* All that a verb takes, in the order of --help. Without a verb, the flags that every verb takes. */
int verb_list_flags(const Verb *verb, VerbFlags *flags);

/* An unknown name is wrong usage. */
int verb_find(Command *command, const Verb *const *verbs, const char *name, const Verb **ret, Error *error);

/* Fills in the verb, which stays NULL if there is none, the operands and the given flags. */
int arguments_parse(Command *command, const Verb *const *verbs, char **words, Error *error);

int arguments_check_operands(Command *command, Error *error);
