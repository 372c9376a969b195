# SPDX-License-Identifier: LGPL-2.1-or-later
"""Packing, unpacking and mounting, side by side with the other tools."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .. import plots, trees
from ..bench import Bench, fastest
from ..process import Unavailable
from ..results import MB, Result
from ..tools import CPUS, MOUNTERS, OURS, UNPACKERS, Settings

# The speed-up over the fastest peer. No image may be larger than the smallest peer's.
PACK_TARGETS: dict[str, dict[str, float]] = {
    "gzip": {"server": 11, "desktop": 10},
    "zstd": {"server": 4, "desktop": 3},
    "xz": {"server": 2.7, "desktop": 2.3},
    "xz-bcj": {"server": 2.2, "desktop": 2.2},
    "lzma": {"server": 1.2, "desktop": 1.2},
    "lzo": {"server": 5, "desktop": 4.3},
    "lz4": {"server": 1.5, "desktop": 1.4},
}

# The speed-up to a directory, and to a tar.
UNPACK_TARGETS = {
    "gzip": (1.8, 3.5),
    "zstd": (1.5, 1.6),
    "lz4": (1.55, 1.2),
    "lzo": (1.2, 1.6),
    "xz": (1.3, 1.9),
}

KERNEL_CODECS = ["gzip", "zstd", "xz", "lzo", "lz4"]
KERNEL_RUNS = 9  # the margin is smaller than the noise of three

PACK_MEMORY = 64 * MB
UNPACK_MEMORY = 48 * MB


def judge_speed(bench: Bench, ours: Result, peers: Sequence[Result], wanted: float) -> None:
    if peers:
        peer = fastest(peers)
        bench.results.at_least(
            f"{ours.case}: speed against {peer.tool}", peer.seconds / ours.seconds, wanted
        )


def judge_size(bench: Bench, ours: Result, peers: Sequence[Result], wanted: float) -> None:
    if peers:
        peer = min(peers, key=lambda result: result.output_bytes)
        bench.results.at_most(
            f"{ours.case}: size against {peer.tool}",
            ours.output_bytes / peer.output_bytes - 1,
            wanted,
            "{:+.2%}",
        )


def judge_memory(bench: Bench, ours: Result, allowed: float) -> None:
    bench.results.at_most(f"{ours.case}: peak memory", ours.peak_bytes / MB, allowed / MB, "{:.1f} MB")


def pack(bench: Bench) -> None:
    """Time, size and memory of packing, against the fastest and the smallest peer"""
    times = {}
    for codec in bench.codecs(list(PACK_TARGETS)):
        peers = bench.peer_packs(Settings(codec), bench.sources())
        times[codec] = {peer.tool: peer.seconds for peer in peers}
        for source in bench.sources():
            ours = bench.pack(Settings(codec), source)
            times[codec][f"{OURS}, {source}"] = ours.seconds
            judge_speed(bench, ours, peers, PACK_TARGETS[codec][bench.choices.corpus])
            judge_size(bench, ours, peers, 0)
            judge_memory(
                bench,
                bench.pack(Settings(codec).with_jobs(2), source),
                PACK_MEMORY + bench.corpus.bookkeeping_bytes,
            )
    plots.bars(bench.results.figure("pack"), times, "seconds to pack (less is better)")


def to_directory(bench: Bench, codec: str, tool: str, jobs: int | None = None) -> Result:
    def check(directory: Path) -> None:
        trees.require_same(bench.corpus.description, trees.describe(directory), with_metadata=tool == OURS)

    image, directory = bench.image(codec), bench.scratch / "unpacked"
    command = (
        bench.tools.job("unpack", "-j", jobs, image, directory)
        if jobs
        else bench.tools.unpack(tool, image, directory)
    )
    return bench.time(tool, f"unpack {Settings(codec, jobs=jobs)}", command, directory, check)


def unpack(bench: Bench) -> None:
    """Time and memory of unpacking, to a directory and to a tar"""
    times = {}
    for codec in bench.codecs(list(UNPACK_TARGETS)):
        to_tar = partial(
            bench.to_tar, case=f"unpack {codec} to tar", image=bench.image(codec), tree=bench.corpus
        )
        contests = [(partial(to_directory, bench, codec), UNPACKERS), (to_tar, ["sqfs2tar"])]
        for (action, names), wanted in zip(contests, UNPACK_TARGETS[codec], strict=True):
            ours, peers = action(OURS), bench.for_peers(names, action)
            times[ours.case] = {result.tool: result.seconds for result in (ours, *peers)}
            judge_speed(bench, ours, peers, wanted)
            if names is UNPACKERS:
                with_two = ours if CPUS == 2 else to_directory(bench, codec, OURS, jobs=2)
                judge_memory(bench, with_two, UNPACK_MEMORY + bench.corpus.bookkeeping_bytes)
    plots.bars(bench.results.figure("unpack"), times, "seconds (less is better)")


def one_file(bench: Bench) -> None:
    """Packing one small file, which shows the cost of starting"""
    tree, image = trees.generate(bench.scratch / "one-file", 1, 1000), bench.scratch / "image.sqfs"

    def action(tool: str) -> Result:
        command = bench.tools.pack(tool, tree, "directory", Settings(), image)
        return bench.time(tool, "pack one file", command, image, bench.image_check(tree, tool), memory=False)

    bench.results.at_most("pack one file", action(OURS).seconds * 1000, 15, "{:.1f} ms")
    bench.for_peers(["mksquashfs", "gensquashfs"], action)


def sixteen_workers(bench: Bench) -> None:
    """What 16 workers cost against 2, with lz4"""
    for source in bench.sources():
        few, many = (bench.pack(Settings("lz4").with_jobs(jobs), source) for jobs in (2, 16))
        bench.results.at_most(
            f"{many.case}: time against 2 workers", many.seconds / few.seconds - 1, 0.05, "{:+.1%}"
        )


def kernel_read(bench: Bench) -> None:
    """The kernel reading every file of our default image, and of each peer's"""
    for codec in bench.codecs(KERNEL_CODECS):
        images = {OURS: bench.image(codec)}
        images |= {
            peer.tool: bench.kept[peer.tool, Settings(codec)] for peer in bench.peer_packs(Settings(codec))
        }
        readers = {
            (tool, codec): bench.mounted_reader("kernel", images[tool], bench.corpus) for tool in images
        }
        ours, *peers = (
            bench.record("kernel", f"read the {codec} image of {tool}", runs)
            for (tool, _), runs in bench.take_turns(readers, KERNEL_RUNS).items()
        )
        if peers:
            bench.results.at_most(
                f"{ours.case}: time against the fastest peer's", ours.seconds / fastest(peers).seconds, 1.1
            )


def mount(bench: Bench) -> None:
    """Reading every file of a zstd image through FUSE"""
    action = partial(
        bench.read_mounted, case="read a mounted image", image=bench.image("zstd"), tree=bench.corpus
    )
    ours = action(OURS)
    for peer in bench.for_peers(MOUNTERS, action):
        judge_speed(bench, ours, [peer], 2)
    try:
        action("kernel")
    except Unavailable as reason:
        bench.results.note(f"The kernel is left out: {reason}")
