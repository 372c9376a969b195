# SPDX-License-Identifier: LGPL-2.1-or-later
"""Small images for the reader's tests: one for each dialect, and one for each way to be hostile.

They are also the seeds of the image fuzzer.
"""

import functools
import random
import zlib

from support.image_builder import (
    UNCOMPRESSED,
    Builder,
    Device,
    Directory,
    Fifo,
    File,
    Socket,
    Symlink,
    build_image,
    lzma_framed,
    lzma_open_ended,
    xz,
)

TEXT = b"".join(b"line %d\n" % number for number in range(1500))
NOISE = random.Random(1).randbytes(4096)


def every_kind(version=4, n_listed=300):
    """Each type of inode that the version has. More than 256 listed names give a directory an index."""
    xattrs = {"user.one": b"a value stored once", "trusted.empty": b""} if version == 4 else {}
    linked = File(b"two names", xattrs=xattrs)
    return {
        "blocks": File(TEXT, uid=1000, gid=100, mode=0o4755, mtime=1_234_567_890),
        "empty": {"file": b"", "folder": {}},
        "holes": bytes(4096) + TEXT[:4096] + bytes(8192) + b"end",
        "link": Symlink("special/../blocks", uid=7, gid=7),
        "linked": {"a": linked, "b": linked},
        "many": {f"{number:03}-{'n' * 40}": b"" for number in range(n_listed)},
        "special": {
            "block": Device("b", 8, 1, gid=6),
            "char": Device("c", 254, 255),
            "fifo": Fifo(),
            "socket": Socket(),
            "link": Symlink(
                "/empty/file", xattrs={"trusted.link": b"a value stored once"} if xattrs else {}
            ),
        },
    }


# Builder's settings.
DIALECTS = {
    "4": {"exportable": True},
    "4-raw": {"compress": None, "fragments": False},
    "4-xz": {"codec": 4, "compress": xz(), "options": (8192).to_bytes(8, "little")},
    "4-lzma": {"codec": 2, "compress": lzma_framed(13)},
    "4-big": {"big_endian": True, "exportable": True},
    "4-avm": {"big_endian": True, "little_endian_lengths": True, "codec": 4, "compress": xz()},
    "4-broadcom": {"magic": b"shsq", "compress": lzma_framed(5)},
    "4-broadcom-big": {"magic": b"shsq", "big_endian": True, "compress": lzma_framed(5)},
    "4-says-gzip": {"compress": lzma_framed(13)},
    "4-says-gzip-raw-tables": {"compress": lzma_framed(13), "compress_tables": False},
    "4-says-lzma": {"codec": 2, "compress": lzma_framed(5)},
    "3": {"version": 3, "exportable": True},
    "3-big": {"version": 3, "big_endian": True},
    "3-raw": {"version": 3, "compress": None},
    "3-raw-big": {"version": 3, "big_endian": True, "compress": None, "check_data": True},
    "3-dd-wrt": {"version": 3, "magic": b"hsqt", "compress": lzma_framed(0)},
    "3-dd-wrt-big": {"version": 3, "magic": b"tqsh", "big_endian": True, "compress": lzma_framed(0)},
    "3-7zip": {"version": 3, "magic": b"zlqs", "compress": lzma_framed(0, b"7zip")},
    "3-sqlz": {"version": 3, "magic": b"sqlz", "big_endian": True, "compress": lzma_framed(13)},
    "3-mixed": {
        "version": 3,
        "compress": lambda d: (lzma_framed(13) if len(d) == 4096 else zlib.compress)(d),
    },
    "3-open-ended": {"version": 3, "compress": lzma_open_ended, "fragments": False},
    "2": {"version": 2},
    "2-big": {"version": 2, "big_endian": True, "check_data": True},
    "2-raw": {"version": 2, "compress": None, "superblock_fields": {"minor": 0}},
    "2-raw-big": {"version": 2, "big_endian": True, "compress": None, "block_size": 512},
    "2-lzma": {"version": 2, "magic": b"qshs", "big_endian": True, "compress": lzma_framed(0)},
}


def dialect_image(name, **tree_settings):
    settings = DIALECTS[name]
    return build_image(every_kind(settings.get("version", 4), **tree_settings), **settings)


# From a name to a function that builds the image, and what its error must say.
HOSTILE = {}


def hostile(name, message, tree=None, patch=None, **settings):
    """`patch` takes the true superblock, and gives a position and the bytes to put there."""

    def build():
        builder = Builder(**{"compress_tables": False} | settings)
        image = bytearray(builder.build(tree() if callable(tree) else tree or {"file": TEXT}))
        if patch:
            position, data = patch(builder.superblock)
            image[position : position + len(data)] = data
        return bytes(image)

    HOSTILE[name] = functools.cache(build), message


