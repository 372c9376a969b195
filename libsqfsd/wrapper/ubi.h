/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* UBI divides raw flash into physical erase blocks (PEBs) of one size:
 *
 *     | EC header | 0xff | VID header | 0xff | data |
 *
 * The erase counter (EC) header says where the other two parts lie. The volume identifier (VID) header says
 * which logical erase block (LEB) of which volume the data is; a free block has none. Blocks lie in any
 * order, and of several copies of a LEB the one with the highest sequence number counts. The layout volume
 * has two LEBs, each with a copy of the table of volumes. A static volume records its size and a CRC in
 * each VID header. A dynamic one has no size, and reads as 0xff where nothing was written.
 *
 * Numbers are big-endian. ubi-attach.c reads the headers, ubi-volume.c makes a container of a volume, and
 * ubi-write.c lays the blocks out again. */

#include "wrapper/container.h"

#define UBI_EC_MAGIC "UBI#\1" /* with the version */
#define UBI_VID_MAGIC "UBI!\1"
#define UBI_MAGIC_SIZE 5
#define UBI_HEADER_SIZE 64
#define UBI_BLOCK_MAX MIB(8)

#define UBI_EC_EOF 5 /* OpenWrt's "EOF" makes the kernel erase this block and all that follow */
#define UBI_EC_VID_OFFSET 16
#define UBI_EC_DATA_OFFSET 20
#define UBI_EC_IMAGE_SEQUENCE 24

#define UBI_VID_TYPE 5
#define UBI_VID_COPY 6
#define UBI_VID_VOLUME 8
#define UBI_VID_LEB 12
#define UBI_VID_DATA_SIZE 20
#define UBI_VID_USED_LEBS 24
#define UBI_VID_DATA_PAD 28
#define UBI_VID_DATA_CRC 32
#define UBI_VID_SEQUENCE 40

#define UBI_RECORD_SIZE 172
#define UBI_RECORD_RESERVED 0
#define UBI_RECORD_DATA_PAD 8
#define UBI_RECORD_TYPE 12
#define UBI_RECORD_UPDATING 13

#define UBI_TYPE_STATIC 2
#define UBI_VOLUMES_MAX 128
#define UBI_LAYOUT_VOLUME 0x7fffefff
#define UBI_FASTMAP_ANCHOR 0x7ffff000
#define UBI_FASTMAP_DATA 0x7ffff001

typedef enum UbiBlockState {
        UBI_BLOCK_OTHER,  /* bad, damaged, or not UBI's */
        UBI_BLOCK_ERASED, /* without headers */
        UBI_BLOCK_FREE,   /* with an EC header alone */
        UBI_BLOCK_EOF,
        UBI_BLOCK_MAPPED,
} UbiBlockState;

typedef struct UbiBlock {
        uint64_t offset;
        UbiBlockState state;

        /* From the VID header of a mapped block. */
        uint32_t volume, leb, data_size, used_lebs, data_crc;
        uint64_t sequence;
        bool is_static, is_copy;

        bool is_current; /* the copy of its LEB that counts */
        bool crc_is_wrong;
} UbiBlock;

typedef struct Ubi {
        unsigned n_references;
        CancelableFile file;
        Span span; /* from the first block with a header to the last, which may be cut short */

        uint8_t ec_header[UBI_HEADER_SIZE]; /* the first */
        uint32_t block_size, vid_offset, data_offset;

        ARRAY(UbiBlock) blocks;
        ARRAY(UbiBlock *) lebs;  /* the current blocks, by volume and LEB */
        uint64_t n_erased_after; /* blocks from the span to the end of the file, if all are erased */

        uint8_t table[UBI_VOLUMES_MAX][UBI_RECORD_SIZE];
        uint32_t n_records;

        char damage[160]; /* the first fault, or empty */
} Ubi;

/* The state of a volume's container. */
typedef struct UbiVolume {
        Ubi *ubi;
        uint32_t id;
        UbiBlock *const *lebs;
        size_t n_lebs;
        uint32_t leb_size; /* without the padding that the volume's alignment asks for */
        uint32_t n_reserved;
        bool is_static;
} UbiVolume;

/* The CRC of UBI is zlib's without the last inversion. */
static inline uint32_t ubi_crc(const void *bytes, size_t size) {
        return ~crc32_add(0, bytes, size);
}

/* Headers and records end in a CRC of the rest. */
static inline bool ubi_crc_matches(const uint8_t *bytes, size_t size) {
        return peek_be32(bytes + size - 4) == ubi_crc(bytes, size - 4);
}

static inline bool ubi_is_ec_header(const uint8_t bytes[UBI_HEADER_SIZE]) {
        return memcmp(bytes, UBI_EC_MAGIC, UBI_MAGIC_SIZE) == 0 && ubi_crc_matches(bytes, UBI_HEADER_SIZE);
}

/* Reads the UBI whose first sound EC header starts the region. It starts no earlier than `earliest`. Without
 * a volume table the result is -EBADMSG. `ret_end` says where its blocks end, on failure too. */
int ubi_attach(const ContainerProbe *probe, uint64_t earliest, Ubi **ret, uint64_t *ret_end, Error *error);
Ubi *ubi_unref(Ubi *ubi);
DEFINE_CLEANUP(Ubi *, ubi_unref);

/* Part of a block. What lies past the end of the file reads as erased. */
int ubi_read(const Ubi *ubi, uint64_t offset, void *bytes, size_t size, Error *error);

/* `id` is below `n_records`. */
UbiVolume ubi_volume(Ubi *ubi, uint32_t id);

/* Returns 1 with the volume's content, 0 if it is empty or holds UBIFS, or -EBADMSG. */
int ubi_open_volume(Ubi *ubi, uint32_t id, const ContainerProbe *probe, Container **ret, Error *error);

/* For the Container and its type. */
uint64_t ubi_dump_capacity(const UbiVolume *volume);
uint64_t ubi_capacity(const Container *container, uint64_t room);
int ubi_write(const Container *container, const ContainerWrite *write, uint64_t *ret_size, Error *error);
