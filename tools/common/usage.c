/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/usage.h"
#include "codec/codec.h"
#include "format/format.h"

static int check_codec(const Options *options, const char *name, Error *error) {
        CodecSettings codec = CODEC_SETTINGS(CODEC_NONE, BLOCK_SIZE_DEFAULT);
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

        if (options->level != OPTION_UNSET)
                codec.level = options->level;

        int r = codec_complete_settings(&codec, name, options->bcj, &cause);

        /* A codec that this build lacks is not wrong usage, and the daemon may have it. */
        return r == -EINVAL ? error_move(error, &cause) : 0;
}

int usage_check_job(Command *command, JobKind kind, const char *compressor, Error *error) {
        const Options *options = &command->options;

        if (command_flag(command, "no-wait") && command_flag(command, "private"))
                return command_misuse(command, error,
                                      "--no-wait needs a shared daemon, and so cannot go with --private");

        compressor = options->compressor ?: compressor;
        int r = options_check_values(options, kind, error);
        if (r >= 0 && compressor)
                r = check_codec(options, compressor, error);

        command->wrong_usage = r == -EINVAL;
        return r;
}
