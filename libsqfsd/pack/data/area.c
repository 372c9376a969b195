/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "pack/data/area.h"

void data_area_init(DataArea *area, const PackSettings *settings) {
        *area = (DataArea){ .end = record_sizes(&settings->dialect)->superblock };
        if (settings->codec_options_size > 0)
                area->end += sizeof(uint16_t) + settings->codec_options_size;
}

void data_area_done(DataArea *area) {
        array_done(&area->fragments);
        array_done(&area->words);
        array_done(&area->placements);
}

int data_area_add_fragment(DataArea *area, uint32_t *ret_index, Error *error) {
        /* Each block holds a tail, so LIMIT_ENTRIES keeps the index below NO_FRAGMENT. */
        *ret_index = area->fragments.n;
        return array_append(&area->fragments, (FragmentEntry){}) < 0 ? error_oom(error) : 0;
}

void data_area_share_tail(DataArea *area, Inode *inode, const Location *earlier, uint32_t size) {
        inode->file.location.fragment = earlier->fragment;
        inode->file.location.fragment_offset = earlier->fragment_offset;
        area->figures.duplicate_bytes += size;
}

int data_area_align(DataArea *area, const IoFile *image, unsigned alignment_log, Error *error) {
        static const uint8_t zeros[KIB(16)];
        uint64_t end = ROUND_UP(area->end, UINT64_C(1) << alignment_log);
        int r = 0;

        for (size_t size; r >= 0 && area->end < end; area->end += size) {
                size = MIN(end - area->end, sizeof(zeros));
                r = io_write(image, area->end, zeros, size, error);
        }
        return r;
}

unsigned tail_slot(const Inode *inode, const PackSettings *settings, const uint8_t *bytes, uint32_t size) {
        unsigned group = inode->file.content.storage.fragment_group;

        if (group > 0)
                return _CONTENT_KIND_MAX + group - 1;
        return settings->compat_layout ? CONTENT_OTHER : content_kind(bytes, size);
}

void fragment_add_tail(OpenFragment *fragment, Inode *inode, const uint8_t *bytes, uint32_t size) {
        inode->file.location.fragment = fragment->index;
        inode->file.location.fragment_offset = fragment->size;
        memcpy(fragment->bytes + fragment->size, bytes, size);
        fragment->size += size;
}

static bool is_chosen(StorageChoice choice, bool by_default) {
        return choice == CHOICE_DEFAULT ? by_default : choice == CHOICE_YES;
}

uint32_t file_tail_size(const Inode *inode, const PackSettings *settings) {
        const Storage *storage = &inode->file.content.storage;

        if (!is_chosen(storage->fragments, !(settings->flags & SUPER_NO_FRAGMENTS)) ||
            storage->alignment_log > 0)
                return 0;
        if (storage->compress != CHOICE_DEFAULT &&
            file_is_compressed(inode, settings) != blocks_are_compressed(settings, true))
                return 0;
        if (inode->file.size >= settings->codec.block_size &&
            !is_chosen(storage->tail_packing, settings->flags & SUPER_TAIL_PACKING))
                return 0;
        return inode->file.size & (settings->codec.block_size - 1);
}

uint64_t file_run_size(const Inode *inode, const PackSettings *settings) {
        return inode->file.size - file_tail_size(inode, settings);
}

uint64_t file_n_blocks(const Inode *inode, uint32_t block_size) {
        uint64_t size = inode->file.size;

        return inode->file.location.fragment != NO_FRAGMENT ? size / block_size
                                                            : DIV_ROUND_UP(size, block_size);
}

void file_begin(Inode *inode) {
        inode->file.location = (Location){ .start = EMPTY_RUN_START, .fragment = NO_FRAGMENT };
}

bool blocks_are_compressed(const PackSettings *settings, bool fragments) {
        return settings->codec.id != CODEC_NONE &&
               !(settings->flags & (fragments ? SUPER_UNCOMPRESSED_FRAGMENTS : SUPER_UNCOMPRESSED_DATA));
}

bool file_is_compressed(const Inode *inode, const PackSettings *settings) {
        return settings->codec.id != CODEC_NONE &&
               is_chosen(inode->file.content.storage.compress, blocks_are_compressed(settings, false));
}

bool file_is_deduplicated(const Inode *inode, const PackSettings *settings) {
        return (settings->flags & SUPER_DEDUPLICATED) && !inode->file.content.storage.no_dedup;
}

bool file_may_have_holes(const Inode *inode, const PackSettings *settings) {
        return dialect_has_holes(&settings->dialect) && !settings->no_sparse &&
               !inode->file.content.storage.no_holes;
}

uint32_t file_run_format(const Inode *inode, const PackSettings *settings) {
        return inode->file.content.storage.alignment_log << 2 | file_may_have_holes(inode, settings) << 1 |
               file_is_compressed(inode, settings);
}

bool block_is_hole(const Inode *inode, const PackSettings *settings, const uint8_t *bytes, size_t size) {
        return file_may_have_holes(inode, settings) && bytes[0] == 0 &&
               memcmp(bytes, bytes + 1, size - 1) == 0;
}

int block_expand(const PackSettings *settings,
                 Decoder **decoder,
                 const void *stored,
                 uint32_t word,
                 void *ret_bytes,
                 Error *error) {
        int r;

        if (word & WORD_UNCOMPRESSED) {
                memcpy(ret_bytes, stored, WORD_SIZE(word));
                return 0;
        }

        if (!*decoder) {
                r = codec_is_framed(&settings->codec) ? decoder_new_vendor_lzma(decoder, error)
                                                      : decoder_new(settings->codec.id, decoder, error);
                if (r < 0)
                        return r;
        }

        r = decoder_expand(*decoder, stored, WORD_SIZE(word), ret_bytes, settings->codec.block_size);
        return r < 0 ? error_set_errno(error, r, "a block did not read back as it was written") : 0;
}
