/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Compresses the content of a gzipped file. It is not in wrapper/gzip.c, which the tools link too. */

#include "job/deflate.h"

#if HAVE_GZIP
#define ZLIB_CONST
#include <zlib.h>

#define MEMORY_LEVEL 8 /* zlib's default */

typedef struct Deflation {
        const ContainerWrite *write;
        z_stream stream;
        uint64_t size;
        uint8_t output[KIB(128)];
} Deflation;

static int deflate_piece(void *state, uint64_t offset, const uint8_t *bytes, size_t size, Error *error) {
        Deflation *deflation = state;
        const ContainerWrite *write = deflation->write;
        z_stream *stream = &deflation->stream;

        stream->next_in = bytes;
        stream->avail_in = size;
        do {
                stream->next_out = deflation->output;
                stream->avail_out = sizeof(deflation->output);
                if (deflate(stream, offset + size == write->size ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
                        return error_set(error, -EIO, "zlib failed");

                size_t n = sizeof(deflation->output) - stream->avail_out;
                int r = n > 0 ? file_write(&write->output, write->offset + deflation->size,
                                           deflation->output, n, error)
                              : 0;
                if (r < 0)
                        return r;
                deflation->size += n;
        } while (stream->avail_out == 0);
        return 0;
}

int deflate_content(const ContainerWrite *write, int level, uint64_t *ret_size, Error *error) {
        _cleanup_free_ Deflation *deflation = calloc(1, sizeof(*deflation));

        /* A negative window size asks for no header. */
        if (!deflation || deflateInit2(&deflation->stream, level, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                                       Z_DEFAULT_STRATEGY) != Z_OK)
                return error_oom(error);
        deflation->write = write;

        int r = file_visit(&write->content, (Span){ 0, write->size }, deflate_piece, deflation, error);
        (void) deflateEnd(&deflation->stream);
        *ret_size = deflation->size;
        return r;
}

#else

int deflate_content(_unused_ const ContainerWrite *write,
                    _unused_ int level,
                    _unused_ uint64_t *ret_size,
                    Error *error) {
        return error_set(error, -EOPNOTSUPP, "this build has no zlib");
}

#endif
