/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A copy is filled in pieces, which any thread may claim. One that needs the copy works on it too, and waits
 * only for the pieces that others have claimed.
 *
 * Nothing is heard here of a program that opens a shared copy. So of the copies that are made ahead, one in
 * every few is a marker, which is not shared: the request for it tells how far the program has come. */

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/descriptors.h"
#include "base/temporary.h"
#include "base/thread.h"
#include "exec/expansion.h"

#define PIECE_SIZE MIB(1) /* whole blocks of any size */
#define N_HELPERS_MAX 4
#define IN_MEMORY_MAX MIB(256)

#define AHEAD_FILES 64
#define AHEAD_BYTES MIB(16)
#define MARKERS_PER_WINDOW 4

/* What is kept. Large copies are counted apart, so that small ones cannot push out what was dear to make. */
#define KEPT_FILES 160
#define KEPT_BYTES MIB(64)
#define LARGE_SIZE MIB(32)
#define KEPT_LARGE 2

typedef struct ExpandedCopy {
        ImageInode file;
        int fd;
        uint64_t claimed; /* up to this offset */
        unsigned n_working, n_waiting;
        bool is_ahead; /* nobody has asked for it yet */
        bool is_marker, is_shared;
        Error error;
} ExpandedCopy;

struct Expander {
        Image *image;
        CopySharer share;
        void *userdata;

        pthread_mutex_t mutex;
        pthread_cond_t has_work, piece_done;
        pthread_t helpers[N_HELPERS_MAX];
        size_t n_helpers;
        bool is_ending;

        ARRAY(ExpandedCopy *) copies; /* the oldest first */
        unsigned n_kept_max, window_max;

        ImageInode last_asked, last_ahead;
        unsigned window;   /* files to stay ahead by */
        uint64_t unmarked; /* bytes since the last marker, with a least cost for each file */
};

static void copy_free(ExpandedCopy *copy) {
        safe_close(copy->fd);
        sqfsd_error_done(&copy->error);
        free(copy);
}

static void take_out(Expander *expander, size_t index) {
        ExpandedCopy **items = expander->copies.items;

        memmove(items + index, items + index + 1, (--expander->copies.n - index) * sizeof(*items));
}

static uint64_t cost_of(const ImageInode *file) {
        return file->size - MIN(file->sparse, file->size);
}

/* Takes out a copy that is no longer kept. Freeing it takes time, so that is left to the caller. */
static ExpandedCopy *take_old_copy(Expander *expander) {
        uint64_t bytes = 0;
        unsigned n_small = 0, n_large = 0;

        for (size_t i = expander->copies.n; i-- > 0;) {
                ExpandedCopy *copy = expander->copies.items[i];
                bool is_excess = cost_of(&copy->file) > LARGE_SIZE
                                         ? ++n_large > KEPT_LARGE
                                         : (bytes += cost_of(&copy->file)) > KEPT_BYTES ||
                                                   ++n_small > expander->n_kept_max;

                if ((is_excess || copy->error.code) && copy->n_working == 0 && copy->n_waiting == 0) {
                        if (copy->is_shared)
                                expander->share(expander->userdata, &copy->file, -EBADF);
                        take_out(expander, i);
                        return copy;
                }
        }
        return NULL;
}

/* Lets go of the mutex meanwhile. */
static void drop_old_copies(Expander *expander) {
        for (ExpandedCopy *copy; (copy = take_old_copy(expander));) {
                pthread_mutex_unlock(&expander->mutex);
                copy_free(copy);
                pthread_mutex_lock(&expander->mutex);
        }
}

static ssize_t find_copy(const Expander *expander, const ImageInode *file) {
        for (size_t i = expander->copies.n; i-- > 0;)
                if (expander->copies.items[i]->file.reference == file->reference)
                        return i;
        return -1;
}

static ExpandedCopy *add_copy(Expander *expander, const ImageInode *file) {
        ExpandedCopy *copy = malloc(sizeof(*copy));

        if (!copy || array_append(&expander->copies, copy) < 0) {
                free(copy);
                return NULL;
        }
        *copy = (ExpandedCopy){ *file, -EBADF, .error = SQFSD_ERROR_NULL };
        return copy;
}

static int create_file(const ImageInode *file, Error *error) {
        /* By its size, as the count of its holes is only the image's word. */
        _cleanup_close_ int fd = file->size > IN_MEMORY_MAX
                                         ? temporary_open_scratch(NULL)
                                         : memfd_create("sqfsd", MFD_CLOEXEC | MFD_ALLOW_SEALING);

        if (fd < 0 || ftruncate(fd, file->size) < 0 || fchmod(fd, STAND_IN_READ_ONLY) < 0)
                return error_set_errno(error, fd < -1 ? fd : -errno, "cannot create a copy");
        return TAKE_FD(fd);
}

