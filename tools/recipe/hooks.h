/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* OnChange=: runs each unit at least once for each image. `images` are those that exist, oldest first. */

#include "common/command.h"
#include "recipe/recipe.h"
#include "recipe/units.h"

typedef struct Hooks {
        const Recipe *recipe;
        Command *command;
        bool dry_run; /* only fill in `started` */

        ServiceManager manager;
        OptionStrings folders; /* of receipts, one for each unit; none if there is no place for them */

        OptionStrings started;
        bool pending; /* some unit has yet to succeed */
} Hooks;

/* The directory of all receipts, or NULL if the user has no home. The caller frees it. */
char *hooks_state_path(void);

/* The first three members are set. Fails if a unit could not be started for `next_image`. */
int hooks_open(Hooks *hooks, const char *next_image, Error *error);
void hooks_done(Hooks *hooks);

/* Call it before a build. A unit that is new to the output owes nothing for the images that it finds. */
void hooks_enroll(Hooks *hooks, const OptionStrings *images);

/* Starts what is owed. `changed` says that the last image is new. If one unit fails, the others are still
 * tried. */
int hooks_start(Hooks *hooks, const OptionStrings *images, bool changed, Error *error);
