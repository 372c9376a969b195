# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads images of versions 3 and 4 without any of the code under test, and as strictly as a device would.

Like a vendor's kernel, it is told how LZMA is framed and guesses nothing. It asserts what those kernels
take on trust: the directory index, the inode numbers, the export table, the check data, and that 3.0 has no
holes.
"""

import hashlib
import lzma
import stat
import struct
import zlib

from support.image_builder import (
    DIRECTORY,
    EXTENDED,
    FILE,
    METADATA_SIZE,
    NONE_32,
    NONE_64,
    RECORDS,
    SYMLINK,
    UNCOMPRESSED,
    XATTR_PREFIXES,
)

MODES = [
    0,
    stat.S_IFDIR,
    stat.S_IFREG,
    stat.S_IFLNK,
    stat.S_IFBLK,
    stat.S_IFCHR,
    stat.S_IFIFO,
    stat.S_IFSOCK,
]


def expand_lzma(block, header_size, limit):
    """The block's bytes, and all about its framing that is the same for any content."""
    prefix = b"7zip" if block.startswith(b"7zip") else b""
    header, stream = block[len(prefix) :][:header_size], block[len(prefix) + header_size :]
    lc, lp, pb, dictionary = 3, 0, 2, 1 << 20
    if header_size == 4:
        pb, lc, lp = header[:3]
    elif header_size > 4:
        lc, lp, pb = header[0] % 9, header[0] // 9 % 5, header[0] // 45
        dictionary = int.from_bytes(header[1:5], "little")
    options = {"id": lzma.FILTER_LZMA1, "lc": lc, "lp": lp, "pb": pb, "dict_size": dictionary}
    decoder = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[options])
    data = decoder.decompress(stream)
    assert not decoder.unused_data
    if header_size == 13:
        (limit,) = struct.unpack("<Q", header[5:])
        assert len(data) == limit if decoder.eof else len(data) >= limit
    # Without an end marker, the coder's last bytes may read as a few zeros more.
    return data[:limit], (prefix + header[:5], "end marker" if decoder.eof else "no end marker")


