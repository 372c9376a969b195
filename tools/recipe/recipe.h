/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A recipe is a pack command in a file. See sqfsd.recipe(5). */

#include "base/glob.h"
#include "options/options.h"
#include "sqfsd-client.h"

#define VERSION_MARK "@v"
#define KEEP_MAX 1000

typedef struct Recipe {
        char *path;
        sqfsd_daemon daemon; /* as the command line asks */
        char *source, *output;
        OptionStrings on_change; /* units */
        size_t keep;             /* if it is not 0, the output's name has one VERSION_MARK */
        char *unusable_file;     /* that a key names, if loading failed for it */
} Recipe;

void recipe_done(Recipe *recipe);

/* Finds a recipe by its name or path, and sets the options that it gives or implies. `daemon` can narrow the
 * search to the system's recipes or the user's. After a failure, the recipe holds what was read until then.
 */
int recipe_load(Recipe *recipe, const char *name, sqfsd_daemon daemon, Options *options, Error *error);

/* Adds the patterns of Exclude= and ExcludeFrom=. */
int recipe_read_excludes(const Options *options, GlobSet **set, Error *error);

/* Whether a path, as path_locate() gives it, lies in the source and is not excluded. */
int recipe_would_pack(const Recipe *recipe, const Options *options, const char *path, Error *error);
