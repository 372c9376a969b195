# SPDX-License-Identifier: LGPL-2.1-or-later
"""To the front ends a level means a size, unless $SQFSD_EXACT_LEVELS says otherwise."""

import random
import shutil
import struct
from pathlib import Path

import pytest

from support.programs import BUILD, run, sqfsctl

pytestmark = pytest.mark.slow

OURS = BUILD / "tools/compat/mksquashfs"
ORIGINAL = "/usr/bin/mksquashfs"
SUPERBLOCK_SIZE = 96
HAS_OPTIONS = 0x400
OPENWRT = "-comp xz -Xpreset 9 -Xe -Xlc 0 -Xlp 2 -Xpb 2 -b 256k"


@pytest.fixture(autouse=True)
def text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SQFSD_EXACT_LEVELS", raising=False)
    Path("tree").mkdir()
    generator = random.Random(1)
    words = [bytes(generator.choices(range(48, 123), k=generator.randrange(2, 9))) for _ in range(900)]
    Path("tree/text").write_bytes(b" ".join(generator.choices(words, k=6000)))


def pack(program, flags):
    run(program, "tree", "image", "-noappend", "-nopad", "-no-xattrs", *flags.split())
    return Path("image").read_bytes()


def options_and_data(image):
    """The options block with its header, and all from there to the inode table."""
    (flags,) = struct.unpack_from("<H", image, 24)
    (inode_table,) = struct.unpack_from("<Q", image, 64)
    start = SUPERBLOCK_SIZE + (2 + image[SUPERBLOCK_SIZE] if flags & HAS_OPTIONS else 0)
    return image[SUPERBLOCK_SIZE:start], image[start:inode_table]


@pytest.mark.parametrize(
    "codec, level, by_library",
    [
        *(("zstd", level, level < 13) for level in (1, 12, 13, 15, 16, 19, 22)),
        *(("lzo", level, level < 8) for level in (1, 7, 8, 9)),
        *(("gzip", level, False) for level in (1, 3, 4, 6, 8, 9)),
    ],
)
def test_a_level_is_recorded_and_its_size_is_reached(codec, level, by_library, monkeypatch):
    flags = f"-comp {codec} -Xcompression-level {level}"
    their_options, their_data = options_and_data(pack(ORIGINAL, flags))
    options, data = options_and_data(pack(OURS, flags))
    assert run("/usr/bin/unsquashfs", "-cat", "image", "text").stdout == Path("tree/text").read_bytes()
    assert options == their_options
    # On one generated kind of data, zstd's parser may lose 2%. Real files are held to the very size below.
    assert len(data) <= len(their_data) * (1.02 if codec == "zstd" else 1)

    monkeypatch.setenv("SQFSD_EXACT_LEVELS", "1")
    exact = options_and_data(pack(OURS, flags))
    sqfsctl("pack", "tree", "direct", "-c", codec, "--level", level)
    assert exact == options_and_data(Path("direct").read_bytes())
    if codec != "gzip":  # neighbouring levels of libdeflate may agree
        assert (data == exact[1]) == by_library
    if codec == "zstd":
        assert exact[1] == their_data


def test_lz4s_high_compression_is_recorded_and_its_size_is_reached(monkeypatch):
    their_options, their_data = options_and_data(pack(ORIGINAL, "-comp lz4 -Xhc"))
    options, data = options_and_data(pack(OURS, "-comp lz4 -Xhc"))
    assert run("/usr/bin/unsquashfs", "-cat", "image", "text").stdout == Path("tree/text").read_bytes()
    assert options == their_options
    assert len(data) <= len(their_data)
    assert data != their_data

    monkeypatch.setenv("SQFSD_EXACT_LEVELS", "1")
    assert options_and_data(pack(OURS, "-comp lz4 -Xhc")) == (their_options, their_data)


@pytest.fixture
def real_files(debian_root):
    """About 1 MB of machine code and text."""
    shutil.copy(debian_root.directory / "usr/bin/tar", "tree")
    shutil.copytree(debian_root.directory / "usr/share/perl5/Debconf", "tree/perl", symlinks=True)


@pytest.mark.unsanitized
@pytest.mark.parametrize("block_size", ["128K", "256K", "1M"])
@pytest.mark.parametrize("codec, level", [("zstd", 15), ("zstd", 19), ("zstd", 22), ("lzo", 9), ("gzip", 6)])
def test_real_files_are_no_larger_than_from_the_original(real_files, codec, level, block_size):
    flags = f"-comp {codec} -Xcompression-level {level} -b {block_size}"
    assert len(pack(OURS, flags)) <= len(pack(ORIGINAL, flags))


@pytest.mark.unsanitized
def test_openwrts_settings_beat_liblzma(real_files, monkeypatch):
    """Only OpenWrt's build of the original has these flags."""
    size = len(pack(OURS, OPENWRT))
    monkeypatch.setenv("SQFSD_EXACT_LEVELS", "1")
    assert size < len(pack(OURS, OPENWRT))


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["-comp zstd -Xcompression-level 19", OPENWRT])
def test_counting_numbers_are_no_larger_than_from_the_library(flags, monkeypatch):
    Path("tree/text").write_text("".join(f"{i}\n" for i in range(40000)))
    _, data = options_and_data(pack(OURS, flags))
    monkeypatch.setenv("SQFSD_EXACT_LEVELS", "1")
    assert len(data) <= len(options_and_data(pack(OURS, flags))[1])


@pytest.mark.unsanitized
@pytest.mark.parametrize("level, by_library", [(14, True), (16, False), (19, False)])
def test_who_compresses_a_zstd_level_in_long_blocks(level, by_library):
    Path("tree/text").write_bytes(Path("tree/text").read_bytes() * 8)
    flags = f"-comp zstd -Xcompression-level {level} -b 1M"
    _, data = options_and_data(pack(OURS, flags))
    _, theirs = options_and_data(pack(ORIGINAL, flags))
    assert len(data) <= 1.02 * len(theirs)
    assert (data == theirs) == by_library


@pytest.mark.parametrize(
    "flags, by_library",
    [("-Xpreset 5", True), ("-Xpreset 6", False), ("-Xpreset 0 -Xe", False), ("-Xpreset 9 -b 512K", False)],
)
def test_who_compresses_an_xz_level(flags, by_library, monkeypatch):
    _, data = options_and_data(pack(OURS, f"-comp xz {flags}"))
    monkeypatch.setenv("SQFSD_EXACT_LEVELS", "1")
    _, exact = options_and_data(pack(OURS, f"-comp xz {flags}"))
    assert len(data) <= len(exact)
    assert (data == exact) == by_library


def test_bad_values_are_refused(monkeypatch):
    result = run(OURS, "tree", "image", "-comp", "zstd", "-Xcompression-level", 23, status=1)
    assert b"zstd has no level 23" in result.stderr

    monkeypatch.setenv("SQFSD_EXACT_LEVELS", "perhaps")
    assert b"$SQFSD_EXACT_LEVELS" in run(OURS, "tree", "image", status=1).stderr
    assert not Path("image").exists()
