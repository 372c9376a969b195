/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Compares two images a directory at a time: first the names that only one side has, then each entry that
 * both have. That order is the original's, and is why two walks in step, as in `sqfsctl diff`, do not do. */

#include <fcntl.h>
#include <string.h>

#include "common/inspect.h"
#include "compat/frontend.h"
#include "compat/ng/destination.h"
#include "compat/ng/super-diff.h"
#include "compat/ng/text.h"
#include "image/compare.h"

#define EXIT_DIFFERENT 1
#define EXIT_TROUBLE 2

static const FrontendFlag flags[] = {
        { "--old -a", "IMAGE" },   { "--new -b", "IMAGE" }, { "--no-contents -C" }, { "--no-owner -O" },
        { "--no-permissions -P" }, { "--timestamps -T" },   { "--inode-num -I" },   { "--super -S" },
        { "--extract -e", "DIR" }, { "--help -h" },         { "--version -V" },     {},
};

typedef struct ImagePair {
        ComparedFile sides[2]; /* old and new; `entry` is set for each comparison */
        bool contents, owners, permissions, times, numbers;
        const char *extract_name;
        int extract_fd;
        bool different;
} ImagePair;

typedef struct DirectoryChildren {
        ARRAY(WalkEntry) entries; /* sorted by name */
        Arena paths;
} DirectoryChildren;

static void image_pair_done(ImagePair *pair) {
        for (int i = 0; i < 2; i++) {
                image_free(pair->sides[i].image);
                free(pair->sides[i].buffer);
        }
        safe_close(pair->extract_fd);
}

static void children_done(DirectoryChildren *children) {
        array_done(&children->entries);
        arena_done(&children->paths);
}

static int compare_names(const void *a, const void *b) {
        return strcmp(((const WalkEntry *) a)->name, ((const WalkEntry *) b)->name);
}

static int read_children(Image *image, const WalkEntry *directory, DirectoryChildren *ret, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        int r = image_walk_new(image, &directory->inode, directory->path, &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                if (entry->depth == 0)
                        continue;

                WalkEntry copy = *entry;
                copy.path = arena_copy(&ret->paths, entry->path, entry->path_size);
                if (!copy.path)
                        return error_oom(error);
                copy.name = copy.path + (entry->name - entry->path);
                if (array_append(&ret->entries, copy) < 0)
                        return error_oom(error);
                if (entry->inode.type == INODE_DIRECTORY)
                        image_walk_skip(walk);
        }

        if (ret->entries.n > 1)
                qsort(ret->entries.items, ret->entries.n, sizeof(WalkEntry), compare_names);
        return r;
}

static const WalkEntry *find_child(const DirectoryChildren *children, const WalkEntry *like) {
        return children->entries.n == 0 ? NULL
                                        : bsearch(like, children->entries.items, children->entries.n,
                                                  sizeof(WalkEntry), compare_names);
}

