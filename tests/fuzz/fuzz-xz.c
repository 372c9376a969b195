/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our xz and LZMA2 decoders against liblzma's. The first byte chooses what the rest of the input is. */

#include "block-script.h"

#if HAVE_XZ

#include "codec/bcj.h"
#include "codec/liblzma.h"
#include "codec/lzma-model.h"
#include "codec/lzma2-decode.h"
#include "format/format.h"

enum {
        INPUT_XZ,     /* a whole stream */
        INPUT_LZMA2,  /* chunks, with no checksum to stop a mutation */
        INPUT_SCRIPT, /* a block for liblzma to compress, since few mutations leave a stream valid */
        _INPUT_MAX,
};

static uint8_t theirs[BLOCK_SIZE_MAX];

/* Returns the size of what liblzma puts into `theirs`, or -1. */
static int expand_by_liblzma(lzma_stream *stream, const uint8_t *data, size_t size, size_t capacity) {
        return liblzma_run(stream, data, size, theirs, capacity) == LZMA_STREAM_END ? (int) stream->total_out
                                                                                    : -1;
}

/* Ours may leave a valid stream to liblzma, but must never take one that liblzma refuses. The buffers are
 * exact, so that a sanitizer sees any step outside them. Returns what ours did. */
static int compare_xz(const uint8_t *data, size_t size, size_t capacity) {
        _cleanup_free_ uint8_t *input = malloc(MAX(size, 1U)), *ours = malloc(capacity);
        _cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;

        fuzz_require(input && ours);
        int r = xz_expand_quickly(memcpy(input, data, size), size, ours, capacity);
        if (r < 0)
                return r;

        fuzz_require(lzma_stream_decoder(&stream, UINT64_MAX, 0) == LZMA_OK);
        fuzz_require(expand_by_liblzma(&stream, data, size, capacity) == r && stream.total_in == size);
        fuzz_require(memcmp(ours, theirs, r) == 0);
        return r;
}

/* The one thing that valid chunks may do and ours does not follow. */
static bool resets_dictionary_midway(const uint8_t *chunks) {
        for (const uint8_t *chunk = chunks; *chunk != LZMA2_END;) {
                if (chunk > chunks && (*chunk == LZMA2_FIRST_RAW || *chunk >= LZMA2_FIRST_CODED))
                        return true;
                chunk += *chunk < LZMA2_CODED
                                 ? LZMA2_RAW_HEADER_SIZE + (chunk[1] << 8 | chunk[2]) + 1U
                                 : lzma2_coded_header_size(*chunk) + (chunk[3] << 8 | chunk[4]) + 1;
        }
        return false;
}

/* Here the verdicts must agree both ways. */
static void compare_lzma2(const uint8_t *data, size_t size, size_t capacity, uint32_t dictionary_size) {
        _cleanup_free_ uint8_t *input = calloc(1, size + LZMA2_OVERREAD), *ours = malloc(capacity);
        _cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
        lzma_options_lzma options = { .dict_size = dictionary_size };
        lzma_filter chain[] = { { LZMA_FILTER_LZMA2, &options }, { LZMA_VLI_UNKNOWN } };

        fuzz_require(input && ours && lzma_raw_decoder(&stream, chain) == LZMA_OK);
        Lzma2Block block = { memcpy(input, data, size), input + size, ours, capacity, dictionary_size };
        int r = lzma2_decode(&block), expected = expand_by_liblzma(&stream, data, size, capacity);

        fuzz_require(r == expected || (r < 0 && resets_dictionary_midway(data)));
        if (r >= 0)
                fuzz_require(memcmp(ours, theirs, r) == 0 && block.input == input + stream.total_in);
}

static void compare_on_script(BlockScript *script, size_t capacity, uint32_t dictionary_size) {
        static uint8_t plain[BLOCK_SIZE_MAX], packed[2 * BLOCK_SIZE_MAX];
        lzma_options_lzma options;
        lzma_filter chain[] = { { BCJ_FIRST_STREAM_ID + script_byte(script) % (2 * _BCJ_MAX) },
                                { LZMA_FILTER_LZMA2, &options },
                                { LZMA_VLI_UNKNOWN } };
        bool is_filtered = lzma_filter_encoder_is_supported(chain[0].id);
        size_t length = 0;

        fuzz_require(!lzma_lzma_preset(&options, script_byte(script) % 5));
        options.dict_size = dictionary_size;
        options.lc = script_byte(script) % 5;
        options.lp = script_byte(script) % (5 - options.lc);
        options.pb = script_byte(script) % 5;
        script->noise_left = script_byte(script) == 0xff ? KIB(200) : KIB(4);

        uint32_t damaged = script_number(script);
        uint8_t damage = script_byte(script);
        size_t size = script_run(script, plain, capacity);
        if (size == 0)
                return;

        fuzz_require(lzma_stream_buffer_encode(chain + !is_filtered, LZMA_CHECK_CRC32, NULL, plain, size,
                                               packed, &length, sizeof(packed)) == LZMA_OK);
        fuzz_require(compare_xz(packed, length, size) == (int) size);

        size_t chunks =
                LZMA_STREAM_HEADER_SIZE + lzma_block_header_size_decode(packed[LZMA_STREAM_HEADER_SIZE]);
        packed[damaged % length] ^= damage;
        compare_xz(packed, length, size);
        compare_lzma2(packed + chunks, length - chunks, size, MAX(dictionary_size / 2, 4096U));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        BlockScript script = { data, data + size };
        unsigned kind = script_byte(&script) % _INPUT_MAX;
        uint32_t capacity = script_number(&script), dictionary_size = 4096U << script_byte(&script) % 9;

        if (kind == INPUT_XZ)
                compare_xz(script.next, script.end - script.next, capacity);
        else if (kind == INPUT_LZMA2)
                compare_lzma2(script.next, script.end - script.next, capacity, dictionary_size);
        else
                compare_on_script(&script, capacity, dictionary_size);
        return 0;
}

#else

int LLVMFuzzerTestOneInput(_unused_ const uint8_t *data, _unused_ size_t size) {
        return 0;
}

#endif
