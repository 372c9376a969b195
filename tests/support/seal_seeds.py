# SPDX-License-Identifier: LGPL-2.1-or-later
"""Small seals for fuzz-seal. No digest in them is right, as finding a seal compares none."""

import struct
import uuid
import zlib

SECTOR = 512
ROOT, TREE, SIGNATURE = (
    "4f68bce3e8cd4db196e7fbcaf984b709",
    "2c7357edebd246d9aec123d437ec2bf5",
    "41092b059fc84523994f2def0408b176",
)


def tree(n_blocks, algorithm=b"sha256", hash_type=1):
    fields = (b"verity", 1, hash_type, bytes(16), algorithm, SECTOR, SECTOR, n_blocks, 4, b"salt")
    return struct.pack("<8sII16s32sIIQH6x424s", *fields) + bytes(3 * SECTOR)


def disk(*partitions):
    """The partitions are pairs of type and content, and start at sector 4."""
    entries, body = b"", b""
    for kind, content in partitions:
        first = 4 + len(body) // SECTOR
        body += content
        entries += struct.pack("<16s16xQQ80x", uuid.UUID(kind).bytes_le, first, 3 + len(body) // SECTOR)
    entries, last = entries.ljust(2 * SECTOR, b"\0"), 6 + len(body) // SECTOR

    def header(own, other, table):
        rest = struct.pack("<4xQQQQ16xQIII", own, other, 4, last - 3, table, 8, 128, zlib.crc32(entries))
        start = struct.pack("<8sII", b"EFI PART", 0x10000, 92)
        return (start + struct.pack("<I", zlib.crc32(start + bytes(4) + rest)) + rest).ljust(SECTOR, b"\0")

    mbr = struct.pack("<450xB3xII48xH", 0xEE, 1, last, 0xAA55)
    return mbr + header(1, last, 2) + entries + body + entries + header(last, 1, last - 2)


def write(folder):
    data = bytes(4 * SECTOR)
    pair, signature = [(ROOT, data), (TREE, tree(4))], (SIGNATURE, b"{}".ljust(SECTOR, b"\0"))
    seeds = {
        "appended": (data + tree(4), 0),
        "one-block": (bytes(SECTOR) + tree(1, b"sha512"), 0),
        "two-levels": (bytes(20 * SECTOR) + tree(20, b"sha1", 0), 0),
        "after-a-header": (data + tree(4), SECTOR),
        "beside": (tree(4), 0),
        "disk": (disk(*pair, signature, signature), 4 * SECTOR),
        "two-slots": (disk(*pair, *pair), 4 * SECTOR),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (content, offset) in seeds.items():
        (folder / name).write_bytes(content + struct.pack("<II", offset, 300))
