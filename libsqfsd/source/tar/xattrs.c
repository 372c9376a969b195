/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A tar may hold each xattr twice. libarchive decodes the %XX in a LIBARCHIVE.xattr name, but not in its
 * SCHILY.xattr twin, and does not say which is which. GNU tar writes only the latter, and encodes only '%'
 * and '='. */

#include <ctype.h>
#include <string.h>

#include "base/hashmap.h"
#include "source/tar/entry.h"

typedef struct Names {
        ARRAY(Xattr) xattrs;
        Hashmap spelled, decoded; /* the names' hashes, and those of what the encoded ones stand for */
        Arena arena;
} Names;

static void names_done(Names *names) {
        array_done(&names->xattrs);
        hashmap_done(&names->spelled);
        hashmap_done(&names->decoded);
        arena_done(&names->arena);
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

static int drop_encoded_twins(Names *names) {
        size_t n = 0;

        for (size_t i = 0; i < names->xattrs.n; i++) {
                const char *name = names->xattrs.items[i].name,
                           *decoded = decode(&names->arena, name, false);
                if (!decoded || add_once(&names->spelled, name) < 0 ||
                    (decoded != name && add_once(&names->decoded, decoded) < 0))
                        return -ENOMEM;
        }

        for (size_t i = 0; i < names->xattrs.n; i++) {
                Xattr xattr = names->xattrs.items[i];

                if (!hashmap_get(&names->decoded, hash_name(xattr.name))) {
                        const char *decoded = decode(&names->arena, xattr.name, false);
                        if (decoded && decoded != xattr.name &&
                            hashmap_get(&names->spelled, hash_name(decoded)))
                                continue;

                        xattr.name = decode(&names->arena, xattr.name, true);
                        if (!decoded || !xattr.name)
                                return -ENOMEM;
                }
                names->xattrs.items[n++] = xattr;
        }
        names->xattrs.n = n;
        return 0;
}

static int collect(const TarEntry *entry, Names *names) {
        bool any_encoded = false;
        const char *name;
        const void *value;
        size_t size;

        (void) entry->library->archive_entry_xattr_reset(entry->header);
        while (entry->library->archive_entry_xattr_next(entry->header, &name, &value, &size) == ARCHIVE_OK) {
                if (array_append(&names->xattrs, (Xattr){ name, value, MIN(size, UINT32_MAX) }) < 0)
                        return -ENOMEM;
                any_encoded = any_encoded || strchr(name, '%');
        }
        return any_encoded ? drop_encoded_twins(names) : 0;
}

/* ACLs have keywords of their own, which a tar may carry beside their xattrs. */
static int collect_acls(const TarEntry *entry, Names *names) {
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

                for (size_t j = 0; wanted && j < names->xattrs.n; j++)
                        wanted = strcmp(names->xattrs.items[j].name, kinds[i].name) != 0;
                if (wanted && array_append(&names->xattrs, (Xattr){ kinds[i].name }) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int tar_entry_read_xattrs(const TarEntry *entry, Inode *inode, Error *error) {
        _cleanup_(names_done) Names names = {};
        unsigned warned = 0;
        size_t n = 0;

        if (collect(entry, &names) < 0 || collect_acls(entry, &names) < 0)
                return error_oom(error);

        for (size_t i = 0; i < names.xattrs.n; i++) {
                Xattr xattr = names.xattrs.items[i];

                if (source_drops_xattr(entry->source, entry->top, xattr.name))
                        continue;
                if (xattr_is_storable(xattr.name)) {
                        names.xattrs.items[n++] = xattr;
                        continue;
                }

                int r = xattr_warn_unstorable(xattr.name, entry->name, &warned, entry->source->report,
                                              error);
                if (r < 0)
                        return r;
        }
        return tree_intern_xattrs(entry->source->tree, names.xattrs.items, n, &inode->xattrs, error);
}
