/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "tree/tree.h"

/* Brings files together that are probably alike: by extension, then name, then size. Their tails then share
 * fragment blocks, which makes an image about 1% smaller and a walk through it slower. */
int sort_by_similarity(const Node **files, size_t n_files);
