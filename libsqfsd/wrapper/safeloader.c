/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* TP-Link's safeloader factory file, all big-endian:
 *
 *     | size | MD5 | vendor's block | index | partitions, back to back | signature, or none |
 *
 * The index is text, with a line "fwup-ptn NAME base 0x... size 0x..." for each partition in the file. Bases
 * count from the index. One partition, "partition-table", describes the flash in lines of the same shape,
 * and so gives the limit. The MD5 is of a salt and all that follows the MD5, up to the size.
 *
 * The sysupgrade file for such a device has none of this. It is the flash's contents, which mostly start
 * with a header that tplink.c reads. */

#include <stdio.h>

#include "wrapper/digest.h"
#include "wrapper/layer.h"

#define FIELD_MD5 4
#define MD5_SIZE 16
#define VENDOR_START 20
#define VENDOR_SIZE 0x1000
#define QNEW_EXTRA 0x3c       /* a vendor's block that starts with "?NEW" is that much longer */
#define FIELD_SIGNATURE 0x130 /* if the vendor's block starts with "fw-type:" */
#define SIGNATURE_SIZE 128
#define SALT "\x7a\x2b\x15\xed\x9b\x98\x59\x6d\xe5\x04\xab\x44\xac\x2a\x9f\x4e"

#define TABLE_SIZE 0x800
#define FLASH_TABLE_START 4
#define ROWS_MAX 32
#define DIGITS_MAX 8

typedef struct SafeloaderNumber {
        uint32_t value;
        int start, end; /* of its digits in the text */
} SafeloaderNumber;

typedef struct SafeloaderRow {
        char name[32];
        SafeloaderNumber base, size;
} SafeloaderRow;

typedef struct SafeloaderTable {
        char text[TABLE_SIZE + 1];
        SafeloaderRow rows[ROWS_MAX];
        size_t n_rows;
} SafeloaderTable;

typedef struct SafeloaderState {
        uint64_t index; /* where it starts */
} SafeloaderState;

static const LayerSignature rsa_signature = {
        "the RSA signature in its safeloader wrapper",
        "only TP-Link can sign it again, so the stock firmware's upgrade page will refuse it",
};

static int
read_table(const WrapperFile *file, Span span, const char *keyword, SafeloaderTable *ret, Error *error) {
        *ret = (SafeloaderTable){};
        if (span.start >= span.end)
                return 0;

        int r = file_read(file, span.start, ret->text, MIN(span_size(span), TABLE_SIZE), error);
        if (r < 0)
                return r;

        for (int at = 0; ret->n_rows < ROWS_MAX; ret->n_rows++) {
                SafeloaderRow *row = &ret->rows[ret->n_rows];
                SafeloaderNumber *base = &row->base, *size = &row->size;
                char word[16];

                if (sscanf(ret->text + at, "%15s %31s base 0x%n%8" SCNx32 "%n size 0x%n%8" SCNx32 "%n", word,
                           row->name, &base->start, &base->value, &base->end, &size->start, &size->value,
                           &size->end) != 4 ||
                    strcmp(word, keyword) != 0)
                        break;

                base->start += at, base->end += at, size->start += at, size->end += at;
                at = size->end;
        }
        return 0;
}

static const SafeloaderRow *find_row(const SafeloaderTable *table, const char *name) {
        for (size_t i = 0; i < table->n_rows; i++)
                if (strcmp(table->rows[i].name, name) == 0)
                        return &table->rows[i];
        return NULL;
}

static Span row_span(const SafeloaderRow *row, uint64_t index) {
        return (Span){ index + row->base.value, index + row->base.value + row->size.value };
}

static int compute_md5(const WrapperFile *file, Span span, uint8_t ret[MD5_SIZE], Error *error) {
        Digest digest;

        int r = digest_init(&digest, DIGEST_MD5, error);
        if (r < 0)
                return r;

        digest_add(&digest, SALT, MD5_SIZE);
        r = file_digest_add(file, (Span){ span.start + VENDOR_START, span.end }, &digest, error);
        digest_finish(&digest, ret);
        return r;
}

