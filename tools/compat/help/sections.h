/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* How the programs of squashfs-tools divide their help. */

typedef enum HelpProgram {
        HELP_MKSQUASHFS = 1 << 0,
        HELP_SQFSTAR = 1 << 1,
        HELP_UNSQUASHFS = 1 << 2,
        HELP_SQFSCAT = 1 << 3,

        HELP_PACKERS = HELP_MKSQUASHFS | HELP_SQFSTAR,
        HELP_READERS = HELP_UNSQUASHFS | HELP_SQFSCAT,
        HELP_ALL = HELP_PACKERS | HELP_READERS,
} HelpProgram;

typedef struct HelpSection {
        HelpProgram programs;
        const char *name, *title;

        /* Spelled as the original shows them. Of these, the help has those that the program takes. */
        const char *flags;
        const char *text; /* may be NULL */
} HelpSection;

/* Ends with one that has no name. A flag that no section names is shown under "misc". */
extern const HelpSection help_sections[];
