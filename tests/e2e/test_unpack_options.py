# SPDX-License-Identifier: LGPL-2.1-or-later
"""The options of an unpack that the front ends rely on, through sqfsctl and the bus."""

import os
import stat

import pytest

from support.buses import opened
from support.image_builder import Directory, Fifo, File, Symlink, write_image
from support.programs import needs_root, sqfsctl_error, sqfsctl_json
from support.snapshots import mounted, snapshot
from support.unpacking import text, warnings_of

pytestmark = needs_root


@pytest.fixture
def image(tmp_path):
    program = File(b"program", mode=0o6755, uid=5, gid=6)
    tree = {"a": {"a": b"1", "b": program}, "b": program, "c": Directory({"a": Fifo()}), "d": Symlink("a")}
    return write_image(tmp_path / "image", tree)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def unpack(bus, image, out):
    with bus.daemon("--user"), bus.client() as client, opened(image) as source, opened(out) as folder:
        yield lambda options: client.wait(client.submit("Unpack", source, folder, b"", options))


def test_one_time_and_no_owners(image, out):
    result = sqfsctl_json("unpack", "--mtime=7", "--no-owners", "--strict", image, out)
    entries = snapshot(out)
    assert {(entry["uid"], entry["gid"], entry["mtime"]) for entry in entries.values()} == {(0, 0, 7)}
    assert stat.S_IMODE(entries["b"]["mode"]) == 0o755
    counts = {"files": 2, "directories": 3, "symlinks": 1, "devices": 0, "fifos": 1, "hard_links": 1}
    assert {name: result[name] for name in counts} == counts


@pytest.mark.parametrize("flag", ["--no-owners", "--keep-going"])
def test_flags_that_a_tar_would_ignore(image, tmp_path, flag):
    assert "cannot go with --tar" in sqfsctl_error("unpack", "--tar", flag, image, tmp_path / "tar")


@pytest.mark.parametrize("jobs", [0, 4])
def test_keep_going_leaves_out_what_does_not_fit(tmp_path, jobs):
    image = write_image(
        tmp_path / "image", {"a": b"", "b": text(1, 3_000_000), "c": text(2, 900_000), "d": b""}
    )
    with mounted("tmpfs", "tmpfs", "size=512K") as small:
        result = sqfsctl_json("unpack", "-j", jobs, "--keep-going", image, small / "out")
        assert warnings_of(result)["write"]["count"] >= 2
        assert (sorted(os.listdir(small / "out")), result["files"]) == (["a", "d"], 2)
        assert "No space" in sqfsctl_error("unpack", "--keep-going", "--strict", image, small / "strict")


@pytest.mark.parametrize(
    "records, result",
    [
        (b"", []),
        (b"1/a\x002/b\x001/c\x00", ["a", "a/b", "c"]),
        (b"1/c\x002/a\x00", ["c", "c/a"]),
        (b"2/a\x00", "is out of order"),
        (b"1/b\x001/a\x00", "is out of order"),
        (b"1/a\x002/../b\x00", "is not in the image"),
        (b"1/a\x001/b", "no record at byte 4"),
        (b"\x00", "no record at byte 0"),
        (b"1/" + b"a" * 300 + b"\x00", "no record at byte 0"),
    ],
    ids=range(9),
)
def test_a_list_of_entries(unpack, out, tmp_path, records, result):
    (tmp_path / "list").write_bytes(records)
    with opened(tmp_path / "list") as file:
        status = unpack({"entry-list": ("(hay)", (file, b"list"))})

    if isinstance(result, str):
        assert result in status["ErrorMessage"] and not os.listdir(out)
    else:
        assert (status["State"], sorted(snapshot(out))) == ("done", [".", *result])


def test_paths_count_from_the_directory_that_stands_for_the_root(bus, out, tmp_path):
    image = write_image(tmp_path / "image", {"bin": Symlink("usr"), "usr": {"sh": b"", "bin": {"sh": b""}}})
    options = {"contents-of": ("ay", b"usr"), "paths": ("aay", [b"bin/sh"])}
    with bus.daemon("--user"), bus.client() as client, opened(image) as source, opened(out) as folder:
        assert client.wait(client.submit("Unpack", source, folder, b"", options))["State"] == "done"
    assert sorted(snapshot(out)) == [".", "bin", "bin/sh"]


def test_keeping_existing_entries(unpack, out):
    (out / "a").write_text("old")
    status = unpack({"keep-existing": ("b", True)})
    assert [warning[0] for warning in status["Warnings"]] == ["exists"]
    assert [(out / name).read_text() for name in "ab"] == ["old", "program"]


def test_bare_content_needs_a_stream(unpack):
    assert "needs tar" in unpack({"content-only": ("b", True)})["ErrorMessage"]
