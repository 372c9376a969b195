# SPDX-License-Identifier: LGPL-2.1-or-later
"""Single files of the Silesia corpus, written and read through both ways in, by codec, level and block size.

With two processes, one writes the file, the image is committed, and another reads it from there. With one,
the writer reads its file back before the commit."""

import math
import statistics
import struct
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from .. import plots
from ..bench import Bench, remove
from ..process import Command, Failure, Unavailable, Usage, measure, require_fuse
from ..results import Result
from ..tools import OURS, Settings
from ..trees import Tree
from ..ways import WAYS, empty_image, point_of, run_inside

LEVELS: dict[str, list[int | None]] = {"none": [None], "lz4": [-3, 0, 9], "zstd": [-5, 3, 15]}
BLOCK_SIZES = ["64K", "256K", "1M"]
SUMMARY_BLOCK_SIZE = "256K"
TABLES_SLACK = 256  # bytes by which two images of the same data blocks may differ

PROGRAM = """
import sys
source, path, *steps = sys.argv[1:]
with open(source, "rb") as file:
    content = file.read()
if "write" in steps:
    with open(path, "wb") as file:
        file.write(content)
if "read" in steps:
    with open(path, "rb") as file:
        sys.exit(0 if file.read() == content else "what was read differs from the source")
"""


@dataclass(frozen=True)
class Trial:
    """One file with one configuration and block size."""

    file: str
    configuration: str
    block: str
    original_bytes: int
    committed_bytes: int
    results: dict[str, Result]  # by column


