/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loads the input as a recipe, which takes it through the unit-file parser and the parser of each option. */

#include <fcntl.h>

#include "base/escape.h"
#include "options/option-table.h"
#include "recipe/recipe.h"
#include "scratch.h"

/* Loading a recipe opens the files that it names, and creates its cache folder. The linker puts this between
 * the recipe and option_parse(), so that whatever the input names, only the scratch folder is touched. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(option_parse) __real_option_parse, __wrap_option_parse;

int __wrap_option_parse(const OptionInfo *option, Options *options, const char *text, Error *error) {
        if (option_holds_files(option))
                text = option->type == OPTION_DIRECTORY ? scratch_folder : scratch_file;
        return __real_option_parse(option, options, text, error);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void write_input(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = open(scratch_file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        fuzz_require(fd >= 0 && write(fd, data, size) == (ssize_t) size && ftruncate(fd, size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(recipe_done) Recipe recipe = {};
        _cleanup_(options_done) Options options;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        options_init(&options);
        scratch_prepare();
        write_input(data, size);

        int r = recipe_load(&recipe, scratch_file, SQFSD_DAEMON_USER, &options, &error);
        fuzz_require(r == error.code);
        if (r < 0) {
                /* One line of text that names the recipe. */
                fuzz_require(strncmp(error.message, scratch_file, strlen(scratch_file)) == 0);
                fuzz_require(utf8_is_valid(error.message) && !strchr(error.message, '\n'));
                return 0;
        }

        fuzz_require(!memchr(data, 0, size));
        fuzz_require(*recipe.source && *recipe.output);
        fuzz_require(options_check(&options, JOB_PACK, NULL) >= 0);
        r = options_check_values(&options, JOB_PACK, &error);
        fuzz_require(r == error.code);
        return 0;
}
