/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sector 0 has an MBR whose one partition claims the whole disk. Sector 1 has the header, and the entries
 * follow. The disk ends with the entries again, and then a second header. */

#include "seal/gpt.h"
#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/crc32.h"

#define SIGNATURE "EFI PART"
#define HEADER_SIZE 92
#define ENTRY_SIZE 128
#define TABLE_SIZE (GPT_ENTRIES * ENTRY_SIZE)
#define TABLE_SIZE_MAX MIB(1)
#define SECTOR_MIN 512
#define SECTOR_MAX 4096
#define LBA_MAX (UINT64_C(1) << 48)

#define MBR_ENTRIES 446
#define MBR_ENTRY_SIZE 16
#define MBR_ENTRY_TYPE 4
#define MBR_ENTRY_FIRST 8
#define MBR_ENTRY_COUNT 12
#define MBR_MAGIC 510
#define MBR_TYPE_GPT 0xee

enum {
        HEADER_REVISION = 8,
        HEADER_OWN_SIZE = 12,
        HEADER_CRC = 16,
        HEADER_OWN_LBA = 24,
        HEADER_OTHER_LBA = 32,
        HEADER_FIRST_USABLE = 40,
        HEADER_LAST_USABLE = 48,
        HEADER_UUID = 56,
        HEADER_TABLE_LBA = 72,
        HEADER_N_ENTRIES = 80,
        HEADER_ENTRY_SIZE = 84,
        HEADER_TABLE_CRC = 88,
};

enum {
        ENTRY_TYPE = 0,
        ENTRY_UUID = 16,
        ENTRY_FIRST = 32,
        ENTRY_LAST = 40,
        ENTRY_ATTRIBUTES = 48,
        ENTRY_NAME = 56,
};

/* On disk the first three fields are little-endian. This converts in either direction. */
static Uuid swapped(const uint8_t *bytes) {
        static const uint8_t order[sizeof(Uuid)] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
        Uuid uuid;

        for (size_t i = 0; i < sizeof(Uuid); i++)
                uuid.bytes[i] = bytes[order[i]];
        return uuid;
}

static void poke_uuid(uint8_t *bytes, Uuid uuid) {
        memcpy(bytes, swapped(uuid.bytes).bytes, sizeof(Uuid));
}

static uint32_t header_crc(const uint8_t *header) {
        uint32_t size = CLAMP(peek_le32(header + HEADER_OWN_SIZE), HEADER_SIZE, SECTOR_MIN);
        uint32_t crc = crc32_add(crc32_add(0, header, HEADER_CRC), (uint8_t[4]){}, 4);

        return crc32_add(crc, header + HEADER_CRC + 4, size - HEADER_CRC - 4);
}

static void add_entry(Gpt *gpt, const uint8_t *entry) {
        uint64_t first = peek_le64(entry + ENTRY_FIRST), last = peek_le64(entry + ENTRY_LAST);

        if (bytes_all_equal(entry + ENTRY_TYPE, sizeof(Uuid), 0))
                return;
        if (first > last || last >= LBA_MAX || gpt->n == GPT_ENTRIES) {
                gpt->damage = "its partition table has an entry that makes no sense, or more than 128";
                return;
        }

        GptPartition *partition = &gpt->partitions[gpt->n++];
        *partition = (GptPartition){
                .type = swapped(entry + ENTRY_TYPE),
                .uuid = swapped(entry + ENTRY_UUID),
                .start = first * gpt->sector_size,
                .size = (last - first + 1) * gpt->sector_size,
                .attributes = peek_le64(entry + ENTRY_ATTRIBUTES),
        };
        memcpy(partition->name, entry + ENTRY_NAME, GPT_NAME_SIZE);
}

static bool lies_within(const FilePart *disk, const Gpt *gpt, uint64_t lba, uint64_t size) {
        return lba < LBA_MAX && lba * gpt->sector_size + size <= disk->size;
}

static bool is_header(const uint8_t *sector) {
        return memcmp(sector, SIGNATURE, strlen(SIGNATURE)) == 0;
}

/* Without this entry Linux does not look for the table. */
static bool is_protective_mbr(const uint8_t *sector) {
        for (const uint8_t *entry = sector + MBR_ENTRIES; entry < sector + MBR_MAGIC;
             entry += MBR_ENTRY_SIZE)
                if (entry[MBR_ENTRY_TYPE] == MBR_TYPE_GPT && peek_le32(entry + MBR_ENTRY_FIRST) == 1)
                        return peek_le16(sector + MBR_MAGIC) == 0xaa55;
        return false;
}

/* Returns 1 if the header and its entries are sound. The entries are taken if they are, or are the first. */
static int read_copy(const FilePart *disk, const uint8_t *header, Gpt *gpt, Error *error) {
        uint64_t entry_size = peek_le32(header + HEADER_ENTRY_SIZE),
                 lba = peek_le64(header + HEADER_TABLE_LBA);
        uint64_t size = entry_size * peek_le32(header + HEADER_N_ENTRIES);

        if (entry_size < ENTRY_SIZE || size == 0 || size > TABLE_SIZE_MAX ||
            !lies_within(disk, gpt, lba, size))
                return 0;

        _cleanup_free_ uint8_t *table = malloc(size);
        int r = table ? file_part_read(disk, lba * gpt->sector_size, table, size, error) : error_oom(error);
        if (r < 0)
                return r;

        bool is_sound = header_crc(header) == peek_le32(header + HEADER_CRC) &&
                        crc32_add(0, table, size) == peek_le32(header + HEADER_TABLE_CRC);
        if (gpt->is_usable || (!is_sound && gpt->n > 0))
                return is_sound;

        gpt->n = 0;
        gpt->is_usable = is_sound;
        for (size_t offset = 0; offset < size; offset += entry_size)
                add_entry(gpt, table + offset);
        return is_sound;
}

