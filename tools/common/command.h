/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One run of sqfsctl. A verb is a file verb-NAME.c that defines a Verb, and a line in verbs.h:
 *
 *     static int run(Command *command, Error *error) { ... }
 *
 *     const Verb verb_ls = {
 *             .name = "ls", .operands = "IMAGE [PATH]", .summary = "List a directory",
 *             .min_operands = 1, .max_operands = 2, .uses = FOR_READER, .run = run,
 *             .flags = (const Flag[]){ { "long", 'l', NULL, "Show owners, sizes and times" }, {} },
 *     };
 *
 * A verb prints its result, or with --json writes members to `command->json`. The caller prints the error,
 * adds "ok", "warnings" and "error" to the object, closes whatever is open and flushes. */

#include "base/array.h"
#include "common/json.h"
#include "common/print.h"
#include "options/option-table.h"

#define EXIT_USAGE 2

typedef struct Command Command;

/* A flag that is no option of a job. It hides an option of the same name. */
typedef struct Flag {
        const char *name;
        char letter;
        const char *argument; /* what --help calls the value; NULL for a switch */
        const char *help;
} Flag;

typedef struct Verb {
        const char *name, *operands, *summary;
        size_t min_operands, max_operands;
        OptionUse uses;     /* which options of the table it takes, beside those that are for all */
        const Flag *flags;  /* NULL, or ends with one that has no name */
        int failure_status; /* if it is not 1 */

        /* Returns a negative errno value, or the exit status. */
        int (*run)(Command *command, Error *error);
} Verb;

typedef struct GivenFlag {
        const char *name;
        const char *value;        /* "" for a switch */
        const OptionInfo *option; /* NULL for a Flag */
} GivenFlag;

typedef struct CommandWarning {
        char *kind, *summary, *example;
        uint64_t count;
} CommandWarning;

struct Command {
        const Verb *verb;
        ARRAY(const char *) operands;
        ARRAY(GivenFlag) given;
        Options options;

        bool quiet; /* no progress and no summary; results and warnings stay */
        bool no_progress;
        FILE *out;  /* where results go: standard output, unless an image does */
        Json *json; /* NULL without --json */

        ARRAY(CommandWarning) warnings;
        bool lost_warning; /* for lack of memory */
        bool wrong_usage;
        int signal; /* that canceled the job */
};

/* Also readies the process's standard descriptors. */
void command_init(Command *command);
void command_done(Command *command);

/* The flag's last value, "" for a switch, or NULL if it was not given. */
const char *command_flag(const Command *command, const char *name);

/* NULL past the last. */
const char *command_operand(const Command *command, size_t index);

/* Sets the options that the command line gives. This has happened once before the verb runs. */
int command_apply_options(Command *command, Error *error);

/* Sends results to standard error, as standard output is to carry data. */
void command_yield_stdout(Command *command);

/* Prints a warning now, and keeps it for --json. The example may be NULL. */
void command_warn(
        Command *command, const char *kind, const char *summary, const char *example, uint64_t count);

/* Prints the error, if `result` is one, ends the output, and returns the exit status. If a signal
 * canceled the job, the process ends by that signal instead, so that a calling script stops too. */
int command_finish(Command *command, int result, Error *error);

/* An error that exits with status 2: return command_misuse(command, error, "..."); */
#define command_misuse(command, error, ...) \
        ((command)->wrong_usage = true, error_set(error, -EINVAL, __VA_ARGS__))
