# SPDX-License-Identifier: LGPL-2.1-or-later
"""The help, the version and $SQFS_CMDLINE, as scripts read them."""

import os
import re
from pathlib import Path

import pytest

from support.originals import COMPAT, ORIGINALS, needs_originals
from support.programs import run

pytestmark = [*needs_originals, pytest.mark.slow]

PACKERS = ["mksquashfs", "sqfstar"]
TOOLS = [*PACKERS, "unsquashfs", "sqfscat"]
NG = ["tar2sqfs", "sqfs2tar", "gensquashfs", "rdsquashfs", "sqfsdiff"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ours(name, *words, **options):
    return run(COMPAT / name, *words, **{"status": None} | options)


def theirs(name, *words):
    return run((ORIGINALS if name in TOOLS else Path("/usr/bin")) / name, *words, status=None)


def both(name, *words):
    return [side(name, *words).stdout.decode() for side in (ours, theirs)]


def flags_in(text):
    return set(re.findall(r"^\t?(?:  )?(-[-\w\[\]]+)(?:\s|$)", text, re.M))


def section_names(text):
    return re.findall(r"^([-a-z]+)\t", text, re.M)


COMMON = "-help,-h,-help-all,-ha,-no-pager -cols 100 -ha,-h -bogus,-hs list,-hs zzz,-hs ^e"
COMMON += ",-help-section exit,-ho mem,-help-option ^-proc,-ho zzz,-ho (,-hs ("
OF_PACKERS = "-Xhelp,-comp xz -Xhelp,-help-comp zstd,-help-comp all,-help-comp list"
OF_PACKERS += ",-help-comp brotli"


@pytest.mark.parametrize("name", TOOLS)
def test_the_status_and_the_stream_are_the_originals(name):
    for words in map(str.split, (f"{COMMON},{OF_PACKERS}" if name in PACKERS else COMMON).split(",")):
        outcomes = [side(name, *words) for side in (ours, theirs)]
        assert (
            len({(done.returncode, bool(done.stdout), bool(done.stderr)) for done in outcomes}) == 1
        ), words


@pytest.mark.parametrize("name", TOOLS)
def test_wrong_usage_is_told_on_both_streams(name):
    wrong = ["a", "b", "-bogus"] if name == "mksquashfs" else ["-bogus", "a"]
    for words in ([], ["--help"], wrong):
        mine, original = ours(name, *words), theirs(name, *words)
        assert mine.returncode == original.returncode == 1
        assert mine.stdout and original.stdout and mine.stderr

    assert mine.stdout.splitlines()[0] == original.stdout.splitlines()[0]
    assert b"SYNTAX" not in mine.stdout + mine.stderr


@pytest.mark.parametrize("name", TOOLS + NG)
def test_the_version_line_is_the_originals(name):
    mine, original = both(name, "--version")
    assert mine.splitlines()[0] == original.splitlines()[0]
    assert "sqfsd" in mine.splitlines()[1]
    assert ours(name, "-version" if name in TOOLS else "-V", status=0).stderr == b""


def test_unsquashfs_goes_on_after_its_version():
    ours("mksquashfs", ".", "../image", "-noappend", status=0)
    assert ours("unsquashfs", "-v", "-l", "../image", status=0).stdout.endswith(b"\nsquashfs-root\n")


@pytest.mark.parametrize("name", TOOLS)
def test_each_section_has_the_originals_flags(name):
    mine, original = map(section_names, both(name, "-help-section", "list"))
    assert mine == original

    for section in original:
        mine, original = map(flags_in, both(name, "-cols", 1000, "-help-section", section))
        assert original - mine == set(), section


@pytest.mark.parametrize("name", TOOLS + NG)
def test_every_flag_of_the_originals_help_is_known(name):
    if name in TOOLS:
        words = flags_in(theirs(name, "-cols", 1000, "-help-all").stdout.decode())
        flags = {re.sub(brackets, "", word) for word in words for brackets in (r"\[.*", r"[][]")}
    else:
        lines = re.findall(r"^  (--[-\w]+)(?:, (-\w))?", theirs(name, "--help").stdout.decode(), re.M)
        flags = {flag for line in lines for flag in line if flag}

    def is_refused(flag):
        return f"{flag} is not supported".encode() in ours(name, flag).stderr

    assert len(flags) > 10 and is_refused("--bogus")
    assert sorted(filter(is_refused, flags)) == []


@pytest.mark.parametrize("codec", ["gzip", "lzo", "lz4", "xz", "zstd"])
def test_a_compressors_flags(codec):
    for words in (["-help-comp", codec], ["a", "b", "-Xhelp", "-comp", codec]):
        mine, original = map(flags_in, both("mksquashfs", *words))
        assert original and original <= mine
        assert ("-Xbcj" in mine) == (codec == "xz")


@pytest.mark.parametrize(
    "command, heading",
    [
        ("mksquashfs -hs compression", "Compressors available:"),
        ("mksquashfs -ho ^-comp", "Compressors available:"),
        ("sqfstar -help-comp all", "Compressors available and compressor specific options:"),
        ("unsquashfs -help-all", "Decompressors available:"),
        ("tar2sqfs --help", "Available SquashFS block compressors:"),
    ],
)
def test_the_lists_of_compressors(command, heading):
    mine, original = (
        set(re.findall(r"^\t+(?:gzip|lzo|lz4|xz|zstd)(?: \(default\))?$", text.split(heading)[1], re.M))
        for text in both(*command.split())
    )
    assert len(original) >= 5 and mine == original


@pytest.mark.parametrize(
    "script",
    [
        "mksquashfs -help 2>&1 | grep -- -no-progress",
        "mksquashfs -help | grep zstd",
        "{ mksquashfs --help 2>&1 || true; } | grep zstd",
        "{ mksquashfs 2>&1 || true; } | grep Xdict-size",
        r"{ mksquashfs 2>&1 || true; } | grep -A 8 '^-comp' | grep '\sxz'",
        r"unsquashfs -help | grep '^\s*-no-exit'",
    ],
)
def test_probes_that_were_written_for_older_releases(script):
    for folder in ("/usr/bin", COMPAT):
        run("bash", "-o", "pipefail", "-c", script, env={"PATH": f"{folder}:/bin"})


def test_long_options_may_be_abbreviated():
    tar = run("tar", "-c", "-T", "/dev/null").stdout
    ours("tar2sqfs", "--compr=lz4", "--block", "8192", "--exp", "image", input=tar, status=0)

    assert re.search(
        rb"lz4.*Block size 8192.* is exportable", theirs("unsquashfs", "-s", "image").stdout, re.S
    )
    assert b"'--comp' is ambiguous" in ours("tar2sqfs", "--comp", "xz", "other", status=1).stderr


@pytest.mark.parametrize("name", TOOLS)
def test_command_lines_are_logged(monkeypatch, name):
    monkeypatch.setenv("SQFS_CMDLINE", ".")
    both(name, "-version", 'a "b', "")

    mine, original = Path("sqfs_cmdline").read_text().splitlines()
    assert mine == original.replace(str(ORIGINALS), str(COMPAT))


@pytest.mark.parametrize(
    "make", [os.symlink, os.link, lambda *names: (os.rename(*names), os.chmod(names[1], 0o755))]
)
def test_the_log_is_no_other_file(monkeypatch, make):
    monkeypatch.setenv("SQFS_CMDLINE", ".")
    Path("other").write_text("precious")
    make("other", "sqfs_cmdline")

    assert b"SQFS_CMDLINE" in ours("mksquashfs", "-version", status=1).stderr
    assert Path("sqfs_cmdline").read_text() == "precious"
