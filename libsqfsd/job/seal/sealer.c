/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A disk is laid out as systemd-repart would: the table, then from 1M on the image, its tree and its
 * signature, each a multiple of 4K, and then the backup of the table. */

#include "job/seal/sealer.h"
#include "job/seal/keys.h"
#include "job/seal/tree-writer.h"

#define PARTITION_UNIT KIB(4)

struct Sealer {
        const JobRun *run;
        SealPlan plan;
        const IoFile *output, *companions[_COMPANION_MAX];
        IoFile image;
        Signer *signer;
        TreeWriter *tree;
};

int output_add_seal_companion(Output *output, CompanionKind kind, const IoFile **ret, Error *error) {
        const char *image = output_entry_name(output), *shown = output_file(output)->name;
        char name[NAME_MAX + 1], display_name[PATH_MAX];

        if (!image)
                return error_set(
                        error, -EINVAL,
                        "the hash tree and its root hash go beside a regular file; name one, or use --ddi");
        if (!companion_name(image, kind, name, sizeof(name)) ||
            !companion_name(shown, kind, display_name, sizeof(display_name)))
                return error_set(error, -ENAMETOOLONG,
                                 "%s: the name is too long to take the suffixes of a seal", shown);
        return output_add_companion(output, name, display_name, ret, error);
}

void output_warn_of_stale_seal(const Output *output, Report *report) {
        static const char *const suffixes[] = { ".verity", ".roothash", ".roothash.p7s", ".usrhash",
                                                ".usrhash.p7s" };
        const char *image = output_entry_name(output);
        char name[NAME_MAX + 1];

        for (size_t i = 0; image && i < ELEMENTSOF(suffixes); i++)
                if (companion_name_with(image, suffixes[i], name, sizeof(name)) &&
                    output_has_other_file(output, name))
                        report_note(report, "stale-seal", WARNING_STALE_SEAL, name);
}

static bool writes_companion(const Sealer *sealer, CompanionKind kind) {
        SealForm form = sealer->plan.form;

        if (kind == COMPANION_TREE)
                return form == SEAL_BESIDE;
        if (sealer->plan.companions[kind] || (sealer->signer && form != SEAL_PARTITION))
                return true;
        return kind == COMPANION_ROOT_HASH && form == SEAL_BESIDE;
}

static int prepare(Sealer *sealer, Output *output, Error *error) {
        const JobRun *run = sealer->run;

        int r = run->options->sign_key.n > 0 ? job_load_signer(run, &sealer->signer, error) : 0;
        for (CompanionKind kind = 0; r >= 0 && kind < _COMPANION_MAX; kind++)
                if (writes_companion(sealer, kind))
                        r = output_add_seal_companion(output, kind, &sealer->companions[kind], error);
        if (r < 0)
                return r;

        if (sealer->signer && !signer_is_repeatable(sealer->signer))
                report_note(
                        run->report, "random-signature",
                        "an ECDSA signature differs each time, so every build counts as a change; RSA's does not",
                        run->options->sign_key.items->name);
        if (sealer->plan.form == SEAL_PARTITION)
                sealer->image.base += GPT_FIRST_PARTITION;
        return tree_writer_new(run, &sealer->plan.parameters, &sealer->image, &sealer->tree, error);
}

int sealer_new(const JobRun *run, const SealPlan *plan, Output *output, Sealer **ret, Error *error) {
        _cleanup_(sealer_freep) Sealer *sealer = malloc(sizeof(*sealer));
        if (!sealer)
                return error_oom(error);

        *sealer = (Sealer){ run, *plan, output_file(output), .image = *output_file(output) };

        int r = plan->form == SEAL_NONE ? 0 : prepare(sealer, output, error);
        if (r >= 0)
                *ret = TAKE_PTR(sealer);
        return r;
}

Sealer *sealer_free(Sealer *sealer) {
        if (sealer) {
                tree_writer_free(sealer->tree);
                signer_free(sealer->signer);
        }
        free(sealer);
        return NULL;
}

const IoFile *sealer_image(const Sealer *sealer) {
        return &sealer->image;
}

static int follow(void *tree, uint64_t end, Error *error) {
        return tree_writer_follow(tree, end, error);
}

WriteObserver sealer_observer(Sealer *sealer) {
        return (WriteObserver){ sealer->tree ? follow : NULL, sealer->tree };
}

/* Zeros are written, since a block device has no holes. */
static int pad(const IoFile *file, uint64_t *size, uint64_t unit, Error *error) {
        uint64_t end = ROUND_UP(*size, unit);

        return io_write_zeros(file, TAKE_VALUE(*size, end), end, error);
}

