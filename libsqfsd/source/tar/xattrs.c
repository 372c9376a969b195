/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the xattrs of a tar's entry, whose list are encoded differently by different writers.
 *
 * bsdtar writes each xattr twice, as LIBARCHIVE.xattr.NAME and as SCHILY.xattr.NAME, with odd bytes of the
 * name as %XX in both. libarchive decodes the first but not the second, and returns both without saying
 * which is which. So a name is dropped as an encoded twin if its decoded form is there too. GNU tar writes
 * only the SCHILY form and encodes only '%' and '=', so just those are decoded in a name that has no twin.
 */

#include <ctype.h>
#include <string.h>

#include "base/hashmap.h"
#include "source/tar/entry.h"

typedef struct TarXattrs {
        ARRAY(Xattr) xattrs;
        Hashmap as_given; /* the hashes of the names as libarchive gave them */
        Hashmap decoded;  /* the hashes of the decoded forms of those that have a %XX */
        Arena arena;
} TarXattrs;

static void tar_xattrs_done(TarXattrs *list) {
        array_done(&list->xattrs);
        hashmap_done(&list->as_given);
        hashmap_done(&list->decoded);
        arena_done(&list->arena);
}

static uint64_t hash_name(const char *name) {
        return hash_bytes(name, strlen(name), 0);
}

/* Returns the name itself if there is nothing to decode, and NULL when memory runs out. */
static const char *decode(Arena *arena, const char *name, bool only_gnu) {
        if (!strchr(name, '%'))
                return name;

        char *decoded = arena_alloc(arena, strlen(name) + 1), *out = decoded;
        for (const char *in = name; decoded && *in; in++, out++) {
                bool is_code = *in == '%' && isxdigit((uint8_t) in[1]) && isxdigit((uint8_t) in[2]);
                unsigned long byte = is_code ? strtoul((char[]){ in[1], in[2], 0 }, NULL, 16) : 0;

                is_code = only_gnu ? byte == '%' || byte == '=' : byte != 0;
                *out = is_code ? (char) byte : *in;
                in += is_code ? 2 : 0;
        }
        return decoded && strcmp(decoded, name) == 0 ? name : decoded;
}

static int add_once(Hashmap *set, const char *name) {
        return hashmap_get(set, hash_name(name)) ? 0 : hashmap_add(set, hash_name(name), true);
}

static int drop_encoded_twins(TarXattrs *list) {
        size_t n = 0;

        for (size_t i = 0; i < list->xattrs.n; i++) {
                const char *name = list->xattrs.items[i].name, *decoded = decode(&list->arena, name, false);
                if (!decoded || add_once(&list->as_given, name) < 0 ||
                    (decoded != name && add_once(&list->decoded, decoded) < 0))
                        return -ENOMEM;
        }

        for (size_t i = 0; i < list->xattrs.n; i++) {
                Xattr xattr = list->xattrs.items[i];

                if (!hashmap_get(&list->decoded, hash_name(xattr.name))) {
                        const char *decoded = decode(&list->arena, xattr.name, false);
                        if (decoded && decoded != xattr.name &&
                            hashmap_get(&list->as_given, hash_name(decoded)))
                                continue;

                        xattr.name = decode(&list->arena, xattr.name, true);
                        if (!decoded || !xattr.name)
                                return -ENOMEM;
                }
                list->xattrs.items[n++] = xattr;
        }
        list->xattrs.n = n;
        return 0;
}

static int collect(const TarEntry *entry, TarXattrs *list) {
        bool any_encoded = false;
        const char *name;
        const void *value;
        size_t size;

        (void) entry->library->archive_entry_xattr_reset(entry->header);
        while (entry->library->archive_entry_xattr_next(entry->header, &name, &value, &size) == ARCHIVE_OK) {
                if (array_append(&list->xattrs, (Xattr){ name, value, MIN(size, UINT32_MAX) }) < 0)
                        return -ENOMEM;
                any_encoded = any_encoded || strchr(name, '%');
        }
        return any_encoded ? drop_encoded_twins(list) : 0;
}

/* A tar may also hold ACLs under pax keywords of their own. Each is added under the name of its xattr, with
 * no value, so that it gets the same warning and the same filters. */
static int collect_acls(const TarEntry *entry, TarXattrs *list) {
        static const struct {
                int type;
                const char *name;
        } kinds[] = {
                { ARCHIVE_ENTRY_ACL_TYPE_ACCESS, "system.posix_acl_access" },
                { ARCHIVE_ENTRY_ACL_TYPE_DEFAULT, "system.posix_acl_default" },
                { ARCHIVE_ENTRY_ACL_TYPE_NFS4, "system.nfs4_acl" },
        };

        for (size_t i = 0; i < ELEMENTSOF(kinds); i++) {
                bool wanted = entry->library->archive_entry_acl_count(entry->header, kinds[i].type) > 0;

                for (size_t j = 0; wanted && j < list->xattrs.n; j++)
                        wanted = strcmp(list->xattrs.items[j].name, kinds[i].name) != 0;
                if (wanted && array_append(&list->xattrs, (Xattr){ kinds[i].name }) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int tar_entry_read_xattrs(const TarEntry *entry, Inode *inode, Error *error) {
        _cleanup_(tar_xattrs_done) TarXattrs list = {};
        unsigned warned = 0;
        size_t n = 0;

        if (collect(entry, &list) < 0 || collect_acls(entry, &list) < 0)
                return error_oom(error);

        for (size_t i = 0; i < list.xattrs.n; i++) {
                Xattr xattr = list.xattrs.items[i];

                if (source_drops_xattr(entry->source, entry->top, xattr.name))
                        continue;
                if (xattr_is_storable(xattr.name)) {
                        list.xattrs.items[n++] = xattr;
                        continue;
                }

                int r = xattr_warn_unstorable(xattr.name, entry->name, &warned, entry->source->report,
                                              error);
                if (r < 0)
                        return r;
        }
        return tree_intern_xattrs(entry->source->tree, list.xattrs.items, n, &inode->xattrs, error);
}
