# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a little-endian xz image asks of a kernel, read from its bytes with no help from sqfsd."""

import re
import struct
from typing import NamedTuple

XZ_START = re.compile(re.escape(b"\xfd7zXZ\0\0\x01\x69\x22\xde\x36"))  # with CRC32 as the check
LZMA2, X86, ARM = 0x21, 4, 7
HAS_OPTIONS = 0x400


class Needs(NamedTuple):
    options: bytes
    literals: set  # of (lc, lp, pb), in data and metadata
    filters: set
    dictionary: int  # the largest


def options_block(image):
    (flags,) = struct.unpack_from("<H", image, 24)
    size = struct.unpack_from("<H", image, 96)[0] & 0x7FFF if flags & HAS_OPTIONS else 0
    return image[98 : 98 + size]


def needs(data):
    """`data` holds the image, and no other that starts earlier."""
    image = data[data.index(b"hsqs") :]
    image = image[: struct.unpack_from("<Q", image, 40)[0]]
    literals, filters, dictionary = set(), set(), 0
    for match in XZ_START.finditer(image):
        header = match.end()
        chunk, at = header + (image[header] + 1) * 4, header + 2
        for _ in range((image[header + 1] & 0xC0).bit_count()):
            while image[at] & 0x80:
                at += 1
            at += 1
        while image[at] != LZMA2:
            filters.add(image[at])
            at += 2 + image[at + 1]
        dictionary = max(dictionary, (2 | image[at + 2] & 1) << (image[at + 2] // 2 + 11))
        if image[chunk] >= 0xC0:
            byte = image[chunk + 5]
            literals.add((byte % 9, byte // 9 % 5, byte // 45))
    return Needs(options_block(image), literals, filters, dictionary)
