# SPDX-License-Identifier: LGPL-2.1-or-later
"""Broadcom's TRX, as the CFE boot loader and OpenWrt's partition parser read it."""

import struct
import zlib

from support.checkers import markers, require


def matches(data):
    return data[:4] == b"HDR0"


def check(data):
    """Returns the partitions."""
    length, crc, _, version = struct.unpack_from("<IIHH", data, 4)
    require(matches(data) and version in (1, 2), "TRX magic and version")
    require(24 + 4 * version <= length <= len(data), "TRX length")

    offsets = struct.unpack_from(f"<{2 + version}I", data, 16)
    covered = bytearray(data[:length])
    if version == 2 and offsets[3]:
        covered[offsets[3] + 22 : offsets[3] + 30] = b"\xff" * 8
    require(zlib.crc32(covered[12:]) ^ 0xFFFFFFFF == crc, "TRX CRC")

    starts = sorted(offset for offset in offsets if offset)
    require(starts and starts[-1] <= len(data), "TRX offsets")
    for start in starts:
        if data[start : start + 4] == b"hsqs" and markers.follow(data, start):
            markers.check(data, start)
    return [data[start:end] for start, end in zip(starts, [*starts[1:], length], strict=True)]
