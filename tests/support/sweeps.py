# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs a job again and again, with the fault one call later each time. faults.c injects them.

SQFSD_FAULT_AT=N starts a sweep at call N. Under ASan, SQFSD_FAULT_TRACE=1 shows each fault's stack.
"""

import contextlib
import errno
import mmap
import os
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from support.programs import BUILD

ALLOCATION, WRITE, SHORT_WRITE = 1, 2, 3


@dataclass(frozen=True)
class Fault:
    kind: int
    code: int = 0
    lasting: bool = False  # every later call fails too


FAULTS = {
    "one-allocation": Fault(ALLOCATION, errno.ENOMEM),
    "no-more-memory": Fault(ALLOCATION, errno.ENOMEM, lasting=True),
    "one-write": Fault(WRITE, errno.EIO),
    "no-more-space": Fault(WRITE, errno.ENOSPC, lasting=True),
    "short-write": Fault(SHORT_WRITE),
}


class Injector:
    """The test's side of the FaultPlan in faults.c."""

    LAYOUT = struct.Struct("6I32s")

    def __init__(self, path, spare=()):
        """Allocations that the libraries in `spare` make themselves never fail."""
        self.environment = os.environ | {
            "SQFSD_FAULT_PLAN": str(path),
            "SQFSD_FAULT_SPARE": f" {' '.join(spare)} ",
        }
        path.write_bytes(bytes(self.LAYOUT.size))
        with open(path, "r+b") as file:
            self.plan = mmap.mmap(file.fileno(), 0)
        self.struck = set()

    def sweep(self, fault, attempt):
        """Calls `attempt` under the fault at each number, until one is past the last call."""
        number = int(os.environ.get("SQFSD_FAULT_AT", 1))
        while True:
            self.plan[:] = self.LAYOUT.pack(fault.kind, fault.code, fault.lasting, number, 0, 0, b"")
            try:
                attempt()
            except AssertionError as failure:
                failure.add_note(f"with the fault at call {number}, which is {self.function()}")
                raise
            if self.function():
                self.struck.add(self.function())
            *_, first, n_calls, _, _ = self.LAYOUT.unpack(self.plan)
            if n_calls < first:
                return
            number = first + 1

    @contextlib.contextmanager
    def paused(self):
        saved, self.plan[:] = self.plan[:], bytes(self.LAYOUT.size)
        try:
            yield
        finally:
            self.plan[:] = saved

    def function(self):
        """The first that has failed in this attempt, or ""."""
        return self.LAYOUT.unpack(self.plan)[6].rstrip(b"\0").decode()


@dataclass
class Outcome:
    code: int = 0
    message: str = ""
    warnings: dict = field(default_factory=dict)
    figures: dict = field(default_factory=dict)


class Runner:
    """A process of run-job.c."""

    def __init__(self, process, log):
        self.process, self.log = process, log

    def run(self):
        outcome = Outcome()
        os.write(self.process.stdin.fileno(), b"\n")
        for line in self.process.stdout:
            what, name, value = line.rstrip("\n").split(" ", 2)
            if what == "result":
                outcome.code, outcome.message = int(name), value
                return outcome
            (outcome.warnings if what == "warning" else outcome.figures)[name] = int(value)
        raise AssertionError(f"the job crashed or hung: {self.process.wait()}\n{self.log.read_text()}")

    def count_descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


@contextlib.contextmanager
def job_runner(words, injector):
    """Under ASan, a leak in any of the runs shows when the process ends."""
    log = Path("run-job.log")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        open(log, "w") as errors,
        subprocess.Popen(
            [BUILD / "tests/run-job", *words], env=injector.environment, stderr=errors, **pipes
        ) as process,
    ):
        try:
            yield Runner(process, log)
        finally:
            print(log.read_text())
    assert process.returncode == 0, log.read_text()
