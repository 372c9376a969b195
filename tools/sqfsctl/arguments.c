/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/parse.h"
#include "sqfsctl/arguments.h"
#include "sqfsctl/foreign-flags.h"

#define FLAG_NAME_MAX 64

static const Flag common_flags[] = {
        { "help", 'h', NULL, "Show this help" },
        { "version", 0, NULL, "Show the version" },
        { "json", 0, NULL, "Print the result as one JSON object" },
        { "quiet", 'q', NULL, "Show no progress and no summary" },
        { "system", 0, NULL, "Use the daemon on the system bus" },
        { "user", 0, NULL, "Use the daemon on the user's bus" },
        { "private", 0, NULL, "Start a daemon for this command alone" },
        {},
};

static const Flag no_wait_flag = { "no-wait", 0, NULL, "Print the job's id and leave it running" };

static const VerbFlag *find_name(const VerbFlags *flags, const char *name, size_t length) {
        for (size_t i = 0; i < flags->n; i++) {
                const char *candidate = flags->items[i].flag.name;
                if (strncmp(candidate, name, length) == 0 && !candidate[length])
                        return &flags->items[i];
        }
        return NULL;
}

static const VerbFlag *find_letter(const VerbFlags *flags, char letter) {
        for (size_t i = 0; i < flags->n; i++)
                if (flags->items[i].flag.letter == letter)
                        return &flags->items[i];
        return NULL;
}

static int add_flags(VerbFlags *flags, const Flag *list, const char *heading) {
        for (; list && list->name; list++)
                if (array_append(flags, (VerbFlag){ *list, NULL, heading }) < 0)
                        return -ENOMEM;
        return 0;
}

