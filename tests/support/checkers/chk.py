# SPDX-License-Identifier: LGPL-2.1-or-later
"""Netgear's CHK."""

import itertools
import struct

from support.checkers import require


def matches(data):
    return data.startswith(b"*#$^")


def chk_sum(data):
    def fold(total):
        total = (total & 0xFFFF) + (total >> 16 & 0xFFFF)
        return (total + (total >> 16)) & 0xFFFF

    return fold(sum(itertools.accumulate(data))) << 16 | fold(sum(data))


def check(data):
    """Returns the kernel and the root."""
    start, *sums, kernel_size, root_size, both, own = struct.unpack_from(">4xI8x6I", data)
    require(own == chk_sum(data[:36] + bytes(4) + data[40:start]), "CHK header sum")
    require(start + kernel_size + root_size == len(data), "CHK lengths")
    parts = [data[start : start + kernel_size], data[start + kernel_size :]]
    require(sums == [*map(chk_sum, parts)] and both == chk_sum(data[start:]), "CHK sums")
    return parts
