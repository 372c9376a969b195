/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Evaluates an action's expression on one entry. Each function returns true, false or an error. The log has
 * the form that mksquashfs gives it, such as "/etc=prune@(type(d)=True&&!name(e*)=True)". */

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "action/run.h"

#define MATCH_FLAGS (FNM_PATHNAME | FNM_EXTMATCH)

/* As in Linux. */
#define SYMLINKS_MAX 40

typedef struct Evaluation {
        ActionRun *run;
        FILE *log; /* or NULL */

        Node *node;
        const NodeFacts *facts;
        EntryStatus status;
} Evaluation;

_printf_(2, 3) static void trace(const Evaluation *evaluation, const char *format, ...) {
        va_list arguments;

        if (!evaluation->log)
                return;

        va_start(arguments, format);
        vfprintf(evaluation->log, format, arguments);
        va_end(arguments);
}

static void trace_call(const Evaluation *evaluation, const Call *call) {
        trace(evaluation, "%s", call->keyword->name);
        if (call->arguments)
                trace(evaluation, "(%s)", call->arguments);
}

/* Tests see the owner and mode that earlier actions and the pseudo files have left. */
static void look_at(Evaluation *evaluation, Node *node, const NodeFacts *facts) {
        const Inode *inode = node->inode;

        evaluation->node = node;
        evaluation->facts = facts;
        evaluation->status = facts->status;
        if (!inode)
                return;

        evaluation->status.mode = inode->mode;
        evaluation->status.uid = inode->uid;
        evaluation->status.gid = inode->gid;
        if (S_ISREG(inode->mode))
                evaluation->status.size = inode->file.size;
}

static Node *follow_link(const Tree *tree, Node *node, unsigned *n_links);

/* NULL if the path leads nowhere, or out of the image. */
static Node *follow_path(const Tree *tree, Node *node, const char *path, unsigned *n_links) {
        char name[LIMIT_NAME + 1];

        for (size_t length; node && *(path += strspn(path, "/")); path += length) {
                length = strcspn(path, "/");
                if (length > LIMIT_NAME || !S_ISDIR(node->inode->mode))
                        return NULL;

                *(char *) mempcpy(name, path, length) = 0;
                if (strcmp(name, "..") == 0)
                        node = node->parent;
                else if (strcmp(name, ".") != 0)
                        node = follow_link(tree, tree_child(tree, node, name), n_links);
        }
        return node;
}

/* An absolute link counts as leaving the image, which may be mounted anywhere. */
static Node *follow_link(const Tree *tree, Node *node, unsigned *n_links) {
        if (!node || !S_ISLNK(node->inode->mode))
                return node;
        if (*node->inode->target == '/' || ++*n_links > SYMLINKS_MAX)
                return NULL;
        return follow_path(tree, node->parent, node->inode->target, n_links);
}

/* The path of eval() starts at the entry itself, so from a file it must first go up. */
static Node *follow_from(const Tree *tree, Node *node, const char *path) {
        if (*path == '/')
                node = tree_root(tree);
        else if (strcspn(path, "/") == 2 && strncmp(path, "..", 2) == 0) {
                node = node->parent;
                path += 2;
        }
        return follow_path(tree, node, path, &(unsigned){ 0 });
}

static uint64_t measure(const Evaluation *evaluation, Opcode opcode) {
        const EntryStatus *status = &evaluation->status;
        const Node *node = evaluation->node;
        uint64_t n = 0;

        switch (opcode) {
        case TEST_SIZE:
                return status->size;
        case TEST_TAIL_SIZE:
                return status->size % evaluation->run->settings.block_size;
        case TEST_BLOCKS:
                return status->blocks;
        case TEST_INODE:
                return status->number;
        case TEST_LINKS:
                return status->n_links;
        case TEST_UID:
                return status->uid;
        case TEST_GID:
                return status->gid;
        case TEST_DEPTH:
                for (; node->parent; node = node->parent)
                        n++;
                return n;
        case TEST_ENTRIES:
                return evaluation->facts->n_entries;
        default:
                return status->mode & S_IFMT;
        }
}

