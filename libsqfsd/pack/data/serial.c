/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rules of area.h in their plainest form: one block at a time, on one thread. This is `-j 0`, and the
 * reference that the pipeline is tested against, so it finds duplicates in a way of its own.
 *
 * Every run is compressed and appended. It is then compared with the earlier runs of the same hash, and
 * if one is equal, the area's end is moved back over it. The stored bytes can be compared without expanding
 * them: the codecs are lossless and repeatable, so two runs are equal exactly when those are. A tail is
 * compared with the earlier tails of the same hash, for which their fragment block is read back and
 * expanded. */

#include <string.h>

#include "base/hashmap.h"
#include "pack/data/store.h"

typedef struct SerialPacker {
        const PackSettings *settings;
        const PackContext *context;
        DataArea *area;
        uint32_t block_size;

        ContentHandle handle;
        Encoder *encoder;
        Decoder *decoder;
        uint8_t *plain, *stored, *earlier; /* a block each */
        OpenFragment open[OPEN_FRAGMENTS_MAX];
        size_t n_slots;

        Hashmap runs;  /* by hash, to 1 + the index of a placement */
        Hashmap tails; /* by hash, to the inode */
} SerialPacker;

static void serial_done(SerialPacker *serial) {
        content_handle_done(&serial->handle);
        encoder_free(serial->encoder);
        decoder_free(serial->decoder);
        free(serial->plain);
        hashmap_done(&serial->runs);
        hashmap_done(&serial->tails);
}

static int append_block(SerialPacker *serial,
                        const uint8_t *bytes,
                        uint32_t size,
                        bool compress,
                        uint32_t *ret,
                        Error *error) {
        int r = 0;

        if (compress)
                r = encoder_compress(serial->encoder, BLOCK_DATA, bytes, size, serial->stored);
        if (r < 0)
                return error_set_errno(error, r, "cannot compress a block");

        uint64_t start = serial->area->end;
        *ret = block_word(size, r);
        serial->area->end += WORD_SIZE(*ret);
        return io_write(serial->context->image, start, r > 0 ? serial->stored : bytes, WORD_SIZE(*ret),
                        error);
}

/* Reads the block at `offset` and appends it, unless it is all zeros. Mixes it into the run's hash. */
static int store_block(SerialPacker *serial,
                       uint64_t offset,
                       uint32_t size,
                       uint64_t *hash,
                       uint32_t *ret_word,
                       Error *error) {
        const Inode *inode = serial->handle.inode;

        int r = content_handle_read(&serial->handle, offset, serial->plain, size, error);
        if (r < 0)
                return r;

        if (block_is_hole(inode, serial->settings, serial->plain, size)) {
                *ret_word = WORD_HOLE | 1;
                return 0;
        }

        *hash = hash_bytes(serial->plain, size, *hash + offset);
        return append_block(serial, serial->plain, size, file_is_compressed(inode, serial->settings),
                            ret_word, error);
}

/* Appends the open file's run and its words. Adds up a hash of it, and the bytes outside its holes. */
static int
append_run(SerialPacker *serial, uint64_t run_size, uint64_t *hash, uint64_t *data_size, Error *error) {
        size_t first_word = serial->area->words.n;

        for (uint64_t offset = 0, size; offset < run_size; offset += size) {
                size = 0;

                int r = report_check_canceled(serial->context->report, error);
                if (r >= 0 && file_may_have_holes(serial->handle.inode, serial->settings))
                        r = content_handle_measure_hole(&serial->handle, offset, run_size,
                                                        serial->block_size, &size, error);
                if (r < 0)
                        return r;

                uint32_t word = WORD_HOLE | DIV_ROUND_UP(size, serial->block_size);
                if (size == 0) {
                        size = MIN(serial->block_size, run_size - offset);
                        r = store_block(serial, offset, size, hash, &word, error);
                        if (r < 0)
                                return r;
                }

                if (block_list_append(&serial->area->words, first_word, word) < 0)
                        return error_oom(error);
                *data_size += word_is_hole(word) ? 0 : size;
                serial->context->report->bytes_done += size;
        }
        return 0;
}

