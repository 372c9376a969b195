/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Two ways to store a source's files by the rules in area.h. They give the same bytes. Each file ends up
 * with its location, except the block list, which the caller takes from the area's placements. */

#include "pack/data/area.h"
#include "source/source.h"

/* The reference: one block at a time, on the calling thread, without PackContext.cache. */
int store_serially(Source *source,
                   DataArea *area,
                   const PackSettings *settings,
                   const PackContext *context,
                   Error *error);

int store_in_parallel(Source *source,
                      DataArea *area,
                      const PackSettings *settings,
                      const PackContext *context,
                      Error *error);
