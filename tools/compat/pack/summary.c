/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/thread.h"
#include "codec/codec.h"
#include "common/progress.h"
#include "common/summary.h"
#include "compat/pack/summary.h"
#include "format/format.h"

#define FIGURE(name) summary_figure(status, name)

int pack_summary_prepare(Command *command, Session *session, Error *error) {
        if (command->no_progress && command_flag(command, "-percentage"))
                return error_set(error, -EINVAL, "-no-progress contradicts -percentage");

        if (command->out != stdout)
                command->quiet = command->no_progress = true;
        if (command_flag(command, "-info") && !HAS_FLAG(command, "-progress", "-info-file"))
                command->no_progress = true;

        session->no_summary = true;
        session->percentage = command_flag(command, "-percentage");
        command->options.statistics = !command->quiet || !command->no_progress;
        return 0;
}

void pack_summary_print_processors(const Command *command) {
        int64_t n = command->options.jobs;

        if (n == OPTION_UNSET)
                n = count_cpus();
        if (!command->quiet)
                printf("Parallel mksquashfs: Using %" PRIi64 " %s\n", n,
                       PLURAL(n, "processor", "processors"));
}

void pack_summary_print_start(const Command *command, const char *output) {
        int64_t block_size = command->options.block_size;

        if (command->quiet)
                return;

        fputs("Creating 4.0 filesystem on ", stdout);
        frontend_print_name(stdout, output);
        printf(", block size %" PRIi64 ".\n", block_size == OPTION_UNSET ? BLOCK_SIZE_DEFAULT : block_size);
        (void) fflush(stdout);
}

static const char *storage(uint64_t flags, uint16_t absent, uint16_t raw) {
        return flags & absent ? "no" : flags & raw ? "uncompressed" : "compressed";
}

static void print_settings(const JobStatus *status) {
        uint64_t flags = FIGURE("superblock_flags");

        printf("\n%sSquashfs 4.0 filesystem, %s compressed, data block size %" PRIu64 "\n",
               flags & SUPER_EXPORTABLE ? "Exportable " : "", codec_name(FIGURE("compressor_id")),
               FIGURE("block_size"));
        printf("\t%s data, %s metadata, %s fragments,\n\t%s xattrs, %s ids\n\tduplicates are %sremoved\n",
               storage(flags, 0, SUPER_UNCOMPRESSED_DATA), storage(flags, 0, SUPER_UNCOMPRESSED_INODES),
               storage(flags, SUPER_NO_FRAGMENTS, SUPER_UNCOMPRESSED_FRAGMENTS),
               storage(flags, SUPER_NO_XATTRS, SUPER_UNCOMPRESSED_XATTRS),
               storage(flags, 0, SUPER_UNCOMPRESSED_INODES | SUPER_UNCOMPRESSED_IDS),
               flags & SUPER_DEDUPLICATED ? "" : "not ");
}

static void print_table(const char *title, const char *name, uint64_t stored, uint64_t raw) {
        printf("%s table size %" PRIu64 " bytes (%.2f Kbytes)\n", title, stored, (double) stored / KIB(1));
        if (raw > 0)
                printf("\t%.2f%% of uncompressed %s table size (%" PRIu64 " bytes)\n", 100.0 * stored / raw,
                       name, raw);
        else
                printf("\t100%% of uncompressed %s table size (0 bytes)\n", name);
}

static void print_sizes(const JobStatus *status) {
        double used = FIGURE("used_bytes");
        double raw = SUPERBLOCK_SIZE + FIGURE("file_content_bytes") + FIGURE("inode_table_expanded_bytes") +
                     FIGURE("directory_table_expanded_bytes") + FIGURE("xattr_table_expanded_bytes");

        printf("Filesystem size %.2f Kbytes (%.2f Mbytes)\n\t%.2f%% of uncompressed filesystem size (%.2f Kbytes)\n",
               used / KIB(1), used / MIB(1), 100 * used / raw, raw / KIB(1));
        print_table("Inode", "inode", FIGURE("inode_table_bytes"), FIGURE("inode_table_expanded_bytes"));
        print_table("Directory", "directory", FIGURE("directory_table_bytes"),
                    FIGURE("directory_table_expanded_bytes"));
        if (FIGURE("xattr_table_expanded_bytes") > 0)
                print_table("Xattr", "xattr", FIGURE("xattr_table_bytes"),
                            FIGURE("xattr_table_expanded_bytes"));
}

static void print_counts(const JobStatus *status) {
        static const char *const counts[][2] = {
                { "inodes", "inodes" },         { "files", "files" },
                { "fragments", "fragments" },   { "symbolic links", "symlinks" },
                { "device nodes", "devices" },  { "fifo nodes", "fifos" },
                { "socket nodes", "sockets" },  { "directories", "directories" },
                { "hard-links", "hard_links" }, { "ids (unique uids + gids)", "ids" },
        };

        /* To the original, every empty file is a duplicate. */
        if (FIGURE("superblock_flags") & SUPER_DEDUPLICATED)
                printf("Number of duplicate files found %" PRIu64 "\n",
                       FIGURE("duplicate_files") + FIGURE("empty_files"));
        else
                puts("No duplicate files removed");

        for (size_t i = 0; i < ELEMENTSOF(counts); i++)
                if (strcmp(counts[i][0], "fragments") != 0 ||
                    !(FIGURE("superblock_flags") & SUPER_NO_FRAGMENTS))
                        printf("Number of %s %" PRIu64 "\n", counts[i][0], FIGURE(counts[i][1]));
}

static void print_ids(const JobStatus *status, bool are_groups) {
        printf("Number of %cids %" PRIu64 "\n", are_groups ? 'g' : 'u',
               FIGURE(are_groups ? "gids" : "uids"));

        for (size_t i = 0; i < status->details.n; i++) {
                const Detail *detail = &status->details.items[i];
                if (strcmp(detail->name, are_groups ? "gid" : "uid") != 0)
                        continue;

                uint32_t id = strtoul(detail->text, NULL, 10);
                const struct group *group = are_groups ? getgrgid(id) : NULL;
                const struct passwd *user = are_groups ? NULL : getpwuid(id);

                printf("\t%s (%" PRIu32 ")\n",
                       group  ? group->gr_name
                       : user ? user->pw_name
                              : "unknown",
                       id);
        }
}

void pack_summary_print(const Command *command, const Session *session) {
        const JobStatus *status = client_job_status(session->job);

        if (!command->no_progress && session->percentage)
                puts("100\n");
        else if (!command->no_progress && !isatty(STDOUT_FILENO))
                progress_print_full_bar(FIGURE("file_blocks"));
        if (command->quiet)
                return;

        print_settings(status);
        print_sizes(status);
        print_counts(status);
        print_ids(status, false);
        print_ids(status, true);
}
