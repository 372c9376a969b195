/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* One build of the recipe that a command names: the job, then its version, then its hooks. */

#include "common/command.h"
#include "recipe/recipe.h"

/* Sets the command's options anew, from the recipe and then the command line. */
int build_load_recipe(Recipe *recipe, Command *command, Error *error);

/* Returns 1 if a unit of OnChange= has yet to succeed, and else 0. A failure also goes to the journal. */
int build_recipe(Command *command, Error *error);

/* The same without a job: it only starts the units that earlier builds still owe. */
int build_retry_hooks(Command *command, Error *error);