static int fill_piece(Image *image, const ImageInode *file, int fd, uint64_t offset, Error *error) {
        uint64_t end = MIN(offset + PIECE_SIZE, file->size),
                 block_size = image_info(image)->super.block_size;

        _cleanup_free_ uint8_t *bytes = malloc(MIN(end - offset, block_size) + 1);
        if (!bytes)
                return error_oom(error);

        for (; offset < end; offset += block_size) {
                int64_t n = file->sparse > 0 ? image_seek(image, file, offset, end, false, error)
                                             : (int64_t) offset;
                if (n < 0 || (offset = n) >= end)
                        return MIN(n, 0);

                n = image_read(image, file, offset, bytes, MIN(end - offset, block_size), error);
                if (n < 0)
                        return n;

                int r = pwrite_all(fd, bytes, n, offset);
                if (r < 0)
                        return error_set_errno(error, r, "cannot write a copy");
        }
        return 0;
}

/* Whoever has the first piece creates the file, and until then there is no other. */
static bool has_free_piece(const ExpandedCopy *copy) {
        return !copy->error.code && (copy->fd < 0 ? copy->n_working == 0 : copy->claimed < copy->file.size);
}

static bool is_whole(const ExpandedCopy *copy) {
        return !copy->error.code && !has_free_piece(copy) && copy->n_working == 0;
}

/* Root could open it anew by way of /proc, and change it for all. Only a copy in memory can be sealed. */
static void seal_and_share(Expander *expander, ExpandedCopy *copy) {
        copy->is_shared = copy->is_shared || fcntl(copy->fd, F_ADD_SEALS,
                                                   F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0;
        if (copy->is_shared)
                expander->share(expander->userdata, &copy->file, copy->fd);
}

/* Lets go of the mutex meanwhile. */
static void work_on(Expander *expander, ExpandedCopy *copy) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        uint64_t offset = copy->claimed;
        int fd = copy->fd;

        /* Others can join in on a file of several pieces as soon as it exists. */
        bool only_creates = fd < 0 && copy->file.size > PIECE_SIZE;
        copy->claimed += only_creates ? 0 : PIECE_SIZE;
        copy->n_working++;

        pthread_mutex_unlock(&expander->mutex);
        if (fd < 0)
                fd = create_file(&copy->file, &error);
        if (fd >= 0 && !only_creates)
                (void) fill_piece(expander->image, &copy->file, fd, offset, &error);
        pthread_mutex_lock(&expander->mutex);

        copy->fd = fd;
        copy->n_working--;
        if (error.code && !copy->error.code)
                (void) error_move(&copy->error, &error);
        if (only_creates)
                pthread_cond_broadcast(&expander->has_work);
        if (copy->n_waiting > 0)
                pthread_cond_broadcast(&expander->piece_done);
}

static ExpandedCopy *most_urgent(const Expander *expander) {
        ExpandedCopy *first = NULL;

        for (size_t i = 0; i < expander->copies.n; i++) {
                ExpandedCopy *copy = expander->copies.items[i];

                if (has_free_piece(copy) && copy->n_waiting > 0)
                        return copy;
                if (has_free_piece(copy) && copy->is_ahead && !first)
                        first = copy;
        }
        return first;
}

static void *help(void *argument) {
        Expander *expander = argument;
        LOCK_SCOPE(&expander->mutex);

        while (!expander->is_ending) {
                ExpandedCopy *copy = most_urgent(expander);

                if (!copy) {
                        pthread_cond_wait(&expander->has_work, &expander->mutex);
                        continue;
                }

                work_on(expander, copy);
                if (is_whole(copy) && copy->n_waiting == 0 && !copy->is_marker)
                        seal_and_share(expander, copy);
                drop_old_copies(expander);
        }
        return NULL;
}

static bool follows(Image *image, ImageInode earlier, const ImageInode *file) {
        return earlier.type == INODE_FILE && image_next_content(image, &earlier) &&
               earlier.reference == file->reference;
}

static void add_ahead(Expander *expander, const ImageInode *file) {
        ExpandedCopy *copy =
                file->size > LARGE_SIZE || find_copy(expander, file) >= 0 ? NULL : add_copy(expander, file);

        expander->last_ahead = *file;
        expander->unmarked += MAX(file->size, AHEAD_BYTES / expander->window);
        if (!copy)
                return;

        copy->is_ahead = true;
        copy->is_marker = expander->unmarked >= AHEAD_BYTES / MARKERS_PER_WINDOW;
        if (copy->is_marker)
                expander->unmarked = 0;
}

/* The window grows while the guesses are good, and is refilled when half is used, to wake the helpers less.
 */
