# SPDX-License-Identifier: LGPL-2.1-or-later
"""One kind of data at a time, where a whole tree's average would hide a loss."""

from .. import data_kinds
from ..bench import Bench, remove
from ..process import Unavailable, Word
from ..results import Result
from ..tools import OURS, Settings, squashfs_tools_flags
from ..trees import Tree
from .peers import judge_size, judge_speed

ORIGINAL = "mksquashfs"
GROWTH_MAX = 0.02
HEADER = ["Kind", "Codec", "Original's bytes", "Default: size", "Speed", "Front end: size", "Speed"]


def compare(bench: Bench, kind: str, tree: Tree, codec: str) -> list[str]:
    """Without padding, which would hide the differences between images of a few kilobytes."""
    image, case = bench.scratch / "image.sqfs", f"{kind}, {codec}"
    words: list[Word] = [
        tree.directory,
        image,
        "-noappend",
        "-nopad",
        *squashfs_tools_flags(Settings(codec)),
    ]
    ours = {
        "default": bench.tools.pack(OURS, tree, "directory", Settings(codec, flags=("--no-pad",)), image),
        "front end": bench.tools.front_end(ORIGINAL, *words),
    }

    check = bench.image_check(tree, ORIGINAL)
    original = bench.time(ORIGINAL, case, bench.tools.command(ORIGINAL, *words), image, check, fill=False)
    row = [kind, codec, str(original.output_bytes)]
    for name, command in ours.items():
        result = bench.time(OURS, f"{case}, {name}", command, image, check, fill=False)
        row += judge(bench, result, original)
    return row


def judge(bench: Bench, ours: Result, original: Result) -> list[str]:
    judge_size(bench, ours, [original], GROWTH_MAX)
    judge_speed(bench, ours, [original], 1)
    return [
        f"{ours.output_bytes / original.output_bytes - 1:+.1%}",
        f"{original.seconds / ours.seconds:.1f}x",
    ]


def kinds(bench: Bench) -> None:
    """The default preset and the front end against mksquashfs, on generated kinds of data"""
    if not bench.tools.present([ORIGINAL]):
        raise Unavailable(f"it needs {ORIGINAL}")

    rows = []
    for kind in data_kinds.KINDS:
        directory = bench.scratch / f"kind-{kind}"
        directory.mkdir()
        (directory / kind).write_bytes(data_kinds.generate(kind, bench.choices.kind_bytes))
        tree = Tree(directory)
        for codec in bench.codecs(["gzip", "zstd", "xz", "lzo", "lz4"]):
            rows.append(compare(bench, kind, tree, codec))
        remove(directory)
    bench.results.table(HEADER, rows)
