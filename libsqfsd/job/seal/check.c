/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>

#include "base/bytes.h"
#include "job/seal/check.h"
#include "job/seal/hasher.h"
#include "job/seal/keys.h"

#define SIGNATURE_SIZE_MAX KIB(256)
#define ROOT_HASH_FILE_MAX 256

InputSeal *input_seal_free(InputSeal *input) {
        if (input)
                free(input->damage.bits);
        free(input);
        return NULL;
}

int input_seal_open_companions(const Options *options, FilePart ret[_COMPANION_MAX], Error *error) {
        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++) {
                const OptionFile *file = options->companions[kind].items;
                struct stat status;

                if (options->companions[kind].n == 0)
                        continue;
                if (fstat(file->fd, &status) < 0)
                        return error_set_errno(error, -errno, "cannot read %s", file->name);
                if (!S_ISREG(status.st_mode))
                        return error_set(error, -EINVAL, "%s is not a regular file", file->name);
                ret[kind] = (FilePart){ file->fd, file->name, 0, status.st_size };
        }
        return 0;
}

static int find(const JobRun *run,
                const LocatedImage *located,
                const char *name,
                bool with_companions,
                InputSeal **ret,
                Error *error) {
        const ImageInfo *info = image_info(located->image);

        /* No kernel reads verity from inside a gzip stream or a UBI image as a file. */
        *ret = NULL;
        if (located->container)
                return 0;

        _cleanup_(input_seal_freep) InputSeal *input = calloc(1, sizeof(*input));
        if (!input)
                return error_oom(error);

        input->search =
                (SealSearch){ { info->fd, name, 0, info->file_size }, info->offset, info->super.bytes_used };

        int r = with_companions ? input_seal_open_companions(run->options, input->search.companions, error)
                                : 0;
        if (r >= 0)
                r = seal_find(&input->search, &input->seal, error);
        if (r < 0)
                return r;

        if (input->seal.form != SEAL_NONE)
                *ret = TAKE_PTR(input);
        else if (input->seal.doubt)
                input_seal_note_unchecked(run, input->seal.doubt);
        return 0;
}

int input_seal_find(const JobRun *run, const LocatedImage *located, InputSeal **ret, Error *error) {
        return find(run, located, run->request->input_name, true, ret, error);
}

int input_seal_find_within(
        const JobRun *run, const LocatedImage *located, const char *name, InputSeal **ret, Error *error) {
        return find(run, located, name, false, ret, error);
}

void input_seal_note_unchecked(const JobRun *run, const char *reason) {
        report_note(run->report, "seal-unchecked", "a seal, or a part of one, is not checked", reason);
}

bool input_seal_is_signed(const InputSeal *input) {
        return input->seal.partitions[ROLE_SIGNATURE] || input->search.companions[COMPANION_SIGNATURE].name;
}

static int compare_root_hash(const Seal *seal, const char *stated, const char *source, Error *error) {
        if (strcasecmp(stated, seal->root_hash.text) == 0)
                return 0;
        return error_set(error, -EBADMSG, "the hash tree's root hash is %s, and %s says %.128s",
                         seal->root_hash.text, source, stated);
}

static int check_root_hash_file(const Seal *seal, const FilePart *file, Error *error) {
        _cleanup_array_ Buffer text = {};

        int r = file_part_load(file, ROOT_HASH_FILE_MAX, &text, error);
        if (r < 0)
                return r;

        while (text.n > 0 && isspace(text.items[text.n - 1]))
                text.items[--text.n] = 0;
        return compare_root_hash(seal, (const char *) text.items, file->name, error);
}

static int check_signature_file(const Signer *signer, const Seal *seal, const FilePart *file, Error *error) {
        _cleanup_array_ Buffer signature = {};

        int r = file_part_load(file, SIGNATURE_SIZE_MAX, &signature, error);
        if (r < 0)
                return r;

        r = signer_check(signer, seal->root_hash.text, &signature, error);
        return r < 0 ? error_prefix(error, r, "%s", file->name) : 0;
}

static int check_signature_partition(const Signer *signer, const InputSeal *input, Error *error) {
        FilePart part = partition_part(&input->search.file, input->seal.partitions[ROLE_SIGNATURE]);
        _cleanup_array_ Buffer json = {};

        int r = file_part_load(&part, SIGNATURE_SIZE_MAX, &json, error);
        if (r < 0)
                return r;

        size_t length = strlen((const char *) json.items);
        if (!bytes_all_equal(json.items + length, json.n - length, 0))
                return error_set(error, -EBADMSG,
                                 "the signature's partition has more than zeros after its text");
        return signer_check_json(signer, input->seal.root_hash.text, (const char *) json.items, error);
}

static int check_signatures(const JobRun *run, const InputSeal *input, bool by_certificate, Error *error) {
        const FilePart *file = &input->search.companions[COMPANION_SIGNATURE];
        _cleanup_(signer_freep) Signer *signer = NULL;

        if (!input_seal_is_signed(input))
                return by_certificate
                               ? error_set(error, -ENOKEY, "it has no signature to check with --sign-cert")
                               : 0;

        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        int r = by_certificate ? job_load_signer(run, &signer, &cause) : signer_new(&signer, &cause);
        if (r >= 0 && file->name)
                r = check_signature_file(signer, &input->seal, file, &cause);
        if (r >= 0 && input->seal.partitions[ROLE_SIGNATURE])
                r = check_signature_partition(signer, input, &cause);

        /* A library is missing. */
        if (r == -EOPNOTSUPP && !by_certificate) {
                input_seal_note_unchecked(run, cause.message);
                return 0;
        }
        return r < 0 ? error_move(error, &cause) : 0;
}

