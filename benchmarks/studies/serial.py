# SPDX-License-Identifier: LGPL-2.1-or-later
"""How much of a job's work is bound to one thread, which is what limits a host with many CPUs."""

import contextlib
import time
from pathlib import Path

from ..bench import Bench, remove
from ..process import Command, Process, Usage
from ..tools import OURS, SOURCES, Settings

POLL_SECONDS = 0.005
WORKERS_WANTED = 32
JUDGED_CODECS = ["zstd", "xz", "gzip"]


def sample_threads(pid: int, seen: dict[int, tuple[str, float]]) -> None:
    """Notes the name and CPU time of every thread in and under a process. Any of them may end meanwhile."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in list(Path(f"/proc/{pid}/task").iterdir()):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                nanoseconds = int((task / "schedstat").read_text().split()[0])
                seen[int(task.name)] = ((task / "comm").read_text().strip(), nanoseconds / 1e9)
                for child in (task / "children").read_text().split():
                    sample_threads(int(child), seen)


def watch(command: Command) -> tuple[Usage, list[tuple[str, float]]]:
    seen: dict[int, tuple[str, float]] = {}
    with Process(command) as process:
        sample_threads(process.child.pid, seen)
        while process.is_running():
            time.sleep(POLL_SECONDS)
            sample_threads(process.child.pid, seen)
        usage = process.finish()
    outside = [thread for thread in seen.values() if thread[0] != "sqfsd-worker"]
    return usage, sorted(outside, key=lambda thread: -thread[1])


def as_stream(threads: list[tuple[str, float]]) -> list[tuple[str, float]]:
    """Readers take turns on a stream, so together they are one thread. What feeds the pipe is not ours."""
    reading = sum(seconds for name, seconds in threads if name == "sqfsd-read")
    others = [thread for thread in threads if thread[0] not in ("sqfsd-read", "cat")]
    return sorted([("all of sqfsd-read", reading), *others], key=lambda thread: -thread[1])


def serial(bench: Bench) -> None:
    """Each thread's share of the CPU time, and the number of workers that this could feed"""
    image, rows = bench.scratch / "image.sqfs", []
    for codec in bench.codecs([*JUDGED_CODECS, "lz4", "none"]):
        for source in bench.sources(SOURCES):
            remove(image)
            usage, threads = watch(bench.tools.pack(OURS, bench.corpus, source, Settings(codec), image))
            bench.image_check(bench.corpus)(image)
            result = bench.record(OURS, f"watched pack {codec}, {source}", [usage], image)

            if source not in ("directory", "tar"):
                threads = as_stream(threads)
            shares = [(name, seconds / usage.cpu_seconds) for name, seconds in threads]
            name, share = shares[0]
            projection = f"{1 / share:.0f}" if share > 0 else ""
            rows.append(
                [
                    codec,
                    source,
                    f"{usage.cpu_seconds:.2f}",
                    ", ".join(f"{name} {share:.2%}" for name, share in shares[:3]),
                    projection,
                ]
            )
            if codec in JUDGED_CODECS and source in ("directory", "tar"):
                bench.results.at_most(f"{result.case}: share of {name}", share, 1 / WORKERS_WANTED, "{:.2%}")

    bench.results.table(
        ["Codec", "Source", "CPU seconds", "Busiest threads outside the pool", "CPUs it could feed"], rows
    )
    bench.results.note("The last column is a projection from the busiest thread's share, not a measurement.")
