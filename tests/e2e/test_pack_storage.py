# SPDX-License-Identifier: LGPL-2.1-or-later
"""The flags of a sort file, which choose how single files are stored."""

import random
import shutil

import pytest

from support.buses import eventually, opened
from support.originals import COMPAT
from support.programs import run, sqfsctl
from support.snapshots import kernel_snapshot, mounted, snapshot
from support.storage import stored

BLOCK = 4096
TEXT = b"".join(b"line %d\n" % number for number in range(1000))[: 2 * BLOCK + 100]
FLAGS = (
    """compress dont_compress fragment dont_fragment pack_tail dont_pack_tail dont_deduplicate nosparse
    align=512 align=64K""".split()
    + [f"group={number}" for number in range(9)]
)


@pytest.fixture
def pack(tmp_path, packer):
    """Takes (name, content, flags) for each file. Checks the image, and returns how each is stored."""

    def pack(files, *options):
        tree, sort = tmp_path / "tree", tmp_path / "sort"
        tree.mkdir()
        for name, content, _ in files:
            (tree / name).write_bytes(content)
        sort.write_text("".join(f"{name} 0 [{flags}]\n" for name, _, flags in files if flags))

        serial, parallel = (packer.pack(tree, "-b", "4K", "--sort", sort, "-j", j, *options) for j in "02")
        assert serial == parallel
        assert kernel_snapshot(packer.image) == snapshot(tree)
        sqfsctl("verify", packer.image)
        assert run("rdsquashfs", "--cat", files[0][0], packer.image).stdout == files[0][1]
        return [stored(packer.image, name) for name, _, _ in files[:6]]

    return pack


def test_equal_files_share_blocks_only_if_stored_alike(pack):
    flags = ["", "dont_compress", "dont_compress", "dont_deduplicate", "align=64K", "compress"]
    plain, raw, raw_again, own, aligned, again = pack([(str(i), TEXT, each) for i, each in enumerate(flags)])

    assert plain.blocks == ["compressed"] * 2 and plain == again
    assert raw.blocks == ["uncompressed"] * 3 and raw.fragment is None and raw == raw_again
    assert own.start > raw.start and own.offset != plain.offset
    assert aligned.start == 65536 and aligned.fragment is None


def test_fragments_groups_and_holes(pack):
    a, b, c, alone, whole, zeros = pack(
        [
            ("a", b"a", "group=one"),
            ("b", b"b", "group=two"),
            ("c", b"c", "group=one"),
            ("d", b"d", "dont_fragment"),
            ("e", TEXT, "dont_pack_tail"),
            ("f", bytes(BLOCK), " nosparse , dont_compress "),
        ]
    )
    assert a.fragment == c.fragment != b.fragment
    assert alone.fragment is whole.fragment is None
    assert zeros.blocks == ["uncompressed"]


def test_flags_go_before_options(pack):
    files = [("a", b"a", "fragment"), ("b", b"b", ""), ("c", TEXT, "fragment,pack_tail")]
    assert [file.fragment for file in pack(files, "--no-fragments")] == [0, None, 0]


@pytest.mark.parametrize("seed", range(6))
def test_random_flags_on_files_that_are_much_alike(pack, seed):
    chance = random.Random(seed)
    blocks = [TEXT[:BLOCK], bytes(BLOCK), chance.randbytes(BLOCK)]

    def content():
        run = b"".join(chance.choices(blocks, k=chance.choice([0, 1, 3])))
        return run + TEXT[chance.randrange(30) : chance.choice([0, 50, 3000])]

    files = [(f"{i:03}", content(), ",".join(chance.sample(FLAGS, chance.randrange(4)))) for i in range(400)]
    pack(files, *[[], ["--no-fragments"], ["--no-tail-packing"]][seed % 3])


@pytest.mark.parametrize(
    "text, saying",
    [
        ("a 1 [fast]", "sort:1: there is no flag 'fast'"),
        ("a [nosparse]", "sort:1: expected a path and a priority"),
        ("a 1 [align=3K]", "not a power of two"),
        ("".join(f"a 1 [group={i}]\n" for i in range(65)), "sort:65: there can be no more than 64"),
    ],
    ids=["unknown", "no-priority", "alignment", "groups"],
)
def test_bad_flags(tmp_path, packer, text, saying):
    (tmp_path / "sort").write_text(text)
    packer.refuses(tmp_path, "--sort", tmp_path / "sort", saying=saying)


def test_appending_keeps_and_heeds_the_storage_of_files(tmp_path):
    for side in ("old", "new"):
        (tmp_path / side).mkdir()
        for name in "ab":
            (tmp_path / side / f"{side}-{name}").write_bytes(name.encode() + TEXT)
    image = tmp_path / "image"
    for side, action in [("old", "align(64K)@name(*-b)"), ("new", "uncompressed@name(*-a)")]:
        run(COMPAT / "mksquashfs", tmp_path / side, image, "-b", "4K", "-action", action)

    assert stored(image, "old-b").start == stored(image, "new-b").start == 65536
    assert stored(image, "new-a").blocks == ["uncompressed"] * 3
    sqfsctl("verify", image)
    assert sqfsctl("cat", image, "old-b").stdout == b"b" + TEXT


def test_a_cancel_ends_the_padding(bus, tmp_path):
    """One batch holds all these files, and would be followed by 64 GiB of zeros."""
    (tmp_path / "tree").mkdir()
    for i in range(1000):
        (tmp_path / f"tree/{i}").write_text(str(i))

    with mounted("tmpfs", "tmpfs", "size=1G") as scratch, bus.daemon(), bus.client() as client:
        with opened(tmp_path / "tree") as tree, opened(scratch) as folder:
            job = client.submit("Pack", tree, folder, b"a", {"action": ("aay", [b"align(64M)@true"])})
        eventually(lambda: shutil.disk_usage(scratch).used > 1 << 20)
        client.cancel(job)

        peak = 0
        while client.wait(job, 1000)["State"] == "running":
            peak = max(peak, shutil.disk_usage(scratch).used)
        assert peak < 768 << 20
