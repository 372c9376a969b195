/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Scans a file for the magic of a superblock, at every offset. A candidate counts once its superblock is
 * sound and its tables open, and the scan then goes on after its end, so nothing that is stored inside an
 * image is found.
 *
 * The content of a container is scanned in the same way. UBI is opened wherever the scan meets it, and gzip
 * if it starts the file. A gzip stream further on is most likely a kernel, so it is only expanded if the
 * file seems to have no image otherwise. */

#include <stdio.h>
#include <sys/stat.h>

#include "image/image.h"
#include "image/probe.h"
#include "wrapper/gzip.h"
#include "wrapper/locate.h"
#include "wrapper/rauc.h"
#include "wrapper/ubi.h"

#define WINDOW_SIZE KIB(256)
#define WINDOW_OVERLAP MAX(HEADER_SIZE_MAX, UBI_HEADER_SIZE)
#define LISTED_MAX 8

/* Bounds what a file full of magics can cost. */
#define CONTAINER_TRIES 64

/* What a scan can look for. */
enum {
        MAGIC_IMAGE = 1 << 0,
        MAGIC_UBI = 1 << 1,
        MAGIC_GZIP = 1 << 2,
};

/* The scan of the user's file, or of one container's content. */
typedef struct FileScan {
        ImageSearch *search;
        const Container *container;
        CancelableFile file;
        uint64_t size;
        unsigned depth;
        bool skips_inner_gzip;
} FileScan;

static int scan_file(const FileScan *scan, Error *error);

void image_search_done(ImageSearch *search) {
        for (size_t i = 0; i < search->containers.n; i++)
                container_free(search->containers.items[i]);
        array_done(&search->containers);
        array_done(&search->images);
        sqfsd_error_done(&search->damage);
}

/* Returns the one of the `wanted` magics that starts the bytes, or 0. */
static int match_magic(const uint8_t *bytes, size_t size, int wanted, ImageHeader *ret) {
        if ((wanted & MAGIC_IMAGE) && size >= 4 && image_has_magic(bytes) &&
            image_probe_bytes(bytes, MIN(size, HEADER_SIZE_MAX), ret, NULL) >= 0)
                return MAGIC_IMAGE;
        if ((wanted & MAGIC_UBI) && size >= UBI_HEADER_SIZE && ubi_is_ec_header(bytes))
                return MAGIC_UBI;
        if ((wanted & MAGIC_GZIP) && size >= GZIP_MAGIC_SIZE && gzip_has_magic(bytes))
                return MAGIC_GZIP;
        return 0;
}

/* Moves the span's start to the first of the `wanted` magics, and returns which it is; or 0. */
static int next_magic(const FileScan *scan, Span *span, int wanted, ImageHeader *ret, Error *error) {
        const WrapperFile file = cancelable_file(&scan->file);
        bool starts_magic[256] = { ['U'] = wanted & MAGIC_UBI, [0x1f] = wanted & MAGIC_GZIP };

        if (span->start >= span->end)
                return 0;
        for (const char *first = IMAGE_MAGIC_FIRST_BYTES; *first; first++)
                starts_magic[(uint8_t) *first] = wanted & MAGIC_IMAGE;

        _cleanup_free_ uint8_t *window = malloc(MIN(scan->size - span->start, WINDOW_SIZE + WINDOW_OVERLAP));
        if (!window)
                return error_oom(error);

        while (span->start < span->end) {
                size_t n_starts = MIN(span_size(*span), WINDOW_SIZE);
                size_t size = MIN(scan->size - span->start, n_starts + WINDOW_OVERLAP);

                int r = file_read(&file, span->start, window, size, error);
                if (r < 0)
                        return r;

                /* Most of a disk image is empty. */
                for (size_t i = bytes_all_equal(window, n_starts, 0) ? n_starts : 0; i < n_starts; i++)
                        if (starts_magic[window[i]] &&
                            (r = match_magic(window + i, size - i, wanted, ret))) {
                                span->start += i;
                                return r;
                        }
                span->start += n_starts;
        }
        return 0;
}

static uint64_t user_offset(const Container *container, uint64_t offset) {
        for (; container; container = container->outer)
                offset = container->type->outer_offset(container, offset);
        return offset;
}

