/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/parse.h"
#include "common/inspect.h"
#include "sqfsctl/block-shares.h"

/* A line of the result. Its figures include all that is below it. */
typedef struct UsageRow {
        struct UsageRow *parent;
        const char *name; /* for the top, its path */
        size_t path_size, order;
        InodeType type;
        uint64_t stored, expanded;
} UsageRow;

typedef struct DiskUsage {
        Image *image;
        bool all, human;
        int64_t max_depth;

        BlockShares shares;
        Hashmap files; /* those that are counted, by reference */
        Arena arena;
        ARRAY(UsageRow *) rows;
        UsageRow *current; /* the lowest row that the walk is in */
} DiskUsage;

static void usage_done(DiskUsage *usage) {
        array_done(&usage->rows);
        arena_done(&usage->arena);
        hashmap_done(&usage->files);
        block_shares_done(&usage->shares);
        image_free(usage->image);
}

static int open_row(DiskUsage *usage, const WalkEntry *entry, Error *error) {
        const char *name = entry->depth == 0 ? entry->path : entry->name;

        UsageRow *row = arena_alloc(&usage->arena, sizeof(*row));
        if (!row)
                return error_oom(error);

        *row = (UsageRow){
                .parent = usage->current,
                .name = arena_copy(&usage->arena, name, strlen(name)),
                .path_size = entry->path_size,
                .order = usage->rows.n,
                .type = entry->inode.type,
        };
        usage->current = row;
        return !row->name || array_append(&usage->rows, row) < 0 ? error_oom(error) : 0;
}

static void close_row(DiskUsage *usage) {
        const UsageRow *row = usage->current;

        usage->current = row->parent;
        usage->current->stored += row->stored;
        usage->current->expanded += row->expanded;
}

static int count_file(DiskUsage *usage, const WalkEntry *entry, Error *error) {
        if (hashmap_get(&usage->files, entry->inode.reference) != 0)
                return 0;
        if (hashmap_add(&usage->files, entry->inode.reference, 1) < 0)
                return error_oom(error);

        usage->current->expanded += entry->inode.size;
        int r = block_shares_claim(&usage->shares, &entry->inode, &usage->current->stored, error);
        return r < 0 ? image_prefix_path(error, r, entry->path) : 0;
}

static int count_entry(DiskUsage *usage, const WalkEntry *entry, Error *error) {
        bool is_directory = entry->inode.type == INODE_DIRECTORY;
        bool has_row =
                entry->depth == 0 || (entry->depth <= usage->max_depth && (is_directory || usage->all));

        int r = !usage->current || (has_row && !entry->leaving) ? open_row(usage, entry, error) : 0;
        if (r >= 0 && entry->inode.type == INODE_FILE)
                r = count_file(usage, entry, error);
        if (r >= 0 && has_row && usage->current->parent && (entry->leaving || !is_directory))
                close_row(usage);
        return r;
}

static int count(DiskUsage *usage, const char *path, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        _cleanup_free_ char *resolved = NULL;
        const WalkEntry *entry;
        ImageInode top;

        usage->shares.image = usage->image;
        int r = image_lookup(usage->image, path, true, &top, &resolved, error);
        if (r >= 0)
                r = block_shares_measure(&usage->shares, error);
        if (r >= 0)
                r = image_walk_new(usage->image, &top, resolved, &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0)
                r = count_entry(usage, entry, error);
        return r;
}

/* A directory has at least the figures of what is in it and was met earlier, so the top comes first. */
static int compare_rows(const void *left, const void *right) {
        const UsageRow *a = *(UsageRow *const *) left, *b = *(UsageRow *const *) right;

        return CMP(b->stored, a->stored) ?: CMP(b->expanded, a->expanded) ?: CMP(a->order, b->order);
}

static char *row_path(const UsageRow *row) {
        char *path = calloc(1, row->path_size + 1);

        for (; path && row; row = row->parent) {
                size_t length = strlen(row->name), start = row->path_size - length;

                memcpy(path + start, row->name, length);
                if (start > 0)
                        path[start - 1] = '/';
        }
        return path;
}

