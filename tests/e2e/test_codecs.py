# SPDX-License-Identifier: LGPL-2.1-or-later
"""Blocks from our own parsers, judged by the decoders in Linux, which are stricter than the libraries."""

import random

import pytest

from support.programs import SQFSCTL, run, sqfsctl
from support.snapshots import kernel_snapshot, snapshot


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Noise between things that shrink, so that one block has stored and compressed parts."""
    tree, chance = tmp_path_factory.mktemp("codecs"), random.Random(1)
    words = [chance.randbytes(chance.randint(1, 4)).hex().encode() for _ in range(500)]
    text = b" ".join(chance.choices(words, k=20_000))
    table = b"".join((number * 24).to_bytes(8, "little") for number in range(10_000))
    noise = chance.randbytes(140_000)
    with open(SQFSCTL, "rb") as program:
        code = program.read(150_000)

    (tree / "mixed").write_bytes(
        noise + text + chance.randbytes(140_000) + table + b"\xff" * 300_000 + noise
    )
    (tree / "code").write_bytes(code)
    (tree / "run").write_bytes(b"a" * (1 << 20))
    return tree


@pytest.mark.parametrize("codec", ["zstd", "xz", "xz --bcj x86", "lzo"])
@pytest.mark.parametrize("flags", ["-b 4K", "-b 1M", "-b 64K --preset small"])
def test_the_kernel_reads_what_our_parsers_write(tree, tmp_path, codec, flags):
    image = tmp_path / "image"
    sqfsctl("pack", "-c", *codec.split(), *flags.split(), tree, image)

    assert run("rdsquashfs", "-c", "mixed", image).stdout == (tree / "mixed").read_bytes()
    assert kernel_snapshot(image) == snapshot(tree)
