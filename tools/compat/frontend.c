/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include "base/descriptors.h"
#include "base/parse.h"
#include "compat/command-log.h"
#include "compat/flags.h"
#include "compat/frontend.h"
#include "compat/help/help.h"
#include "daemon/embedded.h"
#include "format/format.h"

/* Callers copy an original into an empty root, with only the libraries that it links. */
const EmbeddedDaemon session_embedded_daemon = daemon_run_embedded;

typedef struct FrontendParser {
        const Frontend *frontend;
        Command *command;
        Arena *names;
        char **word;
} FrontendParser;

/* A flag's first spelling, in full. */
static const char *name_of(const FrontendParser *parser, const FrontendFlag *flag) {
        Spelling first;

        (void) spellings_next(&(const char *){ flag->spellings }, &first);
        return arena_copy(parser->names, first.full, strlen(first.full));
}

static int record(FrontendParser *parser, const FrontendFlag *flag, const char *value, Error *error) {
        const char *name = name_of(parser, flag);

        if (!name || array_append(&parser->command->given, (GivenFlag){ name, value ?: "" }) < 0)
                return error_oom(error);
        if (strcmp(name, "-comp") == 0 && help_check_compressor(parser->frontend, value, error) < 0)
                return -EINVAL;
        if (!flag->option)
                return 0;

        int r = option_parse(option_find(flag->option), &parser->command->options, value ?: flag->value,
                             error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

static int take_list(FrontendParser *parser, const FrontendFlag *flag, Error *error) {
        char **start = parser->word;
        int r = 0;

        while (r >= 0 && *++parser->word && strcmp(*parser->word, flag->ends_with) != 0)
                r = record(parser, flag, *parser->word, error);
        if (r >= 0 && (!*parser->word || parser->word == start + 1))
                return error_set(error, -EINVAL, "%s needs values, and then '%s'", *start, flag->ends_with);
        return r;
}

static int take(FrontendParser *parser, const FrontendFlag *flag, const char *attached, Error *error) {
        const char *word = *parser->word;
        int r;

        if (flag->ends_with)
                return take_list(parser, flag, error);
        if (!flag->argument && attached)
                return error_set(error, -EINVAL, "%s takes no value", word);
        if (!flag->argument || attached)
                return record(parser, flag, attached, error);
        if (!parser->word[1])
                return error_set(error, -EINVAL, "%s needs a value", word);

        do
                r = record(parser, flag, *++parser->word, error);
        while (r >= 0 && flag->takes_rest && parser->word[1]);
        return r;
}

static int take_letters(FrontendParser *parser, Error *error) {
        for (const char *letter = *parser->word + 1; *letter; letter++) {
                const FrontendFlag *flag = help_find_flag(parser->frontend, (char[]){ '-', *letter }, 2);
                if (!flag)
                        return frontend_unsupported(error, "-%c", *letter);

                int r = take(parser, flag, flag->argument && letter[1] ? letter + 1 : NULL, error);
                if (r < 0 || flag->argument)
                        return r;
        }
        return 0;
}

static int take_flag(FrontendParser *parser, Error *error) {
        const char *word = *parser->word;
        bool gnu = parser->frontend->style == STYLE_GNU, ambiguous = false;
        size_t length = strcspn(word, gnu ? "=" : "");

        if (gnu && word[1] != '-')
                return take_letters(parser, error);

        const FrontendFlag *flag = help_find_flag(parser->frontend, word, length);
        if (!flag && gnu)
                flag = flags_find_prefix(parser->frontend->tables, word, length, &ambiguous);
        if (ambiguous)
                return error_set(error, -EINVAL, "option '%s' is ambiguous", word);
        if (!flag) {
                help_print_invalid_option(parser->frontend, word);
                return frontend_unsupported(error, "%s", word);
        }
        return take(parser, flag, word[length] ? word + length + 1 : NULL, error);
}

static int parse(FrontendParser *parser, Error *error) {
        FlagStyle style = parser->frontend->style;
        bool flags_ended = false;

        for (; *parser->word && !help_ends_parsing(parser->command); parser->word++) {
                const char *word = *parser->word;
                int r = 0;

                if (flags_ended || word[0] != '-' || !word[1]) {
                        flags_ended = flags_ended || style == STYLE_WORDS_FIRST;
                        r = array_append(&parser->command->operands, word) < 0 ? error_oom(error) : 0;
                } else if (style == STYLE_GNU && strcmp(word, "--") == 0)
                        flags_ended = true;
                else
                        r = take_flag(parser, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int run(FrontendParser *parser, Error *error) {
        const Frontend *frontend = parser->frontend;
        Command *command = parser->command;

        int r = parse(parser, error);
        if (r < 0)
                return r;

        if (help_is_asked_for(command))
                return help_print(frontend, command, error);
        if (HAS_FLAG(command, "-version", "--version")) {
                help_print_version(frontend);

                /* unsquashfs and sqfscat go on if they have an image. */
                if (!help_version_goes_on(frontend) || command->operands.n == 0)
                        return 0;
        }
        if (command->operands.n == 0 && !frontend->counts_operands &&
            !command_flag(command, "-mem-default")) {
                help_print_missing_operand(frontend);
                return error_set(error, -EINVAL, "usage: %s %s", frontend->name, frontend->usage);
        }

        command->quiet = HAS_FLAG(command, "-quiet", "--quiet");
        command->no_progress = command_flag(command, "-no-progress");
        return frontend->run(command, error);
}

int frontend_main(const Frontend *frontend, char **argv) {
        _cleanup_(arena_done) Arena names = {};
        _cleanup_(command_done) Command command;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        command_init(&command);
        int r = frontend->style == STYLE_GNU ? 0 : command_log_append(argv, &error);
        if (r >= 0)
                r = run(&(FrontendParser){ frontend, &command, &names, argv + !!*argv }, &error);

        /* The originals have no separate exit status for wrong usage. */
        command.wrong_usage = false;
        command.verb = &(const Verb){ .failure_status = frontend->failure_status };
        return command_finish(&command, r, &error);
}

bool frontend_has_flag(const Command *command, const char *const *names) {
        while (*names && !command_flag(command, *names))
                names++;
        return *names;
}

bool frontend_switch(const Command *command, const char *on, const char *off, bool otherwise) {
        for (size_t i = command->given.n; i-- > 0;) {
                const char *name = command->given.items[i].name;

                if (strcmp(name, on) == 0 || strcmp(name, off) == 0)
                        return strcmp(name, on) == 0;
        }
        return otherwise;
}

const char *frontend_next_value(const Command *command, const char *name, size_t *cursor) {
        while (*cursor < command->given.n) {
                const GivenFlag *given = &command->given.items[(*cursor)++];
                if (strcmp(given->name, name) == 0)
                        return given->value;
        }
        return NULL;
}

int frontend_set(Command *command, Error *error, const char *option, const char *format, ...) {
        va_list arguments;
        char *value;

        va_start(arguments, format);
        int r = vasprintf(&value, format, arguments);
        va_end(arguments);
        if (r < 0)
                return error_oom(error);

        r = options_set(&command->options, option, value, error);
        free(value);
        return r;
}

int frontend_add_word(Command *command, const char *option, const char *word, Error *error) {
        const char *words = *OPTION_FIELD(char *, option_find(option), &command->options);

        return frontend_set(command, error, option, "%s%s%s", words ?: "", words ? "," : "", word);
}

static int open_bytes(const uint8_t *bytes, size_t size) {
        _cleanup_close_ int fd = memfd_create("text", MFD_CLOEXEC);

        return fd < 0 ? -errno : write_all(fd, bytes, size) ?: TAKE_FD(fd);
}

int frontend_open_text(const char *text) {
        return open_bytes((const uint8_t *) text, strlen(text));
}

int frontend_add_bytes(Command *command,
                       const char *option,
                       const char *name,
                       const void *bytes,
                       size_t size,
                       Error *error) {
        int fd = open_bytes(bytes, size);

        return fd < 0 ? error_set_errno(error, fd, "cannot pass on %s", name)
                      : option_store_file(option_find(option), &command->options, fd, name, NULL, error);
}

int frontend_add_text(
        Command *command, const char *option, const char *name, const char *text, Error *error) {
        return frontend_add_bytes(command, option, name, text, strlen(text), error);
}

void frontend_print_name(FILE *stream, const char *name) {
        if (isatty(fileno(stream)))
                print_name(stream, name);
        else
                fputs(name, stream);
}

int frontend_set_dictionary(Command *command, const char *text, Error *error) {
        int64_t block_size = command->options.block_size;
        char *end;

        double percent = strtod(text, &end);
        if (strcmp(end, "%") != 0)
                return options_set(&command->options, "dictionary-size", text, error);

        return frontend_set(command, error, "dictionary-size", "%.0f",
                            (block_size == OPTION_UNSET ? BLOCK_SIZE_DEFAULT : block_size) * percent / 100);
}

int frontend_set_lzo_algorithm(Command *command, const char *name, Error *error) {
        if (strcmp(command->options.compressor, "lzo") != 0)
                return error_set(error, -EINVAL, "only lzo has a choice of algorithms");
        if (strcmp(name, "lzo1x_999") == 0)
                return 0;

        command->options.level = OPTION_UNSET;
        return options_set(&command->options, "lzo-algorithm", name, error);
}

char *frontend_literal_pattern(const char *path) {
        char *pattern = malloc(2 * strlen(path) + 1), *end = pattern;
        if (!pattern)
                return NULL;

        for (; *path; path++) {
                if (strchr("*?[\\(", *path))
                        *end++ = '\\';
                *end++ = *path;
        }
        *end = 0;
        return pattern;
}
