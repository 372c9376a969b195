/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The table of options. An option has one name: "block-size" is the D-Bus key, the flag --block-size and
 * the recipe key BlockSize=. */

#include "options/options.h"

typedef enum OptionType {
        OPTION_SWITCH,    /* bool */
        OPTION_NUMBER,    /* int64_t */
        OPTION_SIZE,      /* int64_t, typed with a unit */
        OPTION_OWNER,     /* two int64_t */
        OPTION_WORD,      /* char *, one of the choices */
        OPTION_WORDS,     /* char *, several of the choices with commas between them */
        OPTION_NAME,      /* char *, any bytes */
        OPTION_NAMES,     /* OptionStrings */
        OPTION_FILE,      /* OptionFiles, at most one */
        OPTION_DIRECTORY, /* OptionFiles, at most one; created if it is missing */
        OPTION_FILES,     /* OptionFiles */
        OPTION_PUTS,      /* OptionFiles, each with a path in the image */
} OptionType;

typedef enum OptionUse {
        FOR_PACK = 1 << JOB_PACK,
        FOR_UNPACK = 1 << JOB_UNPACK,
        FOR_REPACK = 1 << JOB_REPACK,
        FOR_VERIFY = 1 << JOB_VERIFY,
        FOR_READER = 1 << 8, /* commands that read an image in their own process */
        FOR_OTHER = 1 << 9,  /* all other commands */
        FOR_SCAN = 1 << 10,
        FOR_COMMIT = 1 << 11, /* commands that end with a repack of staged changes */

        FOR_WRITERS = FOR_PACK | FOR_REPACK,
        FOR_JOBS = FOR_PACK | FOR_UNPACK | FOR_REPACK | FOR_VERIFY,
        FOR_ALL = FOR_JOBS | FOR_READER | FOR_OTHER,
} OptionUse;

typedef struct OptionInfo {
        const char *name;
        OptionType type;
        size_t offset; /* in Options */
        OptionUse uses;
        const char *argument; /* what --help calls the value */
        const char *help;

        char letter;
        const char *heading; /* set on the first option of a group */
        const char *choices; /* with spaces between them */
        int64_t min, max;
        bool power_of_two;
        bool no_flag, no_recipe;
} OptionInfo;

/* Ends with an entry that has no name. */
extern const OptionInfo option_table[];

const OptionInfo *option_find(const char *name);

#define OPTION_KEY_MAX 32
const char *option_recipe_key(const OptionInfo *option, char buffer[OPTION_KEY_MAX]);

bool option_holds_files(const OptionInfo *option);
bool option_is_list(const OptionInfo *option);
bool option_is_set(const OptionInfo *option, const Options *options);
void option_reset(const OptionInfo *option, Options *options);

/* As options_set(), but the message does not name the option: only the caller knows how it was spelled. */
int option_parse(const OptionInfo *option, Options *options, const char *text, Error *error);

/* Checked stores, for values that are no longer text. The last takes the descriptor, even if it fails. */
int option_store_number(const OptionInfo *option, Options *options, int64_t number, Error *error);
int option_store_owner(const OptionInfo *option, Options *options, int64_t uid, int64_t gid, Error *error);
int option_store_string(const OptionInfo *option, Options *options, const char *string, Error *error);
int option_store_file(const OptionInfo *option,
                      Options *options,
                      int fd,
                      const char *name,
                      const char *image_path,
                      Error *error);

#define OPTION_FIELD(type, option, options) ((type *) ((char *) (options) + (option)->offset))
