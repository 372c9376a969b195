/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Searches the input for images, and rebuilds what surrounds them. Its last eight bytes also name an offset
 * and a size to take for an image, so that a wrapper need not hold a real one.
 *
 * Nearly every mutation breaks a checksum, and such a wrapper is refused. To get further, that refusal is
 * lifted here. */

#include "base/bytes.h"
#include "fuzz.h"
#include "wrapper/locate.h"
#include "wrapper/stack.h"

#define GROWTH 70000
#define IMAGE_BYTE 0x5a

/* Every layer can add an erase block or so. */
#define SLACK MIB(8)

typedef struct Memory {
        Buffer bytes;
        Buffer written; /* 1 for each byte that was */
        uint64_t image_start, image_end;
        uint64_t limit;
} Memory;

static void memory_done(Memory *memory) {
        array_done(&memory->bytes);
        array_done(&memory->written);
}

static void extend(Buffer *buffer, size_t size) {
        if (size <= buffer->n)
                return;
        fuzz_require(array_reserve(buffer, size - buffer->n) == 0);
        memset(buffer->items + buffer->n, 0, size - buffer->n);
        buffer->n = size;
}

static int memory_read(void *userdata, uint64_t offset, void *bytes, size_t size, _unused_ Error *error) {
        const Memory *memory = userdata;

        fuzz_require(offset <= memory->bytes.n && size <= memory->bytes.n - offset);
        fuzz_require(!memory->written.items || !memchr(memory->written.items + offset, 0, size));
        memcpy(bytes, memory->bytes.items + offset, size);
        return 0;
}

static int
memory_write(void *userdata, uint64_t offset, const void *bytes, size_t size, _unused_ Error *error) {
        Memory *memory = userdata;

        fuzz_require(offset < memory->limit && size <= memory->limit - offset);
        fuzz_require(offset + size <= memory->image_start || offset >= memory->image_end);
        extend(&memory->bytes, offset + size);
        extend(&memory->written, offset + size);
        memcpy(memory->bytes.items + offset, bytes, size);
        memset(memory->written.items + offset, 1, size);
        return 0;
}

/* Returns whether the wrapper is sound. */
static bool verify(const Wrapper *wrapper) {
        const WrapperLimit *limit = wrapper_limit(wrapper);
        int r = wrapper_verify(wrapper, NULL);

        fuzz_require(r == 0 || r == -EBADMSG || (r == -EFBIG && limit));
        fuzz_require(!limit || (strlen(limit->source) > 0 && wrapper_capacity(wrapper) < UINT64_MAX));
        return r == 0;
}

static void overlook_checksums(Wrapper *wrapper) {
        bool read_to_the_image = wrapper->gaps[wrapper->n_layers].span.start > 0;

        for (size_t i = 0; i < wrapper->n_found; i++) {
                const WrapperLayer *layer = &wrapper->found[i];

                if (layer->unreadable || layer->refusal ||
                    (layer->damage && !strstr(layer->damage, "does not match")))
                        return;
        }
        if (wrapper->damage && read_to_the_image)
                wrapper->refusal[0] = 0;
}

/* A wrapper that is sound, and wholly understood, has to give a sound one. */
static void reopen(const Wrapper *original, Memory *output) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;
        WrapperSource source = original->source;

        source.file.userdata = output;
        source.file_size = output->bytes.n;
        source.image_size = output->image_end - output->image_start;
        source.original = original;
        if (wrapper_open(&source, &wrapper, NULL) < 0)
                return;

        /* A header that claimed more than the old file had may be recognised only now. */
        fuzz_require(verify(wrapper) || !verify(original) || original->unknown ||
                     wrapper->n_found > original->n_found);
}

static void rebuild(const Wrapper *wrapper, const WrapperSource *source, uint64_t image_size) {
        _cleanup_(memory_done) Memory output = {
                .image_start = source->image_offset,
                .image_end = source->image_offset + image_size,
                .limit = source->file_size + GROWTH + SLACK,
        };
        uint64_t size, measured;

        extend(&output.bytes, output.image_end);
        extend(&output.written, output.image_end);
        fuzz_require(output.bytes.items && output.written.items);
        memset(output.bytes.items + output.image_start, IMAGE_BYTE, image_size);
        memset(output.written.items + output.image_start, 1, image_size);

        int r = wrapper_rebuild(wrapper, &(WrapperFile){ memory_read, memory_write, &output }, image_size,
                                &size, NULL);
        fuzz_require(wrapper_measure(wrapper, image_size, &measured, NULL) == r);
        if (wrapper_refusal(wrapper))
                fuzz_require(r == -EOPNOTSUPP);
        else if (image_size > wrapper_capacity(wrapper))
                fuzz_require(r == -EFBIG);
        else {
                fuzz_require(r == 0 && size == measured);
                fuzz_require(size == output.bytes.n && !memchr(output.written.items, 0, size));
                reopen(wrapper, &output);
        }
}

static void exercise(const uint8_t *data, size_t size, uint64_t offset, uint64_t image_size) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;
        Memory input = { .bytes = { (uint8_t *) data, size, size } };
        const WrapperSource source = {
                .file = { .read = memory_read, .userdata = &input },
                .name = "input",
                .file_size = size,
                .image_offset = offset,
                .image_size = image_size,
                .erase_block = size % 7 == 0 ? KIB(32) : 0,
        };

        if (wrapper_open(&source, &wrapper, NULL) < 0)
                return;

        overlook_checksums(wrapper);

        uint64_t capacity = wrapper_capacity(wrapper);
        fuzz_require(wrapper_refusal(wrapper) || !verify(wrapper) || capacity >= image_size);

        rebuild(wrapper, &source, DIV_ROUND_UP(image_size, 3));
        rebuild(wrapper, &source, image_size + GROWTH);
        if (capacity > 0 && capacity < image_size + GROWTH)
                rebuild(wrapper, &source, capacity);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(image_search_done) ImageSearch search = {};
        _cleanup_close_ int fd = fuzz_file(data, size);

        int r = image_search(fd, "input", &search, NULL);
        fuzz_require(r <= 0 && (r < 0 || search.images.n > 0));
        for (size_t i = 0; i < search.images.n; i++)
                if (!search.images.items[i].container)
                        exercise(data, size, search.images.items[i].offset,
                                 search.images.items[i].header.super.bytes_used);

        if (size >= 8)
                exercise(data, size - 8, peek_le32(data + size - 8), peek_le32(data + size - 4));
        return 0;
}
