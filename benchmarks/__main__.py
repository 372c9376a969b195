# SPDX-License-Identifier: LGPL-2.1-or-later
"""The command line of ./dev bench."""

import argparse
import os
import platform
import re
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from .bench import Bench, Choices
from .process import Command, Failure, Unavailable, output_of
from .results import Results, say
from .studies import GROUPS, STUDIES
from .tools import CODECS, CPUS, PEERS, SOURCES, Tools
from .trees import CORPORA

ROOT = Path(__file__).resolve().parent.parent

METHOD = (
    "Each time is the wall time of a whole command, with a private daemon's start and the cache off unless "
    "a study says otherwise. Verdicts compare medians taken in this run. An output is compared with its "
    "source before its time counts. sqfsd-benchmarks(7) has the details."
)


def names_from(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",") if name.strip()]
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(known)}")
        return names

    return parse


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def existing(text: str) -> Path:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"{text!r} does not exist")
    return Path(text).resolve()


def make_parser() -> argparse.ArgumentParser:
    lines = [f"  {name:14} {study.__doc__}" for name, study in STUDIES.items()]
    lines += [f"  {'peers':14} {', '.join(GROUPS['peers'])}; the default", f"  {'all':14} Every study"]
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures sqfsd beside other SquashFS tools. Studies in one run share measurements.",
        epilog="studies:\n" + "\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("studies", nargs="*", metavar="STUDY")
    add("--corpus", choices=CORPORA, default="server", help="the Debian root, and its targets (server)")
    add(
        "--tree",
        type=existing,
        metavar="PATH",
        help="a directory or a tar to use instead of the Debian root",
    )
    add("--sample", type=positive, metavar="N", help="keep one file in N of the tree")
    add("--codecs", type=names_from(CODECS), default=[], metavar="LIST", help=", ".join(CODECS))
    add("--sources", type=names_from(SOURCES), default=[], metavar="LIST", help=", ".join(SOURCES))
    add("--peers", type=names_from(PEERS), default=PEERS, metavar="LIST", help=", ".join(PEERS))
    add(
        "--peer-dir",
        type=existing,
        default=os.environ.get("SQFSD_PEERS"),
        metavar="DIR",
        help="look for peers here first ($SQFSD_PEERS)",
    )
    add(
        "--own-libraries",
        action="store_true",
        help="leave the peers the codec libraries that they came with",
    )
    add("--iterations", type=positive, metavar="N", help="runs of each command (3; 4 for scaling)")
    add(
        "--min-seconds",
        type=float,
        metavar="S",
        help="repeat a short command until it has taken this long (2)",
    )
    add("--quick", action="store_true", help="--iterations 1 --min-seconds 0 --sample 10 --files 20000")
    add(
        "--workers",
        type=lambda text: list(map(positive, text.split(","))),
        default=[1, 2, 4, 8, 16],
        metavar="LIST",
        help="for scaling (1,2,4,8,16)",
    )
    add("--files", type=positive, metavar="N", help="the most files, for growth (1000000)")
    add("--kind-size", type=positive, metavar="KIB", help="of each kind, for kinds (16384 over --sample)")
    add("--file-size", type=positive, metavar="MB", help="of the file, for one-byte (1000; 10 with --quick)")
    add(
        "--silesia",
        type=existing,
        default=os.environ.get("SQFSD_SILESIA"),
        metavar="DIR",
        help="the Silesia corpus, plain or zipped ($SQFSD_SILESIA)",
    )
    add(
        "--firmware",
        type=existing,
        default=os.environ.get("SQFSD_FIRMWARE"),
        metavar="DIR",
        help="routers' firmware files, of which those from 2 to 5 MiB are used ($SQFSD_FIRMWARE)",
    )
    add(
        "--upgrade",
        type=existing,
        action="append",
        default=[],
        metavar="DEB",
        help="a package to put over the tree, for rebuild; may repeat",
    )
    add("--scratch", type=existing, default="/dev/shm", metavar="DIR", help="a tmpfs (/dev/shm)")
    add("--disk", type=existing, default="/var/tmp", metavar="DIR", help="a disk, for io (/var/tmp)")
    add(
        "--output",
        type=Path,
        default=ROOT / "bench-results",
        metavar="DIR",
        help="where each run gets its folder (bench-results)",
    )
    return parser


