# SPDX-License-Identifier: LGPL-2.1-or-later
"""du, judged by GNU du and by the sizes of the image's own parts."""

import os
import random
from pathlib import Path

import pytest

from support.image_builder import Directory, write_image
from support.programs import run, sqfsctl, sqfsctl_error, sqfsctl_json

BLOCK = 1 << 17


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = random.Random(1).randbytes
    shared = noise(2 * BLOCK + 500)
    files = {"a/noise": shared, "b/copy": shared, "c/deep/er/text": b"words\n" * 100_000}
    files |= {f"small/{n % 3}/{n}": noise(n * 37).hex().encode() for n in range(90)}
    for name, content in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(content)
    os.link("tree/a/noise", "tree/c/link")
    with open("tree/c/hole", "wb") as file:
        file.truncate(8 * BLOCK)


def rows(*arguments):
    entries = sqfsctl_json("du", *arguments)["entries"]
    return {entry["path"]: (entry["stored_bytes"], entry["expanded_bytes"]) for entry in entries}


@pytest.mark.parametrize("packer", ["sqfsctl", "mksquashfs"])
def test_the_figures_add_up(tree, packer):
    sqfsctl("pack", "tree", "image") if packer == "sqfsctl" else run("mksquashfs", "tree", "image")
    every, result = rows("-a", "image"), sqfsctl_json("du", "image")

    assert list(every.values()) == sorted(every.values(), reverse=True)
    assert result["other_bytes"] == 0
    assert every["/"][0] + result["metadata_bytes"] == int.from_bytes(
        Path("image").read_bytes()[40:48], "little"
    )
    for path, figures in rows("image").items():
        below = [row for name, row in every.items() if name != "/" and os.path.dirname(name) == path]
        assert figures == tuple(map(sum, zip(*below, strict=True)))

    files = [f"tree{path}" for path in every if os.path.isfile(f"tree{path}")]
    assert every["/"][1] == int(run("du", "-bc", *files).stdout.split()[-2])
    assert every["/c/link"] == (0, 0)
    assert (every["/b"], every["/c/hole"]) == ((0, 2 * BLOCK + 500), (0, 8 * BLOCK))
    assert 2 * BLOCK < every["/a"][0] <= 2 * BLOCK + 500

    assert rows("image", "b") == {"/b": every["/a"]}
    assert rows("image", "small/1") == {"/small/1": every["/small/1"]}
    assert rows("image", "c/link") == {"/c/link": every["/a"]}
    assert rows("-s", "image") == {"/": every["/"]}
    assert rows("-d1", "image", "c") == {"/c": rows("-s", "image", "c")["/c"], "/c/deep": every["/c/deep"]}


def test_as_text(tmp_path):
    image = write_image(tmp_path / "image", {"a\n": {"f": b"x" * 2048}}, compress=None)
    assert sqfsctl("du", "-q", image).stdout.split() == rb"2048 2048 / 2048 2048 /a\x0a".split()
    for words in (["-sh"], ["-s", "-h"]):
        lines = sqfsctl("du", *words, image).stdout.decode().splitlines()
        assert lines[1].split() == "2.0 KiB 2.0 KiB /".split() and lines[2].endswith("(metadata)")


def test_bad_input(tmp_path):
    loop = Directory()
    loop.children["again"] = loop
    assert "loop" in sqfsctl_error("du", write_image(tmp_path / "loop", {"a": loop}))
    assert "nope" in sqfsctl_error("du", write_image(tmp_path / "image", {}), "nope")
    assert "--max-depth" in sqfsctl_error("du", "-d", "-1", tmp_path / "image", status=2)