/* Returns 1 if they are made of the root hash. */
static int check_uuids(const JobRun *run, const Seal *seal, bool is_vouched_for, Error *error) {
        if (seal->form != SEAL_PARTITION)
                return 0;

        bool data_matches =
                uuid_equal(seal->partitions[ROLE_DATA]->uuid, root_hash_first_half(&seal->root_hash));
        if (data_matches &&
            uuid_equal(seal->partitions[ROLE_TREE]->uuid, root_hash_last_half(&seal->root_hash)))
                return 1;

        /* The tree of a single block is empty, so nothing else would show damage. */
        if (!data_matches && !is_vouched_for && seal->layout.n_levels == 0)
                return error_set(error, -EBADMSG,
                                 "its one block differs from the root hash in the partitions' UUIDs");
        return report_warn(
                run->report, "partition-uuids",
                "the partitions' UUIDs are not the halves of the root hash, so systemd will not pair them",
                seal->root_hash.text, error);
}

int input_seal_check_root(const JobRun *run, const InputSeal *input, SealTrust trust, Error *error) {
        const FilePart *file = &input->search.companions[COMPANION_ROOT_HASH];
        const Seal *seal = &input->seal;

        int r = trust.root_hash ? compare_root_hash(seal, trust.root_hash, "--root-hash", error) : 0;
        if (r >= 0 && file->name)
                r = check_root_hash_file(seal, file, error);
        if (r >= 0)
                r = check_signatures(run, input, trust.by_certificate, error);
        if (r < 0)
                return r;

        bool is_vouched_for =
                trust.root_hash || trust.by_certificate || file->name || seal->partitions[ROLE_SIGNATURE];
        return check_uuids(run, seal, is_vouched_for, error) ?: is_vouched_for;
}

typedef struct TreeCheck {
        InputSeal *input;
        unsigned level;
        uint8_t *stored;
} TreeCheck;

/* Returns how many data blocks differ. */
static uint64_t mark_damage(const TreeCheck *check, uint64_t index, const uint8_t *hash_block) {
        const VerityParameters *parameters = &check->input->seal.hasher.parameters;
        size_t fan_out = verity_fan_out(parameters), stride = verity_digest_stride(parameters);
        DamageMap *damage = &check->input->damage;
        uint64_t n = 0;

        for (uint64_t i = 0, block = index * fan_out; i < fan_out && block < damage->n_blocks; i++, block++)
                if (memcmp(check->stored + i * stride, hash_block + i * stride,
                           digest_size(parameters->algorithm)) != 0) {
                        damage_map_set(damage, block);
                        n++;
                }
        return n;
}

static int compare_hash_block(void *userdata, uint64_t index, const uint8_t *hash_block, Error *error) {
        const TreeCheck *check = userdata;
        const Seal *seal = &check->input->seal;
        uint32_t size = seal->hasher.parameters.hash_block_size;

        int r = file_part_read(&seal->tree, seal->layout.levels[check->level].offset + index * size,
                               check->stored, size, error);
        if (r < 0 || memcmp(check->stored, hash_block, size) == 0)
                return r;
        if (check->level == 0 && mark_damage(check, index, hash_block) > 0)
                return 0;
        return error_set(error, -EBADMSG, "the hash tree%s%s is damaged",
                         seal->form == SEAL_BESIDE ? " in " : "",
                         seal->form == SEAL_BESIDE ? seal->tree.name : "");
}

/* From the top down, so that the digests of the data are known to be sound before any data is blamed. */
int input_seal_check_tree(const JobRun *run, InputSeal *input, Error *error) {
        const Seal *seal = &input->seal;
        const VerityParameters *parameters = &seal->hasher.parameters;
        const IoFile data = { .fd = seal->data.fd, .base = seal->data.start, .name = seal->data.name };
        const IoFile tree = { .fd = seal->tree.fd, .base = seal->tree.start, .name = seal->tree.name };
        _cleanup_free_ uint8_t *stored = malloc(parameters->hash_block_size);
        TreeCheck check = { input, seal->layout.n_levels, stored };
        _cleanup_(tree_hasher_freep) TreeHasher *hasher = NULL;

        input->damage =
                (DamageMap){ seal->data.start, parameters->data_block_size, parameters->n_data_blocks,
                             calloc(parameters->n_data_blocks / 8 + 1, 1) };
        if (!stored || !input->damage.bits)
                return error_oom(error);

        int r = tree_hasher_new(run, &seal->hasher, (HashSink){ compare_hash_block, &check }, &hasher,
                                error);
        while (r >= 0 && check.level-- > 0) {
                HashInput below = tree_level_input(parameters, &seal->layout, check.level, &data, &tree);

                r = tree_hasher_add(hasher, &below, 0, seal->layout.levels[check.level].n_blocks, error);
                if (r >= 0)
                        r = tree_hasher_flush(hasher, error);
        }
        return r;
}

int input_seal_report_damage(const InputSeal *input, Error *error) {
        const DamageMap *damage = &input->damage;

        if (damage->n_damaged == 0)
                return 0;
        return error_set(error, -EBADMSG, "%" PRIu64 " %s from the hash tree, the first at byte %" PRIu64,
                         damage->n_damaged, damage->n_damaged == 1 ? "block differs" : "blocks differ",
                         damage->start + damage->first * damage->block_size);
}
