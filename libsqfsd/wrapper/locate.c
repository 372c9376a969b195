/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scans a file for the magic of a superblock, at every offset. A candidate counts once its superblock is
 * sound and its tables open, and the scan then goes on after its end, so an image that is stored inside
 * another is not found. */

#include <stdio.h>
#include <sys/stat.h>

#include "image/image.h"
#include "image/probe.h"
#include "wrapper/file.h"
#include "wrapper/locate.h"
#include "wrapper/rauc.h"

#define WINDOW_SIZE KIB(256)
#define LISTED_MAX 8

/* UBI puts a header at the start of each erase block, a fixed distance before its data. */
#define UBI_DISTANCE_MAX KIB(16)
#define UBI_BLOCK_MIN KIB(16)
#define UBI_BLOCK_MAX MIB(4)

void image_search_done(ImageSearch *search) {
        array_done(&search->images);
        sqfsd_error_done(&search->damage);
}

static bool has_ubi_header(int fd, uint64_t offset) {
        char magic[5];

        return pread(fd, magic, sizeof(magic), offset) == sizeof(magic) &&
               memcmp(magic, "UBI#\1", sizeof(magic)) == 0;
}

/* Whether the headers of UBI erase blocks interrupt the image, which would make it read as damaged at best.
 */
static bool is_split_by_ubi(int fd, Span image) {
        for (uint64_t distance = 128; distance <= MIN(image.start, UBI_DISTANCE_MAX); distance *= 2) {
                uint64_t block = image.start - distance;
                if (!has_ubi_header(fd, block))
                        continue;

                for (uint64_t size = UBI_BLOCK_MIN; size <= UBI_BLOCK_MAX && block + size < image.end;
                     size *= 2)
                        if (has_ubi_header(fd, block + size))
                                return true;
        }
        return false;
}

/* Opening the image checks its tables, which tells it from a stray copy of a superblock. An image whose
 * codec this build lacks still counts. */
static int confirm(int fd, FoundImage *found, Error *error) {
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_error_ Error cause = {};

        if (is_split_by_ubi(fd, (Span){ found->offset, found->offset + found->header.super.bytes_used }))
                return error_set(
                        error, -EBADMSG,
                        "it is spread over the erase blocks of a UBI volume; extract the volume first");

        int r = image_open(fd, found->offset, &image, &cause);
        if (r < 0 && r != -EOPNOTSUPP)
                return error_move(error, &cause);

        found->codec = image ? image_info(image)->codec : found->header.super.codec_id;
        return 0;
}

/* Returns 1 if the image is real. */
static int add_candidate(int fd, FoundImage *found, ImageSearch *search, Error *error) {
        _cleanup_error_ Error cause = {};

        if (search->images.n + search->n_damaged == SEARCH_IMAGES_MAX)
                return error_set(error, -E2BIG, "more than %u images; choose one with --offset",
                                 SEARCH_IMAGES_MAX);

        int r = confirm(fd, found, &cause);
        if (r >= 0)
                return array_append(&search->images, *found) < 0 ? error_oom(error) : 1;

        if (found->offset > 0)
                (void) error_prefix(&cause, r, "the image at offset %" PRIu64, found->offset);
        if (r != -EBADMSG && r != -ENODATA)
                return error_move(error, &cause);

        search->n_damaged++;
        (void) error_move(&search->damage, &cause);
        return 0;
}

/* The first of `n_starts` places where a sound superblock starts, or `n_starts`. */
static size_t find_superblock(const uint8_t *bytes, size_t n_starts, size_t size, ImageHeader *ret) {
        bool starts_magic[256] = {};

        for (const char *first = IMAGE_MAGIC_FIRST_BYTES; *first; first++)
                starts_magic[(uint8_t) *first] = true;

        for (size_t i = 0; i < n_starts; i++)
                if (starts_magic[bytes[i]] && i + 4 <= size && image_has_magic(bytes + i) &&
                    image_probe_bytes(bytes + i, MIN(size - i, HEADER_SIZE_MAX), ret, NULL) >= 0)
                        return i;
        return n_starts;
}

