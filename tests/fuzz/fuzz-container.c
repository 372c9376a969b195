/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Searches the input for images in gzip streams and UBI volumes, builds the file again with more or less
 * padding after each, and requires that the image is found in the result. Mutations would seldom get past
 * UBI's CRCs, so an input of even length has them corrected first. */

#include "fuzz.h"
#include "job/deflate.h"
#include "wrapper/locate.h"
#include "wrapper/nest.h"
#include "wrapper/ubi.h"

#define GROWTH 9000
#define RECORDS_IN_SEEDS 23

static void seal(uint8_t *bytes, size_t size) {
        poke_be32(bytes + size - 4, ubi_crc(bytes, size - 4));
}

/* In the seeds, a block's data follows its VID header directly. */
static void seal_ubi(uint8_t *data, size_t size) {
        for (size_t at = 0; at + UBI_HEADER_SIZE <= size; at += UBI_HEADER_SIZE) {
                if (memcmp(data + at, "UBI", 3) != 0)
                        continue;
                seal(data + at, UBI_HEADER_SIZE);
                if (peek_be32(data + at + UBI_VID_VOLUME) != UBI_LAYOUT_VOLUME)
                        continue;

                size_t record = at + UBI_HEADER_SIZE;
                for (size_t i = 0; i < RECORDS_IN_SEEDS && record + UBI_RECORD_SIZE <= size; i++) {
                        seal(data + record, UBI_RECORD_SIZE);
                        record += UBI_RECORD_SIZE;
                }
        }
}

static void rebuild(const Wrapper *wrapper, const FoundImage *found, uint64_t growth) {
        _cleanup_close_ int content_fd = fuzz_file(NULL, 0), output_fd = fuzz_file(NULL, 0);
        const CancelableFile content = { { content_fd, "content" } }, output = { { output_fd, "output" } };
        const WrapperFile old = cancelable_file(&found->container->content);
        ContainerWrite write = { cancelable_file(&content), 0, cancelable_file(&output), 0,
                                 deflate_content };
        Span image = { found->start, found->start + found->header.super.bytes_used };
        _cleanup_(image_search_done) ImageSearch search = {};
        _cleanup_(report_freep) Report *report = NULL;

        fuzz_require(report_new(false, &report) >= 0);
        fuzz_require(file_copy(&old, image, &write.content, image.start, NULL) >= 0);
        fuzz_require(file_fill(&write.content, (Span){ image.end, image.end + growth }, 0, NULL) >= 0);

        int r = wrapper_rebuild(wrapper, &write.content, span_size(image) + growth, &write.size, NULL);
        if (r >= 0)
                r = nest_rebuild(wrapper, &write, report, &search.file_size, NULL);
        fuzz_require(r >= 0 || r == -EFBIG || (r == -EOPNOTSUPP && wrapper_refusal(wrapper)));

        /* Bytes before a container may combine with the new ones in any way. */
        if (r >= 0 && !found->container->outer && found->container->stored.start == 0)
                fuzz_require(image_search(output_fd, "output", &search, NULL) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(image_search_done) ImageSearch search = {};
        _cleanup_free_ uint8_t *copy = malloc(size + 1);

        fuzz_require(copy);
        memcpy(copy, data, size);
        if (size % 2 == 0)
                seal_ubi(copy, size);

        _cleanup_close_ int fd = fuzz_file(copy, size);
        if (image_search(fd, "input", &search, NULL) < 0)
                return 0;

        for (size_t i = 0; i < search.images.n; i++) {
                _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;
                const FoundImage *found = &search.images.items[i];
                const WrapperSource source = {
                        .file = { file_read_descriptor, NULL, &(NamedDescriptor){ fd, "input" } },
                        .name = "input",
                        .file_size = size,
                        .image_offset = found->start,
                        .image_size = found->header.super.bytes_used,
                };

                if (!found->container || nest_open(&source, found->container, &wrapper, NULL) < 0)
                        continue;
                (void) wrapper_verify(wrapper, NULL);
                rebuild(wrapper, found, 0);
                rebuild(wrapper, found, GROWTH);
        }
        return 0;
}
