# SPDX-License-Identifier: LGPL-2.1-or-later
"""Apptainer's SIF. It has no checksums, but its objects and their padding must tile its data exactly."""

import struct

from support.checkers import require


def matches(data):
    return data[32:42] == b"SIF_MAGIC\0"


def objects(data):
    """Offset, size and padded size of each, in the file's order."""
    count, table = struct.unpack_from("<QQ", data, 88)
    require(table + 585 * count <= len(data), "SIF descriptor table")
    descriptors = [struct.unpack_from("<4x?12x3Q", data, table + 585 * index) for index in range(count)]
    return sorted(each[1:] for each in descriptors if each[0])


def check(data):
    """Returns the objects."""
    start, data_size = struct.unpack_from("<QQ", data, 112)
    end, contents = start, []
    for offset, size, padded in objects(data):
        require(end <= offset and offset + size == end + padded, "SIF object's padded size")
        end = offset + size
        contents.append(data[offset:end])
        if contents[-1][:4] == b"hsqs":
            require(struct.unpack_from("<Q", contents[-1], 40)[0] <= size, "SIF object's size")
    require(end == start + data_size == len(data), "SIF data size")
    return contents
