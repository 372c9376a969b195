/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <sys/file.h>

#include "base/bytes.h"
#include "staging/identity.h"
#include "staging/internal.h"

/* Deleting data files costs a sync, so they are gathered until there are this many, or this much. */
#define UNUSED_FILES_MAX 1024
#define UNUSED_BYTES_MAX MIB(64)

/* The journal is rewritten whenever it has doubled and grown by this much. */
#define COMPACT_STEP MIB(16)
#define COMPACT_FRAME_SIZE KIB(256)

static int fail(const Staging *staging, int code, const char *action, Error *error) {
        return error_set_errno(error, code, "%s: cannot %s", staging->name, action);
}

/* The kernel reports a failed write-back once, and may drop its pages. A later sync would seem to succeed.
 */
static int sync_failed(Staging *staging, const char *action, Error *error) {
        staging->failed = true;
        return fail(staging, -errno, action, error);
}

static int check_not_failed(const Staging *staging, Error *error) {
        return staging->failed ? error_set(error, -EIO, "%s takes no more changes, after an earlier failure",
                                           staging->name)
                               : 0;
}

int staging_open_data(const Staging *staging, NodeId id, int flags, Error *error) {
        int fd = openat(staging->data_fd, data_name(id).text,
                        flags | (flags & O_CREAT ? O_TRUNC : 0) | O_NOFOLLOW | O_CLOEXEC, 0600);

        return fd < 0 ? fail(staging, -errno, "open a data file", error) : fd;
}

int staging_stat_data(const Staging *staging, NodeId id, struct stat *ret, Error *error) {
        return fstatat(staging->data_fd, data_name(id).text, ret, AT_SYMLINK_NOFOLLOW) < 0
                       ? fail(staging, -errno, "find a data file", error)
                       : 0;
}

int staging_note_result(const Staging *staging, const Image *result, Error *error) {
        uint8_t bytes[sizeof(uint64_t)];
        uint64_t identity;

        int r = image_identity(result, &identity, error);
        if (r < 0)
                return r;

        poke_le64(bytes, identity);
        _cleanup_close_ int fd = openat(staging->folder_fd, RESULT_NAME,
                                        O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
        if (fd < 0)
                return fail(staging, -errno, "note the commit", error);

        ssize_t n = pwrite(fd, bytes, sizeof(bytes), 0);
        if (n >= 0 && n != sizeof(bytes))
                return fail(staging, -ENOSPC, "note the commit", error);
        if (n < 0 || fsync(fd) < 0 || fsync(staging->folder_fd) < 0)
                return fail(staging, -errno, "note the commit", error);
        return 0;
}

static int append(Staging *staging, const StagingUpdate *update, Error *error) {
        if (update->out_of_memory)
                return error_oom(error);

        int r = check_not_failed(staging, error);
        if (r < 0)
                return r;

        r = journal_append(&staging->journal, &update->bytes, error);
        return r < 0 ? error_prefix(error, r, "%s", staging->name) : 0;
}

static int write_all_nodes(const StagedState *state, Journal *journal) {
        _cleanup_(staging_update_done) StagingUpdate update = {};

        for (size_t i = 0; i < state->nodes.n; i++) {
                update_add_whole_node(&update, state->nodes.items[i]);
                if (update.bytes.n < COMPACT_FRAME_SIZE && i + 1 < state->nodes.n)
                        continue;

                int r = update.out_of_memory ? -ENOMEM : journal_append(journal, &update.bytes, NULL);
                if (r < 0)
                        return r;
                update.bytes.n = 0;
        }
        return 0;
}

/* If this fails, the old journal goes on. */
static void compact(Staging *staging) {
        _cleanup_(journal_done) Journal journal = JOURNAL_NONE;

        if (staging_save_all(staging, NULL) >= 0 &&
            journal_create(staging->folder_fd, staging->journal.image_identity, &journal, NULL) >= 0 &&
            write_all_nodes(&staging->state, &journal) >= 0 &&
            journal_install(staging->folder_fd, &journal, NULL) >= 0) {
                journal_done(&staging->journal);
                staging->journal = TAKE_VALUE(journal, JOURNAL_NONE);
        } else
                (void) unlinkat(staging->folder_fd, JOURNAL_NEW_NAME, 0);

        staging->compacted_size = staging->journal.size;
}

int staging_update(Staging *staging, const StagingUpdate *update, Error *error) {
        int r = append(staging, update, error);
        if (r < 0)
                return r;

        r = records_apply(&staging->state, NULL, update->bytes.items, update->bytes.n);
        if (r < 0) {
                staging->failed = true;
                return fail(staging, r, "apply a change", error);
        }

        if (staging->journal.size > 2 * staging->compacted_size + COMPACT_STEP)
                compact(staging);
        return 0;
}

int staging_add_block(StagedNode *node, uint64_t block, Error *error) {
        if (array_reserve(&node->unsaved, 1) < 0 || staged_set_blocks(node, block, block + 1) < 0)
                return error_oom(error);

        node->unsaved.items[node->unsaved.n++] = block;
        return 0;
}

int staging_save_blocks(Staging *staging, StagedNode *node, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};
        const uint32_t *blocks = node->unsaved.items;

        if (node->unsaved.n == 0)
                return 0;

        _cleanup_close_ int fd = staging_open_data(staging, node->id, O_RDONLY, error);
        if (fd < 0)
                return fd;
        if (fdatasync(fd) < 0)
                return sync_failed(staging, "sync a data file", error);

        for (size_t i = 0, n; i < node->unsaved.n; i += n) {
                for (n = 1; i + n < node->unsaved.n && blocks[i + n] == blocks[i] + n;)
                        n++;
                update_add_blocks(&update, node->id, blocks[i], n);
        }

        int r = append(staging, &update, error);
        if (r >= 0)
                array_done(&node->unsaved);
        return r;
}

