# SPDX-License-Identifier: LGPL-2.1-or-later
"""A file that is gzipped as a whole, as zcat reads it: members, then at most padding."""

import zlib

from support.checkers import Rejected, require


def matches(data):
    return data[:3] == b"\x1f\x8b\x08"


def check(data):
    content = b""
    while matches(data):
        member = zlib.decompressobj(31)
        try:
            content += member.decompress(data)
        except zlib.error as error:
            raise Rejected(f"gzip: {error}") from error
        require(member.eof, "gzip is cut short")
        data = member.unused_data
    require(not data.strip(b"\0\xff"), "garbage after gzip")
    return content
