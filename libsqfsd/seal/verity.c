/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "seal/verity.h"
#include "base/bytes.h"
#include "base/hex.h"

#define MAGIC "verity\0"

enum {
        FIELD_VERSION = 8,
        FIELD_HASH_TYPE = 12,
        FIELD_UUID = 16,
        FIELD_ALGORITHM = 32,
        FIELD_DATA_BLOCK_SIZE = 64,
        FIELD_HASH_BLOCK_SIZE = 68,
        FIELD_N_DATA_BLOCKS = 72,
        FIELD_SALT_SIZE = 80,
        FIELD_SALT = 88,
};

#define ALGORITHM_SIZE 32

static const char algorithms[][ALGORITHM_SIZE] = {
        [DIGEST_MD5] = "md5",       [DIGEST_SHA1] = "sha1",     [DIGEST_SHA256] = "sha256",
        [DIGEST_SHA384] = "sha384", [DIGEST_SHA512] = "sha512",
};

/* How the names of the other hashes that veritysetup can use begin. Any other name is damage. */
static bool is_other_algorithm(const char *name) {
        static const char *const others[] = { "sha224", "sha3-",     "sm3", "blake2",  "ripemd",
                                              "rmd",    "whirlpool", "wp",  "stribog", "streebog" };

        for (size_t i = 0; i < ELEMENTSOF(others); i++)
                if (strncasecmp(name, others[i], strlen(others[i])) == 0)
                        return true;
        return false;
}

static bool has_magic(const uint8_t superblock[VERITY_SUPERBLOCK_SIZE]) {
        return memcmp(superblock, MAGIC, sizeof(MAGIC)) == 0;
}

static bool is_block_size(uint32_t size) {
        return size >= 512 && (size & (size - 1)) == 0;
}

int verity_decode(const uint8_t superblock[VERITY_SUPERBLOCK_SIZE], VerityParameters *ret, Error *error) {
        const char *algorithm = (const char *) superblock + FIELD_ALGORITHM;
        VerityParameters p = {
                .is_legacy = peek_le32(superblock + FIELD_HASH_TYPE) == 0,
                .data_block_size = peek_le32(superblock + FIELD_DATA_BLOCK_SIZE),
                .hash_block_size = peek_le32(superblock + FIELD_HASH_BLOCK_SIZE),
                .n_data_blocks = peek_le64(superblock + FIELD_N_DATA_BLOCKS),
                .salt_size = peek_le16(superblock + FIELD_SALT_SIZE),
                .uuid = uuid_from_bytes(superblock + FIELD_UUID),
        };

        if (!has_magic(superblock) || peek_le32(superblock + FIELD_VERSION) != 1 ||
            peek_le32(superblock + FIELD_HASH_TYPE) > 1 || !is_block_size(p.data_block_size) ||
            !is_block_size(p.hash_block_size) || p.salt_size > VERITY_SALT_MAX || p.n_data_blocks == 0 ||
            p.n_data_blocks > (uint64_t) INT64_MAX / p.data_block_size)
                return error_set(error, -EBADMSG, "the hash tree's superblock is damaged or missing");

        while (p.algorithm < ELEMENTSOF(algorithms) &&
               strncasecmp(algorithm, algorithms[p.algorithm], ALGORITHM_SIZE) != 0)
                p.algorithm++;
        if (p.algorithm == ELEMENTSOF(algorithms) && !is_other_algorithm(algorithm))
                return error_set(error, -EBADMSG, "the hash tree's superblock names no known hash");
        if (p.algorithm == ELEMENTSOF(algorithms))
                return error_set(error, -EOPNOTSUPP, "the hash tree uses %.*s, which sqfsd lacks",
                                 ALGORITHM_SIZE, algorithm);
        if ((uint64_t) verity_fan_out(&p) * MAX(p.data_block_size, p.hash_block_size) > VERITY_SPAN_MAX)
                return error_set(error, -EOPNOTSUPP, "the hash tree's blocks are too large for sqfsd");

        memcpy(p.salt, superblock + FIELD_SALT, p.salt_size);
        *ret = p;
        return 0;
}

bool verity_is_superblock(const uint8_t sector[VERITY_SUPERBLOCK_SIZE]) {
        uint8_t mended[VERITY_SUPERBLOCK_SIZE];

        memcpy(mended, sector, sizeof(mended));
        memcpy(mended, MAGIC, sizeof(MAGIC));
        return has_magic(sector) || verity_decode(mended, &(VerityParameters){}, NULL) >= 0;
}

