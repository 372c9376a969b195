# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes FITs and device trees with U-Boot's and dtc's own tools, and SIFs from the layout."""

import gzip
import lzma
import struct
import tempfile
from pathlib import Path

from support.firmware import appimage_runtime, uimage
from support.programs import run

HASHES = ["crc32", "crc16-ccitt", "md5", "sha1", "sha256", "sha384", "sha512"]
SIGNATURE = 'signature {{ algo = "sha256,rsa2048"; key-name-hint = "key"; {} }};'


def rsa_key():
    """Writes key.key and key.crt into the current folder, and returns that."""
    files = ["-keyout", "key.key", "-out", "key.crt"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", *files)
    return Path.cwd()


def make_fit(parts, *flags, signed=None):
    """`parts` maps names to a type and bytes. `signed` names one, or is a tuple for a configuration."""
    hashes = "".join(f'hash-{index} {{ algo = "{name}"; }};' for index, name in enumerate(HASHES))
    images, configurations = "", "configurations { };" if signed else ""
    for name, (kind, _) in parts.items():
        images += f"""{name} {{ description = "{name}"; data = /incbin/("{name}"); type = "{kind}";
            arch = "arm"; os = "linux"; load = <0>; entry = <0>; compression = "none";
            {hashes} {SIGNATURE.format("") if name == signed else ""} }};"""
    if isinstance(signed, tuple):
        names = ", ".join(f'"{name}"' for name in signed)
        signature = SIGNATURE.format('sign-images = "loadables";')
        configurations = f'configurations {{ default = "c"; c {{ loadables = {names}; {signature} }}; }};'

    with tempfile.TemporaryDirectory() as scratch:
        for name, (_, content) in parts.items():
            Path(scratch, name).write_bytes(content)
        source = f'/dts-v1/; / {{ description = "test"; images {{ {images} }}; {configurations} }};'
        Path(scratch, "fit.its").write_text(source)
        run("mkimage", *flags, "-f", "fit.its", "fit.itb", cwd=scratch)
        return Path(scratch, "fit.itb").read_bytes()


def partition(label, start, size, extra=""):
    return f'partition@{start:x} {{ label = "{label}"; reg = <{start} {size}>; {extra} }};'


def device_tree(partitions):
    table = f'compatible = "fixed-partitions"; #address-cells = <1>; #size-cells = <1>; {partitions}'
    source = f"/dts-v1/; / {{ flash {{ partitions {{ {table} }}; }}; }};"
    return run("dtc", "-q", "-O", "dtb", input=source.encode()).stdout


def make_sif(*objects):
    """Each object is a type, a link, an alignment and bytes. All are in the first group."""
    start = 128 + 585 * len(objects)
    table = data = b""
    for number, (kind, link, alignment, content) in enumerate(objects, 1):
        padding = -(start + len(data)) % alignment
        place = (start + len(data) + padding, len(content), padding + len(content))
        table += struct.pack("<I?3I3Q", kind, True, number, 0xF0000001, link, *place).ljust(585, b"\0")
        data += bytes(padding) + content
    sizes = struct.pack("<6Q", 0, len(objects), 128, len(table), start, len(data))
    return (bytes(32) + b"SIF_MAGIC\x0001\x0002").ljust(80, b"\0") + sizes + table + data


def seeds(root):
    """A small file of each kind around the image `root`, for the fuzzer."""
    tree = device_tree(partition("firmware", 0, 0x10000))
    parts = {"fdt": ("flat_dt", tree), "root": ("filesystem", root), "last": ("firmware", b"last")}
    packed = lzma.compress(tree, lzma.FORMAT_ALONE, preset=0)
    signature = bytes.fromhex("3082001006092a864886f70d010702a003020100")
    return {
        "fit-embedded": make_fit(parts),
        "fit-offset": make_fit(parts, "-E"),
        "fit-position": make_fit(parts, "-E", "-B", "200", "-p", "1000"),
        "fit-kernel": make_fit({"kernel": ("kernel", packed)}) + root,
        "uimage-plain": uimage(tree, kind=2) + root,
        "uimage-lzma": uimage(packed, kind=2) + root,
        "uimage-gzip": uimage(gzip.compress(tree, mtime=0), kind=2) + root,
        "sif": make_sif((0x4004, 0, 64, root), (0x4007, 0, 64, b"next"), (0x4005, 1, 1, b"signature")),
        "rauc": root + signature + struct.pack(">Q", len(signature)),
        "appimage": appimage_runtime(b"signed") + root,
    }
