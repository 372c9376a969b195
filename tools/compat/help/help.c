/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <regex.h>
#include <string.h>

#include "base/parse.h"
#include "compat/flags.h"
#include "compat/help/compressors.h"
#include "compat/help/help.h"
#include "compat/help/sections.h"

#define TOOLS_VERSION "version 4.7.5 (2026/03/01)"
#define TOOLS_COMPRESSOR "gzip"
#define NG_VERSION "(squashfs-tools-ng) 1.2.0"
#define NG_COMPRESSOR "xz"

#define HELP_OPTIONS "-help -help-all -help-option -help-section -help-comp --help"

static const FrontendFlag common_flags[] = {
        { "-help -h" },
        { "-help-all -ha" },
        { "-help-option -ho", "REGEX" },
        { "-help-section -hs", "SECTION" },

        /* Without effect: the help is never paged, and its lines are short. */
        { "-no-pager" },
        { "-cols", "WIDTH" },
        {},
};

static const FrontendFlag packer_flags[] = {
        { "-help-comp", "NAME" },
        { "-Xhelp" },
        { "-version --version" },
        {},
};

static const FrontendFlag reader_flags[] = {
        { "-v[ersion] --version" },
        {},
};

/* 0 for those of squashfs-tools-ng. */
static HelpProgram program_of(const Frontend *frontend) {
        static const char *const names[] = { "mksquashfs", "sqfstar", "unsquashfs", "sqfscat" };

        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                if (strcmp(frontend->name, names[i]) == 0)
                        return 1 << i;
        return 0;
}

const FrontendFlag *help_find_flag(const Frontend *frontend, const char *word, size_t length) {
        HelpProgram program = program_of(frontend);
        const FrontendFlag *const tables[] = { common_flags,
                                               program & HELP_PACKERS ? packer_flags : reader_flags, NULL };

        return (program ? flags_find(tables, word, length) : NULL)
                       ?: flags_find(frontend->tables, word, length);
}

bool help_ends_parsing(const Command *command) {
        const char *last = command->given.n > 0 ? command->given.items[command->given.n - 1].name : "";

        return spellings_hold(HELP_OPTIONS, last, strlen(last));
}

bool help_is_asked_for(const Command *command) {
        return help_ends_parsing(command) || command_flag(command, "-Xhelp");
}

/* A NULL pattern matches every flag. Returns whether the flag was printed. */
static bool print_flag(const Frontend *frontend, const Spelling *spelling, const regex_t *pattern) {
        const FrontendFlag *flag = help_find_flag(frontend, spelling->full, strlen(spelling->full));

        if (!flag || (pattern && regexec(pattern, spelling->full, 0, NULL, 0) != 0))
                return false;

        printf("%s%s%s%s\n", program_of(frontend) & HELP_PACKERS ? "" : "\t", spelling->text,
               flag->argument ? " " : "", flag->argument ?: "");
        if (strcmp(spelling->full, "-comp") == 0) {
                puts("\t\t\tCompressors available:");
                compressors_print_names(stdout, "\t\t\t\t", TOOLS_COMPRESSOR);
        }
        return true;
}

static bool has_section(HelpProgram program, const char *flag) {
        for (const HelpSection *section = help_sections; section->name; section++)
                if ((section->programs & program) && spellings_hold(section->flags, flag, strlen(flag)))
                        return true;
        return false;
}

/* The -X flags are shown with their compressors. */
static size_t print_other_flags(const Frontend *frontend, const regex_t *pattern) {
        size_t n = 0;

        for (const FrontendFlag *const *table = frontend->tables; *table; table++)
                for (const FrontendFlag *flag = *table; flag->spellings; flag++) {
                        const char *spellings = flag->spellings;

                        for (Spelling spelling; spellings_next(&spellings, &spelling);)
                                if (spelling.full[1] != 'X' &&
                                    !has_section(program_of(frontend), spelling.full))
                                        n += print_flag(frontend, &spelling, pattern);
                }
        return n;
}

static size_t
print_section_flags(const Frontend *frontend, const HelpSection *section, const regex_t *pattern) {
        const char *spellings = section->flags;
        size_t n = 0;

        for (Spelling spelling; spellings_next(&spellings, &spelling);)
                n += print_flag(frontend, &spelling, pattern);
        return n + (strcmp(section->name, "misc") == 0 ? print_other_flags(frontend, pattern) : 0);
}

/* The program's next section, or its first after NULL. */
static const HelpSection *next_section(const Frontend *frontend, const HelpSection *section) {
        for (section = section ? section + 1 : help_sections; section->name; section++)
                if (section->programs & program_of(frontend))
                        return section;
        return NULL;
}

#define FOR_EACH_SECTION(section, frontend) \
        for (const HelpSection *section = NULL; (section = next_section(frontend, section));)

static void print_section(const Frontend *frontend, const HelpSection *section) {
        printf("%s:\n", section->title);
        (void) print_section_flags(frontend, section, NULL);
        fputs(section->text ?: "", stdout);
        if (strcmp(section->name, "decompressors") == 0)
                compressors_print_names(stdout, "\t", NULL);
}

static void print_section_names(const Frontend *frontend) {
        puts("SECTION NAME\t\tSECTION");
        FOR_EACH_SECTION (section, frontend)
                printf("%s\t\t%s%s\n", section->name, strlen(section->name) < 8 ? "\t" : "", section->title);
}

