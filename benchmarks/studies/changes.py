# SPDX-License-Identifier: LGPL-2.1-or-later
"""The cost of a small change: rebuilding with the cache, and editing an image."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .. import trees
from ..bench import Bench, remove
from ..process import Command, Failure, measure, run
from ..results import Result
from ..tools import OURS, Settings
from ..trees import Tree
from .peers import judge_speed

N_CHANGED = 20
BLOCK_SIZE = 128 << 10


def change_files(tree: Tree) -> None:
    names = list(tree.file_sizes)
    for name in random.Random(1).sample(names, min(N_CHANGED, len(names))):
        with open(tree.directory / name, "ab") as file:
            file.write(b"one more line\n")


def add_and_remove_early(tree: Tree) -> None:
    """What comes first in an image can shift all the fragments after it."""
    for name in sorted(tree.file_sizes)[: min(N_CHANGED, len(tree.file_sizes) // 2)]:
        (tree.directory / name).unlink()
    trees.generate(tree.directory / "0-added", N_CHANGED, 3000)


def install_packages(packages: Sequence[Path], tree: Tree) -> None:
    merged = [name for name in ("bin", "sbin", "lib", "lib64") if (tree.directory / name).is_symlink()]
    renames = [rf"--transform=flags=rh;s,^\./{name}/,./usr/{name}/," for name in merged]
    tar = tree.directory.with_name("package.tar")
    for package in packages:
        measure(Command(["dpkg-deb", "--fsys-tarfile", package], stdout=tar))
        run("tar", *renames, "-C", tree.directory, "-xpf", tar)


def cached_pack(bench: Bench, case: str, tree: Tree, codec: str, start: Path | None) -> Result:
    """Each run begins with a copy of the cache `start`, or with none, and leaves its own in cache/."""
    image, cache = bench.scratch / "rebuilt.sqfs", bench.scratch / "cache"

    def prepare() -> None:
        remove(cache)
        if start:
            run("cp", "-a", start, cache)
        else:
            cache.mkdir(mode=0o700)

    command = bench.tools.pack(
        OURS, tree, "directory", Settings(codec, flags=("--cache-dir", str(cache))), image
    )
    return bench.time(OURS, f"{codec}: {case}", command, image, bench.image_check(tree), prepare=prepare)


def require_as_without_cache(bench: Bench, tree: Tree, codec: str) -> None:
    clean = bench.scratch / "clean.sqfs"
    measure(bench.tools.pack(OURS, tree, "directory", Settings(codec), clean))
    if trees.digest(clean) != trees.digest(bench.scratch / "rebuilt.sqfs"):
        raise Failure(f"the {codec} rebuild differs from a build without the cache")
    bench.results.note(f"The {codec} rebuild is the same bytes as a build without the cache.")
    remove(clean)


def rebuild(bench: Bench) -> None:
    """Filling the cache, and rebuilding after files change, come and go, or a package is upgraded"""
    changes: dict[str, Callable[[Tree], None]] = {
        f"{N_CHANGED} files changed": change_files,
        "files added and removed early": add_and_remove_early,
    }
    if bench.choices.upgrades:
        changes["packages upgraded"] = partial(install_packages, bench.choices.upgrades)
    else:
        bench.results.note("The package upgrade is left out: name the packages with --upgrade.")

    for codec in bench.codecs(["xz", "zstd"]):
        peers, clean = bench.peer_packs(Settings(codec)), bench.pack(Settings(codec))
        cold = cached_pack(bench, "filling the cache", bench.corpus, codec, None)
        bench.results.at_most(
            f"{cold.case}: time against no cache", cold.seconds / clean.seconds - 1, 0.05, "{:+.1%}"
        )
        full = (bench.scratch / "cache").rename(bench.scratch / f"cache-{codec}")

        tiny = trees.generate(bench.scratch / f"tiny-{codec}", 1, 1000)
        cached_pack(bench, "one file, empty cache", tiny, codec, None)
        cached_pack(bench, "one file, full cache", tiny, codec, full)

        for number, (case, change) in enumerate(changes.items()):
            directory = bench.scratch / f"changed-{codec}-{number}"
            run("cp", "-a", bench.corpus.directory, directory)
            change(Tree(directory))
            result = cached_pack(bench, case, Tree(directory), codec, full)
            if change is change_files:
                require_as_without_cache(bench, Tree(directory), codec)
                judge_speed(bench, result, peers if codec == "xz" else [], 80)
            remove(directory)
        remove(full)


def edit(bench: Bench) -> None:
    """Replacing one file in an xz image"""
    image, output, replacement = (
        bench.image("xz"),
        bench.scratch / "edited.sqfs",
        bench.scratch / "replacement",
    )
    sizes = bench.corpus.file_sizes
    name = sorted(sizes, key=lambda name: sizes[name])[len(sizes) // 2]
    replacement.write_bytes(trees.prose(4000, 0))

    def check(tool: str, edited: Path) -> None:
        found = bench.read_image(edited, tool)
        entry = trees.Entry(trees.digest(replacement), found[name].metadata if name in found else ())
        trees.require_same({**bench.corpus.description, name: entry}, found, with_metadata=tool == OURS)

    def action(tool: str) -> Result:
        if tool == OURS:
            command = bench.tools.job("repack", "--put", f"{replacement}:/{name}", image, output)
        else:
            command = bench.tools.command(tool, image, replacement, f"/{name}", output)
        return bench.time(tool, "replace one file, xz", command, output, partial(check, tool))

    ours = action(OURS)
    judge_speed(bench, ours, bench.for_peers(["replace-backhand"], action), 50)

    # The new file, padding, and the fragment block that held the old one, which has to be compressed anew.
    explained = replacement.stat().st_size + 4096 + BLOCK_SIZE // 100
    bench.results.at_most(
        f"{ours.case}: growth", ours.output_bytes - image.stat().st_size, explained, "{:.0f} bytes"
    )
