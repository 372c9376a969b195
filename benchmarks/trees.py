# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes the trees that are measured, and describes trees so that they can be compared."""

import errno
import hashlib
import os
import random
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .process import Failure, Unavailable, run

IS_ROOT = os.geteuid() == 0
DEBIAN_PACKAGES = "python3,perl,git,dbus,polkitd,systemd-sysv,locales,man-db,openssh-server,curl,libcap2-bin"
# A desktop has more machine code, and more data that is compressed already.
CORPORA = {"server": DEBIAN_PACKAGES, "desktop": f"{DEBIAN_PACKAGES},lxqt-core,chromium"}
TAR_FLAGS = ["--xattrs", "--xattrs-include=*", "--numeric-owner"]


@dataclass(frozen=True)
class Entry:
    content: str | None  # a file's digest or a link's target; None for what only root can make
    metadata: tuple[object, ...]


Description = dict[str, Entry]


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Relative paths in a fixed order, each directory before what it holds."""
    pending = [""]
    while pending:
        folder = pending.pop()
        for name in sorted(os.listdir(root / folder)):
            path = os.path.join(folder, name)
            status = os.lstat(root / path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                pending.append(path)


def digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_of(path: Path, mode: int) -> str | None:
    if stat.S_ISREG(mode):
        return digest(path)
    if stat.S_ISLNK(mode):
        return os.readlink(path)
    return "/" if stat.S_ISDIR(mode) else None


def xattrs_of(path: Path) -> dict[str, bytes]:
    """Those that an image can hold."""
    try:
        keys = [key for key in os.listxattr(path, follow_symlinks=False) if not key.startswith("system.")]
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return {}
    return {key: os.getxattr(path, key, follow_symlinks=False) for key in keys}


def describe(root: Path) -> Description:
    entries: Description = {}
    first_names: dict[int, str] = {}
    for name, status in walk(root):
        path = root / name
        metadata = (
            status.st_mode,
            status.st_uid,
            status.st_gid,
            status.st_mtime_ns // 10**9,
            status.st_rdev,
            first_names.setdefault(status.st_ino, name),
            xattrs_of(path),
        )
        entries[name] = Entry(content_of(path, status.st_mode), metadata)
    return entries


def require_same(expected: Description, found: Description, with_metadata: bool) -> None:
    """Only root can restore metadata, so for others content has to do."""
    absent = Entry(None, ())
    for name in sorted(expected.keys() | found.keys()):
        want, got = expected.get(name, absent), found.get(name, absent)
        if want.content != got.content or (with_metadata and IS_ROOT and want.metadata != got.metadata):
            raise Failure(f"{name!r} should be {want}, but is {got}")


class Tree:
    """A directory, and the same as a tar once one is asked for."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @cached_property
    def description(self) -> Description:
        return describe(self.directory)

    @cached_property
    def tar(self) -> Path:
        path = Path(f"{self.directory}.tar")
        if not path.exists():
            run("tar", *TAR_FLAGS, "--sort=name", "-C", self.directory, "-cf", path, ".")
        return path

    @cached_property
    def compressed_tar(self) -> Path:
        run("gzip", "-1", "--keep", self.tar)
        return Path(f"{self.tar}.gz")

    @cached_property
    def file_sizes(self) -> dict[str, int]:
        """Of the regular files that have one name."""
        return {
            name: status.st_size
            for name, status in walk(self.directory)
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1
        }

    @cached_property
    def bookkeeping_bytes(self) -> int:
        """What the memory targets allow beyond their fixed part."""
        return sum(
            256 + len(os.path.basename(name)) + 16 * (status.st_size >> 17)
            for name, status in walk(self.directory)
        )


def extract(tar: Path, directory: Path) -> None:
    directory.mkdir()
    run(
        "tar",
        *TAR_FLAGS,
        *([] if IS_ROOT else ["--anchored", "--exclude=./dev/*", "--exclude=dev/*"]),
        "-C",
        directory,
        "-xpf",
        tar,
    )


def debian_root(folder: Path, corpus: str = "server") -> Path:
    tar = folder / ("base.tar" if corpus == "server" else f"{corpus}.tar")
    if not tar.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = folder / "unfinished.tar"
        run("mmdebstrap", "--variant=important", f"--include={CORPORA[corpus]}", "bookworm", unfinished)
        unfinished.rename(tar)
    return tar


def stage(source: Path, directory: Path, sample: int) -> Tree:
    """Copies a directory or a tar to where it is measured, keeping one file in `sample`."""
    if source.is_dir():
        run("cp", "-a", f"{source}/.", directory)
    else:
        extract(source, directory)

    files = [name for name, status in walk(directory) if not stat.S_ISDIR(status.st_mode)]
    for index, name in enumerate(files):
        if index % sample != 0:
            (directory / name).unlink()

    tree = Tree(directory)
    if not tree.file_sizes:
        raise Unavailable(f"{str(source)!r} holds no regular file to measure")
    return tree


def prose(size: int, seed: int) -> bytes:
    """Bytes that compress about as text does."""
    chance = random.Random(seed)
    words = [chance.randbytes(chance.randint(1, 5)).hex().encode() for _ in range(2000)]
    return b" ".join(chance.choices(words, k=size // 3 + 1))[:size]


def generate(directory: Path, n_files: int, size: int) -> Tree:
    directory.mkdir(exist_ok=True)
    for index in range(n_files):
        (directory / f"file-{index}").write_bytes(prose(size, index))
    return Tree(directory)
