# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which daemon a command goes to, and what the client makes of an output's path."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.buses import background, eventually, small_tree
from support.faulty_hosts import bus_proxy
from support.programs import BUILD, SQFSCTL, SQFSD, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534"]


@pytest.fixture
def tree(public):
    return small_tree(public / "tree")


@pytest.fixture
def installed(public, monkeypatch):
    """The programs where every user can run them, and find each other."""
    for folder, program in (("bin", SQFSCTL), ("libexec", SQFSD)):
        (public / folder).mkdir()
        shutil.copy(program, public / folder)
    monkeypatch.delenv("SQFSD_DAEMON")
    return public


def pack(*command, tree):
    """Returns the daemon that did it."""
    result = run(*command, "pack", "--json", "--force", "--all-root", tree, tree.parent / "out.sqfs")
    assert b"sub/file3" in run("unsquashfs", "-l", tree.parent / "out.sqfs").stdout
    assert result.stderr == b""
    return json.loads(result.stdout)["daemon"]


def test_without_a_bus_the_daemon_is_private(tree):
    assert pack(SQFSCTL, tree=tree) == "private"
    assert "cannot connect to the system bus" in sqfsctl_error("pack", "--system", tree, tree.parent / "x")
    assert "needs a shared daemon" in sqfsctl_error("pack", "--no-wait", tree, tree.parent / "x")
    assert not (tree.parent / "x").exists()


def test_a_daemon_on_the_bus_is_used_and_gives_the_same_bytes(bus, tree):
    assert pack(SQFSCTL, tree=tree) == "private"
    assert "neither running nor installed" in sqfsctl_error("jobs")
    private = (tree.parent / "out.sqfs").read_bytes()

    with bus.daemon():
        assert pack(SQFSCTL, tree=tree) == ("system" if os.geteuid() == 0 else "user")
        assert (tree.parent / "out.sqfs").read_bytes() == private
        assert sqfsctl_json("pack", "--private", tree, tree.parent / "again")["daemon"] == "private"
        assert sqfsctl_json("status")["jobs_done"] == 1


@needs_root
def test_an_ordinary_user_is_served_by_their_own_daemon(bus, installed, tree):
    user = [*NOBODY, "--clear-groups"]
    assert pack(*user, installed / "bin/sqfsctl", tree=tree) == "private"

    with bus.daemon(wrapper=user, program=installed / "libexec/sqfsd"):
        assert pack(*user, installed / "bin/sqfsctl", tree=tree) == "user"
        assert (installed / "out.sqfs").stat().st_uid == 65534
        assert pack(*NOBODY, "--groups=4242", installed / "bin/sqfsctl", tree=tree) == "private"

        stranger = ["setpriv", "--reuid=1", "--regid=1", "--clear-groups", installed / "bin/sqfsctl"]
        assert (
            b"it is another user's"
            in run(*stranger, "pack", "--user", tree, installed / "x", status=1).stderr
        )


@needs_root
def test_without_polkit_the_system_daemon_refuses_others(bus, installed, tree):
    with bus.daemon("--system"):
        user = [*NOBODY, "--clear-groups", installed / "bin/sqfsctl"]
        assert (
            b"polkit gave no answer"
            in run(*user, "pack", "--system", tree, installed / "x", status=1).stderr
        )
        assert not (installed / "x").exists()


