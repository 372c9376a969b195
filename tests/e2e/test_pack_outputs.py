# SPDX-License-Identifier: LGPL-2.1-or-later
"""An image appears whole or not at all, whatever kind of file it goes to and whatever goes wrong."""

import contextlib
import errno
import json
import os
import random
import re
import resource
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest
import seccomp

from support import firmware
from support.buses import background, eventually
from support.programs import (
    SQFSCTL,
    SQFSD,
    deny,
    needs_root,
    run,
    sqfsctl,
    sqfsctl_error,
    sqfsctl_json,
    with_limit,
)
from support.snapshots import mounted

OLD = b"the old image"
TEMPORARY = ".image.sqfsd-tmp"
LZ4 = ("-c", "lz4")
TAR = firmware.tar({f"file{index}": random.Random(index).randbytes(1_000_000) for index in range(6)})

# More than any pipe holds, so that the job has begun once it is written.
FIRST_PART = 4_000_000

NO_TMPFILE = deny("openat", errno.EOPNOTSUPP, seccomp.Arg(2, seccomp.MASKED_EQ, os.O_TMPFILE, os.O_TMPFILE))


@pytest.fixture(params=[None, NO_TMPFILE], ids=["O_TMPFILE", "named temporary"])
def host(request):
    return request.param


