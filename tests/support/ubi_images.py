# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes UBI images with ubinize, and changes them as a device or OpenWrt's tools would."""

import gzip
import struct
import tempfile
from pathlib import Path

from support import firmware
from support.checkers.ubi import crc
from support.programs import run

PEB = 128 * 1024
NAND = ("-p", PEB, "-m", 2048)


def ubinize(volumes, geometry=NAND):
    """Each volume is its content or None, and then lines for ubinize's configuration."""
    with tempfile.TemporaryDirectory() as folder:
        text = ""
        for number, (name, (content, *lines)) in enumerate(volumes.items()):
            if content is not None:
                Path(folder, name).write_bytes(content)
                lines.append(f"image={name}")
            text += "\n".join([f"[{name}]", "mode=ubi", f"vol_id={number}", f"vol_name={name}", *lines, ""])
        Path(folder, "ubi.ini").write_text(text)
        run("ubinize", *geometry, "-Q", 1234, "-o", "ubi.img", "ubi.ini", cwd=folder)
        return Path(folder, "ubi.img").read_bytes()


def patch_header(block, start, offset, value):
    """Changes a field of the header at `start`, and its CRC."""
    header = block[start : start + offset] + value + block[start + offset + len(value) : start + 60]
    return block[:start] + header + struct.pack(">I", crc(header)) + block[start + 64 :]


def free_block(ubi, size=PEB, erase_count=0):
    return patch_header(ubi[:64], 0, 8, struct.pack(">Q", erase_count)).ljust(size, b"\xff")


def eof_block(ubi, size=PEB):
    return patch_header(free_block(ubi, size), 0, 5, b"EOF")


def openwrt_ubi(root, *lines, n_markers=5):
    ubi = ubinize(
        {
            "kernel": [firmware.KERNEL],
            "rootfs": [root, *lines],
            "rootfs_data": [None, "vol_size=1MiB", "vol_flags=autoresize"],
        }
    )
    return ubi + eof_block(ubi) * n_markers


def write_seeds(folder):
    """For the fuzzer, so with the smallest blocks."""
    root, tiny = firmware.make_image(300, "gzip"), ("-p", 4096, "-m", 1)
    dynamic = ubinize({"root": [root], "other": [b"other"]}, tiny)
    static = ubinize({"root": [firmware.uimage(bytes(3700) + root), "vol_type=static"]}, tiny)
    single = ubinize({"root": [root]}, tiny)
    seeds = {
        "dynamic": dynamic + eof_block(dynamic, 4096),
        "static": static,
        "dump": single + free_block(single, 4096) + b"\xff" * 4096,
        "kernel-first": firmware.uimage(bytes(range(192)), kind=2) + single,
        "gzip": firmware.fwx0(gzip.compress(firmware.trx(b"kernel", root), mtime=0)),
        "members": gzip.compress(root[:99], 0, mtime=0) + gzip.compress(root[99:], mtime=0) + bytes(9),
        "gzip-in-ubi": ubinize({"root": [gzip.compress(root, mtime=0)]}, tiny),
        "ubi-in-gzip": gzip.compress(static, mtime=0),
    }
    folder.mkdir(exist_ok=True)
    for name, data in seeds.items():
        (folder / name).write_bytes(data)
