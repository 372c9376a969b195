/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Carries stored data from one image into the next without expanding it. */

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
} ReuseContext;

/* Appends to the area the data of every file that has a location but no provider, and updates those
 * locations. What no such file refers to is left behind, inside fragment blocks too. Most of the data is
 * still on its way when this returns, and is there after copier_finish(). */
int reuse_stored_data(const ReuseContext *reuse, Tree *tree, RangeCopier **ret, Error *error);
