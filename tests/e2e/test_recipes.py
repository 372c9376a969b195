# SPDX-License-Identifier: LGPL-2.1-or-later
"""Recipes: their syntax, and how a build differs from a pack."""

import os
import re
from pathlib import Path

import pytest

from support.programs import ROOT, run, sqfsctl, sqfsctl_error, sqfsctl_json

CLEAN = """\
[Image]
Source=tree
Output=out.sqfs
Compressor=gzip
BlockSize=64K
Exportable=yes
Owner=7:8
Exclude=logs
Exclude="my cache"
"""
SAME_PACK = ["-c", "gzip", "-b", "64K", "--exportable", "--owner", "7:8"]
SAME_PACK += ["--exclude", "logs", "--exclude", "my cache"]


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree").mkdir()
    for name in ("kept", "logs", "my cache"):
        (tmp_path / "tree" / name).write_text(name * 1000)
    return tmp_path / "tree"


def write(text, path="r.conf"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def names(image="out.sqfs"):
    return run("unsquashfs", "-l", "-d", "", image).stdout.decode().split("\n")[1:-1]


VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no last newline": CLEAN.rstrip(),
    "blanks": CLEAN.replace("=", " \t= ").replace("\n", " \n\n\t"),
    "comment lines": "# one\n" + CLEAN.replace("\n", "\n  ;Level=1\n#Level=1 \\\n"),
    "comments after values": CLEAN.replace("\n", "  # why\n"),
    "true": CLEAN.replace("yes", "True"),
    "1": CLEAN.replace("yes", "1"),
    "quotes": re.sub(r"=([^\"\n]+)\n", r"='\1'\n", CLEAN),
    "one list": CLEAN.replace('\nExclude="', ' "'),
    "continued list": CLEAN.replace('\nExclude="', ' \\\n# between\n  "'),
    "emptied list": CLEAN.replace("Exclude=logs", "Exclude=kept\nExclude=\nExclude=logs"),
    "two sections": CLEAN.replace("Owner", "[Image]\nOwner"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_means_the_same_as_the_pack_command(variant):
    sqfsctl("pack", "tree", "packed.sqfs", *SAME_PACK)
    assert sqfsctl("build", write(VARIANTS[variant])).stderr == b""
    run("cmp", "packed.sqfs", "out.sqfs")
    assert names() == ["/kept"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("Compresser=xz", "unknown key Compresser=; the nearest known key is Compressor="),
        ("allroot=yes", "unknown key allroot=; the nearest known key is AllRoot="),
        ("no-dedup=yes", "unknown key no-dedup=; the nearest known key is NoDedup="),
        ("Put=a:b", "unknown key Put="),
        ("[Service]", "unknown section [Service]"),
        ("[Image", "a section starts with a line such as [Image]"),
        ("AllRoot", "'AllRoot' is not of the form Key=value"),
        ("AllRoot=", "AllRoot=: '' is neither yes nor no"),
        ("AllRoot=maybe", "AllRoot=: 'maybe' is neither yes nor no"),
        ("Source=other", "Source= was already set on line 2"),
        ("Level=1,5", "Level=: '1,5' is not a whole number"),
        ("Manifest=missing", "Manifest=: cannot open missing"),
        ('Prefix="a', "Prefix=: the quote is never closed"),
        ('Prefix="a" b', "Prefix=: text follows the closing quote"),
        ('Exclude="a"b', "Exclude=: text follows the closing quote"),
        ("Prefix=a #1", "Prefix=: put a space after '#'"),
        ("Exclude=a #b", "Exclude=: put a space after '#'"),
        ("Prefix=%i", "Prefix=: specifiers and variables are not expanded"),
        ("Prefix=${NAME}", "Prefix=: specifiers and variables are not expanded"),
        ("Prefix=a\u00a0", "Prefix=: the value holds U+00A0"),
        ("Prefix=\u201ca\u201d", "Prefix=: the value holds U+201C"),
        ("Prefix=a\\\nLevel=1", "Prefix=: only a list can go on"),
    ],
)
def test_mistakes_are_named_with_their_line(line, message):
    assert f"r.conf:10: {message}" in sqfsctl_error("build", write(CLEAN + line))
    assert not os.path.exists("out.sqfs")


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
        ("", "the [Image] section has no Source="),
        ("[Image]\nSource=tree\n", "the [Image] section has no Output="),
        ("Source=tree\n", "r.conf:1: Source= must come after the line [Image]"),
        (CLEAN + "Exclude=a \\\nAllRoot=yes\n", "r.conf:11: a key follows a line that ends in a backslash"),
    ],
)
def test_unusable_files(text, message):
    assert message in sqfsctl_error("build", write(text))


