/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A recipe is a pack command in a file. See sqfsd.recipe(5). */

#include "options/options.h"
#include "sqfsd-client.h"

typedef struct Recipe {
        char *path;
        char *source, *output;
        OptionStrings on_change; /* units */
} Recipe;

void recipe_done(Recipe *recipe);

/* Finds a recipe by its name or path, and sets the options that it gives or implies. `daemon` can narrow the
 * search to the system's recipes or the user's. */
int recipe_load(Recipe *recipe, const char *name, sqfsd_daemon daemon, Options *options, Error *error);
