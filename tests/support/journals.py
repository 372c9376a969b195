# SPDX-License-Identifier: LGPL-2.1-or-later
"""Journals of staged changes, made as sqfsd-staging(7) describes them, and the seeds of fuzz-staging.c."""

import ctypes
import stat
import struct

from support import input_seeds
from support.image_builder import Builder, Directory, File, Symlink

ROOT, NEW = 1, 1 << 49
HEADER_SIZE = 32
DIRECTORY, FILE = stat.S_IFDIR | 0o755, stat.S_IFREG | 0o644


def checksum(data, seed):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.argtypes, function.restype = (
        [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64],
        ctypes.c_uint64,
    )
    return function(data, len(data), seed)


def record(kind, node_id, numbers=(), text=b"", value=b""):
    head = struct.pack(
        f"<BBHIQ{len(numbers)}Q", kind, len(numbers), len(text) + 1, len(value), node_id, *numbers
    )
    return head + text + b"\0" + value


def node(node_id, mode, has_data=False, base_size=0, ctime=0):
    return record(1, node_id, [mode, 7, 8, 1, 0, 0, 9, 0, ctime, 0, has_data, base_size])


def entry(directory, name, child):
    return record(3, directory, [child], name)


def append_frame(journal, *records):
    """The journal is a path."""
    old, content = journal.read_bytes(), b"".join(records)
    size = struct.pack("<I", len(content))
    checksums = struct.pack("<IQ", checksum(size, len(old)) % 2**32, checksum(content, len(old)))
    journal.write_bytes(old + size + checksums + content)


def write_seeds(folder):
    file = File(b"0123456789" * 900, xattrs={"user.a": b"1"})
    inner = Directory({"file": file, "link": Symlink("file")})
    outer = Directory({"inner": inner, "same": file})
    builder = Builder(block_size=4096)
    image = builder.build(Directory({"outer": outer}))
    file, inner, outer = (builder.references[old] + 2 for old in (file, inner, outer))

    seeds = {
        "names": [
            *(node(directory, DIRECTORY) for directory in (ROOT, outer, inner, NEW)),
            entry(ROOT, b"outer", 0),
            entry(outer, b"inner", 0),
            entry(ROOT, b"new", NEW),
            entry(NEW, b"inner", inner),
            entry(inner, b"outer", outer),
            entry(inner, b"brief", file),
            record(4, inner, text=b"brief"),
        ],
        "content": [
            node(file, FILE, True, 8500, ctime=20000),
            record(7, file, [1, 1]),
            record(5, file, text=b"user.b", value=b"2"),
            record(6, file, text=b"user.a"),
        ],
        "new": [
            node(ROOT, DIRECTORY),
            node(NEW, FILE, True, ctime=100),
            node(NEW + 1, stat.S_IFLNK | 0o777),
            record(2, NEW + 1, text=b"target"),
            node(NEW + 2, stat.S_IFCHR),
            *(entry(ROOT, b"%d" % i, NEW + i) for i in range(3)),
        ],
    }
    start = struct.pack("<H", len(image)) + image
    input_seeds.write({name: start + b"".join(records) for name, records in seeds.items()}, folder)
