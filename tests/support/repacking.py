# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of repack share. Importing the fixtures brings them into a module."""

import hashlib
import io
import os
import random
import stat
import struct
import tarfile
from pathlib import Path

import pytest

from support.programs import run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import kernel_snapshot

XZ_MAGIC = b"\xfd7zXZ\0"


def text(seed, size):
    """Compresses to about half, and shares nothing with another seed's."""
    return random.Random(seed).randbytes(size // 2 + 1).hex().encode()[:size]


def write(path, content=b"", mode=0o644, mtime=1000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)
    os.utime(path, (mtime, mtime))
    return path


def digest(content):
    return hashlib.sha256(content).hexdigest()


def bytes_used(image):
    return struct.unpack_from("<Q", image.read_bytes(), 40)[0]


def warnings(result):
    return {warning["kind"]: warning["example"] for warning in result["warnings"]}


def differences(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def mksquashfs(source, image, *options):
    run("mksquashfs", source, image, "-noappend", "-quiet", "-no-progress", *options)
    return image


def layer_tar(path, entries, mode="w"):
    """Content is bytes, or None for a directory."""
    with tarfile.open(path, mode) as tar:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            info.type, info.mode = (tarfile.DIRTYPE, 0o700) if content is None else (tarfile.REGTYPE, 0o600)
            info.size = len(content or b"")
            tar.addfile(info, io.BytesIO(content or b""))
    return path


def repack(image, *options):
    """The job's result, and the kernel's view of what it wrote."""
    result = sqfsctl_json("repack", image, "new.sqfs", "--force", *options)
    return result, kernel_snapshot("new.sqfs")


def refusal(image, *options):
    message = sqfsctl_error("repack", image, "refused.sqfs", *options)
    assert not Path("refused.sqfs").exists()
    return message


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(name="root")
def root_fixture():
    root = Path("root")
    write(root / "etc/passwd", text(1, 900))
    write(root / "etc/shadow", text(2, 700), 0o640)
    write(root / "etc/init.d/boot", text(3, 100), 0o755)
    write(root / "etc/empty")
    write(root / "usr/lib/libc.so", text(4, 300000))
    write(root / "usr/lib/copy.so", text(4, 300000))
    write(root / "usr/bin/busybox", text(5, 1 << 18), 0o4755)
    with open(root / "usr/lib/sparse", "wb") as file:
        file.seek(40 << 17)
        file.write(text(6, 200000))
    os.link(root / "usr/bin/busybox", root / "usr/bin/vi")
    (root / "usr/bin/sh").symlink_to("busybox")
    (root / "lib").symlink_to("usr/lib")
    (root / "bin").symlink_to("/usr/bin")
    os.mknod(root / "console", stat.S_IFCHR | 0o600, os.makedev(5, 1))
    os.chown(root / "etc/shadow", 7, 42)
    os.chown(root / "etc", 3, 4)
    os.setxattr(root / "etc/shadow", "trusted.label", b"a label of some length")
    os.setxattr(root / "etc", "trusted.label", b"a label of some length")
    for folder in (root, root / "etc", root / "usr", root / "usr/lib"):
        os.utime(folder, (500, 500))
    return root


@pytest.fixture(name="image")
def image_fixture(root):
    sqfsctl("pack", root, "old.sqfs", "-c", "gzip")
    return Path("old.sqfs")
