/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out what a vendor changed without saying so in the superblock. */

#include "image/internal.h"

int image_decoder_new(const Image *image, Decoder **ret, Error *error) {
        if (image->guess_codec)
                return decoder_new_vendor_lzma(ret, error);
        return decoder_new(image->info.codec, ret, error);
}

/* AVM's big-endian 4.0 keeps the lengths of metadata blocks little-endian. The id table's last block shows
 * which order is used, since its length is known: it ends where the table's index begins. */
static int identify_length_order(Image *image, Error *error) {
        const ImageTable *ids = &image->tables[TABLE_IDS];
        uint64_t block = ids->blocks.items[ids->blocks.n - 1];
        uint8_t header[2];
        int r;

        r = image_read_stored(image, block, header, sizeof(header), error);
        if (r < 0)
                return r;

        uint64_t length = ids->end - block - sizeof(header);
        image->info.dialect.little_endian_lengths =
                (decode_number(true, header, 2) & ~METADATA_UNCOMPRESSED) != length &&
                (decode_number(false, header, 2) & ~METADATA_UNCOMPRESSED) == length;
        return 0;
}

/* Finds a compressed block to try decoders on. Damage is ignored here, and reported by a later read. */
static bool find_sample(Image *image, ImageBlock *ret) {
        static const TableKind kinds[] = { TABLE_INODES, TABLE_DIRECTORIES, TABLE_FRAGMENTS };
        uint8_t header[2];

        for (size_t i = 0; i < ELEMENTSOF(kinds); i++) {
                const ImageTable *table = &image->tables[kinds[i]];

                if (table->start == table->end ||
                    image_read_stored(image, table->start, header, 2, NULL) < 0)
                        continue;

                *ret = (ImageBlock){
                        .start = table->start + metadata_header_size(image),
                        .word = image_metadata_header(image, header),
                };
                if (ret->word > 0 && ret->word <= METADATA_SIZE)
                        return true;
        }
        return image_fragment(image, 0, ret, NULL) >= 0 && !(ret->word & WORD_UNCOMPRESSED);
}

static int identify_codec(Image *image, Error *error) {
        _cleanup_(decoder_freep) Decoder *declared = NULL, *vendors = NULL;
        size_t capacity = MAX(image->info.super.block_size, METADATA_SIZE);
        _cleanup_free_ uint8_t *buffer = NULL;
        ImageBlock sample;
        int r;

        /* Some vendors' writers choose between zlib and LZMA for each block, so one sample proves little. */
        image->guess_codec = !dialect_is_standard(&image->info.dialect);
        if (!find_sample(image, &sample))
                return 0;

        size_t size = WORD_SIZE(sample.word);
        buffer = malloc(capacity + size);
        if (!buffer)
                return error_oom(error);
        if (image_read_stored(image, sample.start, buffer + capacity, size, NULL) < 0)
                return 0;

        if (decoder_new(image->info.codec, &declared, NULL) < 0 ||
            decoder_expand(declared, buffer + capacity, size, buffer, capacity) != -EBADMSG)
                return 0;

        r = decoder_new_vendor_lzma(&vendors, error);
        if (r < 0)
                return r;
        if (decoder_expand(vendors, buffer + capacity, size, buffer, capacity) > 0) {
                image->guess_codec = image->info.vendor_lzma = true;
                image->info.codec = CODEC_LZMA;
        }
        return 0;
}

int image_identify_variant(Image *image, Error *error) {
        const ImageInfo *info = &image->info;
        int r = 0;

        if (info->dialect.major == 4 && info->dialect.big_endian)
                r = identify_length_order(image, error);
        if (r >= 0 && (info->codec == CODEC_GZIP || info->codec == CODEC_LZMA) &&
            codec_is_built_in(CODEC_LZMA))
                r = identify_codec(image, error);
        return r;
}
