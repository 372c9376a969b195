# SPDX-License-Identifier: LGPL-2.1-or-later
"""U-Boot's FIT: a flattened device tree whose images are embedded in it or follow it."""

import binascii
import hashlib
import struct
import zlib

from support.checkers import require

BEGIN_NODE, END_NODE, PROPERTY, NOP, END = 1, 2, 3, 4, 9


def matches(data):
    return data[:4] == b"\xd0\x0d\xfe\xed"


def parse(data):
    """The root node. A node maps names to its subnodes, and to the bytes of its properties."""
    total, at, strings, strings_size, structure_size = struct.unpack_from(">3I16x2I", data, 4)
    end = at + structure_size
    require(end <= strings and strings + strings_size <= total <= len(data), "FIT blocks")

    path = [{}]
    while True:
        require(at + 4 <= end and path, "FIT structure")
        (tag,) = struct.unpack_from(">I", data, at)
        at += 4
        if tag == BEGIN_NODE:
            name = data[at : data.index(0, at)]
            path.append(path[-1].setdefault(name.decode("latin-1"), {}))
            at += len(name) + 1
        elif tag == PROPERTY:
            size, name_at = struct.unpack_from(">II", data, at)
            require(name_at < strings_size, "FIT property name")
            name = data[strings + name_at : strings + strings_size].partition(b"\0")[0]
            path[-1][name.decode("latin-1")] = data[at + 8 : at + 8 + size]
            at += 8 + size
        elif tag == END_NODE:
            path.pop()
        elif tag != NOP:
            require(tag == END and at == end and len(path) == 1, "FIT end")
            return path[0][""]
        at += -at % 4


def digest(algorithm, content):
    if algorithm == "crc32":
        return zlib.crc32(content).to_bytes(4, "big")
    if algorithm == "crc16-ccitt":
        return binascii.crc_hqx(content, 0).to_bytes(2, "big")
    return hashlib.new(algorithm, content).digest()


def content_of(data, image):
    if "data-size" not in image:
        return image["data"]
    total = int.from_bytes(data[4:8], "big")
    if "data-position" in image:
        start = int.from_bytes(image["data-position"], "big")
    else:
        start = total + -total % 4 + int.from_bytes(image["data-offset"], "big")
    end = start + int.from_bytes(image["data-size"], "big")
    require(total <= start and end <= len(data), "FIT external data")
    return data[start:end]


def check(data):
    """Returns the images. Device trees among them are FITs without any."""
    contents = []
    for image in parse(data).get("images", {}).values():
        contents.append(content_of(data, image))
        for name, node in image.items():
            if name.startswith("hash"):
                require(node["value"] == digest(node["algo"][:-1].decode(), contents[-1]), "FIT hash")
    return contents
