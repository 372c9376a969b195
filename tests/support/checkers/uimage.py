# SPDX-License-Identifier: LGPL-2.1-or-later
"""U-Boot's legacy image, as bootm checks it."""

import struct
import zlib

from support.checkers import require


def header_is_sound(data):
    return len(data) >= 64 and zlib.crc32(data[:4] + bytes(4) + data[8:64]).to_bytes(4, "big") == data[4:8]


def matches(data):
    """Under a vendor's magic, only the CRC tells."""
    return data[:4] == b"\x27\x05\x19\x56" or header_is_sound(data)


def check(data):
    """Returns the payload, and what follows it."""
    require(header_is_sound(data), "uImage header CRC")
    size, crc = struct.unpack_from(">I8xI", data, 12)
    require(64 + size <= len(data) and zlib.crc32(data[64 : 64 + size]) == crc, "uImage data CRC")
    return [data[64 : 64 + size], data[64 + size :]]