static int read_header_at(const FilePart *disk, uint64_t lba, Gpt *gpt, Error *error) {
        uint8_t header[SECTOR_MIN];

        if (!lies_within(disk, gpt, lba, sizeof(header)))
                return 0;

        int r = file_part_read(disk, lba * gpt->sector_size, header, sizeof(header), error);
        return r < 0 || !is_header(header) ? r : read_copy(disk, header, gpt, error);
}

int gpt_read(const FilePart *disk, Gpt *ret, Error *error) {
        uint8_t head[SECTOR_MAX + SECTOR_MIN];

        if (disk->size < sizeof(head))
                return 0;

        int r = file_part_read(disk, 0, head, sizeof(head), error);
        if (r < 0)
                return r;

        uint32_t sector_size =
                !is_header(head + SECTOR_MIN) && is_header(head + SECTOR_MAX) ? SECTOR_MAX : SECTOR_MIN;
        const uint8_t *header = head + sector_size;
        if (!is_header(header) && !is_protective_mbr(head))
                return 0;

        *ret = (Gpt){ sector_size, swapped(header + HEADER_UUID) };
        int first = read_header_at(disk, 1, ret, error);
        if (first < 0)
                return first;

        r = read_header_at(disk, first ? peek_le64(header + HEADER_OTHER_LBA) : disk->size / sector_size - 1,
                           ret, error);
        if (!first || !is_protective_mbr(head))
                ret->damage = "its partition table is damaged";
        else if (r == 0)
                ret->damage = "the backup of its partition table is damaged or cut off";
        return r < 0 ? r : 1;
}

void gpt_set_name(GptPartition *partition, const char *name) {
        memset(partition->name, 0, GPT_NAME_SIZE);
        for (size_t i = 0; name[i] && i < GPT_NAME_SIZE / 2; i++)
                partition->name[2 * i] = name[i];
}

static void encode_table(const Gpt *gpt, uint8_t *entry) {
        for (const GptPartition *partition = gpt->partitions; partition < gpt->partitions + gpt->n;
             partition++, entry += ENTRY_SIZE) {
                poke_uuid(entry + ENTRY_TYPE, partition->type);
                poke_uuid(entry + ENTRY_UUID, partition->uuid);
                poke_le64(entry + ENTRY_FIRST, partition->start / gpt->sector_size);
                poke_le64(entry + ENTRY_LAST, (partition->start + partition->size) / gpt->sector_size - 1);
                poke_le64(entry + ENTRY_ATTRIBUTES, partition->attributes);
                memcpy(entry + ENTRY_NAME, partition->name, GPT_NAME_SIZE);
        }
}

/* Writes the entries too. */
static void encode_copy(const Gpt *gpt, uint64_t last_lba, bool is_first, uint8_t *header) {
        uint64_t table_sectors = TABLE_SIZE / gpt->sector_size;
        uint8_t *table = is_first ? header + gpt->sector_size : header - TABLE_SIZE;

        encode_table(gpt, table);
        memcpy(header, SIGNATURE, sizeof(SIGNATURE) - 1);
        poke_le32(header + HEADER_REVISION, 0x10000);
        poke_le32(header + HEADER_OWN_SIZE, HEADER_SIZE);
        poke_le64(header + HEADER_OWN_LBA, is_first ? 1 : last_lba);
        poke_le64(header + HEADER_OTHER_LBA, is_first ? last_lba : 1);
        poke_le64(header + HEADER_FIRST_USABLE, GPT_FIRST_PARTITION / gpt->sector_size);
        poke_le64(header + HEADER_LAST_USABLE, last_lba - table_sectors - 1);
        poke_uuid(header + HEADER_UUID, gpt->uuid);
        poke_le64(header + HEADER_TABLE_LBA, is_first ? 2 : last_lba - table_sectors);
        poke_le32(header + HEADER_N_ENTRIES, GPT_ENTRIES);
        poke_le32(header + HEADER_ENTRY_SIZE, ENTRY_SIZE);
        poke_le32(header + HEADER_TABLE_CRC, crc32_add(0, table, TABLE_SIZE));
        poke_le32(header + HEADER_CRC, header_crc(header));
}

static void encode_mbr(uint64_t last_lba, uint8_t *sector) {
        /* The status, a start as cylinder, head and sector, the type for GPT, and an end in the same form.
         */
        static const uint8_t entry[] = { 0, 0, 2, 0, MBR_TYPE_GPT, 0xff, 0xff, 0xff };

        memcpy(sector + MBR_ENTRIES, entry, sizeof(entry));
        poke_le32(sector + MBR_ENTRIES + MBR_ENTRY_FIRST, 1);
        poke_le32(sector + MBR_ENTRIES + MBR_ENTRY_COUNT, MIN(last_lba, UINT32_MAX));
        sector[MBR_MAGIC] = 0x55;
        sector[MBR_MAGIC + 1] = 0xaa;
}

void gpt_encode(const Gpt *gpt,
                uint64_t disk_size,
                uint8_t head[GPT_AREA_SIZE],
                uint8_t tail[GPT_AREA_SIZE]) {
        uint64_t last_lba = disk_size / gpt->sector_size - 1;

        memset(head, 0, GPT_AREA_SIZE);
        memset(tail, 0, GPT_AREA_SIZE);
        encode_mbr(last_lba, head);
        encode_copy(gpt, last_lba, true, head + gpt->sector_size);
        encode_copy(gpt, last_lba, false, tail + GPT_AREA_SIZE - gpt->sector_size);
}
