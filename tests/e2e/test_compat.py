# SPDX-License-Identifier: LGPL-2.1-or-later
"""The front ends, against the programs that they stand in for and under programs that call those."""

import os
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.originals import COMPAT, TIME, make_sample_tree
from support.programs import needs_root, run
from support.snapshots import snapshot, unsquashfs_snapshot

pytestmark = needs_root


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_sample_tree(Path("tree"))
    Path("excludes").write_text("# a comment\netc/*.conf\n... x*\nno/such/file\n")
    Path("priorities").write_text("var 10\nvar/log/x\\ y -5\n./tree/top 20\n")
    Path("pseudo").write_text(
        "dev D 5 755 0 0\ndev/null C 6 666 0 0 1 3\ntop m 600 7 8\nsh S 7 777 0 0 bin\n"
    )


def ours(name, *arguments, **options):
    return run(COMPAT / name, *arguments, **options)


def theirs(name, *arguments, **options):
    return run(f"/usr/bin/{name}", *arguments, **options)


def settings(image, *flags):
    """The superblock, without what is measured. The level is ours to choose, and so to record."""
    lines = theirs("unsquashfs", "-s", *flags, image).stdout.decode().splitlines()[3:]
    return [
        line for line in lines if not re.match(r"Number of fragments|\t.*(level|window|Strat|algo)", line)
    ]


def pack_both(words, name="mksquashfs", **options):
    """IMAGE in the words stands for the output."""
    for side in (ours, theirs):
        side(name, *shlex.split(words.replace("IMAGE", f"{side.__name__}.sqfs")), **options)


def assert_same_trees(ignore=()):
    assert unsquashfs_snapshot("ours.sqfs", ignore) == unsquashfs_snapshot("theirs.sqfs", ignore)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-comp xz -no-fragments -no-progress -wildcards -ef excludes -all-root -no-xattrs",
        "-comp xz -no-fragments -xattrs",
        "-comp xz -Xbcj x86 -b 1M -Xdict-size 1M -no-progress -quiet",
        "-processors 2 -b 128K -nopad -comp zstd -Xcompression-level 22",
        "-comp lz4 -Xhc",
        "-comp xz -Xbcj arm,armthumb",
        "-comp xz -info -sort priorities -wildcards -ef excludes -ef excludes",
        "-no-xattrs -no-exports -no-recovery -always-use-fragments -comp lzo -e $PWD/tree/var",
        "-all-root -comp gzip -mem 64M -processors 1",
        "-comp xz -root-owned -Xdict-size 100% -b 16384 -mkfs-time 0",
        "-all-root -comp lzo -noD -exit-on-error -mkfs-time 9 -all-time 8 -e etc/deep var/[z] ./tree/link",
        "-comp gzip -Xwindow-size 10 -Xcompression-level 3 -noI -noF -noX -no-duplicates",
        "-comp lzo -Xalgorithm lzo1x_1 -noId",
        "-always-use-fragments -no-tailends -no-exports -exports -force-uid 5 -all-root -force-gid 6",
        "-no-tailends -tailends -exports -no-exports -force-gid 6 -all-root -force-uid 5",
        "-force-uid daemon -root-gid 4 -root-mode 700 -root-time 77",
        "-force-gid 9 -pf pseudo -p 'etc/new D 1 700 3 3' -p 'var D 1 700 3 3'",
        "-wildcards -e 'etc/!(deep)' '**/tool' 'var/\\[z]'",
    ],
)
def test_mksquashfs_makes_what_the_original_makes(flags):
    pack_both("tree IMAGE -noappend " + flags.replace("$PWD", os.getcwd()))
    assert_same_trees()
    assert settings("ours.sqfs") == settings("theirs.sqfs")
    assert (os.path.getsize("ours.sqfs") % 4096 != 0) == ("-nopad" in flags)


def test_openwrts_flags():
    common = [
        "-nopad",
        "-noappend",
        "-root-owned",
        "-comp",
        "xz",
        "-Xbcj",
        "arm",
        "-b",
        "256k",
        "-no-xattrs",
    ]
    common += ["-p", "/dev d 755 0 0", "-p", "/dev/console c 600 0 0 5 1"]
    tuning = "-Xpreset 9 -Xe -Xlc 0 -Xlp 2 -Xpb 2 -block-readers 4 -small-readers 4".split()
    ours("mksquashfs", "tree", "ours.sqfs", *tuning, *common)
    theirs("mksquashfs", "tree", "theirs.sqfs", *common)
    assert_same_trees(ignore=["mtime"])

    stream = b"\xfd7zXZ" + Path("ours.sqfs").read_bytes().split(b"\xfd7zXZ")[1]
    first_chunk = stream[12 + (stream[12] + 1) * 4 :]
    assert first_chunk[5] == (2 * 5 + 2) * 9 + 0


