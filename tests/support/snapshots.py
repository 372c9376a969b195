# SPDX-License-Identifier: LGPL-2.1-or-later
"""Looks at trees and images through readers that are not ours."""

import contextlib
import errno
import hashlib
import os
import stat
import tempfile
from pathlib import Path

import pytest

from support.programs import run


@contextlib.contextmanager
def mounted(source, kind="squashfs", options="loop,ro"):
    """The kernel's view of an image, or any other file system."""
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    if kind not in Path("/proc/filesystems").read_text().split():
        pytest.skip(f"this kernel has no {kind} loaded")
    point = Path(tempfile.mkdtemp(prefix="sqfsd-mount-"))
    try:
        run("mount", "-t", kind, "-o", options, source, point)
        try:
            yield point
        finally:
            run("umount", "--lazy", point)
    finally:
        point.rmdir()


def xattr_names(path):
    """The kernel does not even list them in an image that has none."""
    try:
        return os.listxattr(path, follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return []


def describe(path):
    status = os.lstat(path)
    names = xattr_names(path)
    entry = {
        "mode": status.st_mode,
        "uid": status.st_uid,
        "gid": status.st_gid,
        "mtime": status.st_mtime_ns // 10**9,
        "xattrs": {name: os.getxattr(path, name, follow_symlinks=False) for name in names},
    }
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            entry["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
    elif stat.S_ISLNK(status.st_mode):
        entry["target"] = os.readlink(path)
    elif stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
        entry["device"] = (os.major(status.st_rdev), os.minor(status.st_rdev))
    return status, entry


def snapshot(root, ignore=()):
    """All that an image can hold of a tree, by path; the root is ".". Hard links share a "first_name"."""
    entries, first_names, pending = {}, {}, ["."]
    while pending:
        name = pending.pop()
        path = os.path.join(root, name)
        status, entry = describe(path)
        if stat.S_ISDIR(status.st_mode):
            pending += [os.path.normpath(f"{name}/{child}") for child in sorted(os.listdir(path))]
        else:
            entry["first_name"] = first_names.setdefault(status.st_ino, name)
        entries[name] = {key: value for key, value in entry.items() if key not in ignore}
    return entries


def kernel_snapshot(image, ignore=()):
    with mounted(image) as point:
        return snapshot(point, ignore)


def unsquashfs_snapshot(image, ignore=()):
    with tempfile.TemporaryDirectory() as scratch:
        run("unsquashfs", "-no-progress", "-d", f"{scratch}/tree", image)
        return snapshot(f"{scratch}/tree", ignore)
