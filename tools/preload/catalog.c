/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Answers from the catalog what a walk of a tree asks most: the status of a path, a directory's stand-in and
 * listing, and a file's copy. Symlinks, ".." and all errors but a missing name are left to the server. */

#include "preload/preload.h"

#include <sys/mman.h>

#include "preload/catalog.h"

#define SERVER_FD_PATH_SIZE sizeof("/proc/4294967295/fd/4294967295")

static const CatalogTable *_Atomic mapped;
static atomic_bool can_open_copies;
static const CatalogRecord *_Atomic last_opened; /* since fstat() nearly always follows */

static char *put_number(char *at, uint32_t number) {
        if (number >= 10)
                at = put_number(at, number / 10);
        return stpcpy(at, (char[]){ '0' + number % 10, '\0' });
}

static const char *server_fd_path(const CatalogTable *table, uint32_t fd, char ret[SERVER_FD_PATH_SIZE]) {
        put_number(stpcpy(put_number(stpcpy(ret, "/proc/"), table->pid), "/fd/"), fd);
        return ret;
}

void catalog_map(int fd) {
        const CatalogTable *table = mmap(NULL, CATALOG_SIZE, PROT_READ, MAP_SHARED, fd, 0);
        char path[SERVER_FD_PATH_SIZE];
        struct stat status;

        if (table == MAP_FAILED)
                return;

        /* /proc may be missing, closed to us, or that of another namespace. */
        can_open_copies = NEXT(fstatat)(AT_FDCWD, server_fd_path(table, table->fd, path), &status, 0) == 0 &&
                          host_inode_equal(HOST_INODE(&status), table->inode);
        mapped = table;
}

static mode_t mode_of(const CatalogRecord *record) {
        uint16_t mode;

        memcpy(&mode, record->status + offsetof(struct statx, stx_mode), sizeof(mode));
        return mode;
}

static bool only_looks(const ExecRequest *request) {
        if (request->operation == EXEC_OPEN)
                return !(request->flags & (O_ACCMODE | O_CREAT | (O_TMPFILE & ~O_DIRECTORY)));
        return request->operation == EXEC_STAT || request->operation == EXEC_ACCESS ||
               request->operation == EXEC_LIST;
}

/* Returns NULL if the catalog cannot tell, or if `*ret_is_missing` is set. */
static const CatalogRecord *
walk(const CatalogTable *table, ExecRequest *request, const char **path, bool *ret_is_missing) {
        const CatalogRecord *at = catalog_find(table, catalog_stand_in_key(&request->start));
        const char *rest = *path;

        for (const char *name; at && *(name = rest + strspn(rest, "/"));) {
                if (!S_ISDIR(mode_of(at)))
                        return NULL;

                request->directory = at->node;
                *path = name;
                rest = strchrnul(name, '/');

                size_t size = rest - name;
                if (size == 1 && *name == '.')
                        continue;
                if (size > NAME_MAX || (size == 2 && strspn(name, ".") == 2))
                        return NULL;

                /* In this order, as the server may be adding the entries just now. */
                bool is_listed = catalog_find(table, catalog_listing_key(at->node));
                at = catalog_find(table, catalog_entry_key(at->node, name, size));
                *ret_is_missing = is_listed && !at;
        }
        if (at && !S_ISDIR(mode_of(at)) && (*rest || (S_ISLNK(mode_of(at)) && request->follow)))
                return NULL;
        return at;
}

static bool copy_listing(PathCall *call, const CatalogRecord *listing) {
        call->data = malloc(listing->data_size);
        if (!call->data)
                return false;

        memcpy(call->data, listing->bytes, listing->data_size);
        call->reply.size = listing->data_size;
        return true;
}

static bool is_copy_of(const CatalogTable *table, const CatalogRecord *file, HostInode inode) {
        return inode.device == table->inode.device && (uint32_t) inode.number == file->copy_inode;
}

static bool open_copy(const CatalogTable *table, PathCall *call, const CatalogRecord *file) {
        uint32_t flags = call->request.flags, number = file->copy_fd;
        char path[SERVER_FD_PATH_SIZE];
        struct stat status;

        if (!can_open_copies || number == 0 || flags & (O_PATH | O_DIRECTORY | O_TRUNC))
                return false;

        _cleanup_close_ int fd =
                NEXT(openat)(AT_FDCWD, server_fd_path(table, number, path), O_RDONLY | (flags & O_CLOEXEC));
        if (fd < 0 || NEXT(fstat)(fd, &status) < 0 || !is_copy_of(table, file, HOST_INODE(&status)))
                return false;

        call->fd = TAKE_FD(fd);
        last_opened = file;
        return true;
}

static bool answer_with(const CatalogTable *table, PathCall *call, const CatalogRecord *found) {
        ExecOperation operation = call->request.operation;

        call->reply = (ExecReply){ .node = found->node };
        memcpy(&call->reply.status, found->status, sizeof(found->status));
        if (operation == EXEC_STAT || operation == EXEC_ACCESS)
                return operation == EXEC_STAT;
        if (!S_ISDIR(mode_of(found)))
                return operation == EXEC_OPEN && open_copy(table, call, found);

        const CatalogRecord *listing = catalog_find(table, catalog_listing_key(found->node));
        if (!listing || operation == EXEC_LIST)
                return listing && copy_listing(call, listing);

        empty_stand_in_name(found->node, stpcpy(stpcpy(call->scratch, preload()->settings.stand_ins), "/"));
        call->reply.outcome = EXEC_REDIRECTED;
        return true;
}

bool catalog_answer(PathCall *call, const char **path) {
        const CatalogTable *table = mapped;
        const CatalogRecord *found = last_opened;
        bool is_missing = false;

        if (!table)
                return false;
        if (!found || **path || !is_copy_of(table, found, call->request.start))
                found = walk(table, &call->request, path, &is_missing);
        if (!only_looks(&call->request))
                return false;
        if (found)
                return answer_with(table, call, found);

        call->reply = (ExecReply){ .error = ENOENT };
        return is_missing;
}