class Cursor:
    """A place in a table of metadata blocks."""

    def __init__(self, reader, table, reference):
        self.reader, self.block, self.offset = reader, table + (reference >> 16), reference & 0xFFFF

    def read(self, size):
        data = b""
        while len(data) < size:
            block, after = self.reader.metadata_block(self.block)
            piece = block[self.offset : self.offset + size - len(data)]
            assert piece
            data += piece
            self.offset += len(piece)
            if self.offset == METADATA_SIZE:
                self.block, self.offset = after, 0
        return data

    def record(self, name):
        widths = [int(field.split(":")[1]) for field in RECORDS[self.reader.version][name].split()]
        return self.reader.unpack(name, self.read(sum(widths) // 8))

    def number(self, size):
        return int.from_bytes(self.read(size), self.reader.order)


class DialectReader:
    """`tree` is like a snapshot. `framings` has those of "data" and of "metadata", and `blocks` the stored
    bytes of each file's compressed blocks."""

    def __init__(self, image, lzma_header=None, little_endian_lengths=False):
        self.image, self.lzma_header = image, lzma_header
        self.order = "big" if image[28] == 0 else "little"
        self.length_order = "little" if little_endian_lengths else self.order
        self.version = int.from_bytes(image[28:30], self.order)
        self.super = self.unpack("superblock", image[4 : 119 if self.version == 3 else 96])
        self.framings, self.cache = {"data": set(), "metadata": set()}, {}
        self.tree, self.blocks, self.references, self.names = {}, {}, {}, {}
        self.n_holes = self.n_index_entries = 0

        self.read_ids()
        self.visit(".", self.super["root_inode"], None)
        assert sorted(self.references) == list(range(1, self.super["n_inodes"] + 1))
        for number, (reference, n_links) in self.references.items():
            assert n_links in (None, len(self.names[number]))
            if self.super["export_table"] != NONE_64:
                assert self.lookup("export_table", number - 1, 8).number(8) == reference
            for path in self.names[number] if n_links else []:
                self.tree[path]["names"] = sorted(self.names[number])

    @property
    def dialect(self):
        """What a kernel decides by whether it will mount the image."""
        fields = [self.super.get(key) for key in ("major", "minor", "codec")]
        return self.image[:4], self.order, *fields, self.super["flags"] & 0x404

    def unpack(self, name, data):
        value, fields, used = int.from_bytes(data, self.order), {}, 0
        for field in RECORDS[self.version][name].split():
            key, width = field.split(":")[0], int(field.split(":")[1])
            shift = 8 * len(data) - used - width if self.order == "big" else used
            fields[key] = value >> shift & (2**width - 1)
            used += width
        return fields

    def stored(self, start, size):
        assert start + size <= self.super["bytes_used"]
        return self.image[start : start + size]

    def expand(self, kind, block, limit):
        if block.startswith(b"\xfd7zXZ"):
            data, framing = lzma.decompress(block), "xz"
        elif block[0] == 0x78:
            data, framing = zlib.decompress(block), "zlib"
        else:
            data, framing = expand_lzma(block, self.lzma_header, limit)
        self.framings[kind].add(framing)
        return data

    def metadata_block(self, start):
        if start not in self.cache:
            check_data = self.version == 3 and self.super["flags"] & 4 > 0
            header = self.stored(start, 2 + check_data)
            assert header[2:] == b"\xff" * check_data
            length = int.from_bytes(header[:2], self.length_order)
            block = self.stored(start + len(header), length & 0x7FFF)
            data = block if length & 0x8000 else self.expand("metadata", block, METADATA_SIZE)
            self.cache[start] = data, start + len(header) + len(block)
        return self.cache[start]

    def data_block(self, start, word):
        if (start, word) not in self.cache:
            block = self.stored(start, word % UNCOMPRESSED)
            raw = word & UNCOMPRESSED
            self.cache[start, word] = block if raw else self.expand("data", block, self.super["block_size"])
        return self.cache[start, word]

    def lookup(self, table, index, size, header_size=0):
        block, offset = divmod(index * size, METADATA_SIZE)
        pointer = self.stored(self.super[table] + header_size + 8 * block, 8)
        return Cursor(self, int.from_bytes(pointer, self.order), offset)

    def read_ids(self):
        if self.version == 4:
            self.uids = [self.lookup("id_table", i, 4).number(4) for i in range(self.super["n_ids"])]
            self.gids = self.uids
            return
        # The kernel reads both arrays in one piece.
        n_uids = self.super["n_uids"]
        data = self.stored(self.super["id_table"], 4 * (n_uids + self.super["n_gids"]))
        ids = [int.from_bytes(data[at : at + 4], self.order) for at in range(0, len(data), 4)]
        self.uids, self.gids = ids[:n_uids], ids[n_uids:]

    def read_xattrs(self, index):
        if index == NONE_32:
            return {}
        start = self.unpack("xattr_table", self.stored(self.super["xattr_table"], 16))["start"]
        pairs = self.lookup("xattr_table", index, 16, 16).record("xattr_set")
        at, xattrs = Cursor(self, start, pairs["reference"]), {}
        for _ in range(pairs["count"]):
            key = at.record("xattr")
            name = XATTR_PREFIXES[key["type"] & 0xFF] + at.read(key["name_size"]).decode()
            xattrs[name] = at.read(at.number(4))
            if key["type"] & 0x100:
                value = Cursor(self, start, int.from_bytes(xattrs[name], self.order))
                xattrs[name] = value.read(value.number(4))
        return xattrs

    def read_file(self, path, inode, at):
        block_size, size, start = self.super["block_size"], inode["size"], inode["start"]
        tail = size % block_size if inode["fragment"] != NONE_32 else 0
        content, self.blocks[path] = b"", []
        while len(content) < size - tail:
            word, wanted = at.number(4), min(block_size, size - len(content))
            assert word or self.version == 4 or self.super["minor"] == 1, "a hole before 3.1"
            self.n_holes += word == 0
            block = self.data_block(start, word)[:wanted] if word else bytes(wanted)
            assert len(block) == wanted
            content += block
            self.blocks[path].append(self.stored(start, word % UNCOMPRESSED))
            start += word % UNCOMPRESSED
        if tail:
            fragment = self.lookup("fragment_table", inode["fragment"], 16).record("fragment")
            content += self.data_block(fragment["start"], fragment["word"])[inode["offset"] :][:tail]
        assert len(content) == size
        return content

    def read_directory(self, path, inode, at):
        index, table = {}, self.super["directory_table"]
        for _ in range(inode.get("n_index", 0)):
            entry = at.record("index")
            index[entry["position"]] = table + entry["block"], at.read(entry["name_size"] + 1)
        self.n_index_entries += len(index)

        at = Cursor(self, table, inode["block"] << 16 | inode["offset"])
        header_size, entry_size = (9, 5) if self.version == 3 else (12, 8)
        position, last = 0, b""
        while position < inode["size"] - 3:
            block, indexed, header = at.block, index.pop(position, None), at.record("header")
            position += header_size
            for i in range(header["count"] + 1):
                entry = at.record("entry")
                name = at.read(entry["name_size"] + 1)
                assert name > last and (i > 0 or indexed in (None, (block, name)))
                position, last = position + entry_size + len(name), name
                child = f"{path}/{name.decode()}".removeprefix("./")
                found = self.visit(child, header["block"] << 16 | entry["offset"], inode["number"])
                assert found == (entry["type"], header["number"] + (entry["delta"] ^ 0x8000) - 0x8000)
        assert position == inode["size"] - 3 and not index

    def visit(self, path, reference, parent):
        at = Cursor(self, self.super["inode_table"], reference)
        inode = at.record("inode")
        inode |= at.record(inode["type"])
        kind, uid = (inode["type"] - 1) % EXTENDED + 1, self.uids[inode["uid"]]
        gid = uid if self.version == 3 and inode["gid"] == 255 else self.gids[inode["gid"]]
        entry = {"mode": MODES[kind] | inode["mode"], "uid": uid, "gid": gid, "mtime": inode["mtime"]}
        self.tree[path] = entry

        if kind == DIRECTORY:
            assert parent in (None, inode["parent"])
            self.read_directory(path, inode, at)
        elif kind == FILE:
            entry["sha256"] = hashlib.sha256(self.read_file(path, inode, at)).hexdigest()
        elif kind == SYMLINK:
            entry["target"] = at.read(inode["size"]).decode()
            inode["xattrs"] = at.number(4) if inode["type"] > EXTENDED else NONE_32
        elif "device" in inode:
            device = inode["device"]
            entry["device"] = (device >> 8 & 0xFFF, device & 0xFF | device >> 20 << 8)
        entry["xattrs"] = self.read_xattrs(inode.get("xattrs", NONE_32))

        known = reference, None if kind == DIRECTORY else inode.get("n_links", 1)
        assert self.references.setdefault(inode["number"], known) == known
        self.names.setdefault(inode["number"], []).append(path)
        return kind, inode["number"]