def superblock(name, message, tree=None, exportable=True, **fields):
    hostile(name, message, tree, exportable=exportable, superblock_fields=fields)


def file(name, message, content=TEXT, words=None, **fields):
    hostile(name, message, {"file": File(content, words, fields=fields)})


def xattr(name, message, **settings):
    hostile(
        name,
        message,
        {"file": File(xattrs={"user.a": b"a long value", "user.b": b"a long value"})},
        **settings,
    )


def number(value, size=8):
    return value.to_bytes(size, "little")


def loop():
    root, inner = Directory(), Directory()
    root.children, inner.children = {"inner": inner}, {"again": inner}
    return root


def doubling():
    """2**40 paths in a few kilobytes."""
    return functools.reduce(lambda below, _: Directory({"a": below, "b": below}), range(40), Directory())


def nested(depth):
    return functools.reduce(lambda below, _: {"d": below}, range(depth), {})


def indexed(**index_fields):
    return {"many": Directory({f"{n:03}{'x' * 60}": Fifo() for n in range(600)}, index_fields=index_fields)}


def short_blocks(data):
    return zlib.compress(data[:-1] if len(data) == 4096 else data)


def long_blocks(data):
    return zlib.compress(data * 2 if len(data) == 4096 else data)


NEGATIVE = 2**63 + 200
WITH_XATTR = {"file": File(xattrs={"user.a": b"b"})}

superblock("block-size-small", "block size is out of range", block_size=2048, block_log=11)
superblock("block-size-large", "block size is out of range", block_size=1 << 21, block_log=21)
superblock("block-log", "does not match its logarithm", block_log=76)
superblock("codec", "unknown compressor", codec=7)
superblock("version", r"unknown SquashFS version \(5\.0\)", major=5)
superblock("no-ids", "no user or group ids", n_ids=0)
superblock("no-inodes", "counts no inodes", n_inodes=0)
superblock("size-negative", "size is negative", bytes_used=NEGATIVE)
superblock("size-huge", "cut short by", bytes_used=2**62)
superblock("inode-table-negative", "inode table is out of place", inode_table=NEGATIVE)
superblock("inode-table-in-superblock", "inode table is out of place", inode_table=8)
superblock("directory-table-negative", "directory table lies outside", directory_table=NEGATIVE)
superblock("id-table-negative", "id table is out of place", id_table=NEGATIVE)
superblock("fragment-table-negative", "fragment table is out of place", fragment_table=NEGATIVE)
superblock("export-table-negative", "export table is out of place", export_table=NEGATIVE)
superblock("xattr-table-wraps", "xattr table is out of place", xattr_table=2**64 - 8)
superblock("root-outside", "root inode lies outside", root_inode=1 << 60)
superblock("root-is-a-file", "root inode is not a directory", root_inode=0)
superblock("id-count-huge", "id table does not match its count", n_ids=65535)
superblock("id-count-past-block", "id table starts past the end", n_ids=2)
superblock("fragment-count-huge", "fragment table does not match its count", n_fragments=2**32 - 1)
superblock("inode-count-huge", "export table does not match its count", n_inodes=2**32 - 1)

hostile("id-index", "index of the id table", patch=lambda s: (s["id_table"], number(NEGATIVE)))
hostile("fragment-index", "index of the fragment table", patch=lambda s: (s["fragment_table"], number(0)))
hostile(
    "export-index",
    "index of the export table",
    exportable=True,
    patch=lambda s: (s["export_table"], number(s["export_table"])),
)
hostile(
    "export-entry",
    "export table does not lead",
    exportable=True,
    patch=lambda s: (s["export_table"] - 16, number(5)),
)
hostile(
    "xattr-index", "index of the xattr id table", WITH_XATTR, lambda s: (s["xattr_table"] + 16, number(1))
)
hostile("options-long", "options are too long", options=bytes(1000))
hostile("metadata-empty", "length is not between", patch=lambda s: (s["inode_table"], number(0x8000, 2)))
hostile("metadata-long", "length is not between", patch=lambda s: (s["inode_table"], number(0xFFFF, 2)))
hostile(
    "metadata-past-end", "past the end of the image", patch=lambda s: (s["inode_table"], number(0x9FFF, 2))
)
hostile(
    "metadata-past-table",
    "past the end of the inode table",
    patch=lambda s: (s["inode_table"], number(0x8060, 2)),
)
hostile("metadata-garbage", "does not decompress", patch=lambda s: (s["inode_table"] + 1, b"\0"))
hostile(
    "metadata-bomb",
    "does not decompress",
    compress_tables=True,
    compress=lambda _: zlib.compress(bytes(9000)),
)

