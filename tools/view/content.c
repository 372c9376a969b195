/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens regular files and changes their bytes. staging/state.h says which of them come from the image.
 *
 * A write into a block that is still the image's first copies the rest of that block into the data file. One
 * past `base_size` copies nothing. */

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "base/bytes.h"
#include "view/internal.h"

/* Open files leave this many descriptors for syncing, for the journal, and for ending the server. */
#define SPARE_DESCRIPTORS 16

/* For a descriptor that stays open. Each new one gets the lowest free number. */
static int open_data_to_keep(const View *view, NodeId id, int flags, Error *error) {
        struct rlimit limit;

        int fd = staging_open_data(view->staging, id, O_RDWR | flags, error);
        if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
            (rlim_t) fd + SPARE_DESCRIPTORS < limit.rlim_cur)
                return fd;

        safe_close(fd);
        return data_error(-EMFILE, "open", error);
}

static int hold(View *view, NodeId id, ViewFile **ret, Error *error) {
        ViewFile *known = VALUE_TO_PTR(hashmap_get(&view->files, id));
        ViewNode node;

        if (known) {
                known->n_opens++;
                *ret = known;
                return 0;
        }

        int r = view_node(view, id, &node, error);
        if (r < 0)
                return r;

        _cleanup_close_ int fd = node.attributes.has_data ? open_data_to_keep(view, id, 0, error) : -EBADF;
        if (node.attributes.has_data && fd < 0)
                return fd;

        _cleanup_free_ ViewFile *file = malloc(sizeof(*file));
        if (!file || hashmap_add(&view->files, id, PTR_TO_VALUE(file)) < 0)
                return error_oom(error);

        *file = (ViewFile){ id, 1, TAKE_FD(fd), node.base };
        *ret = TAKE_PTR(file);
        return 0;
}

static void let_go(View *view, ViewFile *file) {
        if (--file->n_opens > 0)
                return;

        hashmap_remove(&view->files, file->id, PTR_TO_VALUE(file));
        view_drop_if_unused(view, file->id);
        safe_close(file->data_fd);
        free(file);
}

int view_open(View *view, NodeId id, ViewFile **ret, Error *error) {
        VIEW_WRITE_SCOPE(view);

        return hold(view, id, ret, error);
}

void view_close(View *view, ViewFile *file) {
        VIEW_WRITE_SCOPE(view);

        let_go(view, file);
}

/* Deleted files keep their room until the journal is synced. */
static bool makes_room(View *view, int code) {
        return (code == -ENOSPC || code == -EDQUOT) && view->staging->unused.n > 0 &&
               staging_sync(view->staging, NULL) >= 0;
}

int view_create_data(View *view, NodeId id, Error *error) {
        int fd = open_data_to_keep(view, id, O_CREAT, NULL);

        if (fd >= 0)
                return fd;

        (void) makes_room(view, fd);
        return open_data_to_keep(view, id, O_CREAT, error);
}

static int set_mtime(int fd, struct timespec time, Error *error) {
        return futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, time }) < 0
                       ? data_error(-errno, "set the time of", error)
                       : 0;
}

/* Gives a file its data file, if it has none, and keeps at most `size` bytes of it then. */
static int start_data(View *view, ViewFile *file, uint64_t size, Error *error) {
        ViewNode node;

        if (file->data_fd >= 0)
                return 0;

        int r = view_node_to_change(view, file->id, &node, error);
        if (r < 0 || !S_ISREG(node.attributes.mode))
                return r < 0 ? r : S_ISDIR(node.attributes.mode) ? -EISDIR : -EINVAL;

        _cleanup_close_ int fd = view_create_data(view, file->id, error);
        if (fd < 0)
                return fd;

        StagedAttributes *attributes = &node.attributes;
        attributes->has_data = true;
        attributes->base_size = MIN(attributes->base_size, size);
        if (ftruncate(fd, attributes->base_size) < 0)
                return data_error(-errno, "resize", error);

        r = set_mtime(fd,
                      (struct timespec){ .tv_sec = attributes->mtime.seconds,
                                         .tv_nsec = attributes->mtime.nanoseconds },
                      error);
        if (r >= 0 && attributes->base_size > 0)
                r = staging_sync_data(view->staging, fd, error);
        if (r >= 0)
                r = view_save_node(view, &node, error);
        if (r >= 0)
                file->data_fd = TAKE_FD(fd);
        return r;
}

