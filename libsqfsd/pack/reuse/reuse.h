/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Takes stored data from an old image into a new one without expanding it, so that a small edit costs little
 * more than a copy.
 *
 * The problem. What the edits removed must not stay in the image, so the data area cannot be copied whole.
 * And the old image may be from any writer: files may share or overlap blocks, and a fragment block may hold
 * both tails that stay and tails that go.
 *
 * The method. The edited tree says what is still referred to. Each file's run of blocks is an *extent*, or
 * range of bytes, of the old image, and so is each fragment block that lost no bytes. Sorted by their start,
 * extents that touch or overlap join into a few long ranges, which are copied in order with the gaps between
 * them closed (copy.h). A fragment block that lost bytes is expanded, closed up and compressed again
 * (fragments.h), and comes last. Before that come the files that have changed in part (patch.h).
 *
 * Invariants:
 *   - Within a range all extents move by the same distance, so what was shared stays shared.
 *   - Stored blocks do not change, only starts and fragment numbers. So the codec and the block size must be
 *     those of the old image.
 *   - New content is appended later, and is not compared with the old. */

#include "pack/pack.h"
#include "pack/reuse/copy.h"
#include "source/image/tree.h"

typedef struct ReuseContext {
        Image *image;
        const char *name; /* for messages */
        const ImageInventory *inventory;
        const PackSettings *settings; /* with the image's codec and block size */
        const PackContext *context;
        DataArea *area;
        bool keeps_gaps;     /* they are copied too, so no block moves and aligned files stay so */
        bool replaces_image; /* the new image is to take its place */
} ReuseContext;

/* Appends to the area the data of every file that stays from the old image, and updates its location. Such a
 * file has a location, but no provider to read new content from. What no such file refers to is left behind,
 * inside fragment blocks too. Most of the data is still being copied when this returns, and is there after
 * copier_finish(). */
int reuse_stored_data(const ReuseContext *reuse, Tree *tree, RangeCopier **ret, Error *error);
