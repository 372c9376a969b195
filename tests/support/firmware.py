# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes and checks firmware wrappers as boot loaders and OpenWrt's tools do, with no help from sqfsd."""

import io
import random
import struct
import tarfile
import tempfile
import zlib
from pathlib import Path

from support.checkers import require
from support.checkers.fwx0 import check as check_fwx0  # noqa: F401
from support.checkers.trx import check as check_trx  # noqa: F401
from support.programs import run

MARKER = b"\xde\xad\xc0\xde"
KERNEL = b"KERN" + random.Random(0).randbytes(20_001) + b"end"


def make_image(payload_size, compressor="xz"):
    """An image without padding, whose one file does not compress."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tree").mkdir()
        Path(scratch, "tree/payload").write_bytes(random.Random(payload_size).randbytes(payload_size))
        flags = [
            "-comp",
            compressor,
            "-nopad",
            "-all-root",
            "-all-time",
            0,
            "-mkfs-time",
            0,
            "-processors",
            1,
        ]
        run("mksquashfs", f"{scratch}/tree", f"{scratch}/image", *flags)
        return Path(scratch, "image").read_bytes()


def pad(data, unit, fill=b"\0"):
    return data + fill * (-len(data) % unit)


def with_markers(data, erase_sizes):
    """What OpenWrt's padjffs2 makes: a marker at the first boundary of each size."""
    for position in sorted({len(data) + -len(data) % size for size in erase_sizes}):
        data = data.ljust(position, b"\xff") + MARKER
    return data


def with_chain(data, units):
    """What releases up to 10.03 made: zeros to the next boundary and a marker, once for each unit."""
    for unit in units:
        data = pad(data, unit) + MARKER
    return data


def uimage(data, kind=7, magic=0x27051956):
    fields = (1700000000, len(data), 0x80000000, 0x80001000, zlib.crc32(data), 5, 5, kind, 0, b"test")
    rest = struct.pack(">5I4B32s", *fields)
    crc = zlib.crc32(struct.pack(">II", magic, 0) + rest)
    return struct.pack(">II", magic, crc) + rest + data


def multi_uimage(*files):
    sizes = struct.pack(f">{len(files) + 1}I", *map(len, files), 0)
    return uimage(sizes + b"".join(pad(file, 4) for file in files[:-1]) + files[-1], kind=4)


def check_uimage(data):
    """Returns the payload."""
    header_crc, _, size, _, _, data_crc = struct.unpack_from(">6I", data, 4)
    require(zlib.crc32(data[:4] + bytes(4) + data[8:64]) == header_crc, "uImage header CRC")
    require(64 + size <= len(data) and zlib.crc32(data[64 : 64 + size]) == data_crc, "uImage data CRC")
    return data[64 : 64 + size]


def trx_crc(data):
    covered = bytearray(data)
    if data[14] == 2:
        (fourth,) = struct.unpack_from("<I", data, 28)
        covered[fourth + 22 : fourth + 30] = b"\xff" * 8
    return zlib.crc32(covered[12:]) ^ 0xFFFFFFFF


def seal_trx(data):
    data = data[:4] + struct.pack("<I", len(data)) + data[8:]
    return data[:8] + struct.pack("<I", trx_crc(data)) + data[12:]


def trx(*partitions, version=1, align=4):
    data, offsets = bytes(24 + 4 * version), []
    for partition in partitions:
        data = pad(data, align if offsets else 4)
        offsets.append(len(data))
        data += partition
    offsets += [0] * (2 + version - len(offsets))
    header = b"HDR0" + struct.pack(f"<8xHH{len(offsets)}I", 0, version, *offsets)
    return seal_trx(pad(header + data[len(header) :], 4096))


def fwx0(data, chunk=bytes(8) + b'{"supported_devices":["test"]}', kind=1):
    crc = zlib.crc32(data + chunk) ^ 0xFFFFFFFF
    return data + chunk + struct.pack(">4sIB3xI", b"FWx0", crc, kind, len(chunk) + 16)


def tar(members, dialect=tarfile.GNU_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=dialect) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def sysupgrade(root):
    members = {"CONTROL": b"BOARD=test\n", "kernel": KERNEL, "root": pad(root, 1024), "zz": b"last"}
    return tar({f"sysupgrade-test/{name}": content for name, content in members.items()})


def appimage_runtime(signature=b""):
    """The least of an ELF file: its header, a signature's section, the sections' names and their table."""
    names = pad(b"\0.shstrtab\0.sha256_sig\0", 8)
    sections = [(0, 0, 0, 0), (11, 1, 64, 1024), (1, 3, 64 + 1024, len(names))]
    table = b"".join(struct.pack("<II16xQQ24x", *section) for section in sections)
    header = b"\x7fELF\2\1\1\0AI\2".ljust(16, b"\0")
    header += struct.pack("<HHIQQQI6H", 2, 62, 1, 0, 0, 64 + 1024 + len(names), 0, 64, 0, 0, 64, 3, 2)
    return header + signature.ljust(1024, b"\0") + names + table


def ubi(folder, image):
    (folder / "volume").write_bytes(image)
    (folder / "ubi.ini").write_text("[root]\nmode=ubi\nimage=volume\nvol_id=0\nvol_name=rootfs\n")
    run("ubinize", "-p", "128KiB", "-m", 2048, "-o", "ubi.img", "ubi.ini", cwd=folder)
    return (folder / "ubi.img").read_bytes()


def verity(folder, image):
    path, padded = folder / "verity.img", pad(image, 4096)
    path.write_bytes(padded)
    blocks = len(padded) // 4096
    run("veritysetup", "format", f"--hash-offset={len(padded)}", f"--data-blocks={blocks}", path, path)
    return path.read_bytes()
