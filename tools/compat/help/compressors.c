/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "codec/codec.h"
#include "compat/flags.h"
#include "compat/help/compressors.h"

#define LZMA_FLAGS "-Xdict-size -Xpreset -Xe -Xextreme -Xlc -Xlp -Xpb"

static const struct {
        CodecId id;
        const char *flags, *values;
} compressors[] = {
        { CODEC_GZIP, "-Xcompression-level -Xwindow-size -Xstrategy", "levels: 1 .. 9; windows: 8 .. 15" },
        { CODEC_LZO, "-Xalgorithm -Xcompression-level", "levels: 1 .. 9, for lzo1x_999" },
        { CODEC_LZ4, "-Xhc" },
        { CODEC_XZ, "-Xbcj " LZMA_FLAGS },
        { CODEC_ZSTD, "-Xcompression-level", "levels: up to 22" },
        { CODEC_LZMA, LZMA_FLAGS },
};

bool compressor_is_available(const char *name) {
        CodecId id;

        return codec_from_name(name, &id, NULL) >= 0 && codec_is_built_in(id);
}

static void print_compressor(FILE *stream, const char *indent, const char *name, const char *usual) {
        fprintf(stream, "%s%s%s\n", indent, name, usual && strcmp(name, usual) == 0 ? " (default)" : "");
}

void compressors_print_names(FILE *stream, const char *indent, const char *usual) {
        for (size_t i = 0; i < ELEMENTSOF(compressors); i++)
                if (codec_is_built_in(compressors[i].id))
                        print_compressor(stream, indent, codec_name(compressors[i].id), usual);
}

static void print_filters(void) {
        static const char *const filters[] = { "x86",     "arm",   "armthumb", "arm64",
                                               "powerpc", "sparc", "ia64",     "riscv" };
        const char *before = "\t\tAvailable filters: ";

        for (size_t i = 0; i < ELEMENTSOF(filters); i++)
                if (codec_complete_settings(&CODEC_SETTINGS(CODEC_XZ, KIB(128)), "xz", filters[i], NULL) >=
                    0)
                        printf("%s%s", TAKE_VALUE(before, ", "), filters[i]);
        putchar('\n');
}

void compressor_print_flags(const Frontend *frontend, const char *name) {
        for (size_t i = 0; i < ELEMENTSOF(compressors); i++) {
                const char *spellings = compressors[i].flags;

                if (strcmp(codec_name(compressors[i].id), name) != 0)
                        continue;

                for (Spelling spelling; spellings_next(&spellings, &spelling);) {
                        const FrontendFlag *flag =
                                flags_find(frontend->tables, spelling.full, strlen(spelling.full));
                        if (!flag)
                                continue;

                        printf("\t  %s%s%s\n", spelling.text, flag->argument ? " " : "",
                               flag->argument ?: "");
                        if (strcmp(spelling.full, "-Xbcj") == 0)
                                print_filters();
                }
                if (compressors[i].values)
                        printf("\t\t%s\n", compressors[i].values);
        }
}

void compressors_print_flags(const Frontend *frontend, const char *usual) {
        puts("\nCompressors available and compressor specific options:");
        for (size_t i = 0; i < ELEMENTSOF(compressors); i++)
                if (codec_is_built_in(compressors[i].id)) {
                        print_compressor(stdout, "\t", codec_name(compressors[i].id), usual);
                        compressor_print_flags(frontend, codec_name(compressors[i].id));
                }
}
