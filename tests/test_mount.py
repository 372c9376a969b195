# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl mount, against the kernel's own view."""

import contextlib
import errno
import os
import select
import subprocess
import time

import pytest
from image_builder import File, write_image
from support import SQFSCTL, kernel_snapshot, needs_root, run, snapshot, sqfsctl_error, sqfsctl_json
from unpacking import NOBODY, ordinary_user, text, varied_tree, write_damaged_image

pytestmark = [needs_root, pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse")]


@pytest.fixture
def point(tmp_path):
    (tmp_path / "point").mkdir()
    return tmp_path / "point"


@contextlib.contextmanager
def in_background(image, point, *flags):
    process = os.pidfd_open(sqfsctl_json("mount", image, point, *flags, timeout=60)["pid"])
    try:
        yield
    finally:
        run("umount", "--lazy", point)
        assert select.select([process], [], [], 60)[0], "the process outlives its mount"
        os.close(process)


@contextlib.contextmanager
def in_foreground(image, point):
    """Gives a list that holds the lines of standard error afterwards."""
    log = []
    with subprocess.Popen(
        [SQFSCTL, "mount", "--foreground", image, point], stderr=subprocess.PIPE
    ) as process:
        try:
            while not os.path.ismount(point):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield log
        finally:
            process.terminate()
            log += process.communicate(timeout=60)[1].decode().splitlines()
    assert process.returncode == 0, log
    assert os.listdir(point) == []


@pytest.mark.parametrize("settings", [{}, {"block_size": 2**20}, {"compress": None}], ids=str)
def test_it_shows_the_kernels_tree(tmp_path, point, settings):
    image = write_image(tmp_path / "a,b\\c", varied_tree(), **settings)
    with in_background(image, point):
        assert snapshot(point) == kernel_snapshot(image)
        assert not (point / "missing").exists()
        assert os.statvfs(point).f_flag & 7 == os.ST_RDONLY | os.ST_NOSUID | os.ST_NODEV


@pytest.mark.threads
def test_many_readers_and_a_long_listing(tmp_path, point):
    files = {f"{i:04}" * 9: text(i, 300_000 if i % 500 == 0 else i % 700) for i in range(3000)}
    image = write_image(tmp_path / "image", files, block_size=2**14)
    with in_foreground(image, point):
        assert run("ls", "-f", point).stdout.decode().split() == [".", "..", *files]
        readers = [
            subprocess.Popen(["cat", *list(files)[i::4]], cwd=point, stdout=subprocess.PIPE)
            for i in range(4)
        ]
        for i, reader in enumerate(readers):
            assert reader.communicate()[0] == b"".join(list(files.values())[i::4])


def test_a_damaged_block_fails_its_own_file_only(tmp_path, point):
    contents = write_damaged_image(tmp_path / "image")
    with in_foreground(tmp_path / "image", point) as log:
        with pytest.raises(OSError) as failure:
            (point / "b").read_bytes()
        assert failure.value.errno == errno.EIO
        with open(point / "b", "rb") as file:
            assert file.read(100_000) == contents["b"][:100_000]
        assert [(point / name).read_bytes() for name in "ac"] == [contents["a"], contents["c"]]
    assert log[0].startswith(f"sqfsctl: warning: {tmp_path}/image: ")


def test_a_damaged_inode_fails_its_own_name_only(tmp_path, point):
    image = write_image(tmp_path / "image", {"a": b"a", "b": File(fields={"uid": 999}), "c": b"c"})
    with in_background(image, point):
        assert os.listdir(point) == ["a", "b", "c"]
        with pytest.raises(OSError) as failure:
            os.stat(point / "b")
        assert (failure.value.errno, (point / "c").read_bytes()) == (errno.EIO, b"c")


def test_an_old_big_endian_image_inside_a_file(tmp_path, point):
    image = write_image(tmp_path / "image", {"d": {"x": text(0, 9000)}}, version=3, big_endian=True)
    image.write_bytes(bytes(77) + image.read_bytes())
    with in_background(image, point):
        assert (os.listdir(point / "d"), (point / "d/x").read_bytes()) == (["x"], text(0, 9000))


def test_other_users_get_in_only_when_allowed(tmp_path):
    image = write_image(tmp_path / "image", {"public": b"1", "secret": File(b"2", mode=0o600)})
    with ordinary_user() as user:
        point = user.home / "point"
        point.mkdir()
        for flags, readable in (([], b""), (["--allow-other"], b"1")):
            with in_background(image, point, *flags):
                done = run("cat", point / "public", point / "secret", user=NOBODY, group=NOBODY, status=1)
                assert done.stdout == readable


@pytest.mark.unsanitized
def test_it_needs_no_root(tmp_path):
    """In a mount namespace of its own, where /dev/fuse has the mode that udev gives it."""
    script = """
        mount -t tmpfs -o mode=755 tmpfs devices && mknod -m 666 devices/fuse c 10 229 &&
        mount --bind devices/fuse /dev/fuse &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups sh -c \
            './sqfsctl mount image point && cat point/secret; fusermount3 -u point'
    """
    with ordinary_user() as user:
        write_image(user.home / "image", {"secret": File(b"root's own", mode=0o600)})
        for name in ("point", "devices"):
            (user.home / name).mkdir()
        os.chown(user.home / "point", NOBODY, NOBODY)
        assert (
            run("unshare", "--mount", "sh", "-c", script, cwd=user.home, timeout=60).stdout == b"root's own"
        )


def test_the_mount_point_must_be_a_directory(tmp_path):
    image = write_image(tmp_path / "image", {})
    assert "none: No such file" in sqfsctl_error("mount", image, tmp_path / "none")
    assert "image: Not a directory" in sqfsctl_error("mount", image, image)
