/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes completion scripts from the same tables that the parser reads. */

#include <string.h>

#include "sqfsctl/arguments.h"
#include "sqfsctl/verbs.h"

typedef struct CompletionSyntax {
        const char *name;
        void (*begin)(const Verb *const *verbs);
        void (*verb)(const Verb *verb, const VerbFlags *flags);
        const char *end;
} CompletionSyntax;

static const char *choices_of(const VerbFlag *entry) {
        return entry->option ? entry->option->choices : NULL;
}

static bool takes_file(const VerbFlag *entry) {
        return entry->flag.argument && (!entry->option || option_holds_files(entry->option));
}

/* For use between single quotes. `special` gets a backslash. */
static void print_quoted(const char *text, const char *special) {
        for (; *text; text++) {
                if (*text == '\'')
                        fputs("'\\''", stdout);
                else
                        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
        }
}

static void bash_begin(const Verb *const *verbs) {
        fputs("_sqfsctl() {\n"
              "  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} verb='' word words\n"
              "  local verbs='",
              stdout);
        for (; *verbs; verbs++)
                printf("%s ", (*verbs)->name);
        puts("'\n"
             "  [[ $current == = ]] && current=''\n"
             "  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
             "  for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
             "    [[ -z $verb && \" $verbs\" == *\" $word \"* ]] && verb=$word\n"
             "  done\n"
             "  case $verb:$previous:$current in\n"
             "  :*:-*) words='--help --version' ;;\n"
             "  :*) words=$verbs ;;");
}

static void bash_verb(const Verb *verb, const VerbFlags *flags) {
        for (const VerbFlag *entry = flags->items; entry < flags->items + flags->n; entry++) {
                if (!choices_of(entry))
                        continue;
                printf("  %s:--%s:*", verb->name, entry->flag.name);
                if (entry->flag.letter)
                        printf(" | %s:-%c:*", verb->name, entry->flag.letter);
                printf(") words='%s' ;;\n", choices_of(entry));
        }

        printf("  %s:*:-*) words='", verb->name);
        for (size_t i = 0; i < flags->n; i++)
                printf("--%s ", flags->items[i].flag.name);
        puts("' ;;");
        if (verb == &verb_help)
                puts("  help:*) words=$verbs ;;");
}

static void zsh_begin(const Verb *const *verbs) {
        puts("#compdef sqfsctl\n"
             "local -a verbs=(");
        for (; *verbs; verbs++) {
                printf("  '%s:", (*verbs)->name);
                print_quoted((*verbs)->summary, "");
                puts("'");
        }
        puts(")\n"
             "if (( CURRENT == 2 )); then\n"
             "  _describe command verbs\n"
             "  return\n"
             "fi\n"
             "shift words\n"
             "(( CURRENT-- ))\n"
             "case $words[1] in");
}

static void zsh_spelling(const VerbFlag *entry, const char *spelling, const char *joiner) {
        printf("  '*%s%s[", spelling, entry->flag.argument ? joiner : "");
        print_quoted(entry->flag.help, "[]:");
        putchar(']');

        if (entry->flag.argument) {
                putchar(':');
                print_quoted(entry->flag.argument, ":");
                if (choices_of(entry))
                        printf(":(%s)", choices_of(entry));
                else
                        fputs(takes_file(entry) ? ":_files" : ": ", stdout);
        }
        puts("' \\");
}

static void zsh_verb(const Verb *verb, const VerbFlags *flags) {
        printf("%s) _arguments -s -S \\\n", verb->name);
        for (const VerbFlag *entry = flags->items; entry < flags->items + flags->n; entry++) {
                char spelling[64];

                snprintf(spelling, sizeof(spelling), "--%s", entry->flag.name);
                zsh_spelling(entry, spelling, "=");
                if (entry->flag.letter)
                        zsh_spelling(entry, (char[]){ '-', entry->flag.letter, 0 }, "+");
        }
        puts(verb == &verb_help ? "  ':command:{_describe command verbs}' ;;" : "  '*:file:_files' ;;");
}

static void fish_begin(const Verb *const *verbs) {
        for (; *verbs; verbs++) {
                printf("complete -c sqfsctl -n __fish_use_subcommand -f -a %s -d '", (*verbs)->name);
                print_quoted((*verbs)->summary, "");
                puts("'");
                printf("complete -c sqfsctl -n '__fish_seen_subcommand_from help' -f -a %s\n",
                       (*verbs)->name);
        }
}

static void fish_verb(const Verb *verb, const VerbFlags *flags) {
        for (const VerbFlag *entry = flags->items; entry < flags->items + flags->n; entry++) {
                printf("complete -c sqfsctl -n '__fish_seen_subcommand_from %s' -l %s", verb->name,
                       entry->flag.name);
                if (entry->flag.letter)
                        printf(" -s %c", entry->flag.letter);
                if (entry->flag.argument)
                        fputs(takes_file(entry) ? " -r" : " -x", stdout);
                if (choices_of(entry))
                        printf(" -a '%s'", choices_of(entry));
                fputs(" -d '", stdout);
                print_quoted(entry->flag.help, "");
                puts("'");
        }
}

static const CompletionSyntax shells[] = {
        { "bash", bash_begin, bash_verb,
          "  *) return ;;\n"
          "  esac\n"
          "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
          "}\n"
          "complete -o default -F _sqfsctl sqfsctl\n" },
        { "zsh", zsh_begin, zsh_verb, "esac\n" },
        { "fish", fish_begin, fish_verb, "" },
};

static int print_script(const CompletionSyntax *shell, const Verb *const *verbs, Error *error) {
        shell->begin(verbs);
        for (; *verbs; verbs++) {
                _cleanup_array_ VerbFlags flags = {};

                if (verb_list_flags(*verbs, &flags) < 0)
                        return error_oom(error);
                shell->verb(*verbs, &flags);
        }
        fputs(shell->end, stdout);
        return 0;
}

static int run(Command *command, Error *error) {
        const char *name = command_operand(command, 0);

        if (command->json)
                return command_misuse(command, error, "a completion script has no JSON form");

        for (size_t i = 0; i < ELEMENTSOF(shells); i++)
                if (strcmp(shells[i].name, name) == 0)
                        return print_script(&shells[i], ALL_VERBS, error);
        return command_misuse(command, error, "'%s' is not one of: bash zsh fish", name);
}

const Verb verb_completion = {
        .name = "completion",
        .operands = "SHELL",
        .summary = "Print a completion script for bash, zsh or fish",
        .min_operands = 1,
        .max_operands = 1,
        .run = run,
};
