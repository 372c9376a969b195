/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "unpack/destination.h"

void writer_done(EntryWriter *writer) {
        for (size_t i = 0; i < ELEMENTSOF(writer->open); i++)
                if (TAKE_PTR(writer->open[i].entry))
                        safe_close(writer->open[i].fd);
        free(TAKE_PTR(writer->xattr));
}

int writer_open_directory(EntryWriter *writer, const PlanEntry *directory, Error *error) {
        size_t oldest = 0;

        if (!directory->parent)
                return writer->destination->fd;

        for (size_t i = 0; i < ELEMENTSOF(writer->open); i++)
                if (writer->open[i].entry == directory) {
                        writer->open[i].last_use = ++writer->clock;
                        return writer->open[i].fd;
                }

        int parent_fd = writer_open_directory(writer, directory->parent, error);
        if (parent_fd < 0)
                return parent_fd;

        int fd = openat(parent_fd, directory->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
                return writer_error(writer, directory, -errno, "open", error);

        for (size_t i = 1; i < ELEMENTSOF(writer->open); i++)
                if (writer->open[i].last_use < writer->open[oldest].last_use)
                        oldest = i;
        if (writer->open[oldest].entry)
                safe_close(writer->open[oldest].fd);

        writer->open[oldest].entry = directory;
        writer->open[oldest].fd = fd;
        writer->open[oldest].last_use = ++writer->clock;
        return fd;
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
