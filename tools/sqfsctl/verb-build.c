/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/usage.h"
#include "recipe/build.h"

static int run(Command *command, Error *error) {
        int r = usage_check_job(command, JOB_PACK, NULL, error);
        if (r >= 0)
                r = build_recipe(command, error);
        return r < 0 ? r : 0;
}

const Verb verb_build = {
        .name = "build",
        .operands = "RECIPE",
        .summary = "Build the image that a recipe describes",
        .min_operands = 1,
        .max_operands = 1,
        .uses = FOR_PACK,
        .run = run,
};