/* Returns how much was written, which is less only if something was. */
static int64_t write_data(
        View *view, const ViewFile *file, uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        size_t done = 0;

        while (done < size) {
                ssize_t n = pwrite(file->data_fd, bytes + done, size - done, offset + done);
                int code = n < 0 ? -errno : 0;

                if (n < 0 && !makes_room(view, code))
                        return done > 0 ? (int64_t) done : data_error(code, "write", error);
                done += MAX(n, 0);
        }
        return done;
}

static int write_whole(
        View *view, const ViewFile *file, uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        int64_t n = write_data(view, file, offset, bytes, size, error);

        return n < 0 ? (int) n : (size_t) n < size ? data_error(-ENOSPC, "write", error) : 0;
}

/* The data file may hold anything there, from a process that died before it had saved the block. */
static int copy_block(View *view, const ViewFile *file, StagedNode *node, uint64_t block, Error *error) {
        uint64_t start = block * view->state->block_size;
        size_t size = MIN(node->attributes.base_size - start, view->state->block_size);

        _cleanup_free_ uint8_t *bytes = malloc(size);
        int64_t n =
                bytes ? image_read(view->image, &file->base, start, bytes, size, error) : error_oom(error);
        if (n < 0)
                return n;

        bool is_punched =
                bytes_all_equal(bytes, n, 0) &&
                fallocate(file->data_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, size) == 0;
        int r = is_punched ? 0 : write_whole(view, file, start, bytes, n, error);
        return r < 0 ? r : staging_add_block(node, block, error);
}

/* Writes up to the end of one block that is still the image's. */
static int64_t write_over_image(View *view,
                                const ViewFile *file,
                                StagedNode *node,
                                uint64_t offset,
                                const uint8_t *bytes,
                                size_t size,
                                Error *error) {
        uint64_t block_size = view->state->block_size, block = offset / block_size;
        uint64_t end = MIN((block + 1) * block_size, node->attributes.base_size);

        size = MIN(size, end - offset);
        if (offset % block_size != 0 || offset + size < end)
                return copy_block(view, file, node, block, error)
                               ?: write_data(view, file, offset, bytes, size, error);

        int r = write_whole(view, file, offset, bytes, size, error) ?: staging_add_block(node, block, error);
        return r < 0 ? r : (int64_t) size;
}

static uint64_t largest_size(const View *view) {
        return (uint64_t) LIMIT_FILE_BLOCKS * image_info(view->image)->super.block_size;
}

int64_t
view_write(View *view, ViewFile *file, uint64_t offset, const void *bytes, size_t size, Error *error) {
        VIEW_WRITE_SCOPE(view);
        size_t done = 0;

        if (offset > largest_size(view) || size > largest_size(view) - offset)
                return -EFBIG;

        int r = size > 0 ? start_data(view, file, UINT64_MAX, error) : 0;
        if (r < 0)
                return r;

        for (StagedNode *node = staged_node(view->state, file->id); done < size;) {
                const uint8_t *rest = (const uint8_t *) bytes + done;
                bool in_image;

                uint64_t extent = staged_extent(view->state, node, offset + done, offset + size, &in_image);
                int64_t n = in_image ? write_over_image(view, file, node, offset + done, rest, extent, error)
                                     : write_data(view, file, offset + done, rest, extent, error);
                if (n < 0)
                        return done > 0 ? (int64_t) done : n;
                done += n;
        }
        return done;
}

/* Were the record lost, growing the file again would bring back what was cut off. */
static int lower_base(View *view, const ViewFile *file, uint64_t size, Error *error) {
        ViewNode node;

        int r = view_node_to_change(view, file->id, &node, error);
        if (r < 0 || node.attributes.base_size <= size)
                return r;

        node.attributes.base_size = size;
        return staging_sync_data(view->staging, file->data_fd, error) ?: view_save_node(view, &node, error);
}

static int truncate_file(View *view, ViewFile *file, uint64_t size, Error *error) {
        int r = start_data(view, file, size, error);
        if (r < 0)
                return r;
        if (ftruncate(file->data_fd, size) < 0)
                return data_error(-errno, "resize", error);

        r = lower_base(view, file, size, error);
        if (r < 0) {
                staged_node(view->state, file->id)->attributes.base_size = size;
                view->staging->failed = true;
        }
        return r;
}

