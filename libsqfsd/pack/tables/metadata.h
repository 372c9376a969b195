/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Cuts tables into metadata blocks of 8 KiB, and has the workers compress those.
 *
 * The format refers to a record by the stored offset of its block and its offset inside that block. The
 * former is known only once all earlier blocks are compressed. So callers know a record by its position in
 * the uncompressed table, and turn that into a reference as late as they can: only that waits for the
 * workers.
 *
 * As with stdio, a failure sticks: later calls do nothing, and metadata_finish() reports it. */

#include "format/encode.h"
#include "pack/settings.h"

/* Shared by all tables of an image. */
typedef struct MetadataQueue MetadataQueue;

int metadata_queue_new(const PackSettings *settings, const PackContext *context, MetadataQueue **ret);
MetadataQueue *metadata_queue_free(MetadataQueue *queue);
DEFINE_CLEANUP(MetadataQueue *, metadata_queue_free);

typedef struct MetadataTable {
        MetadataQueue *queue;
        bool uncompressed;
        uint64_t position;    /* of the next record */
        ARRAY(uint32_t) ends; /* where each finished block ends in the stored table */
        Buffer stored;        /* the finished blocks with their headers, until they are written */

        /* A table whose place in the image is known is written there as it grows. */
        uint64_t start; /* 0 if it is not known */
        uint32_t n_written;

        uint8_t *open_block; /* the one being filled */
} MetadataTable;

/* Stored raw if the image has any of `raw_flags`. */
MetadataTable metadata_table(MetadataQueue *queue, uint16_t raw_flags);
void metadata_table_done(MetadataTable *table);

void metadata_append(MetadataTable *table, const void *bytes, size_t size);

void metadata_append_zeros(MetadataTable *table, size_t size);

static inline void metadata_put(MetadataTable *table, Record record) {
        metadata_append(table, record.bytes, record.size);
}

/* The stored offset of the block that holds a position, and the whole reference to it. */
uint32_t metadata_block_start(MetadataTable *table, uint64_t position);
uint64_t metadata_reference(MetadataTable *table, uint64_t position);

/* Submits the last, short block. Nothing may be appended afterwards. */
void metadata_close(MetadataTable *table);

/* Waits until all blocks of the closed tables are finished. */
int metadata_finish(MetadataQueue *queue, Error *error);
