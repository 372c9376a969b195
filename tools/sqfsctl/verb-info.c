/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/inspect.h"
#include "image/survey.h"

typedef struct InfoRow {
        const char *key;   /* in JSON */
        const char *label; /* for people */
        uint64_t value;
} InfoRow;

static const struct {
        uint16_t bit;
        const char *name;
} flag_names[] = {
        { SUPER_UNCOMPRESSED_INODES, "uncompressed-inodes" },
        { SUPER_UNCOMPRESSED_DATA, "uncompressed-data" },
        { SUPER_CHECK_DATA, "check-data" },
        { SUPER_UNCOMPRESSED_FRAGMENTS, "uncompressed-fragments" },
        { SUPER_NO_FRAGMENTS, "no-fragments" },
        { SUPER_TAIL_PACKING, "tail-packing" },
        { SUPER_DEDUPLICATED, "deduplicated" },
        { SUPER_EXPORTABLE, "exportable" },
        { SUPER_UNCOMPRESSED_XATTRS, "uncompressed-xattrs" },
        { SUPER_NO_XATTRS, "no-xattrs" },
        { SUPER_CODEC_OPTIONS, "compressor-options" },
        { SUPER_UNCOMPRESSED_IDS, "uncompressed-ids" },
};

static int describe_options(Image *image, char ret[CODEC_TEXT_MAX], Error *error) {
        const ImageInfo *info = image_info(image);
        CodecOptions options;
        ImageSurvey survey;

        ret[0] = '\0';
        if (info->options_size == 0)
                return 0;
        if (codec_parse_options(info->codec, info->options, info->options_size, &options, NULL) < 0) {
                snprintf(ret, CODEC_TEXT_MAX, "%zu bytes of unknown options", info->options_size);
                return 0;
        }

        /* The block names the filters that its writer might try, and OpenWrt's cannot name them all. */
        if (options.openwrt || options.bcj != 0) {
                int r = image_survey(image, &survey, error);
                if (r < 0)
                        return r;
                options.bcj = survey.streams.bcj;
        }
        codec_describe_options(&options, ret);
        return 0;
}

static void write_superblock(Json *json, const ImageInfo *info, const char *options) {
        json_unsigned(json, "version_major", info->dialect.major);
        json_unsigned(json, "version_minor", info->dialect.minor);
        json_string(json, "magic", info->dialect.magic);
        json_boolean(json, "big_endian", info->dialect.big_endian);
        json_boolean(json, "vendor_lzma", info->vendor_lzma);
        json_string(json, "compressor", codec_name(info->codec));
        json_string(json, "compressor_options", *options ? options : NULL);
        json_unsigned(json, "block_size", info->super.block_size);
        json_unsigned(json, "mtime", info->super.mtime);
        json_unsigned(json, "offset", info->origin.offset);
        json_unsigned(json, "image_bytes", info->super.bytes_used);
        json_unsigned(json, "file_bytes", info->origin.file_size);

        json_begin_array(json, "flags");
        for (size_t i = 0; i < ELEMENTSOF(flag_names); i++)
                if (info->super.flags & flag_names[i].bit)
                        json_string(json, NULL, flag_names[i].name);
        json_end(json);
}

static void print_superblock(FILE *out, const ImageInfo *info, const char *options) {
        const Superblock *super = &info->super;
        bool any_flag = false;

        fprintf(out, "Format:      SquashFS %u.%u, %s-endian", info->dialect.major, info->dialect.minor,
                info->dialect.big_endian ? "big" : "little");
        if (info->dialect.vendor_magic)
                fprintf(out, ", with the vendor's magic %s", info->dialect.magic);

        fprintf(out, "\nCompressor:  %s%s", codec_name(info->codec),
                info->vendor_lzma ? ", a vendor's variant" : "");
        if (*options)
                fprintf(out, " (%s)", options);

        fprintf(out, "\nBlock size:  %s\n", FORMAT_SIZE(super->block_size));
        fprintf(out, "Time:        %s\n", FORMAT_TIME(super->mtime));
        fprintf(out, "Size:        %s (%s bytes)\n", FORMAT_SIZE(super->bytes_used),
                FORMAT_COUNT(super->bytes_used));
        fprintf(out, "In its file: %s bytes before it, %s after\n", FORMAT_COUNT(info->offset),
                FORMAT_COUNT(info->file_size - info->offset - super->bytes_used));

        fputs("Flags:      ", out);
        for (size_t i = 0; i < ELEMENTSOF(flag_names); i++)
                if (super->flags & flag_names[i].bit) {
                        fprintf(out, " %s", flag_names[i].name);
                        any_flag = true;
                }
        fputs(any_flag ? "\n" : " none\n", out);
}

static void write_rows(Json *json, const char *key, const InfoRow *rows, size_t n) {
        json_begin_object(json, key);
        for (size_t i = 0; i < n; i++)
                json_unsigned(json, rows[i].key, rows[i].value);
        json_end(json);
}

