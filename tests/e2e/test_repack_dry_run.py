# SPDX-License-Identifier: LGPL-2.1-or-later
"""What repack and verify say of a file beside writing or reading it: --dry-run, wrappers, and modes."""

import os
from pathlib import Path

import pytest

from support.firmware import appimage_runtime, fwx0, make_image, uimage
from support.image_builder import Symlink, build_image
from support.programs import sqfsctl, sqfsctl_error, sqfsctl_json
from support.repacking import in_scratch as in_scratch
from support.repacking import text, write

TREE = {
    "etc": {"motd": b"hello", "kept": b"same"},
    "lib": {"a": b"1", "sub": {"b": b"2"}},
    "sh": Symlink("x"),
}
CHANGES = ("added", "replaced", "changed", "removed")


@pytest.fixture(name="edits")
def edits_fixture():
    write(Path("firmware"), fwx0(uimage(build_image(TREE))))
    write(Path("host"), b"HELLO")
    write(Path("same"), b"same")
    puts = ["host:/etc/motd", "host:/opt/new", "same:/etc/kept", "host:/sh"]
    return [*(word for put in puts for word in ("--put", put)), "--remove", "lib"]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", [[], ["-b", "8K"]])
def test_a_dry_run_tells_what_the_real_run_does_and_writes_nothing(edits, options):
    before = files()
    dry = sqfsctl_json("repack", "firmware", "new", *edits, *options, "--dry-run")
    sqfsctl("repack", "firmware", "firmware", "--force", *edits, *options, "--dry-run")
    assert files() == before

    assert [dry[change] for change in CHANGES] == [["/opt"], ["/etc/motd", "/sh"], ["/etc/kept"], ["/lib"]]
    assert [dry[f"entries_{change}"] for change in CHANGES] == [2, 2, 1, 4]
    assert (dry["fits"], dry["wrapper"]) == (1, ["fwx0", "uimage"])

    real = sqfsctl_json("repack", "firmware", "new", *edits, *options)
    assert dry["output_bytes"] == Path("new").stat().st_size
    assert (dry["image_bytes"], dry["warnings"]) == (real["image_bytes"], real["warnings"])


def test_a_dry_run_in_words(edits):
    write(Path("manifest"), b'"a\x1bb" d 755 0 0\n')
    said = sqfsctl(
        "repack", "firmware", "new", *edits, "--manifest", "manifest", "--dry-run"
    ).stdout.decode()
    assert said.startswith("new: dry run, nothing written; the result fits\n")
    for line in (
        "3 added, 2 replaced, 1 changed, 4 removed",
        "- /lib",
        r"+ /a\x1bb",
        "update: fwx0, uimage",
    ):
        assert f"{line}\n" in said


def test_a_dry_run_fails_as_the_real_run_would(edits):
    write(Path("taken"))
    for words in (["new", "--max-size", "100"], ["taken"], ["new", "--remove", "missing"]):
        command = ["repack", "firmware", *words, *edits]
        assert sqfsctl_error(*command, "--dry-run") == sqfsctl_error(*command)

    too_large = ["repack", "firmware", "new", *edits, "--max-size", "100", "--dry-run"]
    result = sqfsctl_json(*too_large, status=1)
    assert (result["fits"], result["removed"]) == (0, ["/lib"])
    assert b"does not fit" in sqfsctl(*too_large, status=1).stdout


def test_a_dry_run_of_a_copy_and_of_a_replacement(edits):
    result = sqfsctl_json("repack", "firmware", "new", "--dry-run")
    assert [result[key] for key in (*CHANGES, "wrapper")] == [[]] * 5

    write(Path("other"), build_image(TREE | {"sh": Symlink("y")} | {f"n{n}": b"" for n in range(150)}))
    result = sqfsctl_json("repack", "firmware", "new", "--replace-image", "other", "--dry-run")
    assert (result["replaced"], result["entries_added"], len(result["added"])) == (["/sh"], 150, 100)
    assert sqfsctl("repack", "firmware", "-", *edits, "--dry-run").stdout == b""


def test_verify_checks_and_names_the_wrapper():
    data = fwx0(uimage(make_image(5000)))
    assert sqfsctl_json("verify", write(Path("good"), data))["wrapper"] == ["fwx0", "uimage"]
    assert b"Wrappers: fwx0, uimage\n" in sqfsctl("verify", "good").stdout

    for at in (data.index(b"supported"), data.index(b"hsqs") + 200):
        write(Path("bad"), data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        assert "bad: " in sqfsctl_error("verify", "bad")


@pytest.mark.parametrize(
    "mode, umask, existing, options, expected",
    [
        (0o755, 0o022, None, [], 0o755),
        (0o4700, 0o022, None, [], 0o744),
        (0o755, 0o077, None, [], 0o700),
        (0o444, 0o022, None, [], 0o644),
        (0o755, 0o022, 0o640, [], 0o750),
        (0o755, 0o022, None, ["--image-only"], 0o644),
    ],
)
def test_the_output_has_the_inputs_execute_bits(mode, umask, existing, options, expected):
    write(Path("old.AppImage"), appimage_runtime() + build_image(TREE), mode)
    if existing:
        write(Path("new"), b"", existing)
    edit = ["--put", f"{write(Path('host'), text(1, 100))}:new", *options]
    sqfsctl("repack", "old.AppImage", "new", "--force", *edit, umask=umask)
    assert os.stat("new").st_mode & 0o7777 == expected
