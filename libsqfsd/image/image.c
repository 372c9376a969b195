/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Opens an image: checks the superblock, locates the tables, works out the codec, and reads the ids and the
 * root. All else is read on demand, through three bounded caches: of metadata blocks, of data and fragment
 * blocks, and of block indexes (blocks.c). */

#include <fcntl.h>
#include <string.h>

#include "image/internal.h"
#include "image/probe.h"

/* The caches fill only as they are used. Only image_read() uses the block cache, which must hold two of the
 * mount's read-ahead windows of 4 MiB. */
#define METADATA_CACHE_SIZE MIB(4)
#define BLOCK_CACHE_SIZE MIB(16)
#define BLOCK_INDEXES_CACHED 64

Image *image_free(Image *image) {
        if (!image)
                return NULL;

        buffer_cache_done(&image->metadata);
        buffer_cache_done(&image->blocks);
        buffer_cache_done(&image->block_indexes);
        for (size_t i = 0; i < image->spare_decoders.n; i++)
                decoder_free(image->spare_decoders.items[i]);
        array_done(&image->spare_decoders);
        for (TableKind kind = 0; kind < N_TABLES; kind++)
                array_done(&image->tables[kind].blocks);
        free(image->ids);
        safe_close(image->info.fd);
        free(image);
        return NULL;
}

const ImageInfo *image_info(const Image *image) {
        return &image->info;
}

void image_set_origin(Image *image, ImageOrigin origin) {
        image->info.origin = origin;
}

const ImageInode *image_root(const Image *image) {
        return &image->root;
}

int image_read_stored(const Image *image, uint64_t start, void *buffer, size_t size, Error *error) {
        uint64_t end = image->info.super.bytes_used;

        if (start > end || size > end - start)
                return error_damaged(error, "%zu bytes at byte %" PRIu64 " lie outside the image", size,
                                     start);
        return image_pread(image->info.fd, image->info.offset + start, buffer, size, error);
}

static Decoder *take_spare_decoder(Image *image) {
        LOCK_SCOPE(&image->mutex);

        return image->spare_decoders.n > 0 ? image->spare_decoders.items[--image->spare_decoders.n] : NULL;
}

static void keep_spare_decoder(Image *image, Decoder *decoder) {
        LOCK_SCOPE(&image->mutex);

        if (array_append(&image->spare_decoders, decoder) < 0)
                decoder_free(decoder);
}

int image_decompress(Image *image, const void *input, size_t size, void *output, size_t capacity) {
        Decoder *decoder = take_spare_decoder(image);
        int r;

        if (!decoder) {
                r = image_decoder_new(image, &decoder, NULL);
                if (r < 0)
                        return r;
        }

        r = decoder_expand(decoder, input, size, output, capacity);
        keep_spare_decoder(image, decoder);
        return r;
}

/* A codec that is not built in is refused at once, and by name. */
static int make_first_decoder(Image *image, Error *error) {
        Decoder *decoder;
        int r;

        r = image_decoder_new(image, &decoder, error);
        if (r < 0)
                return r;

        keep_spare_decoder(image, decoder);
        return 0;
}

static int read_options(Image *image, Error *error) {
        _cleanup_(cached_buffer_releasep) CachedBuffer *block = NULL;
        ImageInfo *info = &image->info;
        int r;

        if (!(info->super.flags & SUPER_CODEC_OPTIONS))
                return 0;

        r = metadata_load(image, info->layout.data, &block, error);
        if (r < 0)
                return error_prefix(error, r, "compressor options");
        if (block->size > sizeof(info->options) ||
            block->stored_size > info->layout.inodes - info->layout.data)
                return error_damaged(error, "the compressor options are too long");

        memcpy(info->options, block->bytes, block->size);
        info->options_size = block->size;
        info->layout.data += block->stored_size;
        return 0;
}

static int read_old_ids(Image *image, Error *error) {
        const ImageHeader *header = &image->header;
        size_t n_uids = header->n_uids, n_gids = header->super.n_ids - n_uids;
        int r;

        r = image_read_stored(image, header->super.id_table, image->ids, n_uids * sizeof(uint32_t), error);
        if (r >= 0 && n_gids > 0)
                r = image_read_stored(image, header->gid_table, image->ids + n_uids,
                                      n_gids * sizeof(uint32_t), error);
        return r < 0 ? error_prefix(error, r, "id table") : 0;
}

static int read_ids(Image *image, Error *error) {
        bool old = image->info.dialect.major < 4;
        size_t n = image->info.super.n_ids;
        int r;

        image->ids = calloc(n, sizeof(*image->ids));
        if (!image->ids)
                return error_oom(error);

        r = old ? read_old_ids(image, error) : 0;
        for (size_t i = 0; i < n && r >= 0; i++) {
                if (!old)
                        r = metadata_read_record(image, TABLE_IDS, i, &image->ids[i], error);
                image->ids[i] = image_number(image, (const uint8_t *) &image->ids[i], sizeof(uint32_t));
        }
        return r;
}

static int read_root(Image *image, Error *error) {
        int r;

        r = image_inode(image, image->info.super.root_inode, &image->root, error);
        if (r < 0)
                return error_prefix(error, r, "root directory");
        if (image->root.type != INODE_DIRECTORY)
                return error_damaged(error, "the root inode is not a directory");
        return 0;
}

static Image *image_new(const ImageHeader *header, uint64_t offset) {
        uint32_t block_size = header->super.block_size;
        Image *image = malloc(sizeof(*image));

        if (!image)
                return NULL;

        *image = (Image){
                .info.dialect = header->dialect,
                .info.super = header->super,
                .info.codec = header->super.codec_id,
                .info.n_uids = header->n_uids,
                .info.streamed = header->streamed,
                .info.fd = -EBADF,
                .info.offset = offset,
                .header = *header,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
        };
        buffer_cache_init(&image->metadata, METADATA_SIZE, METADATA_CACHE_SIZE / METADATA_SIZE);
        buffer_cache_init(&image->blocks, block_size, BLOCK_CACHE_SIZE / block_size);
        buffer_cache_init(&image->block_indexes, BLOCK_INDEX_ENTRIES * sizeof(BlockCursor),
                          BLOCK_INDEXES_CACHED);
        return image;
}

int image_open(int fd, uint64_t offset, Image **ret, Error *error) {
        static int (*const steps[])(Image *, Error *) = {
                image_locate_tables, image_identify_variant, make_first_decoder, read_options, read_ids,
                read_root,
        };
        _cleanup_(image_freep) Image *image = NULL;
        ImageHeader header;
        int r;

        r = image_probe(fd, offset, &header, error);
        if (r < 0)
                return r;

        image = image_new(&header, offset);
        if (!image)
                return error_oom(error);

        image->info.fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (image->info.fd < 0)
                return error_set_errno(error, -errno, "cannot duplicate the image's descriptor");

        r = image_file_size(fd, &image->info.file_size, error);
        for (size_t i = 0; i < ELEMENTSOF(steps) && r >= 0; i++)
                r = steps[i](image, error);
        if (r < 0)
                return r;

        image->info.origin = (ImageOrigin){ offset, image->info.file_size };
        *ret = TAKE_PTR(image);
        return 0;
}
