# SPDX-License-Identifier: LGPL-2.1-or-later
"""TP-Link's header, versions 1 to 3."""

import hashlib
import struct

from support.checkers import require

# By the offset of the MD5: the offset of the seven words, and the salts without and with a boot loader.
LAYOUTS = {
    0x4C: (0x7C, "dcd73aa5c39598fbddf9e7f40eae4738", "8cef335bd5c5cefaa79c28dab2e90f42"),
    0x40: (0x70, "dcd73aa5c39598fbdcf9e7f40eae4737", "8cef335fd5c5cefaac9c28dab2e90f42"),
}


def matches(data):
    return len(data) > 512 and data[0] in (1, 2, 3) and data[1:4] == bytes(3) and words(data)[1] == 512


def words(data):
    """fw_length, then the offset and the length of the kernel, the root and the boot loader."""
    return struct.unpack_from(">7I", data, 0x7C if data[0] == 1 else 0x70)


def check(data):
    field = 0x4C if data[0] == 1 else 0x40
    fw_length, _, _, _, root_length, _, boot_length = words(data)
    salt = bytes.fromhex(LAYOUTS[field][2 if boot_length else 1])
    stored = data[field : field + 16]
    require(
        stored in (bytes(16), hashlib.md5(data[:field] + salt + data[field + 16 :]).digest()), "TP-Link MD5"
    )
    require(len(data) <= (fw_length or len(data)), "TP-Link fw_length")

    root = data.index(b"hsqs")
    (used,) = struct.unpack_from("<Q", data, root + 40)
    require(root_length == 0 or used <= root_length <= len(data) - root, "TP-Link root length")
    if not boot_length:
        return data[512:]
    return next((data[at:] for at in (0x20200, 0x10200) if matches(data[at:])), None)
