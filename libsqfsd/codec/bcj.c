/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "codec/bcj.h"
#include "codec/codec.h"

static const char *const filter_names[_BCJ_MAX] = {
        [BCJ_X86] = "x86",           [BCJ_POWERPC] = "powerpc", [BCJ_IA64] = "ia64",   [BCJ_ARM] = "arm",
        [BCJ_ARMTHUMB] = "armthumb", [BCJ_SPARC] = "sparc",     [BCJ_ARM64] = "arm64", [BCJ_RISCV] = "riscv",
};

const char *bcj_name(Bcj filter) {
        assert(filter < _BCJ_MAX);
        return filter_names[filter];
}

static Bcj find_filter(const char *name, size_t length) {
        for (Bcj filter = 0; filter < _BCJ_MAX; filter++)
                if (strlen(filter_names[filter]) == length &&
                    memcmp(name, filter_names[filter], length) == 0)
                        return filter;
        return BCJ_NONE;
}

int codec_parse_bcj(const char *names, uint32_t *ret, Error *error) {
        uint32_t chosen = 0;

        do {
                size_t length = strcspn(names, ",");
                Bcj filter = find_filter(names, length);

                if (filter == BCJ_NONE)
                        return error_set(
                                error, -EINVAL,
                                "unknown BCJ filter '%.*s'; choose from x86, arm, armthumb, arm64, powerpc, sparc, ia64 and riscv",
                                (int) length, names);
                chosen |= BCJ_BIT(filter);
                names += length;
        } while (*names++ == ',');

        *ret = chosen;
        return 0;
}
