# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs one shell script with the originals in PATH and again with our front ends, and compares all it left.

The originals are squashfs-tools 4.7.5, which ./dev installs from conda-forge where there is a micromamba,
and the system's squashfs-tools-ng.
"""

import os
import random
import re
import shutil
import stat
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.programs import BUILD, CORPUS, SQFSD, run
from support.snapshots import kernel_snapshot, snapshot
from support.unpacking import NOBODY

COMPAT = BUILD / "tools/compat"
ORIGINALS = Path(os.environ.get("SQFSD_ORIGINALS", CORPUS / "squashfs-tools/bin"))
TIME = 1_600_000_000

needs_originals = [
    pytest.mark.skipif(os.geteuid() != 0, reason="needs root"),
    pytest.mark.skipif(
        not (ORIGINALS / "mksquashfs").exists(),
        reason="needs squashfs-tools 4.7.5: install micromamba, or name their folder in $SQFSD_ORIGINALS",
    ),
]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    entries: dict  # by path in the script's folder; what an image or a tar holds is at "IMAGE:PATH"


def make_sample_tree(root):
    """A small tree with an entry of every kind."""
    chance = random.Random(5)
    words = [chance.randbytes(chance.randrange(1, 6)).hex() for _ in range(500)]
    for name in "bin/tool,etc/a.conf,etc/.b.conf,etc/deep/c.conf,var/log/x y,var/[z],top".split(","):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(" ".join(chance.choices(words, k=chance.choice([20, 900, 25000]))))

    (root / "empty").mkdir()
    (root / "empty").chmod(0o1776)
    os.link(root / "top", root / "bin/again")
    os.symlink("bin/tool", root / "link")
    os.mkfifo(root / "fifo")
    os.mknod(root / "var/tty", stat.S_IFCHR | 0o600, os.makedev(5, 1))
    os.chown(root / "bin/tool", 54321, 1)
    os.chmod(root / "bin/tool", 0o4755)
    os.setxattr(root / "etc/a.conf", "user.note", b"hello")
    os.setxattr(root / "etc/a.conf", "trusted.note", b"secret")
    for i, path in enumerate([root, *sorted(root.rglob("*"))]):
        os.utime(path, (TIME, TIME + 100 * i), follow_symlinks=False)


def image_settings(image):
    """The superblock, without what is measured. The level is ours to choose, and so to record."""
    lines = run(ORIGINALS / "unsquashfs", "-s", image).stdout.decode().splitlines()[3:]
    measured = re.compile(r"Number of fragments|\t.*(level|window|Strat|algo)")
    return {
        "settings": [line for line in lines if not measured.match(line)],
        "mtime": int(run(ORIGINALS / "unsquashfs", "-mkfs-time", image).stdout),
    }


def tar_members(path):
    with tarfile.open(path) as tar:
        return {
            member.name: {
                **{key: getattr(member, key) for key in ("type", "mode", "uid", "gid", "mtime", "linkname")},
                "device": (member.devmajor, member.devminor),
                "xattrs": {key: value for key, value in member.pax_headers.items() if "SCHILY.xattr" in key},
                "content": tar.extractfile(member).read() if member.isreg() else None,
            }
            for member in tar
        }


def describe_folder(folder):
    """Files named *.sqfs are read by the kernel, and those named *.tar by Python."""
    entries = snapshot(folder)
    for name, entry in list(entries.items()):
        path = folder / name
        if not stat.S_ISREG(entry["mode"]) or path.suffix not in (".sqfs", ".tar"):
            continue
        del entry["sha256"]
        inside = kernel_snapshot(path) if path.suffix == ".sqfs" else tar_members(path)
        entries |= {f"{name}:{inner}": value for inner, value in inside.items()}
        if path.suffix == ".sqfs":
            entries[f"{name}:"] = image_settings(path)
    return entries


def copy_for_user(programs, prefix):
    """An ordinary user may not get to where the programs are. Returns the folder of their copies."""
    if not prefix.exists():
        names = [path.name for path in COMPAT.iterdir() if path.is_file() and not path.suffix]
        chosen = [programs / name for name in names if (programs / name).exists()]
        needed = re.findall(r"=> (/\S+)", run("ldd", *chosen).stdout.decode())
        libraries = {Path(path) for path in needed if Path(path).is_relative_to(programs.resolve().parent)}
        for folder, files in {"bin": [*chosen, SQFSD], "lib": libraries}.items():
            (prefix / folder).mkdir(parents=True)
            for file in files:
                shutil.copy(file, prefix / folder)
    return prefix / "bin"


def shell(script, programs, folder, user=False, **options):
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "TZ": "UTC", "LC_ALL": "C.UTF-8"}
    if user:
        environment |= {"SQFSD_DAEMON": str(programs / SQFSD.name), "HOME": str(folder), "TMPDIR": "/tmp"}
        options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    return run("bash", "-eo", "pipefail", "-c", script, cwd=folder, env=environment, **options)


class Sides:
    """Each side gets its own copy of `folder`, at the same path. That starts with the sample as "tree".

    With `user=True` the script runs as nobody, who owns that copy of the folder but nothing in it.
    """

    def __init__(self, scratch):
        self.folder, self.work = scratch / "start", scratch / "work"
        self.started = int(time.time()) - 1
        make_sample_tree(self.folder / "tree")

    def prepare(self, script):
        """Adds to what both sides start with. The script finds the originals."""
        shell(script, ORIGINALS, self.folder)

    def run_one(self, script, programs, user=False, **options):
        shutil.rmtree(self.work, ignore_errors=True)
        run("cp", "-a", self.folder, self.work)
        if user:
            os.chown(self.work, NOBODY, NOBODY)
            programs = copy_for_user(programs, self.work.with_name(f"programs-{programs.name}"))
        done = shell(script, programs, self.work, user, status=None, **options)
        streams = (text.decode(errors="backslashreplace") for text in (done.stdout, done.stderr))
        return Outcome(done.returncode, *streams, describe_folder(self.work))

    def run(self, script, **options):
        """Ours, and theirs. Where theirs holds the clock's time, neither holds a time."""
        theirs, ours = (self.run_one(script, programs, **options) for programs in (ORIGINALS, COMPAT))
        for name, entry in theirs.entries.items():
            if self.started <= entry["mtime"] <= time.time():
                for side in (entry, ours.entries.get(name, {})):
                    side.pop("mtime", None)
        return ours, theirs

    def compare(self, script, status=0, stdout=False, **options):
        """Both end with `status` and leave the same behind. If asked, they also print the same."""
        ours, theirs = self.run(script, **options)

        assert theirs.status == status, theirs.stderr
        assert ours.status == status, ours.stderr
        assert not (found := differences(ours.entries, theirs.entries)), found
        assert not stdout or ours.stdout == theirs.stdout, (ours.stdout, theirs.stdout)
        return ours, theirs


def differences(ours, theirs):
    return {
        name: {"ours": ours.get(name), "theirs": theirs.get(name)}
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    }
