/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <dirent.h>

#include "exec/listing.h"

/* Of the stored listing. A program may open a directory only to start paths from it. */
#define AHEAD_SIZE_MAX KIB(64)

#define WINDOW_MAX 128
#define N_DOTS 2

void lister_done(Lister *lister) {
        array_done(&lister->pending);
}

static int append_record(Buffer *records, const ViewEntry *entry) {
        size_t length = strlen(entry->name), used = offsetof(ExecEntry, name) + length;
        const ExecEntry record = { entry->number, ROUND_UP(used + 1, 8), IFTODT(entry->type) };

        return buffer_append(records, &record, offsetof(ExecEntry, name))
                       ?: buffer_append(records, entry->name, length)
                                  ?: buffer_append(records, (char[8]){}, record.size - used);
}

/* Damage is left for a request for that name to report. */
static bool catalog_entry(PlacedView *placed, NodeId directory, const ViewEntry *entry) {
        struct stat status;

        return placed_stat(placed, entry->id, &status, NULL) >= 0 &&
               (status.st_mode & S_IFMT) == entry->type && status.st_ino == entry->number &&
               catalog_add(&placed->catalog, catalog_entry_key(directory, entry->name, strlen(entry->name)),
                           entry->id, &status, NULL, 0);
}

static bool is_listed(const Lister *lister, NodeId id) {
        return catalog_find(lister->placed->catalog.table, catalog_listing_key(id));
}

static void push_subdirectories(Lister *lister, const ViewListing *listing) {
        for (size_t i = listing->entries.n; i-- > N_DOTS;)
                if (S_ISDIR(listing->entries.items[i].type) &&
                    array_append(&lister->pending, listing->entries.items[i].id) < 0)
                        return;
}

int lister_list(Lister *lister, const Place *directory, Buffer *records, Error *error) {
        _cleanup_(view_listing_done) ViewListing listing = {};
        PlacedView *placed = lister->placed;
        bool is_wanted = catalog_has_room(&placed->catalog) && !is_listed(lister, directory->node);

        int r = placed_list(placed, directory, &listing, error);
        for (size_t i = 0; r >= 0 && i < listing.entries.n; i++) {
                r = append_record(records, &listing.entries.items[i]);
                if (is_wanted && i >= N_DOTS)
                        is_wanted = catalog_entry(placed, directory->node, &listing.entries.items[i]);
        }
        if (r >= 0 && is_wanted &&
            catalog_add(&placed->catalog, catalog_listing_key(directory->node), directory->node,
                        &directory->status, records->items, records->n))
                push_subdirectories(lister, &listing);
        return r;
}

static int make_stand_in(Lister *lister, const Place *directory) {
        HostInode inode;

        int r = stand_in_empty(lister->stand_ins, directory, &inode);
        if (r >= 0)
                (void) catalog_add(&lister->placed->catalog, catalog_stand_in_key(&inode), directory->node,
                                   &directory->status, NULL, 0);
        return r;
}

static void list_ahead(Lister *lister, const Place *directory) {
        _cleanup_array_ Buffer records = {};

        if ((uint64_t) directory->status.st_size <= AHEAD_SIZE_MAX && !is_listed(lister, directory->node))
                (void) lister_list(lister, directory, &records, NULL);
}

/* NODE_NONE if there is none. */
static NodeId take_pending(Lister *lister) {
        while (lister->pending.n > 0) {
                NodeId id = lister->pending.items[--lister->pending.n];

                if (!is_listed(lister, id))
                        return id;
        }
        return NODE_NONE;
}

int lister_open(Lister *lister, const Place *directory, bool to_read) {
        int r = make_stand_in(lister, directory);
        if (r < 0 || !to_read || !catalog_has_room(&lister->placed->catalog))
                return r;

        /* One that is listed already was asked for while that went on. */
        if (!is_listed(lister, directory->node))
                lister->window = take_pending(lister) == directory->node
                                         ? MIN(2 * lister->window + 1, WINDOW_MAX)
                                         : 0;
        lister->left = lister->window;
        list_ahead(lister, directory);
        return 0;
}

bool lister_work_ahead(Lister *lister) {
        if (lister->left == 0 || !catalog_has_room(&lister->placed->catalog))
                return false;

        Place next = { take_pending(lister) };
        lister->left = next.node == NODE_NONE ? 0 : lister->left - 1;
        if (next.node != NODE_NONE && placed_stat(lister->placed, next.node, &next.status, NULL) >= 0 &&
            make_stand_in(lister, &next) >= 0)
                list_ahead(lister, &next);
        return true;
}