/* Finds the first sound superblock at or after `found->offset`. Returns 1, or 0 if there is none. */
static int next_superblock(NamedDescriptor *file, uint64_t file_size, FoundImage *found, Error *error) {
        if (found->offset >= file_size)
                return 0;

        /* Windows overlap by one superblock. */
        _cleanup_free_ uint8_t *window =
                malloc(MIN(file_size - found->offset, WINDOW_SIZE + HEADER_SIZE_MAX));
        if (!window)
                return error_oom(error);

        while (found->offset < file_size) {
                size_t size = MIN(file_size - found->offset, WINDOW_SIZE + HEADER_SIZE_MAX);
                size_t n_starts = MIN(size, WINDOW_SIZE);

                int r = file_read_descriptor(file, found->offset, window, size, error);
                if (r < 0)
                        return r;

                size_t at = find_superblock(window, n_starts, size, &found->header);
                found->offset += at;
                if (at < n_starts)
                        return 1;
        }
        return 0;
}

/* A file that starts with a broken image must not pass for one that holds a smaller image further on. */
static bool starts_with_broken_image(int fd, int probe_result) {
        uint8_t version[4];

        return probe_result == -ENODATA ||
               (probe_result == -EBADMSG && pread(fd, version, sizeof(version), 28) == sizeof(version) &&
                peek_le32(version) == 4);
}

int image_search(int fd, const char *name, ImageSearch *search, Error *error) {
        _cleanup_error_ Error at_start = {};
        NamedDescriptor file = { fd, name };
        FoundImage found = {};
        struct stat status;

        int r = image_file_size(fd, &search->file_size, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);
        search->is_device = fstat(fd, &status) >= 0 && S_ISBLK(status.st_mode);

        bool start_is_broken = starts_with_broken_image(fd, image_probe(fd, 0, &found.header, &at_start));
        while (!start_is_broken && (r = next_superblock(&file, search->file_size, &found, error)) > 0) {
                r = add_candidate(fd, &found, search, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", name);

                start_is_broken = r == 0 && found.offset == 0;
                found.offset += r > 0 ? found.header.super.bytes_used : 1;
        }
        if (r < 0 || search->images.n > 0)
                return r;

        if (search->n_damaged == 0 && !start_is_broken &&
            rauc_ends_in_signature(&(WrapperFile){ .read = file_read_descriptor, .userdata = &file },
                                   (Span){ 0, search->file_size }, NULL) > 0)
                return error_set(
                        error, -EMEDIUMTYPE,
                        "%s: a signed RAUC bundle whose image is encrypted; rauc extract reads it, and rauc bundle makes and signs a new one",
                        name);

        r = error_move(error, search->n_damaged > 0 ? &search->damage : &at_start);
        return error_prefix(error, r, "%s", name);
}

static int refuse_several(const ImageSearch *search, const char *name, Error *error) {
        char list[LISTED_MAX * 80] = "";
        size_t length = 0;

        for (size_t i = 0; i < MIN(search->images.n, LISTED_MAX); i++) {
                const FoundImage *found = &search->images.items[i];

                length += snprintf(list + length, sizeof(list) - length,
                                   "%s%" PRIu64 " (%s, %" PRIu64 " bytes)", i > 0 ? ", " : "", found->offset,
                                   codec_name(found->codec) ?: "unknown", found->header.super.bytes_used);
        }
        return error_set(error, -ENOTUNIQ, "%s: holds %zu images, at offsets %s%s; choose one with --offset",
                         name, search->images.n, list,
                         search->images.n > LISTED_MAX ? " and more, which sqfsctl scan lists" : "");
}

int image_locate(int fd, const char *name, uint64_t *ret_offset, Error *error) {
        _cleanup_(image_search_done) ImageSearch search = {};
        FoundImage found = {};
        struct stat status;
        int r;

        /* The usual case takes no more than a look at the superblock and at the padding. */
        if (fstat(fd, &status) >= 0 && image_probe(fd, 0, &found.header, NULL) >= 0) {
                found.offset = found.header.super.bytes_used;
                r = S_ISBLK(status.st_mode)
                            ? 0
                            : next_superblock(&(NamedDescriptor){ fd, name }, status.st_size, &found, error);
                if (r == 0)
                        *ret_offset = 0;
                if (r <= 0)
                        return r;
        }

        r = image_search(fd, name, &search, error);
        if (r < 0)
                return r;
        if (search.images.n > 1)
                return refuse_several(&search, name, error);

        *ret_offset = search.images.items[0].offset;
        return 0;
}
