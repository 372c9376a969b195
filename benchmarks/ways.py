# SPDX-License-Identifier: LGPL-2.1-or-later
"""The two ways in which a program gets at the files of an image: a mount, and sqfsctl exec."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .bench import Bench
from .process import Command, Usage, measure, output_of, require_fuse
from .tools import OURS, Settings
from .trees import Tree

WAYS = ["mount", "exec"]


def whole(action: Callable[[], object]) -> Usage:
    """Servers detach themselves, so their CPU time is not known."""
    started = time.perf_counter()
    action()
    return Usage(time.perf_counter() - started, 0, 0)


def point_of(bench: Bench) -> Path:
    point = bench.scratch / "inside"
    point.mkdir(exist_ok=True)
    return point


def run_mounted(bench: Bench, image: Path, command: Command, flags: Sequence[str]) -> None:
    require_fuse()
    point = point_of(bench)
    measure(bench.tools.command(OURS, "mount", *flags, image, point))
    try:
        measure(command)
        measure(bench.tools.command(OURS, "unmount", point))
    finally:
        if os.path.ismount(point):
            output_of(bench.tools.command(OURS, "unmount", "--discard", point))


def run_inside(
    bench: Bench, way: str, image: Path, command: Command, writable: bool = False, level: int | None = None
) -> Usage:
    """Runs a command that sees the image at point_of(). The time is from opening the image to the commit."""
    flags = ["--writable", "--private"] if writable else []
    if writable and level is not None:
        flags += ["--level", str(level)]
    if way == "mount":
        return whole(lambda: run_mounted(bench, image, command, flags))

    wrapped = bench.tools.command(OURS, "exec", *flags, image, point_of(bench), "--", *command.words)
    return whole(lambda: measure(replace(wrapped, stdin=command.stdin, stdout=command.stdout)))


def empty_image(bench: Bench, settings: Settings) -> bytes:
    directory, image = bench.scratch / "empty", bench.scratch / "empty.sqfs"
    directory.mkdir(exist_ok=True)
    image.unlink(missing_ok=True)
    measure(bench.tools.pack(OURS, Tree(directory), "directory", settings, image))
    return image.read_bytes()
