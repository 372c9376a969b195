# SPDX-License-Identifier: LGPL-2.1-or-later
"""The kinds of data that need more of our parsers than a root file system does, against mksquashfs."""

import random
import struct
import sys

import pytest

from support.programs import ROOT, run, sqfsctl

sys.path.insert(0, str(ROOT))
from benchmarks import data_kinds  # noqa: E402

SIZE = 256 * 1024


def generate(kind):
    if kind != "hiss":
        return data_kinds.generate(kind, SIZE)
    chance = random.Random(1)
    return b"".join(struct.pack("<h", round(chance.gauss(0, 300))) for _ in range(SIZE // 2))


@pytest.mark.parametrize(
    ("kind", "codec", "ratio_max"),
    [
        ("seq", "xz", 0.8),
        ("counter", "xz", 0.8),
        ("hiss", "xz", 0.97),
        ("four-letters", "xz", 1),
        ("binary-digits", "xz", 1.02),
        ("padded-records", "xz", 0.99),
        ("four-letters", "zstd", 1),
        ("binary-digits", "zstd", 1),
        ("flat-pixels", "xz", 0.95),
        ("flat-pixels", "zstd", 1),
        ("flat-pixels", "lzo", 1.02),
        ("repeated-pattern", "lzo", 1.02),
    ],
)
def test_a_kind_of_data_is_about_as_small_as_from_mksquashfs(tmp_path, kind, codec, ratio_max):
    tree, ours, theirs = tmp_path / "tree", tmp_path / "ours.sqfs", tmp_path / "theirs.sqfs"
    data = generate(kind)
    tree.mkdir()
    (tree / "file").write_bytes(data)

    sqfsctl("pack", tree, ours, "-c", codec, "--no-pad")
    run("/usr/bin/mksquashfs", tree, theirs, "-comp", codec, "-nopad")

    assert run("/usr/bin/unsquashfs", "-cat", ours, "file").stdout == data
    assert ours.stat().st_size <= ratio_max * theirs.stat().st_size
