# SPDX-License-Identifier: LGPL-2.1-or-later
"""Packing a container image in one step, against unpacking it first."""

import random
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import trees
from ..bench import Bench, Side, measure_afresh, remove
from ..layouts import Layer, Layout, with_parents
from ..process import Command, Failure, Usage, measure, output_of, run
from ..results import MB, Result
from ..tools import OURS, Settings, our_flags
from ..trees import Description, Tree
from .changes import N_CHANGED
from .peers import PACK_MEMORY, judge_memory, judge_size, judge_speed

PEER = "umoci+mksquashfs"
TARGETS = {"gzip": 6, "lz4": 3}
SHARES = [8, 4, 2, 1, 1]  # of the bytes, from the lowest layer up
MANY_LAYERS = 128
CACHED_OVER_READING = 1.5
OVER_PROPORTION = 1.2

Action = Callable[[Path], Usage]  # makes the SquashFS image at a path


@dataclass(frozen=True)
class Container:
    name: str
    layers: Sequence[Layer]
    description: Description

    @property
    def tar_bytes(self) -> int:
        return sum(layer.tar_bytes for layer in self.layers)


def cut(bench: Bench, layout: Layout, tag: str, names: Sequence[str], shares: Sequence[int]) -> Container:
    """An image of the named entries of the corpus."""
    layers = layout.add_layers(bench.corpus.directory, names, shares)
    description = {name: bench.corpus.description[name] for name in with_parents(names) if name != "."}
    return Container(layout.add_image(tag, layers), layers, description)


def with_top_layer(bench: Bench, layout: Layout, base: Container) -> Container:
    """The layer adds, replaces and deletes N_CHANGED files each."""
    top = bench.scratch / "top"
    top.mkdir()
    trees.generate(top / "0-added", N_CHANGED, 3000)
    files = list(bench.corpus.file_sizes)
    chosen = random.Random(1).sample(files, min(2 * N_CHANGED, len(files)))
    replaced, deleted = chosen[::2], chosen[1::2]
    contents = {name: (bench.corpus.directory / name).read_bytes() + b"one more line\n" for name in replaced}
    whiteouts = {str(Path(name).with_name(f".wh.{Path(name).name}")): b"" for name in deleted}
    for name, content in (contents | whiteouts).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content)

    written = trees.describe(top)
    new = {name: written[name] for name in written if name in contents or name.startswith("0-added")}
    kept = {name: entry for name, entry in base.description.items() if name not in deleted}
    layers = [*base.layers, layout.add_layer(top, [*new, *whiteouts])]
    remove(top)
    return Container(layout.add_image("top", layers), layers, kept | new)


def pack(bench: Bench, container: Container, settings: Settings, image: Path) -> Usage:
    command = bench.tools.job("pack", *our_flags(settings), f"oci:{container.name}", image)
    return measure_afresh(command, image)


def unpack_and_pack(bench: Bench, container: Container, settings: Settings, image: Path) -> Usage:
    """Removing the unpacked tree is not timed."""
    bundle, rootless = bench.scratch / "bundle", [] if trees.IS_ROOT else ["--rootless"]
    try:
        first = measure(Command(["umoci", "unpack", *rootless, "--image", container.name, bundle]), True)
        command = bench.tools.pack("mksquashfs", Tree(bundle / "rootfs"), "directory", settings, image)
        second = measure_afresh(command, image)
    finally:
        remove(bundle)
    return Usage(
        first.seconds + second.seconds,
        first.cpu_seconds + second.cpu_seconds,
        max(first.peak_bytes, second.peak_bytes),
    )


def contest(bench: Bench, sides: Mapping[Side, tuple[Container, Action]]) -> list[Result]:
    """The sides take turns, and each one's last image is compared with its container's tree."""
    images = {side: bench.scratch / f"side-{number}.sqfs" for number, side in enumerate(sides)}
    turns = bench.take_turns({side: partial(action, images[side]) for side, (_, action) in sides.items()})
    results = []
    for side, runs in turns.items():
        tool, case = side
        with bench.excusing(tool):
            found = bench.read_image(images[side], tool)
            trees.require_same(sides[side][0].description, found, with_metadata=tool == OURS)
            results.append(bench.record(tool, case, runs, images[side]))
    for image in images.values():
        remove(image)
    return results


def ours(bench: Bench, container: Container, settings: Settings) -> tuple[Container, Action]:
    return container, partial(pack, bench, container, settings)


