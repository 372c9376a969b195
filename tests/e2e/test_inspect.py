# SPDX-License-Identifier: LGPL-2.1-or-later
"""ls, cat, info and diff."""

import base64
import os
import re

import pytest

from support.image_builder import Device, Directory, Fifo, File, Symlink, write_image
from support.programs import SQFSCTL, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import mounted, snapshot
from support.unpacking import text, varied_tree, write_damaged_image


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return write_image(tmp_path_factory.mktemp("image") / "varied.sqfs", varied_tree())


def lines(*arguments, **options):
    return sqfsctl(*arguments, env=os.environ | {"TZ": "UTC"}, **options).stdout.decode().splitlines()


def exact(item, key):
    return base64.b64decode(item[f"{key}_base64"]) if f"{key}_base64" in item else item[key].encode()


def test_ls(tmp_path):
    image = write_image(tmp_path / "image", {"d": {"e": {"f": b""}, "g": b""}, "link": Symlink("d")})
    assert lines("ls", image) == ["d", "link"]
    assert lines("ls", image, "/d/") == lines("ls", image, "link") == ["e", "g"]
    assert lines("ls", image, "link/g") == ["/d/g"]
    assert lines("ls", "-R", image, "d") == ["/d/e", "/d/e/f", "/d/g"]
    assert [line.split()[-1] for line in lines("ls", "-l", image, "d")] == ["e", "g"]
    assert lines("ls", "-l", image, "link")[0].endswith(" /link -> d")
    assert re.search("image: .*nope", sqfsctl_error("ls", image, "d/nope"))


def test_ls_long_shows_what_ls_shows_on_the_mounted_image(varied):
    with mounted(varied) as point:
        for folder in ("bin", "dev", "data", "."):
            environment = os.environ | {"TZ": "UTC", "LC_ALL": "C"}
            theirs = run("ls", "-nA", "--time-style=+%F %T", point / folder, env=environment).stdout.decode()
            ours = lines("ls", "-l", varied, folder)
            assert [line.split() for line in ours] == [line.split() for line in theirs.splitlines()[1:]]


def test_names_are_safe_on_a_terminal(varied):
    assert lines("ls", varied, "names")[:3] == ['a "b" \\\\ #c\\x0a\\x1b[0m', "cafe\u0301", "caf\\xe9"]
    for flag in ("-lR", "--manifest"):
        assert "\x1b" not in sqfsctl("ls", flag, varied).stdout.decode()


def test_ls_json_agrees_with_the_kernel(varied):
    entries = sqfsctl_json("ls", "-R", varied)["entries"]
    with mounted(varied) as point:
        assert len(entries) == len(snapshot(point)) - 1
        for entry in entries:
            path = bytes(point) + exact(entry, "path")
            status = os.lstat(path)
            ours = [entry[key] for key in ("mode", "inode", "links", "uid", "gid", "size", "mtime")]
            assert ours == [status.st_mode & 0o7777, status.st_ino, *status[3:7], status.st_mtime]
            assert {xattr["name"]: exact(xattr, "value") for xattr in entry["xattrs"]} == {
                name: os.getxattr(path, name, follow_symlinks=False)
                for name in os.listxattr(path, follow_symlinks=False)
            }
            assert ("target" in entry) == os.path.islink(path) == (entry["type"] == "symlink")


def test_cat(varied):
    assert sqfsctl("cat", varied, "data/large").stdout == text(3, 2_500_000)
    assert sqfsctl("cat", varied, "data/only-hole").stdout == bytes(16384)
    assert sqfsctl("cat", varied, "bin/sh").stdout == b"hello\n"
    result = sqfsctl_json("cat", varied, "data/holes")
    assert (result["path"], exact(result, "content")) == (
        "/data/holes",
        sqfsctl("cat", varied, "data/holes").stdout,
    )

    assert "/etc: it is a directory" in sqfsctl_error("cat", varied, "etc")
    assert "/dev/null: it is a char-device" in sqfsctl_error("cat", varied, "dev/null")
    with open("/dev/full", "wb") as full:
        assert "No space left" in sqfsctl_error("cat", varied, "data/large", stdout=full)


def test_cat_stops_at_damage(tmp_path):
    contents = write_damaged_image(tmp_path / "image")
    done = sqfsctl("cat", tmp_path / "image", "b", status=1)
    assert b"image: /b: " in done.stderr and contents["b"].startswith(done.stdout)


@pytest.mark.unsanitized
def test_one_file_of_a_large_image_takes_few_reads(tmp_path):
    image = write_image(
        tmp_path / "image", {"big": {f"{i:08}" * 4: b"%d" % i for i in range(20_000)}, "small": {"x": b""}}
    )
    for arguments, output in ((["cat", "big/" + "00019000" * 4], b"19000"), (["ls", "small"], b"x\n")):
        trace = ["strace", "-e", "trace=pread64", "-P", image, "-o", tmp_path / "trace"]
        assert run(*trace, SQFSCTL, arguments[0], image, arguments[1]).stdout == output
        assert 0 < (tmp_path / "trace").read_text().count("pread64(") < 30


