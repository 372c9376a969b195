/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "base/parse.h"
#include "base/replacement.h"
#include "compat/effort.h"
#include "compat/pack/packing.h"
#include "compat/pack/pseudo.h"

const FrontendFlag packing_flags[] = {
        { "-comp", "NAME", "compressor" },
        { "-b", "SIZE", "block-size" },
        { "-Xcompression-level", "N", "level" },
        { "-Xpreset", "N", "level" },
        { "-Xe -Xextreme", NULL, "extreme" },
        { "-Xlc", "N", "lc" },
        { "-Xlp", "N", "lp" },
        { "-Xpb", "N", "pb" },
        { "-Xbcj", "ARCH,...", "bcj" },
        { "-Xwindow-size", "BITS", "window-bits" },
        { "-Xdict-size", "SIZE|PERCENT%" },
        { "-Xalgorithm", "NAME" },
        { "-Xhc" },
        { "-no-compression" },
        { "-noI -noInodeCompression" },
        { "-noId -noIdTableCompression" },
        { "-noD -noDataCompression" },
        { "-noF -noFragmentCompression" },
        { "-noX -noXattrCompression" },

        { "-no-fragments", NULL, "no-fragments" },
        { "-no-duplicates", NULL, "no-dedup" },
        { "-nopad", NULL, "no-pad" },
        { "-tailends -always-use-fragments" },
        { "-no-tailends" },
        { "-exports" },
        { "-no-exports" },
        { "-offset -o", "SIZE" },

        { "-no-xattrs", NULL, "no-xattrs" },
        { "-xattrs", NULL, "no-xattrs", "no" },
        { "-all-root -root-owned" },
        { "-force-uid", "USER" },
        { "-force-gid", "GROUP" },
        { "-root-uid", "USER" },
        { "-root-gid", "GROUP" },
        { "-root-mode", "OCTAL" },
        { "-root-time", "EPOCH" },
        { "-all-time -inode-time", "EPOCH", "mtime" },
        { "-mkfs-time -fstime", "EPOCH", "image-time" },
        { "-p", "DEFINITION" },
        { "-pf", "FILE" },
        { "-ef", "FILE" },
        { "-ignore-zeros", NULL, "ignore-zeros" },

        { "-processors", "N", "jobs" },
        { "-quiet" },
        { "-no-progress" },
        { "-help -h" },
        { "-version" },

        /* These ask for what is so anyway, or tune what the daemon tunes itself. */
        { "-reproducible -not-reproducible -exit-on-error -no-recovery -numeric-owner" },
        { "-info -progress -single-reader -mem-default" },
        { "-mem -mem-percent -small-readers -block-readers -throttle -limit -recovery-path", "VALUE" },
        {},
};

static int choose_encoding(Command *command, bool from_tar, Error *error) {
        static const char *const parts[][2] = {
                { "-noI", "inodes,ids" }, { "-noId", "ids" },   { "-noD", "data" },
                { "-noF", "fragments" },  { "-noX", "xattrs" },
        };
        const char *dictionary = command_flag(command, "-Xdict-size"),
                   *algorithm = command_flag(command, "-Xalgorithm");
        Options *options = &command->options;

        options->exportable = frontend_switch(command, "-exports", "-no-exports", !from_tar);
        options->no_tail_packing = !frontend_switch(command, "-tailends", "-no-tailends", from_tar);

        int r = options->compressor ? 0 : options_set(options, "compressor", "gzip", error);
        if (r >= 0 && dictionary)
                r = frontend_set_dictionary(command, dictionary, error);
        if (r >= 0 && algorithm)
                r = frontend_set_lzo_algorithm(command, algorithm, error);
        if (r >= 0 && command_flag(command, "-Xhc")) {
                if (strcmp(options->compressor, "lz4") != 0)
                        return error_set(error, -EINVAL, "-Xhc needs -comp lz4");
                if (options->level == OPTION_UNSET)
                        r = options_set(options, "level", LZ4_LEVEL_OF_HC, error);
        }

        for (size_t i = 0; i < ELEMENTSOF(parts) && r >= 0; i++)
                if (command_flag(command, parts[i][0]) || command_flag(command, "-no-compression"))
                        r = frontend_add_word(command, "uncompressed", parts[i][1], error);
        return r < 0 ? r : effort_match_original(&command->options, error);
}

