/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "seal/find.h"
#include "sqfsctl/verbs.h"
#include "wrapper/locate.h"
#include "wrapper/nest.h"

/* What repack could do with an image. */
typedef struct Growth {
        uint64_t room; /* UINT64_MAX if there is no limit */
        const WrapperLimit *limit;
        const char *refusal;
} Growth;

/* A seal is made anew round the image, so the old one sets no limit. */
static int find_growth(const WrapperSource *source,
                       int fd,
                       const FoundImage *image,
                       const Wrapper *wrapper,
                       Growth *ret,
                       Error *error) {
        const SealSearch search = { { fd, source->name, 0, source->file_size },
                                    source->image_offset,
                                    source->image_size };
        uint64_t capacity = wrapper_capacity(wrapper);

        _cleanup_free_ Seal *seal = malloc(sizeof(*seal));
        if (!seal)
                return error_oom(error);

        if (!image->container && seal_find(&search, seal, NULL) >= 0 && seal->form != SEAL_NONE)
                *ret = (Growth){ seal->refusal ? 0 : UINT64_MAX, NULL, seal->refusal };
        else
                *ret = (Growth){ capacity == UINT64_MAX ? capacity
                                                        : capacity - MIN(capacity, source->image_size),
                                 wrapper_limit(wrapper), wrapper_refusal(wrapper) };
        return 0;
}

static void write_json(Json *json, const FoundImage *image, const Wrapper *wrapper, const Growth *growth) {
        const Dialect *dialect = &image->header.dialect;
        const WrapperLimit *limit = growth->limit;
        uint64_t room = growth->room;

        json_begin_object(json, NULL);
        json_unsigned(json, "offset", image->offset);
        json_unsigned(json, "image_bytes", image->header.super.bytes_used);
        json_unsigned(json, "version_major", dialect->major);
        json_unsigned(json, "version_minor", dialect->minor);
        json_boolean(json, "big_endian", dialect->big_endian);
        json_string(json, "magic", dialect->magic);
        json_string(json, "compressor", codec_name(image->codec));
        json_unsigned(json, "block_size", image->header.super.block_size);
        json_unsigned(json, "inodes", image->header.super.n_inodes);

        json_begin_array(json, "wrapper");
        for (size_t i = 0; wrapper_kind(wrapper, i); i++)
                json_string(json, NULL, wrapper_kind(wrapper, i));
        json_end(json);

        if (room == UINT64_MAX)
                json_null(json, "room");
        else
                json_unsigned(json, "room", room);
        if (limit)
                json_unsigned(json, "limit_bytes", limit->size);
        else
                json_null(json, "limit_bytes");
        json_string(json, "limit_source", limit ? limit->source : NULL);
        json_string(json, "refusal", growth->refusal);
        json_end(json);
}

static void write_text(FILE *out, const FoundImage *image, const Wrapper *wrapper, const Growth *growth) {
        const Superblock *super = &image->header.super;
        const Dialect *dialect = &image->header.dialect;
        const WrapperLimit *limit = growth->limit;
        uint64_t room = growth->room;

        fprintf(out, "Offset:   %" PRIu64 " (0x%" PRIx64 ")\n", image->offset, image->offset);
        fprintf(out, "Size:     %" PRIu64 " (%s)\n", super->bytes_used, FORMAT_SIZE(super->bytes_used));
        fprintf(out, "Format:   SquashFS %u.%u, %s-endian", dialect->major, dialect->minor,
                dialect->big_endian ? "big" : "little");
        if (dialect->vendor_magic)
                fprintf(out, ", vendor's magic \"%s\"", dialect->magic);
        fprintf(out, "\nCodec:    %s, blocks of %s\n", codec_name(image->codec),
                FORMAT_SIZE(super->block_size));

        fprintf(out, "Wrapper:  %s", wrapper_kind(wrapper, 0) ?: "none");
        for (size_t i = 1; wrapper_kind(wrapper, i); i++)
                fprintf(out, ", %s", wrapper_kind(wrapper, i));

        if (limit)
                fprintf(out, "\nLimit:    %" PRIu64 " (%s), from %s", limit->size, FORMAT_SIZE(limit->size),
                        limit->source);
        else
                fputs("\nLimit:    none known", out);

        if (growth->refusal)
                fprintf(out, "\nRoom:     none, because %s\n", growth->refusal);
        else if (room == UINT64_MAX)
                fputs("\nRoom:     no limit within the file\n", out);
        else
                fprintf(out, "\nRoom:     %" PRIu64 " (%s)\n", room, FORMAT_SIZE(room));
}

static int
show(Command *command, NamedDescriptor *file, const ImageSearch *search, size_t index, Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;
        const FoundImage *image = &search->images.items[index];
        Growth growth;
        const WrapperSource source = {
                .file = { .read = file_read_descriptor, .userdata = file },
                .name = file->name,
                .file_size = search->file_size,
                .fixed_size = search->is_device,
                .image_offset = image->start,
                .image_size = image->header.super.bytes_used,
                .erase_block = MAX(command->options.erase_block, 0),
        };

        int r = nest_open(&source, image->container, &wrapper, error);
        if (r >= 0)
                r = find_growth(&source, file->fd, image, wrapper, &growth, error);
        if (r < 0)
                return r;

        if (command->json)
                write_json(command->json, image, wrapper, &growth);
        else {
                fputs(index > 0 ? "\n" : "", command->out);
                write_text(command->out, image, wrapper, &growth);
        }
        return 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(image_search_done) ImageSearch search = {};
        const char *path = command_operand(command, 0);

        /* O_NONBLOCK turns a FIFO without a writer into an error. */
        _cleanup_close_ int fd = strcmp(path, "-") == 0
                                         ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                         : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        int r = image_search(fd, path, &search, error);
        if (r < 0)
                return r;
        if (search.n_damaged > 0 && command->options.strict)
                return error_prefix(error, error_move(error, &search.damage), "%s", path);
        if (search.n_damaged > 0)
                command_warn(command, "damaged-image", "an image that cannot be read is not listed",
                             sqfsd_error_message(&search.damage), search.n_damaged);

        if (command->json) {
                json_string(command->json, "file", path);
                json_unsigned(command->json, "file_bytes", search.file_size);
                json_begin_array(command->json, "images");
        }
        for (size_t i = 0; r >= 0 && i < search.images.n; i++)
                r = show(command, &(NamedDescriptor){ fd, path }, &search, i, error);
        return r;
}

const Verb verb_scan = {
        .name = "scan",
        .operands = "FILE",
        .summary = "Find the images in a firmware file",
        .min_operands = 1,
        .max_operands = 1,
        .uses = FOR_SCAN,
        .run = run,
};
