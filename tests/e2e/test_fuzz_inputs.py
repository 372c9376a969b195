# SPDX-License-Identifier: LGPL-2.1-or-later
"""Replays the seeds of the fuzzers for what users hand to a job, and some mutations of them."""

import os
import random
import re

import pytest

from support.fuzz_seeds import WRITERS
from support.programs import BUILD, run


def replay(target, scratch, *inputs, under=()):
    scratch.mkdir()
    environment = {**os.environ, "TMPDIR": str(scratch)}
    done = run(*under, BUILD / f"tests/fuzz/fuzz-{target}", *inputs, env=environment)
    assert done.stderr.count(b"Running: ") == len(inputs) > 0
    assert not os.listdir(scratch)


@pytest.mark.parametrize(
    "target", ["tar", "manifest", "action", "recipe", "wrapper", "container", "seal", "staging"]
)
def test_seeds_and_mutations_of_them(tmp_path, target):
    seeds, rng = tmp_path / "seeds", random.Random(1)
    WRITERS[target](seeds)
    for seed in sorted(seeds.iterdir()):
        original = seed.read_bytes()
        places = [place for place, byte in enumerate(original) if byte]
        for number in range(20):
            data = bytearray(original)
            data[rng.choice(places)] = rng.choice(b'\0\n "\\/017\xff')
            (seeds / f"{seed.name}.{number}").write_bytes(data)
    replay(target, tmp_path / "scratch", *sorted(seeds.iterdir()))


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "target, text",
    [
        ("manifest", "a f 644 0 0 touch {0}/x\n{0}/y d 755 somebody 0\n"),
        ("recipe", "[Image]\nSource={0}\nOutput={0}/o\nCacheDir={0}/c\nManifest={0}/m\nSELinux={0}/s\n"),
    ],
    ids=["manifest", "recipe"],
)
def test_what_an_input_names_on_the_host_is_not_touched(tmp_path, target, text):
    (tmp_path / "input").write_text(text.format(tmp_path / "outside"))
    strace = ["strace", "-f", "-s", "4096", "-e", "trace=%file,%network", "-o", tmp_path / "calls"]
    replay(target, tmp_path / "scratch", tmp_path / "input", under=strace)
    calls = (tmp_path / "calls").read_text()
    assert str(tmp_path / "input") in calls
    assert not re.search(f"{re.escape(str(tmp_path))}/outside|/etc/passwd|connect\\(", calls)
