/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "codec/liblzma.h"

void *liblzma_decoder_create(void) {
        return calloc(1, sizeof(lzma_stream));
}

void liblzma_decoder_destroy(void *state) {
        lzma_end(state);
        free(state);
}

lzma_ret
liblzma_run(lzma_stream *stream, const uint8_t *input, size_t size, uint8_t *output, size_t capacity) {
        lzma_ret r;

        stream->next_in = input;
        stream->avail_in = size;
        stream->next_out = output;
        stream->avail_out = capacity;

        /* A stream that is stuck answers LZMA_BUF_ERROR. */
        do
                r = lzma_code(stream, LZMA_FINISH);
        while (r == LZMA_OK);
        return r;
}
