/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the content of a plan's files to a stream, one after the other and with nothing between them. */

#include <limits.h>

#include "unpack/extract.h"

#define ZEROS_SIZE KIB(128)

typedef struct ContentSink {
        ExtractSink sink;
        OutputStream *stream;
        void *zeros;                /* what holes are written from */
        ARRAY(struct iovec) pieces; /* still to be written */
} ContentSink;

static void content_sink_done(ContentSink *content) {
        free(content->zeros);
        array_done(&content->pieces);
}

static int queue_hole(ContentSink *content, uint64_t size) {
        for (; size > 0; size -= MIN(size, ZEROS_SIZE))
                if (array_append(&content->pieces, (struct iovec){ content->zeros, MIN(size, ZEROS_SIZE) }) <
                    0)
                        return -ENOMEM;
        return 0;
}

static int queue_part(ContentSink *content, const EntryPart *part) {
        uint64_t end = part->start;

        for (const ContentExtent *extent = part->extents; extent < part->extents + part->n_extents;
             extent++) {
                if (queue_hole(content, extent->offset - end) < 0 ||
                    array_append(&content->pieces, (struct iovec){ (void *) extent->bytes, extent->size }) <
                            0)
                        return -ENOMEM;
                end = extent->offset + extent->size;
        }
        return queue_hole(content, part->end - end);
}

static int write_parts(
        ExtractSink *sink, _unused_ unsigned thread, const EntryPart *parts, size_t n_parts, Error *error) {
        ContentSink *content = CONTAINER_OF(sink, ContentSink, sink);
        int r = 0;

        for (size_t i = 0; i < n_parts && r >= 0; i++)
                if (queue_part(content, &parts[i]) < 0)
                        r = error_oom(error);
                else if (i == n_parts - 1 || content->pieces.n >= IOV_MAX)
                        r = stream_write_vector(content->stream, content->pieces.items,
                                                TAKE_VALUE(content->pieces.n, 0), error);
        return r;
}

int unpack_content(const Unpack *unpack, OutputStream *stream, Error *error) {
        _cleanup_(content_sink_done) ContentSink content = {
                .sink = { .ordered = true, .write = write_parts },
                .stream = stream,
                .zeros = calloc(1, ZEROS_SIZE),
        };

        return content.zeros ? extract(unpack, &unpack->plan->entries, &content.sink, error)
                             : error_oom(error);
}
