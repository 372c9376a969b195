/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* An AppImage is an ELF runtime that looks for the image right after its own section headers. Two of its
 * sections are blank until someone stores a signature or a digest of the whole file in them. */

#include <elf.h>

#include "wrapper/layer.h"

#define SECTIONS_MAX 256

typedef struct ElfRuntime {
        const WrapperFile *file;
        uint64_t start, end;
        bool is_64_bit, big_endian;
        uint64_t sections; /* where the section headers start */
} ElfRuntime;

static uint64_t elf_number(const ElfRuntime *elf, const uint8_t *bytes, size_t size) {
        uint64_t value = 0;

        for (size_t i = 0; i < size; i++)
                value = value << 8 | bytes[elf->big_endian ? i : size - 1 - i];
        return value;
}

#define FIELD_OF(elf, bytes, type, member) \
        elf_number(elf, (bytes) + offsetof(type, member), sizeof(((type *) NULL)->member))
#define ELF_FIELD(elf, bytes, type, member)                            \
        ((elf)->is_64_bit ? FIELD_OF(elf, bytes, Elf64_##type, member) \
                          : FIELD_OF(elf, bytes, Elf32_##type, member))

static size_t section_header_size(const ElfRuntime *elf) {
        return elf->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

/* A section that reaches past the end of the runtime is given as empty. */
static int read_section(const ElfRuntime *elf, unsigned index, uint32_t *ret_name, Span *ret, Error *error) {
        uint8_t header[sizeof(Elf64_Shdr)] = {};
        Span table = { elf->sections + index * section_header_size(elf), elf->end };

        int r = file_peek(elf->file, table, header, section_header_size(elf), error);
        uint64_t offset = ELF_FIELD(elf, header, Shdr, sh_offset),
                 size = ELF_FIELD(elf, header, Shdr, sh_size);
        uint64_t room = elf->end - elf->start;

        *ret_name = ELF_FIELD(elf, header, Shdr, sh_name);
        *ret = offset <= room && size <= room - offset
                       ? (Span){ elf->start + offset, elf->start + offset + size }
                       : (Span){};
        return r;
}

static int is_signed(const ElfRuntime *elf, unsigned n_sections, unsigned names_index, Error *error) {
        Span names, content;
        uint32_t name_offset;

        int r = read_section(elf, names_index, &name_offset, &names, error);
        for (unsigned i = 0; r >= 0 && i < MIN(n_sections, SECTIONS_MAX); i++) {
                char name[sizeof(".sha256_sig")] = {};
                uint8_t first[4] = {};

                r = read_section(elf, i, &name_offset, &content, error);
                if (r >= 0)
                        r = file_peek(elf->file, (Span){ names.start + name_offset, names.end }, name,
                                      sizeof(name), error);
                if (r > 0 && (memcmp(name, ".sha256_sig", sizeof(name)) == 0 ||
                              memcmp(name, ".digest_md5", sizeof(name)) == 0))
                        r = file_peek(elf->file, content, first, sizeof(first), error);
                if (r > 0 && peek_le32(first) != 0)
                        return 1;
        }
        return MIN(r, 0);
}

static int appimage_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        Span runtime = { probe->region.start, probe->image.start };
        uint8_t header[sizeof(Elf64_Ehdr)];

        int r = file_peek(probe->file, runtime, header, sizeof(header), error);
        if (r <= 0 || memcmp(header, ELFMAG, SELFMAG) != 0)
                return MIN(r, 0);

        ElfRuntime elf = { probe->file, runtime.start, runtime.end, header[EI_CLASS] == ELFCLASS64,
                           header[EI_DATA] == ELFDATA2MSB };
        unsigned n_sections = ELF_FIELD(&elf, header, Ehdr, e_shnum);
        elf.sections = runtime.start + MIN(ELF_FIELD(&elf, header, Ehdr, e_shoff), span_size(runtime));

        /* Some AppImages have their magic cleared, because emulators refuse to run a file that has it. Those
         * are known by their section headers, which end just where the image starts. */
        if (memcmp(header + EI_ABIVERSION, "AI\2", 3) != 0 &&
            (n_sections == 0 || elf.sections + n_sections * section_header_size(&elf) != runtime.end))
                return 0;

        r = is_signed(&elf, n_sections, ELF_FIELD(&elf, header, Ehdr, e_shstrndx), error);
        layer->span = runtime;
        layer->not_flashed = true;
        if (r > 0)
                layer->signature = (LayerSignature){ "the signature or digest in its AppImage runtime",
                                                     "sign it again with appimagetool" };
        return r < 0 ? r : 1;
}

const LayerType layer_appimage = { .name = "appimage", .detect = appimage_detect };
