# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl mount, against the kernel's own view."""

import contextlib
import ctypes
import errno
import mmap
import os
import random
import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from support.image_builder import Device, Fifo, File, Symlink, write_image
from support.programs import APPTAINER, SQFSCTL, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import kernel_snapshot, snapshot
from support.unpacking import NOBODY, ordinary_user, text, varied_tree, write_damaged_image

pytestmark = [needs_root, pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse")]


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


def is_in_page_cache(path):
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 1, access=mmap.ACCESS_COPY) as page:
        resident, start = ctypes.c_ubyte(), ctypes.addressof(ctypes.c_char.from_buffer(page))
        assert (
            ctypes.CDLL(None).mincore(ctypes.c_void_p(start), ctypes.c_size_t(1), ctypes.byref(resident))
            == 0
        )
        return bool(resident.value & 1)


def read_slowly(point, files):
    """Gives those that had arrived before they were asked for."""
    assert not any(is_in_page_cache(point / name) for name in files)
    early = []
    for name, content in files.items():
        if is_in_page_cache(point / name):
            early.append(name)
        else:
            time.sleep(0.003)
        assert (point / name).read_bytes() == content
    return early


def numbered_files(n):
    return {f"{i:04}": text(i, 1 + i * 13 % 9000) for i in range(n)}


@pytest.mark.threads
@pytest.mark.parametrize("version", [2, 3, 4])
def test_files_read_in_order_arrive_early_across_every_kind_of_inode(tmp_path, point, version):
    files, tree = numbered_files(400), {}
    for name in list(files)[::3]:
        xattrs = {"trusted.a": b"1"} if version == 4 else {}
        tree |= {f"{name}a": Symlink("t" * 99, xattrs=xattrs), f"{name}b": Symlink("t"), f"{name}c": Fifo()}
        tree |= {f"{name}d": Device("c", 1, 3), f"{name}e": b"", f"{name}f": {}}
    with in_background(write_image(tmp_path / "image", files | tree, version=version), point):
        assert read_slowly(point, files)


def test_reading_ahead_passes_a_directory_with_an_index(tmp_path, point):
    files = numbered_files(300)
    long_names = [f"{i:03}" * 80 for i in range(70)]
    for name, content in files.items():
        (tmp_path / "tree" / f"{name}.d").mkdir(parents=True)
        (tmp_path / "tree" / name).write_bytes(content)
        for long_name in long_names if int(name) % 3 == 0 else ():
            (tmp_path / "tree" / f"{name}.d" / long_name).touch()
    run("/usr/bin/mksquashfs", tmp_path / "tree", tmp_path / "image")
    with in_background(tmp_path / "image", point):
        assert read_slowly(point, files)


@pytest.mark.parametrize("step", [-1, 2])
def test_nothing_is_read_ahead_out_of_order(tmp_path, point, step):
    files = numbered_files(200)
    with in_background(write_image(tmp_path / "image", files), point):
        assert read_slowly(point, dict(list(files.items())[::step])) == []


def test_reading_ahead_is_bounded(tmp_path, point):
    files = {f"{i:03}": text(i, 2**17) for i in range(300)}
    with in_background(write_image(tmp_path / "image", files, block_size=2**17, compress=None), point):
        os.listdir(point)
        assert read_slowly(point, dict(list(files.items())[:200]))
        assert not any(is_in_page_cache(point / name) for name in list(files)[200 + 64 :])


def test_damage_that_is_read_ahead_fails_its_own_file_only(tmp_path, point):
    files = {name: File(text(name, 3000)) for name in numbered_files(400)}
    image = bytearray(write_image(tmp_path / "image", files, fragments=False).read_bytes())
    image[files.pop("0300").start + 100] ^= 0xFF
    (tmp_path / "image").write_bytes(image)
    contents = [(name, file.content) for name, file in files.items()]

    with in_foreground(tmp_path / "image", point) as log:
        os.listdir(point)
        assert read_slowly(point, dict(contents[:300]))
        with pytest.raises(OSError) as failure:
            (point / "0300").read_bytes()
        assert failure.value.errno == errno.EIO
        assert [(name, (point / name).read_bytes()) for name, _ in contents[300:]] == contents[300:]
    assert log