static bool test_permissions(const Call *call, uint32_t mode) {
        uint32_t bits = call->permissions.bits;

        if (call->permissions.how == '/')
                return bits == 0 || (mode & bits) != 0;
        return (mode & (call->permissions.how == '-' ? bits : ALLPERMS)) == bits;
}

/* Cuts the path after as many names as the pattern has. */
static void shorten_path(char *path, const char *pattern) {
        char *end = path;

        for (; *end && *(pattern += strspn(pattern, "/")); pattern += strcspn(pattern, "/"))
                end = strchrnul(end + 1, '/');
        if (end > path)
                *end = 0;
}

#define ASK(run, error, ...)                                                                               \
        channel_ask((run)->settings.socket_fd, (const char *const[]){ __VA_ARGS__, NULL }, &(run)->answer, \
                    (run)->report, error)

static int test_by_program(const Evaluation *evaluation, const Call *call, const char *path, Error *error) {
        const char *host_path = evaluation->facts->host_path ?: "";
        bool is_exec = call->keyword->opcode == TEST_EXEC;
        ActionRun *run = evaluation->run;

        int r = is_exec ? ASK(run, error, "exec", call->first, evaluation->node->name, path, host_path)
                        : ASK(run, error, "file", host_path);
        if (r < 0)
                return r;
        if (run->answer.n == 0)
                return error_set(error, -EIO, "an action cannot run %s for %s",
                                 is_exec ? "/bin/sh" : "file(1)", path);

        const char *answer = (char *) run->answer.items;
        return is_exec ? *answer == 'y' : regex_matches(call->regex, answer);
}

static int test_by_path(const Evaluation *evaluation, const Call *call, Error *error) {
        _cleanup_free_ char *path = node_path(evaluation->node);
        if (!path)
                return error_oom(error);

        if (call->keyword->needs_host)
                return test_by_program(evaluation, call, path, error);
        if (call->keyword->opcode == TEST_PATH_START)
                shorten_path(path, call->first);
        return fnmatch(call->first, path, MATCH_FLAGS) == 0;
}

static int run_test(const Evaluation *evaluation, const Call *call, Error *error) {
        const Keyword *keyword = call->keyword;
        Node *node = evaluation->node;

        if (keyword->type != 0 && keyword->type != (evaluation->status.mode & S_IFMT))
                return false;

        switch (keyword->opcode) {
        case TEST_TRUE:
        case TEST_FALSE:
                return keyword->opcode == TEST_TRUE;
        case TEST_NAME:
                return fnmatch(call->first, node->name, MATCH_FLAGS) == 0;
        case TEST_PERMISSIONS:
                return test_permissions(call, evaluation->status.mode);
        case TEST_EXISTS:
                return follow_link(evaluation->run->tree, node, &(unsigned){ 0 }) != NULL;
        case TEST_ABSOLUTE:
                return S_ISLNK(node->inode->mode) && *node->inode->target == '/';
        case TEST_PATH:
        case TEST_PATH_START:
        case TEST_FILE:
        case TEST_EXEC:
                return test_by_path(evaluation, call, error);
        default: {
                int64_t number = MIN(measure(evaluation, keyword->opcode), (uint64_t) INT64_MAX);

                return number >= call->range.least && number <= call->range.most;
        }
        }
}

/* Gives a link the status of what it leads to on the host. It keeps its name. */
static int look_through_link(Evaluation *evaluation, Error *error) {
        const char *host_path = evaluation->facts->host_path;
        ActionRun *run = evaluation->run;

        evaluation->status = evaluation->facts->status;
        if (!host_path || !S_ISLNK(evaluation->status.mode))
                return host_path != NULL;

        int r = ASK(run, error, "stat", host_path);
        if (r < 0 || run->answer.n != sizeof(EntryStatus))
                return r;

        memcpy(&evaluation->status, run->answer.items, sizeof(EntryStatus));
        return true;
}