/* Damage is counted, and the scan goes on. Any other failure ends it. */
static int note_failure(ImageSearch *search, int r, Error *cause, Error *error) {
        if (r != -EBADMSG && r != -ENODATA)
                return error_move(error, cause);

        search->n_damaged++;
        (void) error_move(&search->damage, cause);
        return 0;
}

/* Opening the image checks its tables, which tells it from a stray copy of a superblock. An image whose
 * codec this build lacks still counts. */
static int confirm(int fd, FoundImage *found, Error *error) {
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_error_ Error cause = {};

        int r = image_open(fd, found->start, &image, &cause);
        if (r < 0 && r != -EOPNOTSUPP)
                return error_move(error, &cause);

        found->codec = image ? image_info(image)->codec : found->header.super.codec_id;
        return 0;
}

/* Returns 1 if the image is real. */
static int add_candidate(const FileScan *scan, uint64_t start, const ImageHeader *header, Error *error) {
        FoundImage found = { user_offset(scan->container, start), scan->container, start, *header };
        _cleanup_error_ Error cause = {};
        ImageSearch *search = scan->search;

        if (search->images.n + search->n_damaged >= SEARCH_IMAGES_MAX)
                return error_set(error, -E2BIG, "more than %u images; choose one with --offset",
                                 SEARCH_IMAGES_MAX);

        int r = confirm(scan->file.descriptor.fd, &found, &cause);
        if (r >= 0)
                return array_append(&search->images, found) < 0 ? error_oom(error) : 1;

        if (found.offset > 0)
                (void) error_prefix(&cause, r, "the image at offset %" PRIu64, found.offset);
        return note_failure(search, r, &cause, error);
}

/* Takes over the container, and keeps it if it holds an image. */
static int scan_container(const FileScan *outer, Container *container, Error *error) {
        ImageSearch *search = outer->search;
        const FileScan scan = { search,          container,        container->content,
                                container->size, outer->depth + 1, outer->skips_inner_gzip };
        size_t n_images = search->images.n;

        if (array_append(&search->containers, container) < 0) {
                container_free(container);
                return error_oom(error);
        }

        int r = scan_file(&scan, error);
        if (r >= 0 && search->images.n == n_images)
                container_free(search->containers.items[--search->containers.n]);
        return r;
}

static ContainerProbe probe_at(const FileScan *scan, uint64_t start) {
        scan->search->n_containers_tried++;
        return (ContainerProbe){ scan->container, scan->file, { start, scan->size }, &scan->search->budget };
}

static bool may_open_container(const FileScan *scan) {
        return scan->depth < CONTAINER_DEPTH_MAX && scan->search->n_containers_tried < CONTAINER_TRIES;
}

/* Moves `position` past the stream. Damage is not reported for what may only be a stray magic. */
static int scan_gzip(const FileScan *scan, uint64_t *position, Error *error) {
        const ContainerProbe probe = probe_at(scan, *position);
        _cleanup_error_ Error cause = {};
        Container *container;

        int r = gzip_open(&probe, &container, position, &cause);
        if (r >= 0)
                return scan_container(scan, container, error);

        bool is_stray = probe.region.start > 0 && *position - probe.region.start < KIB(4);
        if (r == -EOPNOTSUPP || (r == -EBADMSG && is_stray)) {
                *position = probe.region.start + 1;
                return 0;
        }
        return note_failure(scan->search, r, &cause, error);
}

