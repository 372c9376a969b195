/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/host-id.h"
#include "base/mode.h"
#include "base/parse.h"
#include "compat/pack/attributes.h"

/* Takes a number or a name from the host. Leaves `id` alone if the flag was not given. */
static int read_id(const Command *command, const char *flag, int64_t *id, Error *error) {
        const char *text = command_flag(command, flag);
        bool is_group = strstr(flag, "gid");
        int64_t number;
        uint32_t named;

        if (!text)
                return 0;
        if (parse_integer(text, &number, NULL) < 0)
                number = host_id_by_name(text, is_group, &named) ? (int64_t) named : -1;
        if (number < 0 || number >= UINT32_MAX)
                return error_set(error, -EINVAL, "%s: '%s' is no %s", flag, text,
                                 is_group ? "group" : "user");

        *id = number;
        return 0;
}

/* A later -all-root overrides the flag, but does not excuse a wrong value. */
static int read_forced_id(const Command *command, const char *flag, int64_t *id, Error *error) {
        int r = read_id(command, flag, id, error);

        if (frontend_switch(command, "-all-root", flag, false))
                *id = OPTION_UNSET;
        return r;
}

/* A flag for the default is one for the root too, and the last of the two counts there. */
static int read_root_id(
        const Command *command, const char *root_flag, const char *default_flag, int64_t *id, Error *error) {
        int r = read_id(command, root_flag, id, error);

        return r < 0 || frontend_switch(command, root_flag, default_flag, true)
                       ? r
                       : read_id(command, default_flag, id, error);
}

static int choose_owners(Command *command, Error *error) {
        Options *options = &command->options;

        options->all_root = command_flag(command, "-all-root");
        options->defaults.uid = getuid();
        options->defaults.gid = getgid();

        return read_forced_id(command, "-force-uid", &options->uid, error)
                       ?: read_forced_id(command, "-force-gid", &options->gid, error)
                       ?: read_id(command, "-default-uid", &options->defaults.uid, error)
                       ?: read_id(command, "-default-gid", &options->defaults.gid, error)
                       ?: read_root_id(command, "-root-uid", "-default-uid", &options->root.uid, error)
                       ?: read_root_id(command, "-root-gid", "-default-gid", &options->root.gid, error);
}

static int check_modes(const Command *command, Error *error) {
        static const char *const flags[] = { "-root-mode", "-default-mode", "-force-file-mode",
                                             "-force-dir-mode" };

        for (size_t i = 0; i < ELEMENTSOF(flags); i++) {
                const char *mode = command_flag(command, flags[i]);

                if (mode && mode_change_check(mode, error) < 0)
                        return error_prefix(error, -EINVAL, "%s", flags[i]);
        }
        return 0;
}

/* A root that no source describes starts as 0777. */
static int choose_root_mode(Command *command, const HostSources *sources, Error *error) {
        const char *change = command_flag(
                command, frontend_switch(command, "-root-mode", "-default-mode", true) ? "-root-mode"
                                                                                       : "-default-mode");

        /* To the original, the flag for all directories replaces that for the root. */
        if (command_flag(command, "-force-dir-mode"))
                change = NULL;
        if (!change && (sources->has_root || (sources->from_tar && !command->options.skip_tar_root)))
                return 0;
        return frontend_set(command, error, "root-mode", "%s%s", sources->has_root ? "" : "777,",
                            change ?: "");
}

/* The name is taken as it stands, where to a job blanks, quotes and backslashes are special. */
static int add_xattr(Command *command, const char *definition, Error *error) {
        _cleanup_free_ char *name = calloc(strlen(definition) + 1, strlen("\\000"));
        const char *c = definition;

        if (!name)
                return error_oom(error);
        for (char *end = name; *c && *c != '='; c++)
                end += sprintf(end, strchr("\\\" \t", *c) ? "\\%03o" : "%c", (uint8_t) *c);
        if (!c[0] || !c[1])
                return error_set(error, -EINVAL, "-xattrs-add: '%s' is not NAME=VALUE", definition);
        return frontend_set(command, error, "xattrs-add", "%s%s", name, c);
}

static int choose_xattrs(Command *command, Error *error) {
        static const char *const flags[] = { "-xattrs-exclude", "-xattrs-include", "-xattrs-add" };
        const char *definition;
        int r = 0;

        /* Each of these undoes an earlier -no-xattrs. */
        for (size_t i = 0; i < ELEMENTSOF(flags); i++) {
                if (!command_flag(command, flags[i]))
                        continue;
                if (frontend_switch(command, "-no-xattrs", flags[i], false))
                        return error_set(error, -EINVAL, "-no-xattrs cannot follow %s", flags[i]);
                command->options.no_xattrs = false;
        }

        for (size_t cursor = 0;
             r >= 0 && (definition = frontend_next_value(command, "-xattrs-add", &cursor));)
                r = add_xattr(command, definition, error);
        return r;
}

int attributes_choose(Command *command, const HostSources *sources, Error *error) {
        int r = choose_owners(command, error);
        if (r >= 0)
                r = check_modes(command, error);
        if (r >= 0)
                r = choose_root_mode(command, sources, error);
        return r < 0 ? r : choose_xattrs(command, error);
}