file("inode-type", "unknown type 15", type=15)
file("inode-number-zero", "inode number 0 is not between", number=0)
file("inode-number-large", "inode number 3 is not between", number=3)
file("mode-with-type", "has file type bits", mode=0o40644)
file("uid-index", "not in the id table", uid=1)
file("gid-index", "not in the id table", gid=65535)
file("size-negative-file", "size is negative", size=NEGATIVE)
file("blocks-beyond-int", "more blocks than the inode table", size=2**62 + 1)
file("block-list-huge", "more blocks than the inode table", size=2**42 + 1)
file("block-list-leaves-table", "block list: .* outside the inode table", size=4096 * 100 + 1)
file("fragment-number", "fragment 1 is not in the fragment table", fragment=1)
file("fragment-without-tail", "no tail", size=8192)
file("fragment-on-empty-file", "no tail", b"x", size=0)
file("fragment-offset-wraps", "past the end of its fragment block", offset=2**32 - 1)
file("fragment-past-its-block", "past the end of its fragment block", b"short", offset=1)
file("fragment-past-expanded-block", "past the end of its fragment block", TEXT[:2000], offset=1)
file("block-above-size", "above the block size", NOISE * 2, [4097 | UNCOMPRESSED, 0])
file("block-equal-but-compressed", "as large as the block size", NOISE, [4096])
file("block-word-bits", "unknown bits", NOISE, [100 | 1 << 25])
file("block-raw-empty", "stored size of 0", NOISE, [UNCOMPRESSED])
file("block-raw-short", "4095 bytes instead of 4096", NOISE, [4095 | UNCOMPRESSED])
file("block-start-wraps", "outside the data area", start=2**64 - 10)
file("block-into-inode-table", "outside the data area", NOISE, start=97)
file("xattrs-without-table", "not in the xattr id table", xattrs=0)
hostile("block-expands-short", "damaged", compress=short_blocks)
hostile("block-expands-long", "damaged", compress=long_blocks)
hostile("fragment-empty", "stored size of 0", fragment_fields={"word": 0})
hostile("fragment-large", "above the block size", fragment_fields={"word": 4097})
hostile("fragment-start-wraps", "outside the data area", fragment_fields={"start": 2**64 - 1})
hostile("xz-dictionary-huge", "damaged", codec=4, compress=lambda data: huge_dictionary(xz()(data)))

hostile("symlink-huge", "4294967295 bytes", {"link": Symlink("x", fields={"size": 2**32 - 1})})
hostile("symlink-long", "4096 bytes", {"link": Symlink("x" * 4096)})
hostile("symlink-empty", "has 0 bytes", {"link": Symlink("")})
hostile("symlink-nul", "NUL byte", {"link": Symlink("a\0b")})

hostile("name-dot", 'named "."', {".": {}})
hostile("name-dot-dot", 'named ".."', {"..": {"escaped": b"x"}})
hostile("name-slash", "holds a slash", {"../escaped": b"x"})
hostile("name-absolute", "holds a slash", {"/escaped": b"x"})
hostile("name-nul", "NUL byte", {"..\0x": {"escaped": b"x"}})
hostile("name-long", "257 bytes", {"n" * 257: b""})
hostile("name-twice", "comes twice", [("a", Symlink("..")), ("a", {"escaped": b"x"})])
hostile("names-unsorted", "out of order", [("a", Symlink("..")), ("b", b""), ("a", {"escaped": b"x"})])
hostile(
    "name-twice-in-2.0",
    "comes twice",
    [("a", Symlink("..")), ("b", b""), ("a", {"escaped": b"x"})],
    version=2,
    superblock_fields={"minor": 0},
)
hostile("entry-type-extended", "unknown type 9", {"file": File(entry_fields={"type": 9})})
hostile("entry-type-differs", "differ in type", {"file": File(entry_fields={"type": 1})})
hostile(
    "entry-number-differs", "names inode 2 but points at inode 1", {"file": File(entry_fields={"delta": 1})}
)
hostile("entry-offset", "past the end of its block", {"file": File(entry_fields={"offset": 8192})})
hostile("entry-block", "outside the inode table", Directory({"a": b""}, header_fields={"block": 2**32 - 1}))
hostile("entry-count-huge", "4294967296 entries", Directory({"a": b""}, header_fields={"count": 2**32 - 1}))
hostile("entry-count-past-size", "run past its size", Directory({"a": b""}, header_fields={"count": 1}))
hostile("listing-block", "outside the directory table", Directory({"a": b""}, fields={"block": 2**32 - 1}))
hostile(
    "listing-huge",
    "outside the directory table",
    Directory({"a": b""}, extended=True, fields={"size": 2**32 - 1}),
)
hostile(
    "listing-shared",
    "shares its entries",
    {"a": {"x": b""}, "b": Directory({"y": b""}, fields={"offset": 0})},
)
hostile("directory-loop", "inner/again: directory loop", loop)
hostile("directory-twice", "under another name", doubling)
hostile("directories-deep", "nested more than 2048 deep", lambda: nested(2049))
hostile(
    "number-shared",
    "also has the number 1",
    {"a": b"a", "b": File(fields={"number": 1}, entry_fields={"delta": 0})},
)
hostile("index-count-huge", "outside the inode table", Directory({"a": b""}, fields={"n_index": 65535}))
hostile("index-name-huge", "index has more than 256", lambda: indexed(name_size=2**32 - 1))
hostile("index-position", "index is wrong", lambda: indexed(position=2**32 - 1))
hostile("index-block", "index is wrong", lambda: indexed(block=0))

