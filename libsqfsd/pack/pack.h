/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "pack/settings.h"
#include "source/source.h"

/* The data area of an image in the making. */
typedef struct DataArea {
        uint64_t end;
        ARRAY(FragmentEntry) fragments;
} DataArea;

/* An empty area, which starts after the superblock and the codec's options. */
void data_area_init(DataArea *area, const PackSettings *settings);
void data_area_done(DataArea *area);

/* Stores the source's files after whatever the area already holds, then writes the tables, the padding
 * and, last, the superblock. `ret_size` includes the padding. */
int pack_image(Source *source,
               Tree *tree,
               DataArea *area,
               const PackSettings *settings,
               const PackContext *context,
               uint64_t *ret_size,
               Error *error);
