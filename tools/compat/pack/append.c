/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "codec/codec.h"
#include "compat/pack/append.h"
#include "compat/pack/encoding.h"
#include "compat/pack/summary.h"
#include "image/probe.h"

const FrontendFlag append_flags[] = {
        { "-noappend" },
        { "-root-becomes", "NAME" },
        { "-recover", "FILE" },
        {},
};

static int open_image(const char *path, int64_t offset, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open it");

        int r = image_probe(fd, offset, &(ImageHeader){}, error);
        return r < 0 ? r : TAKE_FD(fd);
}

int append_prepare(Command *command, const char *output, Error *error) {
        const char *root = command_flag(command, "-root-becomes");
        Options *options = &command->options;
        struct stat status;

        if (command_flag(command, "-noappend") || strcmp(output, "-") == 0 || stat(output, &status) < 0 ||
            (S_ISREG(status.st_mode) && status.st_size == 0))
                return 0;
        if (command_flag(command, "-tar"))
                return error_set(error, -EEXIST, "a tar cannot be appended; give -noappend to replace %s",
                                 output);

        options->append_offset = 0;
        int r = encoding_read_size(command, "-offset", &options->append_offset, error);
        if (r < 0)
                return r;

        r = open_image(output, options->append_offset, error);
        if (r >= 0)
                r = option_store_file(option_find("append-to"), options, r, output, NULL, error);
        if (r < 0)
                return error_prefix(error, r, "cannot append to %s (-noappend replaces it)", output);

        /* Sources that keep their paths are never renamed. */
        options->append_renames = !HAS_FLAG(command, "-no-strip", "-cpiostyle", "-cpiostyle0");
        return root ? options_set(options, "append-root", root, error) : 0;
}

static void print_image(const char *output, const Superblock *super) {
        static const struct {
                uint16_t flag;
                const char *subject, *if_set, *if_clear;
        } lines[] = {
                { SUPER_UNCOMPRESSED_INODES, "Inodes are", "uncompressed", "compressed" },
                { SUPER_UNCOMPRESSED_DATA, "Data is", "uncompressed", "compressed" },
                { SUPER_UNCOMPRESSED_FRAGMENTS, "Fragments are", "uncompressed", "compressed" },
                { SUPER_UNCOMPRESSED_XATTRS, "Xattrs are", "uncompressed", "compressed" },
                { SUPER_NO_FRAGMENTS, "Fragments are", "not present in the filesystem",
                  "present in the filesystem" },
                { SUPER_TAIL_PACKING, "Always-use-fragments option is", "specified", "not specified" },
                { SUPER_DEDUPLICATED, "Duplicates are", "removed", "not removed" },
                { SUPER_NO_XATTRS, "Xattrs are", "not stored", "stored" },
        };

        printf("Found a valid %sSQUASHFS superblock on ",
               super->flags & SUPER_EXPORTABLE ? "exportable " : "");
        frontend_print_name(stdout, output);
        printf(".\n\tCompression used %s\n", codec_name(super->codec_id));
        for (size_t i = 0; i < ELEMENTSOF(lines); i++)
                printf("\t%s %s\n", lines[i].subject,
                       super->flags & lines[i].flag ? lines[i].if_set : lines[i].if_clear);
        printf("\tFilesystem size %.2f Kbytes (%.2f Mbytes)\n\tBlock size %" PRIu32
               "\n\tNumber of fragments %" PRIu32 "\n\tNumber of inodes %" PRIu32 "\n\tNumber of ids %u\n\n",
               (double) super->bytes_used / KIB(1), (double) super->bytes_used / MIB(1), super->block_size,
               super->n_fragments, super->n_inodes, super->n_ids);
}

int append_print_start(const Command *command, const char *output, Error *error) {
        ImageHeader header;

        int r = image_probe(command->options.append_to.items->fd, command->options.append_offset, &header,
                            error);
        if (r < 0 || command->quiet)
                return r;

        print_image(output, &header.super);
        pack_summary_print_processors(command);
        printf("Scanning existing filesystem...\nRead existing filesystem, %" PRIu32 " inodes scanned\n"
               "Appending to existing 4.0 filesystem on ",
               header.super.n_inodes - 1);
        frontend_print_name(stdout, output);
        printf(", block size %" PRIu32
               "\nThe image keeps its own settings; -noappend replaces it instead.\n\n",
               header.super.block_size);
        return print_flush(stdout, error);
}

void append_print_renamed(const Session *session) {
        const JobStatus *status = session->job ? client_job_status(session->job) : NULL;

        for (size_t i = 0; status && i < status->details.n; i++) {
                const Detail *detail = &status->details.items[i];
                const char *slash = strchr(detail->text, '/');

                if (strcmp(detail->name, "renamed") == 0 && slash)
                        fprintf(stderr, "Source directory entry %.*s already used! - trying %s\n",
                                (int) (slash - detail->text), detail->text, slash + 1);
        }
}
