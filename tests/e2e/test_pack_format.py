# SPDX-License-Identifier: LGPL-2.1-or-later
"""The tables of an image, as judged by the kernel, unsquashfs, rdsquashfs and 7-Zip."""

import ctypes
import io
import os
import random
import socket
import stat
import struct
import tarfile

import pytest

from support.programs import CODECS, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import kernel_snapshot, mounted, snapshot, unsquashfs_snapshot

pytestmark = needs_root


def superblock(image):
    names = "inodes mtime block_size fragments codec log flags ids major minor root bytes_used "
    names += "id_table xattr_table inode_table directory_table fragment_table export_table"
    with open(image, "rb") as file:
        return dict(zip(names.split(), struct.unpack("<4x4I6H8Q", file.read(96)), strict=True))


def write_tar(path, entries):
    """Each entry is a name, its content, and any other fields of a TarInfo."""
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
        for name, content, fields in entries:
            info = tarfile.TarInfo(name)
            for field, value in (fields | {"size": len(content)}).items():
                setattr(info, field, value)
            tar.addfile(info, io.BytesIO(content))
    return path


def seven_zip_paths(image):
    run("7z", "t", "-tSquashFS", image)
    listing = run("7z", "l", "-ba", "-slt", "-tSquashFS", image).stdout.decode()
    return {line.removeprefix("Path = ") for line in listing.splitlines() if line.startswith("Path = ")}


def rdsquashfs_paths(image):
    lines = run("rdsquashfs", "--describe", image).stdout.decode().splitlines()
    return {line.split()[1].lstrip("/") for line in lines} - {""}


def assert_all_read(image, expected):
    assert kernel_snapshot(image) == expected
    assert unsquashfs_snapshot(image) == expected
    assert rdsquashfs_paths(image) == seven_zip_paths(image) == set(expected) - {"."}


@pytest.fixture
def source(tmp_path):
    """In memory, where attributes may be as large as Linux allows."""
    with mounted("tmpfs", "tmpfs", "mode=755") as point:
        yield point


@pytest.fixture
def image(tmp_path):
    return tmp_path / "image.sqfs"


