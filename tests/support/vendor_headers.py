# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes routers' headers as the vendors' and OpenWrt's tools do."""

import hashlib
import struct

from support.checkers.chk import chk_sum
from support.checkers.safeloader import SALT
from support.checkers.seama import MAGIC as SEAMA_MAGIC
from support.checkers.tplink import LAYOUTS
from support.firmware import KERNEL, fwx0, pad, trx, uimage, with_markers

K64 = 65536
BOOT_LOADER = b"U-Boot 1.1.4" * 500
RECOVERY_LEAD = BOOT_LOADER.ljust(2 * K64, b"\xff")


def md5(data):
    return hashlib.md5(data).digest()


def tplink_header(body, words, version=1, summed=True, extra=()):
    """`extra` has further fields as pairs of an offset and bytes."""
    field = 0x4C if version == 1 else 0x40
    at, *salts = LAYOUTS[field]
    header = bytearray((b"\0" if version == 1 else b"\xff") * 512)
    header[:12] = bytes([version, 0, 0, 0]) + b"ver. 1.0"
    header[at : at + 28] = struct.pack(">7I", *words)
    for offset, value in extra:
        header[offset : offset + len(value)] = value
    header[field : field + 16] = bytes.fromhex(salts[words[6] > 0])
    header[field : field + 16] = md5(header + body) if summed else bytes(16)
    return bytes(header) + body


def tplink(root, version=1, fw_length=8 * K64, factory=False):
    """OpenWrt's, with its wrong offset of the root."""
    kernel = pad(KERNEL, 4)
    body = with_markers(bytes(512) + kernel + root, [K64]).ljust(fw_length * factory, b"\xff")[512:]
    return tplink_header(body, (fw_length, 512, len(kernel), 0x100000, len(root), 0, 0), version)


def tplink_stock(root, version=1, boot_size=2 * K64, extra=()):
    """Two headers around a boot loader. Version 1 gives the root's partition as its length."""
    size = 8 * K64
    body = (KERNEL.ljust(K64 - 512, b"\xff") + pad(root, 4096)).ljust(size - 512, b"\xff")
    parts = (512, len(KERNEL), K64, size - K64 if version == 1 else len(pad(root, 4096)), 0)
    inner = tplink_header(body, (size, *parts, 0), version, version != 3, extra)
    body = BOOT_LOADER.ljust(boot_size, b"\xff") + inner
    return tplink_header(body, (512 + len(body), *parts, len(BOOT_LOADER)), version, True, extra)


def safeloader_sysupgrade(root, kernel=KERNEL):
    """The flash's contents: a kernel behind a header with no sum and no limit, then the root."""
    kernel = tplink_header(kernel, (0, 512, len(kernel), 512 + len(kernel), 0, 0, 0), summed=False)
    return with_markers(kernel + root, [K64])


def safeloader(file_system, room=6 * K64, vendor=b"", kernel=KERNEL):
    parts = {"os-image": kernel, "file-system": file_system, "support-list": b"SupportList:\r\n{test}"}
    sizes = {"partition-table": K64, "os-image": K64, "file-system": room, "support-list": 4096}
    flash, base = b"\0\4\0\0", 0x20000
    for name, size in sizes.items():
        flash += f"partition {name} base {base:#07x} size {size:#07x}\n".encode()
        base += size

    index, body = b"", b""
    for name, part in ({"partition-table": (flash + b"\0").ljust(0x800, b"\xff")} | parts).items():
        index += f"fwup-ptn {name} base {0x800 + len(body):#07x} size {len(part):#07x}\t\r\n".encode()
        body += part
    vendor = vendor.ljust(0x103C if vendor.startswith(b"?NEW") else 0x1000, b"\xff")
    body = vendor + (index + b"\0").ljust(0x800, b"\xff") + body
    return struct.pack(">I", 20 + len(body)) + md5(SALT + body) + body


def w54g(data, pattern=b"W54G"):
    return (pattern.ljust(8, b"\0") + b"\x0a\x04\x06\x04\x47\x01U2ND").ljust(32, b"\0") + data


def chk(kernel, root=b"", board=b"U12H072T00_NETGEAR"):
    fields = (chk_sum(kernel), chk_sum(root), len(kernel), len(root), chk_sum(kernel + root))
    header = struct.pack(">4sI8s5I", b"*#$^", 40 + len(board), b"\1\1\1c", *fields)
    return header + struct.pack(">I", chk_sum(header + bytes(4) + board)) + board + kernel + root


def dni(data):
    data = b"device:WNDR3700\nversion:V1.0\nregion:\n".ljust(128, b"\0") + data
    return data + bytes([~sum(data) & 0xFF])