/* Turns to the entry that the call's own expression is about. Returns whether there is one. */
static int look_elsewhere(Evaluation *evaluation, const Call *call, Error *error) {
        const Tree *tree = evaluation->run->tree;
        Node *node = evaluation->node;

        if (call->keyword->opcode == TEST_STAT)
                return look_through_link(evaluation, error);

        if (call->keyword->opcode == TEST_READLINK)
                node = S_ISLNK(node->inode->mode) ? follow_link(tree, node, &(unsigned){ 0 }) : NULL;
        else {
                node = follow_from(tree, node, call->first);

                _cleanup_free_ char *path = node && evaluation->log ? node_path(node) : NULL;
                trace(evaluation, "%s,", path ?: call->first);
        }

        if (node)
                look_at(evaluation, node, node_facts(evaluation->run, node));
        return node != NULL;
}

static int evaluate(const Evaluation *evaluation, const Term *first, Error *error);

static int run_nested_test(Evaluation evaluation, const Call *call, Error *error) {
        trace(&evaluation, "%s(", call->keyword->name);

        int r = look_elsewhere(&evaluation, call, error);
        if (r > 0)
                r = evaluate(&evaluation, call->expression, error);
        else
                trace(&evaluation, "=False");

        trace(&evaluation, ")");
        return r;
}

static int evaluate_test(const Evaluation *evaluation, const Call *call, Error *error) {
        int r;

        if (call->keyword->opcode >= TEST_STAT)
                r = run_nested_test(*evaluation, call, error);
        else {
                trace_call(evaluation, call);
                r = run_test(evaluation, call, error);
        }

        trace(evaluation, "=%s", r > 0 ? "True" : "False");
        return r;
}

static int evaluate_term(const Evaluation *evaluation, const Term *term, Error *error) {
        for (unsigned i = 0; i < term->n_negations; i++)
                trace(evaluation, "!");

        int r = term->test ? evaluate_test(evaluation, term->test, error)
                           : evaluate(evaluation, term->bracketed, error);
        return r < 0 ? r : r != (int) (term->n_negations % 2);
}

static int evaluate(const Evaluation *evaluation, const Term *first, Error *error) {
        for (const Term *term = first->next; term; term = term->next)
                trace(evaluation, "(");

        int r = evaluate_term(evaluation, first, error);
        for (const Term *term = first->next; r >= 0 && term; term = term->next) {
                if (r != term->is_or) {
                        trace(evaluation, "%s", term->is_or ? "||" : "&&");
                        r = evaluate_term(evaluation, term, error);
                }
                trace(evaluation, ")");
        }
        return r;
}

static int evaluate_and_log(Evaluation *evaluation, const Action *action, Error *error) {
        _cleanup_free_ char *path = node_path(evaluation->node), *line = NULL;
        size_t size;

        evaluation->log = path ? open_memstream(&line, &size) : NULL;
        if (!evaluation->log)
                return error_oom(error);

        trace(evaluation, "%s=", path);
        trace_call(evaluation, action->call);
        trace(evaluation, "@");

        int r = evaluate(evaluation, action->expression, error);
        if (fclose(evaluation->log) != 0 || !line)
                return error_oom(error);
        if (r < 0 || !(action->log & (r ? LOG_IF_TRUE : LOG_IF_FALSE)))
                return r;
        return ASK(evaluation->run, error, "log", line) ?: r;
}

int action_matches(ActionRun *run, const Action *action, Node *node, const NodeFacts *facts, Error *error) {
        const Keyword *keyword = action->call->keyword;
        Evaluation evaluation = { run };

        int r = report_check_canceled(run->report, error);
        if (r < 0)
                return r;

        look_at(&evaluation, node, facts);
        if (keyword->type != 0 && keyword->type != (evaluation.status.mode & S_IFMT))
                return false;
        if (S_ISLNK(evaluation.status.mode) &&
            (keyword->opcode == ACTION_CHMOD || keyword->opcode == ACTION_NOOP))
                return false;

        return action->log ? evaluate_and_log(&evaluation, action, error)
                           : evaluate(&evaluation, action->expression, error);
}