@pytest.mark.unsanitized
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_signal_in_mid_read_leaves_nothing_hanging(tmp_path, point, ending):
    (tmp_path / "tree").mkdir()
    names = [f"{i:03}" for i in range(150)]
    for name in names:
        (tmp_path / "tree" / name).write_bytes(text(name, 400_000))
    sqfsctl("pack", "-c", "gzip", "--preset", "fast", tmp_path / "tree", tmp_path / "image")

    for i in range(25):
        server = os.pidfd_open(sqfsctl_json("mount", tmp_path / "image", point)["pid"])
        os.listdir(point)
        reader = subprocess.Popen(["cat", *(point / name for name in names)], stdout=subprocess.DEVNULL)
        time.sleep(0.02 + i * 0.003)
        signal.pidfd_send_signal(server, ending)
        has_ended = select.select([server], [], [], 30)[0]

        run("umount", "--force", "--lazy", "--no-canonicalize", point, status=None)
        reader.wait(60)
        os.close(server)
        assert has_ended


def test_sigquit_unmounts(tmp_path, point):
    image = write_image(tmp_path / "image", {"a": b"a"})
    result = sqfsctl_json(
        "mount", image, point, preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    )
    with open(os.pidfd_open(result["pid"])) as server:
        signal.pidfd_send_signal(server.fileno(), signal.SIGQUIT)
        assert select.select([server], [], [], 30)[0]
    assert os.listdir(point) == []


