/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* libarchive, loaded on first use. Call it through the table: library.archive_read_new(). */

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "base/library.h"

#define LIBARCHIVE_FUNCTIONS(X)                 \
        X(archive_entry_acl_count)              \
        X(archive_entry_gid)                    \
        X(archive_entry_gname)                  \
        X(archive_entry_hardlink)               \
        X(archive_entry_mode)                   \
        X(archive_entry_mtime)                  \
        X(archive_entry_pathname)               \
        X(archive_entry_rdevmajor)              \
        X(archive_entry_rdevminor)              \
        X(archive_entry_size)                   \
        X(archive_entry_sparse_count)           \
        X(archive_entry_symlink)                \
        X(archive_entry_uid)                    \
        X(archive_entry_uname)                  \
        X(archive_entry_xattr_next)             \
        X(archive_entry_xattr_reset)            \
        X(archive_errno)                        \
        X(archive_error_string)                 \
        X(archive_filter_bytes)                 \
        X(archive_filter_count)                 \
        X(archive_read_data_block)              \
        X(archive_read_free)                    \
        X(archive_read_header_position)         \
        X(archive_read_new)                     \
        X(archive_read_next_header)             \
        X(archive_read_open2)                   \
        X(archive_read_set_options)             \
        X(archive_read_support_filter_bzip2)    \
        X(archive_read_support_filter_compress) \
        X(archive_read_support_filter_lz4)      \
        X(archive_read_support_filter_lzip)     \
        X(archive_read_support_filter_lzma)     \
        X(archive_read_support_filter_xz)       \
        X(archive_read_support_filter_zstd)     \
        X(archive_read_support_format_raw)      \
        X(archive_read_support_format_tar)

typedef struct Libarchive {
        LIBARCHIVE_FUNCTIONS(LIBRARY_MEMBER)
} Libarchive;

static inline int libarchive_load(Libarchive *ret, Error *error) {
        return library_load(SONAME_LIBARCHIVE, LIBRARY_NAMES(LIBARCHIVE_FUNCTIONS), ret, error);
}

static inline void restore_localep(const locale_t *previous) {
        freelocale(uselocale(*previous));
}

/* Switches this thread to the C locale until the end of the scope, for calls that read a header. In a UTF-8
 * locale libarchive would normalise pax names, and names must stay bytes. The C locale is built in, so
 * making it costs nothing and cannot fail. */
#define C_LOCALE_SCOPE()                    \
        _unused_ _cleanup_(restore_localep) \
        locale_t previous_locale_ = uselocale(newlocale(LC_ALL_MASK, "C", NULL))
