/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reading content from the host's files, and noticing when they change. */

#include "tree/tree.h"

/* Hashes of what changes when a file is written, in few enough bytes to keep for every file. */
typedef struct FileVersion {
        uint32_t data;   /* from the size and mtime */
        uint32_t status; /* from the ctime; 0 for a file with several names, where linking changes it */
} FileVersion;

FileVersion file_version_of(const struct stat *status);

/* These return -ESTALE if the file is shorter than it was, or otherwise changed. */
int host_file_read(int fd, uint64_t offset, void *bytes, size_t size);
int host_file_check(int fd, FileVersion version);

/* For a file whose size was 0. Returns -ESTALE if it has grown, and -EMSGSIZE if it has not and yet there is
 * something to read. */
int host_file_check_empty(int fd);

/* The first offset within [offset, end) that may hold data, or `end`. Moves the descriptor's position. */
uint64_t host_file_find_data(int fd, uint64_t offset, uint64_t end);

/* Turns a failure of the above into an error. */
int host_file_error(int code, const char *name, Error *error);

/* Provides files that lie side by side in one host file, such as a tar, each at its content's `offset`. */
typedef struct HostFileContent {
        ContentProvider provider;
        int fd;
        const char *name;
        FileVersion version;
} HostFileContent;

/* The host file is compared with `status` after each file has been read. NULL for a temporary file of ours.
 */
HostFileContent host_file_content(int fd, const char *name, const struct stat *status);