static void look_ahead(Expander *expander, const ImageInode *file, bool was_guessed) {
        bool in_order = was_guessed || follows(expander->image, expander->last_asked, file) ||
                        follows(expander->image, expander->last_ahead, file);
        uint64_t bytes = 0;
        unsigned n = 0;

        expander->window =
                in_order ? MIN(2 * expander->window + 2, expander->window_max) : expander->window / 2;
        expander->last_asked = *file;
        if (!was_guessed || expander->last_ahead.reference < file->reference)
                expander->last_ahead = *file;

        for (size_t i = 0; i < expander->copies.n; i++) {
                const ExpandedCopy *copy = expander->copies.items[i];

                if (copy->is_ahead && copy->file.reference > file->reference &&
                    copy->file.reference <= expander->last_ahead.reference) {
                        bytes += copy->file.size;
                        n++;
                }
        }
        if (expander->window == 0 || n > expander->window / 2 || bytes > AHEAD_BYTES / 2)
                return;

        for (ImageInode next = expander->last_ahead;
             n < expander->window && bytes < AHEAD_BYTES && image_next_content(expander->image, &next);
             n++) {
                add_ahead(expander, &next);
                bytes += next.size;
        }
        pthread_cond_broadcast(&expander->has_work);
}

/* Each reader needs an offset of its own. Without /proc, the copy itself is given away. */
static int reopen(Expander *expander, ExpandedCopy *copy) {
        seal_and_share(expander, copy);

        int fd = open(proc_path(copy->fd).text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 || errno != ENOENT)
                return fd >= 0 ? fd : -errno;

        copy->claimed = 0;
        copy->is_shared = false;
        return TAKE_FD(copy->fd);
}

int expander_open(Expander *expander, const ImageInode *file, Error *error) {
        LOCK_SCOPE(&expander->mutex);
        ssize_t index = find_copy(expander, file);

        ExpandedCopy *copy = index < 0 ? add_copy(expander, file) : expander->copies.items[index];
        if (!copy)
                return error_oom(error);
        if (index >= 0) {
                take_out(expander, index);
                expander->copies.items[expander->copies.n++] = copy;
        }

        copy->n_waiting++;
        if (file->size > 0 && (index < 0 || copy->is_ahead))
                look_ahead(expander, file, TAKE_VALUE(copy->is_ahead, false));

        while (has_free_piece(copy) || copy->n_working > 0)
                if (has_free_piece(copy))
                        work_on(expander, copy);
                else
                        pthread_cond_wait(&expander->piece_done, &expander->mutex);
        copy->n_waiting--;

        int r = copy->error.code
                        ? error_set(error, copy->error.code, "%s", sqfsd_error_message(&copy->error))
                        : reopen(expander, copy);

        /* While the guesses are good, this is left to the helpers, unless they do not get to run. */
        if (index < 0 || r < 0 || expander->copies.n > expander->n_kept_max + expander->window_max)
                drop_old_copies(expander);
        return r;
}

/* Each copy takes a descriptor, and so does each connection. The hard limit counts, as the server raises its
 * own once the command runs. */
static unsigned count_affordable_copies(void) {
        struct rlimit limit;

        return getrlimit(RLIMIT_NOFILE, &limit) < 0 ? KEPT_FILES : MIN(limit.rlim_max / 4, KEPT_FILES);
}

int expander_new(Image *image, CopySharer share, void *userdata, Expander **ret, Error *error) {
        Expander *expander = malloc(sizeof(*expander));
        if (!expander)
                return error_oom(error);

        *expander = (Expander){ image,
                                share,
                                userdata,
                                PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_COND_INITIALIZER,
                                PTHREAD_COND_INITIALIZER };
        expander->n_kept_max = count_affordable_copies();
        expander->window_max = expander->n_kept_max * AHEAD_FILES / KEPT_FILES;

        /* It works without any. */
        while (expander->n_helpers < MIN(count_cpus(), N_HELPERS_MAX) &&
               thread_start(&expander->helpers[expander->n_helpers], help, expander) >= 0)
                expander->n_helpers++;

        *ret = expander;
        return 0;
}

Expander *expander_free(Expander *expander) {
        if (!expander)
                return NULL;

        pthread_mutex_lock(&expander->mutex);
        expander->is_ending = true;
        pthread_cond_broadcast(&expander->has_work);
        pthread_mutex_unlock(&expander->mutex);

        for (size_t i = 0; i < expander->n_helpers; i++)
                pthread_join(expander->helpers[i], NULL);
        for (size_t i = 0; i < expander->copies.n; i++)
                copy_free(expander->copies.items[i]);
        array_done(&expander->copies);
        free(expander);
        return NULL;
}