int view_truncate(View *view, NodeId id, uint64_t size, Error *error) {
        VIEW_WRITE_SCOPE(view);
        ViewFile *file;

        int r = size > largest_size(view) ? -EFBIG : hold(view, id, &file, error);
        if (r < 0)
                return r;

        r = truncate_file(view, file, size, error);
        let_go(view, file);
        return r;
}

/* Stages the block that has `offset` within it, so that the data file may change on one side of that. */
static int split_block(View *view, const ViewFile *file, StagedNode *node, uint64_t offset, Error *error) {
        uint64_t block = offset / view->state->block_size;

        return offset % view->state->block_size == 0 || offset >= node->attributes.base_size ||
                               staged_has_block(node, block)
                       ? 0
                       : copy_block(view, file, node, block, error);
}

int view_allocate(View *view, ViewFile *file, int mode, uint64_t offset, uint64_t size, Error *error) {
        uint64_t block_size = view->state->block_size, end = offset + size;
        bool zeroes = mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
        VIEW_WRITE_SCOPE(view);

        if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
                return -EOPNOTSUPP;
        if (offset > largest_size(view) || size > largest_size(view) - offset)
                return -EFBIG;

        int r = start_data(view, file, UINT64_MAX, error);
        StagedNode *node = staged_node(view->state, file->id);
        if (r >= 0 && zeroes)
                r = split_block(view, file, node, offset, error)
                            ?: split_block(view, file, node, end, error);
        if (r < 0)
                return r;

        while (fallocate(file->data_fd, mode, offset, size) < 0) {
                r = -errno;
                if (!makes_room(view, r))
                        return r == -EOPNOTSUPP ? r : data_error(r, "allocate", error);
        }

        r = 0;
        for (uint64_t at = offset; zeroes && r >= 0 && at < MIN(end, node->attributes.base_size);
             at += block_size - at % block_size)
                r = staged_has_block(node, at / block_size)
                            ? 0
                            : staging_add_block(node, at / block_size, error);
        return r;
}

static int stage_whole(View *view, ViewFile *file, Error *error) {
        struct stat before;

        int r = start_data(view, file, UINT64_MAX, error);
        if (r < 0)
                return r;

        StagedNode *node = staged_node(view->state, file->id);
        if (node->attributes.base_size == 0)
                return 0;
        if (fstat(file->data_fd, &before) < 0)
                return data_error(-errno, "read", error);

        for (uint64_t block = 0; r >= 0 && block * view->state->block_size < node->attributes.base_size;
             block++)
                r = staged_has_block(node, block) ? 0 : copy_block(view, file, node, block, error);
        if (r >= 0)
                r = set_mtime(file->data_fd, before.st_mtim, error)
                            ?: staging_save_blocks(view->staging, node, error);
        return r < 0 ? r : lower_base(view, file, 0, error);
}

int view_open_whole(View *view, NodeId id, int flags, Error *error) {
        VIEW_WRITE_SCOPE(view);
        ViewFile *file;

        int r = hold(view, id, &file, error);
        if (r < 0)
                return r;

        r = flags & O_TRUNC ? truncate_file(view, file, 0, error) : stage_whole(view, file, error);
        if (r >= 0)
                r = staging_open_data(view->staging, id, flags & (O_ACCMODE | O_APPEND | O_SYNC), error);
        let_go(view, file);
        return r;
}

static int save_blocks(View *view, const ViewFile *file, Error *error) {
        StagedNode *node = staged_node(view->state, file->id);

        return node ? staging_save_blocks(view->staging, node, error) : 0;
}

int view_flush(View *view, ViewFile *file, Error *error) {
        VIEW_WRITE_SCOPE(view);

        return save_blocks(view, file, error);
}

int view_sync(View *view, ViewFile *file, Error *error) {
        VIEW_WRITE_SCOPE(view);

        if (!view->staging)
                return 0;
        if (file && file->data_fd >= 0 && fsync(file->data_fd) < 0)
                return data_error(-errno, "sync", error);
        return (file ? save_blocks(view, file, error) : 0) ?: staging_sync(view->staging, error);
}
