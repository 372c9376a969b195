# SPDX-License-Identifier: LGPL-2.1-or-later
"""Whether ten times the input costs ten times as much."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .. import trees
from ..bench import Bench, remove
from ..process import Command, Failure, measure
from ..results import Result
from ..tools import OURS, Settings
from ..trees import Tree
from .peers import PACK_MEMORY, judge_memory

FILES_PER_DIRECTORY = 100
BYTES_PER_FILE_ASKED = 1000  # so that --files also scales the study of bytes
N_LARGE_FILES = 10


def add_small_files(directory: Path, numbers: range, spread: bool) -> None:
    """One in four has content, since each of those takes a page of a tmpfs."""
    for number in numbers:
        folder = f"{directory}/{number // FILES_PER_DIRECTORY}" if spread else str(directory)
        if spread and number % FILES_PER_DIRECTORY == 0:
            os.mkdir(folder)
        with open(f"{folder}/file-{number}", "wb", buffering=0) as file:
            if number % 4 == 0:
                file.write(b"content of %d\n" % number)


def add_bytes(directory: Path, numbers: range) -> None:
    """The files grow, and their number stays. No two blocks are alike."""
    filler = trees.prose(BYTES_PER_FILE_ASKED * 100, 0)
    for index in range(N_LARGE_FILES):
        with open(directory / f"file-{index}", "ab") as file:
            for number in numbers[index * 100 :: N_LARGE_FILES * 100]:
                file.write(b"%d" % number + filler)


def check_listing(bench: Bench, tree: Tree, image: Path) -> None:
    """Unpacking a million files would take longer than all the runs together."""
    listing = bench.scratch / "listing"
    measure(bench.tools.job("verify", image))
    measure(Command(["unsquashfs", "-d", "", "-l", image], stdout=listing))
    found = {line.removeprefix("/") for line in listing.read_text().splitlines()} - {""}
    expected = {
        os.path.join(folder, name).removeprefix(f"{tree.directory}/")
        for folder, folders, files in os.walk(tree.directory)
        for name in folders + files
    }
    if found != expected:
        raise Failure(f"the image lists {len(found)} entries that are not the tree's {len(expected)}")


def pack_grown(bench: Bench, case: str, tree: Tree) -> Result:
    image = bench.scratch / "image.sqfs"
    command = bench.tools.pack(OURS, tree, "directory", Settings("lz4").with_jobs(2), image)
    result = bench.time(OURS, case, command, image, partial(check_listing, bench, tree))
    judge_memory(bench, result, PACK_MEMORY + tree.bookkeeping_bytes)
    return result


def growth(bench: Bench) -> None:
    """Time and memory at ten times the bytes, and at ten times the files, in one directory and in many"""
    most, directory = bench.choices.files, bench.scratch / "grown"
    ways: dict[str, Callable[[Path, range], None]] = {
        "kB in ten files": add_bytes,
        "files in one directory": partial(add_small_files, spread=False),
        "files in many directories": partial(add_small_files, spread=True),
    }
    for unit, grow in ways.items():
        directory.mkdir()
        times = []
        for numbers in (range(most // 10), range(most // 10, most)):
            grow(directory, numbers)
            times.append(pack_grown(bench, f"pack {numbers.stop} {unit}", Tree(directory)).seconds)
        bench.results.at_most(f"time at ten times the {unit}", times[1] / times[0], 12)
        remove(directory)
