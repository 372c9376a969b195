/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The hash tree of dm-verity.
 *
 * Level 0 has a digest of each data block, and each further level a digest of each hash block of the level
 * below, up to a level of one block. The root hash is the digest of that block, or of the data if that is a
 * single block. Every digest is salted. On disk a superblock comes first, and then the levels, top first. */

#include "base/digest.h"
#include "seal/uuid.h"

#define VERITY_SUPERBLOCK_SIZE 512
#define VERITY_SALT_MAX 256
#define VERITY_LEVELS_MAX 32

/* The bytes that one hash block may cover, which bounds our buffers. It allows blocks of 16K. */
#define VERITY_SPAN_MAX MIB(8)

typedef struct VerityParameters {
        bool is_legacy; /* hash type 0, of Chrome OS: the salt follows a block, and digests are not padded */
        DigestAlgorithm algorithm;
        uint32_t data_block_size, hash_block_size;
        uint64_t n_data_blocks;
        uint16_t salt_size;
        uint8_t salt[VERITY_SALT_MAX];
        Uuid uuid;
} VerityParameters;

/* As veritysetup's. */
#define VERITY_DEFAULTS \
        ((VerityParameters){ .algorithm = DIGEST_SHA256, .data_block_size = 4096, .hash_block_size = 4096 })

/* It may be damaged: either the magic or all the other fields are enough. */
bool verity_is_superblock(const uint8_t sector[VERITY_SUPERBLOCK_SIZE]);

int verity_decode(const uint8_t superblock[VERITY_SUPERBLOCK_SIZE], VerityParameters *ret, Error *error);
void verity_encode(const VerityParameters *parameters, uint8_t ret[VERITY_SUPERBLOCK_SIZE]);

/* How many digests a hash block holds, and the distance between two. */
uint32_t verity_fan_out(const VerityParameters *parameters);
uint32_t verity_digest_stride(const VerityParameters *parameters);

/* Offsets count from the superblock. */
typedef struct VerityLayout {
        struct VerityLevel {
                uint64_t offset, n_blocks;
        } levels[VERITY_LEVELS_MAX];
        unsigned n_levels;
        uint64_t size;
} VerityLayout;

/* `position` is that of the superblock in its device, as hash blocks are aligned there. */
VerityLayout verity_layout(const VerityParameters *parameters, uint64_t position);

typedef struct VerityHasher {
        VerityParameters parameters;
        Digest start;
} VerityHasher;

int verity_hasher_init(VerityHasher *hasher, const VerityParameters *parameters, Error *error);

/* A worker may call these. The second makes the hash block for `n` blocks of the level below. */
void verity_hash(const VerityHasher *hasher, const void *block, size_t size, uint8_t *ret);
void verity_hash_blocks(
        const VerityHasher *hasher, const uint8_t *blocks, size_t size, size_t n, uint8_t *ret);

typedef struct RootHash {
        uint8_t bytes[DIGEST_SIZE_MAX]; /* zeros follow a shorter digest */
        size_t size;
        char text[2 * DIGEST_SIZE_MAX + 1];
} RootHash;

/* From the top block. */
RootHash verity_root_hash(const VerityHasher *hasher, const void *block, size_t size);

/* By the Discoverable Partitions Specification, the UUIDs of the data's and the tree's partitions. */
Uuid root_hash_first_half(const RootHash *hash);
Uuid root_hash_last_half(const RootHash *hash);

/* A further UUID, which depends on the hash and the purpose alone. */
Uuid root_hash_derive_uuid(const VerityHasher *hasher, const RootHash *hash, char purpose);