static int check_md5(const WrapperFile *file, const uint8_t *header, WrapperLayer *layer, Error *error) {
        uint8_t computed[MD5_SIZE];

        if (!digest_available(DIGEST_MD5)) {
                layer->refusal = DIGEST_REFUSAL;
                return 0;
        }

        int r = compute_md5(file, layer->span, computed, error);
        if (r < 0 || memcmp(computed, header + FIELD_MD5, MD5_SIZE) == 0)
                return r;

        /* Signing may have come after the MD5, so this is no proof of damage. */
        if (layer->signature.name)
                layer->refusal = "it has TP-Link's RSA signature, and an MD5 that cannot be reproduced";
        else
                layer->damage = "the MD5 in the safeloader header does not match";
        return 0;
}

static int find_limit(const WrapperFile *file,
                      const SafeloaderTable *index,
                      const char *name,
                      WrapperLayer *layer,
                      Error *error) {
        const SafeloaderState *state = layer->state;
        const SafeloaderRow *row = find_row(index, "partition-table");
        SafeloaderTable flash;

        if (!row)
                return 0;

        Span span = row_span(row, state->index);
        span.start += FLASH_TABLE_START;
        int r = read_table(file, span, "partition", &flash, error);
        if (r < 0)
                return r;

        row = find_row(&flash, name);
        if (!row)
                return 0;

        layer->limit =
                (WrapperLimit){ layer->inner.start, row->size.value, "the safeloader partition table" };
        layer->limits_inner_only = true;
        layer->flash_start = layer->inner.start + align_from(row->base.value, MIB(1), 0) - row->base.value;
        return 0;
}

/* Some devices expect a signature after the partitions, and OpenWrt gives them zeros of that size. */
static int add_trailer(const LayerProbe *probe, uint64_t start, WrapperLayer *layer, Error *error) {
        uint8_t trailer[2 * SIGNATURE_SIZE];
        uint64_t size = probe->region.end - start;

        if (size != SIGNATURE_SIZE && size != sizeof(trailer))
                return 0;

        int r = file_read(probe->file, start, trailer, size, error);
        if (r >= 0 && !field_is_blank(trailer, size))
                layer->signature = rsa_signature;
        layer->span.end = probe->region.end;
        return r;
}

static int
read_partitions(const LayerProbe *probe, const SafeloaderTable *index, WrapperLayer *layer, Error *error) {
        const SafeloaderState *state = layer->state;
        const char *name = NULL;
        uint64_t start = state->index, end = 0;

        for (size_t i = 0; i < index->n_rows; i++) {
                Span span = row_span(&index->rows[i], start);

                if (span.start < start + TABLE_SIZE || span.end > layer->span.end)
                        return layer_damaged(probe, layer, "a partition lies outside its safeloader file");
                if (span.start <= probe->image.start && probe->image.start < span.end) {
                        layer->inner = span;
                        name = index->rows[i].name;
                }
                end = MAX(end, span.end);
        }
        if (!name)
                return layer_refuse(probe, layer, "its safeloader index does not list the image");
        if (strlen(index->text) + (index->n_rows + 1) * DIGITS_MAX >= TABLE_SIZE)
                layer->refusal = "its safeloader index has no room for larger numbers";

        layer->rest = layer->inner.end;
        layer->growth_max = UINT32_MAX - span_size(layer->span);
        layer->expects_other_data = true;

        int r = find_limit(probe->file, index, name, layer, error);
        if (r >= 0)
                r = add_trailer(probe, end, layer, error);
        return r < 0 ? r : 1;
}

