# SPDX-License-Identifier: LGPL-2.1-or-later
"""Changing and reading an image with ordinary programs."""

import contextlib
import os
import random
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..bench import Bench, remove
from ..process import Command, Failure, Usage, measure, mounted, require_fuse
from ..tools import OURS, Settings
from ..trees import Tree, digest
from ..ways import WAYS, empty_image, point_of, run_inside, whole

OVERLAY = "fuse-overlayfs"
OVERLAY_TOOLS = ["squashfuse_ll", OVERLAY, "mksquashfs"]
COPY_TARGET = 3
ONE_BYTE_TARGET = 50
TURNS = 7  # in a virtual machine, the time to wake a process or to fill a new page varies threefold


def copy_with_overlay(bench: Bench, copy: Command, settings: Settings, base: Path, image: Path) -> Usage:
    layers, point = bench.scratch / "layers", point_of(bench)
    options = ",".join(f"{name}dir={layers / name}" for name in ("lower", "upper", "work"))

    def steps() -> None:
        with (
            mounted(bench.tools.mount("squashfuse_ll", base, layers / "lower"), layers / "lower"),
            mounted(bench.tools.command(OVERLAY, "-o", options, point), point),
        ):
            measure(copy)
            measure(bench.tools.pack("mksquashfs", Tree(point), "directory", settings, image))

    remove(image)
    for name in ("upper", "work"):
        (layers / name).mkdir(parents=True)
    try:
        return whole(steps)
    finally:
        remove(layers)


def copy_in_with(bench: Bench, settings: Settings) -> None:
    case, base = f"copy a tree in and commit, {settings}", bench.scratch / "base.sqfs"
    images = {tool: bench.scratch / f"copied-{tool}.sqfs" for tool in (OURS, OVERLAY)}
    copy = Command(["cp", "-a", f"{bench.corpus.directory}/.", point_of(bench)])
    base.write_bytes(empty_image(bench, settings))

    def ours() -> Usage:
        images[OURS].write_bytes(base.read_bytes())
        return run_inside(bench, "mount", images[OURS], copy, writable=True)

    actions = {(OURS, case): ours}
    if bench.tools.present(OVERLAY_TOOLS) == OVERLAY_TOOLS:
        actions[OVERLAY, case] = partial(copy_with_overlay, bench, copy, settings, base, images[OVERLAY])

    results = {}
    for (tool, _), runs in bench.take_turns(actions, TURNS).items():
        with bench.excusing(tool):
            bench.image_check(bench.corpus, tool)(images[tool])
            results[tool] = bench.record(tool, case, runs, images[tool])
        remove(images[tool])

    if OVERLAY in results:
        bench.results.at_least(
            f"{case}: speed", results[OVERLAY].seconds / results[OURS].seconds, COPY_TARGET
        )
    else:
        bench.results.note(f"No verdict, for lack of a peer: {', '.join(OVERLAY_TOOLS)}.")


def drop_acls(tree: Tree) -> None:
    """No image can hold them, and cp -a fails where it cannot set one."""
    for name in tree.description:
        for kind in ("access", "default"):
            with contextlib.suppress(OSError):
                os.removexattr(tree.directory / name, f"system.posix_acl_{kind}", follow_symlinks=False)


def copy_in(bench: Bench) -> None:
    """Copying the tree into a writable mount and committing, against an overlay and mksquashfs"""
    require_fuse()
    drop_acls(bench.corpus)
    for codec in bench.codecs(["zstd", "gzip"]):
        copy_in_with(bench, Settings(codec))


def repeat_to_size(source: Path, path: Path, size: int) -> None:
    with open(source, "rb") as original, open(path, "wb") as file:
        while file.tell() < size:
            file.write(original.read(min(2**20, size - file.tell())))
            if not original.peek(1):
                original.seek(0)


def flip_byte(path: Path, offset: int) -> bytes:
    with open(path, "r+b") as file:
        byte = bytes([os.pread(file.fileno(), 1, offset)[0] ^ 0xFF])
        os.pwrite(file.fileno(), byte, offset)
    return byte


def one_byte(bench: Bench) -> None:
    """Changing one byte of a large file through the mount and committing, against a new pack"""
    require_fuse()
    size, chance = bench.choices.large_file_bytes, random.Random(0)
    folder, image, byte = (bench.scratch / name for name in ("large", "large.sqfs", "byte"))
    source = folder / "file"

    def check(image: Path) -> None:
        hashing = Command(["sh", "-c", 'unsquashfs -cat "$0" file | sha256sum', image], stdout=byte)
        measure(hashing)
        if byte.read_text().split()[0] != digest(source):
            raise Failure("the large file in the image differs from its source")

    def change() -> Usage:
        offset = chance.randrange(size)
        byte.write_bytes(flip_byte(source, offset))
        words = ["dd", f"of={point_of(bench)}/file", "bs=1", f"seek={offset}", "conv=notrunc"]
        return run_inside(bench, "mount", image, Command(words, stdin=byte), writable=True)

    with contextlib.ExitStack() as cleanup:
        for path in (folder, image):
            cleanup.callback(remove, path)
        folder.mkdir()
        repeat_to_size(bench.corpus.tar, source, size)
        command = bench.tools.pack(OURS, Tree(folder), "directory", Settings("zstd"), image)
        pack = bench.time(OURS, f"pack {size / 1e6:g} MB", command, image, check, iterations=1)
        copy = Command(["sh", "-c", 'cp "$0" "$0.new" && mv "$0.new" "$0"', image])
        ours, floor = (OURS, "change one byte and commit"), ("cp", "replace the image with a plain copy")
        turns = bench.take_turns({ours: change, floor: partial(measure, copy)}, TURNS)
        check(image)
        changed = bench.record(*ours, turns[ours], image)
        if floor in turns:
            bench.record(*floor, turns[floor], image)
    bench.results.at_least(f"{changed.case}: speed", pack.seconds / changed.seconds, ONE_BYTE_TARGET)


def exec_read(bench: Bench) -> None:
    """Reading every file of a zstd image through exec, against a mount"""
    require_fuse()
    image, point, listing = bench.image("zstd"), point_of(bench), bench.scratch / "listing"

    def for_each_file(root: Path, program: str) -> Command:
        return Command(["find", root, "-type", "f", "-exec", program, "{}", "+"])

    def digests(root: Path) -> list[bytes]:
        return sorted(listing.read_bytes().replace(os.fsencode(root), b"").splitlines())

    measure(replace(for_each_file(bench.corpus.directory, "sha256sum"), stdout=listing))
    expected = digests(bench.corpus.directory)
    for way in WAYS:
        run_inside(bench, way, image, replace(for_each_file(point, "sha256sum"), stdout=listing))
        if digests(point) != expected:
            raise Failure(f"the files read through {way} differ from their source")

    actions = {
        (OURS, way): partial(run_inside, bench, way, image, for_each_file(point, "cat")) for way in WAYS
    }
    turns = bench.take_turns(actions, TURNS)
    mount, preloaded = (bench.record(OURS, f"read every file, {way}", turns[OURS, way]) for way in WAYS)
    bench.results.at_least(f"{preloaded.case}: speed", mount.seconds / preloaded.seconds, 1)