static int
runs_are_equal(SerialPacker *serial, const RunPlacement *old, const RunPlacement *new, Error *error) {
        const DataArea *area = serial->area;
        uint64_t old_start = old->inode->file.location.start, new_start = new->inode->file.location.start;

        if (old->n_words != new->n_words ||
            file_run_format(old->inode, serial->settings) != file_run_format(new->inode, serial->settings) ||
            file_run_size(old->inode, serial->settings) != file_run_size(new->inode, serial->settings))
                return false;

        for (uint64_t i = 0, offset = 0; i < new->n_words; i++) {
                uint32_t word = area->words.items[new->first_word + i], size = word_stored_size(word);

                if (word != area->words.items[old->first_word + i])
                        return false;
                if (size == 0)
                        continue;

                serial->area->figures.data_read_backs++;
                int r = io_read(serial->context->image, old_start + offset, serial->earlier, size, error);
                if (r >= 0)
                        r = io_read(serial->context->image, new_start + offset, serial->stored, size, error);
                if (r < 0)
                        return r;
                if (memcmp(serial->earlier, serial->stored, size) != 0)
                        return false;
                offset += size;
        }
        return true;
}

/* Returns whether the run was a duplicate. */
static int store_run(SerialPacker *serial, Inode *inode, uint64_t run_size, Error *error) {
        DataArea *area = serial->area;
        RunPlacement new = { inode, area->words.n };
        uint64_t old_end = area->end, hash = run_size, data_size = 0, found = 0;
        bool deduplicated = file_is_deduplicated(inode, serial->settings);

        int r = data_area_align(area, serial->context->image, inode->file.content.storage.alignment_log,
                                error);
        if (r < 0)
                return r;

        uint64_t start = area->end;
        r = append_run(serial, run_size, &hash, &data_size, error);
        if (r < 0)
                return r;

        new.n_words = area->words.n - new.first_word;
        area->figures.hole_bytes += run_size - data_size;
        if (data_size > 0)
                inode->file.location.start = start;

        for (size_t cursor = 0; deduplicated && (found = hashmap_next(&serial->runs, hash, &cursor)) != 0;) {
                RunPlacement old = area->placements.items[found - 1];

                r = runs_are_equal(serial, &old, &new, error);
                if (r < 0)
                        return r;
                if (r == 0)
                        continue;

                area->end = old_end;
                area->words.n = TAKE_VALUE(new.first_word, old.first_word);
                area->figures.duplicate_bytes += data_size;
                inode->file.location.start = old.inode->file.location.start;
                break;
        }

        if (array_append(&area->placements, new) < 0)
                return error_oom(error);
        if (!found && deduplicated && hashmap_add(&serial->runs, hash, area->placements.n) < 0)
                return error_oom(error);
        return found != 0;
}

static int close_fragment(SerialPacker *serial, OpenFragment *fragment, Error *error) {
        if (fragment->size == 0)
                return 0;

        FragmentEntry *entry = &serial->area->fragments.items[fragment->index];
        entry->start = serial->area->end;
        return append_block(serial, fragment->bytes, TAKE_VALUE(fragment->size, 0),
                            blocks_are_compressed(serial->settings, true), &entry->word, error);
}

/* Compares the tail in `plain` with an earlier file's. */
static int tails_are_equal(SerialPacker *serial, const Inode *old, uint32_t size, Error *error) {
        const Location *location = &old->file.location;
        const FragmentEntry *entry = &serial->area->fragments.items[location->fragment];

        if (file_tail_size(old, serial->settings) != size)
                return false;

        for (const OpenFragment *open = serial->open; open < serial->open + serial->n_slots; open++)
                if (open->size > 0 && open->index == location->fragment)
                        return memcmp(open->bytes + location->fragment_offset, serial->plain, size) == 0;

        serial->area->figures.fragment_read_backs++;
        int r = io_read(serial->context->image, entry->start, serial->stored, WORD_SIZE(entry->word), error);
        if (r >= 0)
                r = block_expand(serial->settings, &serial->decoder, serial->stored, entry->word,
                                 serial->earlier, error);
        return r < 0 ? r : memcmp(serial->earlier + location->fragment_offset, serial->plain, size) == 0;
}

