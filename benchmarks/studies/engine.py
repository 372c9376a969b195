# SPDX-License-Identifier: LGPL-2.1-or-later
"""How the engine's own choices bear on speed: workers, fragments, and the way it does I/O."""

import json
import os
import stat
import tempfile
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from .. import plots, trees
from ..bench import Bench, remove
from ..process import measure, run
from ..tools import CODECS, CPUS, OURS, Settings
from ..trees import Tree

PLAIN_CODECS = [codec for codec in CODECS if codec != "xz-bcj"]
SCALING_RUNS = 4


def worst_time(bench: Bench, settings: Settings, jobs: int) -> float:
    return bench.pack(settings.with_jobs(jobs), bench.sources()[0], iterations=SCALING_RUNS).worst


def scaling(bench: Bench) -> None:
    """The serial reference and 1 to 16 workers; of four runs the worst counts"""
    rows, series = [], {}
    for codec in bench.codecs(PLAIN_CODECS):
        serial = worst_time(bench, Settings(codec), 0)
        times = {
            jobs: worst_time(bench, Settings(codec), jobs) for jobs in sorted({1, *bench.choices.workers})
        }
        series[codec] = [(jobs, serial / seconds) for jobs, seconds in times.items()]
        for jobs, seconds in times.items():
            gains = [
                text
                for base in (serial, times[1])
                for text in (f"{base / seconds:.2f}x", f"{base / seconds / jobs:.0%}")
            ]
            rows.append([codec, str(jobs), f"{seconds:.3f}", *gains])
    bench.results.table(
        ["Codec", "Workers", "Seconds", "Against serial", "Efficiency", "Against one worker", "Efficiency"],
        rows,
    )
    plots.curves(
        bench.results.figure("scaling"),
        series,
        (f"workers, on {CPUS} CPUs", "speed-up over the serial reference"),
        joined=True,
    )


def count_read_backs(bench: Bench, settings: Settings) -> int:
    report, image = bench.scratch / "figures.json", bench.scratch / "image.sqfs"
    command = bench.tools.pack(
        OURS,
        bench.corpus,
        bench.sources()[0],
        replace(settings, flags=(*settings.flags, "--json", "--force")),
        image,
    )
    measure(replace(command, stdout=report))
    figures = json.loads(report.read_text())
    return int(figures["fragment_read_backs"] + figures["data_read_backs"])


def fragments(bench: Bench) -> None:
    """Size and scaling without fragments or tail packing, and what looking for duplicates costs"""
    rows = []
    for codec, flags in product(
        bench.codecs(["zstd", "lz4"]), [(), ("--no-fragments",), ("--no-tail-packing",), ("--no-dedup",)]
    ):
        settings = Settings(codec, flags=flags)
        one, every = (bench.pack(settings.with_jobs(jobs), bench.sources()[0]) for jobs in (1, CPUS))
        figures = [
            f"{every.output_bytes / 1e6:.2f}",
            f"{every.seconds:.3f}",
            f"{every.cpu_seconds:.3f}",
            f"{one.seconds / every.seconds:.2f}x",
        ]
        rows.append([str(settings), *figures, str(count_read_backs(bench, settings))])
    bench.results.table(
        ["Settings", "MB", "Seconds", "CPU seconds", "Against one worker", "Read-backs"], rows
    )


def decompression(bench: Bench) -> None:
    """From image to tar with each codec, also against the uncompressed image"""
    speeds = {}
    for codec in dict.fromkeys(["none", *bench.codecs(PLAIN_CODECS)]):
        result = bench.to_tar(OURS, f"unpack {codec} to tar", bench.image(codec), bench.corpus)
        speeds[codec] = result.output_bytes / 1e6 / result.seconds
    bench.results.table(
        ["Codec", "MB/s", "Of uncompressed"],
        [[codec, f"{speed:.0f}", f"{speed / speeds['none']:.0%}"] for codec, speed in speeds.items()],
    )
    plots.bars(
        bench.results.figure("decompression"),
        {codec: {OURS: speed} for codec, speed in speeds.items()},
        "MB/s of tar",
    )


def evict(tree: Tree, source: str) -> None:
    """Drops the content from the page cache, and leaves the rest of the machine's alone."""
    files = (
        tree.directory / name for name, status in trees.walk(tree.directory) if stat.S_ISREG(status.st_mode)
    )
    for path in [tree.tar] if source == "tar" else files:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare_back_ends(bench: Bench, place: str, tree: Tree, cold: bool) -> dict[str, dict[str, float]]:
    image = tree.directory.with_name("io.sqfs")
    times: dict[str, dict[str, float]] = {}
    for codec, source, mode in product(
        bench.codecs(["lz4", "none"]) or ["lz4"], bench.sources(), ["uring", "sync"]
    ):
        case = f"{codec}, {source}, {place}"
        command = bench.tools.pack(OURS, tree, source, Settings(codec, flags=("--io", mode)), image)
        prepare = partial(evict, tree, source) if cold else None
        result = bench.time(
            OURS, f"{case}, {mode}", command, image, bench.image_check(bench.corpus), prepare=prepare
        )
        times.setdefault(case, {})[mode] = result.seconds
    remove(image)
    return times


def io(bench: Bench) -> None:
    """The ring against plain system calls, on tmpfs and on a disk, warm and cold"""
    times = compare_back_ends(bench, "tmpfs", bench.corpus, cold=False)
    with tempfile.TemporaryDirectory(prefix="sqfsd-bench-", dir=bench.choices.disk) as folder:
        run("cp", "-a", bench.corpus.directory, bench.corpus.tar, folder)
        run("sync", "--file-system", folder)
        for cold in (False, True):
            times |= compare_back_ends(
                bench,
                "cold disk" if cold else "warm disk",
                Tree(Path(folder) / bench.corpus.directory.name),
                cold,
            )

    rows = [
        [case, f"{both['uring']:.3f}", f"{both['sync']:.3f}", f"{both['sync'] / both['uring']:.2f}x"]
        for case, both in times.items()
    ]
    bench.results.table(["Case", "Ring, seconds", "Plain, seconds", "The ring's speed"], rows)
    plots.bars(bench.results.figure("io"), times, "seconds to pack")
