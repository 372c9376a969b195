# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds small images of versions 2 to 4, sound or hostile, without any of the code under test.

    build_image({"etc": {"motd": b"hello"}, "sh": Symlink("bin/dash"), "null": Device("c", 1, 3)})

A dict is a directory and bytes are a file. The same object under two names is a hard link, and a directory
may be given itself as a child. A list of (name, entry) pairs is written in that order, repeats included.
Arguments that end in `fields` replace what would be stored; RECORDS gives their names.
"""

import ctypes
import dataclasses
import lzma
import struct
import zlib

METADATA_SIZE = 8192
UNCOMPRESSED = 1 << 24
NONE_32, NONE_64 = 2**32 - 1, 2**64 - 1
DIRECTORY, FILE, SYMLINK, BLOCK_DEVICE, CHAR_DEVICE, FIFO, SOCKET = range(1, 8)
EXTENDED = 7
XATTR_PREFIXES = ["user.", "trusted.", "security."]

OLD_SUPERBLOCK = (
    "n_inodes:32 {0}bytes_used:32 {0}id_table:32 {0}gid_table:32 {0}inode_table:32 {0}directory_table:32 "
    "major:16 minor:16 unused:16 block_log:16 flags:8 n_uids:8 n_gids:8 mtime:32 root_inode:64 "
    "block_size:32 n_fragments:32 {0}fragment_table:32"
)

# Each record's fields and their widths in bits. A number is an inode type, and follows "inode".
RECORDS = {
    4: {
        "superblock": "n_inodes:32 mtime:32 block_size:32 n_fragments:32 codec:16 block_log:16 flags:16 "
        "n_ids:16 major:16 minor:16 root_inode:64 bytes_used:64 id_table:64 xattr_table:64 inode_table:64 "
        "directory_table:64 fragment_table:64 export_table:64",
        "inode": "type:16 mode:16 uid:16 gid:16 mtime:32 number:32",
        1: "block:32 n_links:32 size:16 offset:16 parent:32",
        2: "start:32 fragment:32 offset:32 size:32",
        3: "n_links:32 size:32",
        **dict.fromkeys([4, 5], "n_links:32 device:32"),
        **dict.fromkeys([6, 7], "n_links:32"),
        8: "n_links:32 size:32 block:32 parent:32 n_index:16 offset:16 xattrs:32",
        9: "start:64 size:64 sparse:64 n_links:32 fragment:32 offset:32 xattrs:32",
        10: "n_links:32 size:32",
        **dict.fromkeys([11, 12], "n_links:32 device:32 xattrs:32"),
        **dict.fromkeys([13, 14], "n_links:32 xattrs:32"),
        "header": "count:32 block:32 number:32",
        "entry": "offset:16 delta:16 type:16 name_size:16",
        "index": "position:32 block:32 name_size:32",
        "fragment": "start:64 word:32 unused:32",
        "xattr": "type:16 name_size:16",
        "xattr_set": "reference:64 count:32 size:32",
        "xattr_table": "start:64 count:32 unused:32",
    },
    3: {
        "superblock": OLD_SUPERBLOCK.format("unused_") + " bytes_used:64 id_table:64 gid_table:64 "
        "inode_table:64 directory_table:64 fragment_table:64 export_table:64",
        "inode": "type:4 mode:12 uid:8 gid:8 mtime:32 number:32",
        1: "n_links:32 size:19 offset:13 block:32 parent:32",
        2: "start:64 fragment:32 offset:32 size:32",
        3: "n_links:32 size:16",
        **dict.fromkeys([4, 5], "n_links:32 device:16"),
        **dict.fromkeys([6, 7], "n_links:32"),
        8: "n_links:32 size:27 offset:13 block:32 n_index:16 parent:32",
        9: "n_links:32 start:64 fragment:32 offset:32 size:64",
        "header": "count:8 block:32 number:32",
        "entry": "offset:13 type:3 name_size:8 delta:16",
        "index": "position:32 block:32 name_size:8",
        "fragment": "start:64 word:32 unused:32",
    },
    2: {
        "superblock": OLD_SUPERBLOCK.format(""),
        "inode": "type:4 mode:12 uid:8 gid:8",
        1: "size:19 offset:13 mtime:32 block:24",
        2: "mtime:32 start:32 fragment:32 offset:32 size:32",
        3: "size:16",
        **dict.fromkeys([4, 5], "device:16"),
        **dict.fromkeys([6, 7], ""),
        8: "size:27 offset:13 mtime:32 block:24 n_index:16",
        "header": "count:8 block:24",
        "entry": "offset:13 type:3 name_size:8",
        "index": "position:27 block:29 name_size:8",
        "fragment": "start:32 word:32",
    },
}


def lzma_framed(header_size, prefix=b""):
    """A compressor for legacy LZMA that keeps 13, 5 or 0 bytes of the header."""

    def compress(data):
        filters = [{"id": lzma.FILTER_LZMA1, "dict_size": 1 << 16}]
        stream = lzma.compress(data, lzma.FORMAT_ALONE, filters=filters)
        return prefix + (stream[:5] + struct.pack("<Q", len(data)))[:header_size] + stream[13:]

    return compress


def lzma_open_ended(data):
    """No header, no size and no end marker, which Python's own module cannot leave out."""
    liblzma, options = ctypes.CDLL("liblzma.so.5"), ctypes.create_string_buffer(256)
    assert liblzma.lzma_lzma_preset(options, 0) == 0
    lzma1_ext = 0x4000000000000002
    filters = struct.pack("QPQP", lzma1_ext, ctypes.addressof(options), NONE_64, 0)
    output, size = ctypes.create_string_buffer(2 * len(data) + 100), ctypes.c_size_t()
    given, room = ctypes.c_size_t(len(data)), ctypes.c_size_t(len(output))
    assert liblzma.lzma_raw_buffer_encode(filters, None, data, given, output, ctypes.byref(size), room) == 0
    return output.raw[: size.value]