/* Returns whether the tail was a duplicate. */
static int store_tail(SerialPacker *serial, Inode *inode, uint32_t size, Error *error) {
        bool deduplicated = file_is_deduplicated(inode, serial->settings);
        const Inode *old;

        int r = content_handle_read(&serial->handle, inode->file.size - size, serial->plain, size, error);
        if (r < 0)
                return r;
        serial->context->report->bytes_done += size;

        uint64_t hash = hash_bytes(serial->plain, size, 0);
        for (size_t cursor = 0;
             deduplicated && (old = VALUE_TO_PTR(hashmap_next(&serial->tails, hash, &cursor)));) {
                r = tails_are_equal(serial, old, size, error);
                if (r > 0)
                        data_area_share_tail(serial->area, inode, &old->file.location, size);
                if (r != 0)
                        return r;
        }

        OpenFragment *fragment = &serial->open[tail_slot(inode, serial->settings, serial->plain, size)];
        if (fragment->size + size > serial->block_size)
                r = close_fragment(serial, fragment, error);
        if (r >= 0 && fragment->size == 0)
                r = data_area_add_fragment(serial->area, &fragment->index, error);
        if (r < 0)
                return r;

        fragment_add_tail(fragment, inode, serial->plain, size);

        if (deduplicated && hashmap_add(&serial->tails, hash, PTR_TO_VALUE(inode)) < 0)
                return error_oom(error);
        return false;
}

static int store_file(SerialPacker *serial, Inode *inode, Error *error) {
        uint64_t run_size = file_run_size(inode, serial->settings);
        uint32_t tail_size = file_tail_size(inode, serial->settings);

        file_begin(inode);

        int r = report_check_canceled(serial->context->report, error);
        if (r >= 0)
                r = content_handle_switch(&serial->handle, inode, error);
        if (r < 0)
                return r;

        int run_is_old = run_size > 0 ? store_run(serial, inode, run_size, error) : true;
        if (run_is_old < 0)
                return run_is_old;

        int tail_is_old = tail_size > 0 ? store_tail(serial, inode, tail_size, error) : true;
        if (tail_is_old < 0)
                return tail_is_old;

        serial->area->figures.content_bytes += inode->file.size;
        serial->area->figures.duplicate_files += run_is_old && tail_is_old;
        return content_handle_switch(&serial->handle, NULL, error);
}

int store_serially(Source *source,
                   DataArea *area,
                   const PackSettings *settings,
                   const PackContext *context,
                   Error *error) {
        _cleanup_(serial_done) SerialPacker serial = {
                .settings = settings,
                .context = context,
                .area = area,
                .block_size = settings->codec.block_size,
                .n_slots = _CONTENT_KIND_MAX + source_n_fragment_groups(source),
                .handle = CONTENT_HANDLE_NULL,
        };
        Inode *inode;

        serial.plain = calloc(3 + serial.n_slots, serial.block_size);
        if (!serial.plain)
                return error_oom(error);
        serial.stored = serial.plain + serial.block_size;
        serial.earlier = serial.stored + serial.block_size;
        for (size_t slot = 0; slot < serial.n_slots; slot++)
                serial.open[slot].bytes = serial.earlier + (1 + slot) * serial.block_size;

        int r = encoder_new(&settings->codec, &serial.encoder, error);
        while (r >= 0 && (r = source_next(source, &inode, error)) > 0)
                r = store_file(&serial, inode, error);

        for (size_t slot = 0; r >= 0 && slot < serial.n_slots; slot++)
                r = close_fragment(&serial, &serial.open[slot], error);
        return r;
}
