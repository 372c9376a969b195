# SPDX-License-Identifier: LGPL-2.1-or-later
"""OpenWrt's overlay marker, as fstools and JFFS2 look for it. `data` starts where the flashed part does.

Markers have no header that says so, and walk() does not find them: call check() by name.
"""

import struct

from support.checkers import require

MARKER = b"\xde\xad\xc0\xde"


def image_end(data, start):
    order = "<" if data[start : start + 4] in (b"hsqs", b"shsq", b"hsqt") else ">"
    (major,) = struct.unpack_from(f"{order}H", data, start + 28)
    return start + struct.unpack_from(f"{order}Q", data, start + (40 if major == 4 else 63))[0]


def follow(data, start):
    """Whether the first thing after the image at `start` and its padding is a marker."""
    return data[image_end(data, start) :].lstrip(b"\0\xff").startswith(MARKER)


def check(data, start=None, erase_block=65536, limit=None):
    end = image_end(data, data.index(b"hsqs") if start is None else start)
    overlay = end + -end % erase_block
    require(data[overlay : overlay + 4] == MARKER, "overlay marker")
    require(not data[end:overlay].replace(MARKER, b"").strip(b"\0\xff"), "padding before the overlay")
    require(limit is None or overlay + erase_block <= limit, "room for the overlay")
