# SPDX-License-Identifier: LGPL-2.1-or-later
"""rdsquashfs, sqfs2tar and sqfsdiff, beside the originals."""

import os
import pty
import re

import pytest

from support.ng import compare, inside, needs_ng, ours_alone
from support.originals import COMPAT
from support.programs import run

pytestmark = needs_ng


@pytest.fixture
def image(sides):
    """The file "image", with holes, a socket, and binary xattrs."""
    sides.prepare(
        """truncate -s 300K tree/holes; echo end >> tree/holes; truncate -s 1M tree/holes
        head -c 1024 /dev/zero > tree/1k
        mkdir -p tree/only/links; ln -s x tree/only/links/y; chmod 2750 tree/only; echo > 'tree/a "b" c'
        setfattr -n user.bytes -v 0x00ff01 tree/etc/a.conf; setfattr -n user.utf -v 'é x' tree/etc/a.conf
        mksquashfs tree image -quiet -no-progress -all-time 1000 -p 'var/socket i 644 0 0 s' \
            -p 'var/disk b 600 0 6 259 70000'
        rm -r tree"""
    )
    return sides


def test_rdsquashfs_prints_what_the_original_does(image):
    script = """
        for path in / etc /etc/deep/ ./var top link fifo 1k holes bin/tool var/tty var/disk \
            var/socket etc/a.conf empty; do
            for operation in --list --stat --xattr; do
                echo "$operation $path"; rdsquashfs $operation $path image
            done
        done
        for flags in -D -S -F -L -E "-L -E" \
            "--no-dev --no-sock --no-fifo --no-slink --no-empty-dir" "-p some/where"; do
            rdsquashfs $flags --describe image
        done
        rdsquashfs -DL -l var image; rdsquashfs -FL -l / image
        rdsquashfs -l / --cat holes image | md5sum; rdsquashfs -c /top image"""
    compare(image, script, stdout=True)


def test_rdsquashfs_hides_only_empty_directories(image):
    """The original hides them all."""
    names = [line.split()[-1] for line in ours_alone(image, "rdsquashfs -LE -l / image").stdout.splitlines()]
    assert "etc" in names and "empty" not in names and "only" not in names


def test_rdsquashfs_shows_a_directorys_index(sides):
    sides.prepare(
        "mkdir many; touch many/a-rather-long-name-{1..700}; mksquashfs many image -quiet; rm -r many"
    )
    assert "header offset" in compare(sides, "rdsquashfs -s / image", stdout=True)[0].stdout


def test_rdsquashfs_fails_where_the_original_does(image):
    script = """
        for words in "" "-l missing" "-c etc" "-c link" "-l link/x" "-l etc/../etc" \
            "-u missing -p out" -Y; do
            rdsquashfs $words image && echo 0 || echo $?
        done
        rdsquashfs -l / || echo $?; rdsquashfs -l / /dev/null || echo $?"""
    assert compare(image, script, stdout=True)[0].stdout == "1\n" * 10


@pytest.mark.parametrize(
    "script",
    [
        "rdsquashfs -u / -p out/deeper image",
        "umask 027; mkdir out; cd out; rdsquashfs -q --unpack-path / ../image",
        "umask 077; rdsquashfs -u / -p out --chmod image",
        "rdsquashfs -u / -p out --chown --set-times image",
        "rdsquashfs -u / -p out -COTX image",
        "rdsquashfs -u / -p out -DSFLE --set-xattr image",
        "mkdir -p out/etc/deep; chmod 700 out/etc; touch out/etc/old; rdsquashfs -u / -p out image",
    ],
)
def test_rdsquashfs_unpacks(image, script):
    compare(image, script)


def test_rdsquashfs_keeps_holes_unless_told_not_to(image):
    script = "rdsquashfs -qu / -p a image; rdsquashfs -qZu / -p b image; stat -c %b a/holes b/holes"
    sparse, full = map(int, compare(image, script)[0].stdout.split())
    assert sparse < 1024 and full >= 2048


def test_rdsquashfs_replaces_nothing(image):
    image.prepare("mkdir -p out/etc/deep; echo precious > out/etc/deep/c.conf")
    for side in image.run("rdsquashfs -qu / -p out image || { cat out/etc/deep/c.conf; exit 1; }"):
        assert (side.status, side.stdout) == (1, "precious\n") and "File exists" in side.stderr


def test_rdsquashfs_unpacks_a_part(image):
    """The original fails on every path but "/"."""
    ours = ours_alone(image, "rdsquashfs -u etc -p a -C image; rdsquashfs -u /bin/tool -p b -C image")
    assert sorted(ours.entries) == ". a a/.b.conf a/a.conf a/deep a/deep/c.conf b b/tool image".split()
    assert ours.entries["b/tool"]["mode"] == 0o104755


def test_a_description_packs_again(image):
    script = """rdsquashfs -qu / -p out image; rdsquashfs -d -p out image > list
        gensquashfs -qc gzip -F list a.sqfs"""
    compare(image, script)


