# SPDX-License-Identifier: LGPL-2.1-or-later
"""A shared daemon: many jobs, their limits, and its life cycle."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import firmware
from support.buses import Refused, background, eventually, listed_jobs, opened, small_tree
from support.faulty_hosts import HangingFile
from support.programs import CODECS, SANITIZED, SQFSCTL, SQFSD, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import mounted


@pytest.fixture
def tree(tmp_path):
    return small_tree(tmp_path / "tree")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    with opened(tmp_path / "out") as fd:
        yield fd


@pytest.fixture
def silent():
    """A pipe on which nothing ever comes: a job that reads it stalls."""
    reader, writer = os.pipe()
    yield reader
    os.close(reader)
    os.close(writer)


def states(client):
    return [job["State"] for job in client.jobs()]


def status_bytes(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.threads
def test_64_clients_get_the_bytes_they_would_get_alone(bus, tmp_path):
    cases = [
        ["-c", codec, "-b", block, small_tree(tmp_path / f"tree-{codec}-{block}", seed=codec + block)]
        for codec in ("zstd", "gzip", "xz", "lz4")
        for block in ("4K", "128K")
    ]
    alone = [sqfsctl("pack", "--private", *case, "-").stdout for case in cases]
    assert len(set(alone)) == len(cases)

    with bus.daemon(Workers=3), contextlib.ExitStack() as stack:
        commands = [
            [SQFSCTL, "pack", "-q", "--user", *cases[i % 8], tmp_path / f"{i}.sqfs"] for i in range(64)
        ]
        clients = [stack.enter_context(background(*command)) for command in commands]
        assert [client.wait(600) for client in clients] == [0] * 64
    assert [(tmp_path / f"{i}.sqfs").read_bytes() for i in range(64)] == alone * 8


@pytest.mark.threads
def test_stalled_clients_stall_only_themselves(bus, tree, folder, silent, tmp_path):
    (tmp_path / "large").mkdir()
    (tmp_path / "large/noise").write_bytes(os.urandom(1 << 20))
    unread, full = os.pipe()

    with bus.daemon(Workers=1), bus.client() as client, opened(tmp_path / "large") as large:
        stalled = [client.submit("Pack", silent, folder, b"%d" % i) for i in range(4)]
        stalled.append(client.submit("Pack", large, full, b"", {"compressor": ("s", "none")}))
        assert os.read(unread, 4) == b"hsqs"

        assert sqfsctl_json("pack", "--user", tree, tmp_path / "x")["state"] == "done"
        assert states(client) == ["running"] * 5 + ["done"]
        for job in stalled:
            client.cancel(job)
        assert {client.wait(job)["State"] for job in stalled} == {"canceled"}
    os.close(unread)
    os.close(full)
    assert os.listdir(tmp_path / "out") == []


@pytest.mark.threads
def test_a_file_whose_close_hangs_does_not_stop_the_bus_thread(bus, tree, folder, silent, tmp_path):
    with (
        bus.daemon(MaxRunningJobs=1) as daemon,
        bus.client() as client,
        HangingFile(tmp_path / "hanging", daemon.pid) as hanging,
        opened(hanging.path) as file,
    ):
        client.timeout = 20
        running = client.submit("Pack", silent, folder, b"a")
        client.cancel(client.submit("Pack", file, folder, b"queued"))
        for options in (
            {"manifest": ("a(hay)", [(file, b"m")]), "nonsense": ("b", True)},
            {"put": ("a(hayay)", [(file, b"m", b"")])},
        ):
            with pytest.raises(Refused, match="Option"):
                client.submit("Repack", silent, folder, b"refused", options)
        with pytest.raises(Refused, match="UnknownMethod"):
            client.manager("Nonsense", "av", [("(sh)", ("", file))])
        client.call("/io/sqfsd1", "org.freedesktop.DBus.Peer.Ping", "h", file)

        # Five messages, and the copies of the queued job and of the first that was refused.
        eventually(lambda: len(hanging.waiting) == 7, 20)
        assert daemon.pid not in hanging.waiting
        client.cancel(running)
        with opened(tree) as source:
            assert client.wait(client.submit("Pack", source, folder, b"b"))["State"] == "done"


@pytest.mark.parametrize("suffix", ["", "PerUser"])
@pytest.mark.parametrize("setting, value", [("MaxRunningJobs", 1), ("MemoryBudget", "1M")])
def test_past_a_limit_a_job_waits_its_turn(bus, tree, folder, silent, setting, value, suffix):
    with bus.daemon(**{setting + suffix: value}), bus.client() as client, opened(tree) as source:
        first = client.submit("Pack", silent, folder, b"a")
        second = client.submit("Pack", source, folder, b"b")
        third = client.submit("Pack", source, folder, b"c")
        client.cancel(second)
        assert states(client) == ["running", "canceled", "queued"]
        assert (client.status()["JobsRunning"], client.status()["JobsQueued"]) == (1, 1)

        client.cancel(first)
        assert client.wait(third)["State"] == "done"
        assert os.listdir(folder) == ["c"]
        assert client.status()["MemoryGranted"] == 0


@pytest.mark.parametrize("suffix", ["", "PerUser"])
@pytest.mark.parametrize("setting, value", [("MaxJobs", 2), ("MaxDescriptors", 5)])
def test_past_a_limit_a_job_is_refused(bus, folder, silent, setting, value, suffix):
    with bus.daemon(**{setting + suffix: value}), bus.client() as client:
        jobs = [client.submit("Pack", silent, folder, name) for name in (b"a", b"b")]
        with pytest.raises(Refused, match=f"LimitExceeded.*{setting}{suffix}="):
            client.submit("Pack", silent, folder, b"c")

        client.cancel(jobs[0])
        client.wait(jobs[0])
        client.submit("Pack", silent, folder, b"c")


@pytest.mark.parametrize("verb", ["pack", "repack"])
def test_a_small_budget_means_fewer_encoders_and_the_same_bytes(bus, tree, tmp_path, verb):
    sqfsctl("pack", "-c", "xz", "-b", "1M", tree, tmp_path / "image")
    job = {
        "pack": ["pack", "-c", "xz", "-b", "1M", tree],
        "repack": ["repack", "--remove", "sub/file1", tmp_path / "image"],
    }[verb]

    workers = {}
    for budget in ("1M", "192M", "4G"):
        with bus.daemon(Workers=12, MemoryBudget=budget):
            workers[budget] = sqfsctl_json(*job, "--user", tmp_path / budget)["workers"]
    assert 1 <= workers["1M"] < workers["192M"] < workers["4G"] == 12
    assert len({(tmp_path / budget).read_bytes() for budget in workers}) == 1


def test_an_append_gets_the_memory_for_the_old_images_codec(bus, tree, folder, tmp_path):
    sqfsctl("pack", "-c", "xz", "-b", "1M", tree, tmp_path / "old")
    with bus.daemon(Workers=12, MemoryBudget="4G"), bus.client() as client:
        with opened(tree) as source, opened(tmp_path / "old") as old:
            options = {"append-to": ("(hay)", (old, b"old")), "append-root": ("ay", b"old")}
            job = client.submit("Pack", source, folder, b"new", options | {"compressor": ("s", "lz4")})
        assert client.wait(job)["Figures"]["workers"] == 12


@pytest.mark.unsanitized
def test_a_job_stays_within_the_budget(bus, tmp_path):
    (tmp_path / "source").mkdir()
    for i in range(24):
        (tmp_path / f"source/{i}").write_bytes(os.urandom(1 << 12) * 256)

    with bus.daemon(Workers=24, MemoryBudget="64M") as daemon:
        sqfsctl("pack", "--user", "-c", "xz", "-b", "1M", tmp_path / "source", tmp_path / "image")
        assert status_bytes(daemon.pid, "VmHWM") < 64 << 20


@pytest.mark.unsanitized
@pytest.mark.parametrize("codec", CODECS)
def test_every_limit_on_address_space_above_the_floor_works(tree, tmp_path, codec):
    """The steps are small enough to meet a limit just above what another malloc arena of 64 MiB needs."""
    expected = sqfsctl("pack", "-c", codec, tree, "-").stdout
    for mebibytes in [*range(64, 280, 24), 512, 1024]:
        limited = ["prlimit", f"--as={mebibytes << 20}", SQFSCTL]
        for jobs in (2, 64):
            assert run(*limited, "pack", "-j", jobs, "-c", codec, tree, "-").stdout == expected


@pytest.mark.unsanitized
def test_the_deepest_tree_fits_the_stacks_of_a_small_address_space(tmp_path):
    limited, deepest = ["prlimit", f"--as={128 << 20}", SQFSCTL], "d/" * 2047 + "f"
    run(*limited, "pack", "-c", "lz4", "-", tmp_path / "image", input=firmware.tar({deepest: b"text"}))
    with mounted("tmpfs", "tmpfs", "size=16M") as scratch:
        run(*limited, "unpack", tmp_path / "image", scratch / "tree")
        run(*limited, "pack", "-c", "lz4", scratch / "tree", tmp_path / "again")
    assert sqfsctl("cat", tmp_path / "again", deepest).stdout == b"text"


def test_an_idle_job_runs_at_the_lowest_priority(bus, folder, silent):
    with bus.daemon() as daemon, bus.client() as client:
        client.submit("Pack", silent, folder, b"a", {"idle": ("b", True)})

        def niceness():
            lines = run("ps", "-L", "-o", "comm=,nice=", daemon.pid).stdout.decode().splitlines()
            return {name: int(nice) for name, nice in map(str.split, lines)}

        eventually(lambda: niceness().get("sqfsd-job") == 19)
        assert niceness()["sqfsd"] == os.nice(0)


def test_no_wait_jobs_cancel_and_wait(bus, tree, tmp_path, silent):
    with bus.daemon():
        stalled = int(sqfsctl("pack", "--no-wait", "-", tmp_path / "a", stdin=silent).stdout)
        quick = int(sqfsctl("pack", "--no-wait", tree, tmp_path / "b").stdout)
        assert sqfsctl_json("wait", quick)["image_bytes"] == (tmp_path / "b").stat().st_size
        assert {id: job["state"] for id, job in listed_jobs().items()} == {stalled: "running", quick: "done"}

        sqfsctl("cancel", stalled)
        assert "canceled" in sqfsctl_error("wait", stalled)
        assert "no job 999" in sqfsctl_error("wait", 999)


def test_wait_has_its_answer_after_an_idle_exit(bus, tree, tmp_path):
    bus.activate(f"{SQFSD} --config {bus.configure(IdleExitSec=1)}")
    with bus.client() as client:
        good = int(sqfsctl("pack", "--no-wait", "--exclude=nothing", tree, tmp_path / "x").stdout)
        bad = int(sqfsctl("pack", "--no-wait", tree, tree / "sub/file0").stdout)
        before = sqfsctl_json("wait", good), sqfsctl_json("wait", bad, status=1)
        assert before[0]["warnings"]
        last = sqfsctl_json("pack", tree, tmp_path / "y")["id"]

        eventually(lambda: not client.daemon_is_there())
        assert (sqfsctl_json("wait", good), sqfsctl_json("wait", bad, status=1)) == before
        assert sqfsctl_json("pack", tree, tmp_path / "z")["id"] == last + 1


def test_a_killed_daemon_is_reported_by_its_clients_and_its_successor(bus, tmp_path, silent):
    command = [SQFSCTL, "pack", "-", tmp_path / "a"]
    with bus.daemon(status=-signal.SIGKILL) as daemon:
        detached = int(sqfsctl("pack", "--no-wait", "-", tmp_path / "b", stdin=silent).stdout)
        with background(*command, stdin=silent, stderr=subprocess.PIPE) as client:
            eventually(lambda: len(listed_jobs()) == 2)
            daemon.kill()
            assert b"the daemon died" in client.stderr.read()
            assert client.wait() == 1
    assert os.listdir(tmp_path) == []

    (Path(os.environ["RUNTIME_DIRECTORY"]) / "jobs/77").write_bytes(b"sqfsd-result-1\0pack\0")
    with bus.daemon():
        assert "the daemon died before the job ended" in sqfsctl_error("wait", detached)
        assert list(listed_jobs()) == [detached]


def test_sigterm_ends_jobs_cleanly(bus, tmp_path, silent):
    (tmp_path / "old").write_text("old")
    command = [SQFSCTL, "pack", "--force", "-", tmp_path / "old"]
    with bus.daemon() as daemon, background(*command, stdin=silent, stderr=subprocess.PIPE) as client:
        eventually(listed_jobs)
        daemon.terminate()
        assert b"because the daemon is stopping" in client.stderr.read()
        assert daemon.wait(120) == 0
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_stopping_daemon_keeps_its_name_until_the_results_are_fetched(bus, folder, silent):
    """Without the name, the system bus's policy would turn these calls away."""
    with bus.daemon() as daemon, bus.client() as client:
        job = client.submit("Pack", silent, folder, b"a")
        daemon.terminate()
        eventually(lambda: client.status()["JobsCanceled"])
        with pytest.raises(Refused, match="ShuttingDown"):
            client.submit("Pack", silent, folder, b"b")
        assert client.wait(job)["State"] == "canceled"
        assert daemon.wait(120) == 0


