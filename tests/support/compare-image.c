/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* compare-image IMAGE OFFSET DIRECTORY: several threads each read all of one image through the public header
 * alone, at random offsets too, and compare it with the directory that it was made from. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "sqfsd-image.h"

#define N_THREADS 4
#define PIECE_MAX 300000

typedef struct Comparer {
        pthread_t thread;
        sqfsd_image *image;
        sqfsd_error error;
        unsigned seed, n_entries;
        char path[PATH_MAX]; /* on the host; the path in the image starts at `root_size` */
        size_t root_size;
        char ours[PIECE_MAX], theirs[PIECE_MAX];
} Comparer;

static void expect(const Comparer *c, bool holds, const char *condition) {
        if (holds)
                return;
        fprintf(stderr, "%s: not %s (%s)\n", c->path, condition, sqfsd_error_message(&c->error));
        _exit(EXIT_FAILURE);
}

#define EXPECT(c, condition) expect(c, condition, #condition)

static size_t compare_piece(Comparer *c, const sqfsd_inode *inode, int fd, uint64_t offset) {
        size_t size = 1 + rand_r(&c->seed) % (rand_r(&c->seed) % 2 ? PIECE_MAX : 5000);
        int64_t n = sqfsd_inode_read(inode, offset, c->ours, size, &c->error);

        EXPECT(c, n >= 0 && n == pread(fd, c->theirs, size, offset));
        EXPECT(c, memcmp(c->ours, c->theirs, n) == 0);
        return n;
}

static void compare_content(Comparer *c, const sqfsd_inode *inode, uint64_t size) {
        int fd = open(c->path, O_RDONLY | O_CLOEXEC);

        for (uint64_t offset = 0; offset < size;) {
                offset += compare_piece(c, inode, fd, offset);
                compare_piece(c, inode, fd, rand_r(&c->seed) % (size + 2));
        }
        EXPECT(c, sqfsd_inode_read(inode, UINT64_MAX, c->ours, 1, NULL) == 0);
        close(fd);
}

static void compare_xattrs(Comparer *c, const sqfsd_inode *inode) {
        size_t names_size, size;
        char *names;
        void *value;

        EXPECT(c, sqfsd_inode_list_xattrs(inode, &names, &names_size, &c->error) == 0);
        EXPECT(c, (ssize_t) names_size == llistxattr(c->path, NULL, 0));
        for (size_t at = 0; at < names_size; at += strlen(names + at) + 1) {
                EXPECT(c, sqfsd_inode_get_xattr(inode, names + at, &value, &size, &c->error) == 0);
                EXPECT(c, (ssize_t) size == lgetxattr(c->path, names + at, c->theirs, XATTR_SIZE_MAX));
                EXPECT(c, memcmp(value, c->theirs, size) == 0 && ((char *) value)[size] == 0);
                free(value);
        }
        EXPECT(c, sqfsd_inode_get_xattr(inode, "user.absent", &value, &size, NULL) == -ENODATA);
        free(names);
}

static void compare_link(Comparer *c, const sqfsd_inode *inode) {
        char *target;

        EXPECT(c, sqfsd_inode_read_link(inode, &target, &c->error) == 0);
        EXPECT(c, (ssize_t) strlen(target) == readlink(c->path, c->theirs, PATH_MAX));
        EXPECT(c, memcmp(target, c->theirs, strlen(target)) == 0);
        EXPECT(c, sqfsd_inode_read(inode, 0, c->ours, 1, NULL) == -EINVAL);
        free(target);
}

static void compare_entry(Comparer *c, const sqfsd_inode *inode);

