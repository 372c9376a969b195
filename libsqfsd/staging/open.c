/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loads staged changes, and puts right what a crash has left. */

#include <fcntl.h>
#include <sys/file.h>

#include "base/bytes.h"
#include "base/listing.h"
#include "staging/identity.h"
#include "staging/internal.h"

Staging *staging_free(Staging *staging) {
        if (!staging)
                return NULL;

        staged_state_done(&staging->state);
        journal_done(&staging->journal);
        array_done(&staging->unused);
        safe_close(staging->data_fd);
        safe_close(staging->folder_fd);
        free(staging->name);
        free(staging);
        return NULL;
}

static int check_unused_folder(int folder_fd, Error *error) {
        _cleanup_(closedirp) DIR *listing = listing_open(folder_fd);
        const char *name;

        while (listing && (name = listing_next(listing)))
                if (strcmp(name, JOURNAL_NEW_NAME) != 0 && strcmp(name, "lost+found") != 0)
                        return error_set(
                                error, -ENOTEMPTY,
                                "it holds %s, and no staged changes; name an empty folder with --changes",
                                name);
        return errno != 0 ? error_set_errno(error, -errno, "cannot list it") : 0;
}

static int start_journal(Staging *staging, uint64_t identity, Error *error) {
        journal_done(&staging->journal);
        return journal_create(staging->folder_fd, identity, &staging->journal, error)
                       ?: journal_install(staging->folder_fd, &staging->journal, error);
}

