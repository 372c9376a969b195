/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* unsquashfs -pf: the image as a pseudo file, from which mksquashfs can build it again. Deltas between
 * images are computed on this text, so it is the original's byte for byte. A line for each entry and each
 * extended attribute comes first, then a marker, then the content of all files, which a job writes. */

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "compat/unpack/pseudo-output.h"
#include "tree/manifest-line.h"

typedef struct PseudoWriter {
        const Unsquashfs *state;
        FILE *stream;
        Hashmap first_names; /* by the inode's reference */
        Arena names;
        Buffer list;
        uint64_t offset, n_blocks; /* of the content so far */
        ImageXattr xattr;          /* scratch */
} PseudoWriter;

static void pseudo_writer_done(PseudoWriter *writer) {
        hashmap_done(&writer->first_names);
        arena_done(&writer->names);
        array_done(&writer->list);
}

static void write_path(FILE *stream, const char *path) {
        for (const char *c = *path ? path : "/"; *c; c++) {
                if (isspace((unsigned char) *c) || *c == '"' || *c == '\\')
                        putc('\\', stream);
                putc(*c, stream);
        }
}

static bool is_printable(uint8_t byte) {
        return byte >= ' ' && byte <= '~';
}

/* Nothing can protect one there, and what follows it would be read as a definition, perhaps of a command. */
static int refuse_line_break(const char *path, const char *what, const char *text, Error *error) {
        if (!strchr(text, '\n'))
                return 0;
        return error_set(error, -EINVAL, "/%s: a pseudo file cannot hold the line break in %s", path, what);
}

/* The text stays the original's, since deltas are made from it. */
static void warn_if_misread(const char *path, const char *target) {
        if (*path == '#' || strchr(path, '\n') || manifest_line_goes_on(target) ||
            (*target && target[strlen(target) - 1] == '\r'))
                print_warning("/%s will not be read back from the pseudo file as it is", path);
}

static int write_xattr(FILE *stream, const char *path, const ImageXattr *xattr, Error *error) {
        bool plain = true;

        int r = refuse_line_break(path, "an attribute's name", xattr->name, error);
        if (r < 0)
                return r;

        for (size_t i = 0; i < xattr->size; i++)
                plain = plain && is_printable(xattr->value[i]);

        write_path(stream, path);
        fprintf(stream, " x %s=%s", xattr->name, plain ? "" : "0t");
        for (const uint8_t *byte = xattr->value; byte < xattr->value + xattr->size; byte++)
                if (plain || (is_printable(*byte) && *byte != '\\'))
                        putc(*byte, stream);
                else
                        fprintf(stream, "\\%03o", *byte);
        putc('\n', stream);
        return 0;
}

static int write_definition(PseudoWriter *writer, const char *path, const ImageInode *inode, Error *error) {
        static const char letters[] = {
                [INODE_DIRECTORY] = 'D',    [INODE_FILE] = 'R',        [INODE_SYMLINK] = 'S',
                [INODE_BLOCK_DEVICE] = 'B', [INODE_CHAR_DEVICE] = 'C', [INODE_FIFO] = 'I',
                [INODE_SOCKET] = 'I',
        };
        Image *image = writer->state->input.image;
        char target[LIMIT_SYMLINK + 1];
        FILE *stream = writer->stream;

        *target = 0;
        int r = inode->type == INODE_SYMLINK ? image_read_link(image, inode, target, error) : 0;
        if (r >= 0)
                r = refuse_line_break(path, "its target", target, error);
        if (r < 0)
                return r;
        warn_if_misread(path, target);

        /* The original prints ids with a sign. */
        fprintf(stream, " %c %" PRIu32 " %o %" PRIi32 " %" PRIi32, letters[inode->type],
                listing_time(&writer->state->listing, inode), inode->permissions & ALLPERMS,
                (int32_t) inode->uid, (int32_t) inode->gid);

        if (inode->type == INODE_FILE) {
                fprintf(stream, " %" PRIu64 " %" PRIu64 " %d", inode->size, writer->offset,
                        inode->sparse != 0);
                writer->offset += inode->size;
                writer->n_blocks += DIV_ROUND_UP(inode->size, image_info(image)->super.block_size);
        } else if (inode->type == INODE_SYMLINK)
                fprintf(stream, " %s", target);
        else if (inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE)
                fprintf(stream, " %" PRIu32 " %" PRIu32, inode->device_major, inode->device_minor);
        else if (inode->type != INODE_DIRECTORY)
                fputs(inode->type == INODE_FIFO ? " f" : " s", stream);
        putc('\n', stream);
        return 0;
}

static int write_entry(const WalkEntry *entry, void *userdata, Error *error) {
        PseudoWriter *writer = userdata;
        const char *first = VALUE_TO_PTR(hashmap_get(&writer->first_names, entry->inode.reference));
        XattrCursor cursor;

        /* Unlike a listing, this has no directory whose entries would lie too deep. */
        if (entry->inode.type == INODE_DIRECTORY && entry->depth >= writer->state->selection.max_depth)
                return SELECTION_SKIP;

        write_path(writer->stream, entry->path);
        if (first) {
                warn_if_misread(entry->path, "");
                fputs(" L ", writer->stream);
                write_path(writer->stream, first);
                putc('\n', writer->stream);
                return 0;
        }

        first = arena_copy(&writer->names, entry->path, entry->path_size);
        if (!first || hashmap_add(&writer->first_names, entry->inode.reference, PTR_TO_VALUE(first)) < 0)
                return error_oom(error);

        int r = input_list_entry(&writer->list, entry->depth, entry->name, error);
        if (r >= 0)
                r = write_definition(writer, entry->path, &entry->inode, error);
        if (r >= 0)
                r = unsquashfs_xattrs_begin(writer->state, &entry->inode, &cursor, error);
        while (r >= 0 && (r = unsquashfs_xattrs_next(writer->state, &cursor, &writer->xattr, error)) > 0)
                r = write_xattr(writer->stream, entry->path, &writer->xattr, error);
        return r;
}

static int write_all(PseudoWriter *writer, const char *name, Error *error) {
        int r = unsquashfs_walk(writer->state, write_entry, writer, error);
        if (r < 0)
                return r;

        fputs("#\n# START OF DATA - DO NOT MODIFY\n#\n", writer->stream);
        return input_write_content(&writer->state->input, &writer->list, writer->stream, name, error);
}

/* With the original's mode, which for root ignores the umask. */
static FILE *create_output(const char *path) {
        if (geteuid() == 0)
                (void) umask(0);

        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0644);
        FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
        if (!stream)
                safe_close(fd);
        return stream;
}

int unsquashfs_write_pseudo_file(Unsquashfs *state, const char *path, Error *error) {
        _cleanup_(pseudo_writer_done) PseudoWriter writer = { state, stdout };

        if (strcmp(path, "-") == 0) {
                state->input.command->no_progress = true;
                return write_all(&writer, "standard output", error);
        }

        writer.stream = create_output(path);
        if (!writer.stream)
                return error_set_errno(error, -errno, "cannot create %s", path);

        /* Half a pseudo file must not pass for a whole one. */
        int r = write_all(&writer, path, error);
        if (r < 0 && fflush(writer.stream) == 0)
                (void) !ftruncate(fileno(writer.stream), 0);
        if (fclose(writer.stream) != 0 && r >= 0)
                return error_set_errno(error, -errno, "cannot write to %s", path);
        if (r >= 0)
                unsquashfs_end_progress(state, writer.n_blocks);
        return r;
}
