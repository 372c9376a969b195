# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsd.manifest(5)."""

import os
import stat

import pytest

from support.programs import needs_root, run
from support.snapshots import kernel_snapshot, snapshot
from support.sources import make_tar, make_tree, member

EVERY_TYPE = r"""
/ M 11 750 1 2
dev D 12 755 0 0
dev/console C 13 600 0 5 5 1
dev/disk B 14 660 root root 259 70000
"dev/two words" I 15 644 0 0 f
dev/so\ cket I 16 644 0 0 s
dev/link S 17 777 3 4 ../a target with spaces
dev/again L dev/console
etc/file M 18 4755 70000 daemon
etc/file x user.plain=some text
etc/file x user.hex=0x00ff
etc/file x user.base64=0sAAEC/w==
etc/file x user.escaped=0ta\012b\\c
dev/link x trusted.\
joined=1
"""


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "tree", "etc/file", "usr/lib/")


@pytest.fixture
def manifest(tmp_path):
    def write(text):
        (tmp_path / "manifest").write_text(text)
        return "--manifest", tmp_path / "manifest"

    return write


def test_every_type_of_line(tree, packer, manifest):
    image = packer.tree(tree, *manifest(EVERY_TYPE))
    summary = {name: (stat.filemode(e["mode"]), e["uid"], e["gid"], e["mtime"]) for name, e in image.items()}
    assert {name: row for name, row in summary.items() if row[3] < 100} == {
        ".": ("drwxr-x---", 1, 2, 11),
        "dev": ("drwxr-xr-x", 0, 0, 12),
        "dev/console": ("crw-------", 0, 5, 13),
        "dev/again": ("crw-------", 0, 5, 13),
        "dev/disk": ("brw-rw----", 0, 0, 14),
        "dev/two words": ("prw-r--r--", 0, 0, 15),
        "dev/so cket": ("srw-r--r--", 0, 0, 16),
        "dev/link": ("lrwxrwxrwx", 3, 4, 17),
        "etc/file": ("-rwsr-xr-x", 70000, 1, 18),
    }
    assert image["dev/again"] == image["dev/console"]
    assert image["dev/disk"]["device"] == (259, 70000)
    assert image["dev/link"]["target"] == "../a target with spaces"
    assert image["dev/link"]["xattrs"] == {"trusted.joined": b"1"}
    assert image["etc/file"]["xattrs"] == {
        "user.plain": b"some text",
        "user.hex": b"\0\xff",
        "user.base64": b"\0\1\2\xff",
        "user.escaped": b"a\nb\\c",
    }


def test_mksquashfs_reads_the_same_lines_alike(tmp_path, tree, packer, manifest):
    """Debian 12's is from before xattr lines, and cannot change the root."""
    flags = manifest(EVERY_TYPE[EVERY_TYPE.index("dev D") : EVERY_TYPE.index("etc/file x")])
    run("mksquashfs", tree, tmp_path / "theirs", "-quiet", "-pf", flags[1])
    assert packer.tree(tree, *flags) == kernel_snapshot(tmp_path / "theirs")


@needs_root
def test_the_pseudo_file_of_unsquashfs_rebuilds_the_tree(tmp_path, tree, packer):
    (tree / 'binary "data"').write_bytes(bytes(range(256)) * 1000)
    (tree / "empty").touch()
    os.link(tree / "etc/file", tree / "link")
    packer.pack(tree)
    run("unsquashfs", "-pf", tmp_path / "pseudo", packer.image)

    rebuilt, expected = (
        packer.tree(make_tar(member("link", b"replaced")), "--manifest", tmp_path / "pseudo"),
        snapshot(tree),
    )
    assert {**rebuilt, ".": None} == {**expected, ".": None}

    os.truncate(tmp_path / "pseudo", 100_000)
    packer.refuses(
        make_tar(), "--manifest", tmp_path / "pseudo", saying="past the end of the manifest's data"
    )


def test_missing_parents_are_made_and_symlinks_followed(tree, packer, manifest):
    os.symlink("/usr/lib", tree / "lib")
    image = packer.tree(tree, *manifest("lib/a/b/fifo m 600 1 1\nlib/a/b/fifo i 644 0 0 f\nlib d 700 0 0\n"))
    assert image["usr/lib/a"] == {"mode": stat.S_IFDIR | 0o755, "uid": 0, "gid": 0, "mtime": 0, "xattrs": {}}
    assert image["usr/lib/a/b/fifo"]["mode"] == stat.S_IFIFO | 0o600
    assert (image["lib"]["target"], image["usr/lib"]["mode"]) == ("/usr/lib", stat.S_IFDIR | 0o700)


def test_a_definition_replaces_a_file_but_keeps_a_directory_s_entries(tree, packer, manifest):
    image = packer.tree(tree, *manifest("etc d 700 0 0  # a comment\netc/file c 600 0 0 1 3\n"))
    assert image["etc"]["mtime"] == snapshot(tree)["etc"]["mtime"]
    assert image["etc/file"]["device"] == (1, 3)


@pytest.mark.parametrize(
    "time", ["86400", "@86400", "1970-01-02", '"1970-01-02 00:00"', "1970-01-02T00:00:00Z"]
)
def test_dates_are_in_utc(tree, packer, manifest, time):
    image = packer.tree(tree, *manifest(f"etc M {time} 755 0 0"), env={**os.environ, "TZ": "EST5"})
    assert image["etc"]["mtime"] == 86400


@pytest.mark.parametrize(
    "line, saying",
    [
        ("nothing m 644 0 0", "/nothing does not exist"),
        ("no/thing x user.a=1", "/no does not exist"),
        ("a L nothing", "/nothing does not exist"),
        ("a L etc", "is a directory"),
        ("etc s 777 0 0 elsewhere", "a directory is there"),
        ("etc/file/a d 755 0 0", "/etc/file is not a directory"),
        ("a f 644 0 0 echo hello", "runs a command"),
        ("a F 0 644 0 0 echo hello", "runs a command"),
        ("two words d 755 0 0", "needs quotes"),
        ('"open d 755 0 0', "closing quote"),
        ("a", "the type is missing"),
        ("a d 789 0 0", "not an octal number"),
        ("a d 17777 0 0", "not an octal number"),
        ("a d 755 0", "the group is missing"),
        ("a d 755 -1 0", "the user '-1'"),
        ("a d 755 0 4294967296", "the group '4294967296'"),
        ("a d 755 no-such-user 0", "the user 'no-such-user'"),
        ('a l b "c"', "'c' is too much"),
        ("a d 755 0 0 5 1", "'5 1' is too much"),
        ("a D yesterday 755 0 0", "the time 'yesterday'"),
        ("a D 2023-02-30 755 0 0", "the time"),
        ("a c 600 0 0 5", "the minor number is missing"),
        ("a c 600 0 0 4096 0", "past the limit"),
        ("a s 777 0 0", "the target is missing"),
        ("a i 644 0 0 p", "neither f"),
        ("a\\000b d 755 0 0", "NUL"),
        ("n" * 257 + " d 755 0 0", "limit is 256"),
        ("etc x user.a", "'=' must follow"),
        ("etc x user.a = 1", "with no space"),
        ("etc x system.a=1", "is not in user."),
        ("etc x user.a=0x123", "not valid hexadecimal"),
        ("etc x user.a=0s*", "not valid base64"),
        ("a d 755 0 0 \\", "ends in a backslash"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_with_its_line(tree, packer, manifest, line, saying):
    assert "manifest:3: " in packer.refuses(tree, *manifest(f"# comment\n\n{line}\n"), saying=saying)