def test_info_agrees_with_mksquashfs(tmp_path):
    source, image = tmp_path / "source", tmp_path / "image"
    (source / "d").mkdir(parents=True)
    (source / "large").write_bytes(text(0, 100_000))
    (source / "small").write_bytes(text(1, 1000))
    (source / "symlink").symlink_to("small")
    os.link(source / "small", source / "d/link")
    flags = ["-comp", "zstd", "-Xcompression-level", 4, "-b", "16K", "-mkfs-time", 1234, "-no-progress"]
    log = run("mksquashfs", source, image, *flags).stdout.decode()

    info = sqfsctl_json("info", image)
    assert [info[key] for key in ("compressor", "block_size", "mtime", "content_bytes")] == [
        "zstd",
        16384,
        1234,
        101_000,
    ]
    assert "exportable" in info["flags"] and "level 4" in info["compressor_options"]
    counts = [info["counts"][key] for key in ("inodes", "directories", "files", "symlinks", "hard_links")]
    assert counts == [5, 2, 2, 1, 1]
    assert sum(info["bytes"].values()) == info["image_bytes"]
    for table in ("inode", "directory"):
        assert f"{table.title()} table size {info['bytes'][f'{table}_table']} bytes" in log
    assert f"Filesystem size {info['image_bytes']} bytes" in run("unsquashfs", "-s", image).stdout.decode()
    assert "Compressor:  zstd (level 4)" in lines("info", image)


@pytest.mark.parametrize("verb", [["ls"], ["cat", "x"], ["info"], ["diff", "/dev/null"], ["mount", "point"]])
def test_what_is_no_image_is_named(varied, tmp_path, monkeypatch, verb):
    monkeypatch.chdir(tmp_path)
    os.mkdir("point")
    status = 2 if verb[0] == "diff" else 1
    (tmp_path / "cut").write_bytes(varied.read_bytes()[:50_000])
    run("tar", "-cf", tmp_path / "archive", __file__)
    os.mkfifo(tmp_path / "fifo")
    for name, cause in (
        ("cut", "cut short"),
        ("archive", "tar archive"),
        ("fifo", "a stream"),
        ("none", "No such file"),
    ):
        result = sqfsctl_json(verb[0], tmp_path / name, *verb[1:], status=status, timeout=30)
        assert name in result["error"]["message"] and cause in result["error"]["message"]


def test_diff_ignores_how_images_are_stored(varied, tmp_path):
    for settings in ({}, {"block_size": 2**16}, {"fragments": False}, {"compress": None}):
        assert (
            lines("diff", "--times", varied, write_image(tmp_path / "other", varied_tree(), **settings))
            == []
        )
    assert sqfsctl_json("diff", varied, varied)["same"] is True


def test_diff_says_what_changed(tmp_path):
    linked, large = File(b"x"), text(0, 20_000)
    changes = {
        "block": (large, large[:9000] + b"!" + large[9001:], "content"),
        "device": (Device("c", 1, 3), Device("c", 1, 5), "device 1:3 -> 1:5"),
        "grown": (b"1", b"12", "size 1 -> 2, content"),
        "hole": (bytes(4096), b"\1" * 4096, "content"),
        "link-1": (linked, b"x", None),
        "link-2": (linked, b"x", "hard-link /link-1 -> none"),
        "mode": (File(), File(mode=0o4600, gid=3), "mode 0644 -> 4600, owner 0:0 -> 0:3"),
        "tail": (large, large[:-1] + b"!", "content"),
        "target": (Symlink("a"), Symlink("b\n"), "target a -> b\\x0a"),
        "time": (File(), File(mtime=0), None),
        "type": (File(), Fifo(), "type file -> fifo"),
        "xattrs": (
            File(xattrs={"user.c": b"1", "user.b": b"1", "user.same": b""}),
            File(xattrs={"user.a": b"1", "user.same": b"", "user.c": b"2"}),
            "xattrs +user.a -user.b ~user.c",
        ),
    }
    old = write_image(
        tmp_path / "old", {n: c[0] for n, c in changes.items()} | {"a": {"z": b""}, "a.b": b""}
    )
    new = write_image(
        tmp_path / "new", {n: c[1] for n, c in changes.items()} | {"a": {}, "a.b": b"", "z": {"y": b""}}
    )

    changed = [f"~ /{name}: {change[2]}" for name, change in changes.items() if change[2]]
    assert lines("diff", old, new, status=1) == ["- /a/z", *changed, "+ /z", "+ /z/y"]
    assert "~ /time: mtime 2001-09-09 01:46:40 -> 1970-01-01 00:00:00" in lines(
        "diff", "--times", old, new, status=1
    )

    result = sqfsctl_json("diff", old, new, status=1)
    by_path = {difference["path"]: difference for difference in result["differences"]}
    assert (result["ok"], result["same"]) == (True, False)
    assert (by_path["/a/z"]["change"], by_path["/a/z"]["new"]) == ("removed", None)
    assert (by_path["/mode"]["aspects"], by_path["/mode"]["new"]["gid"]) == (["mode", "owner"], 3)


def test_a_directory_loop_ends_every_walk(tmp_path):
    directory = Directory()
    directory.children["again"] = directory
    image = write_image(tmp_path / "image", {"a": directory})
    for arguments in (["ls", "-R", image], ["info", image], ["diff", image, image]):
        result = sqfsctl_json(*arguments, status=2 if arguments[0] == "diff" else 1, timeout=30)
        assert result["error"]["code"] == "EBADMSG"
