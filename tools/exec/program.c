/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "exec/program.h"

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset) {
        return offset <= INT64_MAX && pread(fd, bytes, size, offset) == (ssize_t) size;
}

static bool read_header(int fd, ElfW(Ehdr) * ret) {
        return read_at(fd, ret, sizeof(*ret), 0) && memcmp(ret->e_ident, ELFMAG, SELFMAG) == 0;
}

/* The loader ignores LD_PRELOAD for these. */
static bool gains_privileges(const char *path) {
        struct stat status;

        return stat(path, &status) == 0 &&
               ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
                (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0));
}

static bool is_for_other_processor(const ElfW(Ehdr) * header, const char *library) {
        _cleanup_close_ int fd = open(library, O_RDONLY | O_CLOEXEC);
        ElfW(Ehdr) ours;

        return read_header(fd, &ours) && (memcmp(header->e_ident, ours.e_ident, EI_VERSION) != 0 ||
                                          header->e_machine != ours.e_machine);
}

/* Go's linker leaves a note under its name. */
static bool has_go_note(int fd, const ElfW(Ehdr) * header) {
        ElfW(Shdr) section;
        struct {
                ElfW(Nhdr) header;
                char name[4];
        } note;

        for (size_t i = 0; i < header->e_shnum; i++)
                if (read_at(fd, &section, sizeof(section), header->e_shoff + i * sizeof(section)) &&
                    section.sh_type == SHT_NOTE && read_at(fd, &note, sizeof(note), section.sh_offset) &&
                    memcmp(note.name, "Go\0", sizeof(note.name)) == 0)
                        return true;
        return false;
}

static bool read_loader(int fd, const ElfW(Ehdr) * header, char *ret, size_t room) {
        ElfW(Phdr) segment;

        for (size_t i = 0; i < header->e_phnum; i++)
                if (read_at(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)) &&
                    segment.p_type == PT_INTERP)
                        return read_at(fd, ret, MIN(segment.p_filesz, room - 1), segment.p_offset);
        return false;
}

static bool is_glibc_loader(const char *path) {
        const char *name = basename(path);

        return strncmp(name, "ld-linux", strlen("ld-linux")) == 0 ||
               strncmp(name, "ld64.so.", strlen("ld64.so.")) == 0 || strcmp(name, "ld.so.1") == 0;
}

const char *program_obstacle(const char *path, const char *library) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        char loader[256] = {};
        ElfW(Ehdr) header;

        if (gains_privileges(path))
                return "is setuid, setgid or has capabilities";
        if (!read_header(fd, &header))
                return NULL;
        if (is_for_other_processor(&header, library))
                return "is built for another processor";
        if (has_go_note(fd, &header))
                return "is written in Go, which makes its own system calls";
        if (!read_loader(fd, &header, loader, sizeof(loader)))
                return is_glibc_loader(path) ? NULL : "is linked statically";
        return is_glibc_loader(loader) ? NULL : "uses another C library than glibc";
}
