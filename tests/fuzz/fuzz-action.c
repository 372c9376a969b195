/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads each line of the input as an action, and runs all stages on a small tree. There is no socket, so a
 * test that would run a command is an error. */

#include <fnmatch.h>
#include <string.h>

#include "action/stages.h"
#include "base/host-id.h"
#include "fuzz.h"

#define ACTIONS_MAX 32

/* The linker puts these in place of the real ones. No name reaches the host's user database, and no pattern
 * those parts of libc that take exponential time. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(host_id_by_name) __wrap_host_id_by_name;
__typeof__(regex_new) __wrap_regex_new, __real_regex_new;
__typeof__(fnmatch) __wrap_fnmatch, __real_fnmatch;

bool __wrap_host_id_by_name(const char *name, _unused_ bool is_group, uint32_t *ret) {
        *ret = 0;
        return strcmp(name, "root") == 0;
}

int __wrap_regex_new(const char *pattern, regex_t **ret, Error *error) {
        return __real_regex_new(strpbrk(pattern, "{*+\\") || strlen(pattern) > 32 ? "." : pattern, ret,
                                error);
}

int __wrap_fnmatch(const char *pattern, const char *text, int flags) {
        return __real_fnmatch(pattern, text, flags & ~FNM_EXTMATCH);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Each directory is in the one before it, and holds a file and links: a good one, a loop, and one upwards.
 */
static int scan(ActionRun *run, Tree *tree, Node *directory, unsigned depth, Error *error) {
        static const struct {
                const char *name, *target;
                mode_t type;
        } entries[] = {
                { "a", NULL, S_IFREG }, { "b", "a", S_IFLNK },  { "c", "c", S_IFLNK },
                { "u", "..", S_IFLNK }, { "d", NULL, S_IFDIR },
        };
        int r = 0;

        for (size_t i = 0; r >= 0 && depth > 0 && i < ELEMENTSOF(entries); i++) {
                const struct stat status = { .st_mode = entries[i].type | 0644, .st_nlink = 1 };
                Inode *inode = tree_new_inode(tree, status.st_mode);
                Node *node;

                fuzz_require(inode && tree_add(tree, directory, entries[i].name, inode, &node, NULL) >= 0);
                fuzz_require(!entries[i].target ||
                             tree_set_target(tree, inode, entries[i].target, NULL) >= 0);
                node_remove(node);

                r = actions_on_scanned(run, node, &status, "host", error);
                if (r == 0)
                        node->inode = inode;
                if (r == 0 && S_ISDIR(inode->mode))
                        r = scan(run, tree, node, depth - 1, error);
        }
        return MIN(r, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = strndup((const char *) data, size);
        _cleanup_(report_freep) Report *report = NULL;
        _cleanup_(tree_freep) Tree *tree = NULL;
        _cleanup_(action_run_freep) ActionRun *run = NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        char *lines[ACTIONS_MAX];
        ActionSettings settings = { lines, .socket_fd = -EBADF, .block_size = 4096 };

        fuzz_require(text && report_new(false, &report) >= 0 && tree_new(&tree) >= 0);
        for (char *rest = text; rest && *rest && settings.n_texts < ACTIONS_MAX;)
                lines[settings.n_texts++] = strsep(&rest, "\n");

        int r = action_run_new(&settings, tree, report, &run, &error)
                        ?: scan(run, tree, tree_root(tree), 3, &error)
                        ?: actions_change_scanned(run, &error)
                        ?: actions_change_tree(run, &error)
                        ?: actions_add_xattrs(run, &error) ?: tree_finish(tree, report, &error);
        fuzz_require(r == 0 ? error.code == 0 : error.code == r && error.message);
        return 0;
}
