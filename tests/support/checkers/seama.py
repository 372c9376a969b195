# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seama entities, and the seal around them."""

import hashlib
import struct

from support.checkers import require

MAGIC = bytes.fromhex("5ea3a417")


def matches(data):
    return data.startswith(MAGIC)


def check(data):
    """Returns the data of each entity, past any seal."""
    entities = []
    while data.startswith(MAGIC):
        metadata, size = struct.unpack_from(">HI", data, 6)
        start = (28 if size else 12) + metadata
        if size:
            entities.append(data[start : start + size])
            require(
                len(entities[-1]) == size and hashlib.md5(entities[-1]).digest() == data[12:28], "Seama MD5"
            )
        data = data[start + size :]
    return entities
