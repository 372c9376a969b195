/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What an image's xz or lzma streams show of the settings that made them. The options block often leaves
 * those out, and may name filters that no block uses. Only the streams prove what the image's reader can do.
 */

#include "codec/codec.h"
#include "codec/lzma-model.h"

#define LZMA_PROPERTIES_BYTES 256

typedef struct StreamEvidence {
        uint32_t bcj;             /* the filters in use */
        uint32_t dictionary_size; /* the largest of a data block; 0 if none was seen */

        /* How many blocks have each lc, lp and pb, by the byte that encodes those. */
        uint64_t data_properties[LZMA_PROPERTIES_BYTES], metadata_properties[LZMA_PROPERTIES_BYTES];
} StreamEvidence;

static inline bool codec_has_lzma_streams(CodecId id) {
        return id == CODEC_XZ || id == CODEC_LZMA;
}

/* Counts one compressed block by its first bytes. What cannot be understood is passed over. */
void stream_evidence_add(StreamEvidence *evidence, CodecId id, bool is_metadata, struct iovec head);

/* Gives the commonest lc, lp and pb of the data blocks, or without any, of the metadata blocks. Returns how
 * many different ones those have; with none, `ret` is untouched. */
unsigned stream_evidence_usual_properties(const StreamEvidence *evidence, LzmaProperties *ret);

/* Whether each lc, lp and pb of `other` is found in `evidence` too. */
bool stream_evidence_covers_properties(const StreamEvidence *evidence, const StreamEvidence *other);

/* Settings whose blocks fit into an existing image. An options block that makes no sense is passed over. */
CodecSettings codec_settings_from_image(CodecId id,
                                        uint32_t block_size,
                                        struct iovec options,
                                        const StreamEvidence *evidence);