@needs_root
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "wrapper, reason",
    [
        (["fakeroot"], "fakeroot"),
        (["unshare", "--user", "--map-root-user"], "another user namespace"),
        (["setpriv", "--bounding-set=-mknod"], "other capabilities"),
        (["setpriv", "--regid=4242", "--clear-groups"], "other groups"),
        (["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /proc; exec "$@"', "sh"], "without /proc"),
    ],
)
def test_a_client_unlike_the_daemon_goes_private(bus, tree, wrapper, reason):
    if run(*wrapper, "true", status=None).returncode != 0:
        pytest.skip(f"this host does not allow {wrapper[0]}")
    with bus.daemon():
        assert pack(*wrapper, SQFSCTL, tree=tree) == "private"
        refusal = run(*wrapper, SQFSCTL, "pack", "--no-wait", tree, tree.parent / "x", status=1)
        assert reason in refusal.stderr.decode()


@needs_root
@pytest.mark.unsanitized
def test_a_client_in_a_chroot_goes_private(bus, installed, tree):
    script = """
        mkdir "$0"; mount -t tmpfs none "$0"
        for top in usr bin lib lib64 proc "${1#/}"; do
            [ ! -e "/$top" ] || { mkdir -p "$0/$top"; mount --rbind "/$top" "$0/$top"; }
        done
        shift; exec chroot "$0" "$@"
    """
    jail = ["unshare", "--mount", "sh", "-ec", script, os.environ["XDG_STATE_HOME"] + "/jail", installed]
    with bus.daemon():
        refusal = run(*jail, installed / "bin/sqfsctl", "pack", "--no-wait", tree, installed / "x", status=1)
        assert b"another root directory" in refusal.stderr


def test_another_version_is_not_used(bus, tree):
    version = run(SQFSD, "--version").stdout.split()[1]
    other = bus.folder / "other-sqfsd"
    other.write_bytes(SQFSD.read_bytes().replace(version + b"\0", b"9" + version[1:] + b"\0"))
    other.chmod(0o755)
    with bus.daemon(program=other):
        assert pack(SQFSCTL, tree=tree) == "private"
        assert "another version" in sqfsctl_error("pack", "--no-wait", tree, tree.parent / "x")


def test_more_files_than_a_bus_carries_go_private(bus, tree):
    (bus.folder / "patterns").write_text("sub/file0\n")
    with bus.daemon():
        for count, private in ((14, False), (15, True)):
            flags = ["--force", *["--exclude-from", bus.folder / "patterns"] * count]
            assert (sqfsctl_json("pack", tree, bus.folder / "x", *flags)["daemon"] == "private") == private
        assert "at most 16" in sqfsctl_error("pack", "--system", tree, bus.folder / "x", *flags)


def test_a_bus_that_drops_directories_leaves_the_job_to_a_private_daemon(bus, tree, monkeypatch):
    image, shared = tree.parent / "out.sqfs", "system" if os.geteuid() == 0 else "user"
    with bus.daemon(), bus_proxy(bus, monkeypatch):
        assert pack(SQFSCTL, tree=tree) == "private"
        run(BUILD / "tests/pack-client", tree, tree.parent / "library")
        assert sqfsctl_json("verify", image)["daemon"] == shared
        assert sqfsctl_json("repack", image, "/dev/null", "--overlay", tree)["daemon"] == "private"

        for flag in (f"--{shared}", "--no-wait"):
            message = sqfsctl_error("pack", flag, tree, tree.parent / "x")
            assert (
                f"the {shared} bus hangs up" in message and "SELinux" in message and "--private" in message
            )
        assert not (tree.parent / "x").exists()
        assert [job["kind"] for job in sqfsctl_json("jobs")["jobs"]] == ["verify"]


def test_a_job_that_may_have_arrived_is_not_run_again(bus, tree, monkeypatch):
    with bus.daemon(), bus_proxy(bus, monkeypatch, lambda data, _: b"Pack\0" in data, deliver=True):
        failed = sqfsctl("pack", tree, "-", status=1)
        assert b"closed the connection" in failed.stderr
        assert failed.stdout == sqfsctl("pack", "--private", tree, "-").stdout


@pytest.mark.unsanitized
def test_going_private_spares_a_clients_earlier_jobs(bus, tree, monkeypatch):
    library, handle = ctypes.CDLL(str(BUILD / "libsqfsd/libsqfsd.so")), ctypes.c_void_p
    client, jobs = handle(), [handle(), handle()]
    os.mkfifo(tree.parent / "fifo")

    with bus.daemon(), bus_proxy(bus, monkeypatch), open(tree.parent / "fifo", "r+b", 0) as fifo:
        assert library.sqfsd_client_new(0, ctypes.byref(client), None) == 0
        for job, source in zip(jobs, [tree.parent / "fifo", tree], strict=True):
            request = handle()
            assert library.sqfsd_request_new(b"pack", ctypes.byref(request), None) == 0
            assert library.sqfsd_request_set_input(request, bytes(source), None) == 0
            assert library.sqfsd_request_set_output(request, b"/dev/null", None) == 0
            assert library.sqfsd_client_submit(client, request, ctypes.byref(job), None) == 0
            library.sqfsd_request_free(request)
        assert library.sqfsd_client_get_daemon(client) == 3

        fifo.write(run("tar", "-C", tree, "-c", ".").stdout)
        fifo.close()
        for job in jobs:
            assert library.sqfsd_job_wait(job, ctypes.c_uint64(120_000_000), None) == 1
            assert library.sqfsd_job_get_result(job, None) == 0
            library.sqfsd_job_free(job)
        library.sqfsd_client_free(client)


@pytest.mark.unsanitized
def test_faked_owners_and_devices_land_in_the_image(installed, tree):
    user = [*NOBODY, "--clear-groups"] if os.geteuid() == 0 else []
    script = 'cd "$0"; mkdir faked; mknod faked/null c 1 3; touch faked/file; chown 123:456 faked/file\n'
    run(*user, "fakeroot", "sh", "-ec", script + "bin/sqfsctl pack faked out.sqfs", installed)

    lines = run("unsquashfs", "-lln", installed / "out.sqfs").stdout.decode().splitlines()
    entries = {line.split()[-1]: line.split() for line in lines if "squashfs-root" in line}
    assert entries["squashfs-root/file"][1] == "123/456"
    assert entries["squashfs-root/null"][:4] == ["crw-r--r--", "0/0", "1,", "3"]


def test_a_daemon_that_cannot_start_is_named(tree, monkeypatch):
    monkeypatch.setenv("SQFSD_DAEMON", "/nonexistent/sqfsd")
    assert "cannot start /nonexistent/sqfsd" in sqfsctl_error("pack", tree, tree.parent / "x")
    monkeypatch.setenv("SQFSD_DAEMON", shutil.which("false"))
    assert "exited with status 1" in sqfsctl_error("pack", tree, tree.parent / "x")


def test_a_shared_daemon_that_cannot_start_gives_a_warning(bus, tree):
    assert sqfsctl_json("status")["warnings"] == []

    bus.activate(shutil.which("false"))
    result = sqfsctl_json("pack", tree, tree.parent / "x")
    assert (result["daemon"], [warning["kind"] for warning in result["warnings"]]) == ("private", ["daemon"])
    assert b"warning: using a private daemon: " in sqfsctl("status").stderr


def test_a_private_daemon_ignores_sigint_and_ends_with_its_client(tmp_path):
    with background(SQFSCTL, "pack", "-", tmp_path / "x", stdin=subprocess.PIPE) as client:
        daemon = int(eventually(lambda: run("pgrep", "--parent", client.pid, status=None).stdout))
        threads = Path(f"/proc/{daemon}/task")
        eventually(lambda: "sqfsd-job\n" in [path.read_text() for path in threads.glob("*/comm")])

        status = dict(line.split(":", 1) for line in (threads.parent / "status").read_text().splitlines())
        assert int(status["SigIgn"], 16) >> (signal.SIGINT - 1) & 1

        client.kill()
        eventually(lambda: run("ps", "-o", "state=", daemon, status=None).stdout.strip() in (b"", b"Z"))
    assert os.listdir(tmp_path) == []


def test_links_to_the_output_are_followed(tree, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "first").symlink_to("deep/second")
    (tmp_path / "deep/second").symlink_to("../deep/image")
    sqfsctl("pack", tree, tmp_path / "first")
    assert (tmp_path / "first").is_symlink()
    assert (tmp_path / "deep/image").read_bytes()[:4] == b"hsqs"

    (tmp_path / "loop").symlink_to("loop")
    assert "Too many levels" in sqfsctl_error("pack", tree, tmp_path / "loop")
    assert "is a directory" in sqfsctl_error("pack", "--force", tree, tmp_path / "deep")
    assert "No such file" in sqfsctl_error("pack", tree, tmp_path / "missing/image")


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_a_descriptor_is_written_at_its_position(tree, tmp_path, name):
    sqfsctl("pack", tree, tmp_path / "image")
    with open(tmp_path / "joined", "wb", buffering=0) as joined:
        joined.write(b"header")
        sqfsctl("pack", tree, name, stdout=joined)
    assert (tmp_path / "joined").read_bytes() == b"header" + (tmp_path / "image").read_bytes()


def test_a_failed_unpack_leaves_no_directory(tree, tmp_path):
    sqfsctl_error("unpack", tree / "sub/file2", tmp_path / "new")
    assert not (tmp_path / "new").exists()
    (tmp_path / "old").mkdir()
    sqfsctl_error("unpack", tree / "sub/file2", tmp_path / "old")
    assert (tmp_path / "old").exists()


@pytest.mark.parametrize("start_delay", [0, 0.5], ids=["during the job", "during the handshake"])
def test_signal_handlers_do_not_disturb_a_client(tree, tmp_path, monkeypatch, start_delay):
    late = tmp_path / "late-daemon"
    late.write_text(f'#!/bin/sh\nsleep {start_delay}\nexec {SQFSD} "$@"\n')
    late.chmod(0o755)
    monkeypatch.setenv("SQFSD_DAEMON", str(late))
    tar = run("tar", "-C", tree, "-c", ".").stdout
    with background(BUILD / "tests/pack-client", "-", tmp_path / "x", stdin=subprocess.PIPE) as client:
        eventually(lambda: run("pgrep", "--parent", client.pid, status=None).stdout)
        for _ in range(50):
            client.send_signal(signal.SIGUSR1)
            time.sleep(0.002)
        client.communicate(tar, timeout=120)
        assert client.returncode == 0


def test_a_c_program_packs_with_the_public_header(tree, tmp_path):
    program = BUILD / "tests/pack-client"
    output = run(program, tree, tmp_path / "theirs", "compressor", "gzip", "exclude", "nothing").stdout
    sqfsctl("pack", "-c", "gzip", tree, tmp_path / "ours")
    assert (tmp_path / "theirs").read_bytes() == (tmp_path / "ours").read_bytes()
    assert output.startswith(b"%d bytes\nwarning " % (tmp_path / "ours").stat().st_size)

    assert b"exists" in run(program, tree, tmp_path / "theirs", status=1).stderr
    assert b"colour" in run(program, tree, tmp_path / "x", "colour", "red", status=1).stderr
