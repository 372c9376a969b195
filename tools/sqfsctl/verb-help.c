/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sqfsctl/arguments.h"
#include "sqfsctl/help.h"
#include "sqfsctl/verbs.h"

static void write_verb(Json *json, const Verb *verb) {
        json_string(json, "name", verb->name);
        json_string(json, "operands", verb->operands ?: "");
        json_string(json, "summary", verb->summary);
}

static void write_overview(Json *json, const Verb *const *verbs) {
        json_begin_array(json, "commands");
        for (; *verbs; verbs++) {
                json_begin_object(json, NULL);
                write_verb(json, *verbs);
                json_end(json);
        }
}

static int write_verb_and_flags(Json *json, const Verb *verb, Error *error) {
        _cleanup_array_ VerbFlags flags = {};

        if (verb_list_flags(verb, &flags) < 0)
                return error_oom(error);

        write_verb(json, verb);
        json_begin_array(json, "options");
        for (size_t i = 0; i < flags.n; i++) {
                const Flag *flag = &flags.items[i].flag;

                json_begin_object(json, NULL);
                json_string(json, "name", flag->name);
                json_string(json, "letter", flag->letter ? (char[]){ flag->letter, 0 } : NULL);
                json_string(json, "argument", flag->argument);
                json_string(json, "summary", flag->help);
                json_end(json);
        }
        return 0;
}

static int run(Command *command, Error *error) {
        const char *name = command_operand(command, 0);
        const Verb *verb = NULL;

        int r = name ? verb_find(command, ALL_VERBS, name, &verb, error) : 0;
        if (r < 0)
                return r;
        if (verb)
                return command->json ? write_verb_and_flags(command->json, verb, error)
                                     : help_print_verb(verb, error);

        if (command->json)
                write_overview(command->json, ALL_VERBS);
        else
                help_print_overview(ALL_VERBS);
        return 0;
}

const Verb verb_help = {
        .name = "help",
        .operands = "[COMMAND]",
        .summary = "List the commands, or the options of one",
        .max_operands = 1,
        .run = run,
};
