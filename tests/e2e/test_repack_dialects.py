# SPDX-License-Identifier: LGPL-2.1-or-later
"""Editing images of version 3 and vendors' variants of 4.0, which must stay what their kernels mount."""

import dataclasses
import lzma
import os
import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from support.dialect_reader import DialectReader
from support.firmware import check_trx
from support.image_builder import (
    NONE_64,
    Device,
    Directory,
    Fifo,
    File,
    Socket,
    Symlink,
    build_image,
    lzma_framed,
    lzma_open_ended,
    write_image,
    xz,
)
from support.programs import data_folder, needs_root, run, sqfsctl, sqfsctl_json
from support.repacking import differences, digest, in_scratch, refusal, text, warnings, write  # noqa: F401
from support.snapshots import snapshot, unsquashfs_snapshot


def tuned_lzma(header, dictionary=4096):
    """With lc 1, lp 2 and pb 0, which no encoder would take by itself."""
    filters = [{"id": lzma.FILTER_LZMA1, "lc": 1, "lp": 2, "pb": 0, "dict_size": dictionary}]
    return lambda data: header + lzma.compress(data, lzma.FORMAT_RAW, filters=filters)


def sized_without_marker(data):
    return b"\x5d" + struct.pack("<IQ", 1 << 23, len(data)) + lzma_open_ended(data)


def zlib_for_tables(data):
    """Only right for an image whose data blocks are all of 4096 bytes."""
    return lzma_framed(5)(data) if len(data) == 4096 else zlib.compress(data)


@dataclasses.dataclass
class Dialect:
    settings: dict  # the builder's
    lzma_header: int | None = None
    judge: str | None = None  # another program that reads it

    def read(self, image):
        avm = self.settings.get("little_endian_lengths", False)
        return DialectReader(Path(image).read_bytes(), self.lzma_header, avm)


V3, V30, BIG = {"version": 3}, {"version": 3, "superblock_fields": {"minor": 0}}, {"big_endian": True}
DIALECTS = {
    "3.1": Dialect(V3 | {"exportable": True}, judge="unsquashfs"),
    "3.1-big": Dialect(V3 | BIG | {"exportable": True}, judge="unsquashfs"),
    "3.0-check-data": Dialect(V30 | {"check_data": True}, judge="unsquashfs"),
    "3.0-openwrt": Dialect(V30 | BIG | {"compress": lzma_framed(0), "block_size": 8192}, 0, "7z"),
    "3.0-open-ended": Dialect(V30 | {"compress": lzma_open_ended}, 0),
    "3.0-dd-wrt": Dialect(V30 | {"magic": b"hsqt", "compress": tuned_lzma(bytes([0, 1, 2, 32]))}, 4),
    "3.0-7zip": Dialect(V30 | BIG | {"compress": lzma_framed(5, b"7zip")}, 5),
    "3.1-sqlzma": Dialect(V3 | {"magic": b"shsq", "compress": sized_without_marker}, 13, "7z"),
    "3.1-mixed": Dialect(V3 | {"compress": zlib_for_tables, "fragments": False}, 5),
    "4.0-big": Dialect(BIG | {"exportable": True}),
    "4.0-avm": Dialect(BIG | {"little_endian_lengths": True, "codec": 4, "compress": xz()}),
    "4.0-says-gzip": Dialect({"compress": lzma_framed(13, b"7zip")}, 13),
    "4.0-broadcom": Dialect({"magic": b"shsq", "codec": 2, "compress": tuned_lzma(b"\x13\0\x10\0\0")}, 5),
    "4.0-big-lzma": Dialect(BIG | {"codec": 2, "compress": lzma_framed(13)}, 13),
}
each_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)


def repack(image, *options):
    result = sqfsctl_json("repack", image, "new.sqfs", "--force", *options)
    sqfsctl("verify", "new.sqfs")
    return result


def contents(tree):
    return {path: entry["sha256"] for path, entry in tree.items() if "sha256" in entry}


def judge(program, image, tree):
    """Another program must find the same in the image."""
    shutil.rmtree("judged", ignore_errors=True)
    if program == "unsquashfs" and os.geteuid() == 0:
        expected = {path: {k: v for k, v in entry.items() if k != "names"} for path, entry in tree.items()}
        assert unsquashfs_snapshot(image, ignore=["first_name"]) == expected
    elif program:
        run("7z", "x", "-tsquashfs", "-ojudged", image, *(f"-x!{p}" for p in tree if "target" in tree[p]))
        assert contents(tree).items() <= contents(snapshot("judged")).items()


