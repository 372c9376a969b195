# SPDX-License-Identifier: LGPL-2.1-or-later
"""UBI, as Linux attaches it."""

import math
import struct
import zlib
from types import SimpleNamespace

from support.checkers import require

LAYOUT = 0x7FFFEFFF
VID = ">4sBBBBII4xIIII4xQ"
VID_FIELDS = ["magic", "version", "type", "copy", "compat", "volume", "leb"]
VID_FIELDS += ["size", "used", "pad", "crc", "sequence"]


def crc(data):
    return zlib.crc32(data) ^ 0xFFFFFFFF


def is_sealed(data):
    return crc(data[:-4]) == int.from_bytes(data[-4:], "big")


def matches(data):
    return data[:4] == b"UBI#"


def read_blocks(data):
    """The blocks that count, by volume and LEB."""
    size = math.gcd(*(at for at in range(0, len(data), 1024) if data[at : at + 5] == b"UBI#\1"))
    require(size and len(data) % size == 0, "UBI ends within a block")
    vid_offset, data_offset = struct.unpack_from(">II", data, 16)
    current, ended = {}, False
    for at in range(0, len(data), size):
        raw = data[at : at + size]
        if not raw.strip(b"\xff"):
            continue
        require(raw[:4] == b"UBI#" and is_sealed(raw[:64]) and raw[16:28] == data[16:28], "UBI EC header")
        ended |= raw[5:8] == b"EOF"
        if not raw[64:].strip(b"\xff"):
            continue
        header = raw[vid_offset : vid_offset + 64]
        require(header[:4] == b"UBI!" and is_sealed(header), "UBI VID header")
        require(not ended, "a UBI block follows the end-of-file marker")
        block = SimpleNamespace(**dict(zip(VID_FIELDS, struct.unpack_from(VID, header), strict=True)))
        block.data = raw[data_offset : size - block.pad]
        sound = crc(block.data[: block.size]) == block.crc
        if block.copy and not sound:
            continue
        require(sound or block.type == 1, "UBI data CRC")
        rival = current.get((block.volume, block.leb))
        require(not rival or rival.sequence != block.sequence, "two UBI blocks have one sequence number")
        if not rival or rival.sequence < block.sequence:
            current[block.volume, block.leb] = block
    return current


def volumes(data):
    """By name, each with its `content` and the number of blocks that it has `reserved`."""
    blocks = read_blocks(data)
    require({(LAYOUT, 0), (LAYOUT, 1)} <= blocks.keys(), "a UBI volume table is missing")
    table = blocks[LAYOUT, 0].data
    require(table == blocks[LAYOUT, 1].data, "the UBI volume tables differ")

    found = {}
    for number in range(min(128, len(table) // 172)):
        record = table[172 * number : 172 * (number + 1)]
        require(is_sealed(record), "UBI volume record")
        reserved, _, pad, kind, _, name_size = struct.unpack_from(">IIIBBH", record)
        lebs = {leb: block for (volume, leb), block in blocks.items() if volume == number}
        require(all(leb < reserved and each.type == kind for leb, each in lebs.items()), "UBI volume size")
        content = b""
        for leb in range(max(lebs, default=-1) + 1):
            if kind == 2:
                require(leb in lebs and lebs[leb].used == len(lebs), "a static UBI volume lacks a block")
                content += lebs[leb].data[: lebs[leb].size]
            else:
                content += lebs[leb].data if leb in lebs else b"\xff" * (len(table) - pad)
        if reserved:
            found[record[16 : 16 + name_size].decode()] = SimpleNamespace(content=content, reserved=reserved)
    return found


def check(data):
    return [volume.content for volume in volumes(data).values()]
