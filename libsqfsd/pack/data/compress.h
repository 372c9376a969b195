/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Gives each item of a decided batch its compressed bytes and its size word: from the cache, or from the
 * workers. */

#include "pack/data/pipeline.h"

/* Gives each item room for its result. With a cache, has the workers compute the keys. */
void compress_prepare(PackBatch *batch);

/* Once the keys are there: looks the items up, and has the workers compress the rest. */
void compress_start(PackBatch *batch);

/* Once that is done: adds what was compressed to the cache. */
void compress_update_cache(PackBatch *batch);