def random_entry(rng, version):
    owner = {"uid": rng.choice([0, 7, 70000]), "gid": rng.choice([0, 7, 99]), "mtime": rng.randrange(2**31)}
    mode, kind = {"mode": rng.randrange(0o10000) | 0o400}, rng.randrange(8)
    if version == 4 and kind > 5:
        owner["xattrs"] = {"trusted.a": b"a value to be shared", "user.b": bytes([kind])}
    if kind == 0:
        return Symlink("t" * rng.randrange(1, 200), **owner)
    if kind == 1:
        return Device(rng.choice("bc"), rng.randrange(256), rng.randrange(256), **owner, **mode)
    if kind == 2:
        return Fifo(**owner, **mode)
    return File(text(rng.random(), rng.choice([0, 1, 30, 60])), **owner, **mode)


def random_tree(rng, version):
    """Its tables take several blocks, and one directory needs an index."""
    directories = [{} for _ in range(12)]
    for i, directory in enumerate(directories[1:], 1):
        rng.choice(directories[:i])[f"dir{i}"] = Directory(directory, gid=i)
    entries = [random_entry(rng, version) for _ in range(350)]
    for i, entry in enumerate(
        entries + rng.choices([e for e in entries if not isinstance(e, Symlink)], k=40)
    ):
        directory = directories[1] if rng.random() < 0.8 else rng.choice(directories[:-1])
        directory[f"{rng.getrandbits(200):x}-{i}"] = entry
    directories[0] |= {"kept": text(1, 3 * 4096), "doomed": text(2, 5000), "n" * 255: b"a long name"}
    return directories[0]


@each_dialect
def test_random_trees_keep_their_dialect(dialect, request):
    rng = random.Random(request.node.name)
    write_image(Path("old.sqfs"), random_tree(rng, dialect.settings.get("version", 4)), **dialect.settings)
    old = dialect.read("old.sqfs")
    # Its repeats lie further apart than the smallest dictionary reaches.
    added = text(3, 5000) * 4 + bytes(40000) + rng.randbytes(9000) + text(4, 700)
    edit = ["--put", f"{write(Path('added'), added)}:/added", "--remove", "/doomed"]

    for options in [[], ["-b", "16K", *rng.choice([["-j", "0"], ["--preset", "fast"], ["--level", "6"]])]]:
        allowed = {"larger-dictionary"} if options else set()
        assert warnings(repack("old.sqfs", *edit, *options)).keys() <= allowed
        new = dialect.read("new.sqfs")
        assert differences(old.tree, new.tree) - {"."} == {"added", "doomed"}
        assert new.tree["added"]["sha256"] == digest(added)
        assert new.dialect == old.dialect
        assert (new.super["export_table"] == NONE_64) == (old.super["export_table"] == NONE_64)
        assert new.n_index_entries > 0
        assert (new.n_holes > 0) == (new.version == 4 or new.super["minor"] == 1)
        assert all(new.framings[kind] and new.framings[kind] <= old.framings[kind] for kind in new.framings)
        assert (new.blocks["kept"] == old.blocks["kept"]) == (not options)
        judge(dialect.judge, "new.sqfs", new.tree)


@pytest.mark.parametrize("name", ["3.0-7zip", "4.0-big", "4.0-avm", "4.0-big-lzma"])
def test_backhand_reads_what_other_programs_cannot(name):
    if not shutil.which("unsquashfs-backhand"):
        pytest.skip(
            "needs unsquashfs-backhand, from `cargo install backhand-cli --features v3_lzma,v4_lzma`"
        )
    settings = DIALECTS[name].settings | {"block_size": 65536}
    write_image(Path("old.sqfs"), random_tree(random.Random(name), settings.get("version", 4)), **settings)
    repack("old.sqfs", "--put", f"{write(Path('added'), text(3, 150000))}:/added", "--remove", "/doomed")
    run("unsquashfs-backhand", "--quiet", "-d", "judged", "new.sqfs")
    assert contents(DIALECTS[name].read("new.sqfs").tree).items() <= contents(snapshot("judged")).items()