def xz(check=lzma.CHECK_CRC32, dictionary=4096):
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": dictionary}]
    return lambda data: lzma.compress(data, check=check, filters=filters)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Entry:
    mode: int = 0o644
    uid: int = 0
    gid: int = 0
    mtime: int = 1_000_000_000
    xattrs: dict = dataclasses.field(default_factory=dict)
    extended: bool = False
    fields: dict = dataclasses.field(default_factory=dict)  # of the inode
    entry_fields: dict = dataclasses.field(default_factory=dict)  # of the directory entries that name it


@dataclasses.dataclass(eq=False, repr=False)
class File(Entry):
    """Blocks of zeros become holes. `words` replaces the block list. Building sets `start`."""

    content: bytes = b""
    words: list | None = None
    type = FILE


@dataclasses.dataclass(eq=False, repr=False)
class Directory(Entry):
    children: dict | list = dataclasses.field(default_factory=dict)
    mode: int = dataclasses.field(default=0o755, kw_only=True)
    header_fields: dict = dataclasses.field(default_factory=dict)
    index_fields: dict = dataclasses.field(default_factory=dict)
    type = DIRECTORY


@dataclasses.dataclass(eq=False, repr=False)
class Symlink(Entry):
    target: str | bytes
    mode: int = dataclasses.field(default=0o777, kw_only=True)
    type = SYMLINK


@dataclasses.dataclass(eq=False, repr=False)
class Device(Entry):
    kind: str  # "b" or "c"
    major: int
    minor: int

    @property
    def type(self):
        return BLOCK_DEVICE if self.kind == "b" else CHAR_DEVICE


class Fifo(Entry):
    type = FIFO


class Socket(Entry):
    type = SOCKET


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def as_entry(value):
    if isinstance(value, Entry):
        return value
    return File(value) if isinstance(value, bytes) else Directory(value)


