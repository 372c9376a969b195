/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An object's read-only segments hold its code, its constants and its build id. They are hashed in memory,
 * so the result stays true of a daemon that runs on while its files are replaced.
 *
 * The writable segments have been relocated by now, so their first values are read from the library's file.
 * That matters only for a library without a build id. This program is always linked with one. */

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/hashmap.h"
#include "encode/code-hash.h"

typedef struct CodeHasher {
        Buffer names;                 /* of all loaded objects, each with its NUL */
        ARRAY(uintptr_t) definitions; /* the addresses of the functions */
        uint64_t hash;
} CodeHasher;

static void code_hasher_done(CodeHasher *hasher) {
        array_done(&hasher->names);
        array_done(&hasher->definitions);
}

/* The loader holds a lock during this call, under which dlopen() could deadlock. So it only takes notes. */
static int note_name(struct dl_phdr_info *object, _unused_ size_t size, void *userdata) {
        CodeHasher *hasher = userdata;

        return buffer_append(&hasher->names, object->dlpi_name, strlen(object->dlpi_name) + 1);
}

static int note_definitions(CodeHasher *hasher, const char *name, const char *const *functions) {
        int r = 0;

        /* An object that has been unloaded since is none of the codecs' libraries, which are linked. */
        errno = 0;
        void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
        if (!handle)
                return errno == ENOMEM ? -ENOMEM : 0;

        for (; *functions && r >= 0; functions++) {
                void *address = dlsym(handle, *functions);
                if (address)
                        r = array_append(&hasher->definitions, (uintptr_t) address);
        }
        (void) dlclose(handle);
        return r;
}

static bool holds_definition(const CodeHasher *hasher, const struct dl_phdr_info *object) {
        for (size_t i = 0; i < object->dlpi_phnum; i++) {
                const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

                for (size_t j = 0; j < hasher->definitions.n && segment->p_type == PT_LOAD; j++)
                        if (hasher->definitions.items[j] - object->dlpi_addr - segment->p_vaddr <
                            segment->p_memsz)
                                return true;
        }
        return false;
}

/* A file that is gone or cut short gives a hash of its own, which costs no more than misses. */
static uint64_t hash_stored_segment(const char *path, const ElfW(Phdr) * segment, uint64_t hash) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        uint8_t bytes[4096];

        for (size_t done = 0; fd >= 0 && done < segment->p_filesz;) {
                ssize_t n = pread(fd, bytes, MIN(sizeof(bytes), segment->p_filesz - done),
                                  segment->p_offset + done);
                if (n <= 0)
                        break;

                hash = hash_bytes(bytes, n, hash);
                done += n;
        }
        return hash;
}

static int hash_object(struct dl_phdr_info *object, _unused_ size_t size, void *userdata) {
        CodeHasher *hasher = userdata;
        bool is_program = object->dlpi_name[0] == '\0';

        if (!is_program && !holds_definition(hasher, object))
                return 0;

        for (size_t i = 0; i < object->dlpi_phnum; i++) {
                const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

                if (segment->p_type != PT_LOAD)
                        continue;
                if ((segment->p_flags & (PF_R | PF_W)) == PF_R)
                        hasher->hash = hash_bytes((const void *) (object->dlpi_addr + segment->p_vaddr),
                                                  segment->p_filesz, hasher->hash);
                else if (!is_program)
                        hasher->hash = hash_stored_segment(object->dlpi_name, segment, hasher->hash);
        }
        return 0;
}

int code_hash(const char *const *functions, uint64_t *ret) {
        _cleanup_(code_hasher_done) CodeHasher hasher = {};

        int r = dl_iterate_phdr(note_name, &hasher);
        for (size_t at = 0; r >= 0 && at < hasher.names.n;) {
                const char *name = (const char *) hasher.names.items + at;

                r = note_definitions(&hasher, name, functions);
                at += strlen(name) + 1;
        }
        if (r < 0)
                return r;

        (void) dl_iterate_phdr(hash_object, &hasher);
        *ret = hasher.hash;
        return 0;
}