@pytest.fixture(scope="module")
def tar(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "source.tar"
    path.write_bytes(TAR)
    return path


@pytest.fixture
def expected(tar):
    return sqfsctl("pack", tar, "-", *LZ4, "-j", 0, "--io", "sync").stdout


@pytest.fixture
def image(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/image").write_bytes(OLD)
    return tmp_path / "out/image"


def assert_only(image, content):
    assert os.listdir(image.parent) == [image.name]
    assert image.read_bytes() == content


@contextlib.contextmanager
def stalled_pack(image, host=None, *flags):
    """A job that has read part of its source, and waits for the rest."""
    command = [SQFSCTL, "pack", "-", image, "--force", *LZ4, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "bufsize": 0}
    with background(*command, preexec_fn=host, start_new_session=True, **pipes) as client:
        assert client.stdin.write(TAR[:FIRST_PART]) == FIRST_PART
        assert (image.parent / TEMPORARY).exists() == (host is not None)
        yield client


def finish(client):
    message = client.communicate(TAR[FIRST_PART:], timeout=120)[1].decode()
    return client.returncode, message


def daemon_of(client):
    (pid,) = run("pgrep", "-P", client.pid).stdout.split()
    return int(pid)


def last_words(client):
    """The private daemon shares standard error, so this also waits for it to end."""
    return client.stderr.read().decode()


@pytest.mark.threads
def test_a_file_is_replaced_only_with_force(tar, image, expected, host):
    assert "--force" in sqfsctl_error("pack", "-", image, input=b"never read", preexec_fn=host)
    assert_only(image, OLD)

    with open(image, "rb") as reader:
        sqfsctl("pack", tar, image, "--force", *LZ4, preexec_fn=host)
        assert reader.read() == OLD
    assert_only(image, expected)


@pytest.mark.parametrize(("umask", "mode"), [(0o027, 0o640), (0, 0o666)])
def test_a_new_file_follows_the_umask(tar, tmp_path, host, umask, mode):
    sqfsctl("pack", tar, tmp_path / "image", *LZ4, umask=umask, preexec_fn=host)
    assert stat.S_IMODE((tmp_path / "image").stat().st_mode) == mode


@needs_root
def test_a_replaced_file_keeps_its_owner_mode_and_acl(tar, image, host):
    os.chown(image, 1234, 5678)
    image.chmod(0o2600)
    run("setfacl", "-m", "user:42:rw", image)
    before = run("getfacl", "-n", image).stdout
    sqfsctl("pack", tar, image, "--force", *LZ4, preexec_fn=host)
    assert run("getfacl", "-n", image).stdout == before and image.read_bytes() != OLD


@needs_root
def test_an_owner_that_cannot_be_kept_is_a_warning(tar, image):
    os.chown(image, 1234, 5678)
    command, host = ["pack", tar, image, "--force", *LZ4], deny("fchown", errno.EPERM)
    assert "owner cannot be kept" in sqfsctl_error(*command, "--strict", preexec_fn=host)
    assert_only(image, OLD)
    assert [each["kind"] for each in sqfsctl_json(*command, preexec_fn=host)["warnings"]] == ["output-owner"]


def test_symlinks_are_followed_and_kept(tar, tmp_path, image, expected):
    (tmp_path / "first").symlink_to("second")
    (tmp_path / "second").symlink_to("out/image")
    for _ in ("replaces", "creates"):
        sqfsctl("pack", tar, tmp_path / "first", "--force", *LZ4)
        assert_only(image, expected)
        assert (tmp_path / "first").is_symlink() and (tmp_path / "second").is_symlink()
        image.unlink()


def test_the_longest_name_can_be_replaced(tar, tmp_path, expected, host):
    image = tmp_path / ("é" * 127 + "x")
    image.write_bytes(OLD)
    sqfsctl("pack", tar, image, "--force", *LZ4, preexec_fn=host)
    assert_only(image, expected)


def test_an_output_inside_the_source_is_left_out(image, host):
    (image.parent / "kept").write_text("kept")
    sqfsctl("pack", image.parent, image, "--force", preexec_fn=host)
    assert run("unsquashfs", "-l", "-d", "", image).stdout.split() == [b"/kept"]

    with open(image, "wb") as redirected:
        sqfsctl("pack", image.parent, "-", stdout=redirected, preexec_fn=host)
    assert run("unsquashfs", "-l", "-d", "", image).stdout.split() == [b"/kept"]


def test_a_listed_output_is_left_out(image):
    (image.parent / "kept").write_text("kept")
    image.write_text("the last build")
    listed = f"kept\n{image.name}\n".encode()
    sqfsctl("pack", image.parent, image, "--force", "--files-from", "/dev/stdin", input=listed)
    assert run("unsquashfs", "-l", "-d", "", image).stdout.split() == [b"/kept"]


def test_an_unchanged_output_can_be_kept(tar, image, expected, host):
    def pack():
        result = sqfsctl_json("pack", tar, image, "--force", "--keep-unchanged", *LZ4, preexec_fn=host)
        assert_only(image, expected)
        return result["unchanged"], image.stat().st_mtime

    image.write_bytes(expected[:-1] + b"!")
    assert pack()[0] == 0
    os.utime(image, (5, 5))
    assert pack() == (1, 5)


@pytest.mark.parametrize("mode", ["r+b", "ab"])
def test_a_stream_is_written_at_its_own_position(tar, image, expected, mode):
    with open(image, mode, buffering=0) as file:
        file.seek(len(OLD))
        sqfsctl("pack", tar, "-", *LZ4, stdout=file)
        file.write(b"after")
    assert_only(image, OLD + expected + b"after")


def test_a_fifo_and_a_character_device_are_not_renamed_over(tar, tmp_path, expected):
    os.mkfifo(tmp_path / "fifo")
    with background(SQFSCTL, "pack", tar, tmp_path / "fifo", "--force", "-q", *LZ4) as client:
        assert (tmp_path / "fifo").read_bytes() == expected
        assert client.wait(120) == 0
    assert (tmp_path / "fifo").is_fifo()

    if os.geteuid() == 0:
        os.mknod(tmp_path / "full", stat.S_IFCHR | 0o600, os.makedev(1, 7))
        assert "No space left" in sqfsctl_error("pack", tar, tmp_path / "full", "--force", *LZ4)
        assert (tmp_path / "full").is_char_device()


def test_a_failed_job_sends_nothing_down_a_stream():
    assert sqfsctl("pack", "-", "-", *LZ4, input=TAR[:FIRST_PART], status=1).stdout == b""


@contextlib.contextmanager
def loop_device(path, content):
    path.write_bytes(content)
    device = run("losetup", "--find", "--show", path).stdout.decode().strip()
    try:
        yield Path(device)
    finally:
        run("losetup", "--detach", device)


@needs_root
def test_a_block_device_is_written_once_the_image_is_complete(tar, tmp_path, expected):
    stale = b"S" * 2**20
    with loop_device(tmp_path / "disk", bytes(len(expected)) + stale) as device:
        assert "--force" in sqfsctl_error("pack", tar, device)
        sqfsctl("pack", tar, device, "--force", *LZ4)
        assert device.read_bytes() == expected + stale

        with stalled_pack(device) as client:
            assert device.read_bytes() == expected + stale
            assert finish(client)[0] == 0
        with mounted(device, options="ro"):
            assert "busy" in sqfsctl_error("pack", tar, device, "--force")
        assert device.read_bytes() == expected + stale


@pytest.fixture
def device(tmp_path):
    """A block device that holds an image, and has room for that of TAR."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with loop_device(tmp_path / "disk", firmware.make_image(100_000).ljust(2**23, b"S")) as device:
        yield device


def test_a_block_device_survives_bad_input(tar, tmp_path, device):
    old = device.read_bytes()
    (tmp_path / "manifest").write_text("nonsense\n")
    (tmp_path / "large.tar").write_bytes(firmware.tar({"noise": random.Random(0).randbytes(len(old))}))
    damaged = bytearray(
        sqfsctl("pack", "-", "-", input=firmware.tar({"a": TAR[:2_000_000], "b": b"ab" * 2**17})).stdout
    )
    damaged[damaged.rindex(b"\x28\xb5\x2f\xfd", 0, int.from_bytes(damaged[64:72], "little"))] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    compat, cut = SQFSCTL.parent / "compat", TAR[:FIRST_PART]

    for command, given in [
        ([SQFSCTL, "pack", __file__, device, "--force"], b""),
        ([SQFSCTL, "pack", "-", device, "--force", *LZ4], cut),
        ([SQFSCTL, "pack", tar, device, "--force", "--manifest", tmp_path / "manifest", *LZ4], b""),
        ([SQFSCTL, "pack", tmp_path / "large.tar", device, "--force", *LZ4], b""),
        ([SQFSCTL, "repack", tmp_path / "damaged", device, "--force", *LZ4], b""),
        ([SQFSCTL, "unpack", "--tar", tmp_path / "damaged", device, "--force"], b""),
        ([compat / "mksquashfs", "-", device, "-tar", "-noappend", "-comp", "lz4"], cut),
        ([compat / "mksquashfs", "-", device, "-tar", "-noappend", "-offset", 512], cut),
        ([compat / "sqfstar", "-force", "-comp", "lz4", device], cut),
        ([compat / "tar2sqfs", "--force", "-c", "lz4", device], cut),
    ]:
        run(*command, input=given, status=1)
        assert device.read_bytes() == old, command


@pytest.mark.parametrize(("mode", "position"), [("r+b", 0), ("wb", 0), ("wb", 2**22)])
def test_a_block_device_given_as_a_descriptor_survives_too(device, mode, position):
    old = device.read_bytes()
    large = firmware.tar({"noise": random.Random(0).randbytes(len(old) - position)})
    with open(device, mode, buffering=0) as file:
        file.seek(position)
        sqfsctl("pack", "-", "-", "--force", *LZ4, input=TAR[:FIRST_PART], stdout=file, status=1)
        assert "bytes too small" in sqfsctl_error(
            "pack", "-", "-", "--force", *LZ4, input=large, stdout=file
        )
    assert device.read_bytes() == old


def test_a_block_device_can_hold_the_tar_that_replaces_it(device, expected):
    with open(device, "r+b") as file:
        file.write(TAR.ljust(2**23, b"\0"))
    sqfsctl("pack", device, device, "--force", *LZ4)
    assert device.read_bytes().startswith(expected)


@pytest.mark.threads
@pytest.mark.parametrize("jobs", [0, 2])
def test_without_room_to_stage_a_block_device_is_written_in_place_with_a_warning(
    tar, tmp_path, device, expected, monkeypatch, jobs
):
    old = device.read_bytes()
    (tmp_path / "image").write_bytes(expected)
    as_tar = sqfsctl("unpack", "--tar", tmp_path / "image", "-").stdout
    flags = [device, "--force", "-j", jobs]

    with mounted("tmpfs", "tmpfs", "size=1500K") as small:
        monkeypatch.setenv("TMPDIR", str(small))
        assert "$TMPDIR" in sqfsctl_error("repack", tmp_path / "image", *flags)
        assert device.read_bytes() == old

        for command, content in [
            (["unpack", "--tar", tmp_path / "image"], as_tar),
            (["pack", tar, "--strict", *LZ4], expected),
        ]:
            assert [each["kind"] for each in sqfsctl_json(*command, *flags)["warnings"]] == [
                "overwritten-in-place"
            ]
            assert device.read_bytes().startswith(content)

        message = sqfsctl_error("pack", "-", *flags, *LZ4, input=TAR[:-100_000])
        assert "no room to stage" in message and device.read_bytes()[:96] == bytes(96)


@needs_root
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("kind", "options", "warnings"),
    [
        ("ramfs", "rw", ["overwritten-in-place"]),
        ("tmpfs", "size=0", ["overwritten-in-place"]),
        ("tmpfs", "size=70M", []),
    ],
)
def test_staging_does_not_fill_memory_that_has_no_limit(tmp_path, monkeypatch, kind, options, warnings):
    content = b"x" * 65 * 2**20
    tar = firmware.tar({"large": content})
    with loop_device(tmp_path / "disk", bytes(66 * 2**20)) as device, mounted(kind, kind, options) as memory:
        monkeypatch.setenv("TMPDIR", str(memory))
        result = sqfsctl_json("pack", "-", device, "--force", "-c", "none", input=tar)
        assert [each["kind"] for each in result["warnings"]] == warnings
        assert run("unsquashfs", "-cat", device, "large").stdout == content


@needs_root
def test_a_block_device_can_be_repacked_onto_itself(tmp_path):
    old = firmware.make_image(100_000).ljust(2**18, b"\0")
    (tmp_path / "big").write_bytes(random.Random(0).randbytes(2**18))
    with loop_device(tmp_path / "disk", old) as device:
        assert " bytes over" in sqfsctl_error(
            "repack", device, device, "--force", "--put", f"{tmp_path}/big:/big"
        )
        assert device.read_bytes() == old
        sqfsctl("repack", device, device, "--force", "--put", f"{__file__}:/new")
        assert run("unsquashfs", "-cat", device, "new").stdout == Path(__file__).read_bytes()
        assert run("unsquashfs", "-cat", device, "payload").stdout == random.Random(100_000).randbytes(
            100_000
        )


@pytest.mark.threads
@pytest.mark.parametrize("back_end", ["auto", "sync"])
def test_a_full_disk(tar, host, back_end):
    with mounted("tmpfs", "tmpfs", "size=2M") as disk:
        (disk / "image").write_bytes(OLD)
        message = sqfsctl_error(
            "pack", tar, disk / "image", "--force", "--io", back_end, *LZ4, preexec_fn=host
        )
        assert f"{disk}/image: No space left on device" in message
        assert_only(disk / "image", OLD)


def test_a_cut_tar(image, host):
    message = sqfsctl_error("pack", "-", image, "--force", *LZ4, input=TAR[:FIRST_PART], preexec_fn=host)
    assert re.search("cut short|truncated", message, re.IGNORECASE)
    assert_only(image, OLD)


def test_a_sync_that_fails(tar, image):
    message = sqfsctl_error("pack", tar, image, "--force", *LZ4, preexec_fn=deny("fsync", errno.EIO))
    assert "Input/output error" in message
    assert_only(image, OLD)


def test_a_file_that_changes_while_it_is_read(tmp_path, image, host):
    (tmp_path / "tree").mkdir()
    busy = tmp_path / "tree/busy"
    busy.write_bytes(TAR[:2_000_000])
    command = [SQFSCTL, "pack", busy.parent, image, "--force", "-c", "xz", "-j", 0]

    # The job can only miss the writer if that gets no CPU for as long as the file takes to compress.
    for _ in range(20):
        image.write_bytes(OLD)
        with (
            background(*command, stderr=subprocess.PIPE, preexec_fn=host) as client,
            open(busy, "ab", 0) as file,
        ):
            eventually(lambda: file.write(b"more") and client.poll() is not None)
            message = last_words(client)
        if client.returncode != 0:
            break
    assert client.returncode == 1 and "busy" in message and "changed" in message
    assert_only(image, OLD)


@pytest.mark.threads
def test_ctrl_c(image, host):
    with stalled_pack(image, host) as client:
        os.killpg(client.pid, signal.SIGINT)
        assert "canceled" in last_words(client) and client.wait() == -signal.SIGINT
    assert_only(image, OLD)


def test_ctrl_c_while_nobody_reads_the_output(tar):
    with background(
        SQFSCTL, "pack", tar, "-", *LZ4, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as client:
        assert client.stdout.read(4) == b"hsqs"
        client.send_signal(signal.SIGINT)
        assert "canceled" in last_words(client)


def test_killing_the_client(image, host):
    with stalled_pack(image, host) as client:
        client.kill()
        last_words(client)
    assert_only(image, OLD)


def test_killing_the_daemon(image, host):
    with stalled_pack(image, host) as client:
        os.kill(daemon_of(client), signal.SIGKILL)
        assert re.search("sqfsd.*(KILL|[Kk]illed)", last_words(client)) and client.wait() == 1
    assert_only(image, OLD)


def test_the_next_run_removes_what_two_killed_processes_left(tar, image, expected, host):
    with stalled_pack(image, NO_TMPFILE) as client:
        daemon = daemon_of(client)
        client.send_signal(signal.SIGSTOP)
        os.kill(daemon, signal.SIGKILL)
        client.kill()
        last_words(client)
    assert (image.parent / TEMPORARY).exists() and image.read_bytes() == OLD

    sqfsctl("pack", tar, image, "--force", *LZ4, preexec_fn=host)
    assert_only(image, expected)


def test_a_symlink_under_the_temporary_name_is_not_followed(tar, tmp_path, image, host):
    (tmp_path / "other").write_text("other")
    (image.parent / TEMPORARY).symlink_to(tmp_path / "other")
    assert f"{TEMPORARY} is in the way" in sqfsctl_error(
        "pack", tar, image, "--force", *LZ4, preexec_fn=host
    )
    assert (image.read_bytes(), (tmp_path / "other").read_text()) == (OLD, "other")


@pytest.mark.parametrize("existing", [True, False])
def test_of_two_jobs_on_one_output_the_loser_fails(tar, image, existing):
    if not existing:
        image.unlink()
    with stalled_pack(image) as client:
        sqfsctl("pack", tar, image, "--force", "-c", "none")
        winner = image.read_bytes()
        status, message = finish(client)
    assert status == 1 and "by another writer" in message
    assert_only(image, winner)


def test_a_temporary_file_in_use_is_left_alone(tar, image, expected, host):
    with stalled_pack(image, NO_TMPFILE) as client:
        assert "another job" in sqfsctl_error("pack", tar, image, "--force", "-c", "none", preexec_fn=host)
        assert finish(client)[0] == 0
    assert_only(image, expected)


def test_a_closed_pipe(tar):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert "Broken pipe" in sqfsctl_error("pack", tar, "-", *LZ4, stdout=pipe)


@pytest.mark.parametrize("back_end", ["auto", "sync"])
def test_a_file_size_limit(tar, image, back_end):
    command = ["pack", tar, image, "--force", "--io", back_end, *LZ4]
    assert "file-size limit" in sqfsctl_error(
        *command, preexec_fn=with_limit(resource.RLIMIT_FSIZE, 1_500_000)
    )
    assert_only(image, OLD)


def test_a_shared_daemon_outlives_a_file_size_limit(bus, tar, tmp_path, image):
    (tmp_path / "empty").mkdir()
    with bus.daemon(wrapper=["prlimit", "--fsize=1500000"]):
        shared = ["--force", "--system" if os.geteuid() == 0 else "--user", "--io", "sync", *LZ4]
        assert "file-size limit" in sqfsctl_error("pack", tar, image, *shared)
        assert_only(image, OLD)
        assert sqfsctl_json("pack", tmp_path / "empty", image, *shared)["daemon"] != "private"


@pytest.mark.parametrize("call", ["io_uring_setup", "io_uring_enter"])
@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS])
def test_a_host_that_forbids_io_uring(tar, image, expected, call, code):
    command = ["pack", tar, image, "--force", *LZ4]
    message = sqfsctl_error(*command, "--io", "uring", preexec_fn=deny(call, code))
    assert re.search("io_uring is (forbidden|filtered out).*--io auto", message)
    assert_only(image, OLD)

    assert sqfsctl_json(*command, preexec_fn=deny(call, code))["ring"] == 0
    assert_only(image, expected)


@pytest.mark.parametrize("open_files", [256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]])
def test_any_limit_on_open_files(tmp_path, image, open_files):
    for index in range(600):
        folder = tmp_path / "tree" / ("d/" * (index // 2))
        folder.mkdir(exist_ok=True)
        (folder / f"file{index}").write_text(str(index))
    command = ["pack", tmp_path / "tree", image, "--force", "-j", 16, *LZ4]
    assert sqfsctl_json(*command, preexec_fn=with_limit(resource.RLIMIT_NOFILE, open_files))["files"] == 600


@needs_root
@pytest.mark.unsanitized
def test_a_chroot_without_proc_or_tmp(tmp_path, tar, expected):
    root = tmp_path / "root"
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", SQFSCTL, SQFSD).stdout.decode())
    for path in {*libraries, str(SQFSCTL), str(SQFSD)}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    (root / "tree/sub").mkdir(parents=True)
    shutil.copy(tar, root / "tree/sub")
    (root / "tree/link").symlink_to("sub")
    (root / "out").mkdir()
    (root / "out/image").write_bytes(OLD)

    outside = sqfsctl("pack", root / "tree", "-", *LZ4).stdout
    run("chroot", root, SQFSCTL, "pack", "/tree", "/out/image", "--force", *LZ4)
    assert_only(root / "out/image", outside)
    assert run("chroot", root, SQFSCTL, "pack", "/tree", "-", *LZ4).stdout == outside


@needs_root
def test_defaults_follow_the_cgroup():
    """The limits are files in a mount namespace of the test's own, so no real cgroup is touched."""
    script = """mount -t tmpfs tmpfs /sys/fs/cgroup && cd /sys/fs/cgroup &&
        echo 50000 100000 >cpu.max && echo 100000000 >memory.max && exec "$0" status --json"""
    status = json.loads(run("unshare", "--mount", "sh", "-c", script, SQFSCTL).stdout)
    assert status["workers"] == 1 and 0 < status["memory_budget"] < 100_000_000


@needs_root
def test_a_small_cgroup_on_a_large_host_runs_only_the_compressors_that_fit(tmp_path):
    def workers(*options):
        script = (
            'mount -t tmpfs tmpfs /sys/fs/cgroup && echo 200000000 >/sys/fs/cgroup/memory.max && exec "$@"'
        )
        command = [SQFSCTL, "pack", "--json", "-j32", tmp_path, "/dev/null", *options]
        return json.loads(run("unshare", "--mount", "sh", "-c", script, "sh", *command).stdout)["workers"]

    assert 1 <= workers("-c", "xz", "-b", "1M") <= 8
    assert workers("-c", "lz4", "--preset", "fast") == 32


def traced_calls(tmp_path, *arguments):
    """The system calls of each thread, by the thread's name."""
    run("strace", "-ff", "-y", "-o", tmp_path / "trace", SQFSCTL, *arguments)
    threads = {}
    for path in tmp_path.glob("trace.*"):
        text = path.read_text()
        name = re.search(r'PR_SET_NAME, "(.*?)"', text)
        threads.setdefault(name and name[1], []).extend(re.findall(r"^\w+\(.*", text, re.MULTILINE))
    return threads


@pytest.mark.unsanitized
@pytest.mark.parametrize("source", ["tar", "directory"])
def test_workers_do_no_io_and_the_ring_does_all_of_the_images(tmp_path, tar, image, source):
    (tmp_path / "tree").mkdir()
    run("tar", "-C", tmp_path / "tree", "-xf", tar)
    shutil.copy(tmp_path / "tree/file0", tmp_path / "tree/zz-duplicate")
    command = [
        "pack",
        tar if source == "tar" else tmp_path / "tree",
        image,
        "--force",
        "--io",
        "uring",
        "-j",
        3,
    ]
    threads = traced_calls(tmp_path, *command)

    harmless = """futex clock_gettime prctl rt_sigprocmask set_robust_list rseq exit sched_yield getcpu
        mmap munmap mprotect mremap madvise brk sched_setscheduler sched_getscheduler""".split()
    assert {call.split("(")[0] for call in threads["sqfsd-worker"]} <= set(harmless)
    assert any(call.startswith("io_uring_enter") for call in threads["sqfsd-ring"])

    on_output = [call for calls in threads.values() for call in calls if f"<{image.parent}" in call]
    assert not [call for call in on_output if re.match(r"p?(read|write)v?(64|2)?\(", call)]

    publishing = [call.split("(")[0] for call in on_output if re.match("fsync|linkat|renameat", call)]
    assert [name.rstrip("2") for name in publishing] == ["fsync", "linkat", "renameat", "fsync"]