static const char *format_bytes(char buffer[FORMAT_MAX], const DiskUsage *usage, uint64_t bytes) {
        if (usage->human)
                return format_size(buffer, bytes);
        snprintf(buffer, FORMAT_MAX, "%" PRIu64, bytes);
        return buffer;
}
#define FORMAT_BYTES(usage, bytes) format_bytes((char[FORMAT_MAX]){}, usage, bytes)

static int show_row(const Command *command, const DiskUsage *usage, const UsageRow *row, Error *error) {
        Json *json = command->json;

        _cleanup_free_ char *path = row_path(row);
        if (!path)
                return error_oom(error);

        if (!json) {
                fprintf(command->out, "%12s %12s  ", FORMAT_BYTES(usage, row->stored),
                        FORMAT_BYTES(usage, row->expanded));
                print_path(command->out, path);
                fputc('\n', command->out);
                return 0;
        }

        json_begin_object(json, NULL);
        int r = json_path(json, "path", path, error);
        json_string(json, "type", inode_type_name(row->type));
        json_unsigned(json, "stored_bytes", row->stored);
        json_unsigned(json, "expanded_bytes", row->expanded);
        json_end(json);
        return r;
}

/* What the top's stored bytes lack of the image's size. */
static void show_rest(const Command *command, const DiskUsage *usage, const UsageRow *top) {
        const ImageInfo *info = image_info(usage->image);
        uint64_t size = info->super.bytes_used, data = info->layout.inodes - info->layout.data;
        uint64_t other = data - MIN(data, top->stored);

        if (command->json) {
                json_unsigned(command->json, "metadata_bytes", size - data);
                json_unsigned(command->json, "other_bytes", other);
                json_unsigned(command->json, "image_bytes", size);
        } else if (!command->quiet) {
                fprintf(command->out, "%12s %12s  (metadata)\n", FORMAT_BYTES(usage, size - data), "-");
                if (other > 0)
                        fprintf(command->out, "%12s %12s  (%s)\n", FORMAT_BYTES(usage, other), "-",
                                top->path_size > 0 ? "other data" : "data of no file");
        }
}

static int show(const Command *command, DiskUsage *usage, Error *error) {
        int r = 0;

        if (command->json)
                json_begin_array(command->json, "entries");
        else if (!command->quiet)
                fprintf(command->out, "%12s %12s  PATH\n", "STORED", "EXPANDED");

        qsort(usage->rows.items, usage->rows.n, sizeof(UsageRow *), compare_rows);
        for (size_t i = 0; r >= 0 && i < usage->rows.n && !ferror(command->out); i++)
                r = show_row(command, usage, usage->rows.items[i], error);

        if (command->json)
                json_end(command->json);
        show_rest(command, usage, usage->rows.items[0]);
        return r;
}

static int run(Command *command, Error *error) {
        const char *name = command_operand(command, 0), *depth = command_flag(command, "max-depth");
        _cleanup_(usage_done) DiskUsage usage = {
                .all = command_flag(command, "all"),
                .human = command_flag(command, "human-readable"),
                .max_depth = INT64_MAX,
        };

        if (depth && (parse_integer(depth, &usage.max_depth, NULL) < 0 || usage.max_depth < 0))
                return command_misuse(command, error, "--max-depth: '%s' is not a number from 0 up", depth);
        if (command_flag(command, "summarize"))
                usage.max_depth = 0;

        int r = inspect_open(command, name, &usage.image, error);
        if (r < 0)
                return r;

        r = count(&usage, command_operand(command, 1) ?: "/", error);
        return r < 0 ? error_prefix(error, r, "%s", name) : show(command, &usage, error);
}

const Verb verb_du = {
        .name = "du",
        .operands = "IMAGE [PATH]",
        .summary = "Show which directories take the room",
        .min_operands = 1,
        .max_operands = 2,
        .uses = FOR_READER,
        .flags =
                (const Flag[]){
                        { "all", 'a', NULL, "List files too" },
                        { "max-depth", 'd', "N", "List only N levels below PATH" },
                        { "summarize", 's', NULL, "List only PATH" },
                        { "human-readable", 0, NULL, "Print sizes with units; also -h" },
                        {},
                },
        .run = run,
};