static int write_companions(const Sealer *sealer, const RootHash *hash, Error *error) {
        _cleanup_array_ Buffer signature = {};
        char line[sizeof(hash->text) + 1];
        int r = 0;

        if (sealer->companions[COMPANION_ROOT_HASH])
                r = io_write(sealer->companions[COMPANION_ROOT_HASH], 0, line,
                             sprintf(line, "%s\n", hash->text), error);
        if (r < 0 || !sealer->companions[COMPANION_SIGNATURE])
                return r;

        r = signer_sign(sealer->signer, hash->text, &signature, error);
        return r < 0 ? r
                     : io_write(sealer->companions[COMPANION_SIGNATURE], 0, signature.items, signature.n,
                                error);
}

/* The partition reaches from the end of the last one to `*size`, once that is padded. */
static int add_partition(const Sealer *sealer, Gpt *disk, Uuid uuid, uint64_t *size, Error *error) {
        GptPartition *partition = &disk->partitions[disk->n];

        int r = pad(sealer->output, size, PARTITION_UNIT, error);

        *partition = sealer->plan.partitions[disk->n];
        partition->uuid = uuid;
        partition->start = disk->n++ == 0 ? GPT_FIRST_PARTITION : partition[-1].start + partition[-1].size;
        partition->size = *size - partition->start;
        return r;
}

static int
add_signature(const Sealer *sealer, Gpt *disk, const WrittenTree *tree, uint64_t *size, Error *error) {
        _cleanup_array_ Buffer json = {};

        int r = signer_sign_as_json(sealer->signer, tree->root_hash.text, &json, error);
        if (r >= 0)
                r = io_write(sealer->output, *size, json.items, json.n, error);

        *size += json.n;
        return r < 0 ? r : add_partition(sealer, disk, tree->signature_uuid, size, error);
}

/* Takes the end of the image, and gives that of the disk. */
static int write_disk(const Sealer *sealer, const WrittenTree *tree, uint64_t *size, Error *error) {
        _cleanup_free_ struct {
                Gpt disk;
                uint8_t head[GPT_AREA_SIZE], tail[GPT_AREA_SIZE];
        } *table = malloc(sizeof(*table));
        if (!table)
                return error_oom(error);

        Gpt *disk = &table->disk;
        *disk = (Gpt){ sealer->plan.sector_size, tree->disk_uuid };

        int r = add_partition(sealer, disk, root_hash_first_half(&tree->root_hash), size, error);
        *size += tree->size;
        if (r >= 0)
                r = add_partition(sealer, disk, root_hash_last_half(&tree->root_hash), size, error);
        if (r >= 0 && sealer->signer)
                r = add_signature(sealer, disk, tree, size, error);
        if (r < 0)
                return r;

        *size += GPT_AREA_SIZE;
        gpt_encode(disk, *size, table->head, table->tail);
        r = io_write(sealer->output, *size - GPT_AREA_SIZE, table->tail, GPT_AREA_SIZE, error);
        if (r >= 0)
                r = io_write_zeros(sealer->output, GPT_AREA_SIZE, GPT_FIRST_PARTITION, error);
        return r < 0 ? r : io_write(sealer->output, 0, table->head, GPT_AREA_SIZE, error);
}

int sealer_finish(Sealer *sealer, uint64_t *size, Error *error) {
        const VerityParameters *parameters = &sealer->plan.parameters;
        Report *report = sealer->run->report;
        SealForm form = sealer->plan.form;
        WrittenTree tree;

        if (form == SEAL_NONE)
                return 0;

        int r = pad(&sealer->image, size,
                    MAX(PARTITION_UNIT, MAX(parameters->data_block_size, parameters->hash_block_size)),
                    error);
        if (r < 0)
                return r;

        IoFile after_image = sealer->image;
        after_image.base += *size;
        r = tree_writer_finish(sealer->tree, *size, sealer->companions[COMPANION_TREE] ?: &after_image,
                               &tree, error);
        if (r >= 0)
                r = write_companions(sealer, &tree.root_hash, error);
        if (r >= 0)
                r = report_add_detail(report, "seal", seal_form_name(form), error)
                            ?: report_add_detail(report, "root_hash", tree.root_hash.text, error);
        if (r < 0 || form == SEAL_BESIDE)
                return r;

        if (form == SEAL_PARTITION) {
                *size += GPT_FIRST_PARTITION;
                return write_disk(sealer, &tree, size, error);
        }

        report_add_figure(report, "hash_offset", *size);
        report_note(
                report, "new-root-hash",
                "the root hash, the salt and perhaps the hash offset are new; update them wherever they are kept",
                tree.root_hash.text);
        *size += tree.size;
        return 0;
}