static void compare_directory(Comparer *c, const sqfsd_inode *inode) {
        size_t end = strlen(c->path);
        sqfsd_directory *directory;
        sqfsd_inode *child;
        const char *name;
        int r;

        EXPECT(c, sqfsd_inode_read(inode, 0, c->ours, 1, NULL) == -EISDIR);
        EXPECT(c, sqfsd_directory_open(inode, &directory, &c->error) == 0);
        while ((r = sqfsd_directory_next(directory, &name, &child, &c->error)) > 0) {
                snprintf(c->path + end, sizeof(c->path) - end, "/%s", name);
                compare_entry(c, child);
                sqfsd_inode_free(child);

                /* A name that sorts just after this one must not be found. */
                snprintf(c->path + end, sizeof(c->path) - end, "/%s\1", name);
                EXPECT(c, sqfsd_image_lookup(c->image, c->path + c->root_size, 0, &child, NULL) == -ENOENT);
        }
        c->path[end] = 0;
        EXPECT(c, r == 0);
        sqfsd_directory_free(directory);
}

static void compare_entry(Comparer *c, const sqfsd_inode *inode) {
        sqfsd_stat ours, by_path;
        struct stat theirs = {};
        sqfsd_inode *found;

        c->n_entries++;
        EXPECT(c, sqfsd_inode_stat(inode, &ours) == 0 && lstat(c->path, &theirs) == 0);
        EXPECT(c, ours.mode == theirs.st_mode && ours.mtime == theirs.st_mtime);
        EXPECT(c, ours.uid == theirs.st_uid && ours.gid == theirs.st_gid);
        EXPECT(c, makedev(ours.device_major, ours.device_minor) == theirs.st_rdev);
        EXPECT(c, S_ISDIR(ours.mode) ||
                          (ours.n_links == theirs.st_nlink && (off_t) ours.size == theirs.st_size));

        EXPECT(c, sqfsd_image_lookup(c->image, c->path + c->root_size, SQFSD_LOOKUP_NOFOLLOW, &found,
                                     &c->error) == 0);
        EXPECT(c, sqfsd_inode_stat(found, &by_path) == 0 && by_path.id == ours.id);
        sqfsd_inode_free(found);

        compare_xattrs(c, inode);
        if (S_ISDIR(ours.mode))
                compare_directory(c, inode);
        else if (S_ISREG(ours.mode))
                compare_content(c, inode, ours.size);
        else if (S_ISLNK(ours.mode))
                compare_link(c, inode);
}

static void *compare_tree(void *argument) {
        Comparer *c = argument;
        sqfsd_inode *root;

        EXPECT(c, sqfsd_image_lookup(c->image, "/", 2, &root, NULL) == -EINVAL);
        EXPECT(c, sqfsd_image_lookup(c->image, "/../.", 0, &root, &c->error) == 0);
        compare_entry(c, root);
        sqfsd_inode_free(root);
        return NULL;
}

int main(int argc, char **argv) {
        static Comparer comparers[N_THREADS];
        Comparer *first = comparers;
        sqfsd_image_info info;
        sqfsd_image *image;

        EXPECT(first, argc == 4);
        int fd = open(argv[1], O_RDONLY | O_CLOEXEC);
        uint64_t offset = strtoull(argv[2], NULL, 10);

        EXPECT(first, sqfsd_image_open(fd, offset, 1, &image, NULL) == -EINVAL);
        EXPECT(first, sqfsd_image_open(fd, offset + 1, 0, &image, NULL) == -EMEDIUMTYPE);
        EXPECT(first, sqfsd_image_open(fd, offset, 0, &image, &first->error) == 0);
        EXPECT(first, lseek(fd, 0, SEEK_CUR) == 0 && close(fd) == 0);

        for (Comparer *c = comparers; c < comparers + N_THREADS; c++) {
                c->image = image;
                c->seed = c - comparers;
                c->root_size = snprintf(c->path, sizeof(c->path), "%s", argv[3]);
                if (pthread_create(&c->thread, NULL, compare_tree, c) != 0)
                        return EXIT_FAILURE;
        }
        for (Comparer *c = comparers; c < comparers + N_THREADS; c++)
                pthread_join(c->thread, NULL);

        EXPECT(first, sqfsd_image_get_info(image, &info) == 0);
        printf("%u.%u %s %u %u\n", info.version_major, info.version_minor, info.compressor, info.block_size,
               first->n_entries);
        sqfsd_image_free(image);
        return EXIT_SUCCESS;
}