static int safeloader_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        uint8_t header[FIELD_SIGNATURE + SIGNATURE_SIZE];
        Span before = layer_before_image(probe);
        SafeloaderTable index;

        int r = file_peek(probe->file, before, header, sizeof(header), error);
        if (r <= 0)
                return r;

        bool qnew = memcmp(header + VENDOR_START, "?NEW", 4) == 0;
        before.start += VENDOR_START + VENDOR_SIZE + (qnew ? QNEW_EXTRA : 0);
        r = read_table(probe->file, before, "fwup-ptn", &index, error);
        if (r < 0 || index.n_rows == 0)
                return r;

        *(SafeloaderState *) layer->state = (SafeloaderState){ before.start };
        layer->span = (Span){ probe->region.start, probe->region.start + peek_be32(header) };
        if (layer->span.end > probe->region.end || layer->span.end <= probe->image.start)
                return layer_damaged(probe, layer, "the file's size is not what its safeloader header says");

        if (qnew || (memcmp(header + VENDOR_START, "fw-type:", 8) == 0 &&
                     !field_is_blank(header + FIELD_SIGNATURE, SIGNATURE_SIZE)))
                layer->signature = rsa_signature;

        r = check_md5(probe->file, header, layer, error);
        return r < 0 ? r : read_partitions(probe, &index, layer, error);
}

/* An index being written: the old text, with some numbers replaced. */
typedef struct IndexRewrite {
        const char *old;
        int copied, length;
        char text[TABLE_SIZE];
} IndexRewrite;

/* The tools write at least five digits. A number with more zeros in front keeps its width. */
static void replace_number(IndexRewrite *rewrite, const SafeloaderNumber *number, uint32_t value) {
        int width = rewrite->old[number->start] == '0' ? number->end - number->start : 5;

        rewrite->length +=
                sprintf(rewrite->text + rewrite->length, "%.*s%0*" PRIx32, number->start - rewrite->copied,
                        rewrite->old + rewrite->copied, MIN(width, DIGITS_MAX), value);
        rewrite->copied = number->end;
}

static int
update_index(const WrapperLayer *layer, const LayerPlan *plan, const WrapperFile *output, Error *error) {
        uint64_t start = ((const SafeloaderState *) layer->state)->index;
        SafeloaderTable index;

        int r = read_table(output, (Span){ start, start + TABLE_SIZE }, "fwup-ptn", &index, error);
        if (r < 0)
                return r;

        IndexRewrite rewrite = { .old = index.text };
        memset(rewrite.text, index.text[TABLE_SIZE - 1], TABLE_SIZE);

        for (const SafeloaderRow *row = index.rows; row < index.rows + index.n_rows; row++) {
                Span span = row_span(row, start);

                if (span.start >= layer->rest)
                        replace_number(&rewrite, &row->base, row->base.value + plan->rest - layer->rest);
                else if (span.start == layer->inner.start && span.end == layer->inner.end)
                        replace_number(&rewrite, &row->size, plan->inner_end - span.start);
        }
        snprintf(rewrite.text + rewrite.length, TABLE_SIZE - rewrite.length, "%s",
                 index.text + rewrite.copied);
        return file_write(output, start, rewrite.text, TABLE_SIZE, error);
}

static int safeloader_update(const WrapperLayer *layer,
                             const LayerPlan *plan,
                             const WrapperFile *output,
                             Error *error) {
        uint64_t start = layer->span.start;
        uint8_t header[VENDOR_START];

        int r = update_index(layer, plan, output, error);
        if (r >= 0)
                r = file_read(output, start, header, sizeof(header), error);
        if (r < 0)
                return r;

        uint32_t size = peek_be32(header) + plan->end - layer->span.end;
        poke_be32(header, size);
        r = compute_md5(output, (Span){ start, start + size }, header + FIELD_MD5, error);
        return r < 0 ? r : file_write(output, start, header, sizeof(header), error);
}

const LayerType layer_safeloader = {
        .name = "safeloader",
        .detect = safeloader_detect,
        .update = safeloader_update,
        .state_size = sizeof(SafeloaderState),
};
