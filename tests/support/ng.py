# SPDX-License-Identifier: LGPL-2.1-or-later
"""Compares the front ends for squashfs-tools-ng with the system's originals."""

import difflib
import re
import shutil

import pytest

from support.originals import COMPAT, differences, needs_originals
from support.programs import run

needs_ng = [
    *needs_originals,
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("gensquashfs"), reason="needs squashfs-tools-ng"),
]

# In its superblocks the original says what it happened to store, where we say what was asked for.
OUTCOMES = re.compile(
    r".* (is|are) (un)?compressed|Xattrs are|Number of xattr ids 0|Fragments are|Always-use|Tailends"
)


def compare(sides, script, status=0, stdout=False):
    """Like Sides.compare()."""
    ours, theirs = sides.run(script)
    for entry in (*ours.entries.values(), *theirs.entries.values()):
        if "settings" in entry:
            entry["settings"] = [line for line in entry["settings"] if not OUTCOMES.match(line)]

    assert theirs.status == status, theirs.stderr
    assert ours.status == status, ours.stderr
    changes = list(difflib.unified_diff(theirs.stdout.split("\n"), ours.stdout.split("\n"), lineterm=""))
    assert not (stdout and changes), "\n".join(changes)
    assert not (found := differences(ours.entries, theirs.entries)), found
    return ours, theirs


def ours_alone(sides, script, status=0):
    """For what the manual describes, and version 1.2.0 fails at."""
    outcome = sides.run_one(script, COMPAT)
    assert outcome.status == status, outcome.stderr
    return outcome


def inside(outcome, name):
    """The entries of an image or a tar."""
    found = {
        path.removeprefix(f"{name}:"): entry
        for path, entry in outcome.entries.items()
        if path.startswith(f"{name}:")
    }
    found.pop("", None)
    return found


def inode_fields(image, path):
    """As the original rdsquashfs reads them."""
    lines = run("rdsquashfs", "--stat", path, image).stdout.decode().splitlines()
    return dict(line.strip().split(": ", 1) for line in lines)
