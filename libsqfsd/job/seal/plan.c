/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/seal/sealer.h"

static void plan_partition(const PartitionTypes *types, PartitionRole role, GptPartition *ret) {
        static const char *const suffixes[_ROLE_MAX] = { "", "-verity", "-verity-sig" };
        char name[GPT_NAME_SIZE];

        *ret = (GptPartition){ .type = types->of[role], .attributes = GPT_READ_ONLY };
        (void) snprintf(name, sizeof(name), "%s-%s%s", types->is_usr ? "usr" : "root", types->architecture,
                        suffixes[role]);
        gpt_set_name(ret, name);
}

/* A disk keeps its partitions' types and names, unless another architecture is asked for. */
static int plan_disk(const Options *options, const Seal *old, SealPlan *plan, Error *error) {
        bool had_disk = old && old->form == SEAL_PARTITION;
        PartitionTypes types = {};

        bool had_types = had_disk && partition_types_of_data(old->partitions[ROLE_DATA]->type, &types);
        if (!had_disk || options->architecture) {
                int r = partition_types_of(options->architecture, had_types && types.is_usr, &types, error);
                if (r < 0)
                        return r;
        } else if (!had_types && options->sign_key.n > 0)
                return error_set(
                        error, -EINVAL,
                        "the disk's partitions are of no type that has a signature; give --architecture");

        plan->sector_size = had_disk ? old->disk.sector_size : 512;
        for (PartitionRole role = 0; role < _ROLE_MAX; role++)
                if (had_disk && !options->architecture && old->partitions[role])
                        plan->partitions[role] = *old->partitions[role];
                else if (had_types || !had_disk || options->architecture)
                        plan_partition(&types, role, &plan->partitions[role]);
        return 0;
}

int seal_plan(const Options *options, const Seal *old, SealPlan *ret, Error *error) {
        SealForm asked = options_ask_for_seal(options) ? SEAL_BESIDE : SEAL_NONE;

        *ret = (SealPlan){
                .form = options->ddi ? SEAL_PARTITION
                        : old        ? old->form
                                     : asked,
                .parameters = old ? old->hasher.parameters : VERITY_DEFAULTS,
        };
        if (old && old->form == ret->form) {
                ret->companions[COMPANION_ROOT_HASH] = options->companions[COMPANION_ROOT_HASH].n > 0;
                ret->companions[COMPANION_SIGNATURE] = options->companions[COMPANION_SIGNATURE].n > 0;
        }

        if (ret->form == SEAL_PARTITION)
                return plan_disk(options, old, ret, error);
        return options->architecture
                       ? error_set(error, -EINVAL, "--architecture is for a disk image; add --ddi")
                       : 0;
}
