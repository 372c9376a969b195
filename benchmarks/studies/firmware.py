# SPDX-License-Identifier: LGPL-2.1-or-later
"""Editing a router's firmware file, wrapper and all."""

import json
import random
import struct
import zlib
from functools import partial
from pathlib import Path

from .. import trees
from ..bench import Bench, remove
from ..process import Command, Failure, Unavailable, measure, output_of
from ..tools import OURS

TARGET_SECONDS = 0.2
ROUTER_SIZES = range(2 << 20, 5 << 20)
ERASE_BLOCK = 64 << 10
EDITED = "etc/banner"


def generate(bench: Bench) -> Path:
    """Like OpenWrt's for a flash of 4 MB: a kernel's uImage, an xz image, and the overlay's marker."""
    tree = trees.generate(bench.scratch / "router", 900, 8000).directory
    (tree / EDITED).parent.mkdir(exist_ok=True)
    (tree / EDITED).write_bytes(trees.prose(400, 1))
    image = bench.scratch / "router.sqfs"
    measure(bench.tools.job("pack", "-c", "xz", "-b", "256K", "--no-tail-packing", "--no-pad", tree, image))
    remove(tree)

    kernel = random.Random(0).randbytes(max(4_000_000 - image.stat().st_size, 1000))
    fields = struct.pack(">5I4B32s", 0, len(kernel), 0, 0, zlib.crc32(kernel), 5, 5, 2, 0, b"Linux")
    magic = b"\x27\x05\x19\x56"
    data = magic + struct.pack(">I", zlib.crc32(magic + bytes(4) + fields)) + fields + kernel
    data += image.read_bytes()

    path = bench.scratch / "generated.bin"
    path.write_bytes(data + b"\xff" * (-len(data) % ERASE_BLOCK) + b"\xde\xad\xc0\xde")
    return path


def check_edit(bench: Bench, replacement: Path, edited: Path) -> None:
    """The wrapper by our own verify; the file by unsquashfs, or by our cat where that cannot read it."""
    measure(bench.tools.job("verify", edited))
    found = json.loads(output_of(bench.tools.command(OURS, "scan", "--json", edited)))["images"][0]
    content = bench.scratch / "content"
    try:
        measure(Command(["unsquashfs", "-o", str(found["offset"]), "-cat", edited, EDITED], stdout=content))
    except (Failure, Unavailable):
        measure(Command(bench.tools.command(OURS, "cat", edited, EDITED).words, stdout=content))
    if content.read_bytes() != replacement.read_bytes():
        raise Failure(f"/{EDITED} was not replaced")


def firmware(bench: Bench) -> None:
    """Replacing one file in firmware files of about 4 MB"""
    folder = bench.choices.firmware
    files = (
        [path for path in sorted(folder.iterdir()) if path.stat().st_size in ROUTER_SIZES] if folder else []
    )
    if not files:
        bench.results.note("The firmware file is generated: name a folder of real ones with --firmware.")

    replacement, output = bench.scratch / "replacement", bench.scratch / "edited.bin"
    replacement.write_bytes(trees.prose(400, 0))
    for path in files or [generate(bench)]:
        command = bench.tools.job("repack", "--put", f"{replacement}:/{EDITED}", path, output)
        check = partial(check_edit, bench, replacement)
        result = bench.time(OURS, f"replace one file in {path.name}", command, output, check)
        bench.results.at_most(f"{result.case}: time", result.seconds, TARGET_SECONDS, "{:.3f} s")
