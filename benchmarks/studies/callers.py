# SPDX-License-Identifier: LGPL-2.1-or-later
"""The mksquashfs front end against the original, on the command lines that build systems use."""

import shlex
from dataclasses import dataclass, replace

from .. import trees
from ..bench import USUAL_ITERATIONS, Bench, remove
from ..process import Unavailable, Usage, measure
from ..tools import CPUS, OURS
from .peers import judge_size, judge_speed

ORIGINAL = "mksquashfs"
LIBRARY = "exact-levels"

# Otherwise the original gives a pseudo file the clock's time, and the trees differ.
EPOCH = {"SOURCE_DATE_EPOCH": "1600000000"}


@dataclass(frozen=True)
class Caller:
    name: str
    codec: str
    flags: str
    sets_epoch: bool = False
    speed: float = 1  # the target, as a multiple of the original's speed
    original_lacks_flags: bool = False  # the front end with exact levels then stands in for it


CALLERS = [
    Caller("snapd", "xz", "-comp xz -no-fragments -all-root -no-xattrs"),
    Caller("archiso", "xz", "-comp xz -Xbcj x86 -b 1M -Xdict-size 1M"),
    Caller(
        "OpenWrt",
        "xz",
        "-nopad -root-owned -comp xz -b 256k -p '/dev d 755 0 0' -p '/dev/console c 600 0 0 5 1' -no-xattrs",
        sets_epoch=True,
    ),
    Caller(
        "OpenWrt, tuned",
        "xz",
        "-comp xz -Xpreset 9 -Xe -Xlc 0 -Xlp 2 -Xpb 2 -b 256k",
        speed=2,
        original_lacks_flags=True,
    ),
    Caller("Buildroot, gzip 9", "gzip", "-b 128K -nopad -comp gzip -Xcompression-level 9"),
    Caller("Buildroot, zstd 22", "zstd", "-b 128K -nopad -comp zstd -Xcompression-level 22", speed=4),
    Caller("zstd 19", "zstd", "-comp zstd -Xcompression-level 19", speed=4),
    Caller("zstd 19, 1M", "zstd", "-comp zstd -Xcompression-level 19 -b 1M", speed=4),
    Caller("zstd 22, 1M", "zstd", "-comp zstd -Xcompression-level 22 -b 1M", speed=4),
    Caller("Buildroot, lzo 9", "lzo", "-b 128K -nopad -comp lzo -Xcompression-level 9", speed=4),
    Caller("Buildroot, lz4", "lz4", "-b 128K -nopad -comp lz4"),
    Caller("Buildroot, lz4 HC", "lz4", "-b 128K -nopad -comp lz4 -Xhc", speed=2),
    Caller("Buildroot, xz", "xz", "-b 128K -nopad -comp xz -Xbcj arm,armthumb"),
    Caller("Buildroot, raw", "none", "-b 128K -nopad -noI -noId -noD -noF -noX"),
    Caller("Yocto, systemd-repart", "zstd", "-comp zstd", sets_epoch=True, speed=2.7),
    Caller("live-build", "xz", "-comp xz", speed=2.1),
    Caller("dracut", "gzip", "-no-xattrs -no-exports -no-recovery -always-use-fragments"),
    Caller("Apptainer, RAUC", "gzip", "-all-root -comp gzip", speed=8),
    Caller("appimagetool, zstd", "zstd", "-comp zstd -root-owned -b 128K -mkfs-time 0"),
    Caller("appimagetool, xz", "xz", "-comp xz -root-owned -Xdict-size 100% -b 16384 -mkfs-time 0"),
    Caller("enroot", "lzo", "-all-root -comp lzo -noD -exit-on-error"),
]


def compare(bench: Bench, caller: Caller) -> None:
    """The two take turns, since they are close where the flags leave the work to the same library."""
    flags = ["-noappend", "-quiet", "-no-progress", "-processors", str(CPUS), *shlex.split(caller.flags)]
    peer = LIBRARY if caller.original_lacks_flags else ORIGINAL
    images = {tool: bench.scratch / f"{tool}.sqfs" for tool in (OURS, peer)}
    runs: dict[str, list[Usage]] = {tool: [] for tool in images}

    for _ in range(bench.choices.iterations or USUAL_ITERATIONS):
        for tool, image in images.items():
            make = bench.tools.command if tool == ORIGINAL else bench.tools.front_end
            command = make(ORIGINAL, bench.corpus.directory, image, *flags)
            environment = {**command.environment, "SQFSD_EXACT_LEVELS": str(int(tool == LIBRARY))}
            command = replace(command, environment=environment | (EPOCH if caller.sets_epoch else {}))
            remove(image)
            runs[tool].append(measure(command))

    expected, found = (bench.read_image(images[tool], tool) for tool in (peer, OURS))
    trees.require_same(expected, found, with_metadata=True)

    ours, original = (bench.record(tool, caller.name, runs[tool], images[tool]) for tool in images)
    judge_speed(bench, ours, [original], caller.speed)
    judge_size(bench, ours, [original], 0)


def callers(bench: Bench) -> None:
    """The mksquashfs front end against the original, with the flags of build systems"""
    if not bench.tools.present([ORIGINAL]):
        raise Unavailable(f"it needs {ORIGINAL}")

    for caller in CALLERS:
        if bench.codecs([caller.codec]):
            compare(bench, caller)