def test_lzma_for_data_and_zlib_for_tables_stay_so():
    dialect = DIALECTS["3.1-mixed"]
    write_image(Path("old.sqfs"), {"a": text(1, 8192), "b": Socket()}, **dialect.settings)
    repack("old.sqfs", "-b", "8K")
    assert dialect.read("new.sqfs").framings == {
        "data": {(b"\x5d\0\0\1\0", "end marker")},
        "metadata": {"zlib"},
    }


def test_data_shows_the_framing_where_the_tables_are_raw():
    dialect = DIALECTS["3.0-openwrt"]
    write_image(Path("old.sqfs"), {"a": text(1, 8192)}, compress_tables=False, **dialect.settings)
    repack("old.sqfs", "--put", f"{write(Path('b'), text(2, 8192))}:/b")
    assert dialect.read("new.sqfs").framings["data"] == {(b"", "end marker")}


def test_nothing_is_compressed_where_no_block_shows_how():
    write_image(Path("old.sqfs"), {"a": b"a"}, version=3, compress=None)
    assert "stored-raw" in warnings(repack("old.sqfs", "--put", f"{write(Path('b'), text(2, 8192))}:/b"))
    assert DIALECTS["3.1"].read("new.sqfs").framings == {"data": set(), "metadata": set()}


@pytest.mark.parametrize("name", ["3.0-open-ended", "3.1-sqlzma", "3.0-dd-wrt"])
def test_workers_and_the_cache_do_not_change_the_image(name):
    """The cache first gets the same blocks in another framing."""
    files = {f"{i}": text(i % 20, 4500) for i in range(30)} | {"zeros": File(bytes(9000) + b"x")}
    write_image(Path("old.sqfs"), files, **DIALECTS[name].settings | {"superblock_fields": {"flags": 0x60}})
    write_image(Path("other.sqfs"), files, **DIALECTS["3.0-7zip"].settings)
    sqfsctl("repack", "other.sqfs", "warm.sqfs", "-b", "4K", "--cache-dir", "cache")
    images = set()
    for options in [["-j", "0"], ["-j", "2"], ["--cache-dir", "cache"], ["--cache-dir", "cache"]]:
        repack("old.sqfs", "-b", "4K", *options)
        images.add(Path("new.sqfs").read_bytes())
    assert len(images) == 1


@pytest.mark.parametrize("jobs", ["0", "2"])
def test_a_sparse_file_gets_no_holes_in_3_0(jobs):
    write_image(Path("old.sqfs"), {"a": text(1, 5000)}, **V30)
    os.truncate(write(Path("sparse"), b"x"), 1 << 20)
    repack("old.sqfs", "--put", "sparse:/sparse", "-j", jobs)
    assert DIALECTS["3.1"].read("new.sqfs").tree["sparse"]["sha256"] == digest(Path("sparse").read_bytes())


def test_small_blocks_grow_to_4k():
    write_image(Path("old.sqfs"), {"a": text(1, 5000), "b": b"b"}, version=3, block_size=1024)
    assert "other-format" in warnings(repack("old.sqfs", "--remove", "/b"))
    assert contents(DIALECTS["3.1"].read("new.sqfs").tree) == {"a": digest(text(1, 5000))}


@pytest.mark.parametrize(("key", "kind"), [("uid", "user"), ("gid", "group")])
def test_version_3_holds_255_ids_of_each_kind(key, kind):
    first = int(key == "gid")  # a group that equals its user takes no entry
    write_image(
        Path("old.sqfs"), {f"{i}": File(text(i, 99), **{key: first + i}) for i in range(255)}, version=3
    )
    repack("old.sqfs", "-b", "8K")
    assert DIALECTS["3.1"].read("new.sqfs").tree == DIALECTS["3.1"].read("old.sqfs").tree

    manifest = write(
        Path("manifest"), b"/new i 600 999 998 f\n" if key == "uid" else b"/new i 600 0 999 f\n"
    )
    assert f"at most 255 distinct {kind} ids" in refusal("old.sqfs", "--manifest", manifest)


@needs_root
def test_what_version_3_cannot_hold_is_named():
    write_image(Path("old.sqfs"), {"a": text(1, 5000)}, **V30)
    os.setxattr(write(Path("layer/labelled")), "user.label", b"x")
    assert warnings(repack("old.sqfs", "--overlay", "layer")) == {"xattrs-dropped": "/labelled"}
    assert "extended attributes" in refusal("old.sqfs", "--overlay", "layer", "--strict")

    os.mknod("layer/disk", 0o60600, os.makedev(8, 256))
    assert "/disk: SquashFS 3 cannot store the device 8:256" in refusal("old.sqfs", "--overlay", "layer")
    assert "at most 64K" in refusal("old.sqfs", "-b", "128K")
    assert "cannot name xz" in refusal("old.sqfs", "-c", "xz")
    assert "cannot name lzma" in refusal("old.sqfs", "-c", "lzma")