/* A help in several writes would die of SIGPIPE in `| grep -q`, which fails a script under pipefail. */
static void buffer_whole_help(void) {
        static char buffer[KIB(16)];

        (void) setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

static void print_all(const Frontend *frontend) {
        printf("SYNTAX: %s %s\n", frontend->name, frontend->usage);
        FOR_EACH_SECTION (section, frontend) {
                putchar('\n');
                print_section(frontend, section);
        }
        if (program_of(frontend) & HELP_PACKERS)
                compressors_print_flags(frontend, TOOLS_COMPRESSOR);
}

static void print_ng(const Frontend *frontend) {
        printf("Usage: %s %s\n\nThis is a front end to sqfsd; see the original's manual, and sqfsd-compat(7).\n\n",
               frontend->name, frontend->usage);
        for (const FrontendFlag *const *table = frontend->tables; *table; table++)
                for (const FrontendFlag *flag = *table; flag->spellings; flag++) {
                        const char *spellings = flag->spellings, *before = "  ";

                        for (Spelling spelling; spellings_next(&spellings, &spelling);)
                                printf("%s%s", TAKE_VALUE(before, ", "), spelling.full);
                        printf("%s%s\n", flag->argument ? " " : "", flag->argument ?: "");
                }

        if (flags_find(frontend->tables, "--comp-extra", strlen("--comp-extra"))) {
                puts("\nAvailable SquashFS block compressors:");
                compressors_print_names(stdout, "\t", NG_COMPRESSOR);
        }
        if (strstr(frontend->name, "tar"))
                puts("\nSupported tar compression formats:\n\tgzip\n\txz\n\tzstd\n\tbzip2");
}

static int compile(regex_t *pattern, const char *text, Error *error) {
        char reason[128];

        int r = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
        if (r == 0)
                return 0;

        (void) regerror(r, pattern, reason, sizeof(reason));
        return error_set(error, -EINVAL, "'%s' is not a regular expression: %s", text, reason);
}

static int print_matching_flags(const Frontend *frontend, const char *text, Error *error) {
        regex_t pattern;
        size_t n = 0;

        int r = compile(&pattern, text, error);
        if (r < 0)
                return r;

        FOR_EACH_SECTION (section, frontend)
                n += print_section_flags(frontend, section, &pattern);
        regfree(&pattern);
        return n > 0 ? 0 : error_set(error, -ENOENT, "%s does not match any option", text);
}

/* A name is that section alone, though as a pattern it might match more. Without a match, as for
 * "list", the names are shown. */
static int print_matching_sections(const Frontend *frontend, const char *text, Error *error) {
        regex_t pattern;
        size_t n = 0;

        FOR_EACH_SECTION (section, frontend)
                if (strcmp(section->name, text) == 0) {
                        print_section(frontend, section);
                        return 0;
                }

        int r = compile(&pattern, text, error);
        if (r < 0)
                return r;

        FOR_EACH_SECTION (section, frontend)
                if (regexec(&pattern, section->name, 0, NULL, 0) == 0) {
                        fputs(n++ > 0 ? "\n" : "", stdout);
                        print_section(frontend, section);
                }
        regfree(&pattern);

        if (n == 0)
                print_section_names(frontend);
        return 0;
}

int help_check_compressor(const Frontend *frontend, const char *name, Error *error) {
        if (compressor_is_available(name))
                return 0;

        fprintf(stderr, "%s: Compressors available:\n", frontend->name);
        compressors_print_names(stderr, "\t", TOOLS_COMPRESSOR);
        return error_set(error, -EINVAL, "Compressor \"%s\" is not supported!", name);
}

static int print_compressor_help(const Frontend *frontend, const char *name, Error *error) {
        if (strcmp(name, "list") == 0)
                compressors_print_names(stdout, "\t", TOOLS_COMPRESSOR);
        else if (strcmp(name, "all") == 0)
                compressors_print_flags(frontend, TOOLS_COMPRESSOR);
        else if (help_check_compressor(frontend, name, error) < 0)
                return -EINVAL;
        else {
                printf("%s: compressor \"%s\".  Options supported: \n", frontend->name, name);
                compressor_print_flags(frontend, name);
        }
        return 0;
}

int help_print(const Frontend *frontend, const Command *command, Error *error) {
        const char *text;

        if ((text = command_flag(command, "-cols")) && parse_integer(text, &(int64_t){ 0 }, error) < 0)
                return error_prefix(error, -EINVAL, "-cols");

        buffer_whole_help();
        if ((text = command_flag(command, "-help-option")))
                return print_matching_flags(frontend, text, error);
        if ((text = command_flag(command, "-help-section")))
                return print_matching_sections(frontend, text, error);
        if ((text = command_flag(command, "-help-comp")))
                return print_compressor_help(frontend, text, error);
        if (command_flag(command, "-Xhelp"))
                return print_compressor_help(frontend, command_flag(command, "-comp") ?: TOOLS_COMPRESSOR,
                                             error);

        if (program_of(frontend))
                print_all(frontend);
        else
                print_ng(frontend);
        return 0;
}

void help_print_version(const Frontend *frontend) {
        printf("%s %s\nThis is a front end to sqfsd " SQFSD_VERSION ", which follows that release.\n",
               frontend->name, program_of(frontend) ? TOOLS_VERSION : NG_VERSION);
}

bool help_version_goes_on(const Frontend *frontend) {
        return program_of(frontend) & HELP_READERS;
}

/* Apptainer takes "SYNTAX" after a wrong flag as leave to try again without its filters. */
void help_print_invalid_option(const Frontend *frontend, const char *word) {
        if (!program_of(frontend))
                return;

        buffer_whole_help();
        printf("%s: ", frontend->name);
        print_name(stdout, word);
        puts(" is an invalid option\n");
        if (strcmp(word, "--help") == 0)
                print_all(frontend);
        else
                printf("\"%s -help-all\" lists the valid ones.\n", frontend->name);
}

void help_print_missing_operand(const Frontend *frontend) {
        if (!program_of(frontend))
                return;

        buffer_whole_help();
        print_all(frontend);
}
