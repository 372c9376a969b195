# SPDX-License-Identifier: LGPL-2.1-or-later
"""A real root file system, packed by each tool, comes out as the kernel shows it."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.programs import SQFSCTL, run, sqfsctl
from support.snapshots import kernel_snapshot, snapshot, unsquashfs_snapshot

pytestmark = pytest.mark.unsanitized

# What mksquashfs and tar2sqfs call each codec's fastest setting.
FASTEST = {
    "zstd": (["-Xcompression-level", 1], ["-X", "level=1"]),
    "gzip": (["-Xcompression-level", 1], ["-X", "level=1"]),
    "lzo": (["-Xalgorithm", "lzo1x_1"], ["-X", "level=1"]),
    "lz4": ([], []),
    "xz": ([], ["-X", "level=0"]),
    "lzma": ([], ["-X", "level=0"]),
}

VARIANTS = {
    "4K": ["-b", "4K"],
    "1M": ["-b", "1M", "-always-use-fragments"],
    "no-fragments": ["-no-fragments"],
    "uncompressed-tables": ["-noI", "-noId", "-noX"],
}


@pytest.fixture
def scratch():
    """Whole roots are too large to keep around as pytest does."""
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2**32
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if roomy and keeps_xattrs("/dev/shm") else None
    ) as folder:
        yield Path(folder)


def keeps_xattrs(folder):
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            os.setxattr(file.fileno(), "user.test", b"")
        except OSError:
            return False
    return True


@pytest.fixture(scope="module")
def sample(debian_root, tmp_path_factory):
    """Some of each kind of entry. $SQFSD_WHOLE_ROOT asks for all of it, which takes minutes."""
    if os.environ.get("SQFSD_WHOLE_ROOT"):
        return debian_root.directory, debian_root.tar
    folder = tmp_path_factory.mktemp("sample")
    parts = [
        "./dev",
        "./etc",
        "./var/lib/dpkg/status",
        "./usr/bin/perl",
        "./usr/bin/passwd",
        "./usr/bin/ping",
    ]
    parts += [f"./usr/bin/{path.name}" for path in debian_root.directory.glob("usr/bin/perl5.*.[0-9]")]
    flags = ["--xattrs", "--xattrs-include=*", "--numeric-owner"]
    run("tar", "-C", debian_root.directory, *flags, "-cf", folder / "tar", *parts)
    (folder / "tree").mkdir()
    run("tar", "-C", folder / "tree", *flags, "-xpf", folder / "tar")
    return folder / "tree", folder / "tar"


def pack(packer, codec, directory, tar, image):
    if packer == "mksquashfs":
        run("mksquashfs", directory, image, "-no-progress", "-comp", codec, *FASTEST[codec][0])
    elif packer == "tar2sqfs":
        with open(tar, "rb") as source:
            run("tar2sqfs", "-q", "-c", codec, *FASTEST[codec][1], image, stdin=source)
    else:
        sqfsctl("pack", directory, image, "-c", codec, "--preset", "fast")
    return image


def check_unpack(image, out, judge=kernel_snapshot):
    sqfsctl("unpack", image, out, "--strict")
    assert snapshot(out) == judge(image)


@pytest.mark.parametrize("codec", FASTEST)
@pytest.mark.parametrize("packer", ["mksquashfs", "tar2sqfs", "sqfsctl"])
def test_every_packer_and_codec(sample, scratch, packer, codec):
    image = pack(packer, codec, *sample, scratch / "image")
    check_unpack(image, scratch / "out", unsquashfs_snapshot if codec == "lzma" else kernel_snapshot)


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_layouts(sample, scratch, variant):
    run("mksquashfs", sample[0], scratch / "image", "-no-progress", "-comp", "lz4", *VARIANTS[variant])
    check_unpack(scratch / "image", scratch / "out")


@pytest.fixture(scope="module")
def whole(debian_root):
    with tempfile.TemporaryDirectory() as folder:
        image = pack("mksquashfs", "zstd", debian_root.directory, None, Path(folder) / "image")
        yield image, kernel_snapshot(image)


def test_the_whole_root_within_the_memory_target(whole, scratch):
    """time(1) gives the larger of the two processes, so twice that bounds their sum."""
    image, expected = whole
    done = run("time", "-f", "%M", SQFSCTL, "unpack", image, scratch / "out", "-q", "--strict", "-j", 2)
    assert snapshot(scratch / "out") == expected
    assert 8_000 < int(done.stderr) < 24_000


def test_the_whole_root_as_a_tar(whole, scratch):
    image, expected = whole
    sqfsctl("unpack", "--tar", image, scratch / "tar", "--strict")
    for reader in (["tar", "--xattrs", "--xattrs-include=*"], ["bsdtar"]):
        (scratch / "out").mkdir()
        run(*reader, "--numeric-owner", "-xpf", scratch / "tar", "-C", scratch / "out")
        # bsdtar leaves the directory that it extracts into as it is.
        assert snapshot(scratch / "out") | {".": None} == expected | {".": None}
        shutil.rmtree(scratch / "out")

    sqfsctl("pack", scratch / "tar", scratch / "again", "-c", "lz4")
    assert kernel_snapshot(scratch / "again") == expected
    sqfsctl("diff", "--times", image, scratch / "again")


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse")
def test_the_whole_root_mounted(whole, scratch):
    image, expected = whole
    sqfsctl("mount", image, scratch)
    try:
        assert snapshot(scratch) == expected
    finally:
        run("umount", "--lazy", scratch)
