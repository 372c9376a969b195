/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "edit/staged-content.h"
#include "source/image/tree.h"

/* Applies staged changes to the tree that has just been read from their image. They are untrusted. `content`
 * must last until the tree is packed. */
int staged_apply(StagedContent *content, ImageInventory *inventory, Tree *tree, Error *error);
