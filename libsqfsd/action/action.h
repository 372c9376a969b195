/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The action language of mksquashfs, such as "chmod(go-w) @ type(f) && !name(*.log)".
 *
 *     action     = call "@" expression
 *     expression = term { ("&&" | "||") term }      from left to right; neither binds more tightly
 *     term       = { "!" } (call | "(" expression ")")
 *     call       = word [ "(" [ word { "," word } ] ")" ]
 *
 * The call before the "@" says what is done to an entry, and those after it are tests. stages.h says when.
 */

#include "base/regex.h"
#include "tree/storage.h"
#include "tree/tree.h"

/* Of brackets, and of the expressions that some tests take as an argument. */
#define ACTION_NESTING_MAX 64

typedef enum Opcode {
        ACTION_EXCLUDE,

        /* These change an inode, in one stage. */
        ACTION_NOOP,
        ACTION_UID,
        ACTION_GID,
        ACTION_GUID,
        ACTION_CHMOD,
        ACTION_COMPRESS,
        ACTION_FRAGMENTS,
        ACTION_TAIL_PACKING,
        ACTION_ALIGN,

        ACTION_MOVE,
        ACTION_PRUNE,
        ACTION_EMPTY,
        ACTION_XATTRS_EXCLUDE,
        ACTION_XATTRS_INCLUDE,
        ACTION_XATTRS_ADD,
        ACTION_FRAGMENT_GROUP,

        /* These compare a number with a range. */
        TEST_SIZE,
        TEST_TAIL_SIZE,
        TEST_BLOCKS,
        TEST_INODE,
        TEST_LINKS,
        TEST_UID,
        TEST_GID,
        TEST_DEPTH,
        TEST_ENTRIES,
        TEST_TYPE,

        TEST_TRUE,
        TEST_FALSE,
        TEST_NAME,
        TEST_PATH,
        TEST_PATH_START,
        TEST_PERMISSIONS,
        TEST_EXISTS,
        TEST_ABSOLUTE,
        TEST_FILE,
        TEST_EXEC,

        /* These take an expression. */
        TEST_STAT,
        TEST_READLINK,
        TEST_EVAL,
} Opcode;

typedef struct Call Call;
typedef struct CallParser CallParser;

/* The name of an action or a test. */
typedef struct Keyword {
        const char *name;
        Opcode opcode;
        uint8_t least, most; /* arguments */

        /* Fills in the call from its arguments. May be NULL. */
        int (*parse)(CallParser *parser, Call *call, Error *error);

        uint32_t type;        /* if not 0, the one S_IF* type that it applies to */
        bool needs_tree;      /* a test that cannot run during the scan */
        bool needs_host;      /* a test that asks the client about an entry of the host */
        StorageChoice choice; /* that an action makes */
} Keyword;

/* An expression is a list of these. */
typedef struct Term {
        const struct Term *next;
        bool is_or; /* how it is joined to the terms before it */
        unsigned n_negations;
        const Call *test; /* NULL if it is in brackets */
        const struct Term *bracketed;
} Term;

struct Call {
        const Keyword *keyword;
        const char *arguments; /* with commas between them; NULL if it has none */
        const char *first, *second;

        union {
                struct {
                        int64_t least, most;
                } range;
                struct {
                        uint32_t bits;
                        char how; /* '-' for all of them, '/' for any, or else exactly those */
                } permissions;
                struct {
                        uint32_t uid, gid;
                } owner;
                struct {
                        bool if_excluded, if_source;
                } empty;
                const regex_t *regex;
                const Term *expression;
                Storage storage;
                Xattr xattr;
        };
};

/* Which results of an action's expression are logged. */
typedef enum ActionLog {
        LOG_IF_FALSE = 1 << 0,
        LOG_IF_TRUE = 1 << 1,
} ActionLog;

typedef struct Action {
        const Call *call;
        const Term *expression;
        ActionLog log;
} Action;

/* A zeroed one is empty. */
typedef struct ActionList {
        ARRAY(Action) actions;
        Arena arena;
        ARRAY(regex_t *) regexes;
        FragmentGroups groups;
        bool needs_host_paths;
} ActionList;

/* An error names the column at which the text stopped making sense. */
int action_list_add(ActionList *list, const char *text, ActionLog log, Error *error);

/* The same for a value of the option "action", which may start with an action_log_prefix(). */
int action_list_add_option(ActionList *list, const char *value, Error *error);
const char *action_log_prefix(ActionLog log);

void action_list_done(ActionList *list);