def seama(data):
    metadata = b"dev=/dev/mtdblock/1\0type=firmware\0\0\0"
    return SEAMA_MAGIC + struct.pack(">HHI", 0, len(metadata), len(data)) + md5(data) + metadata + data


def seama_seal(entities):
    metadata = pad(b"signature=wrgac01_dlob.hans_dir865\0", 4)
    return SEAMA_MAGIC + struct.pack(">HHI", 0, len(metadata), 0) + metadata + entities


def packimgs(root, kernel=KERNEL):
    """D-Link's tag between the kernel and the root."""
    root = pad(root, 4096)
    return pad(kernel, 32) + struct.pack(">16sI12x", b"--PaCkImGs--", len(root)) + root


def seama_factory(root):
    """OpenWrt's, whose marker counts from the entity's header of 64 bytes."""
    return seama_seal(seama(with_markers(bytes(64) + KERNEL + root, [K64])[64:]))


# How to wrap any image, what scan calls the result, and its limit.
RECIPES = {
    "tplink v1 factory": (lambda root: tplink(root, factory=True), ["tplink-v1", "deadc0de"], 8 * K64),
    "tplink v1 sysupgrade": (tplink, ["tplink-v1", "deadc0de"], 8 * K64),
    "tplink v2 sysupgrade": (lambda root: fwx0(tplink(root, 2)), ["fwx0", "tplink-v2", "deadc0de"], 8 * K64),
    "tplink recovery": (
        lambda root: RECOVERY_LEAD + tplink(root, 3, factory=True),
        ["tplink-v3", "deadc0de"],
        8 * K64,
    ),
    "tplink v1 stock": (tplink_stock, ["tplink-v1"], 10 * K64 + 512),
    "tplink v2 stock": (lambda root: tplink_stock(root, 2, K64), ["tplink-v2"], 9 * K64 + 512),
    "tplink v3 stock": (lambda root: tplink_stock(root, 3), ["tplink-v3"], 10 * K64 + 512),
    "safeloader": (lambda root: safeloader(with_markers(root, [K64])), ["safeloader", "deadc0de"], 6 * K64),
    "safeloader with zeros for a signature": (
        lambda root: safeloader(root) + bytes(128),
        ["safeloader"],
        6 * K64,
    ),
    "safeloader sysupgrade": (
        lambda root: fwx0(safeloader_sysupgrade(root)),
        ["fwx0", "tplink-v1", "deadc0de"],
        None,
    ),
    "w54g": (lambda root: w54g(trx(KERNEL, root), b"E300"), ["w54g", "trx"], None),
    "chk around trx": (lambda root: chk(trx(KERNEL, root)), ["chk", "trx"], None),
    "chk of two parts": (lambda root: chk(KERNEL, root), ["chk"], None),
    "chk with the image first": (lambda root: chk(root, KERNEL), ["chk"], None),
    "chk in fwx0": (lambda root: fwx0(chk(KERNEL + root)), ["fwx0", "chk"], None),
    "chk around fwx0": (lambda root: chk(fwx0(uimage(KERNEL + root))), ["chk", "fwx0", "uimage"], None),
    "dni around uimage": (lambda root: dni(uimage(KERNEL + root)), ["dni", "uimage"], None),
    "dni around fwx0": (
        lambda root: dni(fwx0(with_markers(uimage(KERNEL, kind=2) + root, [K64]))),
        ["dni", "fwx0", "uimage", "deadc0de"],
        None,
    ),
    "seama": (lambda root: seama(KERNEL + root), ["seama"], None),
    "seama sysupgrade": (
        lambda root: fwx0(with_markers(seama(KERNEL + root), [K64])),
        ["fwx0", "seama", "deadc0de"],
        None,
    ),
    "seama factory": (seama_factory, ["seama", "deadc0de"], None),
    "seama stock": (
        lambda root: seama_seal(seama(b"boot") + seama(packimgs(root)) + seama(b"language pack")),
        ["seama"],
        None,
    ),
}


def seeds():
    """Small files for the wrapper fuzzer, each ending in the offset and size of a stand-in image."""
    root = b"image" * 40
    words = (4096, 512, 4, 516, len(root), 0, 0)
    files = {f"tplink-v{n}": tplink_header(b"kern" + root, words, n) for n in (1, 2, 3)} | {
        "tplink-unsummed": tplink_header(b"kern" + root, words, summed=False),
        "safeloader": safeloader(root, kernel=b"kern") + bytes(128),
        "w54g": w54g(trx(b"kern", root)),
        "chk": chk(b"kern", root),
        "dni": dni(uimage(root)),
        "seama": seama_seal(seama(b"boot") + seama(packimgs(root, b"kern")) + seama(b"more")),
    }
    return {name: data + struct.pack("<II", data.index(root), len(root)) for name, data in files.items()}
