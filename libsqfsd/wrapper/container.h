/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A container is a wrapper whose content is not one plain range of its file: a gzip stream or a UBI volume.
 * The content is decoded into a file without a name, which is then searched and edited like any other.
 * nest.c puts that file and the one around it together again. */

#include "wrapper/file.h"

/* The most that one search decodes, and how deep it goes. sqfsctl(1) states both. */
#define CONTAINER_BYTES_MAX GIB(4)
#define CONTAINER_DEPTH_MAX 4

/* A descriptor whose reads notice a cancel. */
typedef struct CancelableFile {
        NamedDescriptor descriptor;
        Report *report; /* may be NULL */
} CancelableFile;

/* Writing is for files from scratch_file_open(), and leaves holes for zeros at the end. */
WrapperFile cancelable_file(const CancelableFile *file);

/* Opens a file without a name, which takes its name for messages and its report from `like`. */
int scratch_file_open(const CancelableFile *like, CancelableFile *ret, Error *error);

/* New content, and where its stored form is to go. */
typedef struct ContainerWrite {
        WrapperFile content;
        uint64_t size;
        WrapperFile output;
        uint64_t offset;

        /* Writes the content as raw deflate data. The engine lends this, as the tools link no encoder. */
        int (*deflate)(const struct ContainerWrite *write, int level, uint64_t *ret_size, Error *error);
} ContainerWrite;

typedef struct Container Container;

typedef struct ContainerType {
        const char *name; /* users and programs see it, so it never changes */
        bool is_flashed;  /* as it is, and not decoded first */

        /* The offset in the outer file that stands for this one in the content. */
        uint64_t (*outer_offset)(const Container *container, uint64_t offset);

        /* The largest content that can be stored in `room` bytes. NULL if that depends on the content. */
        uint64_t (*capacity)(const Container *container, uint64_t room);

        int (*write)(const Container *container,
                     const ContainerWrite *write,
                     uint64_t *ret_size,
                     Error *error);
        void (*free_state)(void *state);
} ContainerType;

struct Container {
        const ContainerType *type;
        void *state;

        const Container *outer; /* whose content this one is stored in, or NULL */
        CancelableFile file;    /* that content, or else the user's file; borrowed */
        uint64_t file_size;
        Span stored;

        CancelableFile content;
        uint64_t size;
        uint64_t n_erased; /* bytes of 0xff at the end, which may or may not have been written */

        uint64_t dump_capacity; /* the largest content, if the file is a whole flash; else UINT64_MAX */
        const char *damage;     /* a fault that leaves the content readable */
};

/* Where a container may start, and what is left of CONTAINER_BYTES_MAX. */
typedef struct ContainerProbe {
        const Container *outer;
        CancelableFile file;
        Span region; /* up to the end of the file */
        uint64_t *budget;
} ContainerProbe;

/* With empty content. Takes over `state`, even on failure. */
int container_new(
        const ContainerType *type, void *state, const ContainerProbe *probe, Container **ret, Error *error);
Container *container_free(Container *container);
DEFINE_CLEANUP(Container *, container_free);

/* Adds to the content, or gives -EFBIG once the budget is spent. */
int container_append(Container *container, uint64_t *budget, const void *bytes, size_t size, Error *error);