@pytest.fixture
def sample(debian_root):
    """About 5 MB of programs, text, translations and compressed files."""
    names = "etc usr/lib/apt usr/share/bash-completion usr/share/locale/da usr/share/man/man5 usr/bin/tar"
    return [debian_root.directory / name for name in names.split()]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "flags",
    [
        "-comp gzip",
        "-comp gzip -Xcompression-level 9",
        "-comp lz4",
        "-comp lz4 -Xhc",
        "-comp lzo -noD",
        "-comp zstd",
        "-comp xz",
        "-comp xz -no-fragments",
        "-comp xz -Xdict-size 100% -b 16384",
        "-comp xz -Xbcj x86 -b 1M -Xdict-size 1M",
    ],
)
@pytest.mark.slow
def test_the_image_is_no_larger_than_the_originals(sample, flags):
    pack_both(f"{shlex.join(map(str, sample))} IMAGE -nopad -no-xattrs {flags}")
    chance = 1.0005 if "-b 1M" in flags else 1  # few blocks, on which the two encoders are level
    assert os.path.getsize("ours.sqfs") <= chance * os.path.getsize("theirs.sqfs")


@pytest.mark.unsanitized
@pytest.mark.parametrize("codec", ["gzip", "lz4", "lzo", "xz", "zstd"])
@pytest.mark.parametrize(
    "part", ["usr/share/polkit-1", "lib/terminfo", "usr/share/man/man5", "usr/share/bash-completion"]
)
def test_one_kind_of_data_is_about_as_small(debian_root, part, codec):
    pack_both(f"{shlex.quote(str(debian_root.directory / part))} IMAGE -nopad -no-xattrs -comp {codec}")
    allowed = 1.01 if codec == "zstd" else 1  # see SIZE in sqfsd-compat(7)
    assert os.path.getsize("ours.sqfs") <= allowed * os.path.getsize("theirs.sqfs")


@pytest.mark.unsanitized
@pytest.mark.parametrize("codec", ["gzip", "lzo", "xz", "zstd"])
@pytest.mark.parametrize("kind", ["numbers", "genome", "numbered lines"])
@pytest.mark.slow
def test_monotonous_data_is_no_larger_either(kind, codec):
    texts = {
        "numbers": (f"{i}\n" for i in range(60000)),
        "genome": random.Random(1).choices("ACGT", k=300000),
        "numbered lines": (f"<U{i:04X}> the quick brown fox jumps over it\n" for i in range(9000)),
    }
    Path("monotonous").mkdir()
    Path("monotonous/file").write_text("".join(texts[kind]))

    pack_both(f"monotonous IMAGE -nopad -comp {codec}")
    chance_in_tables = 16
    assert os.path.getsize("ours.sqfs") <= os.path.getsize("theirs.sqfs") + chance_in_tables


def test_raw_tables_are_no_larger_than_the_originals():
    for i in range(600):
        Path(f"nested/{i:03}").mkdir(parents=True)
        for name in ["a", "b/inner", "c", "d/inner", "e"]:
            Path(f"nested/{i:03}/{name}").parent.mkdir(exist_ok=True)
            Path(f"nested/{i:03}/{name}").touch()

    pack_both("nested IMAGE -nopad -no-xattrs -noI -noId -noD -noF -noX")
    assert os.path.getsize("ours.sqfs") <= os.path.getsize("theirs.sqfs")


@pytest.mark.parametrize("workers", [0, 2])
def test_blocks_are_filled_as_the_original_fills_them(workers):
    generator = random.Random(2)
    Path("mixed").mkdir()
    for i in range(40):
        Path(f"mixed/{i:02}").write_bytes(
            [b"\x7fELF", b"text"][i % 2] + generator.randbytes(400).hex().encode()
        )

    ours("mksquashfs", "mixed", "ours.sqfs", "-b", "4K", "-noF", "-processors", workers)
    files = b"".join(path.read_bytes() for path in sorted(Path("mixed").iterdir()))
    assert files in Path("ours.sqfs").read_bytes()


