/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the server has found out about an image that cannot change, in memory that every process maps. It
 * spares them the round trip, which costs far more than most answers do.
 *
 * It is a hash table with chains. Only the server writes, and it only adds: a record is whole before its
 * offset is stored in a slot, and never changes. So readers need no lock. Whatever is missing, the server is
 * asked for.
 *
 * The one part that changes is a hint: which of the server's descriptors has a file's expanded copy. A
 * reader opens that by way of /proc, and since the number may have been reused, checks the inode that it
 * got. */

#include <stdatomic.h>
#include <string.h>

#include "preload/protocol.h"

#define CATALOG_SIZE MIB(64) /* about 300,000 names; only the pages in use take memory */
#define CATALOG_SLOTS (1U << 16)

/* The members that follow are zero in every answer. */
#define CATALOG_STATUS_SIZE (offsetof(struct statx, stx_dev_minor) + sizeof(uint32_t))

typedef enum CatalogKind {
        CATALOG_ENTRY,    /* by the directory's node and the name */
        CATALOG_STAND_IN, /* of a directory, by its inode; the top is there under zero */
        CATALOG_LISTING,  /* by the node. All its entries are there too, and its stand-in exists. */
} CatalogKind;

typedef struct CatalogKey {
        CatalogKind kind;
        uint64_t number;
        const void *name;
        size_t name_size;
} CatalogKey;

typedef struct CatalogRecord {
        uint32_t next; /* in the chain; an offset from the start of the table, or 0 */
        uint16_t kind, name_size;
        uint64_t number;

        uint64_t node;
        uint8_t status[CATALOG_STATUS_SIZE];
        _Atomic uint32_t copy_fd, copy_inode; /* 0 if there is no copy; the low bits of its number */
        uint32_t data_size;                   /* of a listing's ExecEntry records */
        char bytes[];                         /* the name, then the data */
} CatalogRecord;

typedef struct CatalogTable {
        uint64_t seed;
        HostInode inode;  /* its own. Copies are on the same device. */
        uint32_t fd, pid; /* the server's */
        _Atomic uint32_t slots[CATALOG_SLOTS];
} CatalogTable;

static inline CatalogKey catalog_entry_key(uint64_t directory, const char *name, size_t size) {
        return (CatalogKey){ CATALOG_ENTRY, directory, name, size };
}

static inline CatalogKey catalog_stand_in_key(const HostInode *inode) {
        return (CatalogKey){ CATALOG_STAND_IN, inode->number, &inode->device, sizeof(inode->device) };
}

static inline CatalogKey catalog_listing_key(uint64_t directory) {
        return (CatalogKey){ CATALOG_LISTING, directory, "", 0 };
}

/* Not hash_bytes(), as the library is linked with libc alone. */
static inline size_t catalog_slot(const CatalogTable *table, CatalogKey key) {
        const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
        uint64_t hash = (table->seed ^ key.number) * odd + key.kind;

        for (size_t i = 0; i < key.name_size; i++)
                hash = (hash ^ hash >> 32 ^ ((const uint8_t *) key.name)[i]) * odd;
        return (hash >> 32) % CATALOG_SLOTS;
}

static inline const CatalogRecord *catalog_find(const CatalogTable *table, CatalogKey key) {
        for (uint32_t offset = table->slots[catalog_slot(table, key)]; offset != 0;) {
                const CatalogRecord *record = (const void *) ((const char *) table + offset);

                if (record->kind == key.kind && record->number == key.number &&
                    record->name_size == key.name_size &&
                    memcmp(record->bytes, key.name, key.name_size) == 0)
                        return record;
                offset = record->next;
        }
        return NULL;
}
