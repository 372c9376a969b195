/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A front end has the name and the flags of another program, its "original", and turns them into a job.
 * A flag that its table lacks is an error, so none that would change the result is ever ignored. */

#include "base/arena.h"
#include "common/session.h"

/* What both tool sets mean by "high compression". */
#define LZ4_LEVEL_OF_HC "12"

typedef struct FrontendFlag {
        const char *spellings; /* such as "-d[est] -o"; command_flag() takes the first, in full */
        const char *argument;  /* what the help calls the value; NULL for a switch */

        /* If set, the option that the flag's value goes to; a switch gives `value`. */
        const char *option, *value;

        bool takes_rest;       /* every later word is a value */
        const char *ends_with; /* if set, so is every word up to this one */
} FrontendFlag;

typedef enum FlagStyle {
        STYLE_WORDS,       /* -flag value, anywhere */
        STYLE_WORDS_FIRST, /* the same, up to the first operand */
        STYLE_GNU,         /* -abc, -xVALUE and --flag=value */
} FlagStyle;

typedef struct Frontend {
        const char *name, *usage;
        FlagStyle style;
        const FrontendFlag *const
                *tables; /* ends with NULL; each table ends with a flag that has no spellings */

        bool counts_operands; /* `run` is called even if there are none */
        int failure_status;   /* if it is not 1 */

        /* Returns a negative errno value, or the exit status. */
        int (*run)(Command *command, Error *error);
} Frontend;

int frontend_main(const Frontend *frontend, char **argv);

/* Whether any of these was given. */
bool frontend_has_flag(const Command *command, const char *const *names);
#define HAS_FLAG(command, ...) frontend_has_flag(command, (const char *const[]){ __VA_ARGS__, NULL })

/* Of two flags that undo each other the last one counts. */
bool frontend_switch(const Command *command, const char *on, const char *off, bool otherwise);

/* The values of a flag that may repeat, in order. The cursor starts at 0. */
const char *frontend_next_value(const Command *command, const char *name, size_t *cursor);

/* options_set() with a formatted value. */
int frontend_set(Command *command, Error *error, const char *option, const char *format, ...) _printf_(4, 5);

/* Adds a word to an option that takes several with commas between them. */
int frontend_add_word(Command *command, const char *option, const char *word, Error *error);

/* Returns a descriptor for a file in memory that holds this text. */
int frontend_open_text(const char *text);

/* Gives an option that takes a file one with this text in it. `name` is for messages. */
int frontend_add_text(
        Command *command, const char *option, const char *name, const char *text, Error *error);
int frontend_add_bytes(Command *command,
                       const char *option,
                       const char *name,
                       const void *bytes,
                       size_t size,
                       Error *error);

/* As it is, for programs to read; but escaped on a terminal. */
void frontend_print_name(FILE *stream, const char *name);

/* Takes a size, or a percentage of the block size, which must be set by now. */
int frontend_set_dictionary(Command *command, const char *text, Error *error);

/* Takes the names that both tool sets have for lzo's variants. */
int frontend_set_lzo_algorithm(Command *command, const char *name, Error *error);

/* A pattern that matches this path alone. The caller frees it; NULL when memory runs out. */
char *frontend_literal_pattern(const char *path);

#define frontend_unsupported(error, format, ...)                                              \
        error_set(error, -EOPNOTSUPP,                                                         \
                  format " is not supported by this front end to sqfsd; see sqfsd-compat(7)", \
                  ##__VA_ARGS__)
