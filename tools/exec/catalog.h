/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Writes the catalog; see preload/catalog.h. Any thread may add to it. */

#include <pthread.h>

#include "base/hashmap.h"
#include "preload/catalog.h"

typedef struct Catalog {
        CatalogTable *table; /* NULL if there is none */
        pthread_mutex_t mutex;
        _Atomic size_t size;
        Hashmap files; /* from the node of a regular file that has one name to its record */
} Catalog;

/* All works without one, so a failure only leaves it absent. So does leaving it zeroed. */
void catalog_init(Catalog *catalog);
void catalog_done(Catalog *catalog);

bool catalog_has_room(const Catalog *catalog);

/* Returns whether the key is in it now. `data` may be NULL. */
bool catalog_add(Catalog *catalog,
                 CatalogKey key,
                 uint64_t node,
                 const struct stat *status,
                 const void *data,
                 size_t data_size);

/* The record that can point to a copy of this file, or NULL. */
CatalogRecord *catalog_file(Catalog *catalog, uint64_t node);

/* As the library gets it, in the catalog or in a reply. */
struct statx statx_of(const struct stat *status);
