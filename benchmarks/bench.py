# SPDX-License-Identifier: LGPL-2.1-or-later
"""What every study works with: repeated runs, checked outputs, and images that are packed only once."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from . import trees
from .process import Command, Failure, Unavailable, Usage, measure, mounted, output_of
from .results import Result, Results
from .tools import OURS, PACKERS, Settings, Tools
from .trees import Description, Tree

USUAL_ITERATIONS = 3
RUNS_MAX = 50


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


def fastest(results: Sequence[Result]) -> Result:
    return min(results, key=lambda result: result.seconds)


class Bench:
    def __init__(self, choices: Choices, tools: Tools, results: Results, scratch: Path) -> None:
        self.choices = choices
        self.tools = tools
        self.results = results
        self.scratch = scratch
        self.packed: dict[tuple[Path, str, str, Settings], Result] = {}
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

    def repeat(
        self, once: Callable[[], Usage], iterations: int = USUAL_ITERATIONS, fill: bool = True
    ) -> list[Usage]:
        """Short commands are noisy, so they go on until they have filled a least time."""
        runs: list[Usage] = []
        least = self.choices.min_seconds if fill else 0
        while len(runs) < (self.choices.iterations or iterations) or (
            len(runs) < RUNS_MAX and sum(run.seconds for run in runs) < least
        ):
            runs.append(once())
        return runs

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
        """A peer that cannot do a thing is noted and left out."""
        results = []
        for name in self.tools.present(names):
            try:
                results.append(action(name))
            except (Failure, Unavailable) as reason:
                self.results.note(f"{name} is left out: {reason}")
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

    def pack(
        self,
        settings: Settings,
        source: str = "directory",
        tool: str = OURS,
        iterations: int = USUAL_ITERATIONS,
    ) -> Result:
        """Packs the corpus, unless an earlier study has done just that."""
        key = (self.corpus.directory, tool, source, settings)
        known = self.packed.get(key)
        if known and len(known.runs) >= (self.choices.iterations or iterations):
            self.results.show(known)
            return known

        image = self.scratch / "image.sqfs"
        command = self.tools.pack(tool, self.corpus, source, settings, image)
        self.packed[key] = self.time(
            tool,
            f"pack {settings}, {source}",
            command,
            image,
            self.image_check(self.corpus, tool),
            iterations=iterations,
        )
        if settings == Settings(settings.codec):
            self.kept[tool, settings] = image.rename(self.scratch / f"{tool}-{settings.codec}.sqfs")
        return self.packed[key]

    def peer_packs(self, settings: Settings) -> list[Result]:
        return self.for_peers(list(PACKERS), lambda name: self.pack(settings, PACKERS[name], name))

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
        if tool != "kernel" and not os.access("/dev/fuse", os.R_OK | os.W_OK):
            raise Unavailable("/dev/fuse cannot be opened")

        point = self.scratch / "mounted"
        with mounted(self.tools.mount(tool, image, point), point):
            yield point

    def read_mounted(self, tool: str, case: str, image: Path, tree: Tree, fill: bool = True) -> Result:
        """Each run reads every file from a new mount, so that none finds them cached."""

        def once() -> Usage:
            with self.mount(tool, image) as point:
                return measure(Command(["find", point, "-type", "f", "-exec", "cat", "{}", "+"]))

        with self.mount(tool, image) as point:
            trees.require_same(tree.description, trees.describe(point), with_metadata=False)
        return self.record(tool, case, self.repeat(once, fill=fill))
