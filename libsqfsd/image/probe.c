/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/descriptors.h"
#include "image/internal.h"
#include "image/probe.h"

/* Where the superblock of every version has the version number. */
#define VERSION_OFFSET 28
#define OLD_BLOCK_SIZE_MIN 512

bool image_has_magic(const uint8_t bytes[4]) {
        static const char magics[][4] = { "hsqs", "sqsh", "shsq", "qshs", "hsqt", "tqsh", "zlqs", "sqlz" };

        for (size_t i = 0; i < ELEMENTSOF(magics); i++)
                if (memcmp(bytes, magics[i], 4) == 0)
                        return true;
        return false;
}

static int read_dialect(const uint8_t *bytes, Dialect *ret, Error *error) {
        /* Vendors use each magic with either byte order, but a version's high byte is always zero. */
        bool big_endian = bytes[VERSION_OFFSET] == 0;

        *ret = (Dialect){
                .major = decode_number(big_endian, bytes + VERSION_OFFSET, 2),
                .minor = decode_number(big_endian, bytes + VERSION_OFFSET + 2, 2),
                .big_endian = big_endian,
                .vendor_magic = memcmp(bytes, big_endian ? "sqsh" : "hsqs", 4) != 0,
        };
        memcpy(ret->magic, bytes, 4);

        if (ret->major == 1)
                return error_set(error, -EOPNOTSUPP,
                                 "this is an older SquashFS, version 1.%u; only versions 2 to 4 can be read",
                                 ret->minor);
        if (ret->major < 2 || ret->major > 4 || (ret->major == 4 && ret->minor != 0))
                return error_set(error, -EOPNOTSUPP,
                                 "the superblock is damaged, or of an unknown SquashFS version (%u.%u)",
                                 ret->major, ret->minor);
        return 0;
}

static bool table_is_inside(const Superblock *super, uint64_t position) {
        return position >= super->directory_table && position <= super->bytes_used;
}

static const char *find_fault(const ImageHeader *header) {
        const Superblock *super = &header->super;
        uint32_t smallest = header->dialect.major == 4 ? BLOCK_SIZE_MIN : OLD_BLOCK_SIZE_MIN;

        if (super->block_size < smallest || super->block_size > BLOCK_SIZE_MAX)
                return "the block size is out of range";
        if (header->block_log >= 32 || super->block_size != UINT32_C(1) << header->block_log)
                return "the block size does not match its logarithm";
        if (super->codec_id == CODEC_NONE || super->codec_id > CODEC_ZSTD)
                return "it names an unknown compressor";
        if (super->n_inodes == 0)
                return "it counts no inodes";
        if (super->n_ids == 0)
                return "it counts no user or group ids";
        if (super->bytes_used > INT64_MAX)
                return "the image's size is negative";
        if (super->inode_table < header->size || super->inode_table >= super->directory_table)
                return "the inode table is out of place";
        if (super->directory_table > super->bytes_used)
                return "the directory table lies outside the image";
        if (!table_is_inside(super, super->id_table))
                return "the id table is out of place";
        if (super->n_fragments > 0 && !table_is_inside(super, super->fragment_table))
                return "the fragment table is out of place";
        if (super->export_table != NO_TABLE && !table_is_inside(super, super->export_table))
                return "the export table is out of place";
        if (super->xattr_table != NO_TABLE && !table_is_inside(super, super->xattr_table))
                return "the xattr table is out of place";
        if (super->root_inode >> 16 >= super->directory_table - super->inode_table ||
            (super->root_inode & 0xffff) >= METADATA_SIZE)
                return "the root inode lies outside the inode table";
        return NULL;
}

static int superblock_cut_short(size_t size, Error *error) {
        return error_set(error, -ENODATA,
                         "the image is cut short: it ends inside its superblock, after %zu bytes", size);
}

int image_probe_bytes(const void *bytes, size_t size, ImageHeader *ret, Error *error) {
        ImageHeader header;
        Dialect dialect;
        int r;

        if (size < 4 || !image_has_magic(bytes))
                return error_set(error, -EMEDIUMTYPE, "not a SquashFS image");
        if (size < VERSION_OFFSET + 4)
                return superblock_cut_short(size, error);

        r = read_dialect(bytes, &dialect, error);
        if (r < 0)
                return r;
        if (size < record_sizes(&dialect)->superblock)
                return superblock_cut_short(size, error);

        decode_header(&dialect, bytes, &header);

        const char *fault = find_fault(&header);
        if (fault)
                return error_damaged(error, "the superblock is damaged: %s", fault);

        *ret = header;
        return 0;
}