def make_choices(arguments: argparse.Namespace) -> Choices:
    quick = arguments.quick
    sample = arguments.sample or (10 if quick else 1)
    return Choices(
        tree=arguments.tree,
        corpus=arguments.corpus,
        corpus_folder=Path(os.environ.get("SQFSD_CORPUS", ROOT / "build/corpus")),
        sample=sample,
        codecs=arguments.codecs,
        sources=arguments.sources,
        workers=arguments.workers,
        iterations=arguments.iterations or (1 if quick else None),
        min_seconds=(0 if quick else 2) if arguments.min_seconds is None else arguments.min_seconds,
        files=arguments.files or (20_000 if quick else 1_000_000),
        kind_bytes=1024 * (arguments.kind_size or max(16384 // sample, 1)),
        large_file_bytes=10**6 * (arguments.file_size or (10 if quick else 1000)),
        silesia=arguments.silesia,
        firmware=arguments.firmware,
        upgrades=arguments.upgrade,
        disk=arguments.disk,
    )


def describe_setting(bench: Bench) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    file_system = output_of(Command(["stat", "--file-system", "--format=%T", bench.scratch])).strip()

    results = bench.results
    results.begin("setting")
    results.note(f"./dev bench {shlex.join(sys.argv[1:])}")
    results.note(
        f"{CPUS} CPUs ({model[1] if model else platform.machine()}), {memory / 2**30:.0f} GiB, "
        f"Linux {platform.release()}, files on {file_system}, load {os.getloadavg()[0]:.1f} at the start."
    )
    results.note(METHOD)
    results.table(["Tool", "Version", "Path", "Codec libraries"], bench.tools.describe())
    if bench.tools.missing:
        results.note(f"Not installed: {', '.join(bench.tools.missing)}.")


def run_studies(bench: Bench, names: Sequence[str]) -> list[str]:
    """Returns those that failed. A missed target is a finding, not a failure."""
    failed = []
    for name in names:
        bench.results.begin(name)
        started = time.monotonic()
        try:
            STUDIES[name](bench)
        except Unavailable as reason:
            bench.results.note(f"Skipped: {reason}")
        except (Failure, OSError) as reason:
            bench.results.note(f"FAILED: {reason}")
            failed.append(name)
        say(f"   {name} took {time.monotonic() - started:.0f} s")
    return failed


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()
    names = [name for word in arguments.studies or ["peers"] for name in GROUPS.get(word, [word])]
    if unknown := [name for name in names if name not in STUDIES]:
        parser.error(f"no study is named {unknown[0]!r}; --help lists them")

    build = Path(os.environ.get("SQFSD_BUILD", ROOT / "build")).resolve()
    if not (build / "daemon/sqfsd").exists():
        parser.error(f"{str(build)!r} holds no sqfsd; run ./dev build")

    os.environ.pop("SOURCE_DATE_EPOCH", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tools = Tools(build, arguments.peer_dir, arguments.peers, not arguments.own_libraries)
    folder = arguments.output / time.strftime("%Y-%m-%dT%H-%M-%S")
    folder.mkdir(parents=True)

    with tempfile.TemporaryDirectory(prefix="sqfsd-bench-", dir=arguments.scratch) as scratch:
        bench = Bench(make_choices(arguments), tools, Results(folder), Path(scratch))
        describe_setting(bench)
        failed = run_studies(bench, list(dict.fromkeys(names)))

    verdicts = [row[0] for section in bench.results.sections for row in section.verdicts]
    say(f"{verdicts.count('met')} of {len(verdicts)} targets met. The report is {folder / 'report.md'}")
    if failed:
        say(f"These studies failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