def test_quotes_keep_everything():
    sqfsctl("build", write(CLEAN + "Prefix=' $a #%i\\' ; comment"))
    assert names()[0] == "/ $a #%i\\"


def test_paths_start_at_the_recipe_or_at_home(tmp_path, monkeypatch):
    write("kept\n", "recipes/list")
    monkeypatch.setenv("HOME", str(tmp_path))
    sqfsctl("build", write("[Image]\nSource=~/tree\nOutput=x.sqfs\nExcludeFrom=list", "recipes/r"))
    assert names("recipes/x.sqfs") == ["/logs", "/my cache"]


def test_a_name_is_looked_up(tmp_path):
    path = f"{os.environ['XDG_CONFIG_HOME']}/sqfsd/recipes/test-4f1c.conf"
    message = sqfsctl_error("build", "test-4f1c")
    assert path in message and "/etc/sqfsd/recipes/test-4f1c.conf" in message

    write(f"[Image]\nSource={tmp_path}/tree\nOutput={tmp_path}/out.sqfs\n", path)
    assert sqfsctl_json("build", "test-4f1c")["recipe"] == path
    assert len(names()) == 3


def test_the_command_line_wins():
    Path("tree/also").touch()
    sqfsctl("build", write(CLEAN), "-c", "lz4", "--exclude", "kept")
    assert b"Compression lz4" in run("unsquashfs", "-s", "out.sqfs").stdout
    assert names() == ["/also"]


def test_the_same_result_leaves_the_output_untouched(tree):
    assert sqfsctl_json("build", write(CLEAN))["unchanged"] == 0
    before = os.stat("out.sqfs")

    assert sqfsctl("build", "r.conf").stdout.startswith(b"out.sqfs: unchanged; ")
    after = os.stat("out.sqfs")
    assert (after.st_ino, after.st_ctime_ns) == (before.st_ino, before.st_ctime_ns)

    (tree / "new").touch()
    assert sqfsctl_json("build", "r.conf")["unchanged"] == 0
    assert names() == ["/kept", "/new"]


def test_the_cache_is_on_unless_the_recipe_says_no():
    text = CLEAN.replace("gzip", "xz")
    assert sqfsctl_json("build", write(text))["cache_hits"] == 0
    assert sqfsctl_json("build", write(text))["cache_hits"] > 0
    assert sqfsctl_json("build", write(text + "Cache=no"))["cache_hits"] == 0


def test_an_empty_source_is_refused(tree):
    sqfsctl("build", write(CLEAN))
    for path in tree.iterdir():
        path.unlink()

    assert "empty" in sqfsctl_error("build", "r.conf")
    assert names() == ["/kept"]
    sqfsctl("build", write(CLEAN + "RefuseEmpty=no"))
    assert names() == []


def test_no_build_if_its_change_could_not_be_passed_on():
    assert "OnChange=: cannot reach systemd" in sqfsctl_error("build", write(CLEAN + "OnChange=a"))
    assert "--no-wait" in sqfsctl_error("build", "r.conf", "--no-wait", status=2)
    assert not os.path.exists("out.sqfs")


def test_the_manual_has_every_key_and_no_other():
    keys = (ROOT / "man/sqfsd.recipe.5.scd").read_text().split("\n# KEYS")[1].split("\n# ")[0]
    documented = set(re.findall(r"\*(\w+)=\*", keys))
    for key in documented:
        assert "unknown key" not in sqfsctl_error("build", write(f"[Image]\n{key}=")), key

    options = sqfsctl("pack", "--help").stdout.decode().split("--private")[1]
    expected = {flag.replace("-", "") for flag in re.findall(r" --([a-z-]+)", options)}
    assert expected - {key.lower() for key in documented} == {"force", "nowait", "dryrun", "keepunchanged"}