def test_pseudo_files_from_commands(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(TIME))
    Path("commands").write_text(
        '# no f 644 0 0 false\nnew D 5 755 0 0\n"new/a f" F 6 640 1 2 seq 100000\n'
        "new/empty F 7 600 0 0 true\nnew/link L new/empty\nnew/z F 8 644 0 0 printf '%s\\0' \"a  b\" # c\n"
    )
    pack_both("tree IMAGE -pf commands -p 'etc/host f 444 root root cat tree/top > /dev/stdout'")
    assert_same_trees()
    assert theirs("unsquashfs", "-cat", "ours.sqfs", "new/z").stdout == b"a  b\0"


def test_a_pseudo_file_with_data(image):
    theirs("unsquashfs", "-pf", "whole", image)
    ours("mksquashfs", "tree/empty", "ours.sqfs", "-pf", "whole")
    assert theirs("unsquashfs", "-cat", "ours.sqfs", "top").stdout == Path("tree/top").read_bytes()


def test_no_compression():
    ours("mksquashfs", "tree", "ours.sqfs", "-no-compression")
    theirs("mksquashfs", "tree", "theirs.sqfs", "-noI", "-noId", "-noD", "-noF", "-noX")
    assert settings("ours.sqfs") == settings("theirs.sqfs")
    assert b"secret" in Path("ours.sqfs").read_bytes()
    assert_same_trees()


def test_times(monkeypatch):
    ours("mksquashfs", "tree", "a.sqfs", "-mkfs-time", "9", "-all-time", "8")
    assert theirs("unsquashfs", "-mkfs-time", "a.sqfs").stdout == b"9\n"

    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(TIME + 500))
    pack_both("tree IMAGE -noappend")
    assert_same_trees()
    assert theirs("unsquashfs", "-mkfs-time", "ours.sqfs").stdout == b"%d\n" % (TIME + 500)


@pytest.mark.parametrize(
    "sources",
    [
        "/dev/null IMAGE",
        "tree/top IMAGE",
        "tree/ IMAGE -keep-as-directory -e etc",
        "tree/etc tree/link tree/var/log tree/top tree/bin IMAGE -e deep ./tree/bin/tool",
        "tree/etc tree/bin IMAGE -wildcards -e 'etc/*'",
        "tree/top tree/empty/top IMAGE",
    ],
)
def test_several_sources(sources):
    Path("tree/empty/top").touch()
    pack_both(sources.replace("IMAGE", "IMAGE -root-time 1"))
    assert_same_trees()


@pytest.mark.parametrize("priorities", ["priorities", "/dev/null"])
def test_a_sort_file_orders_the_data_as_for_the_original(priorities):
    def order(image):
        data = Path(image).read_bytes()
        files = [path for path in Path("tree").rglob("*") if path.is_file() and not path.is_symlink()]
        return sorted(files, key=lambda path: data.index(path.read_bytes()))

    os.unlink("tree/bin/again")  # the original places a file by its last name
    pack_both(f"tree IMAGE -noD -noF -no-fragments -sort {priorities}")
    assert order("ours.sqfs") == order("theirs.sqfs")


def test_an_offset_leaves_room_for_a_runtime():
    ours("mksquashfs", "tree", "plain.sqfs", "-comp", "zstd")
    Path("a.sqfs").write_text("old")
    ours("mksquashfs", "tree", "a.sqfs", "-offset", "1001", "-comp", "zstd", "-noappend")
    assert Path("a.sqfs").read_bytes() == bytes(1001) + Path("plain.sqfs").read_bytes()

    before = snapshot(".", ignore=["mtime"])
    ours("mksquashfs", "tree", "a.sqfs", "-offset", "8", "-noappend", "-p", "nonsense", status=1)
    assert snapshot(".", ignore=["mtime"]) == before


@pytest.mark.parametrize(
    "words, message",
    [
        ("mksquashfs tree old", "cannot append to old"),
        ("mksquashfs tree new -action a@b", "there is no action 'a'"),
        ("mksquashfs tree new -comp zstd -Xbcj x86", "xz"),
        ("mksquashfs tree new -Xhc", "-Xhc needs -comp lz4"),
        ("mksquashfs tree new -comp brotli", '"brotli" is not supported'),
        ("mksquashfs tree new -root-mode u+q", "is not a mode"),
        ("mksquashfs tree new -force-uid no-such-user", "is no user"),
        ("mksquashfs tree new -force-uid no-such-user -all-root", "is no user"),
        ("mksquashfs tree new -force-gid no-such-group -all-root", "is no group"),
        ("mksquashfs tree new -sort excludes", "excludes:2: a line is a path and a priority"),
        ("mksquashfs tree new -b", "-b needs a value"),
        ("mksquashfs missing new", "cannot find the source missing"),
        ("mksquashfs tree", "give at least one source"),
        ("sqfstar old", "give -force"),
        ("unsquashfs -s old", "old"),
    ],
)
def test_refusals(words, message):
    Path("old").write_text("precious")
    assert message in ours(*words.split(), status=1).stderr.decode()
    assert Path("old").read_text() == "precious" and not os.path.exists("new")


