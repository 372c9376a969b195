/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sqfsctl/help.h"
#include "sqfsctl/arguments.h"

#define HELP_COLUMN 30

static void pad_to_column(int written) {
        if (written > HELP_COLUMN - 2) {
                putchar('\n');
                written = 0;
        }
        printf("%*s", HELP_COLUMN - written, "");
}

void help_print_overview(const Verb *const *verbs) {
        puts("Usage: sqfsctl COMMAND [OPTION...] [ARGUMENT...]\n\n"
             "Build, unpack, edit and inspect SquashFS images.\n\n"
             "Commands:");
        for (; *verbs; verbs++) {
                pad_to_column(printf("  %s %s", (*verbs)->name, (*verbs)->operands ?: ""));
                puts((*verbs)->summary);
        }
        puts("\nsqfsctl help COMMAND lists a command's options. The manual is sqfsctl(1).");
}

static void print_flag(const VerbFlag *entry) {
        const Flag *flag = &entry->flag;

        int written = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        written += printf("--%s", flag->name);
        if (flag->argument)
                written += printf(" %s", flag->argument);
        pad_to_column(written);
        fputs(flag->help, stdout);

        if (entry->option && entry->option->choices)
                printf(":\n%*s%s", HELP_COLUMN + 2, "", entry->option->choices);
        putchar('\n');
}

int help_print_verb(const Verb *verb, Error *error) {
        _cleanup_array_ VerbFlags flags = {};

        if (verb_list_flags(verb, &flags) < 0)
                return error_oom(error);

        printf("Usage: sqfsctl %s [OPTION...] %s\n\n%s.\n", verb->name, verb->operands ?: "", verb->summary);
        for (size_t i = 0; i < flags.n; i++) {
                if (i == 0 || flags.items[i].heading != flags.items[i - 1].heading)
                        printf("\n%s:\n", flags.items[i].heading);
                print_flag(&flags.items[i]);
        }
        return 0;
}
