/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Cuts tables into metadata blocks and compresses those on the work queue. A record is known by its position
 * in the uncompressed table; only turning a position into a reference has to wait for the workers.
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
        Buffer stored;        /* the blocks that have come back, with their headers */
        ARRAY(uint32_t) ends; /* where each of those ends */
        uint8_t *open_block;
} MetadataTable;

/* Stored raw if the image has any of `raw_flags`. */
MetadataTable metadata_table(MetadataQueue *queue, uint16_t raw_flags);
void metadata_table_done(MetadataTable *table);

void metadata_append(MetadataTable *table, const void *bytes, size_t size);

static inline void metadata_put(MetadataTable *table, Record record) {
        metadata_append(table, record.bytes, record.size);
}

/* The stored offset of the block that holds a position, and the whole reference to it. */
uint32_t metadata_block_start(MetadataTable *table, uint64_t position);
uint64_t metadata_reference(MetadataTable *table, uint64_t position);

/* Sends the last, short block on its way. Nothing may be appended afterwards. */
void metadata_close(MetadataTable *table);

/* Waits until every closed table is whole in its `stored`. */
int metadata_finish(MetadataQueue *queue, Error *error);
