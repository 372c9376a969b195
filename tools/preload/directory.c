/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Directory streams, and what glibc builds on its own. */

#include "preload/preload.h"

#include <dirent.h>
#include <glob.h>

/* glibc's DIR begins with its descriptor, which is never this. */
#define OURS (-0x5153)

typedef struct DirectoryStream {
        int mark, fd;
        char *listing; /* NULL until it is read */
        size_t size, position;

        /* A struct dirent of either width, with room for a name one longer than NAME_MAX. */
        _Alignas(struct dirent64) char entry[sizeof(struct dirent64) + 1];
} DirectoryStream;

static DirectoryStream *ours(DIR *directory) {
        DirectoryStream *stream = (DirectoryStream *) directory;

        return stream && stream->mark == OURS ? stream : NULL;
}

/* Both are shown as empty. A program that clears out $TMPDIR would otherwise get into the image by a
 * stand-in.
 */
static bool is_private_folder(int fd) {
        struct stat status;

        return preload() && NEXT(fstat)(fd, &status) == 0 &&
               (host_inode_equal(HOST_INODE(&status), preload()->settings.folders[0]) ||
                host_inode_equal(HOST_INODE(&status), preload()->settings.folders[1]));
}

/* Returns 1, 0 if the descriptor is not the image's, or -1. */
static int read_listing(DirectoryStream *stream) {
        CALL(call, stream->fd, "", AT_EMPTY_PATH, .operation = EXEC_LIST);

        call.allocates = true;
        if (!serve(&call))
                return is_private_folder(stream->fd);
        if (call_result(&call) < 0) {
                free(call.data);
                return -1;
        }

        stream->listing = call.data;
        stream->size = call.reply.size;
        return 1;
}

WRAPPER DIR *fdopendir(int fd) {
        DirectoryStream first = { .mark = OURS, .fd = fd };

        int r = fd < 0 ? 0 : read_listing(&first);
        if (r <= 0)
                return r < 0 ? NULL : NEXT(fdopendir)(fd);

        DirectoryStream *stream = malloc(sizeof(*stream));
        if (stream)
                *stream = first;
        else
                free(first.listing);
        return (DIR *) stream;
}

static DIR *open_directory_at(int dirfd, const char *path) {
        int fd = openat(dirfd, path, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC);
        DIR *directory = fd < 0 ? NULL : fdopendir(fd);

        if (!directory)
                safe_close(fd);
        return directory;
}

WRAPPER DIR *opendir(const char *path) {
        return open_directory_at(AT_FDCWD, path);
}

WRAPPER int closedir(DIR *directory) {
        _cleanup_free_ DirectoryStream *stream = ours(directory);

        if (!stream)
                return NEXT(closedir)(directory);

        free(stream->listing);
        return close(stream->fd);
}

WRAPPER struct dirent *readdir(DIR *directory) {
        DirectoryStream *stream = ours(directory);

        if (!stream)
                return NEXT(readdir)(directory);
        if (!stream->listing && read_listing(stream) <= 0)
                return NULL;
        if (!stream->listing || stream->position >= stream->size)
                return NULL;

        const ExecEntry *found = (void *) (stream->listing + stream->position);
        struct dirent *entry = (struct dirent *) stream->entry;
        size_t name_size = strlen(found->name) + 1;

        stream->position += found->size;
        entry->d_ino = found->number;
        entry->d_off = stream->position;
        entry->d_reclen = offsetof(struct dirent, d_name) + name_size;
        entry->d_type = found->type;
        memcpy(stream->entry + offsetof(struct dirent, d_name), found->name, name_size);
        return entry;
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

WRAPPER int readdir_r(DIR *directory, struct dirent *buffer, struct dirent **ret) {
        if (!ours(directory))
                return NEXT(readdir_r)(directory, buffer, ret);

        const struct dirent *entry = (errno = 0, readdir(directory));
        if (entry && entry->d_reclen > offsetof(struct dirent, d_name) + NAME_MAX + 1)
                return ENAMETOOLONG;

        *ret = entry ? memcpy(buffer, entry, entry->d_reclen) : NULL;
        return entry ? 0 : errno;
}

WRAPPER int dirfd(DIR *directory) {
        return ours(directory) ? ours(directory)->fd : NEXT(dirfd)(directory);
}

WRAPPER long telldir(DIR *directory) {
        return ours(directory) ? (long) ours(directory)->position : NEXT(telldir)(directory);
}

WRAPPER void seekdir(DIR *directory, long position) {
        if (ours(directory))
                ours(directory)->position = position;
        else
                NEXT(seekdir)(directory, position);
}

WRAPPER void rewinddir(DIR *directory) {
        DirectoryStream *stream = ours(directory);

        if (stream) {
                free(TAKE_PTR(stream->listing));
                stream->position = 0;
        } else
                NEXT(rewinddir)(directory);
}

typedef int (*EntryFilter)(const struct dirent *entry);
typedef int (*EntryOrder)(const struct dirent **a, const struct dirent **b);

static int compare_entries(const void *a, const void *b, void *order) {
        return (*(EntryOrder *) order)((const struct dirent **) a, (const struct dirent **) b);
}

static int collect_entries(DIR *directory, EntryFilter filter, struct dirent ***entries, size_t *n) {
        size_t capacity = 0;

        for (const struct dirent *entry; (errno = 0, entry = readdir(directory));) {
                if (filter && !filter(entry))
                        continue;

                if (*n == capacity) {
                        void *grown = reallocarray(*entries, capacity = 2 * capacity + 16, sizeof(void *));
                        if (!grown)
                                return -1;
                        *entries = grown;
                }

                /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a record is never empty. */
                void *copy = malloc(entry->d_reclen);
                if (!copy)
                        return -1;
                (*entries)[(*n)++] = memcpy(copy, entry, entry->d_reclen);
        }
        return errno ? -1 : 0;
}

WRAPPER int scandirat(int at, const char *path, struct dirent ***ret, EntryFilter filter, EntryOrder order) {
        struct dirent **entries = NULL;
        int saved_errno = errno;
        size_t n = 0;

        DIR *directory = open_directory_at(at, path);
        if (!directory)
                return -1;

        int code = collect_entries(directory, filter, &entries, &n) < 0 ? errno : 0;
        (void) closedir(directory);
        if (code) {
                while (n > 0)
                        free(entries[--n]);
                free(entries);
                return fail(code);
        }

        if (order && n > 0)
                qsort_r(entries, n, sizeof(void *), compare_entries, &order);
        *ret = entries;
        errno = saved_errno;
        return n;
}

WRAPPER int scandir(const char *path, struct dirent ***ret, EntryFilter filter, EntryOrder order) {
        return scandirat(AT_FDCWD, path, ret, filter, order);
}

static void *glob_open(const char *path) {
        return opendir(path);
}

static struct dirent *glob_read(void *directory) {
        return readdir(directory);
}

static void glob_close(void *directory) {
        (void) closedir(directory);
}

WRAPPER int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
        if (flags & GLOB_ALTDIRFUNC)
                return NEXT(glob)(pattern, flags, on_error, found);

        found->gl_opendir = glob_open;
        found->gl_readdir = glob_read;
        found->gl_closedir = glob_close;
        found->gl_stat = stat;
        found->gl_lstat = lstat;

        int r = NEXT(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
        found->gl_flags &= ~GLOB_ALTDIRFUNC;
        return r;
}