/* The folder may be new too, and all that is synced in it hangs on its name. */
static int start_folder(Staging *staging, uint64_t identity, Error *error) {
        _cleanup_close_ int parent_fd = openat(staging->folder_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (parent_fd >= 0)
                (void) fsync(parent_fd);
        return check_unused_folder(staging->folder_fd, error) ?: start_journal(staging, identity, error);
}

static int apply_frame(void *userdata, const uint8_t *bytes, size_t size, Error *error) {
        Staging *staging = userdata;

        int r = records_apply(&staging->state, staging->image, bytes, size);
        if (r == -EBADMSG)
                return error_set(error, r, "its journal has a record that makes no sense");
        return r < 0 ? error_set_errno(error, r, "cannot replay its journal") : 0;
}

static bool was_committed_as(const Staging *staging, uint64_t identity) {
        _cleanup_close_ int fd =
                openat(staging->folder_fd, RESULT_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        uint8_t bytes[sizeof(identity)];

        return fd >= 0 && read(fd, bytes, sizeof(bytes)) == sizeof(bytes) && peek_le64(bytes) == identity;
}

static int load_journal(Staging *staging, uint64_t identity, bool writable, Error *error) {
        struct stat status;

        if (writable && fstatat(staging->folder_fd, JOURNAL_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
            errno == ENOENT)
                return start_folder(staging, identity, error);

        int r = journal_open(staging->folder_fd, writable, &staging->journal, error);
        if (r < 0)
                return r;
        if (staging->journal.image_identity == identity)
                return journal_replay(&staging->journal, apply_frame, staging, &staging->lost_records,
                                      error);

        if (writable && (status.st_size == JOURNAL_HEADER_SIZE || was_committed_as(staging, identity)))
                return start_journal(staging, identity, error);
        return error_set(
                error, -ESTALE,
                "its changes were staged against another image; bring that image back, or delete this folder to give them up");
}

/* A truncation reaches the data file before the journal. And a power cut can take a new data file, though
 * never one that stands in for content of the image. */
static int fit_to_data(Staging *staging, StagedNode *node, bool writable, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};
        StagedAttributes *attributes = &node->attributes;
        struct stat status;

        if (fstatat(staging->data_fd, data_name(node->id).text, &status, AT_SYMLINK_NOFOLLOW) < 0) {
                if (errno != ENOENT || attributes->base_size > 0)
                        return error_set_errno(error, -errno, "cannot read " DATA_FOLDER "/%s",
                                               data_name(node->id).text);
                attributes->has_data = false;
        } else if (!S_ISREG(status.st_mode))
                return error_set(error, -EBADMSG, DATA_FOLDER "/%s is not a regular file",
                                 data_name(node->id).text);
        else if ((uint64_t) status.st_size < attributes->base_size)
                attributes->base_size = status.st_size;
        else
                return 0;

        if (!writable)
                return 0;

        update_set_node(&update, node->id, attributes);
        return update.out_of_memory ? error_oom(error)
                                    : journal_append(&staging->journal, &update.bytes, error);
}

static int settle_nodes(Staging *staging, bool writable, Error *error) {
        StagedState *state = &staging->state;
        int r = 0;

        for (size_t i = state->nodes.n; r >= 0 && i-- > 0;) {
                StagedNode *node = state->nodes.items[i];

                if (node_id_is_new(node->id) && node->attributes.n_links == 0)
                        staged_forget_node(state, node);
                else if (node->attributes.has_data)
                        r = fit_to_data(staging, node, writable, error);
        }
        return r;
}

static int prepare_to_write(Staging *staging, Error *error) {
        (void) unlinkat(staging->folder_fd, RESULT_NAME, 0);
        (void) unlinkat(staging->folder_fd, JOURNAL_NEW_NAME, 0);

        staging->compacted_size = staging->journal.size;
        return journal_trim(&staging->journal, error);
}

/* The lock on the data is a writer's until its commit, and then the job's. So a job that outlives its writer
 * neither reads changes that are still being made, nor replaces the image under the next writer. */
static int lock_data(Staging *staging, bool writable, Error *error) {
        staging->data_fd =
                openat(staging->folder_fd, DATA_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (staging->data_fd < 0)
                return writable && errno == ENOENT ? 0
                                                   : error_set_errno(error, -errno, "cannot open its data");

        if (flock(staging->data_fd, (writable ? LOCK_EX : LOCK_SH) | LOCK_NB) < 0 && errno == EWOULDBLOCK)
                return error_set(error, -EBUSY,
                                 writable ? "its changes are still being committed"
                                          : "a writer is using it");
        return 0;
}

static int create_data(Staging *staging, Error *error) {
        if (mkdirat(staging->folder_fd, DATA_FOLDER, 0700) < 0)
                return error_set_errno(error, -errno, "cannot write to it");
        return lock_data(staging, true, error);
}

static int load(Staging *staging, uint64_t identity, bool writable, Error *error) {
        if (writable && flock(staging->folder_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
                return error_set(error, -EBUSY, "another writer is using it");

        int r = lock_data(staging, writable, error) ?: load_journal(staging, identity, writable, error);
        if (r >= 0 && staging->data_fd < 0)
                r = create_data(staging, error);
        if (r >= 0 && writable)
                r = prepare_to_write(staging, error);
        if (r >= 0)
                r = settle_nodes(staging, writable, error);
        return r < 0 || !writable ? r : staging_sweep(staging, error);
}

int staging_open(
        int folder_fd, const char *name, Image *image, StagingUse use, Staging **ret, Error *error) {
        uint64_t identity;

        _cleanup_(staging_freep) Staging *staging = malloc(sizeof(*staging));
        if (!staging)
                return error_oom(error);

        /* The folder is opened anew, so that the lock is this object's alone. */
        *staging = (Staging){
                .state = { image_info(image)->super.block_size, NODE_FIRST_NEW },
                .image = image,
                .name = strdup(name),
                .folder_fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                .data_fd = -EBADF,
                .journal = JOURNAL_NONE,
        };
        if (staging->folder_fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);
        if (!staging->name)
                return error_oom(error);

        int r = image_identity(image, &identity, error);
        if (r >= 0)
                r = load(staging, identity, use == STAGING_WRITE, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        *ret = TAKE_PTR(staging);
        return 0;
}