def has_peer(bench: Bench) -> bool:
    if not (shutil.which("umoci") and bench.tools.present(["mksquashfs"])):
        bench.results.note("No verdict on speed and size, for lack of umoci or mksquashfs.")
        return False
    version = re.search(r"\d+\.\d+\.\d+", output_of(Command(["umoci", "--version"])))
    bench.results.note(f"The peer is umoci {version[0] if version else ''} unpack, and then mksquashfs.")
    return True


def against_unpacking(bench: Bench, container: Container) -> None:
    with_peer = has_peer(bench)
    for codec in bench.codecs(list(TARGETS)):
        settings, case = Settings(codec), f"pack a container image, {codec}"
        sides = {(OURS, case): ours(bench, container, settings)}
        if with_peer:
            sides[PEER, case] = (container, partial(unpack_and_pack, bench, container, settings))
        result, *peers = contest(bench, sides)
        judge_speed(bench, result, peers, TARGETS[codec])
        judge_size(bench, result, peers, 0)
        if settings.with_jobs(2) != settings:
            (result,) = contest(
                bench, {(OURS, f"{case} -j 2"): ours(bench, container, settings.with_jobs(2))}
            )
        judge_memory(bench, result, PACK_MEMORY + bench.corpus.bookkeeping_bytes)


def new_top_layer(bench: Bench, base: Container, changed: Container) -> None:
    cache, full, clean = (bench.scratch / name for name in ("oci-cache", "oci-cache-full", "clean.sqfs"))
    cached = Settings("gzip", flags=("--cache-dir", str(cache)))
    pack(bench, base, cached, clean)
    cache.rename(full)
    pack(bench, changed, Settings("gzip"), clean)

    def rebuild(image: Path) -> Usage:
        run("cp", "-a", full, cache)
        usage = pack(bench, changed, cached, image)
        remove(cache)
        if trees.digest(image) != trees.digest(clean):
            raise Failure("the build with the cache differs from one without")
        return usage

    sides = {
        (OURS, "a new top layer, gzip, cached"): (changed, rebuild),
        (OURS, "read the image: no compression, no cache"): ours(bench, changed, Settings("none")),
    }
    rebuilt, read = contest(bench, sides)
    inflate = Command(["gzip", "--test", *(layer.blob for layer in changed.layers)])
    bench.record("gzip", "read the image: gzip --test", bench.repeat(partial(measure, inflate)))
    bench.results.at_most(
        f"{rebuilt.case}: time against reading", rebuilt.seconds / read.seconds, CACHED_OVER_READING
    )
    remove(full)
    remove(clean)


def growth(bench: Bench, layout: Layout, whole: Container) -> None:
    containers = {
        "a tenth of the files": cut(bench, layout, "tenth", list(bench.corpus.file_sizes)[::10], SHARES),
        f"{len(SHARES)} layers": whole,
        f"{MANY_LAYERS} layers": cut(
            bench, layout, "many", with_parents(whole.description), [1] * MANY_LAYERS
        ),
    }
    settings = Settings("lz4").with_jobs(2)
    sides = {(OURS, f"{case}, lz4"): ours(bench, one, settings) for case, one in containers.items()}
    tenth, few, many = contest(bench, sides)

    factor = whole.tar_bytes / containers["a tenth of the files"].tar_bytes
    bench.results.at_most(
        f"time at {factor:.1f} times the bytes", few.seconds / tenth.seconds, OVER_PROPORTION * factor
    )
    bench.results.at_most(
        f"time with the same files in {MANY_LAYERS} layers", many.seconds / few.seconds, OVER_PROPORTION
    )
    judge_memory(bench, many, PACK_MEMORY + bench.corpus.bookkeeping_bytes)


def oci(bench: Bench) -> None:
    """A container image against umoci and mksquashfs; a new top layer; more layers and more bytes"""
    layout = Layout(bench.scratch / "layout")
    whole = cut(bench, layout, "whole", with_parents(bench.corpus.description), SHARES)
    sizes = ", ".join(f"{layer.blob.stat().st_size / MB:.1f}" for layer in whole.layers)
    bench.results.note(f"The image has gzip layers of {sizes} MB, which hold {whole.tar_bytes / MB:.1f} MB.")

    against_unpacking(bench, whole)
    new_top_layer(bench, whole, with_top_layer(bench, layout, whole))
    growth(bench, layout, whole)
    remove(layout.folder)
