/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "common/session.h"
#include "sqfsctl/arguments.h"
#include "sqfsctl/help.h"
#include "sqfsctl/verbs.h"

const EmbeddedDaemon session_embedded_daemon = NULL;

/* Looked for before parsing, so that wrong usage is reported in JSON too. */
static bool asks_for_json(char **words) {
        for (; *words && strcmp(*words, "--") != 0; words++)
                if (strcmp(*words, "--json") == 0)
                        return true;
        return false;
}

static int print_version(Command *command) {
        if (command->json)
                json_string(command->json, "version", SQFSD_VERSION);
        else
                puts("sqfsctl " SQFSD_VERSION);
        return 0;
}

static int run(Command *command, char **words, Error *error) {
        int r = arguments_parse(command, ALL_VERBS, words, error);
        if (r < 0)
                return r;

        if (command_flag(command, "version"))
                return print_version(command);
        if (command_flag(command, "help")) {
                command->json = NULL;
                if (command->verb)
                        return help_print_verb(command->verb, error);
                help_print_overview(ALL_VERBS);
                return 0;
        }
        if (!command->verb)
                return command_misuse(command, error, "no command given; see sqfsctl --help");

        command->quiet = command_flag(command, "quiet");

        r = arguments_check_operands(command, error);
        if (r >= 0)
                r = command_apply_options(command, error);
        return r < 0 ? r : command->verb->run(command, error);
}

int main(int argc, char **argv) {
        char **words = argv + (argc > 0);
        Json json = { .stream = stdout };
        _cleanup_(command_done) Command command;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        command_init(&command);
        command.json = asks_for_json(words) ? &json : NULL;
        return command_finish(&command, run(&command, words, &error), &error);
}