def test_a_job_for_a_stopping_daemon_goes_to_the_next(bus, tree, folder, silent, tmp_path):
    bus.activate(f"{SQFSD} --config {bus.configure()}")
    with bus.daemon() as daemon, bus.client() as client:
        # Its result is never fetched, which keeps the daemon for some seconds.
        client.submit("Pack", silent, folder, b"a")
        daemon.terminate()
        eventually(lambda: client.status()["JobsCanceled"])

        assert sqfsctl_json("pack", "--user", tree, tmp_path / "x")["state"] == "done"
        assert daemon.wait(120) == 0
        os.kill(client.status()["PID"], signal.SIGTERM)


def test_the_daemon_ends_with_its_bus(bus, folder, silent):
    with bus.client() as client, background(SQFSD, "--config", bus.configure()) as daemon:
        eventually(client.daemon_is_there)
        client.submit("Pack", silent, folder, b"a", {"detach": ("b", True)})
        assert b"already has the name" in run(SQFSD, "--user", status=1).stderr
        bus.process.kill()
        assert daemon.wait(120) == 0


def test_the_service_manager_is_told(bus, tree, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(bus.folder / "notify"))
        manager.settimeout(120)
        wrapper = ["env", f"NOTIFY_SOCKET={bus.folder}/notify", "WATCHDOG_USEC=600000000"]

        def expect(*messages):
            missing = set(messages)
            while missing:
                missing.discard(manager.recv(4096).decode())

        with bus.daemon(wrapper=wrapper) as daemon:
            expect("READY=1", "WATCHDOG=1")
            sqfsctl("pack", tree, tmp_path / "x")
            expect("STATUS=0 running, 0 queued, 1 done, 0 failed")
            daemon.terminate()
            expect("STOPPING=1")
            daemon.wait(120)