static int show_bytes(const Command *command, Image *image, Error *error) {
        const ImageInfo *info = image_info(image);
        const ImageLayout *at = &info->layout;
        uint64_t fragments = 0;

        for (uint32_t i = 0; i < info->super.n_fragments; i++) {
                ImageBlock block;
                int r = image_fragment(image, i, &block, error);
                if (r < 0)
                        return r;
                fragments = MIN(fragments + WORD_SIZE(block.word), at->inodes - at->data);
        }

        const InfoRow parts[] = {
                { "superblock", "superblock", at->data },
                { "data_blocks", "data blocks", at->inodes - at->data - fragments },
                { "fragment_blocks", "fragment blocks", fragments },
                { "inode_table", "inodes", at->directories - at->inodes },
                { "directory_table", "directories", at->fragments - at->directories },
                { "fragment_table", "fragment table", at->exports - at->fragments },
                { "export_table", "export table", at->ids - at->exports },
                { "id_table", "id table", at->xattrs - at->ids },
                { "xattr_table", "xattrs", at->end - at->xattrs },
        };
        if (command->json) {
                write_rows(command->json, "bytes", parts, ELEMENTSOF(parts));
                return 0;
        }

        fputs("\nWhere the bytes go:\n", command->out);
        for (const InfoRow *part = parts; part < parts + ELEMENTSOF(parts); part++)
                if (part->value > 0)
                        fprintf(command->out, "  %-18s %11s %6.1f%%\n", part->label,
                                FORMAT_SIZE(part->value), 100.0 * part->value / at->end);
        return 0;
}

typedef struct EntryCounts {
        uint64_t by_type[INODE_SOCKET + 1];
        uint64_t n_hard_links, content_bytes;
} EntryCounts;

static int count_entries(Image *image, EntryCounts *counts, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        _cleanup_(hashmap_done) Hashmap linked = {};
        const WalkEntry *entry;

        int r = image_walk_new(image, image_root(image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                const ImageInode *inode = &entry->inode;

                if (entry->leaving)
                        continue;
                if (hashmap_get(&linked, inode->reference)) {
                        counts->n_hard_links++;
                        continue;
                }
                if (inode->type != INODE_DIRECTORY && inode->n_links > 1 &&
                    hashmap_add(&linked, inode->reference, 1) < 0)
                        return error_oom(error);

                counts->by_type[inode->type]++;
                counts->content_bytes += inode->type == INODE_FILE ? inode->size : 0;
        }
        return r;
}

static int show_counts(const Command *command, Image *image, Error *error) {
        const ImageInfo *info = image_info(image);
        EntryCounts counts = {};

        int r = count_entries(image, &counts, error);
        if (r < 0)
                return r;

        const InfoRow rows[] = {
                { "inodes", "inodes", info->super.n_inodes },
                { "directories", "directories", counts.by_type[INODE_DIRECTORY] },
                { "files", "files", counts.by_type[INODE_FILE] },
                { "symlinks", "symbolic links", counts.by_type[INODE_SYMLINK] },
                { "devices", "devices",
                  counts.by_type[INODE_BLOCK_DEVICE] + counts.by_type[INODE_CHAR_DEVICE] },
                { "fifos", "FIFOs", counts.by_type[INODE_FIFO] },
                { "sockets", "sockets", counts.by_type[INODE_SOCKET] },
                { "hard_links", "further hard links", counts.n_hard_links },
                { "fragment_blocks", "fragment blocks", info->super.n_fragments },
                { "ids", "user and group ids", info->super.n_ids },
                { "xattr_sets", "sets of xattrs", info->n_xattr_sets },
        };
        if (command->json) {
                write_rows(command->json, "counts", rows, ELEMENTSOF(rows));
                json_unsigned(command->json, "content_bytes", counts.content_bytes);
                return 0;
        }

        fputs("\nWhat it holds:\n", command->out);
        fprintf(command->out, "  %-18s %11s\n", "content", FORMAT_SIZE(counts.content_bytes));
        for (const InfoRow *row = rows; row < rows + ELEMENTSOF(rows); row++)
                if (row->value > 0)
                        fprintf(command->out, "  %-18s %11s\n", row->label, FORMAT_COUNT(row->value));
        return 0;
}

/* The superblock comes first, so that it is shown even if the tables turn out to be damaged. */
static int run(Command *command, Error *error) {
        const char *name = command_operand(command, 0);
        _cleanup_(image_freep) Image *image = NULL;
        char options[CODEC_TEXT_MAX];

        int r = inspect_open(command, name, &image, error);
        if (r < 0)
                return r;

        r = describe_options(image, options, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        if (command->json)
                write_superblock(command->json, image_info(image), options);
        else
                print_superblock(command->out, image_info(image), options);

        r = show_bytes(command, image, error) ?: show_counts(command, image, error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

const Verb verb_info = {
        .name = "info",
        .operands = "IMAGE",
        .summary = "Show how an image was made and where its bytes go",
        .min_operands = 1,
        .max_operands = 1,
        .uses = FOR_READER,
        .run = run,
};