int staging_save_all(Staging *staging, Error *error) {
        int r = 0;

        for (size_t i = 0; r >= 0 && i < staging->state.nodes.n; i++)
                r = staging_save_blocks(staging, staging->state.nodes.items[i], error);
        return r;
}

int staging_hand_over(Staging *staging, Error *error) {
        int r = staging_save_all(staging, error);
        if (r < 0)
                return r;

        /* The commit may need the room of deleted files. */
        if (staging->unused.n > 0)
                (void) staging_sync(staging, NULL);
        (void) flock(staging->data_fd, LOCK_UN);
        return 0;
}

int staging_sync_data(const Staging *staging, int fd, Error *error) {
        return fsync(fd) < 0 || fsync(staging->data_fd) < 0
                       ? fail(staging, -errno, "sync a data file", error)
                       : 0;
}

int staging_sync(Staging *staging, Error *error) {
        int r = check_not_failed(staging, error);
        if (r < 0)
                return r;
        if (fsync(staging->data_fd) < 0 || fdatasync(staging->journal.fd) < 0 ||
            fsync(staging->folder_fd) < 0)
                return sync_failed(staging, "sync its journal", error);

        while (staging->unused.n > 0)
                (void) unlinkat(staging->data_fd, data_name(staging->unused.items[--staging->unused.n]).text,
                                0);
        staging->unused_bytes = 0;
        return 0;
}

int staging_sync_all(Staging *staging, Error *error) {
        int r = staging_save_all(staging, error);
        if (r >= 0 && syncfs(staging->data_fd) < 0)
                return fail(staging, -errno, "sync its data", error);
        return r < 0 ? r : staging_sync(staging, error);
}

/* A file that cannot be noted stays until the next writer's sweep. */
void staging_drop_node(Staging *staging, StagedNode *node) {
        struct stat status;

        if (node->attributes.has_data && staging_stat_data(staging, node->id, &status, NULL) >= 0 &&
            array_append(&staging->unused, node->id) >= 0)
                staging->unused_bytes += (uint64_t) status.st_blocks * 512;

        staged_forget_node(&staging->state, node);
        if (staging->unused.n >= UNUSED_FILES_MAX || staging->unused_bytes >= UNUSED_BYTES_MAX)
                (void) staging_sync(staging, NULL);
}

/* The journal is emptied first and deleted last, so at each step the folder is one that a writer accepts. */
int staging_destroy(Staging *staging, Error *error) {
        if (ftruncate(staging->journal.fd, JOURNAL_HEADER_SIZE) < 0 || fdatasync(staging->journal.fd) < 0)
                return fail(staging, -errno, "clear its journal", error);

        staged_state_done(&staging->state);
        staging->failed = true;

        int r = staging_sweep(staging, error);
        if (r < 0)
                return error_prefix(error, r, "%s", staging->name);

        (void) unlinkat(staging->folder_fd, RESULT_NAME, 0);
        if (unlinkat(staging->folder_fd, DATA_FOLDER, AT_REMOVEDIR) < 0 ||
            unlinkat(staging->folder_fd, JOURNAL_NAME, 0) < 0)
                return fail(staging, -errno, "be emptied", error);
        return 0;
}
