/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "common/command.h"

/* A file that we open must not take the place of a closed standard stream and receive our messages. So
 * /dev/null takes it, opened in the wrong direction, so that using the stream still fails. */
static void occupy_standard_descriptors(void) {
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
                if (fcntl(fd, F_GETFD) < 0)
                        (void) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void command_init(Command *command) {
        occupy_standard_descriptors();

        *command = (Command){ .out = stdout };
        options_init(&command->options);
}

static void warning_done(CommandWarning *warning) {
        free(warning->kind);
        free(warning->summary);
        free(warning->example);
}

void command_done(Command *command) {
        for (size_t i = 0; i < command->warnings.n; i++)
                warning_done(&command->warnings.items[i]);
        array_done(&command->warnings);
        array_done(&command->operands);
        array_done(&command->given);
        options_done(&command->options);
}

const char *command_flag(const Command *command, const char *name) {
        for (size_t i = command->given.n; i > 0; i--)
                if (strcmp(command->given.items[i - 1].name, name) == 0)
                        return command->given.items[i - 1].value;
        return NULL;
}

const char *command_operand(const Command *command, size_t index) {
        return index < command->operands.n ? command->operands.items[index] : NULL;
}

int command_apply_options(Command *command, Error *error) {
        for (size_t i = 0; i < command->given.n; i++) {
                const GivenFlag *given = &command->given.items[i];
                if (!given->option)
                        continue;

                const char *value = given->option->type == OPTION_SWITCH ? NULL : given->value;
                int r = option_parse(given->option, &command->options, value, error);
                if (r < 0) {
                        command->wrong_usage = r == -EINVAL;
                        return error_prefix(error, r, "--%s", given->name);
                }
        }
        return 0;
}

void command_yield_stdout(Command *command) {
        command->out = stderr;
        if (command->json)
                command->json->stream = stderr;
}

void command_warn(
        Command *command, const char *kind, const char *summary, const char *example, uint64_t count) {
        /* Where the JSON object goes to standard error, it has that stream to itself. */
        if (!command->json || command->out != stderr) {
                if (!example || !*example)
                        print_warning("%s", summary);
                else if (count > 1)
                        print_warning("%s: %s and %s more", summary, example, FORMAT_COUNT(count - 1));
                else
                        print_warning("%s: %s", summary, example);
        }

        CommandWarning warning = { strdup(kind), strdup(summary), example ? strdup(example) : NULL, count };
        if (!warning.kind || !warning.summary || (example && !warning.example) ||
            array_append(&command->warnings, warning) < 0) {
                warning_done(&warning);
                command->lost_warning = true;
        }
}

static void finish_json(const Command *command, int result, const Error *error) {
        Json *json = command->json;

        json_unwind(json, 1);
        json_boolean(json, "ok", result >= 0);

        json_begin_array(json, "warnings");
        for (size_t i = 0; i < command->warnings.n; i++) {
                const CommandWarning *warning = &command->warnings.items[i];

                json_begin_object(json, NULL);
                json_string(json, "kind", warning->kind);
                json_string(json, "message", warning->summary);
                json_string(json, "example", warning->example);
                json_unsigned(json, "count", warning->count);
                json_end(json);
        }
        json_end(json);

        if (result < 0) {
                json_begin_object(json, "error");
                json_string(json, "code", strerrorname_np(-result));
                json_string(json, "message", sqfsd_error_message(error));
        }
        json_unwind(json, 0);
}

int command_finish(Command *command, int result, Error *error) {
        if (result >= 0 && command->json && command->lost_warning)
                result = error_set(error, -ENOMEM, "out of memory for the warnings");
        if (result < 0 && error->code == 0)
                error->code = result;
        if (command->json)
                finish_json(command, result, error);

        int r = print_flush(command->out, result < 0 ? NULL : error);
        if (result >= 0 && r >= 0)
                return result;

        if (!command->json || command->out != stderr)
                print_error(error);
        if (command->signal > 0)
                (void) raise(command->signal);
        if (command->wrong_usage)
                return EXIT_USAGE;
        return command->verb && command->verb->failure_status ? command->verb->failure_status : EXIT_FAILURE;
}
