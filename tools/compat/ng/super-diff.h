/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "format/format.h"

/* Prints what sqfsdiff --super says of two superblocks. Returns whether they differ. */
bool super_diff_print(const Superblock *old, const Superblock *new);
