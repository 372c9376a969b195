# SPDX-License-Identifier: LGPL-2.1-or-later
"""diff with a directory as a side, and diff -u as patch and git read it."""

import os
import pty
import random
import resource
import shutil
import socket
from pathlib import Path

import pytest

from support.programs import SQFSCTL, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json, with_limit


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(top, files):
    """Bytes are a file, a string is a link's target, and None is nothing."""
    os.mkdir(top)
    for name, content in files.items():
        path = Path(top, os.fsdecode(name))
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(content) if isinstance(content, str) else path.write_bytes(content)


def differences(*arguments):
    done = sqfsctl("diff", *arguments, status=None)
    assert (done.returncode, done.stderr) == (int(done.stdout != b""), b"")
    return done.stdout.decode().splitlines()


@pytest.fixture
def source():
    large = random.Random(1).randbytes(1_200_000)
    make("tree", {"a/z": b"1", "a.b": b"2", "large": large, b"\xff\n": b"", "link": "a", "log/x": b""})
    os.link("tree/a/z", "tree/log/z")
    os.mkfifo("tree/fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("tree/socket")
    with open("tree/sparse", "wb") as file:
        file.seek(50_000_000)
        file.write(b"end")
    for name in ("user.b", "user.a"):
        os.setxattr("tree/a.b", name, b"\0v")


def test_an_image_equals_its_source(source):
    run("setfacl", "-m", "u:7:r", "tree/large")
    os.utime("tree/a.b", (-5, -5))
    os.utime("tree/log", (1, 1))
    sqfsctl("pack", "tree", "tree/log/image")
    assert differences("--times", "tree/log/image", "tree") == []
    assert differences("--times", "tree/", "tree/log/image") == []
    assert differences("tree", "tree") == []


def test_changes_to_the_source_show(source):
    run("mksquashfs", "tree", "image")
    assert differences("image", "tree") == []

    for name, offset in (("large", 1_100_000), ("sparse", 20_000_000)):
        with open(f"tree/{name}", "r+b") as file:
            file.seek(offset)
            file.write(b"changed")
    os.setxattr("tree/a.b", "user.a", b"")
    os.unlink("tree/log/z")
    shutil.copy("tree/a/z", "tree/log/z")
    os.rename("tree/fifo", "tree/pipe")
    expected = ["~ /a.b: xattrs ~user.a", "- /fifo", "~ /large: content", "~ /log/z: hard-link /a/z -> none"]
    assert differences("image", "tree") == [*expected, "+ /pipe", "~ /sparse: content"]


def test_data_in_the_image_where_the_source_has_a_hole():
    make("tree", {"f": bytes(3_000_000) + b"x" + bytes(3_000_000)})
    sqfsctl("pack", "tree", "image")
    os.truncate("tree/f", 0)
    os.truncate("tree/f", 6_000_001)
    assert differences("tree", "image") == ["~ /f: content"]


@pytest.mark.parametrize("flags", ["--owner 7:8", "--exclude a", "--no-xattrs", "--no-hard-links"])
def test_the_flags_of_pack(source, flags):
    sqfsctl("pack", "tree", "image", *flags.split())
    assert differences("image", "tree") != []
    assert differences("image", "tree", *flags.split()) == []


@needs_root
def test_owners_and_devices(source):
    os.mknod("tree/null", 0o20666, os.makedev(1, 300))
    os.chown("tree/null", 5, 6)
    sqfsctl("pack", "tree", "image", "--all-root")
    assert differences("image", "tree") == ["~ /null: owner 0:0 -> 5:6"]
    assert differences("image", "tree", "--all-root") == differences("image", "tree", "--no-owners") == []
    assert "apply to a directory" in sqfsctl_error("diff", "image", "image", "--all-root", status=2)


def test_what_cannot_be_read_is_trouble_and_the_rest_is_compared():
    make("tree", {"closed/f": b"1", "secret": b"1", "z": b"1"})
    sqfsctl("pack", "tree", "image")
    Path("tree/z").write_bytes(b"2")
    os.chmod("tree/closed", 0)
    os.chmod("tree/secret", 0)

    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    done = run(*plain, SQFSCTL, "diff", "image", "tree", status=2)
    os.chmod("tree/closed", 0o755)
    assert [line.split()[1:3] for line in done.stdout.decode().splitlines()] == [
        ["/closed:", "mode"],
        ["/secret:", "mode"],
        ["/z:", "content"],
    ]
    assert b"2 entries could not be read" in done.stderr and b"tree/closed: Permission denied" in done.stderr


def test_depth_takes_no_descriptors():
    make("tree", {"d/" * 100 + "f": b"1", "e": b"2"})
    sqfsctl("pack", "tree", "image")
    sqfsctl("diff", "image", "tree", preexec_fn=with_limit(resource.RLIMIT_NOFILE, 32))


LINES = b"".join(b"line %d\n" % n for n in range(100))
EDITS = {
    "edited": (LINES, LINES.replace(b"line 7\n", b"").replace(b"line 80", b"-- eighty")),
    "no-newline": (b"a\nb", b"a\nc"),
    "gains-newline": (b"a", b"a\n"),
    "dos": (b"a\r\nb\r\n", b"a\r\n\xff\x1b\r\n"),
    "emptied": (b"a\n", b""),
    "filled": (b"", b"a"),
    "added/below": (None, LINES),
    "added empty": (None, b""),
    "removed": (b"a\nb", None),
    "removed empty": (b"", None),
    b'odd \t\n"\\\xff': (b"1\n", b"2\n"),
    "link": ("edited", "dos"),
    "link-added": (None, "dos"),
    "link-removed": ("dos", None),
    "link-to-file": ("dos", b"text\n"),
    "file-to-link": (b"text\n", "dos"),
    "script": (b"true\n", b"true\n"),
}


@pytest.mark.parametrize("apply", ["patch -p1 --batch --binary", "patch -p1 --batch", "git apply"])
def test_the_patch_applies(apply):
    for side, top in enumerate(("old", "new")):
        make(top, {name: pair[side] for name, pair in EDITS.items()})
    os.chmod("new/script", 0o755)
    sqfsctl("pack", "old", "old.sqfs")
    sqfsctl("pack", "new", "new.sqfs")

    patch = sqfsctl("diff", "-u", "old.sqfs", "new.sqfs", status=1).stdout
    assert patch == sqfsctl("diff", "-u", "old", "new", status=1).stdout
    theirs = run("diff", "-u", "old/edited", "new/edited", status=1).stdout
    assert b"+++ b/edited\n" + theirs.split(b"\n", 2)[2] in patch

    run(*apply.split(), cwd="old", input=patch, env=os.environ | {"GIT_CEILING_DIRECTORIES": os.getcwd()})
    run("diff", "-r", "--no-dereference", "old", "new")
    assert os.access("old/script", os.X_OK)


def test_binary_and_large_files_are_named():
    make("old", {"binary": LINES * 20 + b"\0", "large": b"x" * ((16 << 20) + 1), "text": b"1\n"})
    make("new", {"binary": b"a\n", "text": b"2\n"})
    result = sqfsctl_json("diff", "-u", "old", "new", status=1)
    assert [difference["patch"] for difference in result["differences"]] == [
        "Binary files a/binary and b/binary differ\n",
        "Files a/large and /dev/null differ, and are too large to show\n",
        "diff --git a/text b/text\n--- a/text\n+++ b/text\n@@ -1 +1 @@\n-1\n+2\n",
    ]
    assert [(warning["kind"], warning["count"]) for warning in result["warnings"]] == [("not-in-patch", 2)]


def test_a_terminal_gets_no_control_characters():
    make("old", {})
    make("new", {"f\x1b": "\té\x1b[2J\r\u202e\n".encode()})
    ours, theirs = pty.openpty()
    sqfsctl("diff", "-u", "old", "new", status=1, stdout=theirs)
    shown = b""
    while not shown.endswith(b"\\xae\r\n"):
        shown += os.read(ours, 4096)
        assert b"\x1b" not in shown
    os.close(ours)
    os.close(theirs)
    assert shown.decode().endswith("+\té\\x1b[2J\\x0d\\xe2\\x80\\xae\r\n")


def test_when_diff_is_missing_or_is_stopped():
    make("old", {"f": b"a\nb\n"})
    make("new", {"f": b"a\nc"})
    make("bin", {})
    options = {"env": os.environ | {"PATH": os.path.abspath("bin")}}
    assert "install diffutils" in sqfsctl_error("diff", "-u", "old", "new", status=2, **options)

    Path("bin/diff").write_text("#!/bin/sh\nkill -KILL $$\n")
    os.chmod("bin/diff", 0o755)
    run("patch", "-p1", cwd="old", input=sqfsctl("diff", "-u", "old", "new", status=1, **options).stdout)
    assert Path("old/f").read_bytes() == b"a\nc"