def has_blocked_thread(pid):
    return any(") D " in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_killed_server_ends_with_reads_pending_on_what_it_reads_ahead(tmp_path, point):
    """The server is stopped in the midst of reading ahead, and wakes to find the pages of the next files
    locked by reads that it has yet to answer. Without its guard, it hangs in about half of the rounds."""
    chance, content = random.Random(1), text(0, 100_000)
    image = write_image(tmp_path / "image", {f"{i:03}": b"%d" % i + content for i in range(160)})

    for _ in range(20):
        pid = sqfsctl_json("mount", image, point)["pid"]
        server = os.pidfd_open(pid)
        paths, n_read = sorted(point.iterdir()), chance.randrange(30, 120)
        with ThreadPoolExecutor(40) as threads:
            try:
                assert all(path.read_bytes().endswith(content) for path in paths[:n_read])
                signal.pidfd_send_signal(server, signal.SIGSTOP)
                readers = [threads.submit(path.read_bytes) for path in reversed(paths[n_read:][:40])]
                time.sleep(0.02)
                signal.pidfd_send_signal(server, signal.SIGCONT)
                deadline = time.monotonic() + 0.02
                while not has_blocked_thread(pid) and time.monotonic() < deadline:
                    pass
                signal.pidfd_send_signal(server, signal.SIGKILL)
                assert select.select([server], [], [], 30)[0], "the server cannot end"
                assert not wait(readers, 30).not_done, "a reader cannot end"
            finally:
                run("umount", "--force", "--lazy", "--no-canonicalize", point, status=None)
                os.close(server)


def seek(file, offset, whence):
    try:
        return os.lseek(file.fileno(), offset, whence)
    except OSError as error:
        return errno.errorcode[error.errno]


def test_holes_and_data_are_found(tmp_path, point):
    block = 2**14
    data, hole = text(0, block), bytes(block)
    files = {"tail": hole + data + 100 * hole + b"end", "open": data + 2 * hole, "dense": data + b"x"}
    cases = {  # the offset, the next data, and the next hole
        "tail": [
            (0, block, 0),
            (block + 5, block + 5, 2 * block),
            (2 * block + 5, 102 * block, 2 * block + 5),
            (102 * block + 2, 102 * block + 2, 102 * block + 3),
            (102 * block + 3, "ENXIO", "ENXIO"),
        ],
        "open": [(0, 0, block), (block, "ENXIO", block), (2**62, "ENXIO", "ENXIO")],
        "dense": [(0, 0, block + 1), (-1, "ENXIO", "ENXIO")],
    }
    with in_background(write_image(tmp_path / "image", files, block_size=block), point):
        for name, expected in cases.items():
            with open(point / name, "rb", buffering=0) as file:
                found = [
                    (at, seek(file, at, os.SEEK_DATA), seek(file, at, os.SEEK_HOLE)) for at, *_ in expected
                ]
            assert found == expected, name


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


SQUASHFUSE = APPTAINER.with_name("squashfuse_ll")
SMALL_TREE = {"a,b": {"file": File(b"1", uid=5, gid=6), "deeper": {"link": Symlink("../file")}}, "top": b"2"}


def squashfuse_snapshot(program, image, point, options):
    if not os.path.exists(program):
        pytest.skip(f"needs {program}")
    run(program, "-o", options, image, point)
    try:
        return snapshot(point)
    finally:
        run("umount", "--lazy", point)


@pytest.mark.parametrize(
    "program, options",
    [
        ("/usr/bin/squashfuse", "offset=1000,ro,nodev,allow_other,kernel_cache"),
        ("/usr/bin/squashfuse", "offset=1000,uid=0,gid=77"),
        (SQUASHFUSE, "offset=1000,uid=1234"),
        (SQUASHFUSE, "offset=1000,gid=77,noexec,max_threads=2"),
        (SQUASHFUSE, r"offset=1000,subdir=a\,b,uid=1,gid=2"),
        (SQUASHFUSE, r"subdir=/a\,b/deeper/,offset=1000"),
    ],
    ids=lambda value: str(value).split("/bin/")[-1],
)
def test_options_mean_what_they_do_to_squashfuse(tmp_path, point, program, options):
    image = write_image(tmp_path / "image", SMALL_TREE)
    image.write_bytes(bytes(1000) + image.read_bytes())
    expected = squashfuse_snapshot(program, image, point, options)

    with in_background(image, point, "-o", options):
        assert snapshot(point) == expected
        assert bool(os.statvfs(point).f_flag & os.ST_NOEXEC) == ("noexec" in options)


def test_no_option_makes_it_writable(tmp_path, point):
    with in_background(write_image(tmp_path / "image", SMALL_TREE), point, "-o", "rw", "-o", "uid=9"):
        assert os.statvfs(point).f_flag & os.ST_RDONLY and point.stat().st_uid == 9


def test_a_pipe_that_is_read_later_learns_of_the_mount(tmp_path, point):
    os.mkfifo(tmp_path / "pipe")
    with in_background(write_image(tmp_path / "image", SMALL_TREE), point, f"-onotify_pipe={tmp_path}/pipe"):
        assert (point / "top").read_bytes() == b"2"
        assert run("cat", tmp_path / "pipe", timeout=60).stdout == b"s"


@pytest.mark.parametrize("kind", ["pipe", "fd"])
def test_a_waiting_reader_learns_of_a_mount_in_the_foreground(tmp_path, point, kind):
    os.mkfifo(tmp_path / "pipe")
    image = write_image(tmp_path / "image", SMALL_TREE)
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        option = f"notify_{kind}={pipe.name if kind == 'pipe' else pipe.fileno()}"
        command = [SQFSCTL, "mount", "--foreground", "-o", option, image, point]
        with subprocess.Popen(command, pass_fds=[pipe.fileno()]) as process:
            try:
                assert select.select([pipe], [], [], 60)[0] and pipe.read(9) == b"s"
                assert (point / "top").read_bytes() == b"2"
            finally:
                process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "option, status, saying",
    [
        ("subdir=missing", 1, "missing"),
        ("subdir=top", 1, "top is not a directory"),
        ("offset=1", 1, "image"),
        ("bogus", 1, "bogus"),
        ("uid=-1", 2, "-o uid: '-1' must be"),
        ("gid", 2, "-o gid"),
        ("notify_fd=99", 2, "99 is not open"),
    ],
)
def test_a_failure_reaches_the_pipe(tmp_path, point, option, status, saying):
    os.mkfifo(tmp_path / "pipe")
    image = write_image(tmp_path / "image", SMALL_TREE)

    options = f"{option},notify_pipe={tmp_path}/pipe"
    assert saying in sqfsctl_error("mount", "-o", options, image, point, status=status, timeout=60)
    assert run("cat", tmp_path / "pipe", timeout=60).stdout == b"f"
    assert not os.path.ismount(point)


@pytest.mark.slow
def test_a_timeout_waits_for_open_files(tmp_path, point):
    image = write_image(tmp_path / "image", SMALL_TREE)
    process = os.pidfd_open(sqfsctl_json("mount", "-o", "timeout=1", image, point)["pid"])

    with open(point / "top", "rb") as file:
        assert not select.select([process], [], [], 2.5)[0]
        assert file.read() == b"2"
    assert select.select([process], [], [], 60)[0]
    assert os.listdir(point) == []
    os.close(process)
