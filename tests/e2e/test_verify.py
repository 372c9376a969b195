# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl verify: silent on what real writers make, exact about damage, and candid about portability."""

import lzma
import random
import zlib

import pytest

from support.image_builder import Builder, File, lzma_framed, write_image, xz
from support.programs import CODECS, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.random_tree import make_tree, text
from support.sample_images import NOISE, TEXT
from support.snapshots import mounted, snapshot

LARGE = {"block_size": 1 << 17}


def warning_kinds(image, *flags):
    return [warning["kind"] for warning in sqfsctl_json("verify", image, *flags)["warnings"]]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    tree = make_tree(tmp_path_factory.mktemp("verify") / "tree", seed=5, block_size=16384, n_entries=150)
    (tree / "wide").mkdir()
    for number in range(700):
        (tree / f"wide/{number:050}").touch()
    run("tar", "--xattrs", "-C", tree, "-cf", tree.with_suffix(".tar"), ".")
    return tree


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("writer", ["mksquashfs", "tar2sqfs", "sqfsctl"])
def test_real_writers_images_are_sound(source, tmp_path, writer, codec):
    image = tmp_path / "image"
    if writer == "sqfsctl":
        sqfsctl("pack", source, image, "-c", codec, "-b", "64K", "--exportable")
    elif writer == "mksquashfs":
        flags = ["-noI", "-noD", "-noF", "-noX"] if codec == "none" else ["-comp", codec]
        run("mksquashfs", source, image, "-b", "64K", *flags)
    else:
        flags = ["--no-tail-packing", "--exportable"] if codec == "none" else ["-c", codec]
        run("tar2sqfs", "-b", "64K", *flags, image, input=source.with_suffix(".tar").read_bytes())

    result = sqfsctl_json("verify", image)
    assert [warning["kind"] for warning in result["warnings"]] == ["legacy-lzma"] * (codec == "lzma")
    assert result["entries"] == len(snapshot(source))


def test_an_image_that_was_appended_to_is_sound(source, tmp_path):
    for _ in range(2):
        run("mksquashfs", source, tmp_path / "image", "-comp", "lz4", "-no-recovery")
    assert warning_kinds(tmp_path / "image") == []


def flip(path, *positions):
    data = bytearray(path.read_bytes())
    for position in positions:
        data[position] ^= 0x55
    path.write_bytes(data)


@pytest.mark.threads
@pytest.mark.parametrize("jobs", [0, 1, 4])
def test_damaged_blocks_name_their_files_and_no_others(tmp_path, jobs):
    rng = random.Random(jobs)
    files = {f"file{number:02}": File(text(rng, 4096 * 20)) for number in range(40)}
    tails = {
        "tail-a": File(text(rng, 1500)),
        "tail-b": File(text(rng, 1500)),
        "tail-c": File(text(rng, 4000)),
    }
    image = write_image(tmp_path / "image", files | {"links": {"second": files["file07"]}} | tails)
    result = sqfsctl_json("verify", image, "-j", jobs)
    assert (result["entries"], result["inodes"], result["blocks"], result["raw_bytes"]) == (46, 45, 802, 0)

    # The first fragment block is written once the third tail does not fit.
    flip(image, files["file07"].start + 20, files["file31"].start - 20, tails["tail-c"].start + 20)
    result = sqfsctl_json("verify", image, "-j", jobs, status=1)
    assert (result["damaged_blocks"], result["damaged_files"]) == (3, 5)
    assert result["error"]["message"].endswith(
        "3 blocks are damaged, in 5 files: file07, file30, links/second, tail-a, tail-b"
    )


def test_a_shared_block_is_tried_once_and_names_every_copy(tmp_path):
    tree, image = tmp_path / "tree", tmp_path / "image"
    tree.mkdir()
    for number in range(400):
        (tree / f"{number:060}").write_bytes(TEXT)
    run("mksquashfs", tree, image, "-no-fragments")
    assert sqfsctl_json("verify", image)["blocks"] == 1

    flip(image, 200)
    message = sqfsctl_error("verify", image)
    assert "1 block is damaged, in 400 files: " in message
    assert message.endswith(f" and {400 - message.count('0' * 57)} more\n")


def test_a_damaged_fragment_block_that_no_file_uses_is_found(tmp_path):
    orphan = File(TEXT[:3000], fields={"fragment": 2**32 - 1, "size": 0})
    image = write_image(tmp_path / "image", {"file": orphan})
    flip(image, orphan.start + 20)
    assert "1 fragment block is damaged, but in no file" in sqfsctl_error("verify", image)


def test_it_says_what_it_cannot_see(tmp_path):
    image = write_image(tmp_path / "image", {"file": NOISE})
    flip(image, 200)
    assert b"no checksums of its own" in sqfsctl("verify", image).stdout
    assert sqfsctl_json("verify", image)["raw_bytes"] == len(NOISE)


class Growing(Builder):
    def shrink(self, data):
        return zlib.compress(data), False


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (None, {}),
        (None, {"codec": 4, "compress": xz()}),
        ("small-blocks", {"block_size": 32768}),
        ("no-padding", {"pad": False}),
        ("legacy-lzma", {"codec": 2, "compress": lzma_framed(13)}),
        ("old-format", {"version": 3}),
        ("vendor-format", {"big_endian": True}),
        ("vendor-format", {"magic": b"shsq"}),
        ("vendor-format", {"compress": lzma_framed(5)}),
        ("compressor-options", {"codec": 5, "compress": None}),
        ("compressor-options", {"codec": 4, "compress": xz(), "options": (9999).to_bytes(8, "little")}),
        (
            "unmountable-block",
            {"codec": 4, "compress": xz(check=lzma.CHECK_CRC64), "compress_tables": False},
        ),
        ("unmountable-block", {"codec": 4, "compress": xz(dictionary=1 << 23)}),
        ("unsquashfs-refuses", {"superblock_fields": {"flags": 4}}),
        ("unreachable-inodes", {"superblock_fields": {"n_inodes": 9}}),
    ],
)
def test_portability(tmp_path, kind, settings):
    image = write_image(tmp_path / "image", {"file": TEXT}, **LARGE | settings)
    assert warning_kinds(image) == ([kind] if kind else [])
    sqfsctl("verify", "--strict", image, status=1 if kind else 0)


@needs_root
@pytest.mark.parametrize("compress", [xz(check=lzma.CHECK_CRC64), xz(dictionary=1 << 23)])
def test_the_kernel_does_refuse_an_unmountable_block(tmp_path, compress):
    image = write_image(
        tmp_path / "image", {"file": TEXT}, codec=4, compress=compress, compress_tables=False
    )
    with mounted(image) as point, pytest.raises(OSError, match="Input/output"):
        (point / "file").read_bytes()


def test_oddities_of_tables_are_warnings(tmp_path):
    image, one_name = tmp_path / "image", File(b"x", fields={"n_links": 1})
    assert warning_kinds(write_image(image, {"a": one_name, "b": one_name}, **LARGE)) == ["link-count"]

    image.write_bytes(Growing(**LARGE).build({"file": TEXT}))
    assert warning_kinds(image) == ["grown-metadata"]

    # Without its superblock entry, the export table is left over at the end of the directory table.
    write_image(image, {"a": b""}, exportable=True, superblock_fields={"export_table": 2**64 - 1}, **LARGE)
    assert warning_kinds(image) == ["short-metadata", "unused-metadata"]
