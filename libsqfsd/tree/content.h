/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Where a regular file's bytes come from, and where they were put. Each kind of source has a provider, so
 * the packer reads a host's file, a tar's member and a file of an old image in the same way. */

#include "base/error.h"

typedef struct Inode Inode;
typedef struct ContentProvider ContentProvider;

/* One thread's access to one file. */
typedef struct ContentHandle {
        const Inode *inode;
        int fd;      /* for the provider to use */
        void *state; /* likewise */

        /* Kept from file to file: whatever the provider keeps for this thread, such as an open directory. */
        void *scratch;
        void (*free_scratch)(void *scratch);
} ContentHandle;

/* Several threads may each open a handle on the same file, while another calls source_next(). Errors name
 * the file. */
struct ContentProvider {
        /* A stream. Its file is opened once and read at rising offsets, one thread at a time, before the
         * source is asked for the next. */
        bool sequential;

        /* If above 0, its files are stored after those of a lower rank, in the order of their offsets. */
        uint32_t rank;

        /* The caller has set handle->inode. May be NULL. */
        int (*open)(ContentProvider *provider, ContentHandle *handle, Error *error);

        /* Reads exactly `size` bytes, all within the file; holes read as zeros. */
        int (*read)(ContentProvider *provider,
                    ContentHandle *handle,
                    uint64_t offset,
                    void *bytes,
                    size_t size,
                    Error *error);

        /* The first offset at or after `offset` that may hold data, or the file's size. Called only on
         * content with `has_holes`. */
        int (*find_data)(ContentProvider *provider,
                         ContentHandle *handle,
                         uint64_t offset,
                         uint64_t *ret,
                         Error *error);

        /* Always releases the file; fails if it is not as it was when the tree was made. May be NULL. */
        int (*close)(ContentProvider *provider, ContentHandle *handle, Error *error);

        /* All that is called for a file of size 0: fails if it has grown, or has content after all. The
         * handle has no file open, and is there for its scratch. May be NULL. */
        int (*check_empty)(ContentProvider *provider,
                           ContentHandle *handle,
                           const Inode *inode,
                           Error *error);

        /* For a file that has changed in part, and still has its location in the old image: whether this
         * block, or the tail if it is the last, is as it is stored there. NULL for any other. */
        bool (*keeps_block)(const Inode *inode, uint64_t block);
};

#define CONTENT_HANDLE_NULL ((ContentHandle){ .fd = -EBADF })

/* Closes the file that the handle has open, if it is another, and opens this one. NULL only closes. */
int content_handle_switch(ContentHandle *handle, const Inode *inode, Error *error);

int content_handle_read(ContentHandle *handle, uint64_t offset, void *bytes, size_t size, Error *error);

/* How many bytes from the block at `offset` on the provider knows to be zeros: whole blocks, or all up to
 * `end`. */
int content_handle_measure_hole(ContentHandle *handle,
                                uint64_t offset,
                                uint64_t end,
                                uint32_t block_size,
                                uint64_t *ret,
                                Error *error);

void content_handle_done(ContentHandle *handle);

typedef enum StorageChoice {
        CHOICE_DEFAULT, /* as the image's settings say */
        CHOICE_YES,
        CHOICE_NO,
} StorageChoice;

/* Where one file is to be stored otherwise than the rest. Zeroed, it asks for nothing. pack/data/area.h says
 * what follows from each. */
typedef struct Storage {
        StorageChoice compress : 2, fragments : 2, tail_packing : 2;
        bool no_dedup : 1, no_holes : 1;
        unsigned alignment_log : 8;  /* of the position of its first block */
        unsigned fragment_group : 8; /* from 1 to LIMIT_FRAGMENT_GROUPS, or 0 for none */
} Storage;

typedef struct Content {
        ContentProvider *provider; /* NULL if the location is already set; may be so for an empty file */
        union {                    /* the provider's own */
                uint64_t offset;
                void *cookie;
        };
        bool has_holes; /* worth asking find_data() about; never changes the image */
        Storage storage;
} Content;

/* Where a file's content lies in an image. */
typedef struct Location {
        uint64_t start; /* of its first stored block; the others follow without a gap */

        /* As in block-list.h. It covers size / block size blocks: rounded down with a fragment, else up. */
        const uint32_t *words;

        uint32_t fragment;        /* the block that has its tail, or UINT32_MAX */
        uint32_t fragment_offset; /* of the tail in that block, once expanded */
} Location;
