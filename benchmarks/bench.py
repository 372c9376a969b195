# SPDX-License-Identifier: LGPL-2.1-or-later
"""What every study works with: repeated runs, checked outputs, and images that are packed only once."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from . import trees
from .process import Command, Failure, Unavailable, Usage, measure, mounted, output_of, require_fuse
from .results import Result, Results
from .tools import OURS, PACKERS, Settings, Tools
from .trees import Description, Tree

USUAL_ITERATIONS = 3
RUNS_MAX = 50

Side = tuple[str, str]  # a tool, and what it works on


@dataclass(frozen=True)
class Choices:
    """What the command line asks for. An empty list leaves the choice to each study."""

    tree: Path | None
    corpus: str
    corpus_folder: Path
    sample: int
    codecs: Sequence[str]
    sources: Sequence[str]
    workers: Sequence[int]
    iterations: int | None
    min_seconds: float
    files: int
    kind_bytes: int
    large_file_bytes: int
    silesia: Path | None
    firmware: Path | None
    upgrades: Sequence[Path]
    disk: Path


def remove(path: Path) -> None:
    if path.is_dir():
        if not trees.IS_ROOT:
            output_of(Command(["chmod", "-R", "u+rwX", path]))
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def measure_afresh(command: Command, output: Path) -> Usage:
    remove(output)
    return measure(command, memory=True)


def fastest(results: Sequence[Result]) -> Result:
    return min(results, key=lambda result: result.seconds)


class Bench:
    def __init__(self, choices: Choices, tools: Tools, results: Results, scratch: Path) -> None:
        self.choices = choices
        self.tools = tools
        self.results = results
        self.scratch = scratch
        self.packed: dict[tuple[Path, Settings], dict[Side, Result]] = {}
        self.kept: dict[tuple[str, Settings], Path] = {}
        self.checked: set[tuple[Path, str]] = set()

    @cached_property
    def corpus(self) -> Tree:
        source = self.choices.tree or trees.debian_root(self.choices.corpus_folder, self.choices.corpus)
        tree = trees.stage(source, self.scratch / "corpus", self.choices.sample)
        share = f"one file in {self.choices.sample} of " if self.choices.sample > 1 else ""
        size = f"{len(tree.description)} entries, {tree.tar.stat().st_size / 1e6:.1f} MB as a tar"
        self.results.note(f"The tree is {share}{source}: {size}.")
        return tree

    @cached_property
    def client_bytes(self) -> int:
        """The kernel gives a job's peak as that of its largest process, the daemon. This is the rest."""
        return measure(self.tools.command(OURS, "status", "--private"), memory=True).peak_bytes

    def codecs(self, known: Sequence[str]) -> list[str]:
        return [codec for codec in known if codec in (self.choices.codecs or known)]

    def sources(self, known: Sequence[str] = ("directory", "tar")) -> list[str]:
        """A study that knows none of the chosen kinds takes its first."""
        return [source for source in known if source in (self.choices.sources or known)] or [known[0]]

    def needs_more(self, runs: Sequence[Usage], iterations: int, fill: bool = True) -> bool:
        """Short commands are noisy, so they go on until they have filled a least time."""
        least = self.choices.min_seconds if fill else 0
        return len(runs) < (self.choices.iterations or iterations) or (
            len(runs) < RUNS_MAX and sum(run.seconds for run in runs) < least
        )

    def repeat(
        self, once: Callable[[], Usage], iterations: int = USUAL_ITERATIONS, fill: bool = True
    ) -> list[Usage]:
        runs: list[Usage] = []
        while self.needs_more(runs, iterations, fill):
            runs.append(once())
        return runs

    def take_turns(
        self, actions: Mapping[Side, Callable[[], Usage]], iterations: int = USUAL_ITERATIONS
    ) -> dict[Side, list[Usage]]:
        """So that a slow spell of the machine hits all sides alike. A peer that fails is left out."""
        runs: dict[Side, list[Usage]] = {side: [] for side in actions}
        while due := [side for side in runs if self.needs_more(runs[side], iterations)]:
            for side in due:
                earlier = runs.pop(side)
                with self.excusing(side[0]):
                    runs[side] = [*earlier, actions[side]()]
        return {side: runs[side] for side in actions if side in runs}

    @contextlib.contextmanager
    def excusing(self, tool: str) -> Iterator[None]:
        """A peer that cannot do a thing is noted and left out."""
        try:
            yield
        except (Failure, Unavailable) as reason:
            if tool == OURS:
                raise
            self.results.note(f"{tool} is left out: {reason}")

    def record(self, tool: str, case: str, runs: Sequence[Usage], output: Path | None = None) -> Result:
        if tool == OURS:
            runs = [
                replace(run, peak_bytes=run.peak_bytes and run.peak_bytes + self.client_bytes)
                for run in runs
            ]
        result = Result(tool, case, runs, output.stat().st_size if output and output.is_file() else 0)
        self.results.add(result)
        return result

    def time(
        self,
        tool: str,
        case: str,
        command: Command,
        output: Path,
        check: Callable[[Path], None],
        *,
        prepare: Callable[[], None] | None = None,
        iterations: int = USUAL_ITERATIONS,
        fill: bool = True,
        memory: bool = True,
    ) -> Result:
        """Times a command that makes `output`. No time counts until the last output has passed the check."""

        def once() -> Usage:
            remove(output)
            if prepare:
                prepare()
            return measure(command, memory)

        runs = self.repeat(once, iterations, fill)
        check(output)
        return self.record(tool, case, runs, output)

    def for_peers(self, names: Sequence[str], action: Callable[[str], Result]) -> list[Result]:
        results = []
        for name in self.tools.present(names):
            with self.excusing(name):
                results.append(action(name))
        if not results:
            self.results.note(f"No verdict, for lack of a peer: {', '.join(names)}.")
        return results

    def read_image(self, image: Path, tool: str) -> Description:
        """Through the system's unsquashfs, but that refuses the lzma images of squashfs-tools-ng."""
        if tool in ("tar2sqfs", "gensquashfs"):
            measure(Command(["sqfs2tar", image], stdout=self.scratch / "output.tar"))
            return self.read_tar(self.scratch / "output.tar")

        directory = self.scratch / "checked"
        lenient = [] if trees.IS_ROOT else ["-no-xattrs", "-ignore-errors", "-no-exit-code"]
        try:
            measure(Command(["unsquashfs", "-no-progress", *lenient, "-d", directory, image]))
            return trees.describe(directory)
        finally:
            remove(directory)

    def read_tar(self, tar: Path) -> Description:
        directory = self.scratch / "checked"
        try:
            trees.extract(tar, directory)
            return trees.describe(directory)
        finally:
            remove(directory)

    def image_check(self, tree: Tree, tool: str = OURS) -> Callable[[Path], None]:
        """Peers answer for content only: several drop hard links or extended attributes."""

        def check(image: Path) -> None:
            key = (tree.directory, trees.digest(image))
            if key not in self.checked:
                trees.require_same(
                    tree.description, self.read_image(image, tool), with_metadata=tool == OURS
                )
                self.checked.add(key)

        return check

    def pack_in_turns(
        self, settings: Settings, sides: Sequence[Side], iterations: int = USUAL_ITERATIONS
    ) -> dict[Side, Result]:
        """Packs the corpus with each tool from its source, unless an earlier study has done just that."""
        known = self.packed.setdefault((self.corpus.directory, settings), {})
        images = {
            side: self.scratch / f"{'-'.join(side)}.sqfs"
            for side in sides
            if side not in known or len(known[side].runs) < (self.choices.iterations or iterations)
        }

        def once(tool: str, source: str) -> Usage:
            image = images[tool, source]
            return measure_afresh(self.tools.pack(tool, self.corpus, source, settings, image), image)

        turns = self.take_turns({side: partial(once, *side) for side in images}, iterations)
        for (tool, source), runs in turns.items():
            image = images[tool, source]
            with self.excusing(tool):
                self.image_check(self.corpus, tool)(image)
                known[tool, source] = self.record(tool, f"pack {settings}, {source}", runs, image)
                if settings == Settings(settings.codec):
                    self.kept[tool, settings] = image.rename(self.scratch / f"{tool}-{settings.codec}.sqfs")
        for image in images.values():
            remove(image)

        results = {side: known[side] for side in sides if side in known}
        for result in results.values():
            self.results.show(result)
        return results

    def pack(
        self, settings: Settings, source: str = "directory", iterations: int = USUAL_ITERATIONS
    ) -> Result:
        return self.pack_in_turns(settings, [(OURS, source)], iterations)[OURS, source]

    def peer_packs(self, settings: Settings, our_sources: Sequence[str] = ()) -> list[Result]:
        """Our packs from the given sources take their turns too, and pack() then has their results."""
        peers = [(name, PACKERS[name]) for name in self.tools.present(list(PACKERS))]
        results = self.pack_in_turns(settings, [*peers, *((OURS, source) for source in our_sources)])
        if not results.keys() & peers:
            self.results.note(f"No verdict, for lack of a peer: {', '.join(PACKERS)}.")
        return [results[side] for side in peers if side in results]

    def image(self, codec: str) -> Path:
        """Ours, of the corpus, with the default settings."""
        if (OURS, Settings(codec)) not in self.kept:
            self.pack(Settings(codec), self.sources()[0])
        return self.kept[OURS, Settings(codec)]

    def to_tar(self, tool: str, case: str, image: Path, tree: Tree, fill: bool = True) -> Result:
        def check(tar: Path) -> None:
            trees.require_same(tree.description, self.read_tar(tar), with_metadata=tool == OURS)

        tar = self.scratch / "output.tar"
        return self.time(tool, case, self.tools.to_tar(tool, image, tar), tar, check, fill=fill)

    @contextlib.contextmanager
    def mount(self, tool: str, image: Path) -> Iterator[Path]:
        if tool == "kernel" and not (trees.IS_ROOT and os.path.exists("/dev/loop-control")):
            raise Unavailable("the kernel mounts only for root, and on a loop device")
        if tool != "kernel":
            require_fuse()

        point = self.scratch / "mounted"
        with mounted(self.tools.mount(tool, image, point), point):
            yield point

    def mounted_reader(self, tool: str, image: Path, tree: Tree) -> Callable[[], Usage]:
        """Checks the mount. The result reads all files from a new one, so none is cached."""

        def once() -> Usage:
            with self.mount(tool, image) as point:
                return measure(Command(["find", point, "-type", "f", "-exec", "cat", "{}", "+"]))

        with self.mount(tool, image) as point:
            trees.require_same(tree.description, trees.describe(point), with_metadata=False)
        return once

    def read_mounted(self, tool: str, case: str, image: Path, tree: Tree, fill: bool = True) -> Result:
        return self.record(tool, case, self.repeat(self.mounted_reader(tool, image, tree), fill=fill))