class Table:
    """A run of metadata blocks."""

    def __init__(self, builder, data=b""):
        self.builder, self.stored, self.pending, self.starts = builder, bytearray(), bytearray(), []
        self.add(data)

    @property
    def reference(self):
        return len(self.stored) << 16 | len(self.pending)

    def add(self, data):
        self.pending += data
        while len(self.pending) >= METADATA_SIZE:
            self.flush()

    def flush(self):
        if self.pending:
            self.starts.append(len(self.stored))
            self.stored += self.builder.metadata_block(bytes(self.pending[:METADATA_SIZE]))
            del self.pending[:METADATA_SIZE]
        return self.stored


@dataclasses.dataclass(kw_only=True)
class Builder:
    version: int = 4
    big_endian: bool = False
    little_endian_lengths: bool = False  # AVM's, in a big-endian image
    magic: bytes | None = None
    check_data: bool = False  # a third byte in metadata headers, before 4.0
    block_size: int = 4096
    codec: int = 1
    compress: object = zlib.compress  # None stores everything raw
    compress_tables: bool = True
    options: bytes = b""
    fragments: bool = True
    exportable: bool = False
    pad: bool = True
    superblock_fields: dict = dataclasses.field(default_factory=dict)
    fragment_fields: dict = dataclasses.field(default_factory=dict)
    xattr_fields: dict = dataclasses.field(default_factory=dict)  # and "value_size", "value_reference"
    xattr_set_fields: dict = dataclasses.field(default_factory=dict)
    xattr_table_fields: dict = dataclasses.field(default_factory=dict)

    def number(self, value, size):
        return (value % 256**size).to_bytes(size, "big" if self.big_endian else "little")

    def record(self, name, **values):
        packed = total = 0
        for field in RECORDS[self.version][name].split():
            key, width = field.split(":")[0], int(field.split(":")[1])
            value = 0 if key.startswith("unused") else values[key] % 2**width
            packed = packed << width | value if self.big_endian else packed | value << total
            total += width
        return self.number(packed, total // 8)

    def shrink(self, data):
        smaller = self.compress(data) if self.compress else data
        return (smaller, False) if len(smaller) < len(data) else (data, True)

    def metadata_block(self, data, raw=False):
        stored, raw = (data, True) if raw or not self.compress_tables else self.shrink(data)
        order = "big" if self.big_endian and not self.little_endian_lengths else "little"
        return (len(stored) | raw << 15).to_bytes(2, order) + b"\xff" * self.check_data + stored

    def add_block(self, data):
        stored, raw = self.shrink(bytes(data))
        self.image += stored
        return len(stored) | UNCOMPRESSED * raw

    def flush_fragment(self):
        if self.tails:
            entry = {"start": len(self.image), "word": self.add_block(self.tails)}
            self.fragment_entries.append(self.record("fragment", **entry | self.fragment_fields))
            self.tails = bytearray()

    def file_parts(self, file):
        content, size = file.content, self.block_size
        in_blocks = len(content) - (len(content) % size if self.fragments else 0)
        file.start = len(self.image)
        blocks = [content[at : at + size] for at in range(0, in_blocks, size)]
        words = [self.add_block(block) if block.strip(b"\0") else 0 for block in blocks]
        fields = {"start": file.start, "size": len(content), "sparse": 0, "fragment": NONE_32, "offset": 0}
        if tail := content[in_blocks:]:
            if len(self.tails) + len(tail) > size:
                self.flush_fragment()
            fields |= {"fragment": len(self.fragment_entries), "offset": len(self.tails)}
            self.tails += tail
        return fields, b"".join(
            self.number(word, 4) for word in (words if file.words is None else file.words)
        )

    def runs(self, directory):
        """Groups the children by the rules for a directory header."""
        runs, last = [], None
        for name, child in self.children[directory]:
            key = (self.references.get(child, 0) >> 16, self.numbers[child] // 30000)
            if key != last or len(runs[-1]) == 256:
                runs.append([])
            runs[-1].append((name, child))
            last = key
        return runs

    def directory_parts(self, directory):
        start, size, index = self.listings.reference, 0, []
        indexed_block = start >> 16
        for run in self.runs(directory):
            first_name, first = run[0]
            if self.listings.reference >> 16 != indexed_block:
                indexed_block = self.listings.reference >> 16
                entry = {"position": size, "block": indexed_block, "name_size": len(first_name) - 1}
                index.append(self.record("index", **entry | directory.index_fields) + first_name)
            base = self.numbers[first]
            header = {"count": len(run) - 1, "block": self.references.get(first, 0) >> 16, "number": base}
            data = self.record("header", **header | directory.header_fields)
            for name, child in run:
                entry = {"offset": self.references.get(child, 0), "delta": self.numbers[child] - base}
                entry |= {"type": child.type, "name_size": len(name) - 1}
                data += self.record("entry", **entry | child.entry_fields) + name
            self.listings.add(data)
            size += len(data)
        fields = {"block": start >> 16, "offset": start & 0xFFFF, "size": size + 3 * (self.version > 2)}
        fields |= {"n_index": len(index), "parent": self.numbers.get(self.parents[directory], 0)}
        fields["n_links"] = 2 + sum(child.type == DIRECTORY for _, child in self.children[directory])
        return fields, b"".join(index)

    def add_xattr(self, name, value):
        prefix = next(prefix for prefix in XATTR_PREFIXES if name.startswith(prefix))
        suffix, seen = name.removeprefix(prefix).encode(), value in self.values and len(value) > 8
        fields = {"type": XATTR_PREFIXES.index(prefix) | 0x100 * seen, "name_size": len(suffix)}
        self.pairs.add(self.record("xattr", **fields | self.xattr_fields) + suffix)
        if seen:
            value = self.number(self.xattr_fields.get("value_reference", self.values[value]), 8)
        else:
            self.values[value] = self.pairs.reference
        self.pairs.add(self.number(self.xattr_fields.get("value_size", len(value)), 4) + value)

    def add_xattrs(self, xattrs):
        if not xattrs:
            return NONE_32
        fields = {"reference": self.pairs.reference, "count": len(xattrs), "size": 0}
        for name, value in xattrs.items():
            self.add_xattr(name, value)
        self.xattr_sets.append(self.record("xattr_set", **fields | self.xattr_set_fields))
        return len(self.xattr_sets) - 1

    def owner_indexes(self, entry):
        uid = self.uids.setdefault(entry.uid, len(self.uids))
        if self.version < 4 and entry.gid == entry.uid:
            return {"uid": uid, "gid": 255}
        gids = self.uids if self.version == 4 else self.gids
        return {"uid": uid, "gid": gids.setdefault(entry.gid, len(gids))}

    def add_inode(self, entry):
        fields, rest = {}, b""
        if entry.type == FILE:
            fields, rest = self.file_parts(entry)
        elif entry.type == DIRECTORY:
            fields, rest = self.directory_parts(entry)
        elif entry.type == SYMLINK:
            rest = as_bytes(entry.target)
            fields = {"size": len(rest)}
        elif isinstance(entry, Device):
            fields = {"device": entry.minor & 0xFF | entry.major << 8 | entry.minor >> 8 << 20}

        common = {"mode": entry.mode, "mtime": entry.mtime, "number": self.numbers[entry]}
        common |= {"n_links": self.n_links[entry], "xattrs": self.add_xattrs(entry.xattrs)}
        fields = common | self.owner_indexes(entry) | fields | entry.fields
        extended = entry.extended or fields["xattrs"] != NONE_32 or fields.get("n_index", 0) > 0
        extended |= entry.type == FILE and (
            fields["n_links"] > 1 or (fields["size"] | fields["start"]) >> 32 > 0
        )
        kind = entry.type + EXTENDED * (extended and entry.type + EXTENDED in RECORDS[self.version])
        if kind == SYMLINK + EXTENDED:
            rest += self.number(fields["xattrs"], 4)

        self.references[entry] = self.inodes.reference
        self.inodes.add(self.record("inode", **{"type": kind} | fields) + self.record(kind, **fields) + rest)

    def add_indexed(self, records, header=b""):
        """Returns what the superblock points at."""
        table, start = Table(self, b"".join(records)), len(self.image)
        self.image += table.flush()
        position = len(self.image)
        width = 4 if self.version == 2 else 8
        self.image += header + b"".join(self.number(start + block, width) for block in table.starts)
        return position

    def add_tables(self):
        places = {"export_table": NONE_64, "xattr_table": NONE_64, "inode_table": len(self.image)}
        self.image += self.inodes.flush()
        places["directory_table"] = len(self.image)
        self.image += self.listings.flush()
        places["fragment_table"] = self.add_indexed(self.fragment_entries)
        if self.exportable:
            places["export_table"] = self.add_indexed(
                self.number(self.references[e], 8) for e in self.numbers
            )
        if self.version == 4:
            places["id_table"] = self.add_indexed(self.number(uid, 4) for uid in self.uids)
        else:
            places |= {"id_table": len(self.image), "gid_table": len(self.image) + 4 * len(self.uids)}
            self.image += b"".join(self.number(number, 4) for number in [*self.uids, *self.gids])
        if self.xattr_sets:
            header = {"start": len(self.image), "count": len(self.xattr_sets)} | self.xattr_table_fields
            self.image += self.pairs.flush()
            places["xattr_table"] = self.add_indexed(self.xattr_sets, self.record("xattr_table", **header))
        return places

    def write(self, root):
        superblock_size = {2: 63, 3: 119, 4: 96}[self.version]
        self.image = bytearray(superblock_size)
        self.image += self.metadata_block(self.options, raw=True) if self.options else b""
        self.inodes, self.listings, self.pairs = Table(self), Table(self), Table(self)
        self.tails, self.fragment_entries, self.xattr_sets = bytearray(), [], []
        self.uids, self.gids, self.values = {}, {}, {}
        for entry in self.numbers:
            self.add_inode(entry)
        self.flush_fragment()

        self.superblock = self.add_tables() | {
            "n_inodes": len(self.numbers),
            "mtime": 1_000_000_000,
            "block_size": self.block_size,
            "block_log": self.block_size.bit_length() - 1,
            "n_fragments": len(self.fragment_entries),
            "codec": self.codec,
            "flags": 0x400 * bool(self.options) | 0x80 * self.exportable | 0x4 * self.check_data,
            "n_ids": len(self.uids),
            "n_uids": len(self.uids),
            "n_gids": len(self.gids),
            "major": self.version,
            "minor": int(self.version < 4),
            "root_inode": self.references[root],
            "bytes_used": len(self.image),
        }
        magic = self.magic or (b"sqsh" if self.big_endian else b"hsqs")
        fields = self.superblock | self.superblock_fields
        self.image[:superblock_size] = magic + self.record("superblock", **fields)
        return bytes(self.image) + bytes(-len(self.image) % 4096 if self.pad else 0)

    def survey(self, root):
        """Numbers the inodes, children first."""
        self.children, self.numbers, self.parents, self.n_links = {}, {}, {root: None}, {root: 1}
        pending = [root]
        while pending:
            entry = pending[-1]
            if entry.type != DIRECTORY or entry in self.children:
                self.numbers.setdefault(pending.pop(), len(self.numbers) + 1)
                continue
            given = entry.children
            pairs = [
                (as_bytes(n), as_entry(c)) for n, c in (given if isinstance(given, list) else given.items())
            ]
            self.children[entry] = (
                pairs if isinstance(given, list) else sorted(pairs, key=lambda pair: pair[0])
            )
            for _, child in reversed(self.children[entry]):
                self.n_links[child] = self.n_links.get(child, 0) + 1
                self.parents.setdefault(child, entry)
                if child not in self.children:
                    pending.append(child)

    def build(self, tree):
        """Afterwards `superblock` holds the true value of each field."""
        root, self.references = as_entry(tree), {}
        self.survey(root)
        image = self.write(root)
        # In a loop, a listing needs a reference that only the first pass finds.
        return self.write(root) if any(self.n_links[entry] > 1 for entry in self.children) else image


def build_image(tree, **settings):
    """The image's bytes. The settings are Builder's."""
    return Builder(**settings).build(tree)


def write_image(path, tree, **settings):
    path.write_bytes(build_image(tree, **settings))
    return path
