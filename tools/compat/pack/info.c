/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hashmap.h"
#include "compat/pack/info.h"
#include "image/walk.h"

typedef struct InfoPrinter {
        Image *image;
        FILE *stream;
        const char *input;
        Hashmap inodes, places; /* that came before */
} InfoPrinter;

typedef int (*EntryPrinter)(InfoPrinter *printer, const WalkEntry *entry, Error *error);

/* Returns whether the set had the key. */
static int remember(Hashmap *set, uint64_t key, Error *error) {
        if (hashmap_get(set, key))
                return 1;
        return hashmap_add(set, key, 1) < 0 ? error_oom(error) : 0;
}

static int is_duplicate(InfoPrinter *printer, const ImageInode *file, Error *error) {
        const uint64_t place[] = { file->size, file->start, file->fragment, file->fragment_offset };

        if (file->size == 0 || !(image_info(printer->image)->super.flags & SUPER_DEDUPLICATED))
                return 0;
        return remember(&printer->places, hash_bytes(place, sizeof(place), 0), error);
}

static void print_path(FILE *stream, const char *before, const WalkEntry *entry) {
        fputs(before, stream);
        frontend_print_name(stream, entry->path);
}

static int print_file(InfoPrinter *printer, const WalkEntry *entry, Error *error) {
        if (!S_ISREG(image_inode_mode(&entry->inode)))
                return 0;

        int is_link = remember(&printer->inodes, entry->inode.reference, error);
        int r = is_link ?: is_duplicate(printer, &entry->inode, error);
        if (r < 0)
                return r;

        print_path(printer->stream, "file /", entry);
        fprintf(printer->stream, ", uncompressed size %" PRIu64 " bytes %s\n", entry->inode.size,
                is_link ? "LINK"
                : r     ? "DUPLICATE"
                        : "");
        return 0;
}

static int print_other(InfoPrinter *printer, const WalkEntry *entry, Error *error) {
        static const char *const kinds[(S_IFMT >> 12) + 1] = {
                [S_IFDIR >> 12] = "directory /",    [S_IFLNK >> 12] = "symbolic link /",
                [S_IFBLK >> 12] = "block device /", [S_IFCHR >> 12] = "character device /",
                [S_IFIFO >> 12] = "fifo /",         [S_IFSOCK >> 12] = "unix domain socket /",
        };
        uint32_t mode = image_inode_mode(&entry->inode);

        if (S_ISREG(mode) || (S_ISDIR(mode) && !entry->leaving))
                return 0;

        int is_link = remember(&printer->inodes, entry->inode.reference, error);
        if (is_link < 0)
                return is_link;

        print_path(printer->stream, kinds[mode >> 12], entry);
        fprintf(printer->stream, " inode 0x%" PRIx64 "%s\n", entry->inode.reference, is_link ? " LINK" : "");
        return 0;
}

static int print_start(InfoPrinter *printer, const WalkEntry *entry, Error *error) {
        const ImageInode *file = &entry->inode;

        if (!S_ISREG(image_inode_mode(file)) || file->size == image_tail_size(printer->image, file))
                return 0;

        int r = remember(&printer->inodes, file->reference, error) ?: is_duplicate(printer, file, error);
        if (r != 0)
                return MIN(r, 0);

        /* Only if the input is the source does it tell where the file came from. */
        bool is_source = strcmp(printer->input, "/") != 0 && strcmp(printer->input, "-") != 0;
        frontend_print_name(printer->stream, is_source ? printer->input : "");
        print_path(printer->stream, is_source ? "/" : "", entry);
        fprintf(printer->stream, ", %" PRIu64 "\n", file->start);
        return 0;
}

static int print_entries(InfoPrinter *printer, EntryPrinter print, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        int r = image_walk_new(printer->image, image_root(printer->image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0)
                r = print(printer, entry, error);

        hashmap_done(&printer->inodes);
        hashmap_done(&printer->places);
        return r;
}

static int print_info(InfoPrinter *printer, Error *error) {
        return print_entries(printer, print_file, error) ?: print_entries(printer, print_other, error);
}

static int print_log(InfoPrinter *printer, Error *error) {
        int r = print_entries(printer, print_start, error);

        for (uint32_t i = 0; r >= 0 && i < image_info(printer->image)->super.n_fragments; i++) {
                ImageBlock block;

                r = image_fragment(printer->image, i, &block, error);
                if (r >= 0)
                        fprintf(printer->stream, "Fragment %" PRIu32 ", %" PRIu64 "\n", i, block.start);
        }
        return r;
}

static int
print_to_file(InfoPrinter *printer, const char *path, int (*print)(InfoPrinter *, Error *), Error *error) {
        if (!path)
                return 0;

        printer->stream = fopen(path, "we");
        if (!printer->stream)
                return error_set_errno(error, -errno, "cannot create %s", path);

        int r = print(printer, error);
        if (r >= 0 && print_flush(printer->stream, error) < 0)
                r = error_prefix(error, -EIO, "%s", path);
        (void) fclose(printer->stream);
        return r;
}

static int create_file(const char *path, int flags, Error *error) {
        _cleanup_close_ int fd =
                path ? open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | flags, 0666) : -1;

        return path && fd < 0 ? error_set_errno(error, -errno, "cannot create %s", path) : 0;
}

int info_prepare(const Command *command, const char *output, Error *error) {
        struct stat status;

        if (!HAS_FLAG(command, "-info", "-info-file", "-log"))
                return 0;
        if (command->out != stdout ||
            (stat(output, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)))
                return frontend_unsupported(error, "listing an image that cannot be read back");

        return create_file(command_flag(command, "-info-file"), O_EXCL, error)
                       ?: create_file(command_flag(command, "-log"), O_TRUNC, error);
}

int info_print(const Command *command, const char *input, const char *output, int64_t offset, Error *error) {
        _cleanup_(image_freep) Image *image = NULL;
        const char *list = command_flag(command, "-info-file");

        if (!HAS_FLAG(command, "-info", "-info-file", "-log"))
                return 0;

        _cleanup_close_ int fd = open(output, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        int r = fd < 0 ? error_set_errno(error, -errno, "cannot open it")
                       : image_open(fd, offset, &image, error);
        if (r < 0)
                return error_prefix(error, r, "%s is written, but cannot be listed", output);

        InfoPrinter printer = { image, stdout, input };
        if (list)
                r = print_to_file(&printer, list, print_info, error);
        else if (command_flag(command, "-info"))
                r = print_info(&printer, error);
        return r < 0 ? r : print_to_file(&printer, command_flag(command, "-log"), print_log, error);
}
