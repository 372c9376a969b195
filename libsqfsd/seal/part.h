/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* A range of a file, such as a partition. There is none if `name` is NULL. */
typedef struct FilePart {
        int fd;
        const char *name;
        uint64_t start, size;
} FilePart;

/* The offset counts from the part's start. Past its end, this fails with -ENODATA. */
int file_part_read(const FilePart *part, uint64_t offset, void *bytes, size_t size, Error *error);

/* Reads at most `limit` bytes into an empty buffer, and puts a NUL after them. */
int file_part_load(const FilePart *part, size_t limit, Buffer *ret, Error *error);
