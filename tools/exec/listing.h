/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Directories as the library gets them. Each listing also goes into the catalog, with the status of all that
 * it names. While a program walks the tree depth first, the next directories are listed before it asks. */

#include "exec/stand-in.h"

/* One for each connection. */
typedef struct Lister {
        PlacedView *placed;
        StandIns *stand_ins;

        ARRAY(NodeId) pending; /* where such a walk goes on, the next one last */
        unsigned window, left; /* directories to list ahead, and how many of them remain */
} Lister;

void lister_done(Lister *lister);

/* Makes the stand-in. With `to_read`, the listing is about to be wanted. */
int lister_open(Lister *lister, const Place *directory, bool to_read);

/* Appends ExecEntry records to an empty buffer. The directory has been opened. */
int lister_list(Lister *lister, const Place *directory, Buffer *records, Error *error);

/* Lists one directory ahead. Returns false if there is no more to do. */
bool lister_work_ahead(Lister *lister);
