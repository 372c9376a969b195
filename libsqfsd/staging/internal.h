/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdio.h>

#include "staging/staging.h"

#define DATA_FOLDER "data"
#define RESULT_NAME "result"

typedef struct DataName {
        char text[17];
} DataName;

static inline DataName data_name(NodeId id) {
        DataName name;

        (void) snprintf(name.text, sizeof(name.text), "%" PRIx64, id);
        return name;
}

/* Deletes the data files that no node has. */
int staging_sweep(const Staging *staging, Error *error);
