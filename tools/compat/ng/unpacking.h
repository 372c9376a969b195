/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/frontend.h"
#include "compat/ng/subtree.h"

/* rdsquashfs --unpack-path: puts what a directory holds, or any other entry itself, into the destination. */
int unpack_subtree(Command *command, const Subtree *subtree, Error *error);