/* Takes a number or a name from the host. Leaves `id` alone if the flag was not given. */
static int read_id(const Command *command, const char *flag, int64_t *id, Error *error) {
        const char *text = command_flag(command, flag);
        bool is_user = strstr(flag, "uid");
        int64_t number;

        if (!text)
                return 0;
        if (parse_integer(text, &number, NULL) < 0) {
                const struct passwd *user = is_user ? getpwnam(text) : NULL;
                const struct group *group = is_user ? NULL : getgrnam(text);

                number = user ? (int64_t) user->pw_uid : group ? (int64_t) group->gr_gid : -1;
        }
        if (number < 0 || number >= UINT32_MAX)
                return error_set(error, -EINVAL, "%s: '%s' is no %s", flag, text,
                                 is_user ? "user" : "group");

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

static int choose_owners(Command *command, Error *error) {
        Options *options = &command->options;

        options->all_root = command_flag(command, "-all-root");
        return read_forced_id(command, "-force-uid", &options->uid, error)
                       ?: read_forced_id(command, "-force-gid", &options->gid, error);
}

static int describe_root(Command *command, const HostSources *sources, Error *error) {
        const char *octal = command_flag(command, "-root-mode"), *time = command_flag(command, "-root-time");
        int64_t uid = sources->root.st_uid, gid = sources->root.st_gid,
                mtime = CLAMP((int64_t) sources->root.st_mtime, 0, UINT32_MAX);
        unsigned long mode = octal ? strtoul(octal, NULL, 8) : sources->root.st_mode & 07777;
        char line[128];

        if (!HAS_FLAG(command, "-root-mode", "-root-time", "-root-uid", "-root-gid") &&
            command->options.members.n == 0)
                return 0;
        if (octal && (!*octal || octal[strspn(octal, "01234567")] || mode > 07777))
                return error_set(error, -EINVAL, "-root-mode: '%s' is not an octal mode", octal);

        int r = read_id(command, "-root-uid", &uid, error) ?: read_id(command, "-root-gid", &gid, error);
        if (r >= 0 && time)
                r = parse_integer(time, &mtime, error);
        if (r < 0)
                return r;

        snprintf(line, sizeof(line), "/ M %" PRIi64 " %lo %" PRIi64 " %" PRIi64, mtime, mode, uid, gid);
        return frontend_add_text(command, "manifest", "the root's attributes", line, error);
}

static int stream_to_file(Command *command, const char *input, const char *output, int fd, Error *error) {
        _cleanup_(session_done) Session session = {};

        int r = session_begin_request(&session, command, JOB_PACK, input, error);
        if (r >= 0)
                r = sqfsd_request_set_output_fd(session.request, fd, output, error);
        return r < 0 ? r : session_run_request(&session, command, error);
}

static int publish(Command *command, Replacement *replacement, Error *error) {
        _cleanup_(report_freep) Report *report = NULL;

        int r = report_new(false, &report);
        if (r < 0)
                return error_set_errno(error, r, "cannot write %s", replacement->settings.display_name);

        r = replacement_publish(replacement, report, error);
        for (size_t i = 0; i < report->warnings.n; i++) {
                const Warning *warning = &report->warnings.items[i];
                command_warn(command, warning->kind, warning->summary, warning->example, warning->count);
        }
        return MIN(r, 0);
}

/* A job has no option for an offset, but it starts a stream at the descriptor's position. So the file is
 * made and published here, and the job only fills it. */
static int
pack_at_offset(Command *command, const char *input, const char *output, int64_t offset, Error *error) {
        _cleanup_(host_entry_done) HostEntry entry = HOST_ENTRY_NONE;
        _cleanup_(replacement_done) Replacement replacement = REPLACEMENT_NONE;
        struct stat old;

        bool exists = stat(output, &old) == 0;
        if (exists && !S_ISREG(old.st_mode))
                return frontend_unsupported(error, "-offset into anything but a regular file");

        int r = host_entry_from_path(output, &entry);
        if (r < 0)
                return error_set_errno(error, r, "cannot create %s", output);

        r = options_inherit(&command->options, JOB_PACK, error);
        if (r < 0)
                return r;

        const ReplacementSettings settings = { &entry, output, command->options.umask };
        r = replacement_create(&replacement, &settings, exists ? &old : NULL, error);
        if (r < 0)
                return r;
        if (lseek(replacement.fd, offset, SEEK_SET) < 0)
                return error_set_errno(error, -errno, "cannot write %s", output);

        r = stream_to_file(command, input, output, replacement.fd, error);
        return r < 0 ? r : publish(command, &replacement, error);
}

int packing_run(
        Command *command, const HostSources *sources, const char *input, const char *output, Error *error) {
        _cleanup_(session_done) Session session = {};
        int64_t offset;

        command->options.manifest_yields = true;

        int r = parse_size(command_flag(command, "-offset") ?: "0", &offset, error);
        if (r >= 0)
                r = choose_encoding(command, sources->list.n == 0, error);
        if (r >= 0)
                r = choose_owners(command, error);
        if (r >= 0)
                r = describe_root(command, sources, error);
        if (r >= 0)
                r = pseudo_add_files(command, error);
        if (r < 0)
                return r;

        if (offset > 0)
                return pack_at_offset(command, input, output, offset, error);
        return session_run_job(&session, command, JOB_PACK, input, output, error);
}
