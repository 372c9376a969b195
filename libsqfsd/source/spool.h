/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A temporary file for content that comes as a stream, but is needed later or in another order. */

#include "tree/host-file.h"

typedef struct ContentSpool {
        HostFileContent file; /* opened on first use */
        uint64_t size;
} ContentSpool;

/* The name is that of the input, and is borrowed. */
ContentSpool content_spool(const char *name);
void content_spool_done(ContentSpool *spool);

/* Copies a file's content, and becomes its provider. Holes stay holes. */
int content_spool_add(ContentSpool *spool, Inode *inode, Error *error);
