/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/date.h"
#include "compat/pack/times.h"

typedef struct ChosenTime {
        int64_t seconds; /* or OPTION_UNSET */
        bool newest;     /* the word "inode" */
} ChosenTime;

/* `ret` starts with what the shorthands for reproducible images ask for, and the flag must agree with that.
 */
static int read_time(const Command *command, const char *flag, ChosenTime *ret, Error *error) {
        int64_t required = ret->seconds;
        const char *text;

        for (size_t cursor = 0; (text = frontend_next_value(command, flag, &cursor));) {
                bool newest = strcmp(text, "inode") == 0;

                int r = newest ? 0 : date_parse(text, &ret->seconds, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", flag);
                ret->newest = ret->newest || newest;
        }

        if ((ret->newest && ret->seconds != OPTION_UNSET) ||
            (required != OPTION_UNSET && ret->seconds != required))
                return error_set(error, -EINVAL, "the flags ask for two different times as %s", flag);
        return 0;
}

static int choose_newest(Command *command, bool implicit, bool untimed, bool root, bool all, Error *error) {
        int r = implicit ? frontend_add_word(command, "newest-time", "implicit", error) : 0;
        if (r >= 0 && untimed)
                r = frontend_add_word(command, "newest-time", "untimed", error);
        if (r >= 0 && root)
                r = frontend_add_word(command, "newest-time", "root", error);
        return r >= 0 && all ? frontend_add_word(command, "newest-time", "all", error) : r;
}

int times_choose(Command *command, const HostSources *sources, Error *error) {
        const char *both = command_flag(command, "-repro-time");
        ChosenTime inodes = { OPTION_UNSET }, root = { OPTION_UNSET };
        Options *options = &command->options;

        int r = both ? date_parse(both, &inodes.seconds, error) : 0;
        if (r < 0)
                return error_prefix(error, r, "-repro-time");

        ChosenTime image = { inodes.seconds, command_flag(command, "-repro") };
        r = read_time(command, "-mkfs-time", &image, error)
                    ?: read_time(command, "-inode-time", &inodes, error)
                    ?: read_time(command, "-root-time", &root, error);
        if (r < 0)
                return r;

        options->image_time = image.seconds;
        options->root.time = root.seconds;

        /* Whatever the original's help says, -repro-time only clamps. */
        if (both && !command_flag(command, "-inode-time"))
                options->source_date_epoch = inodes.seconds;
        else
                options->mtime = inodes.seconds;

        /* The original clamps the clock's time too, unless it never reads the clock. */
        if (options->source_date_epoch != OPTION_UNSET && !image.newest && !inodes.newest && !root.newest) {
                options->defaults.time = options->source_date_epoch;
                return 0;
        }
        return choose_newest(command, !sources->has_root, HAS_FLAG(command, "-p", "-pf", "-pd"), root.newest,
                             inodes.newest, error);
}
