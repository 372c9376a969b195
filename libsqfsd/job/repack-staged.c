/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The dealings of a repack with a staging folder. edit/staged.h applies the changes. */

#include "job/repack.h"

int repack_open_staging(const JobRun *run, RepackPlan *plan, Staging **ret, Error *error) {
        const OptionFiles *folders = &run->options->staged_changes;

        if (folders->n == 0)
                return 0;

        int r = staging_open(folders->items->fd, folders->items->name, plan->image, STAGING_READ, ret,
                             error);
        if (r < 0)
                return r;
        if ((*ret)->lost_records)
                return error_set(error, -EBADMSG,
                                 "%s: its journal is damaged; a writable mount goes on from what is left",
                                 folders->items->name);

        plan->staging = *ret;
        return 0;
}

int repack_note_result(const Staging *staging, const IoFile *target, Error *error) {
        _cleanup_(image_freep) Image *result = NULL;

        return image_open(target->fd, target->base, &result, error)
                       ?: staging_note_result(staging, result, error);
}