def make_every_type(folder):
    folder.mkdir()
    (folder / "directory").mkdir(0o1750)
    (folder / "empty").touch()
    (folder / "tail").write_bytes(b"tail")
    (folder / "blocks").write_bytes(random.Random(1).randbytes(2 << 17))
    (folder / "both").write_bytes(b"0123456789" * 20000)
    (folder / "symlink").symlink_to("x" * 4095)
    os.mknod(folder / "block", stat.S_IFBLK | 0o660, os.makedev(0xFFF, 0xFFFFF))
    os.mknod(folder / "character", stat.S_IFCHR | 0o600, os.makedev(0x123, 0x45678))
    os.mkfifo(folder / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
    os.chown(folder / "tail", 0xFFFFFFFE, 65536)
    os.chmod(folder / "tail", 0o6755)
    os.utime(folder / "both", (0, 2**32 - 1))
    return sorted(folder.iterdir())


def test_every_inode_type_basic_and_extended(source, image):
    make_every_type(source / "basic")
    for path in make_every_type(source / "extended"):
        os.setxattr(path, "trusted.name", path.name.encode(), follow_symlinks=False)
    for path in make_every_type(source / "linked"):
        if path.name != "directory":
            os.link(path, source / f"link-{path.name}", follow_symlinks=False)

    result = sqfsctl_json("pack", source, image, "-c", "gzip")
    assert (result["inodes"], result["files"], result["directories"]) == (34, 12, 7)

    expected = snapshot(source)
    assert kernel_snapshot(image) == expected
    assert rdsquashfs_paths(image) == seven_zip_paths(image) == set(expected) - {"."}
    # Debian's unsquashfs reads times as signed.
    assert unsquashfs_snapshot(image, ["mtime"]) == snapshot(source, ["mtime"])
    with mounted(image) as point:
        for name in expected:
            assert os.lstat(point / name).st_nlink == os.lstat(source / name).st_nlink, name


@pytest.mark.parametrize("codec", CODECS)
def test_tables_of_many_blocks(source, image, codec):
    for n in range(700):
        folder = source / f"a{n % 3}" / f"b{n % 50}" / ("c" * (n % 4))
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"file-with-a-long-name-{n}"
        path.write_bytes(random.Random(n).randbytes(2100))
        os.chown(path, 3 * n, 100000 + n)
        os.setxattr(path, "trusted.number", b"%020d" % n)

    sqfsctl("pack", source, image, "-c", codec, "-b", "4K", "--exportable")
    assert superblock(image)["fragments"] > 512
    expected = snapshot(source)
    assert (unsquashfs_snapshot if codec == "lzma" else kernel_snapshot)(image) == expected
    assert rdsquashfs_paths(image) == set(expected) - {"."}


@pytest.mark.threads
def test_tables_do_not_depend_on_the_workers(tmp_path):
    entries = [(f"d{n % 7}/e{n % 900}/{n}", b"", {"uid": n % 3000}) for n in range(20000)]
    tar = write_tar(tmp_path / "tree.tar", entries)
    images = {sqfsctl("pack", tar, "-", "--exportable", "-c", "lz4", "-j", n).stdout for n in (0, 1, 2, 16)}
    assert len(images) == 1


@pytest.mark.parametrize("names", [[], ["empty"]])
@pytest.mark.parametrize("codec", ["gzip", "xz", "none"])
def test_a_tree_without_content(source, image, names, codec):
    for name in names:
        (source / name).touch()
    sqfsctl("pack", source, image, "-c", codec)
    assert_all_read(image, snapshot(source))
    sqfsctl("verify", image)


def test_shared_and_large_xattrs(source, image):
    rng = random.Random(2)
    values = [b"", b"8 bytes.", b"9 bytes..", rng.randbytes(129), rng.randbytes(9000), rng.randbytes(65536)]
    for n in range(60):
        (source / str(n)).touch()
        os.setxattr(source / str(n), "security.own", b"%d" % (n % 30))
        os.setxattr(source / str(n), "trusted." + "n" * 247, values[n % len(values)])

    sqfsctl("pack", source, image, "-c", "gzip")
    assert kernel_snapshot(image) == snapshot(source)
    assert superblock(image)["bytes_used"] < sum(map(len, values)) + 4000
    run("unsquashfs", "-d", source / "unpacked", image)
    assert snapshot(source / "unpacked", ["mtime"]) == kernel_snapshot(image, ["mtime"])
    assert b"security.own=2" in run("rdsquashfs", "--xattr", "/32", image).stdout


@pytest.mark.parametrize("length", [4, 255])
def test_every_name_of_an_indexed_directory_can_be_opened(source, image, length):
    """Subdirectories and hard links make the headers change, and high bytes test the order."""
    (source / "a").mkdir()
    (source / "z").mkdir()
    for n in range(3000):
        name = f"{'aZé'[n % 3]}{n}".encode().ljust(length, b"x").decode()
        if n % 100 == 0:
            (source / "z" / name).mkdir()
            continue
        (source / "z" / name).touch()
        if n % 7 == 0:
            os.link(source / "z" / name, source / "a" / name)

    sqfsctl("pack", source, image, "-c", "gzip")
    assert_all_read(image, snapshot(source))

    # Only an index puts names into the inode table.
    sqfsctl("pack", source, image, "-c", "none", "--force")
    inodes = image.read_bytes()[superblock(image)["inode_table"] : superblock(image)["directory_table"]]
    assert any(name.encode() in inodes for name in os.listdir(source / "z") if len(name) > 4)


@pytest.mark.parametrize("spare", [-1, 0, 1])
def test_a_listing_that_ends_at_a_block_boundary(source, image, spare):
    """The listing after it must be found at the start of the next block, not at offset 8192."""
    for name in "abc":
        (source / name).mkdir()
    (source / "c/next").touch()
    for n in range(40):
        (source / "a" / f"{n:0192}").touch()
    (source / "a" / ("x" * (8192 - 12 - 40 * 200 - 8 + spare))).touch()

    sqfsctl("pack", source, image, "-c", "gzip")
    with mounted(image) as point:
        assert (point / "a").stat().st_size == 8192 + 3 + spare
    assert_all_read(image, snapshot(source))


def test_name_lengths_at_the_limit(tmp_path, image):
    sqfsctl("pack", write_tar(tmp_path / "256.tar", [("n" * 256, b"x", {})]), image)
    assert rdsquashfs_paths(image) == {"n" * 256}
    message = sqfsctl_error("pack", write_tar(tmp_path / "257.tar", [("n" * 257, b"x", {})]), image, "-f")
    assert "257 bytes" in message


def test_as_many_ids_as_the_format_holds(tmp_path, image):
    owners = {f"{n:05}": (n, 100000 + n) for n in range(1, 32768)}
    entries = [(name, b"", {"uid": uid, "gid": gid}) for name, (uid, gid) in owners.items()]
    tar = write_tar(tmp_path / "ids.tar", entries)

    sqfsctl("pack", tar, image, "-c", "lz4")
    assert superblock(image)["ids"] == 65535
    run("unsquashfs", "-l", image)
    with mounted(image) as point:
        assert {e.name: (e.stat().st_uid, e.stat().st_gid) for e in os.scandir(point)} == owners

    (tmp_path / "manifest").write_text("one-more d 755 0 999999\n")
    assert "65535" in sqfsctl_error("pack", tar, image, "--force", "--manifest", tmp_path / "manifest")


def test_holes_lower_the_block_count(source, image):
    with open(source / "sparse", "wb") as file:
        file.seek(5 << 30)
        file.write(b"x" * (1 << 17))
        file.truncate(6 << 30)
    sqfsctl("pack", source, image)
    with mounted(image) as point, open(point / "sparse", "rb") as file:
        status = os.fstat(file.fileno())
        assert (status.st_size, status.st_blocks) == (6 << 30, 256)
        assert os.pread(file.fileno(), 2, (5 << 30) - 1) == b"\0x"


def test_file_handles_work_with_an_export_table(source, image):
    for n in range(1500):
        (source / str(n)).write_text(str(n))
    sqfsctl("pack", source, image, "--exportable")
    libc = ctypes.CDLL(None)

    handles = {}
    with mounted(image) as point:
        for n in range(0, 1500, 7):
            handles[n] = ctypes.create_string_buffer(struct.pack("I", 64), 72)
            path = bytes(point / str(n))
            assert libc.name_to_handle_at(-1, path, handles[n], ctypes.byref(ctypes.c_int()), 0) == 0

    # A new mount has no inode cached, so each is looked up by its number.
    with mounted(image) as point, open(point / "1") as anchor:
        for n, handle in handles.items():
            with open(libc.open_by_handle_at(anchor.fileno(), handle, os.O_RDONLY)) as file:
                assert file.read() == str(n)


def test_replaced_tar_entries_leave_no_surplus_fragments(tmp_path, image):
    entries = [("same", random.Random(n).randbytes(3000), {}) for n in range(20)]
    sqfsctl("pack", write_tar(tmp_path / "same.tar", entries), image, "-b", "4K")
    assert superblock(image)["fragments"] == 1
    assert run("unsquashfs", "-cat", image, "same").stdout == entries[-1][1]


@pytest.mark.unsanitized
def test_tables_are_no_larger_than_those_of_mksquashfs(debian_root, tmp_path, image):
    """Repacking keeps the peer's data, so both sets of tables describe the same blocks."""
    peer = tmp_path / "peer.sqfs"
    run("mksquashfs", debian_root.directory, peer, "-comp", "lz4", "-noD", "-noF", "-no-exports", "-quiet")
    sqfsctl("repack", peer, image, "--remove", "dev/null")
    ours, theirs = (head["bytes_used"] - head["inode_table"] for head in map(superblock, (image, peer)))
    peer.unlink()
    image.unlink()
    assert ours <= theirs