def stage(path: Path, directory: Path, sample: int) -> Tree:
    """The corpus is handed out with each file in a zip of its own."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    else:
        content = path.read_bytes()
    directory.mkdir()
    (directory / "file").write_bytes(content[: math.ceil(len(content) / sample)])
    return Tree(directory)


def checked_size(bench: Bench, image: Path, source: Path) -> int:
    """Without padding, which is what the superblock gives."""
    copy = bench.scratch / "copy"
    measure(Command(["unsquashfs", "-cat", image, "file"], stdout=copy))
    if copy.read_bytes() != source.read_bytes():
        raise Failure("the file in the image differs from its source")
    with open(image, "rb") as file:
        return int(struct.unpack_from("<Q", file.read(48), 40)[0])


def run_trial(bench: Bench, name: str, tree: Tree, variant: Settings, block: str, ways: list[str]) -> Trial:
    image, source = bench.scratch / "image.sqfs", tree.directory / "file"
    settings = Settings(variant.codec, variant.level, flags=("-b", block))
    empty, results, sizes = empty_image(bench, settings), {}, []

    def time(column: str, way: str, *steps: str) -> None:
        def once() -> Usage:
            if "write" in steps:
                image.write_bytes(empty)
            words = [
                sys.executable,
                "-IS",
                "-c",
                PROGRAM,
                str(source),
                str(point_of(bench) / "file"),
                *steps,
            ]
            return run_inside(bench, way, image, Command(words), "write" in steps, variant.level)

        runs = bench.repeat(once, fill=False)
        if "write" in steps:
            sizes.append(checked_size(bench, image, source))
        results[column] = bench.record(OURS, f"{column}, {variant}, {block}, {name}", runs, image)

    for way in ways:
        time(f"{way} write", way, "write")
        time(f"{way} read", way, "read")
        time(f"{way} both", way, "write", "read")

    # Equal sizes show that the commits compressed as the configuration says.
    remove(image)
    measure(bench.tools.pack(OURS, tree, "directory", settings, image))
    sizes.append(checked_size(bench, image, source))
    if max(sizes) - min(sizes) > TABLES_SLACK:
        raise Failure(f"the commits and the pack of {name} with {settings} differ in size: {sizes}")
    return Trial(name, str(variant), block, source.stat().st_size, sizes[0], results)


def total_seconds(trials: Sequence[Trial], column: str) -> tuple[float, float]:
    """The mean and deviation of the time for all files: of their first runs, their second, and so on."""
    totals = [sum(times) for times in zip(*(trial.results[column].times for trial in trials), strict=True)]
    return statistics.mean(totals), statistics.stdev(totals) if len(totals) > 1 else 0


def summary_row(trials: Sequence[Trial]) -> list[str]:
    original = sum(trial.original_bytes for trial in trials)
    return [
        trials[0].configuration,
        f"{original / sum(trial.committed_bytes for trial in trials):.2f}",
        *("{:.2f} ±{:.2f}".format(*total_seconds(trials, column)) for column in trials[0].results),
    ]


def write_csv(bench: Bench, trials: Sequence[Trial]) -> None:
    header = "file configuration block step original_bytes committed_bytes mean_s deviation_s"
    bench.results.append("silesia.csv", header.split())
    for trial in trials:
        sizes = trial.original_bytes, trial.committed_bytes
        for column in trial.results:
            times = (f"{seconds:.6f}" for seconds in total_seconds([trial], column))
            row = [trial.file, trial.configuration, trial.block, column, *sizes, *times]
            bench.results.append("silesia.csv", row)


def group(trials: Sequence[Trial], block: str) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        if trial.block == block:
            groups.setdefault(trial.configuration, []).append(trial)
    return groups


def plot(bench: Bench, trials: Sequence[Trial]) -> None:
    columns = list(trials[0].results)
    bars = {
        configuration: {column: total_seconds(members, column)[0] for column in columns}
        for configuration, members in group(trials, SUMMARY_BLOCK_SIZE).items()
    }
    plots.bars(bench.results.figure("silesia"), bars, f"seconds for all files, {SUMMARY_BLOCK_SIZE} blocks")

    for name in dict.fromkeys(trial.file for trial in trials):
        points: dict[str, list[tuple[float, float]]] = {}
        for trial in trials:
            if trial.file == name:
                point = trial.results[columns[0]].seconds, trial.original_bytes / trial.committed_bytes
                points.setdefault(trial.configuration, []).append(point)
        labels = (f"{columns[0]} of {name}: seconds, at each block size", "compression ratio")
        plots.curves(bench.results.figure(f"silesia-{name}"), points, labels, joined=False)


def summarize(bench: Bench, trials: Sequence[Trial]) -> None:
    header = ["Settings", "Ratio", *trials[0].results]
    for block in BLOCK_SIZES:
        groups = group(trials, block).values()
        megabytes = sum(trial.original_bytes for trial in next(iter(groups))) / 1e6
        bench.results.note(f"{block} blocks: seconds for all {megabytes:.1f} MB, as mean and deviation.")
        bench.results.table(header, [summary_row(members) for members in groups])


def usable_ways(bench: Bench) -> list[str]:
    try:
        require_fuse()
    except Unavailable as reason:
        bench.results.note(f"The mount is left out: {reason}")
        return ["exec"]
    return WAYS


def silesia(bench: Bench) -> None:
    """Writing and reading the files in --silesia through mount and exec, by codec, level and block size"""
    if not bench.choices.silesia:
        raise Unavailable("name the folder that holds the Silesia corpus with --silesia")

    variants = [Settings(codec, level) for codec in bench.codecs(list(LEVELS)) for level in LEVELS[codec]]
    ways, trials = usable_ways(bench), []
    for path in sorted(filter(Path.is_file, bench.choices.silesia.iterdir())):
        name = "".join(letter if letter.isalnum() else "-" for letter in path.stem)
        tree = stage(path, bench.scratch / "silesia", bench.choices.sample)
        trials += [run_trial(bench, name, tree, *case, ways) for case in product(variants, BLOCK_SIZES)]
        remove(tree.directory)
    if not trials:
        raise Unavailable(f"it needs a file in --silesia, and one of the codecs {', '.join(LEVELS)}")

    write_csv(bench, trials)
    summarize(bench, trials)
    plot(bench, trials)