def test_another_compressor_is_used_only_when_asked():
    dialect = DIALECTS["3.0-openwrt"]
    write_image(Path("old.sqfs"), {"a": text(1, 5000)}, **dialect.settings)
    for name, framings in [("lzma", {(b"", "end marker")}), ("gzip", {"zlib"}), ("none", set())]:
        result = repack("old.sqfs", "-c", name)
        assert dialect.read("new.sqfs").framings["data"] == framings
        assert name == "none" or ("other-format" in warnings(result)) == (name == "gzip")


def test_version_2_is_only_converted():
    Path("old.sqfs").write_bytes(build_image({"a": b"a", "b": b"b"}, version=2))
    assert "writes only versions 3 and 4" in refusal("old.sqfs", "--remove", "/a")
    assert "converted" in warnings(repack("old.sqfs", "--remove", "/a", "--image-only"))


def test_version_2_can_be_replaced():
    Path("old.sqfs").write_bytes(b"vendor" + build_image({"a": b"a"}, version=2))
    Path("other.sqfs").write_bytes(build_image({"b": b"b"}))
    result = sqfsctl_json("repack", "old.sqfs", "out", "--replace-image", "other.sqfs")
    assert "other-format" in warnings(result)
    assert run("unsquashfs", "-o", 6, "-cat", "out", "b").stdout == b"b"


# Other people's images.


def real_edits(doomed):
    """A small edit, growth, shrinking and recompression, each with the paths that it changes."""
    small, large = write(Path("small"), text(1, 300)), write(Path("large"), text(2, 150000) + bytes(140000))
    yield ["--put", f"{small}:/small"], {"small"}
    yield ["--put", f"{large}:/large"], {"large"}
    yield ["--remove", doomed], {doomed}
    yield ["-b", "32K", "--preset", "fast"], set()


def check_edit(old, new, changed):
    found = differences(old.tree, new.tree) - {"."}
    assert changed <= found and {path.split("/")[0] for path in found} == changed
    assert new.dialect == old.dialect
    assert set().union(*new.framings.values()) == set().union(*old.framings.values())
    assert all(
        new.tree[name]["sha256"] == digest(Path(name).read_bytes()) for name in changed & new.tree.keys()
    )


VENDOR_IMAGES = {
    "avm_be.sqfs4": Dialect({"little_endian_lengths": True}),
    "avm_le.sqfs4": Dialect({}, judge="unsquashfs"),
    "lzma1_be.sqfs3": Dialect({}, 0, "7z"),
    "lzma1_le.sqfs3": Dialect({}, 0, "7z"),
    "zlib_be.sqfs3": Dialect({}, judge="unsquashfs"),
    "zlib_le.sqfs3": Dialect({}, judge="unsquashfs"),
}


@pytest.mark.parametrize("name", VENDOR_IMAGES)
def test_vendor_images(name):
    image, dialect = data_folder("SQFSD_VENDOR_IMAGES") / name, VENDOR_IMAGES[name]
    old = dialect.read(image)
    for options, changed in real_edits("testfile1"):
        repack(image, *options)
        new = dialect.read("new.sqfs")
        check_edit(old, new, changed)
        assert (new.super["mtime"] == new.super["bytes_used"]) == name.startswith("avm")
        judge(dialect.judge, "new.sqfs", new.tree)


@pytest.mark.unsanitized
def test_openwrt_firmware_of_version_3():
    firmware = data_folder("SQFSD_FIRMWARE") / "openwrt-10.03-wrt54g-trx-format3.bin"
    offset = firmware.read_bytes().index(b"hsqs")
    old = DialectReader(firmware.read_bytes()[offset:], 0)
    for options, changed in real_edits("www"):
        repack(firmware, *options)
        data = Path("new.sqfs").read_bytes()
        check_trx(data[32:])
        new = DialectReader(data[offset:], 0)
        check_edit(old, new, changed)
        assert (new.blocks["bin/busybox"] == old.blocks["bin/busybox"]) == bool(changed)
        judge("7z", write(Path("image"), data[offset:][: new.super["bytes_used"]]), new.tree)
