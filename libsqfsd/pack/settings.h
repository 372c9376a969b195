/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/report.h"
#include "encode/encoder.h"
#include "format/dialect.h"
#include "io/io.h"
#include "pool/pool.h"

/* All that decides an image's bytes, beside the tree and its content. */
typedef struct PackSettings {
        Dialect dialect; /* of version 3 or 4 */
        CodecSettings codec;
        CodecId declared_codec; /* what a vendor's superblock says; CODEC_NONE for the true one */
        uint8_t codec_options[CODEC_OPTIONS_MAX];
        size_t codec_options_size;

        /* The superblock's flags, which also steer the packer: SUPER_NO_FRAGMENTS, SUPER_TAIL_PACKING,
         * SUPER_DEDUPLICATED, SUPER_EXPORTABLE and the SUPER_UNCOMPRESSED_* family. */
        uint16_t flags;
        uint32_t pad_to;    /* the image's size becomes a multiple of it, unless it is 0 */
        bool no_sparse;     /* blocks of zeros are stored too */
        bool statistics;    /* the report gets more figures; the image is the same */
        bool compat_layout; /* all tails share one open fragment block, as in mksquashfs */
        int64_t mtime;      /* of the superblock; negative for the newest entry's */
        bool size_as_mtime; /* AVM's superblocks hold the image's size in place of a time */
} PackSettings;

/* Told on the job's thread, from time to time, up to where the image is final but for its head. */
typedef struct WriteObserver {
        int (*written)(void *userdata, uint64_t end, Error *error); /* may be NULL */
        void *userdata;
} WriteObserver;

/* What a pack runs on. None of it shows in the image. */
typedef struct PackContext {
        WorkQueue *queue;
        const IoFile *image;
        Report *report;
        struct Cache *cache; /* compressed blocks kept between builds, or NULL */
        uint64_t memory;     /* for blocks in flight and blocks kept for comparison */
        unsigned hash_bits;  /* 64; tests cut it to force collisions */
        WriteObserver observer;
} PackContext;
