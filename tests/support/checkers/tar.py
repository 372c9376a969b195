# SPDX-License-Identifier: LGPL-2.1-or-later
"""A tar, as BusyBox reads a sysupgrade file."""

from support.checkers import require


def matches(data):
    return data[257:262] == b"ustar"


def members(data):
    found, position = {}, 0
    while any(header := data[position : position + 512]):
        require(b"%06o" % sum(header[:148] + b" " * 8 + header[156:]) in header[148:156], "tar checksum")
        size = int(header[124:136].strip(b"\0 "), 8)
        found[header[:100].rstrip(b"\0").decode()] = data[position + 512 : position + 512 + size]
        position += 512 + size + -size % 512
    require(data[position : position + 1024] == bytes(1024), "tar end")
    return found


def check(data):
    """Returns the members."""
    found = members(data)
    for name, content in found.items():
        if name.startswith("sysupgrade-") and name.endswith("/root") and content[:4] == b"hsqs":
            # The kernel reads the volume in blocks of 1K, and cannot read a part of one.
            used = int.from_bytes(content[40:48], "little")
            require(used + -used % 1024 <= len(content), "size of the root member")
    return list(found.values())
