# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which programs can compress, and whether Linux, which is stricter than the libraries, reads our blocks."""

import random
import re

import pytest

from support.fuzz_seeds import WRITERS
from support.programs import BUILD, SQFSCTL, SQFSD, run, sqfsctl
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
    # gzip's parser takes only blocks in which a few strings are very common.
    (tree / "bitmap").write_bytes(bytes(chance.choices(b"\0\1\2\x80", [200, 1, 1, 1], k=300_000)))
    (tree / "bits").write_bytes(bytes(chance.choices(b"01", k=100_000)))
    return tree


@pytest.mark.parametrize("codec", ["zstd", "gzip", "xz", "xz --bcj x86", "lzo", "lz4 --preset high"])
@pytest.mark.parametrize("flags", ["-b 4K", "-b 1M", "-b 64K --preset small"])
def test_the_kernel_reads_what_our_parsers_write(tree, tmp_path, codec, flags):
    image = tmp_path / "image"
    sqfsctl("pack", "-c", *codec.split(), *flags.split(), tree, image)

    assert run("rdsquashfs", "-c", "mixed", image).stdout == (tree / "mixed").read_bytes()
    assert kernel_snapshot(image) == snapshot(tree)


COMPRESSING = {
    "zstd": r"ZSTD_(compress|\w*CCtx).*",
    "libdeflate": r"libdeflate_\w*_compress(or)?",
    "zlib": r"deflate.*|compress2?",
    "liblzma": r"lzma_\w*_encoder.*|lzma_\w*_buffer_encode|lzma_lzma_preset",
    "lzo": r"lzo\w*_compress.*",
    "lz4": r"LZ4_compress.*",
}


def compressing_libraries(program):
    """Those of which the program imports a function that compresses."""
    listing = run("nm", "--dynamic", "--undefined-only", "--format=just-symbols", program).stdout.decode()
    imports = [symbol.partition("@")[0] for symbol in listing.split()]
    return {name for name, pattern in COMPRESSING.items() if any(re.fullmatch(pattern, s) for s in imports)}


def test_sqfsctl_and_the_library_link_no_encoder():
    assert compressing_libraries(SQFSD) == set(COMPRESSING)
    for program in [BUILD / "libsqfsd/libsqfsd.so.1", SQFSCTL]:
        assert compressing_libraries(program) == set(), program


@pytest.mark.parametrize(
    "target", ["encode-gzip", "encode-lz4", "encode-lzma", "encode-lzo", "encode-zstd", "xz"]
)
def test_a_fuzzer_passes_its_seeds(tmp_path, target):
    WRITERS[target](tmp_path)
    seeds = list(tmp_path.iterdir())

    assert run(BUILD / f"tests/fuzz/fuzz-{target}", *seeds).stderr.count(b"Running: ") == len(seeds) > 0
