/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every action and test, and what its arguments mean. */

#include <ctype.h>
#include <string.h>

#include "action/parse.h"
#include "base/host-id.h"
#include "base/mode.h"
#include "tree/manifest-line.h"

/* Decimal, with an optional K, M or G. Anything else that parse_size() takes would be a guess. */
static int parse_number(const char *text, int64_t *ret, Error *error) {
        static const char units[] = "kmg";
        char *end;

        errno = 0;
        int64_t number = strtoll(text, &end, 10);
        const char *unit = *end ? strchr(units, tolower((uint8_t) *end)) : NULL;
        unsigned shift = unit ? 10 * (unit - units + 1) : 0;

        if (!isdigit((uint8_t) *text) || end[!!unit] || errno != 0 || number > (INT64_MAX - 1) >> shift)
                return error_set(error, -EINVAL, "'%s' is not a number such as 100 or 80K", text);

        *ret = number << shift;
        return 0;
}

static int parse_comparison(_unused_ CallParser *parser, Call *call, Error *error) {
        const char *text = call->first;
        bool less = *text == '<' || *text == '-', more = *text == '>' || *text == '+';
        bool or_equal = (*text == '<' || *text == '>') && text[1] == '=';
        int64_t number;

        int r = parse_number(text + (less || more) + or_equal, &number, error);
        if (r < 0)
                return r;

        call->range.least = less ? 0 : number + (more && !or_equal);
        call->range.most = more ? INT64_MAX : number - (less && !or_equal);
        return 0;
}

static int parse_range(_unused_ CallParser *parser, Call *call, Error *error) {
        return parse_number(call->first, &call->range.least, error)
                       ?: parse_number(call->second, &call->range.most, error);
}

static int parse_name(const char *name, bool is_group, uint32_t *ret, Error *error) {
        if (!host_id_by_name(name, is_group, ret))
                return error_set(error, -EINVAL, "there is no %s '%s'", is_group ? "group" : "user", name);
        return 0;
}

static int parse_id(const char *text, bool is_group, uint32_t *ret, Error *error) {
        int64_t id;

        if (text[strspn(text, "0123456789")])
                return parse_name(text, is_group, ret, error);
        if (parse_number(text, &id, NULL) < 0 || id >= UINT32_MAX)
                return error_set(error, -EINVAL, "'%s' is not an id below 4294967295", text);

        *ret = id;
        return 0;
}

static int parse_owner_name(_unused_ CallParser *parser, Call *call, Error *error) {
        uint32_t id = 0;

        int r = parse_name(call->first, call->keyword->opcode == TEST_GID, &id, error);
        call->range.least = call->range.most = id;
        return r;
}

static int parse_type(_unused_ CallParser *parser, Call *call, Error *error) {
        static const char letters[] = "fdlcbps";
        static const uint32_t types[] = { S_IFREG, S_IFDIR, S_IFLNK, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK };

        const char *letter = strlen(call->first) == 1 ? strchr(letters, *call->first) : NULL;
        if (!letter)
                return error_set(error, -EINVAL, "'%s' is none of f, d, l, c, b, p and s", call->first);

        call->range.least = call->range.most = types[letter - letters];
        return 0;
}

/* Paths start with a slash, and a pattern may leave it out. */
static int parse_path(CallParser *parser, Call *call, Error *error) {
        if (*call->first == '/')
                return 0;

        char *pattern = arena_alloc(&parser->list->arena, strlen(call->first) + 2);
        if (!pattern)
                return error_oom(error);

        stpcpy(stpcpy(pattern, "/"), call->first);
        call->first = call->arguments = pattern;
        return 0;
}

static int parse_permissions(_unused_ CallParser *parser, Call *call, Error *error) {
        const char *text = call->arguments;

        if (*text == '-' || *text == '/')
                call->permissions.how = *text++;

        int r = mode_change_check(text, error);
        if (r >= 0)
                call->permissions.bits = mode_change_apply(text, 0);
        return r;
}

static int parse_mode_change(_unused_ CallParser *parser, Call *call, Error *error) {
        return mode_change_check(call->arguments, error);
}

static int parse_regex(CallParser *parser, Call *call, Error *error) {
        ActionList *list = parser->list;
        regex_t *regex;

        int r = array_reserve(&list->regexes, 1) < 0 ? error_oom(error)
                                                     : regex_new(call->first, &regex, error);
        if (r >= 0)
                call->regex = list->regexes.items[list->regexes.n++] = regex;
        return r;
}

static int parse_expression(CallParser *parser, Call *call, Error *error) {
        const char *text = call->keyword->opcode == TEST_EVAL ? call->second : call->first;

        return parse_inner_expression(parser, text, &call->expression, error);
}

static int parse_owner(_unused_ CallParser *parser, Call *call, Error *error) {
        Opcode opcode = call->keyword->opcode;

        int r = opcode == ACTION_GID ? 0 : parse_id(call->first, false, &call->owner.uid, error);
        if (r < 0 || opcode == ACTION_UID)
                return r;
        return parse_id(opcode == ACTION_GID ? call->first : call->second, true, &call->owner.gid, error);
}

static int parse_alignment(_unused_ CallParser *parser, Call *call, Error *error) {
        return storage_set_alignment(&call->storage, call->first, error);
}

static int parse_group(CallParser *parser, Call *call, Error *error) {
        return storage_set_group(&call->storage, &parser->list->groups, &parser->list->arena, call->first,
                                 error);
}

