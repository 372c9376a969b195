# SPDX-License-Identifier: LGPL-2.1-or-later
"""Finds the programs, gives them the same codec libraries, and knows their command lines."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .process import Command, Unavailable, Word, output_of
from .trees import Tree

OURS = "sqfsctl"
CODECS = ["zstd", "gzip", "xz", "xz-bcj", "lzma", "lzo", "lz4", "none"]
SOURCES = ["directory", "tar", "pipe", "compressed-tar"]
PACKERS = {"mksquashfs": "directory", "gensquashfs": "directory", "sqfstar": "tar", "tar2sqfs": "tar"}
UNPACKERS = ["unsquashfs", "unsquashfs-backhand"]
MOUNTERS = ["squashfuse", "squashfuse_ll"]
PEERS = [*PACKERS, *UNPACKERS, "sqfs2tar", *MOUNTERS, "fuse-overlayfs", "replace-backhand"]
CPUS = len(os.sched_getaffinity(0))

STATIC = "its own, linked statically"
CODEC_LIBRARY = re.compile(r"(lib(?:z|zstd|lzma|lzo2|lz4)\.so\.\d+) => (/.*) \(0x")


@dataclass(frozen=True)
class Settings:
    codec: str = "zstd"
    level: int | None = None
    preset: str | None = None  # for a peer, "small" means its best settings
    jobs: int | None = None
    flags: tuple[str, ...] = ()  # for sqfsctl alone

    def __str__(self) -> str:
        level = "" if self.level is None else f"level {self.level}"
        jobs = "" if self.jobs is None else f"-j {self.jobs}"
        return " ".join(filter(None, [self.codec, level, self.preset, jobs, *self.flags]))

    @property
    def compressor(self) -> str:
        return self.codec.removesuffix("-bcj")

    def with_jobs(self, jobs: int) -> "Settings":
        return replace(self, jobs=None if jobs == CPUS else jobs)


def our_flags(settings: Settings) -> list[Word]:
    flags: list[Word] = ["-c", settings.compressor, *settings.flags]
    flags += ["--bcj", "x86"] if settings.codec == "xz-bcj" else []
    flags += [] if settings.level is None else [f"--level={settings.level}"]
    flags += [] if settings.preset is None else ["--preset", settings.preset]
    return flags + ([] if settings.jobs is None else ["-j", settings.jobs])


def squashfs_tools_flags(settings: Settings) -> list[Word]:
    flags: list[Word] = ["-quiet", "-no-progress", "-mkfs-time", 0, "-processors", settings.jobs or CPUS]
    if settings.codec == "none":
        return [*flags, "-noI", "-noD", "-noF", "-noX"]

    flags += ["-comp", settings.compressor, *(["-Xbcj", "x86"] if settings.codec == "xz-bcj" else [])]
    if settings.preset == "small":
        best = {
            "zstd": ["-Xcompression-level", "22"],
            "lzo": ["-Xcompression-level", "9"],
            "lz4": ["-Xhc"],
            "gzip": ["-Xstrategy", "default,filtered"],
        }
        flags += best.get(settings.codec, [])
    return flags


def squashfs_tools_ng_flags(settings: Settings) -> list[Word]:
    if settings.codec == "none":
        raise Unavailable("it always compresses")

    extras = ["x86"] if settings.codec == "xz-bcj" else []
    if settings.preset == "small":
        best = {"zstd": "level=22", "lzo": "level=9", "lz4": "hc", "gzip": "default,filtered"}
        extras.append(best.get(settings.codec, "level=9,extreme"))
    return [
        "-q",
        "-f",
        "-j",
        settings.jobs or CPUS,
        "-c",
        settings.compressor,
        *(["-X", ",".join(extras)] if extras else []),
    ]


def codec_libraries(program: Path, environment: dict[str, str]) -> dict[str, str]:
    """ldd would look for a program's own libraries beside a link to it, where a real run does not."""
    listing = output_of(Command(["ldd", program.resolve()], environment))
    return {name: os.path.realpath(path) for name, path in CODEC_LIBRARY.findall(listing)}


