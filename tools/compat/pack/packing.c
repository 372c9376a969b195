/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <sys/stat.h>

#include "base/replacement.h"
#include "compat/pack/action-server.h"
#include "compat/pack/append.h"
#include "compat/pack/attributes.h"
#include "compat/pack/encoding.h"
#include "compat/pack/info.h"
#include "compat/pack/packing.h"
#include "compat/pack/pseudo.h"
#include "compat/pack/summary.h"
#include "compat/pack/times.h"

const FrontendFlag packing_flags[] = {
        { "-comp", "NAME", "compressor" },
        { "-b", "SIZE" },
        { "-Xcompression-level", "N", "level" },
        { "-Xpreset", "N", "level" },
        { "-Xe -Xextreme", NULL, "extreme" },
        { "-Xlc", "N", "lc" },
        { "-Xlp", "N", "lp" },
        { "-Xpb", "N", "pb" },
        { "-Xbcj", "ARCH,...", "bcj" },
        { "-Xwindow-size", "BITS", "window-bits" },
        { "-Xstrategy", "NAME,...", "strategies" },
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
        { "-no-sparse", NULL, "no-sparse" },
        { "-no-hardlinks", NULL, "no-hard-links" },
        { "-nopad", NULL, "no-pad" },
        { "-tailends -always-use-fragments" },
        { "-no-tailends" },
        { "-exports" },
        { "-no-exports" },
        { "-offset -o", "SIZE" },

        { "-all-root -root-owned" },
        { "-force-uid", "USER" },
        { "-force-gid", "GROUP" },
        { "-root-uid", "USER" },
        { "-root-gid", "GROUP" },
        { "-default-uid", "USER" },
        { "-default-gid", "GROUP" },
        { "-uid-gid-offset", "N", "id-offset" },
        { "-root-mode", "MODE" },
        { "-default-mode", "MODE", "default-mode" },
        { "-force-file-mode", "MODE", "file-mode" },
        { "-force-dir-mode", "MODE", "directory-mode" },

        { "-mkfs-time -fstime", "TIME" },
        { "-inode-time -all-time", "TIME" },
        { "-root-time", "TIME" },
        { "-repro" },
        { "-repro-time", "TIME" },

        { "-no-xattrs", NULL, "no-xattrs" },
        { "-xattrs", NULL, "no-xattrs", "no" },
        { "-xattrs-exclude", "REGEX", "xattrs-exclude-regex" },
        { "-xattrs-include", "REGEX", "xattrs-include-regex" },
        { "-xattrs-add", "NAME=VALUE" },

        { "-ef", "FILE" },
        { "-regex" },
        { "-ignore-zeros", NULL, "ignore-zeros" },

        { "-processors", "N", "jobs" },
        { "-exit-on-error" },
        { "-quiet" },
        { "-no-progress" },
        { "-progress" },
        { "-percentage" },
        { "-info" },
        { "-info-file", "FILE" },
        { "-mem-default" },
        { "-help -h" },
        { "-version" },

        /* These ask for what is so anyway, or tune what the daemon tunes itself. */
        { "-reproducible -not-reproducible -no-recovery -numeric-owner -single-reader" },
        { "-recovery-path", "DIR" },
        { "-mem", "SIZE" },
        { "-mem-percent", "PERCENT" },
        { "-throttle", "PERCENT" },
        { "-limit", "PERCENT" },
        { "-overcommit", "PERCENT" },
        { "-small-readers -block-readers -read-queue -write-queue -fragment-queue", "N" },
        {},
};

int packing_print_default_memory(void) {
        printf("%" PRIu64 "\n", (uint64_t) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4 / MIB(1));
        return 0;
}

static int stream_to_file(
        Session *session, Command *command, const char *input, const char *output, int fd, Error *error) {
        int r = session_begin_request(session, command, JOB_PACK, input, error);
        if (r >= 0)
                r = sqfsd_request_set_output_fd(session->request, fd, output, error);
        return r < 0 ? r : session_run_request(session, command, error);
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
static int pack_at_offset(Session *session,
                          Command *command,
                          const char *input,
                          const char *output,
                          int64_t offset,
                          Error *error) {
        _cleanup_(host_entry_done) HostEntry entry = HOST_ENTRY_NONE;
        _cleanup_(replacement_done) Replacement replacement = REPLACEMENT_NONE;
        struct stat old;

        bool exists = stat(output, &old) == 0;
        if (exists && !S_ISREG(old.st_mode))
                return frontend_unsupported(error, "-offset into anything but a regular file");

        int r = host_entry_from_path(output, &entry);
        if (r < 0)
                return error_set_errno(error, r, "cannot create %s", output);

        const ReplacementSettings settings = { &entry, output, command->options.umask };
        r = replacement_create(&replacement, &settings, exists ? &old : NULL, error);
        if (r < 0)
                return r;
        if (lseek(replacement.fd, offset, SEEK_SET) < 0)
                return error_set_errno(error, -errno, "cannot write %s", output);

        r = stream_to_file(session, command, input, output, replacement.fd, error);
        return r < 0 ? r : publish(command, &replacement, error);
}

static int choose_options(Command *command, const HostSources *sources, Error *error) {
        Options *options = &command->options;

        options->no_tail_packing = !frontend_switch(command, "-tailends", "-no-tailends", sources->from_tar);
        options->compat_tar = sources->from_tar;
        options->skip_tar_root =
                sources->from_tar && HAS_FLAG(command, "-root-mode", "-root-uid", "-root-gid", "-root-time",
                                              "-default-mode", "-default-uid", "-default-gid");

        int r = options_inherit(options, JOB_PACK, error);
        if (r >= 0)
                r = encoding_choose(command, error);
        if (r >= 0)
                r = attributes_choose(command, sources, error);
        if (r >= 0)
                r = times_choose(command, sources, error);
        return r < 0 ? r : pseudo_add_files(command, !sources->only_pseudo, error);
}

static int print_start(const Command *command, const char *output, Error *error) {
        if (command->options.append_to.n > 0)
                return append_print_start(command, output, error);

        pack_summary_print_processors(command);
        pack_summary_print_start(command, output);
        return 0;
}

int packing_run(
        Command *command, const HostSources *sources, const char *input, const char *output, Error *error) {
        _cleanup_(action_server_done) ActionServer action_server = ACTION_SERVER_NONE;
        _cleanup_(session_done) Session session = {};
        int64_t offset = 0;

        int r = encoding_read_size(command, "-offset", &offset, error);
        if (r >= 0)
                r = choose_options(command, sources, error);
        if (r >= 0)
                r = action_server_attach(&action_server, command, &session, error);
        if (r >= 0)
                r = command_claim_output(command, output, error);
        if (r >= 0)
                r = pack_summary_prepare(command, &session, error);
        if (r >= 0)
                r = info_prepare(command, output, error);
        if (r >= 0)
                r = print_start(command, output, error);
        if (r < 0)
                return r;

        r = offset > 0 && command->options.append_to.n == 0
                    ? pack_at_offset(&session, command, input, output, offset, error)
                    : session_run_job(&session, command, JOB_PACK, input, output, error);
        append_print_renamed(&session);
        if (r >= 0)
                r = info_print(command, input, output, offset, error);
        if (r >= 0)
                pack_summary_print(command, &session);
        return r;
}