static int parse_reason(_unused_ CallParser *parser, Call *call, Error *error) {
        const char *reason = call->first ?: "all";
        bool all = strcmp(reason, "all") == 0;

        call->empty.if_excluded = all || strcmp(reason, "excluded") == 0;
        call->empty.if_source = all || strcmp(reason, "source") == 0;
        if (!call->empty.if_excluded && !call->empty.if_source)
                return error_set(error, -EINVAL, "'%s' is none of all, excluded and source", reason);
        return 0;
}

static int parse_xattr(CallParser *parser, Call *call, Error *error) {
        char *text = arena_copy(&parser->list->arena, call->first, strlen(call->first));

        return text ? manifest_parse_xattr(text, &call->xattr, error) : error_oom(error);
}

/* The commas of a symbolic mode make several arguments of it. */
#define MANY UINT8_MAX

/* clang-format off */
const Keyword action_keywords[] = {
        { "exclude",        ACTION_EXCLUDE },
        { "noop",           ACTION_NOOP },
        { "uid",            ACTION_UID,            1, 1,    parse_owner },
        { "gid",            ACTION_GID,            1, 1,    parse_owner },
        { "guid",           ACTION_GUID,           2, 2,    parse_owner },
        { "chmod",          ACTION_CHMOD,          1, MANY, parse_mode_change },
        { "mode",           ACTION_CHMOD,          1, MANY, parse_mode_change },
        { "align",          ACTION_ALIGN,          1, 1,    parse_alignment, S_IFREG },
        { "move",           ACTION_MOVE,           1, 1 },
        { "prune",          ACTION_PRUNE },
        { "empty",          ACTION_EMPTY,          0, 1,    parse_reason, S_IFDIR },
        { "xattrs-exclude", ACTION_XATTRS_EXCLUDE, 1, 1,    parse_regex },
        { "xattrs-include", ACTION_XATTRS_INCLUDE, 1, 1,    parse_regex },
        { "xattrs-add",     ACTION_XATTRS_ADD,     1, 1,    parse_xattr },
        { "fragment",       ACTION_FRAGMENT_GROUP, 1, 1,    parse_group, S_IFREG },

        { "compressed",                ACTION_COMPRESS,     .type = S_IFREG, .choice = CHOICE_YES },
        { "uncompressed",              ACTION_COMPRESS,     .type = S_IFREG, .choice = CHOICE_NO },
        { "fragments",                 ACTION_FRAGMENTS,    .type = S_IFREG, .choice = CHOICE_YES },
        { "no-fragments",              ACTION_FRAGMENTS,    .type = S_IFREG, .choice = CHOICE_NO },
        { "tailend",                   ACTION_TAIL_PACKING, .type = S_IFREG, .choice = CHOICE_YES },
        { "no-tailend",                ACTION_TAIL_PACKING, .type = S_IFREG, .choice = CHOICE_NO },
        { "always-use-fragments",      ACTION_TAIL_PACKING, .type = S_IFREG, .choice = CHOICE_YES },
        { "dont-always-use-fragments", ACTION_TAIL_PACKING, .type = S_IFREG, .choice = CHOICE_NO },
        {},
};

#define NUMERIC(name, opcode, ...) \
        { name,          opcode, 1, 1, parse_comparison, __VA_ARGS__ }, \
        { name "_range", opcode, 2, 2, parse_range,      __VA_ARGS__ }

const Keyword test_keywords[] = {
        NUMERIC("size",       TEST_SIZE),
        NUMERIC("filesize",   TEST_SIZE,      S_IFREG),
        NUMERIC("dirsize",    TEST_SIZE,      S_IFDIR),
        NUMERIC("tailsize",   TEST_TAIL_SIZE, S_IFREG),
        NUMERIC("blocks",     TEST_BLOCKS),
        NUMERIC("fileblocks", TEST_BLOCKS,    S_IFREG),
        NUMERIC("dirblocks",  TEST_BLOCKS,    S_IFDIR),
        NUMERIC("inode",      TEST_INODE),
        NUMERIC("nlink",      TEST_LINKS),
        NUMERIC("uid",        TEST_UID),
        NUMERIC("gid",        TEST_GID),
        NUMERIC("depth",      TEST_DEPTH),
        NUMERIC("dircount",   TEST_ENTRIES,   S_IFDIR, .needs_tree = true),

        { "true",        TEST_TRUE },
        { "false",       TEST_FALSE },
        { "user",        TEST_UID,         1, 1,    parse_owner_name },
        { "group",       TEST_GID,         1, 1,    parse_owner_name },
        { "type",        TEST_TYPE,        1, 1,    parse_type },
        { "name",        TEST_NAME,        1, 1 },
        { "pathname",    TEST_PATH,        1, 1,    parse_path },
        { "subpathname", TEST_PATH_START,  1, 1,    parse_path },
        { "perm",        TEST_PERMISSIONS, 1, MANY, parse_permissions },
        { "file",        TEST_FILE,        1, 1,    parse_regex, .needs_host = true },
        { "exec",        TEST_EXEC,        1, 1,    .needs_host = true },
        { "stat",        TEST_STAT,        1, 1,    parse_expression, .needs_host = true },
        { "readlink",    TEST_READLINK,    1, 1,    parse_expression, .needs_tree = true },
        { "eval",        TEST_EVAL,        2, 2,    parse_expression, .needs_tree = true },
        { "exists",      TEST_EXISTS,      .needs_tree = true },
        { "absolute",    TEST_ABSOLUTE,    .type = S_IFLNK, .needs_tree = true },
        {},
};
/* clang-format on */