class Tools:
    def __init__(self, build: Path, folder: Path | None, peers: Sequence[str], same_libraries: bool) -> None:
        self.daemon = build / "daemon/sqfsd"
        self.front_ends = build / "tools/compat"
        self.paths = {OURS: build / "tools/sqfsctl"}
        search = os.pathsep.join([*([str(folder)] if folder else []), *os.get_exec_path()])
        for name in peers:
            if path := shutil.which(name, path=search):
                self.paths[name] = Path(path).absolute()
        self.missing = [name for name in peers if name not in self.paths]

        ours = codec_libraries(self.daemon, {})
        self.libraries = {name: codec_libraries(path, {}) for name, path in self.paths.items()}
        self.environments = {OURS: {"SQFSD_DAEMON": str(self.daemon)}}
        for name in self.paths.keys() - {OURS} if same_libraries else ():
            theirs = self.libraries[name]
            if other := {key: ours[key] for key in theirs.keys() & ours.keys() if theirs[key] != ours[key]}:
                self.environments[name] = {"LD_PRELOAD": " ".join(sorted(other.values()))}
                theirs.update(other)

    def present(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.paths]

    def command(self, name: str, *words: Word) -> Command:
        return Command([self.paths[name], *words], self.environments.get(name, {}))

    def front_end(self, name: str, *words: Word) -> Command:
        return Command([self.front_ends / name, *words], self.environments[OURS])

    def job(self, verb: str, *words: Word) -> Command:
        """On a private daemon, whose start is part of the time."""
        return self.command(OURS, verb, "--private", "--quiet", *words)

    def describe(self) -> list[list[str]]:
        rows = []
        for name, path in self.paths.items():
            flag = "-version" if name in ("mksquashfs", "sqfstar", "unsquashfs") else "--version"
            said = output_of(self.command(name, flag)).split("fuse-overlayfs: ")[-1]  # after libfuse's own
            version = re.search(r"\d+\.\d+(\.\d+)?", said)
            libraries = ", ".join(sorted(self.libraries[name].values())) or (
                "none" if name == "fuse-overlayfs" else STATIC
            )
            if name != OURS and self.libraries[name]:
                shared = self.libraries[name].items() <= self.libraries[OURS].items()
                libraries = "the same" if shared else libraries
            rows.append([name, version[0] if version else "unknown", str(path), libraries])
        return rows

    def pack(self, name: str, tree: Tree, source: str, settings: Settings, image: Path) -> Command:
        if name == OURS:
            return self.our_pack(tree, source, settings, image)
        if name == "mksquashfs":
            tails = ["-always-use-fragments", "-no-exports"] if settings.preset == "small" else []
            return self.command(
                name, tree.directory, image, "-noappend", *tails, *squashfs_tools_flags(settings)
            )
        if name == "gensquashfs":
            return self.command(name, *squashfs_tools_ng_flags(settings), "-k", "-D", tree.directory, image)
        flags = squashfs_tools_flags(settings) if name == "sqfstar" else squashfs_tools_ng_flags(settings)
        return replace(self.command(name, *flags, image), stdin=tree.tar)

    def our_pack(self, tree: Tree, source: str, settings: Settings, image: Path) -> Command:
        if source == "pipe":
            command = self.job("pack", *our_flags(settings), "-", image)
            return replace(command, words=["sh", "-c", 'cat | "$@"', "sh", *command.words], stdin=tree.tar)
        path = (
            tree.directory if source == "directory" else tree.tar if source == "tar" else tree.compressed_tar
        )
        return self.job("pack", *our_flags(settings), path, image)

    def unpack(self, name: str, image: Path, directory: Path) -> Command:
        if name == OURS:
            return self.job("unpack", image, directory)
        quiet = ["-quiet", "-no-progress"] if name == "unsquashfs" else ["--quiet"]
        return self.command(name, *quiet, "-d", directory, image)

    def to_tar(self, name: str, image: Path, tar: Path) -> Command:
        command = self.job("unpack", "--tar", image, "-") if name == OURS else self.command(name, image)
        return replace(command, stdout=tar)

    def mount(self, name: str, image: Path, point: Path) -> Command:
        if name == "kernel":
            return Command(["mount", "-t", "squashfs", "-o", "loop,ro", image, point])
        return self.command(name, *(["mount"] if name == OURS else []), image, point)
