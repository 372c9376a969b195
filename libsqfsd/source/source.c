/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <sys/eventfd.h>

#include "base/limits.h"
#include "source/internal.h"
#include "source/similarity-sort.h"

/* Some file systems report holes where data has yet to be written out. Smaller files cost little to read. */
#define TRUST_HOLES_FROM MIB(1)

void source_settings_done(SourceSettings *settings) {
        settings->exclude = glob_set_free(settings->exclude);
        settings->sort = sort_list_free(settings->sort);
        settings->actions = action_run_free(settings->actions);
        tree_edits_done(&settings->edits);
        hashmap_done(&settings->excluded_inodes);
}

int source_new(Tree *tree, SourceSettings *settings, Report *report, Source **ret, Error *error) {
        _cleanup_close_ int interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (interrupt_fd < 0)
                return error_set_errno(error, -errno, "cannot create an event descriptor");

        Source *source = malloc(sizeof(*source));
        if (!source)
                return error_oom(error);

        *source = (Source){
                .tree = tree,
                .report = report,
                .settings = TAKE_VALUE(*settings, SOURCE_SETTINGS_NONE),
                .spool = content_spool(NULL),
                .interrupt_fd = TAKE_FD(interrupt_fd),
        };
        *ret = source;
        return 0;
}

Source *source_free(Source *source) {
        if (!source)
                return NULL;

        for (size_t i = 0; i < source->inputs.n; i++)
                source->inputs.items[i]->free(source->inputs.items[i]);
        array_done(&source->inputs);
        array_done(&source->streamed);
        array_done(&source->copies);
        hashmap_done(&source->host_files);
        array_done(&source->files);
        array_done(&source->empty_files);
        content_spool_done(&source->spool);
        source_settings_done(&source->settings);
        safe_close(source->interrupt_fd);
        free(source);
        return NULL;
}

int source_adopt(Source *source, SourceInput *input, const char *name, Error *error) {
        if (array_append(&source->inputs, input) < 0) {
                input->free(input);
                return error_oom(error);
        }
        source->name = source->name ?: name;
        return 0;
}

bool source_drops_xattr(const Source *source, const Node *top, const char *name) {
        const char *dot = strchr(name, '.');

        if (top != tree_root(source->tree) && dot && strncmp(dot, ".overlay.", strlen(".overlay.")) == 0)
                return false;
        return xattr_filter_drops(&source->settings.edits.xattrs, name);
}

bool source_trusts_holes(const Source *source, const struct stat *status) {
        uint64_t size = status->st_size;

        return !source->settings.read_holes && size >= TRUST_HOLES_FROM &&
               (uint64_t) status->st_blocks < size / 512;
}

void source_interrupt(Source *source) {
        (void) eventfd_write(source->interrupt_fd, 1);
}

static int queue_file(Source *source, const Node *node, Error *error) {
        uint64_t largest = (uint64_t) LIMIT_FILE_BLOCKS * source->settings.block_size;
        Inode *inode = node->inode;

        if (inode->file.size > largest) {
                int r = error_set(error, -EFBIG,
                                  "its %" PRIu64 " bytes are past the limit of %" PRIu64
                                  " for this block size; exclude it, or raise --block-size",
                                  inode->file.size, largest);
                return node_error_prefix(node, r, error);
        }

        inode->queued = true;
        source->bytes_queued += inode->file.size;
        return 0;
}

static int collect_file(Node *node, void *userdata, Error *error) {
        Source *source = userdata;
        Inode *inode = node->inode;

        /* Other threads may be writing to the files that a stream has handed out, so `queued` is tested
         * first. */
        if (!S_ISREG(inode->mode) || inode->queued || !inode->file.content.provider)
                return 0;
        if (inode->file.size > 0)
                return array_append(&source->files, node) < 0 ? error_oom(error)
                                                              : queue_file(source, node, error);

        inode->queued = true;
        if (inode->file.content.provider->check_empty && array_append(&source->empty_files, inode) < 0)
                return error_oom(error);
        return 0;
}

static void reverse_files(const Node **files, size_t n) {
        for (size_t i = 0; i < n / 2; i++) {
                const Node *first = files[i];

                files[i] = files[n - 1 - i];
                files[n - 1 - i] = first;
        }
}