def test_names_are_escaped_on_a_terminal(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/a\x1b[2J").touch()
    run("gensquashfs", "-q", "-D", tmp_path / "tree", tmp_path / "image")
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, open(terminal, "wb"):
        run("sh", "-c", f"{COMPAT}/rdsquashfs -l / {tmp_path}/image > {os.ttyname(terminal)}")
        assert screen.read(1000).endswith(b" a\\x1b[2J\r\n")


def test_a_description_refuses_a_line_break(sides):
    sides.prepare("touch $'tree/a 0 0 0\\nfile b'; mksquashfs tree image -quiet")
    assert "line break" in ours_alone(sides, "rdsquashfs -d image", status=1).stderr


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--no-hard-links",
        "--no-xattr -r .",
        "--root-becomes /x//y/",
        "-d etc/deep -k -r x",
        "--subdir top --keep-as-dir",
        "-d / -r ./",
    ],
)
def test_sqfs2tar(image, flags):
    compare(image, f"sqfs2tar {flags} image > a.tar")


def test_sqfs2tar_keeps_holes(image):
    """The original writes the zeros, and refuses that root."""
    script = """sqfs2tar -r / image > tar; test $(stat -c %s tar) -lt 1000000
        tar -xOf tar holes | cmp - <(rdsquashfs -c holes image)
        /usr/bin/tar2sqfs -qc gzip again < tar; rdsquashfs -c holes again | cmp - <(tar -xOf tar holes)"""
    ours_alone(image, script)


def test_sqfs2tar_compresses(image):
    compare(image, "for z in gzip xz zstd; do sqfs2tar -c $z -kd etc image | $z -d > $z.tar; done")


def test_sqfs2tar_fails_where_the_original_does(image):
    script = """
        for words in --no-skip "-r ../x" "-d missing" "-d link/x" "-c lzma" extra; do
            sqfs2tar $words image > /dev/null && echo 0 || echo $?
        done"""
    assert compare(image, script, stdout=True)[0].stdout == "1\n" * 6


@pytest.mark.parametrize(
    "flags, names",
    [
        ("-d etc", ".b.conf a.conf deep deep/c.conf"),
        ("-d /etc/deep/ -r y", "y y/c.conf"),
        ("-d etc/deep -d empty", "empty etc etc/deep etc/deep/c.conf"),
    ],
)
def test_sqfs2tar_of_a_subdirectory(image, flags, names):
    """The original fails on each of these."""
    assert sorted(inside(ours_alone(image, f"sqfs2tar {flags} image > a.tar"), "a.tar")) == names.split()


@pytest.fixture
def pair(sides):
    sides.prepare(
        """pack() { mksquashfs tree "$@" -quiet -no-progress; }
        pack old -mkfs-time 5; pack same -mkfs-time 9 -comp zstd -b 8K -no-exports -noI
        cd tree; rm -r etc/deep fifo link var/tty; mkdir -p fifo new/below; echo x > new/below/file
        ln -s top link
        mknod -m 600 var/tty c 5 2; chmod 700 bin; chown 3 empty; echo more >> etc/a.conf; touch etc/.b.conf
        printf '!' | dd of='var/[z]' conv=notrunc status=none; setfattr -n user.a -v b 'var/log/x y'
        cd ..; pack new; rm -r tree"""
    )
    return sides


def test_sqfsdiff(pair):
    script = """
        for flags in \
            "" --no-contents --no-owner --no-permissions --timestamps --inode-num --super -COPTIS; do
            for images in "-a old -b new" "--old new --new old" "-a old -b same" "-a same -b old" \
                "-a old -b old"; do
                echo "$flags $images"; sqfsdiff $flags $images && echo 0 || echo $?
            done
        done"""
    assert {"0", "1"} < set(compare(pair, script, stdout=True)[0].stdout.splitlines())


def test_sqfsdiff_extracts(pair):
    ours, _ = compare(pair, "sqfsdiff -a old -b new --extract out/here", status=1, stdout=True)
    assert "out/here/new/etc/a.conf" in ours.entries


def test_sqfsdiff_ends_with_2_on_trouble(pair):
    script = """
        for words in "" "-a old" "-b old" "-a old -b missing" "-a old -b ." "-a old -b old extra" -Z; do
            sqfsdiff $words && echo 0 || echo $?
        done"""
    assert compare(pair, script, stdout=True)[0].stdout == "2\n" * 7


@pytest.mark.parametrize("program", ["gensquashfs", "tar2sqfs", "sqfs2tar", "rdsquashfs", "sqfsdiff"])
def test_every_flag_of_the_original_is_taken(program):
    theirs, ours = (
        set(re.findall(r"^  (--[\w-]+(?:, -\w)?)", run(path, "--help").stdout.decode(), re.M))
        for path in (program, COMPAT / program)
    )
    assert ours == theirs != set()
    assert (
        run(COMPAT / program, "-V")
        .stdout.split(b"\n")[0]
        .startswith(f"{program} (squashfs-tools-ng) ".encode())
    )