def test_the_configuration_is_read_or_refused(bus):
    path = Path(os.environ["XDG_CONFIG_HOME"]) / "sqfsd/sqfsd.conf"
    path.parent.mkdir()
    for line, message in [
        ("Wrokers=2", "sqfsd.conf:2.*Workers"),
        ("Workers=many", "sqfsd.conf:2.*'many'"),
        ("MaxJobs=0", "from 1 to"),
        ("MemoryBudget=64", "at least 1M"),
    ]:
        path.write_text(f"[Daemon]\n{line}\n")
        with pytest.raises(AssertionError, match=message):
            run(SQFSD, "--user")

    path.write_bytes(
        b"\xef\xbb\xbf[Daemon]\r\n# few\r\nWorkers = 5\r\nIdleExitSec=5min\r\nMemoryBudget=1.5G"
    )
    with bus.daemon("--config", path), bus.client() as client:
        assert (client.status()["Workers"], client.status()["MemoryBudget"]) == (5, 3 << 29)


def resources(pid):
    """The kernel starts and ends the ring's helper threads as it likes."""
    process = Path(f"/proc/{pid}")
    threads = run("ps", "-L", "-o", "comm=", pid).stdout.decode().split()
    held = len(os.listdir(process / "fd")), sorted(name for name in threads if not name.startswith("iou-"))
    return held, status_bytes(pid, "RssAnon")


