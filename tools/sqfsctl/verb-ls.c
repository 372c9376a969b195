/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/inspect.h"
#include "tree/manifest-format.h"

typedef struct LsContext {
        Image *image;
        FILE *out;
        Json *json;
        bool details, recursive, manifest, human;
        HardLinkNames hard_links;
} LsContext;

static void listing_done(LsContext *listing) {
        image_free(listing->image);
        hard_link_names_done(&listing->hard_links);
}

static void print_columns(FILE *stream, const ImageInode *inode, bool human) {
        print_inode_mode(stream, inode);
        fprintf(stream, " %3" PRIu32 " %5" PRIu32 " %5" PRIu32 " ", inode->n_links, inode->uid, inode->gid);
        if (inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE)
                fprintf(stream, "%5" PRIu32 ", %3" PRIu32, inode->device_major, inode->device_minor);
        else if (human)
                fprintf(stream, "%10s", FORMAT_SIZE(inode->size));
        else
                fprintf(stream, "%10" PRIu64, inode->size);
        fprintf(stream, " %s ", FORMAT_TIME(inode->mtime));
}

static void print_line(const LsContext *listing, const WalkEntry *entry, const InodeDetails *details) {
        if (listing->details)
                print_columns(listing->out, &entry->inode, listing->human);

        if (listing->recursive || entry->depth == 0)
                print_path(listing->out, entry->path);
        else
                print_name(listing->out, entry->name);

        if (details->target) {
                fputs(" -> ", listing->out);
                print_name(listing->out, details->target);
        }
        fputc('\n', listing->out);
}

static int
print_manifest_lines(LsContext *listing, const WalkEntry *entry, const InodeDetails *details, Error *error) {
        const ImageInode *from = &entry->inode;
        Inode inode = {
                .mode = image_inode_mode(from), .uid = from->uid, .gid = from->gid, .mtime = from->mtime
        };
        const char *first_name;

        if (hard_link_names_add(&listing->hard_links, entry, &first_name) < 0)
                return error_oom(error);
        if (first_name) {
                manifest_write_link(listing->out, entry->path, first_name);
                return 0;
        }

        if (details->target) {
                inode.target = details->target;
        } else {
                inode.device.major = from->device_major;
                inode.device.minor = from->device_minor;
        }
        manifest_write_entry(listing->out, entry->path, &inode);
        for (size_t i = 0; i < details->xattrs.n; i++)
                manifest_write_xattr(listing->out, entry->path, &details->xattrs.items[i]);
        return 0;
}

static int list_entry(LsContext *listing, const WalkEntry *entry, Error *error) {
        _cleanup_(details_done) InodeDetails details = {};

        int r = listing->details ? details_read(&details, listing->image, entry, error) : 0;
        if (r < 0)
                return r;

        if (listing->manifest)
                return print_manifest_lines(listing, entry, &details, error);
        if (!listing->json) {
                print_line(listing, entry, &details);
                return 0;
        }

        json_begin_object(listing->json, NULL);
        json_string(listing->json, "name", entry->name);
        r = json_path(listing->json, "path", entry->path, error);
        details_write_json(&details, listing->json);
        json_end(listing->json);
        return r;
}

static int list_tree(LsContext *listing, const ImageInode *top, const char *path, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        int r = image_walk_new(listing->image, top, path, &walk, error);
        while (r >= 0 && !ferror(listing->out) && (r = image_walk_next(walk, &entry, error)) > 0) {
                bool is_directory = entry->inode.type == INODE_DIRECTORY;

                if (entry->leaving || (is_directory && entry->depth == 0 && !listing->manifest))
                        continue;

                r = list_entry(listing, entry, error);
                if (is_directory && !listing->recursive)
                        image_walk_skip(walk);
        }
        return r < 0 ? r : 0;
}

/* Names alone need no inodes, which may lie all over their table. */
static int
list_names(const LsContext *listing, const ImageInode *directory, const char *path, Error *error) {
        DirectoryCursor cursor;

        int r = image_directory_begin(listing->image, directory, &cursor, error);
        while (r >= 0 && (r = image_directory_next(listing->image, &cursor, error)) > 0) {
                print_name(listing->out, cursor.entry.name);
                fputc('\n', listing->out);
        }
        return r < 0 ? image_prefix_path(error, r, path) : 0;
}

static int list(LsContext *listing, const char *path, Error *error) {
        _cleanup_free_ char *resolved = NULL;
        ImageInode top;

        /* As in ls(1), a link to a directory stands for that directory, unless details are asked for. */
        bool follow = !listing->details && image_lookup(listing->image, path, true, &top, NULL, NULL) >= 0 &&
                      top.type == INODE_DIRECTORY;

        int r = image_lookup(listing->image, path, follow, &top, &resolved, error);
        if (r < 0)
                return r;

        if (follow && !listing->recursive)
                return list_names(listing, &top, resolved, error);
        if (listing->json)
                json_begin_array(listing->json, "entries");
        return list_tree(listing, &top, resolved, error);
}

static int run(Command *command, Error *error) {
        const char *name = command_operand(command, 0);
        bool manifest = command_flag(command, "manifest");
        _cleanup_(listing_done) LsContext listing = {
                .out = command->out,
                .json = command->json,
                .details = manifest || command->json || command_flag(command, "long"),
                .recursive = manifest || command_flag(command, "recursive"),
                .manifest = manifest,
                .human = command_flag(command, "human-readable"),
        };

        if (manifest && command->json)
                return command_misuse(command, error,
                                      "a manifest is not JSON; ls -R --json has the same facts");

        int r = inspect_open(command, name, &listing.image, error);
        if (r < 0)
                return r;

        r = list(&listing, command_operand(command, 1) ?: "/", error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

const Verb verb_ls = {
        .name = "ls",
        .operands = "IMAGE [PATH]",
        .summary = "List a directory of an image",
        .min_operands = 1,
        .max_operands = 2,
        .uses = FOR_READER,
        .flags =
                (const Flag[]){
                        { "long", 'l', NULL, "Show modes, owners, sizes and times" },
                        { "human-readable", 0, NULL, "Print those sizes with units; also -lh" },
                        { "recursive", 'R', NULL, "List all that is below, by path" },
                        { "manifest", 0, NULL, "Print the tree as pack --manifest reads it" },
                        {},
                },
        .run = run,
};
