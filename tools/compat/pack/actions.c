/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "action/action.h"
#include "compat/pack/actions.h"
#include "tree/manifest-line.h"

/* In the order of ActionLog, first with text and then with a file. */
const FrontendFlag action_flags[] = {
        { "-action -a", "ACTION@TESTS" },
        { "-false-action -fa", "ACTION@TESTS" },
        { "-true-action -ta", "ACTION@TESTS" },
        { "-log-action -va", "ACTION@TESTS" },
        { "-action-file -af", "FILE" },
        { "-false-action-file -faf", "FILE" },
        { "-true-action-file -taf", "FILE" },
        { "-log-action-file -vaf", "FILE" },
        {},
};

#define N_LOG_MODES 4

/* The job parses it again, but could not say where a mistake was typed. */
static int add_action(Command *command, ActionList *list, const char *text, ActionLog log, Error *error) {
        return action_list_add(list, text, log, error)
                       ?: frontend_set(command, error, "action", "%s%s", action_log_prefix(log), text);
}

static int add_file(Command *command, ActionList *list, const char *path, ActionLog log, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        _cleanup_array_ Buffer joined = {};
        char *line;
        int r;

        while ((r = text_file_next(&file, &line, error)) > 0) {
                unsigned number = file.line;

                r = manifest_line_join(&file, line, &joined, error);
                if (r < 0)
                        return r;

                const char *text = (char *) joined.items;
                if (strchr("#", text[strspn(text, " \t")]))
                        continue;

                r = add_action(command, list, text, log, error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", path, number);
        }
        return r;
}

static int add_flag(Command *command, ActionList *list, const GivenFlag *given, Error *error) {
        size_t length = strlen(given->name);

        for (unsigned i = 0; action_flags[i].spellings; i++) {
                const char *spellings = action_flags[i].spellings;

                if (strcspn(spellings, " ") != length || strncmp(spellings, given->name, length) != 0)
                        continue;
                if (i >= N_LOG_MODES)
                        return add_file(command, list, given->value, i - N_LOG_MODES, error);

                int r = add_action(command, list, given->value, i, error);
                return r < 0 ? error_prefix(error, r, "%s '%.60s'", given->name, given->value) : 0;
        }
        return 0;
}

int actions_add(Command *command, Error *error) {
        _cleanup_(action_list_done) ActionList list = {};
        int r = 0;

        for (size_t i = 0; r >= 0 && i < command->given.n; i++)
                r = add_flag(command, &list, &command->given.items[i], error);
        if (r < 0 || list.actions.n == 0)
                return r;
        if (command_flag(command, "-tar"))
                return error_set(error, -EINVAL, "actions cannot be used with -tar");
        return 0;
}
