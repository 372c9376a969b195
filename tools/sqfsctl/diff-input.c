/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "image/compare.h"
#include "sqfsctl/diff-input.h"
#include "tree/host-file.h"

static int open_image(DiffInput *input, const Command *command, Error *error) {
        int r = inspect_open(command, input->name, &input->image, error);
        if (r < 0)
                return r;

        const Dialect *dialect = &image_info(input->image)->dialect;
        if (dialect->major == 2 && dialect->minor == 0)
                return error_set(error, -EOPNOTSUPP,
                                 "%s: version 2.0 does not sort its names; unpack it to compare it",
                                 input->name);

        r = image_walk_new(input->image, image_root(input->image), "", &input->walk, error);
        return r < 0 ? error_prefix(error, r, "%s", input->name) : 0;
}

int diff_input_open(DiffInput *input, const Command *command, Error *error) {
        bool is_stdin = strcmp(input->name, "-") == 0;

        input->buffer = malloc(BLOCK_SIZE_MAX);
        if (!input->buffer)
                return error_oom(error);

        if ((is_stdin ? fstat(STDIN_FILENO, &input->status) : stat(input->name, &input->status)) < 0)
                return error_set_errno(error, -errno, "cannot open %s", input->name);
        if (is_stdin || !S_ISDIR(input->status.st_mode))
                return open_image(input, command, error);

        input->host.name = input->name;
        input->host.fd = open(input->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return input->host.fd < 0 ? error_set_errno(error, -errno, "cannot open %s", input->name) : 0;
}

static void forget_entry(DiffInput *input) {
        details_done(&input->details);
        input->details = (InodeDetails){};
        input->entry = NULL;
        input->content_fd = safe_close(input->content_fd);
        input->failure = 0;
        input->lacks_details = false;
}

void diff_input_done(DiffInput *input) {
        forget_entry(input);
        hard_link_names_done(&input->hard_links);
        directory_walk_done(&input->host);
        image_walk_free(input->walk);
        image_free(input->image);
        free(input->buffer);
}

static int step(DiffInput *input, const WalkEntry **ret, Error *error) {
        if (!input->image) {
                *ret = &input->host.current.entry;
                return directory_walk_next(&input->host, error);
        }

        int r = image_walk_next(input->walk, ret, error);
        return r < 0 ? error_prefix(error, r, "%s", input->name) : r;
}

static void read_host_details(DiffInput *input) {
        const Options *options = input->options;
        ImageInode *inode = &input->details.inode;

        input->failure = directory_walk_details(&input->host, !options->no_xattrs, &input->details);
        input->lacks_details = input->failure < 0;

        if (options->owner_uid != OPTION_UNSET) {
                inode->uid = options->owner_uid;
                inode->gid = options->owner_gid;
        } else if (options->all_root)
                inode->uid = inode->gid = 0;
}

int diff_input_advance(DiffInput *input, Error *error) {
        const WalkEntry *entry;
        int r;

        forget_entry(input);
        while ((r = step(input, &entry, error)) > 0 &&
               (entry->leaving || (entry->depth > 0 && glob_set_matches(input->exclude, entry->path))))
                diff_input_skip(input);
        if (r <= 0)
                return r;

        input->entry = entry;
        if (hard_link_names_add(&input->hard_links, entry, &input->first_name) < 0)
                return error_oom(error);
        if (!input->image) {
                read_host_details(input);
                return 0;
        }

        r = details_read(&input->details, input->image, entry, error);
        return r < 0 ? error_prefix(error, r, "%s", input->name) : 0;
}

void diff_input_enter(DiffInput *input) {
        if (input->image || input->failure < 0)
                return;
        if (!input->options->one_file_system || input->host.current.status.st_dev == input->status.st_dev)
                input->failure = directory_walk_enter(&input->host);
}

void diff_input_skip(DiffInput *input) {
        if (input->image)
                image_walk_skip(input->walk);
        else
                directory_walk_skip(&input->host);
}

static bool open_content(DiffInput *input) {
        if (input->content_fd < 0 && input->failure == 0) {
                /* It may have become a FIFO since it was listed. */
                input->content_fd = openat(input->host.current.directory_fd, input->entry->name,
                                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
                input->failure = input->content_fd < 0 ? -errno : 0;
        }
        return input->failure == 0;
}

static int blame(const DiffInput *input, int code, Error *error) {
        return error_prefix(error, code, "%s: /%s", input->name, input->entry->path);
}

int diff_input_read(DiffInput *input, uint64_t offset, void *bytes, size_t size, Error *error) {
        if (input->image) {
                int64_t n = image_read(input->image, &input->entry->inode, offset, bytes, size, error);
                return n < 0 ? blame(input, n, error) : 1;
        }

        if (open_content(input))
                input->failure = host_file_read(input->content_fd, offset, bytes, size);
        return input->failure == 0;
}

/* Lowers `*end` to the first place from `offset` on that may be no hole. */
static int find_data(DiffInput *input, uint64_t offset, uint64_t *end, Error *error) {
        const ImageInode *file = &input->entry->inode;
        BlockCursor cursor;
        ImageBlock block;

        if (!input->image) {
                bool is_sparse = (uint64_t) input->host.current.status.st_blocks * 512 < file->size;

                *end = is_sparse && open_content(input)
                               ? host_file_find_data(input->content_fd, offset, *end)
                               : offset;
                return 0;
        }

        uint64_t block_size = image_info(input->image)->super.block_size;
        uint64_t first = MIN(offset / block_size, file->n_blocks), at = first * block_size;

        int r = image_blocks_begin(input->image, file, first, &cursor, error);
        while (r >= 0 && at < *end && (r = image_blocks_next(input->image, &cursor, &block, 1, error)) > 0 &&
               block.word == 0)
                at += block_size;

        *end = CLAMP(at, offset, *end);
        return r < 0 ? blame(input, r, error) : 0;
}

/* Holes that both have are not read. `host` is asked first, as it answers in one call. */
static int compare_with_host(DiffInput *host, DiffInput *other, Error *error) {
        uint64_t size = host->entry->inode.size;

        for (uint64_t offset = 0; offset < size; offset += BLOCK_SIZE_MAX) {
                uint64_t data = size;

                int r = find_data(host, offset, &data, error);
                if (r >= 0 && data > offset)
                        r = find_data(other, offset, &data, error);
                if (r < 0 || data == size)
                        return r;
                offset = data;

                size_t n = MIN(size - offset, BLOCK_SIZE_MAX);
                r = diff_input_read(host, offset, host->buffer, n, error);
                if (r > 0)
                        r = diff_input_read(other, offset, other->buffer, n, error);
                if (r <= 0 || memcmp(host->buffer, other->buffer, n) != 0)
                        return r;
        }
        return 0;
}

int diff_input_compare_content(DiffInput *old, DiffInput *new, Error *error) {
        const ComparedFile pair[] = {
                { old->image, old->name, old->entry, old->buffer },
                { new->image, new->name, new->entry, new->buffer },
        };

        if (old->entry->inode.size != new->entry->inode.size)
                return 1;
        if (old->image && new->image)
                return compare_content(pair, error);
        return old->image ? compare_with_host(new, old, error) : compare_with_host(old, new, error);
}
