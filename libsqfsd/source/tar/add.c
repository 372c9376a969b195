/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads one tar into the tree, member by member: as a stream that the packer drives, or whole. */

#include "source/spool.h"
#include "source/tar/read.h"

typedef struct TarSource {
        SourceInput input;
        Source *source;
        Node *top;
        const char *name;
        TarReader *reader;
        ContentSpool spool;
} TarSource;

static void free_tar(SourceInput *input) {
        TarSource *tar = CONTAINER_OF(input, TarSource, input);

        tar_reader_free(tar->reader);
        content_spool_done(&tar->spool);
        free(tar);
}

/* Adds entries to the tree up to the next file with content. Returns 1 and that file, or 0 at the end. */
static int next_file(TarSource *tar, Node **ret, Error *error) {
        TarEntry *entry;
        int r;

        while ((r = tar_reader_next(tar->reader, &entry, error)) > 0) {
                entry->top = tar->top;
                r = tar_entry_add(entry, ret, error);
                if (r < 0)
                        return error_prefix(error, r, "%s: %s", tar->name, entry->name);
                if (r > 0)
                        return tar_reader_take_content(tar->reader, (*ret)->inode, error) ?: 1;
        }
        return r;
}

static int next_for_source(SourceInput *input, Node **ret, Error *error) {
        TarSource *tar = CONTAINER_OF(input, TarSource, input);

        int r = next_file(tar, ret, error);
        if (r > 0 && tar_reader_file(tar->reader)) {
                uint64_t rest = tar_reader_estimate_rest(tar->reader);

                tar->source->report->bytes_total =
                        tar->source->bytes_queued + MAX(rest, (*ret)->inode->file.size);
        }
        return r;
}

static int add_tar(Source *source, Node *top, int fd, const char *name, TarSource **ret, Error *error) {
        TarSource *tar = *ret = malloc(sizeof(*tar));
        if (!tar)
                return error_oom(error);

        *tar = (TarSource){ { free_tar, next_for_source }, source, top, name, .spool = content_spool(name) };

        int r = source_adopt(source, &tar->input, name, error);
        return r < 0 ? r : tar_reader_new(source, &(TarInput){ fd, name }, &tar->reader, error);
}

int source_stream_tar(Source *source, int fd, const char *name, Error *error) {
        TarSource *tar;

        int r = add_tar(source, tree_root(source->tree), fd, name, &tar, error);
        if (r >= 0)
                source->stream = &tar->input;
        return r;
}

int source_add_tar(Source *source, Node *top, int fd, const char *name, Error *error) {
        TarSource *tar;
        Node *node;

        int r = add_tar(source, top, fd, name, &tar, error);
        while (r >= 0 && (r = next_file(tar, &node, error)) > 0)
                if (node->inode->file.content.provider->sequential)
                        r = content_spool_add(&tar->spool, node->inode, error);
        return r;
}