xattr("xattr-count-overflows", "does not match its count", xattr_table_fields={"count": 2**28 + 1})
xattr("xattr-count-zero", "present but empty", xattr_table_fields={"count": 0})
xattr("xattr-start", "starts after its own index", xattr_table_fields={"start": NEGATIVE})
xattr("xattr-set-huge", "outside the xattr table", xattr_set_fields={"count": 2**32 - 1})
xattr("xattr-set-reference", "outside the xattr table", xattr_set_fields={"reference": 2**64 - 1})
xattr("xattr-type", "unknown type 3", xattr_fields={"type": 3})
xattr("xattr-name-huge", "more than 255 bytes", xattr_fields={"name_size": 65535})
xattr("xattr-value-huge", "above 65536", xattr_fields={"value_size": 2**32 - 1})
xattr("xattr-value-reference", "outside the xattr table", xattr_fields={"value_reference": 1 << 40})
xattr("xattr-reference-size", "12 bytes, not 8", xattr_fields={"type": 0x100})
hostile("xattr-number", "xattr index 1 is not", {"file": File(xattrs={"user.a": b""}, fields={"xattrs": 1})})
hostile("xattr-name-nul", "NUL byte", {"file": File(xattrs={"user.a\0b": b""})})
hostile(
    "xattr-bomb",
    "more than 16 MiB",
    lambda: {"file": File(xattrs=dict.fromkeys((f"user.{n}" for n in range(300)), bytes(65536)))},
    compress_tables=True,
)

hostile("old-uid-index", "not in the id table", {"file": File(fields={"uid": 1})}, version=3)
hostile("old-gid-index", "not in the id table", {"file": File(fields={"gid": 0})}, version=2)
hostile(
    "old-gid-table",
    "id table: .* outside the image",
    {"file": File(gid=1)},
    version=3,
    superblock_fields={"gid_table": NEGATIVE},
)
hostile("old-inode-type", "unknown type 9", {"file": File(fields={"type": 9})}, version=2, big_endian=True)
hostile("old-directory-loop", "directory loop", loop, version=2)


def huge_dictionary(stream):
    """Makes an xz stream's block header ask for 3 GiB."""
    header = stream[12:16] + b"\x27" + stream[17:20]
    return stream[:12] + header + number(zlib.crc32(header), 4) + stream[24:]


def write_seeds(folder):
    images = {f"dialect-{name}": dialect_image(name, n_listed=3) for name in DIALECTS}
    images |= {f"indexed-{name}": dialect_image(name) for name in ("2", "3-big", "4", "4-raw")}
    images |= {f"hostile-{name}": build() for name, (build, _) in HOSTILE.items()}
    images["long-block-list"] = build_image({"file": bytes(4096 * 300) + TEXT}, compress_tables=False)
    # At these sizes the stream goes on to decode one byte too many.
    ends = {str(size): TEXT[:size] for size in (368, 816, 1880)}
    images["open-ended-tails"] = build_image(ends, **DIALECTS["3-open-ended"])
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        # Padding only wastes mutations, but the zeros that end an image's last index are part of it.
        (folder / name).write_bytes(image[: len(image.rstrip(b"\0")) + 16])
