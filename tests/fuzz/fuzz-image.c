/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads all of an image in every way there is. Beyond not crashing: whatever `verify` accepts must read
 * without an error, and the same through every path to it. */

#include <string.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "image/walk.h"
#include "verify/verify.h"

/* A small image can honestly describe a huge tree, or a huge file. */
#define ENTRIES_MAX 64
#define READ_SIZE 9000

typedef struct Subject {
        Image *image;
        bool sound;
} Subject;

/* Whether a call succeeded, as it must on a sound image. */
#define succeeds(subject, call)                                  \
        ({                                                       \
                int64_t result_ = (call);                        \
                fuzz_require(result_ >= 0 || !(subject)->sound); \
                result_ >= 0;                                    \
        })

static bool verify(Image *image) {
        _cleanup_(pool_freep) Pool *pool = NULL;
        _cleanup_(work_queue_freep) WorkQueue *queue = NULL;
        _cleanup_(report_freep) Report *report = NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        fuzz_require(pool_new(0, &pool, NULL) >= 0 && work_queue_new(pool, 0, false, &queue, NULL) >= 0);
        fuzz_require(report_new(false, &report) >= 0);

        int r = verify_image(image, NULL, queue, 0, report, &error);
        fuzz_require(r == error.code && (r == 0 || r == -EBADMSG));
        return r == 0;
}

static void read_file(const Subject *subject, const ImageInode *file) {
        static uint8_t whole[READ_SIZE], part[READ_SIZE];
        uint64_t offsets[] = { 0, file->size / 2, file->size - MIN(file->size, READ_SIZE) };

        for (size_t i = 0; i < (file->size > READ_SIZE ? ELEMENTSOF(offsets) : 1); i++) {
                int64_t n = image_read(subject->image, file, offsets[i], whole, READ_SIZE, NULL);
                if (!succeeds(subject, n))
                        continue;
                fuzz_require((uint64_t) n == MIN(READ_SIZE, file->size - offsets[i]));

                size_t skip = n / 3;
                int64_t m = image_read(subject->image, file, offsets[i] + skip, part, n - skip, NULL);
                fuzz_require(m == n - (int64_t) skip && memcmp(whole + skip, part, m) == 0);
        }
}

static void resume_listing(const Subject *subject, const ImageInode *directory) {
        DirectoryCursor cursor, resumed;
        int r = 1;

        fuzz_require(image_directory_begin(subject->image, directory, &cursor, NULL) == 0);
        for (unsigned i = 0; i < 2 * DIRECTORY_HEADER_ENTRIES && r > 0; i++)
                r = image_directory_next(subject->image, &cursor, NULL);

        if (succeeds(subject, r) && succeeds(subject, image_directory_seek(subject->image, directory,
                                                                           cursor.position, &resumed, NULL)))
                fuzz_require(!subject->sound || resumed.position == cursor.position);
}

static void use_public_calls(const Subject *subject, const WalkEntry *entry) {
        _cleanup_free_ char *names = NULL, *target = NULL;
        _cleanup_free_ void *value = NULL;
        sqfsd_directory *directory = NULL;
        sqfsd_inode *inode, *child = NULL;
        sqfsd_stat status;
        const char *name;
        size_t size;

        if (!succeeds(subject,
                      sqfsd_image_lookup(subject->image, entry->path, SQFSD_LOOKUP_NOFOLLOW, &inode, NULL)))
                return;

        fuzz_require(sqfsd_inode_stat(inode, &status) == 0);
        fuzz_require(!subject->sound || status.id == entry->inode.reference);

        if (succeeds(subject, sqfsd_inode_list_xattrs(inode, &names, &size, NULL)) && size > 0)
                fuzz_require(sqfsd_inode_get_xattr(inode, names, &value, &size, NULL) == 0);
        if (S_ISLNK(status.mode) && succeeds(subject, sqfsd_inode_read_link(inode, &target, NULL)))
                fuzz_require(strlen(target) == status.size);
        if (sqfsd_directory_open(inode, &directory, NULL) == 0)
                (void) succeeds(subject, sqfsd_directory_next(directory, &name, &child, NULL));

        sqfsd_inode_free(child);
        sqfsd_directory_free(directory);
        sqfsd_inode_free(inode);
}

static void visit(const Subject *subject, const WalkEntry *entry) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_free_ char *resolved = NULL;
        ImageInode target, next;

        use_public_calls(subject, entry);
        if (image_inode_after(subject->image, &entry->inode, &next, NULL) > 0)
                fuzz_require(next.reference > entry->inode.reference);
        if (entry->inode.type == INODE_FILE)
                read_file(subject, &entry->inode);
        if (entry->inode.type == INODE_DIRECTORY)
                resume_listing(subject, &entry->inode);
        if (entry->inode.type == INODE_SYMLINK)
                (void) image_lookup(subject->image, entry->path, true, &target, &resolved, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        _cleanup_close_ int fd = fuzz_file(data, size);
        const WalkEntry *entry;

        if (sqfsd_image_open(fd, 0, 0, &image, &error) < 0)
                return 0;

        const Subject subject = { image, verify(image) };
        fuzz_require(image_walk_new(image, image_root(image), "", &walk, NULL) == 0);

        for (unsigned i = 0; i < ENTRIES_MAX; i++) {
                int r = image_walk_next(walk, &entry, &error);
                if (!succeeds(&subject, r) || r == 0)
                        break;
                if (!entry->leaving)
                        visit(&subject, entry);
        }
        return 0;
}
