# SPDX-License-Identifier: LGPL-2.1-or-later
"""Single files of the Silesia corpus, by codec, level and block size."""

import shutil
import zipfile
from itertools import product
from pathlib import Path

from .. import plots
from ..bench import Bench, remove
from ..process import Unavailable
from ..tools import OURS, Settings
from ..trees import Tree

LEVELS: dict[str, list[int | None]] = {"none": [None], "lz4": [-3, 0, 9], "zstd": [-5, 3, 15]}
BLOCK_SIZES = ["64K", "256K", "1M"]
HEADER = ["File", "Settings", "Block", "Stored bytes", "Ratio", "Write s", "Read s", "Read mounted s"]

Points = dict[str, list[tuple[float, float]]]


def stage(path: Path, directory: Path) -> Tree:
    """The corpus is handed out with each file in a zip of its own."""
    directory.mkdir()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(directory)
    else:
        shutil.copyfile(path, directory / "file")
    return Tree(directory)


def measure_file(bench: Bench, name: str, tree: Tree, rows: list[list[str]]) -> Points:
    image, original = bench.scratch / "image.sqfs", sum(tree.file_sizes.values())
    variants = [Settings(codec, level) for codec in bench.codecs(list(LEVELS)) for level in LEVELS[codec]]
    points: Points = {}

    for variant, block in product(variants, BLOCK_SIZES):
        case = f"{variant}, {block}, {name}"
        settings = Settings(variant.codec, variant.level, flags=("-b", block, "--no-pad"))
        command = bench.tools.pack(OURS, tree, "directory", settings, image)
        write = bench.time(OURS, f"write {case}", command, image, bench.image_check(tree), fill=False)
        read = bench.to_tar(OURS, f"read {case}", image, tree, fill=False)
        try:
            mounted = f"{bench.read_mounted(OURS, f'mount {case}', image, tree, fill=False).seconds:.4f}"
        except Unavailable:
            mounted = "no FUSE"

        ratio = original / write.output_bytes
        rows.append(
            [
                name,
                str(variant),
                block,
                str(write.output_bytes),
                f"{ratio:.2f}",
                f"{write.seconds:.4f}",
                f"{read.seconds:.4f}",
                mounted,
            ]
        )
        points.setdefault(str(variant), []).append((write.seconds, ratio))
    return points


def silesia(bench: Bench) -> None:
    """The files in --silesia with none, lz4 and zstd at several levels and block sizes"""
    if not bench.choices.silesia:
        raise Unavailable("name the folder that holds the Silesia corpus with --silesia")

    rows: list[list[str]] = []
    together: Points = {}
    labels = ("seconds to write, at each block size", "compression ratio")
    for number, path in enumerate(sorted(filter(Path.is_file, bench.choices.silesia.iterdir()))):
        name = "".join(letter if letter.isalnum() else "-" for letter in path.stem)
        tree = stage(path, bench.scratch / f"silesia-{number}")
        points = measure_file(bench, name, tree, rows)
        remove(tree.directory)
        plots.curves(bench.results.figure(f"silesia-{name}"), points, labels, joined=False)
        together[name] = [point for series in points.values() for point in series]

    bench.results.table(HEADER, rows)
    plots.curves(bench.results.figure("silesia"), together, labels, joined=False)