static int scan_volumes(const FileScan *scan, Ubi *ubi, const ContainerProbe *probe, Error *error) {
        for (uint32_t id = 0; id < ubi->n_records; id++) {
                _cleanup_error_ Error cause = {};
                Container *container;

                int r = ubi_open_volume(ubi, id, probe, &container, &cause);
                if (r < 0)
                        r = note_failure(scan->search, r, &cause, error);
                else if (r > 0)
                        r = scan_container(scan, container, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Scans the UBI that starts `rest`, and moves past it. */
static int scan_ubi(const FileScan *scan, uint64_t earliest, Span *rest, Error *error) {
        const ContainerProbe probe = probe_at(scan, rest->start);
        _cleanup_(ubi_unrefp) Ubi *ubi = NULL;
        _cleanup_error_ Error cause = {};
        ImageSearch *search = scan->search;
        size_t n_seen = search->images.n + search->n_damaged;

        int r = ubi_attach(&probe, earliest, &ubi, &rest->start, &cause);
        if (r < 0)
                return note_failure(search, r, &cause, error);

        /* The kernel has a volume of its own, and is not expanded if another has the image. */
        FileScan first = *scan;
        first.skips_inner_gzip = true;
        r = scan_volumes(&first, ubi, &probe, error);
        if (r < 0 || search->images.n + search->n_damaged > n_seen)
                return r;
        return scan_volumes(scan, ubi, &probe, error);
}

static int scan_inner_gzip(const FileScan *scan, Span span, Error *error) {
        int r = 0;

        while (r >= 0 && may_open_container(scan) &&
               (r = next_magic(scan, &span, MAGIC_GZIP, NULL, error)) > 0)
                r = scan_gzip(scan, &span.start, error);
        return r;
}

/* Deflate stores what does not compress as it is, after its length and the complement of that. So a
 * superblock may show through a gzip stream. */
static bool follows_stored_block_header(const FileScan *scan, uint64_t start) {
        uint8_t lengths[4];

        return start >= sizeof(lengths) &&
               pread(scan->file.descriptor.fd, lengths, sizeof(lengths), start - sizeof(lengths)) ==
                       sizeof(lengths) &&
               peek_le16(lengths) >= HEADER_SIZE_MAX &&
               (peek_le16(lengths) ^ peek_le16(lengths + 2)) == 0xffff;
}

/* Takes the superblock that starts `rest`, and moves past what it turns out to belong to. `unexplained` is
 * where a gzip stream around it could start. */
static int
scan_image(const FileScan *scan, uint64_t unexplained, Span *rest, const ImageHeader *header, Error *error) {
        ImageSearch *search = scan->search;
        size_t n_images = search->images.n;
        uint64_t start = rest->start;
        int r;

        if (follows_stored_block_header(scan, start)) {
                r = scan_inner_gzip(scan, (Span){ unexplained, start }, error);
                if (r < 0)
                        return r;
                if (search->images.n > n_images) {
                        const Container *last = search->images.items[search->images.n - 1].container;

                        while (last->outer != scan->container)
                                last = last->outer;
                        rest->start = last->stored.end;
                        if (rest->start > start)
                                return 1;
                }
        }

        r = add_candidate(scan, start, header, error);
        rest->start = start + (r > 0 ? header->super.bytes_used : 1);
        return r;
}

static int scan_file(const FileScan *scan, Error *error) {
        size_t n_images = scan->search->images.n;
        Span rest = { 0, scan->size };
        ImageHeader header;

        int r = may_open_container(scan)
                        ? next_magic(scan, &(Span){ 0, MIN(scan->size, 1) }, MAGIC_GZIP, NULL, error)
                        : 0;
        if (r > 0)
                r = scan_gzip(scan, &rest.start, error);

        /* Up to the first superblock or UBI, within which a gzip stream would only be some file. */
        Span unexplained = rest;
        while (r >= 0) {
                uint64_t from = rest.start;

                r = next_magic(scan, &rest, MAGIC_IMAGE | (may_open_container(scan) ? MAGIC_UBI : 0),
                               &header, error);
                if (r <= 0)
                        break;

                unexplained.end = MIN(unexplained.end, rest.start);
                if (r == MAGIC_UBI)
                        r = scan_ubi(scan, from, &rest, error);
                else if ((r = scan_image(scan, from, &rest, &header, error)) == 0 && rest.start == 1)
                        return 0; /* see starts_with_broken_image() */
        }

        if (r < 0 || scan->search->images.n > n_images || scan->skips_inner_gzip)
                return r;
        return scan_inner_gzip(scan, unexplained, error);
}

/* A file that starts with a broken image must not pass for one that holds a smaller image further on. */
static bool starts_with_broken_image(int fd, int probe_result) {
        uint8_t version[4];

        return probe_result == -ENODATA ||
               (probe_result == -EBADMSG && pread(fd, version, sizeof(version), 28) == sizeof(version) &&
                peek_le32(version) == 4);
}

static int begin_search(int fd, const char *name, ImageSearch *search, FileScan *ret, Error *error) {
        struct stat status;

        int r = search->file_size > 0 ? 0 : image_file_size(fd, &search->file_size, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        search->is_device = fstat(fd, &status) >= 0 && S_ISBLK(status.st_mode);
        search->budget = CONTAINER_BYTES_MAX;
        *ret = (FileScan){ search, NULL, { { fd, name }, search->report }, search->file_size };
        return 0;
}

int image_search(int fd, const char *name, ImageSearch *search, Error *error) {
        _cleanup_error_ Error at_start = {};
        ImageHeader header;
        FileScan scan;

        int r = begin_search(fd, name, search, &scan, error);
        if (r < 0)
                return r;

        bool start_is_broken = starts_with_broken_image(fd, image_probe(fd, 0, &header, &at_start));
        if (!start_is_broken)
                r = scan_file(&scan, error);
        if (r == -ECANCELED || (r >= 0 && search->images.n > 0))
                return MIN(r, 0);

        const WrapperFile file = cancelable_file(&scan.file);
        if (r >= 0 && search->n_damaged == 0 && !start_is_broken &&
            rauc_ends_in_signature(&file, (Span){ 0, search->file_size }, NULL) > 0)
                return error_set(
                        error, -EMEDIUMTYPE,
                        "%s: a signed RAUC bundle whose image is encrypted; rauc extract reads it, and rauc bundle makes and signs a new one",
                        name);

        if (r >= 0)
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

/* An only image that lies outside all containers needs no offset, whatever they hold. */
static int choose_image(const ImageSearch *search, const char *name, FoundImage *ret, Error *error) {
        size_t n_plain = 0;

        *ret = search->images.items[0];
        if (search->images.n == 1)
                return 0;

        for (size_t i = 0; i < search->images.n; i++)
                if (!search->images.items[i].container) {
                        *ret = search->images.items[i];
                        n_plain++;
                }
        if (n_plain != 1)
                return refuse_several(search, name, error);

        /* It may be a stand-in for the boot loader, beside the real root file system in UBI. */
        if (search->report)
                report_note(
                        search->report, "other-image",
                        "an image in a UBI volume or gzip stream was passed over; sqfsctl scan gives its --offset",
                        name);
        return 0;
}

/* Returns 1 unless it is plain, without a search, that the offset does not lead into a container. */
static int may_be_in_container(const FileScan *scan, uint64_t offset, Error *error) {
        Span before = { offset - MIN(offset, UBI_BLOCK_MAX), MIN(offset, scan->size) };
        ImageHeader header;

        if (!scan->search->is_device &&
            (follows_stored_block_header(scan, offset) ||
             image_probe(scan->file.descriptor.fd, offset, &header, NULL) == -EMEDIUMTYPE))
                return 1;
        return next_magic(scan, &before, MAGIC_UBI, NULL, error);
}

static int locate_at(const FileScan *scan, uint64_t offset, FoundImage *ret, Error *error) {
        const NamedDescriptor *file = &scan->file.descriptor;
        _cleanup_error_ Error cause = {};
        ImageSearch *search = scan->search;

        int r = may_be_in_container(scan, offset, error);
        if (r <= 0)
                return r;

        r = image_search(file->fd, file->name, search, &cause);
        for (size_t i = 0; r >= 0 && i < search->images.n; i++)
                if (search->images.items[i].offset == offset) {
                        *ret = search->images.items[i];
                        return 0;
                }

        /* Otherwise the offset is taken as it is, and opening the image says what is there. */
        bool container_failed = search->n_containers_tried > 0 && r < 0 && r != -EMEDIUMTYPE && r != -E2BIG;
        if (r == -ECANCELED || (container_failed && image_probe(file->fd, offset, &ret->header, NULL) < 0))
                return error_move(error, &cause);
        return 0;
}

int image_locate(
        int fd, const char *name, int64_t offset, ImageSearch *search, FoundImage *ret, Error *error) {
        FileScan scan;

        int r = begin_search(fd, name, search, &scan, error);
        if (r < 0)
                return r;

        *ret = (FoundImage){ .offset = MAX(offset, 0), .start = MAX(offset, 0) };
        if (offset >= 0)
                return locate_at(&scan, offset, ret, error);

        /* The usual case takes no more than a look at the superblock and at the padding. */
        if (image_probe(fd, 0, &ret->header, NULL) >= 0) {
                Span after = { ret->header.super.bytes_used, scan.size };
                ImageHeader next;

                r = search->is_device || ret->header.streamed
                            ? 0
                            : next_magic(&scan, &after, MAGIC_IMAGE, &next, error);
                if (r <= 0)
                        return r;
        }

        r = image_search(fd, name, search, error);
        return r < 0 ? r : choose_image(search, name, ret, error);
}
