# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs commands, and finds out what they cost."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Word = str | int | Path


class Failure(Exception):
    """A command failed, or what it made is wrong."""


class Unavailable(Exception):
    """This machine or command line lacks what a measurement needs."""


@dataclass(frozen=True)
class Command:
    words: Sequence[Word]
    environment: Mapping[str, str] = field(default_factory=dict)
    stdin: Path | None = None
    stdout: Path | None = None

    def __str__(self) -> str:
        return shlex.join(map(str, self.words))


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of the largest process; 0 if not asked for


class Process:
    """A running command, which does not outlive its `with` block."""

    def __init__(self, command: Command, wrapper: Sequence[Word] = ()) -> None:
        self.command = command
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        with open(command.stdin or os.devnull) as stdin, open(command.stdout or os.devnull, "w") as stdout:
            environment = {**os.environ, **command.environment}
            words = [str(word) for word in (*wrapper, *command.words)]
            self.started = time.perf_counter()
            self.child = subprocess.Popen(
                words, stdin=stdin, stdout=stdout, stderr=self.errors, env=environment
            )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.child.terminate()
        self.child.wait()
        self.errors.close()

    def is_running(self) -> bool:
        return os.waitid(os.P_PID, self.child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def finish(self) -> Usage:
        _, status, resources = os.wait4(self.child.pid, 0)
        seconds = time.perf_counter() - self.started
        self.child.returncode = os.waitstatus_to_exitcode(status)
        if self.child.returncode != 0:
            self.errors.seek(0)
            said = " ".join(self.errors.read().decode(errors="replace").split())[:300]
            raise Failure(f"{self.command} ended with status {self.child.returncode}: {said}")
        return Usage(seconds, resources.ru_utime + resources.ru_stime, 0)


def measure(command: Command, memory: bool = False) -> Usage:
    if not memory:
        with Process(command) as process:
            return process.finish()

    # A child of ours would start from this interpreter's peak, so the small time(1) goes between.
    with (
        tempfile.NamedTemporaryFile("r") as report,
        Process(command, ["time", "-f", "%M", "-o", report.name]) as process,
    ):
        usage = process.finish()
        return Usage(usage.seconds, usage.cpu_seconds, int(report.read()) * 1024)


def run(*words: Word) -> None:
    measure(Command(words))


def output_of(command: Command) -> str:
    """Both streams, whatever the exit status."""
    done = subprocess.run(
        [str(word) for word in command.words],
        env={**os.environ, **command.environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.stdout.decode(errors="replace")


def require_fuse() -> None:
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        raise Unavailable("/dev/fuse cannot be opened, so nothing can be mounted")


@contextlib.contextmanager
def mounted(command: Command, point: Path) -> Iterator[None]:
    point.mkdir(exist_ok=True)
    measure(command)
    try:
        yield
    finally:
        run(*(["umount"] if os.geteuid() == 0 else ["fusermount3", "-u"]), point)
