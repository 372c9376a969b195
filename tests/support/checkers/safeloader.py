# SPDX-License-Identifier: LGPL-2.1-or-later
"""TP-Link's safeloader factory file."""

import hashlib
import re
import struct

from support.checkers import require

SALT = bytes.fromhex("7a2b15ed9b98596de504ab44ac2a9f4e")


def matches(data):
    return b"fwup-ptn" in (data[0x1014:0x101C], data[0x1050:0x1058])


def table(text, keyword):
    rows = re.findall(keyword + rb" (\S+) base 0x(\w+) size 0x(\w+)\s+", text.split(b"\0")[0])
    return {name.decode(): (int(base, 16), int(size, 16)) for name, base, size in rows}


def check(data):
    (size,) = struct.unpack_from(">I", data)
    require(size <= len(data) and data[4:20] == hashlib.md5(SALT + data[20:size]).digest(), "safeloader MD5")
    payload = data[0x1050 if data[20:24] == b"?NEW" else 0x1014 : size]
    parts, end = {}, 0x800
    for name, (base, length) in table(payload[:0x800], b"fwup-ptn").items():
        require(base == end, f"the base of {name}")
        end = base + length
        parts[name] = payload[base:end]
    require(end == len(payload), "safeloader size")

    flash = table(parts["partition-table"][4:], b"partition")
    require(all(len(part) <= flash[name][1] for name, part in parts.items()), "a flash partition's size")
    return parts["file-system"]
