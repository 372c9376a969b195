/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens a journal of staged changes, applies it to its image's tree, and reads the files that it changes.
 *
 * An input is the image's size in two bytes, the image, and records. These are put into a sound frame, as no
 * mutation would get past its checksum, and then follow it bare. A data file's size is its node's ctime. */

#include <fcntl.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "edit/staged.h"
#include "scratch.h"
#include "staging/identity.h"
#include "staging/internal.h"

#define READ_MAX KIB(64)

static void require_explained(int r, const Error *error) {
        fuzz_require(r >= 0 ? error->code == 0 : error->code == r && error->message);
}

static void write_journal(int folder_fd, uint64_t identity, const uint8_t *records, size_t size) {
        _cleanup_(journal_done) Journal journal = JOURNAL_NONE;
        _cleanup_array_ Buffer content = {};

        fuzz_require(buffer_append(&content, records, size) >= 0 &&
                     journal_create(folder_fd, identity, &journal, NULL) >= 0 &&
                     journal_append(&journal, &content, NULL) >= 0 &&
                     pwrite(journal.fd, records, size, journal.size) == (ssize_t) size &&
                     renameat(folder_fd, JOURNAL_NEW_NAME, folder_fd, JOURNAL_NAME) == 0);
}

static void write_data_files(int data_fd, const StagedState *state) {
        for (size_t i = 0; i < state->nodes.n; i++) {
                const StagedNode *node = state->nodes.items[i];
                _cleanup_close_ int fd =
                        openat(data_fd, data_name(node->id).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

                fuzz_require(fd >= 0 &&
                             ftruncate(fd, (uint64_t) node->attributes.ctime.seconds % MIB(4)) == 0);
        }
}

/* What a compaction writes must be accepted, or it would lose every change. */
static void check_rewrite(const Staging *staging, Image *image) {
        _cleanup_(staged_state_done) StagedState copy = { staging->state.block_size };
        _cleanup_(staging_update_done) StagingUpdate update = {};

        for (size_t i = 0; i < staging->state.nodes.n; i++)
                update_add_whole_node(&update, staging->state.nodes.items[i]);
        fuzz_require(records_apply(&copy, image, update.bytes.items, update.bytes.n) >= 0);
        fuzz_require(copy.nodes.n == staging->state.nodes.n);
}

static int read_file(Node *node, void *buffer, Error *error) {
        _cleanup_(content_handle_done) ContentHandle handle = CONTENT_HANDLE_NULL;
        const Inode *inode = node->inode;
        uint64_t hole_size;

        if (!S_ISREG(inode->mode) || !inode->file.content.provider)
                return 0;

        return content_handle_switch(&handle, inode, error)
                       ?: content_handle_measure_hole(&handle, 0, inode->file.size, KIB(4), &hole_size, error)
                       ?: content_handle_read(&handle, 0, buffer, MIN(inode->file.size, READ_MAX), error);
}

static int apply_journal(int folder_fd, Image *image, Error *error) {
        _cleanup_(image_inventory_done) ImageInventory inventory = {};
        _cleanup_(staging_freep) Staging *staging = NULL;
        _cleanup_(report_freep) Report *report = NULL;
        _cleanup_(tree_freep) Tree *tree = NULL;
        static uint8_t buffer[READ_MAX];

        int r = staging_open(folder_fd, "input", image, STAGING_READ, &staging, error);
        if (r < 0)
                return r;

        check_rewrite(staging, image);
        fuzz_require(report_new(false, &report) >= 0 && tree_new(&tree) >= 0);

        StagedContent content = staged_content(staging, image, "image");
        r = image_read_tree(image, NULL, tree, report, &inventory, error)
                    ?: staged_apply(&content, &inventory, tree, error);
        if (r >= 0)
                r = tree_finish(tree, report, error)
                            ?: image_inventory_warn_of_remaining(&inventory, tree, report, error);
        return r < 0 ? r : tree_walk(tree_root(tree), read_file, buffer, error);
}

static void try_records(Image *image, uint64_t identity, const uint8_t *records, size_t size) {
        _cleanup_(staged_state_done) StagedState state = { image_info(image)->super.block_size };
        _cleanup_close_ int folder_fd = open(scratch_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        fuzz_require(mkdirat(folder_fd, DATA_FOLDER, 0700) == 0);
        _cleanup_close_ int data_fd = openat(folder_fd, DATA_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        (void) records_apply(&state, image, records, size);
        write_data_files(data_fd, &state);
        write_journal(folder_fd, identity, records, size);
        require_explained(apply_journal(folder_fd, image, &error), &error);

        fuzz_require(staging_sweep(&(Staging){ .data_fd = data_fd }, NULL) >= 0 &&
                     unlinkat(folder_fd, DATA_FOLDER, AT_REMOVEDIR) == 0 &&
                     unlinkat(folder_fd, JOURNAL_NAME, 0) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(image_freep) Image *image = NULL;
        uint64_t identity;

        if (size < 2 || size - 2 <= peek_le16(data))
                return 0;

        size_t start = 2 + peek_le16(data);
        _cleanup_close_ int fd = fuzz_file(data + 2, start - 2);

        scratch_prepare();
        if (image_open(fd, 0, &image, NULL) >= 0 && image_identity(image, &identity, NULL) >= 0)
                try_records(image, identity, data + start, size - start);
        return 0;
}
