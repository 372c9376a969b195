/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/ng/generated.h"

int generate_option_file(Command *command,
                         const char *option,
                         const char *name,
                         FileGenerator generate,
                         void *userdata,
                         Error *error) {
        _cleanup_free_ char *bytes = NULL;
        size_t size = 0;

        FILE *stream = open_memstream(&bytes, &size);
        if (!stream)
                return error_oom(error);

        int r = generate(stream, userdata, error);
        bool failed = ferror(stream);
        if ((fclose(stream) != 0 || failed) && r >= 0)
                r = error_oom(error);
        return r < 0 ? r : frontend_add_bytes(command, option, name, bytes, size, error);
}
