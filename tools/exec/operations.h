/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Answers the preloaded library's requests. Permissions are not checked, since whoever can read the image
 * can read all that is in it; but only a file with an x bit can be run. */

#include "exec/expansion.h"
#include "exec/listing.h"
#include "view/staged-image.h"

typedef struct ExecService {
        const StagedImage *staged;
        PlacedView placed;
        StandIns stand_ins;
        Expander *expander;
} ExecService;

typedef struct ExecExchange {
        ExecRequest request;
        char path[PATH_MAX];
        const char *text;
        const void *value;

        ExecReply reply;
        Buffer data;
        int fd;

        Lister lister; /* kept from one exchange to the next */
} ExecExchange;

/* Any thread may call it. It reports damage and failures of the staging folder itself. */
void exec_answer(ExecService *service, ExecExchange *exchange);

/* The CopySharer that points the catalog to a copy. It takes the service. */
void exec_share_copy(void *userdata, const ImageInode *file, int fd);
