/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The types of the Discoverable Partitions Specification, by which systemd knows a partition's use. */

#include "base/error.h"
#include "seal/uuid.h"

typedef enum PartitionRole {
        ROLE_DATA,
        ROLE_TREE,
        ROLE_SIGNATURE,
        _ROLE_MAX,
} PartitionRole;

/* For one architecture, and either the root or /usr. */
typedef struct PartitionTypes {
        const char *architecture;
        bool is_usr;
        Uuid of[_ROLE_MAX];
} PartitionTypes;

/* The architecture is spelled as systemd does, or NULL for this program's own. */
int partition_types_of(const char *architecture, bool is_usr, PartitionTypes *ret, Error *error);

/* Returns false if `type` is no root's or /usr's. */
bool partition_types_of_data(Uuid type, PartitionTypes *ret);
