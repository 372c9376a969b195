/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A UBI volume as a container: its LEBs in order, as its device node would give them. */

#include "wrapper/ubi.h"

#define UBIFS_MAGIC "\x31\x18\x10\x06"

/* Unmapped LEBs cost the file nothing, so a tiny file could have gigabytes of them. */
#define UNMAPPED_MAX MIB(64)

static uint64_t volume_outer_offset(const Container *container, uint64_t offset) {
        const UbiVolume *volume = container->state;

        for (size_t i = 0; i < volume->n_lebs; i++)
                if (volume->lebs[i]->leb == offset / volume->leb_size)
                        return volume->lebs[i]->offset + volume->ubi->data_offset +
                               offset % volume->leb_size;

        /* Only what is gzipped within the volume can seem to lie past its end. */
        return volume->lebs[0]->offset + volume->ubi->data_offset + offset;
}

static void volume_free(void *state) {
        UbiVolume *volume = state;

        ubi_unref(volume->ubi);
        free(volume);
}

static const ContainerType container_ubi = {
        .name = "ubi",
        .is_flashed = true,
        .outer_offset = volume_outer_offset,
        .capacity = ubi_capacity,
        .write = ubi_write,
        .free_state = volume_free,
};

/* `block` is NULL for a LEB that is not mapped. */
static int
append_leb(Container *container, const UbiBlock *block, uint8_t *buffer, uint64_t *budget, Error *error) {
        const UbiVolume *volume = container->state;
        size_t size =
                block && volume->is_static ? MIN(block->data_size, volume->leb_size) : volume->leb_size;
        size_t n_written = size;

        if (volume->is_static && (!block || block->crc_is_wrong))
                return error_set(error, -EBADMSG, "%s", volume->ubi->damage);

        int r = ubi_read(volume->ubi,
                         block ? block->offset + volume->ubi->data_offset : volume->ubi->span.end, buffer,
                         size, error);
        if (r < 0)
                return r;

        while (!volume->is_static && n_written > 0 && buffer[n_written - 1] == 0xff)
                n_written--;
        container->n_erased = n_written > 0 ? size - n_written : container->n_erased + size;
        return container_append(container, budget, buffer, size, error);
}

static int read_content(Container *container, uint64_t *budget, Error *error) {
        const UbiVolume *volume = container->state;
        uint32_t last = volume->lebs[volume->n_lebs - 1]->leb;

        if (((uint64_t) last + 1 - volume->n_lebs) * volume->leb_size > UNMAPPED_MAX)
                return error_set(error, -EBADMSG, "most blocks of UBI volume %" PRIu32 " are missing",
                                 volume->id);

        _cleanup_free_ uint8_t *buffer = malloc(volume->leb_size);
        if (!buffer)
                return error_oom(error);

        for (size_t i = 0, leb = 0; i < volume->n_lebs; leb++) {
                const UbiBlock *block = volume->lebs[i]->leb == leb ? volume->lebs[i++] : NULL;

                int r = append_leb(container, block, buffer, budget, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int ubi_open_volume(Ubi *ubi, uint32_t id, const ContainerProbe *probe, Container **ret, Error *error) {
        _cleanup_(container_freep) Container *container = NULL;
        const UbiVolume volume = ubi_volume(ubi, id);
        uint8_t magic[4];

        if (volume.n_lebs == 0)
                return 0;

        /* An image among the files of a UBIFS is not the device's own, and is stored in pieces. */
        int r = ubi_read(ubi, volume.lebs[0]->offset + ubi->data_offset, magic, sizeof(magic), error);
        if (r < 0 || memcmp(magic, UBIFS_MAGIC, sizeof(magic)) == 0)
                return r;

        UbiVolume *state = malloc(sizeof(*state));
        if (!state)
                return error_oom(error);
        *state = volume;
        ubi->n_references++;

        r = container_new(&container_ubi, state, probe, &container, error);
        if (r >= 0)
                r = read_content(container, probe->budget, error);
        if (r < 0)
                return r;

        container->stored = ubi->span;
        container->damage = ubi->damage[0] ? ubi->damage : NULL;
        container->dump_capacity = ubi_dump_capacity(state);
        *ret = TAKE_PTR(container);
        return 1;
}
