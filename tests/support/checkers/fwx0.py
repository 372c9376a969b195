# SPDX-License-Identifier: LGPL-2.1-or-later
"""The trailer of a chunk of metadata or a signature, as OpenWrt's fwtool reads it."""

import json
import struct
import zlib

from support.checkers import require

TRAILER = True
METADATA = 1


def matches(data):
    return data[-16:-12] == b"FWx0"


def check(data):
    """Returns what precedes the last chunk."""
    crc, kind, size = struct.unpack(">IB3xI", data[-12:])
    require(matches(data) and 16 <= size <= len(data), "FWx0 magic and size")
    require(zlib.crc32(data[:-16]) ^ 0xFFFFFFFF == crc, "FWx0 CRC")
    if kind == METADATA:
        require(data[-size:][:4] == bytes(4), "FWx0 metadata version")
        require("supported_devices" in json.loads(data[-size + 8 : -16]), "FWx0 metadata")
    return data[:-size]
