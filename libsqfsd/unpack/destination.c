/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "unpack/destination.h"

typedef struct OpenDirectory {
        LruEntry cached;
        int fd;
} OpenDirectory;

static OpenDirectory *directory_of(LruEntry *cached) {
        return LRU_OBJECT(cached, OpenDirectory, cached);
}

static void close_directory(LruEntry *cached) {
        safe_close(directory_of(cached)->fd);
        free(directory_of(cached));
}

void writer_done(EntryWriter *writer) {
        lru_done(&writer->open_directories, close_directory);
        free(TAKE_PTR(writer->xattr));
}

/* Takes over the descriptor, and returns it. */
static int keep_open(EntryWriter *writer, LruKey key, int fd, Error *error) {
        OpenDirectory *kept = directory_of(lru_evict(&writer->open_directories, OPEN_DIRECTORIES_MAX));

        if (kept)
                safe_close(kept->fd);
        else
                kept = malloc(sizeof(*kept));

        if (!kept || lru_add(&writer->open_directories, &kept->cached, key) < 0) {
                free(kept);
                safe_close(fd);
                return error_oom(error);
        }
        lru_unpin(&writer->open_directories, &kept->cached);
        return kept->fd = fd;
}

int writer_open_directory(EntryWriter *writer, const PlanEntry *directory, Error *error) {
        const LruKey key = { PTR_TO_VALUE(directory) };

        if (!directory->parent)
                return writer->destination->fd;

        LruEntry *cached = lru_find(&writer->open_directories, key);
        if (cached) {
                lru_make_newest(&writer->open_directories, cached);
                return directory_of(cached)->fd;
        }

        int parent_fd = writer_open_directory(writer, directory->parent, error);
        if (parent_fd < 0)
                return parent_fd;

        int fd = openat(parent_fd, directory->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
                return writer_error(writer, directory, -errno, "open", error);
        return keep_open(writer, key, fd, error);
}

const char *writer_working_name(EntryWriter *writer, const PlanEntry *entry) {
        if (!entry->name_taken)
                return entry->name;

        (void) snprintf(writer->temporary_name, sizeof(writer->temporary_name),
                        ".%016" PRIx64 "-%08" PRIx32 TEMPORARY_SUFFIX, writer->destination->temporary_token,
                        entry->position);
        return writer->temporary_name;
}

int writer_error(
        const EntryWriter *writer, const PlanEntry *entry, int code, const char *action, Error *error) {
        _cleanup_free_ char *path = plan_entry_path(entry);
        const char *name = writer->destination->name;
        int length = strlen(name);

        if (!path)
                return error_oom(error);
        while (length > 0 && name[length - 1] == '/')
                length--;
        return error_set_errno(error, code, "cannot %s %.*s%s", action, length, name, path);
}