/* Makes the directories on the way, and follows no link. */
static int create_file(int top_fd, char *path) {
        _cleanup_close_ int parent = -EBADF;

        while (strchr(path, '/')) {
                const char *name = strsep(&path, "/");

                if (mkdirat(top_fd, name, 0755) < 0 && errno != EEXIST)
                        return -errno;
                top_fd = openat(top_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
                if (top_fd < 0)
                        return -errno;
                safe_close(TAKE_VALUE(parent, top_fd));
        }

        int fd = openat(top_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        return fd < 0 ? -errno : fd;
}

static int extract_file(const ImagePair *pair, int side, const WalkEntry *entry, Error *error) {
        const char *folder = side == 0 ? "old" : "new";
        _cleanup_free_ char *path = NULL;

        if (!pair->extract_name || entry->inode.type != INODE_FILE)
                return 0;
        if (asprintf(&path, "%s/%s", folder, entry->path) < 0)
                return path = NULL, error_oom(error);

        _cleanup_close_ int fd = create_file(pair->extract_fd, path);
        FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
        if (!file)
                return error_set_errno(error, fd < 0 ? fd : -errno, "cannot create %s/%s/%s",
                                       pair->extract_name, folder, entry->path);

        (void) TAKE_FD(fd);
        int r = inspect_write_content(pair->sides[side].image, &entry->inode, file, error);
        if (fclose(file) != 0 && r >= 0)
                r = error_set_errno(error, -errno, "cannot write its content");
        return r < 0 ? error_prefix(error, r, "%s/%s/%s", pair->extract_name, folder, entry->path) : 0;
}

static int report_one_sided(ImagePair *pair, int side, const WalkEntry *top, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        pair->different = true;
        int r = image_walk_new(pair->sides[side].image, &top->inode, top->path, &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0)
                if (!entry->leaving) {
                        ng_print("%c %s\n", "<>"[side], entry -> path);
                        r = extract_file(pair, side, entry, error);
                }
        return r;
}

static int compare_entries(ImagePair *pair, const WalkEntry *old, const WalkEntry *new, Error *error);

static int
report_names(ImagePair *pair, const DirectoryChildren *old, const DirectoryChildren *new, Error *error) {
        int r = 0;

        for (size_t i = 0, j = 0; r >= 0 && (i < old->entries.n || j < new->entries.n);) {
                int order = i == old->entries.n ? 1
                            : j == new->entries.n
                                    ? -1
                                    : compare_names(&old->entries.items[i], &new->entries.items[j]);

                if (order != 0)
                        r = report_one_sided(pair, order > 0,
                                             order > 0 ? &new->entries.items[j] : &old->entries.items[i],
                                             error);
                i += order <= 0;
                j += order >= 0;
        }
        return r;
}

static int compare_directories(ImagePair *pair, const WalkEntry *old, const WalkEntry *new, Error *error) {
        _cleanup_(children_done) DirectoryChildren before = {}, after = {};

        int r = read_children(pair->sides[0].image, old, &before, error);
        if (r >= 0)
                r = read_children(pair->sides[1].image, new, &after, error);
        if (r >= 0)
                r = report_names(pair, &before, &after, error);

        for (size_t i = 0; r >= 0 && i < before.entries.n; i++) {
                const WalkEntry *partner = find_child(&after, &before.entries.items[i]);

                if (partner)
                        r = compare_entries(pair, &before.entries.items[i], partner, error);
        }
        return r;
}

static int compare_files(ImagePair *pair, const WalkEntry *old, const WalkEntry *new, Error *error) {
        pair->sides[0].entry = old;
        pair->sides[1].entry = new;

        int r = pair->contents ? compare_content(pair->sides, error) : old->inode.size != new->inode.size;
        if (r <= 0)
                return r;

        pair->different = true;
        ng_print("regular file /%s differs\n", old->path);
        return extract_file(pair, 0, old, error) ?: extract_file(pair, 1, new, error);
}

static void report_if(ImagePair *pair, bool differs, const WalkEntry *entry, const char *what) {
        if (differs)
                ng_print("/%s has %s\n", entry->path, what);
        pair->different |= differs;
}

static int compare_links(ImagePair *pair, const WalkEntry *old, const WalkEntry *new, Error *error) {
        /* Not on the stack, which holds a frame for each level of directories. */
        char *targets[2] = { (char *) pair->sides[0].buffer, (char *) pair->sides[1].buffer };

        for (int i = 0; i < 2; i++) {
                int r = image_read_link(pair->sides[i].image, &(i == 0 ? old : new)->inode, targets[i],
                                        error);
                if (r < 0)
                        return error_prefix(error, r, "%s: /%s", pair->sides[i].image_name, old->path);
        }
        report_if(pair, strcmp(targets[0], targets[1]) != 0, old, "a different link target");
        return 0;
}

static int compare_entries(ImagePair *pair, const WalkEntry *old, const WalkEntry *new, Error *error) {
        const ImageInode *a = &old->inode, *b = &new->inode;

        report_if(pair, a->type != b->type, old, "a different type");
        if (a->type != b->type)
                return 0;

        report_if(pair, a->extended != b->extended, old, b->extended ? "an extended type" : "a basic type");
        report_if(pair, pair->permissions && a->permissions != b->permissions, old, "different permissions");
        report_if(pair, pair->owners && (a->uid != b->uid || a->gid != b->gid), old, "different ownership");
        report_if(pair, pair->times && a->mtime != b->mtime, old, "a different timestamp");
        report_if(pair, pair->numbers && a->number != b->number, old, "a different inode number");
        report_if(pair, a->device_major != b->device_major || a->device_minor != b->device_minor, old,
                  "different device number");

        switch (a->type) {
        case INODE_DIRECTORY:
                return compare_directories(pair, old, new, error);
        case INODE_FILE:
                return compare_files(pair, old, new, error);
        case INODE_SYMLINK:
                return compare_links(pair, old, new, error);
        default:
                return 0;
        }
}

/* One whole walk refuses loops and excessive depth, which bounds the recursion above. */
static int open_side(const Command *command, const char *flag, ComparedFile *side, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        side->image_name = command_flag(command, flag);
        if (!side->image_name)
                return error_set(error, -EINVAL, "give an image with %s", flag);
        side->buffer = malloc(BLOCK_SIZE_MAX);
        if (!side->buffer)
                return error_oom(error);

        int r = inspect_open(command, side->image_name, &side->image, error);
        if (r < 0)
                return r;

        r = image_walk_new(side->image, image_root(side->image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0)
                continue;
        return r < 0 ? error_prefix(error, r, "%s", side->image_name) : 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(image_pair_done) ImagePair pair = {
                .contents = !command_flag(command, "--no-contents"),
                .owners = !command_flag(command, "--no-owner"),
                .permissions = !command_flag(command, "--no-permissions"),
                .times = command_flag(command, "--timestamps"),
                .numbers = command_flag(command, "--inode-num"),
                .extract_name = command_flag(command, "--extract"),
                .extract_fd = -EBADF,
        };

        if (command->operands.n > 0)
                return error_set(error, -EINVAL, "give the images with --old and --new");

        int r = open_side(command, "--old", &pair.sides[0], error)
                        ?: open_side(command, "--new", &pair.sides[1], error);
        if (r >= 0 && pair.extract_name)
                r = pair.extract_fd = open_destination(pair.extract_name, error);
        if (r < 0)
                return r;

        Image *old = pair.sides[0].image, *new = pair.sides[1].image;
        r = compare_entries(&pair, &(WalkEntry){ .path = "", .inode = *image_root(old) },
                            &(WalkEntry){ .path = "", .inode = *image_root(new) }, error);
        if (r < 0)
                return r;

        /* The original looks at the superblocks only if the trees are equal. */
        if (!pair.different && command_flag(command, "--super"))
                pair.different = super_diff_print(&image_info(old)->super, &image_info(new)->super);
        return pair.different ? EXIT_DIFFERENT : 0;
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "sqfsdiff",
                .usage = "[FLAG...] --old IMAGE --new IMAGE",
                .style = STYLE_GNU,
                .tables = (const FrontendFlag *const[]){ flags, NULL },
                .counts_operands = true,
                .failure_status = EXIT_TROUBLE,
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
