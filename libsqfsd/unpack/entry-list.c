/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>

#include "unpack/entry-list.h"

static int read_record(EntryList *list, Error *error) {
        list->next[0] = 0;

        ssize_t n = pread(list->fd, list->next, sizeof(list->next), list->offset);
        if (n < 0)
                return error_set_errno(error, -errno, "cannot read the list of entries");
        if (n > 0 && (!list->next[0] || !memchr(list->next, 0, n)))
                return error_set(error, -EINVAL, "the list of entries has no record at byte %" PRIu64,
                                 list->offset);

        list->offset += strlen(list->next) + 1;
        return 0;
}

int entry_list_open(EntryList *list, int fd, Error *error) {
        *list = (EntryList){ fd };
        return read_record(list, error);
}

int entry_list_take(EntryList *list, const WalkEntry *entry, Error *error) {
        char record[sizeof(list->next)];

        (void) snprintf(record, sizeof(record), "%u/%s", entry->depth, entry->name);
        return strcmp(record, list->next) == 0 ? read_record(list, error) ?: 1 : 0;
}

int entry_list_require_end(const EntryList *list, Error *error) {
        if (!list->next[0])
                return 0;
        return error_set(error, -ENOENT, "the listed entry '%s' is not in the image, or is out of order",
                         list->next);
}