def tar_of_tree():
    return run("tar", "--xattrs", "--xattrs-include=*", "-C", "tree", "-c", ".").stdout


@pytest.mark.parametrize(
    "name, words",
    [
        ("sqfstar", "-root-mode 755 -all-time 3 IMAGE"),
        (
            "sqfstar",
            "-root-uid 0 -all-time 3 -comp zstd -exports -no-tailends -all-root IMAGE 'etc/*' '... tty'",
        ),
        ("tar2sqfs", "--quiet --no-skip --force --exportable --compressor xz --block-size 1048576 IMAGE"),
        ("tar2sqfs", "IMAGE -qxkT -cgzip -X level=3,window=12"),
        ("tar2sqfs", "--comp-extra=x86,dictsize=64K,extreme,lc=2 IMAGE"),
    ],
)
def test_packing_a_tar(name, words):
    pack_both(words, name, input=tar_of_tree())
    assert_same_trees()
    compared = ("Compression", "Block size", "Filesystem is", "\tFilters", "\tDictionary")
    assert [line for line in settings("ours.sqfs") if line.startswith(compared)] == [
        line for line in settings("theirs.sqfs") if line.startswith(compared)
    ]


@pytest.fixture
def image():
    theirs("mksquashfs", "tree", "a.sqfs")
    return "a.sqfs"


def test_an_image_named_by_another_process(image):
    with open(image) as file:
        ours("unsquashfs", "-dest", "out", f"/proc/{os.getpid()}/fd/{file.fileno()}")
    assert snapshot("out") == snapshot("tree")


def test_status_2_when_something_is_not_restored(image):
    unprivileged = ["setpriv", "--bounding-set=-mknod", COMPAT / "unsquashfs"]
    assert b"var/tty" in run(*unprivileged, "-d", "a", image, status=2).stderr
    run(*unprivileged, "-no-exit-code", "-d", "b", image)
    run(*unprivileged, "-strict-errors", "-d", "c", image, status=1)


@pytest.fixture
def first_in_path(monkeypatch, tmp_path):
    """Gives a function that tells whether a front end has run."""
    (tmp_path / "path").mkdir()
    for name in ("mksquashfs", "unsquashfs", "tar2sqfs"):
        witness = tmp_path / "path" / name
        witness.write_text(f'#!/bin/sh\ntouch {tmp_path}/started\nexec {COMPAT / name} "$@"\n')
        witness.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/path:{os.environ['PATH']}")
    return (tmp_path / "started").exists


@pytest.mark.unsanitized
def test_mmdebstrap(first_in_path):
    """From a repository of one small package, so that it needs no network."""
    Path("tree/DEBIAN").mkdir()
    control = "Package: one\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
    Path("tree/DEBIAN/control").write_text(control)
    run("dpkg-deb", "--build", "tree", "one.deb")
    Path("Packages").write_text(
        f"{control}Filename: ./one.deb\nSize: {os.path.getsize('one.deb')}\n"
        f"SHA256: {snapshot('.')['one.deb']['sha256']}\n"
    )

    run(
        *[
            "mmdebstrap",
            "--mode=chrootless",
            "--variant=extract",
            "--include=one",
            "--skip=check/chrootless",
        ],
        *[
            '--aptopt=APT::Sandbox::User "root"',
            "",
            "root.squashfs",
            f"deb [trusted=yes] copy://{os.getcwd()} ./",
        ],
    )
    assert first_in_path()
    assert unsquashfs_snapshot("root.squashfs")["bin/tool"] == snapshot("tree")["bin/tool"]


@pytest.mark.unsanitized
def test_rauc(first_in_path):
    if not shutil.which("rauc"):
        pytest.skip("rauc is not installed")
    run(*"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert".split())
    Path("bundle").mkdir()
    Path("bundle/root.img").write_bytes(random.Random(1).randbytes(50000))
    Path("bundle/manifest.raucm").write_text(
        "[update]\ncompatible=board\n[bundle]\nformat=verity\n[image.rootfs]\nfilename=root.img\n"
    )

    run("rauc", "bundle", "--cert=cert", "--key=key", "bundle", "update.raucb")
    assert first_in_path()
    os.remove("started")
    run("rauc", "extract", "--keyring=cert", "update.raucb", "out")
    assert first_in_path()
    run("cmp", "bundle/root.img", "out/root.img")