static int add_options(VerbFlags *flags, OptionUse uses, const char *heading) {
        for (const OptionInfo *option = option_table; option->name; option++) {
                Flag flag = { option->name, option->letter, option->argument, option->help };

                heading = option->heading ?: heading;
                if (option->no_flag || !(option->uses & uses) ||
                    find_name(flags, flag.name, strlen(flag.name)))
                        continue;
                if (array_append(flags, (VerbFlag){ flag, option, heading }) < 0)
                        return -ENOMEM;

                /* --no-wait is listed beside the job's options, but is not one: only the client acts on it.
                 */
                if (option == option_find("idle") &&
                    array_append(flags, (VerbFlag){ no_wait_flag, NULL, heading }) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int verb_list_flags(const Verb *verb, VerbFlags *flags) {
        static const char common[] = "Every command";

        int r = add_flags(flags, verb ? verb->flags : NULL, "Options");
        if (r >= 0)
                r = add_flags(flags, common_flags, common);
        return r < 0 ? r : add_options(flags, FOR_OTHER | (verb ? verb->uses : 0), common);
}

static bool is_flag(const char *word) {
        return word[0] == '-' && word[1];
}

/* Before the verb is known, only the table can say whether the next word is a flag's value. */
static bool takes_next_word(const char *word) {
        for (const OptionInfo *option = option_table; option->name; option++)
                if (word[1] == '-' ? strcmp(word + 2, option->name) == 0
                                   : word[1] == option->letter && !word[2])
                        return option->argument;
        return false;
}

static bool is_verb(const Verb *const *verbs, const char *word) {
        while (*verbs && strcmp((*verbs)->name, word) != 0)
                verbs++;
        return *verbs;
}

/* The value of a flag such as -comp is passed over too, so that the error is about that flag. */
static char **find_verb_word(const Verb *const *verbs, char **words) {
        const char *program;

        while (*words && is_flag(*words))
                words += 1 + (words[1] && (takes_next_word(*words) ||
                                           (foreign_flag_find(*words + 1, FOR_JOBS, &program) &&
                                            !is_flag(words[1]) && !is_verb(verbs, words[1]))));
        return words;
}

int verb_find(Command *command, const Verb *const *verbs, const char *name, const Verb **ret, Error *error) {
        const Verb *nearest = NULL;
        unsigned least = 3;

        for (; *verbs; verbs++) {
                if (strcmp((*verbs)->name, name) == 0) {
                        *ret = *verbs;
                        return 0;
                }
                if (name_distance((*verbs)->name, name) < least) {
                        nearest = *verbs;
                        least = name_distance(nearest->name, name);
                }
        }
        if (nearest)
                return command_misuse(command, error, "unknown command '%s'; did you mean '%s'?", name,
                                      nearest->name);
        return command_misuse(command, error, "unknown command '%s'; see sqfsctl --help", name);
}

/* A word without its dashes and its value. */
static const char *flag_name(char buffer[FLAG_NAME_MAX], const char *word) {
        word += strspn(word, "-");
        snprintf(buffer, FLAG_NAME_MAX, "%.*s", (int) strcspn(word, "="), word);
        return buffer;
}
#define FLAG_NAME(word) flag_name((char[FLAG_NAME_MAX]){}, word)

static const ForeignFlag *find_foreign(const Command *command, const char *name, const char **ret_program) {
        return foreign_flag_find(name, command->verb ? command->verb->uses : 0, ret_program);
}

static int refuse_foreign_flag(Command *command,
                               const VerbFlags *flags,
                               const char *name,
                               const char *program,
                               const ForeignFlag *foreign,
                               Error *error) {
        if (!foreign->flag)
                return command_misuse(command, error, "-%s is an option of %s; %s", name, program,
                                      foreign->advice);

        const VerbFlag *ours = find_name(flags, foreign->flag, strlen(foreign->flag));
        if (!ours)
                return command_misuse(command, error,
                                      "-%s is an option of %s; our --%s does not apply to %s", name, program,
                                      foreign->flag, command->verb->name);

        char letter[sizeof("-c or ")] = "";
        if (ours->flag.letter)
                snprintf(letter, sizeof(letter), "-%c or ", ours->flag.letter);
        return command_misuse(command, error, "-%s is an option of %s; use %s--%s%s%s", name, program,
                              letter, foreign->flag, foreign->advice ? " " : "", foreign->advice ?: "");
}

static const char *nearest_name(const VerbFlags *flags, const char *name) {
        const char *nearest = NULL;
        unsigned least = 3;

        for (size_t i = 0; i < flags->n; i++) {
                const char *candidate = flags->items[i].flag.name;
                unsigned distance = name_distance(candidate, name);

                if (distance > 1 && strstr(candidate, name) == candidate)
                        distance = 1;
                if (distance < least) {
                        nearest = candidate;
                        least = distance;
                }
        }
        return nearest;
}

static int refuse_flag(Command *command, const VerbFlags *flags, const char *word, Error *error) {
        const char *verb = command->verb ? command->verb->name : "COMMAND", *program;
        const char *name = FLAG_NAME(word), *dashes = word[1] == '-' ? "--" : "-";
        const char *nearest = word[1] == '-' || strlen(name) > 3 ? nearest_name(flags, name) : NULL;

        if (find_name(flags, name, strlen(name)))
                return command_misuse(command, error, "unknown option %s; did you mean --%s?", word, name);

        /* With two dashes, a slip in one of our names is likelier than a habit. */
        const ForeignFlag *foreign = command->verb ? find_foreign(command, name, &program) : NULL;
        if (foreign && !(word[1] == '-' && nearest))
                return refuse_foreign_flag(command, flags, name, program, foreign, error);

        const OptionInfo *option = option_find(name);
        if (option && !option->no_flag && command->verb)
                return command_misuse(command, error, "--%s does not apply to %s", name, verb);
        if (nearest)
                return command_misuse(command, error, "unknown option %s%s; did you mean --%s?", dashes,
                                      name, nearest);
        return command_misuse(command, error, "unknown option %s%s; see sqfsctl %s --help", dashes, name,
                              verb);
}

/* `attached` is what followed "=" or the letter. Without it, a value is the next word. */
static int
take_flag(Command *command, const VerbFlag *flag, const char *attached, char ***words, Error *error) {
        const char *name = flag->flag.name, *value = "";

        if (attached && !flag->flag.argument)
                return command_misuse(command, error, "--%s takes no value", name);
        if (flag->flag.argument) {
                value = attached ?: *++*words;
                if (!value)
                        return command_misuse(command, error, "--%s needs a value: %s", name,
                                              flag->flag.argument);
        }
        return array_append(&command->given, (GivenFlag){ name, value, flag->option }) < 0 ? error_oom(error)
                                                                                           : 0;
}

static int take_long_flag(Command *command, const VerbFlags *flags, char ***words, Error *error) {
        const char *name = **words + 2, *equals = strchr(name, '=');

        const VerbFlag *flag = find_name(flags, name, strcspn(name, "="));
        if (!flag)
                return refuse_flag(command, flags, **words, error);
        return take_flag(command, flag, equals ? equals + 1 : NULL, words, error);
}

static const VerbFlag *find_human_readable(const VerbFlags *flags) {
        return find_name(flags, "human-readable", strlen("human-readable"));
}

/* Whether a word such as -comp is a name, which would otherwise be read as -c with the value "omp". */
static bool is_long_name(const Command *command, const VerbFlags *flags, const char *word) {
        const char *name = FLAG_NAME(word), *program;

        return find_name(flags, name, strlen(name)) || option_find(name) ||
               find_foreign(command, name, &program);
}

static int take_letters(Command *command, const VerbFlags *flags, char ***words, Error *error) {
        const char *word = **words;

        for (const char *letter = word + 1; *letter; letter++) {
                /* Among other letters, as in "ls -lh", nobody means the help. */
                const VerbFlag *flag =
                        *letter == 'h' && word[2] ? find_human_readable(flags) : find_letter(flags, *letter);
                if (!flag || (flag->flag.argument && letter[1] && is_long_name(command, flags, word)))
                        return refuse_flag(command, flags, word, error);

                bool last = flag->flag.argument;
                int r = take_flag(command, flag, last && letter[1] ? letter + 1 : NULL, words, error);
                if (r < 0 || last)
                        return r;
        }
        return 0;
}

/* A lone -h asks for units where the rest of the line prints sizes, as in "du -h IMAGE". */
static void settle_letter_h(Command *command, const VerbFlags *flags, GivenFlag *given) {
        const VerbFlag *human = find_human_readable(flags);

        if (human && command->operands.n > 0 &&
            (command_flag(command, "long") || !find_name(flags, "long", strlen("long"))))
                given->name = human->flag.name;
}

int arguments_parse(Command *command, const Verb *const *verbs, char **words, Error *error) {
        _cleanup_array_ VerbFlags flags = {};
        char **verb_word = find_verb_word(verbs, words);
        bool flags_ended = false;
        size_t letter_h = SIZE_MAX; /* among the given flags */

        int r = *verb_word ? verb_find(command, verbs, *verb_word, &command->verb, error) : 0;
        if (r < 0)
                return r;
        if (verb_list_flags(command->verb, &flags) < 0)
                return error_oom(error);

        for (; *words; words++) {
                if (words == verb_word)
                        continue;
                if (!flags_ended && strcmp(*words, "-h") == 0)
                        letter_h = command->given.n;

                if (flags_ended || !is_flag(*words))
                        r = array_append(&command->operands, *words) < 0 ? error_oom(error) : 0;
                else if (strcmp(*words, "--") == 0)
                        flags_ended = true;
                else
                        r = ((*words)[1] == '-' ? take_long_flag : take_letters)(command, &flags, &words,
                                                                                 error);
                if (r < 0)
                        return r;
        }

        if (letter_h < command->given.n)
                settle_letter_h(command, &flags, &command->given.items[letter_h]);
        return 0;
}

int arguments_check_operands(Command *command, Error *error) {
        const Verb *verb = command->verb;
        size_t n = command->operands.n;

        if (n < verb->min_operands || n > verb->max_operands)
                return command_misuse(command, error, "too %s arguments; usage: sqfsctl %s %s",
                                      n < verb->min_operands ? "few" : "many", verb->name,
                                      verb->operands ?: "");

        for (size_t i = 0; i < n; i++)
                if (!*command->operands.items[i])
                        return command_misuse(command, error, "argument %zu of %s is empty", i + 1,
                                              verb->name);
        return 0;
}