def run_mixed_jobs(bus, count, rng, fds):
    """Each batch has a client of its own, which leaves with a stalled job."""
    force, seen = {"force": ("b", True)}, set()
    for _ in range(count // 10):
        with bus.client() as client:
            codec = {"compressor": ("s", rng.choice(["zstd", "gzip", "lz4", "xz"])), "preset": ("s", "fast")}
            canceled = [
                client.submit("Pack", fds["silent"], fds["out"], b"never"),
                client.submit("Pack", fds["tree"], fds["null"], b"", codec),
            ]
            for job in canceled:
                client.cancel(job)
            jobs = [
                client.submit("Pack", fds["tree"], fds["out"], b"a", force | codec),
                client.submit("Pack", fds["tar"](), fds["null"], b"", codec),
                client.submit("Pack", fds["tree"], fds["out"], b"image"),
                client.submit("Unpack", fds["image"], fds["unpacked"], b"", force),
                client.submit("Repack", fds["image"], fds["null"], b"", {"remove": ("aay", [b"sub/file1"])}),
                client.manager("Verify", "ha{sv}", fds["image"], {})[1],
                client.manager("Verify", "ha{sv}", fds["text"], {})[1],
            ]
            expected = ["done", "done", "failed", "done", "done", "done", "failed"]
            assert [client.wait(job)["State"] for job in jobs] == expected
            seen |= {client.wait(job)["State"] for job in canceled}
            client.submit("Pack", fds["silent"], fds["out"], b"abandoned")
    assert "canceled" in seen


@pytest.mark.threads
@pytest.mark.slow
def test_2000_mixed_jobs_leave_nothing_behind(bus, tree, tmp_path, folder, silent):
    sqfsctl("pack", "--private", tree, tmp_path / "out/image")
    run("tar", "-C", tree, "-cf", tmp_path / "tree.tar", ".")
    (tmp_path / "unpacked").mkdir()
    rng = random.Random(5)

    with bus.daemon(Workers=2) as daemon, bus.client() as observer, contextlib.ExitStack() as stack:
        paths = {"tree": tree, "image": "out/image", "unpacked": "unpacked", "text": tree / "sub/file2"}
        fds = {name: stack.enter_context(opened(tmp_path / path)) for name, path in paths.items()}
        tar = stack.enter_context(opened(tmp_path / "tree.tar"))
        fds |= {"silent": silent, "out": folder, "tar": lambda: os.lseek(tar, 0, os.SEEK_SET) or tar}
        fds["null"] = stack.enter_context(opened("/dev/null", os.O_WRONLY))

        def settled():
            eventually(lambda: observer.status()["JobsRunning"] == 0)
            observer.status()
            return resources(daemon.pid)

        held_at_start, memory_at_start = settled()
        run_mixed_jobs(bus, 20 if SANITIZED else 200, rng, fds)
        _, memory_warm = settled()
        run_mixed_jobs(bus, 80 if SANITIZED else 1800, rng, fds)

        # The allocator keeps a little for each thread that ran, and the sanitizers a lot.
        eventually(lambda: settled()[0] == held_at_start, 30)
        if not SANITIZED:
            eventually(lambda: settled()[1] < min(memory_warm + (2 << 20), memory_at_start + (8 << 20)), 30)
        assert len(observer.jobs()) <= 64
    assert sorted(os.listdir(folder)) == ["a", "image"]
