# SPDX-License-Identifier: LGPL-2.1-or-later
"""The writable mount where programs race, descriptors run out, or the mount ends in an unusual way."""

import contextlib
import errno
import mmap
import os
import random
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.buses import background
from support.image_builder import Directory, write_image
from support.programs import SQFSCTL, SQFSD, needs_root, run, sqfsctl, sqfsctl_error, with_limit
from support.writable_mount import is_mounted, writable_mount

pytestmark = [needs_root, pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse")]

OLD = random.Random(1).randbytes(300_000)


@pytest.fixture
def image(tmp_path):
    return write_image(tmp_path / "image", {"old": OLD})


def content(image, path):
    return run("unsquashfs", "-cat", image, path).stdout


def test_a_file_that_is_replaced_by_renaming_is_never_missing(image, point):
    def replace():
        for _ in range(500):
            (point / "next").write_text("whole")
            os.rename(point / "next", point / "file")

    with writable_mount(image, point), ThreadPoolExecutor() as pool:
        (point / "file").write_text("whole")
        writer = pool.submit(replace)
        while not writer.done():
            assert (point / "file").read_text() == "whole"
        writer.result()


def test_what_is_deleted_lasts_while_the_kernel_holds_it(image, point):
    with writable_mount(image, point):
        (point / "folder").mkdir()
        (point / "file").write_text("still here")
        folder, file = (os.open(point / name, os.O_PATH) for name in ("folder", "file"))
        try:
            (point / "folder").rmdir()
            (point / "file").unlink()
            assert os.listdir(f"/proc/self/fd/{folder}") == []
            assert Path(f"/proc/self/fd/{file}").read_text() == "still here"
        finally:
            os.close(folder)
            os.close(file)


def test_open_files_leave_descriptors_to_sync_and_to_answer(image, point):
    with writable_mount(image, point, preexec_fn=with_limit(resource.RLIMIT_NOFILE, 96)) as server:
        with contextlib.ExitStack() as files:
            old = files.enter_context(open(point / "old", "r+b", buffering=0))
            old.write(b"new")
            with pytest.raises(OSError) as refusal:
                for number in range(96):
                    files.enter_context(open(point / str(number), "w"))
            assert refusal.value.errno == errno.EMFILE
            os.fsync(old.fileno())
            assert "is busy" in sqfsctl_error("unmount", point, timeout=20)
        server.unmount()
    assert content(image, "old") == b"new" + OLD[3:]
    assert len(run("unsquashfs", "-l", image).stdout.splitlines()) == number + 2


def test_discarding_after_a_read_only_remount(image, point):
    before = image.read_bytes()
    with writable_mount(image, point) as server:
        (point / "unwanted").touch()
        run("mount", "--internal-only", "-o", "remount,ro", point)
        assert not server.unmount("--discard")["committed"]
    assert image.read_bytes() == before


def test_a_daemon_that_is_named_from_the_working_directory(image, point):
    sqfsctl(
        "mount", "--writable", image, point, cwd=SQFSD.parent, env=os.environ | {"SQFSD_DAEMON": "./sqfsd"}
    )
    try:
        (point / "new").write_text("new")
        sqfsctl("unmount", point)
    finally:
        if is_mounted(point):
            run("umount", "--lazy", point)
    assert content(image, "new") == b"new"


def test_a_directory_that_counts_no_links_is_not_taken_for_deleted(tmp_path, point):
    image = write_image(tmp_path / "image", {"folder": Directory(fields={"n_links": 0})})
    with writable_mount(image, point) as server:
        for name in ("first", "second"):
            (point / "folder" / name).write_text(name)
        server.unmount()
    assert content(image, "folder/second") == b"second"


def test_a_mapping_that_outlasts_a_lazy_unmount_is_committed(image, point):
    with writable_mount(image, point) as server:
        with open(point / "old", "r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)
        with mapping:
            run("umount", "--lazy", point)
            mapping[200_000:200_004] = b"late"
        server.wait()
    assert content(image, "old") == OLD[:200_000] + b"late" + OLD[200_004:]


def test_a_detached_mount_leaves_its_successor_alone(image, point):
    with writable_mount(image, point) as server, open(point / "old"):
        run("umount", "--lazy", point)
        run("mount", "-t", "tmpfs", "tmpfs", point)
        while server.process.poll() is None:
            server.process.terminate()
            time.sleep(0.01)
        server.wait()
        assert is_mounted(point)


def test_a_detached_reading_mount_leaves_its_successor_alone(image, point):
    with subprocess.Popen([SQFSCTL, "mount", "--foreground", image, point]) as server:
        try:
            while not is_mounted(point):
                assert server.poll() is None
                time.sleep(0.002)
            with open(point / "old"):
                run("umount", "--lazy", point)
                run("mount", "-t", "tmpfs", "tmpfs", point)
                server.terminate()
                assert server.wait(10) == 0
            assert is_mounted(point)
        finally:
            server.kill()
            run("umount", "--lazy", point, status=None)


@pytest.mark.unsanitized
def test_an_unmount_that_aborts_the_read_of_a_request_commits(image, point):
    """The race is too rare to wait for, so strace gives its result."""
    with writable_mount(image, point) as server:
        (point / "new").write_text("new")
        abort = "-P", "/dev/fuse", "-e", "trace=read", "-e", "inject=read:error=ECONNABORTED"
        with background("strace", "-f", *abort, "-p", server.process.pid, stderr=subprocess.PIPE) as strace:
            assert b"attached" in strace.stderr.readline()
            run("umount", "--lazy", point, status=None)
            server.wait()
            assert b"INJECTED" in strace.stderr.read()
    assert run("unsquashfs", "-cat", image, "new").stdout == b"new"


def test_a_signal_after_a_lazy_unmount_waits_for_open_files(image, point):
    with writable_mount(image, point) as server:
        with open(point / "old", "r+b", buffering=0) as file:
            run("umount", "--lazy", point)
            server.process.terminate()
            time.sleep(0.1)
            file.write(b"late")
        server.wait()
    with writable_mount(image, point):
        assert (point / "old").read_bytes() == b"late" + OLD[4:]


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_discard_that_was_refused_does_not_count_for_the_next_unmount(tmp_path, image, point):
    """The server is held up just before it learns how the attempt went."""
    delay = ["strace", "-f", "-o", tmp_path / "trace", "-e", "inject=sendto:delay_exit=500000:when=1", "-p"]
    with writable_mount(image, point) as server:
        (point / "new").write_text("kept")
        with subprocess.Popen([*delay, str(server.process.pid)], stderr=subprocess.PIPE) as tracer:
            try:
                assert b"attached" in tracer.stderr.readline()
                with open(point / "new"):
                    assert "is busy" in sqfsctl_error("unmount", "--discard", point)
                run("umount", point)
                server.wait()
            finally:
                tracer.kill()
    assert content(image, "new") == b"kept"
