# SPDX-License-Identifier: LGPL-2.1-or-later
"""A small file in each wrapper, for the fuzzer to start from. UBI and gzip have a fuzzer of their own."""

import gzip
import lzma
import struct

from support import boot_images, firmware, input_seeds, vendor_headers
from support.firmware import fwx0, pad, trx, uimage, with_chain, with_markers

# Most seeds hold this in place of an image, and end in its offset and size.
ROOT = b"image" * 40


def disk(entry, table=b""):
    return pad((bytes(446) + entry).ljust(510, b"\0") + b"\x55\xaa" + table, 2048) + pad(ROOT, 1024)


def around_the_stand_in():
    tree = boot_images.device_tree(boot_images.partition("firmware", 0x10000, 0x11000))
    parts = {"kernel": ("kernel", b"kern"), "fdt": ("flat_dt", tree), "root": ("filesystem", ROOT)}
    members = {"sysupgrade-a/kernel": b"kern", "sysupgrade-a/root": pad(ROOT, 1024), "sysupgrade-a/z": b"z"}
    gpt = b"EFI PART".ljust(72, b"\0") + struct.pack("<QII", 2, 1, 128)
    cms = b"\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02".ljust(32, b"\0")
    packed = lzma.compress(b"kern" + tree, lzma.FORMAT_ALONE, preset=0)
    return {
        "trx": trx(b"kern", ROOT, b"after"),
        "trx-v2": trx(b"kern", ROOT, b"after", bytes(32), version=2),
        "uimage": uimage(ROOT),
        "multi-uimage": firmware.multi_uimage(b"kern", ROOT, tree),
        "lzma-kernel": with_markers(uimage(packed, kind=2) + ROOT, [4096, 8192]),
        "gzip-kernel": uimage(gzip.compress(b"kern" + tree, mtime=0), kind=2) + ROOT,
        "kernel-after": pad(ROOT, 4096) + uimage(b"kern", kind=2),
        "chain": with_chain(ROOT, [4096, 4096]),
        "fwx0": fwx0(fwx0(ROOT), b"signature", kind=0),
        "sysupgrade-tar": firmware.tar(members)[:5120],
        "tar": firmware.tar({"root": ROOT})[:2048],
        "fit": boot_images.make_fit(parts),
        "fit-external": boot_images.make_fit(parts, "-E"),
        "sif": boot_images.make_sif((0x4004, 0, 512, ROOT), (0x4005, 1, 1, b"signature")),
        "rauc": ROOT + cms + struct.pack(">Q", len(cms)),
        "appimage": firmware.appimage_runtime(b"signed") + ROOT,
        "mbr": disk(struct.pack("<8xII", 4, 8)),
        "gpt": disk(b"", pad(gpt, 512) + struct.pack("<32xQQ", 4, 11)),
        "verity": pad(ROOT, 4096) + b"verity\0\0",
    }


def seeds():
    found = {
        name: data + struct.pack("<II", data.index(ROOT), len(ROOT))
        for name, data in around_the_stand_in().items()
    }
    return found | vendor_headers.seeds() | {"bare": pad(firmware.make_image(10), 4096)}


def write(folder):
    input_seeds.write(seeds(), folder)
