/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* GUID partition tables. */

#include "seal/part.h"
#include "seal/uuid.h"

#define GPT_ENTRIES 128
#define GPT_NAME_SIZE 72
#define GPT_READ_ONLY (UINT64_C(1) << 60)

/* Where partitioning tools put the first partition. */
#define GPT_FIRST_PARTITION MIB(1)

typedef struct GptPartition {
        Uuid type, uuid;
        uint64_t start, size; /* in bytes */
        uint64_t attributes;
        uint8_t name[GPT_NAME_SIZE]; /* UTF-16 */
} GptPartition;

typedef struct Gpt {
        uint32_t sector_size;
        Uuid uuid;
        GptPartition partitions[GPT_ENTRIES]; /* without the unused entries */
        size_t n;
        const char *damage; /* what is wrong with a table that was read, or NULL */
        bool is_usable;     /* the partitions come from a copy that is sound */
} Gpt;

/* Returns 1, or 0 if the file has no table. */
int gpt_read(const FilePart *disk, Gpt *ret, Error *error);

/* The name is ASCII. */
void gpt_set_name(GptPartition *partition, const char *name);

/* The bytes that a disk needs before its first partition, and after its last. Both are multiples of 4K. */
#define GPT_AREA_SIZE KIB(24)

/* Makes the first and the last bytes of a disk. */
void gpt_encode(const Gpt *gpt,
                uint64_t disk_size,
                uint8_t head[GPT_AREA_SIZE],
                uint8_t tail[GPT_AREA_SIZE]);
