/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/limits.h"
#include "source/source.h"
#include "source/spool.h"

#define UNIQUE_NAME_MAX (LIMIT_NAME + sizeof("_4294967295"))

/* A directory or a tar. It lives as long as the source, since files refer to its content provider. */
typedef struct SourceInput {
        void (*free)(struct SourceInput *input);

        /* Only for a stream: reads on to the next file with content, like source_next(). */
        int (*next)(struct SourceInput *input, Node **ret, Error *error);
} SourceInput;

struct Source {
        Tree *tree;
        Report *report;
        SourceSettings settings;
        int interrupt_fd;

        ARRAY(SourceInput *) inputs;
        const char *name; /* of the first input */

        SourceInput *stream; /* until it ends */
        ARRAY(struct StreamedFile {
                const Node *node;
                const Inode *inode;
        })
        streamed;
        ARRAY(struct FileCopy {
                Inode *inode;
                const Inode *original;
        })
        copies; /* of files that were handed out, and cannot be read again */
        uint64_t bytes_queued;
        uint64_t n_renames;
        Hashmap host_files; /* all that were scanned, if pseudo files may link to them */

        ARRAY(const Node *) files; /* with content, in the order in which they are to be stored */
        size_t next_file;
        ContentSpool spool;               /* for layer-order.c */
        ARRAY(const Inode *) empty_files; /* for empty-check.c */
};

/* Takes over the input, even on failure. */
int source_adopt(Source *source, SourceInput *input, const char *name, Error *error);

/* Finds the first of NAME, NAME_1, NAME_2 and so on that is neither taken nor reserved, and reports each
 * try. */
typedef bool (*NameTest)(const void *userdata, const char *name);
int source_choose_name(Source *source,
                       const char *wanted,
                       NameTest is_taken,
                       const void *userdata,
                       char name[UNIQUE_NAME_MAX],
                       Error *error);

/* Steps of source_finish(), in rename.c, directory/host-links.c, layer-order.c and oci/notice.c. */
int source_avoid_reserved_names(Source *source, Error *error);
int source_read_host_links(Source *source, Error *error);
int source_order_layer_files(Source *source, Error *error);
void source_notice_container_image(const Source *source);

/* Whether to leave an xattr out while reading into `top`. A layer keeps those that mark whiteouts. */
bool source_drops_xattr(const Source *source, const Node *top, const char *name);

/* Whether to ask the file system where a host file's holes are. */
bool source_trusts_holes(const Source *source, const struct stat *status);