const char *image_guess_other_format(const void *bytes, size_t size) {
#define SIGNATURE(offset, text, name) \
        { offset, sizeof(text) - 1, text, name }
        static const struct {
                size_t offset, size;
                const char *text, *name;
        } signatures[] = {
                SIGNATURE(257, "ustar", "a tar archive"),
                SIGNATURE(1024, "\xe2\xe1\xf5\xe0", "an EROFS image"),
                SIGNATURE(0, "\x45\x3d\xcd\x28", "a cramfs image"),
                SIGNATURE(0, "\x28\xcd\x3d\x45", "a cramfs image"),
                SIGNATURE(0, "-rom1fs-", "a romfs image"),
                SIGNATURE(0, "UBI#", "a UBI image"),
                SIGNATURE(0, "\x31\x18\x10\x06", "a UBIFS image"),
                SIGNATURE(0, "XFSB", "an XFS file system"),
                SIGNATURE(0, "LUKS\xba\xbe", "an encrypted LUKS volume"),
                SIGNATURE(0, "07070", "a cpio archive"),
                SIGNATURE(0, "!<arch>\n", "an ar archive or a Debian package"),
                SIGNATURE(0, "PK\x03\x04", "a zip archive"),
                SIGNATURE(0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
                SIGNATURE(0, "\x1f\x8b\x08", "gzip-compressed data"),
                SIGNATURE(0, "\xfd\x37zXZ", "xz-compressed data"),
                SIGNATURE(0, "\x28\xb5\x2f\xfd", "zstd-compressed data"),
                SIGNATURE(0, "\x04\x22\x4d\x18", "lz4-compressed data"),
                SIGNATURE(0, "BZh", "bzip2-compressed data"),
                SIGNATURE(0, "\177ELF", "an ELF program"),
                SIGNATURE(0, "<!DOCTYPE", "a web page"),
                SIGNATURE(0, "<!doctype", "a web page"),
                SIGNATURE(0, "<html", "a web page"),
                SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer"),
                SIGNATURE(512, "EFI PART", "a disk image with a partition table"),
                SIGNATURE(0, "\x85\x19", "a JFFS2 image"),
                SIGNATURE(0, "\x19\x85", "a JFFS2 image"),
                SIGNATURE(1080, "\x53\xef", "an ext2, ext3 or ext4 file system"),
        };
#undef SIGNATURE

        for (size_t i = 0; i < ELEMENTSOF(signatures); i++)
                if (size >= signatures[i].offset + signatures[i].size &&
                    memcmp((const char *) bytes + signatures[i].offset, signatures[i].text,
                           signatures[i].size) == 0)
                        return signatures[i].name;
        return NULL;
}

int image_file_size(int fd, uint64_t *ret, Error *error) {
        struct stat status;

        if (fstat(fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot inspect the image");
        if (S_ISDIR(status.st_mode))
                return error_set(error, -EISDIR, "this is a directory, not an image");
        if (S_ISREG(status.st_mode)) {
                *ret = status.st_size;
                return 0;
        }
        if (!S_ISBLK(status.st_mode))
                return error_set(
                        error, -ESPIPE,
                        "an image must be a regular file or a block device; save a stream to a file first");
        if (ioctl(fd, BLKGETSIZE64, ret) < 0)
                return error_set_errno(error, -errno, "cannot get the size of the device");
        return 0;
}

int image_pread(int fd, uint64_t position, void *buffer, size_t size, Error *error) {
        int r = pread_all(fd, buffer, size, position);
        if (r == -ENODATA)
                return error_set(error, -EIO, "the file was cut short while it was being read");
        return r < 0 ? error_set_errno(error, r, "cannot read at byte %" PRIu64, position) : 0;
}

static int no_image(const uint8_t *bytes, size_t size, uint64_t offset, Error *error) {
        const char *other = image_guess_other_format(bytes, size), *lead = other ? "; it looks like " : "";

        if (offset > 0)
                return error_set(error, -EMEDIUMTYPE, "no SquashFS image starts at offset %" PRIu64 "%s%s",
                                 offset, lead, other ?: "");
        return error_set(error, -EMEDIUMTYPE, "not a SquashFS image%s%s", lead, other ?: "");
}

/* `size` is what the file has from `offset` on. */
static int probe_streamed(int fd, uint64_t offset, uint64_t size, ImageHeader *ret, Error *error) {
        uint8_t bytes[SUPERBLOCK_SIZE];
        ImageHeader header;

        int r = image_pread(fd, offset + size - sizeof(bytes), bytes, sizeof(bytes), error);
        if (r < 0)
                return r;
        if (image_probe_bytes(bytes, sizeof(bytes), &header, NULL) < 0 ||
            !dialect_is_standard(&header.dialect) || header.super.bytes_used > size - sizeof(bytes))
                return error_set(error, -ENODATA,
                                 "the streamed image is cut short: its file does not end in its superblock");

        header.streamed = true;
        *ret = header;
        return 0;
}

int image_probe(int fd, uint64_t offset, ImageHeader *ret, Error *error) {
        uint8_t bytes[4096];
        ImageHeader header;
        uint64_t size;
        int r;

        r = image_file_size(fd, &size, error);
        if (r < 0)
                return r;
        if (size == 0)
                return error_set(error, -EMEDIUMTYPE, "not a SquashFS image; the file is empty");
        if (offset >= size)
                return error_set(error, -EMEDIUMTYPE,
                                 "offset %" PRIu64 " is past the end of the file, which has %" PRIu64
                                 " bytes",
                                 offset, size);

        size -= offset;
        size_t n = MIN(size, sizeof(bytes));
        r = image_pread(fd, offset, bytes, n, error);
        if (r < 0)
                return r;
        if (n >= SUPERBLOCK_SIZE && memcmp(bytes, STREAMED_MAGIC, 4) == 0 &&
            bytes_all_equal(bytes + 4, SUPERBLOCK_SIZE - 4, 0))
                return probe_streamed(fd, offset, size, ret, error);
        if (n < 4 || !image_has_magic(bytes))
                return no_image(bytes, n, offset, error);

        r = image_probe_bytes(bytes, n, &header, error);
        if (r < 0)
                return r;

        uint64_t needed = header.super.bytes_used;
        if (needed > size)
                return error_set(error, -ENODATA,
                                 "the image is cut short by %" PRIu64 " byte%s: only %" PRIu64
                                 " of its %" PRIu64 " are there",
                                 needed - size, needed - size == 1 ? "" : "s", size, needed);
        *ret = header;
        return 0;
}