static int order_files(Source *source, Error *error) {
        int r = tree_walk(tree_root(source->tree), collect_file, source, error);
        if (r >= 0)
                r = source_order_layer_files(source, error);
        if (r >= 0 && source->settings.by_similarity &&
            sort_by_similarity(source->files.items, source->files.n) < 0)
                r = error_oom(error);
        if (r >= 0 && source->settings.sort && source->settings.reverse_ties)
                reverse_files(source->files.items, source->files.n);
        if (r >= 0 && source->settings.sort)
                r = sort_list_apply(source->settings.sort, source->tree, source->files.items,
                                    source->files.n, source->report, error);

        source->report->bytes_total = source->bytes_queued;
        return r;
}

/* A stream's files are stored as they pass, before anyone can know that a later entry replaces them. */
static int warn_of_replaced_files(Source *source, Error *error) {
        int r = 0;

        for (size_t i = 0; r >= 0 && i < source->streamed.n; i++)
                if (source->streamed.items[i].inode->n_links == 0)
                        r = node_warn(
                                source->streamed.items[i].node, source->report, "replaced-content",
                                "a later entry replaced a file, whose earlier content is still stored in the image",
                                error);
        array_done(&source->streamed);
        return r;
}

static int warn_of_unmatched_excludes(Source *source, Error *error) {
        const char *pattern;
        size_t cursor = 0;
        int r = 0;

        while (r >= 0 && (pattern = glob_set_next_unmatched(source->settings.exclude, &cursor)))
                r = report_warn(source->report, "unmatched-exclude",
                                "an exclude pattern matches nothing; patterns start at the source's root",
                                pattern, error);
        return r;
}

static int edit_tree(Source *source, Error *error) {
        SourceSettings *settings = &source->settings;
        PseudoSet *pseudo = &settings->edits.pseudo;

        int r = tree_edits_complete(&settings->edits, source->tree, error);
        if (r >= 0)
                r = actions_change_tree(settings->actions, error);
        for (size_t i = 0; i < pseudo->entries.n; i++)
                pseudo->entries.items[i].node =
                        actions_follow_node(settings->actions, pseudo->entries.items[i].node);
        if (r >= 0)
                r = tree_edits_override(&settings->edits, source->tree, error);
        return r < 0 ? r : actions_add_xattrs(settings->actions, error);
}

int source_finish(Source *source, Error *error) {
        if (source->settings.refuse_empty && node_is_empty(tree_root(source->tree)))
                return error_set(error, -ENODATA, "%s is empty; is a mount missing?",
                                 source->name ?: "the source");

        source_notice_container_image(source);

        int r = source->settings.quiet_excludes ? 0 : warn_of_unmatched_excludes(source, error);
        if (r >= 0)
                r = actions_change_scanned(source->settings.actions, error);
        if (r >= 0)
                r = source_avoid_reserved_names(source, error);
        if (r >= 0)
                r = source_read_host_links(source, error);
        if (r >= 0)
                r = edit_tree(source, error);
        if (r >= 0)
                r = tree_finish(source->tree, source->report, error);
        if (r >= 0)
                r = warn_of_replaced_files(source, error);
        return r < 0 ? r : order_files(source, error);
}

unsigned source_n_fragment_groups(const Source *source) {
        unsigned n = 0;

        for (size_t i = 0; i < source->files.n; i++)
                n = MAX(n, (unsigned) source->files.items[i]->inode->file.content.storage.fragment_group);
        return n;
}

void source_skip_stored(Source *source) {
        size_t n = 0;

        for (size_t i = 0; i < source->files.n; i++) {
                const Node *node = source->files.items[i];

                if (node->inode->file.content.provider)
                        source->files.items[n++] = node;
                else
                        source->bytes_queued -= node->inode->file.size;
        }
        source->files.n = n;
        source->report->bytes_total = source->bytes_queued;
}

static int next_from_stream(Source *source, Inode **ret, Error *error) {
        Node *node;

        int r = source->stream->next(source->stream, &node, error);
        if (r < 0)
                return r;
        if (r == 0) {
                source->stream = NULL;
                return source_finish(source, error);
        }

        if (array_append(&source->streamed, (struct StreamedFile){ node, node->inode }) < 0)
                return error_oom(error);

        *ret = node->inode;
        return queue_file(source, node, error) ?: 1;
}

void source_share_locations(Source *source) {
        for (size_t i = 0; i < source->copies.n; i++)
                source->copies.items[i].inode->file.location =
                        source->copies.items[i].original->file.location;
}

int source_next(Source *source, Inode **ret, Error *error) {
        int r = source->stream ? next_from_stream(source, ret, error) : 0;
        if (r != 0 || source->next_file == source->files.n)
                return r;

        *ret = source->files.items[source->next_file++]->inode;
        return 1;
}