void verity_encode(const VerityParameters *p, uint8_t ret[VERITY_SUPERBLOCK_SIZE]) {
        memset(ret, 0, VERITY_SUPERBLOCK_SIZE);
        memcpy(ret, MAGIC, sizeof(MAGIC));
        poke_le32(ret + FIELD_VERSION, 1);
        poke_le32(ret + FIELD_HASH_TYPE, !p->is_legacy);
        memcpy(ret + FIELD_UUID, p->uuid.bytes, sizeof(p->uuid.bytes));
        memcpy(ret + FIELD_ALGORITHM, algorithms[p->algorithm], ALGORITHM_SIZE);
        poke_le32(ret + FIELD_DATA_BLOCK_SIZE, p->data_block_size);
        poke_le32(ret + FIELD_HASH_BLOCK_SIZE, p->hash_block_size);
        poke_le64(ret + FIELD_N_DATA_BLOCKS, p->n_data_blocks);
        poke_le32(ret + FIELD_SALT_SIZE, p->salt_size); /* 16 bits, before padding */
        memcpy(ret + FIELD_SALT, p->salt, p->salt_size);
}

static uint32_t padded_digest_size(const VerityParameters *p) {
        return 1U << (32 - __builtin_clz(digest_size(p->algorithm) - 1));
}

uint32_t verity_fan_out(const VerityParameters *p) {
        return p->hash_block_size / padded_digest_size(p);
}

uint32_t verity_digest_stride(const VerityParameters *p) {
        return p->is_legacy ? digest_size(p->algorithm) : padded_digest_size(p);
}

VerityLayout verity_layout(const VerityParameters *p, uint64_t position) {
        VerityLayout layout = { .size = ROUND_UP(position + VERITY_SUPERBLOCK_SIZE, p->hash_block_size) -
                                        position };
        uint32_t fan_out = verity_fan_out(p);

        for (uint64_t n = p->n_data_blocks; n > 1;)
                n = layout.levels[layout.n_levels++].n_blocks = DIV_ROUND_UP(n, fan_out);

        for (unsigned i = layout.n_levels; i-- > 0;) {
                layout.levels[i].offset = layout.size;
                layout.size += layout.levels[i].n_blocks * p->hash_block_size;
        }
        return layout;
}

int verity_hasher_init(VerityHasher *hasher, const VerityParameters *parameters, Error *error) {
        hasher->parameters = *parameters;

        int r = digest_init(&hasher->start, parameters->algorithm, error);
        if (r >= 0 && !parameters->is_legacy)
                digest_add(&hasher->start, parameters->salt, parameters->salt_size);
        return r;
}

void verity_hash(const VerityHasher *hasher, const void *block, size_t size, uint8_t *ret) {
        Digest digest = hasher->start;

        digest_add(&digest, block, size);
        if (hasher->parameters.is_legacy)
                digest_add(&digest, hasher->parameters.salt, hasher->parameters.salt_size);
        digest_finish(&digest, ret);
}

void verity_hash_blocks(
        const VerityHasher *hasher, const uint8_t *blocks, size_t size, size_t n, uint8_t *ret) {
        size_t stride = verity_digest_stride(&hasher->parameters);

        memset(ret, 0, hasher->parameters.hash_block_size);
        for (size_t i = 0; i < n; i++)
                verity_hash(hasher, blocks + i * size, size, ret + i * stride);
}

RootHash verity_root_hash(const VerityHasher *hasher, const void *block, size_t size) {
        RootHash hash = { .size = digest_size(hasher->parameters.algorithm) };

        verity_hash(hasher, block, size, hash.bytes);
        hex_encode(hash.bytes, hash.size, hash.text);
        return hash;
}

Uuid root_hash_first_half(const RootHash *hash) {
        return uuid_from_bytes(hash->bytes);
}

Uuid root_hash_last_half(const RootHash *hash) {
        return uuid_from_bytes(hash->bytes + hash->size - sizeof(Uuid));
}

Uuid root_hash_derive_uuid(const VerityHasher *hasher, const RootHash *hash, char purpose) {
        uint8_t bytes[1 + DIGEST_SIZE_MAX] = { purpose };

        memcpy(bytes + 1, hash->bytes, hash->size);
        verity_hash(hasher, bytes, 1 + hash->size, bytes);

        /* The version and the variant of a random UUID. */
        bytes[6] = (bytes[6] & 0x0f) | 0x40;
        bytes[8] = (bytes[8] & 0x3f) | 0x80;
        return uuid_from_bytes(bytes);
}
