/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One side of a comparison: an image or a directory, and where its walk stands.
 *
 * What the host does not let us read is no reason to stop. It is noted in `failure`, and the comparison
 * goes on without that part. */

#include "base/glob.h"
#include "sqfsctl/directory-walk.h"

typedef struct DiffInput {
        const char *name;
        const Options *options;
        GlobSet *exclude;

        Image *image; /* NULL for a directory */
        ImageWalk *walk;
        DirectoryWalk host;
        struct stat status; /* of the image's file, or of the top directory */
        HardLinkNames hard_links;
        uint8_t *buffer; /* of BLOCK_SIZE_MAX bytes */

        const WalkEntry *entry; /* NULL after the last */
        InodeDetails details;
        const char *first_name; /* if the entry is a further hard link */
        int content_fd;         /* of the host's file, once it has been read from */
        int failure;            /* why some of the host's entry could not be read, or 0 */
        bool lacks_details;     /* that was its target or its xattrs */
} DiffInput;

#define DIFF_INPUT(name_, options_) \
        { .name = (name_), .options = (options_), .host.fd = -EBADF, .content_fd = -EBADF }

/* Open both sides before advancing either, which changes the working directory. */
int diff_input_open(DiffInput *input, const Command *command, Error *error);
void diff_input_done(DiffInput *input);

int diff_input_advance(DiffInput *input, Error *error);

/* For a directory that is the current entry: makes its children come next, or leaves them out. */
void diff_input_enter(DiffInput *input);
void diff_input_skip(DiffInput *input);

/* Reads from the current entry, a file. Returns 1, or 0 after noting a failure. */
int diff_input_read(DiffInput *input, uint64_t offset, void *bytes, size_t size, Error *error);

/* Returns 1 if the two current files are known to differ, or 0. */
int diff_input_compare_content(DiffInput *old, DiffInput *new, Error *error);
