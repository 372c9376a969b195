# SPDX-License-Identifier: LGPL-2.1-or-later
"""Jobs that share one daemon, on a bus that is started for them."""

import contextlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from .. import trees
from ..bench import Bench
from ..process import Command, Failure, Process, Unavailable, Word, measure, output_of
from ..tools import OURS

PATIENCE_SECONDS = 60

# With no service directory, this bus cannot start an installed daemon.
BUS_CONFIG = """<busconfig>
  <listen>unix:tmpdir=/tmp</listen>
  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"{what} did not start")
        time.sleep(0.02)


def succeeds(command: Command) -> bool:
    try:
        measure(command)
    except Failure:
        return False
    return True


@contextlib.contextmanager
def shared_daemon(bench: Bench) -> Iterator[Callable[..., Command]]:
    """Gives a function that makes commands for that daemon."""
    if not shutil.which("dbus-daemon"):
        raise Unavailable("dbus-daemon is not installed")

    bus_config, daemon_config, address = (
        bench.scratch / name for name in ("bus.conf", "sqfsd.conf", "address")
    )
    bus_config.write_text(BUS_CONFIG)
    daemon_config.write_text("[Daemon]\n")
    bus = Command(
        ["dbus-daemon", "--nofork", "--nosyslog", "--print-address", "--config-file", bus_config],
        stdout=address,
    )

    with Process(bus):
        wait_until("the bus", lambda: address.read_text().endswith("\n"))
        environment = {"DBUS_SESSION_BUS_ADDRESS": address.read_text().strip()}

        def client(*words: Word) -> Command:
            return replace(bench.tools.command(OURS, *words, "--user"), environment=environment)

        with Process(Command([bench.tools.daemon, "--user", "--config", daemon_config], environment)):
            wait_until("the daemon", lambda: succeeds(client("jobs")))
            yield client


def fairness(bench: Bench) -> None:
    """A small job on an idle daemon, and beside a long xz job"""
    small, image = trees.generate(bench.scratch / "small", 40, 25_000), bench.scratch / "image.sqfs"

    with shared_daemon(bench) as client, contextlib.ExitStack() as stack:
        command = client("pack", "--quiet", small.directory, image)
        long_command = client(
            "pack", "--quiet", "--force", "-c", "xz", bench.corpus.directory, bench.scratch / "long.sqfs"
        )
        long_jobs: list[Process] = []

        def is_under_way() -> bool:
            jobs = json.loads(output_of(client("jobs", "--json")))["jobs"]
            return any(job["state"] == "running" and job["bytes_done"] > 0 for job in jobs)

        def keep_busy() -> None:
            if long_jobs and long_jobs[-1].is_running():
                return
            if long_jobs:
                long_jobs[-1].finish()
            long_jobs.append(stack.enter_context(Process(long_command)))
            wait_until("the long job", lambda: is_under_way() or not long_jobs[-1].is_running())

        check = bench.image_check(small)
        idle = bench.time(OURS, "pack 1 MB on an idle daemon", command, image, check, memory=False)
        busy = bench.time(
            OURS, "pack 1 MB beside an xz job", command, image, check, prepare=keep_busy, memory=False
        )

    bench.results.at_most(f"{busy.case}: time against idle", busy.seconds / idle.seconds, 3)
