# SPDX-License-Identifier: LGPL-2.1-or-later
"""gensquashfs and tar2sqfs, beside the originals."""

import os
import random
import shlex

import pytest

from support.ng import compare, inode_fields, inside, needs_ng, ours_alone
from support.originals import COMPAT
from support.programs import SQFSCTL, run
from support.random_tree import make_tree

pytestmark = needs_ng

GEN = "gensquashfs -q -c gzip"
TAR = "tar2sqfs -q -c gzip"


def write(sides, name, text):
    (sides.folder / name).write_text(text)


@pytest.mark.parametrize(
    "script",
    [
        "gensquashfs -k -D tree -q a.sqfs",  # catalyst
        f"{GEN} --pack-dir tree --keep-xattr --exportable --block-size 8K -j 2 -Q 5 a.sqfs",
        f"{GEN} -D tree -d uid=7,gid=010,mode=0711,mtime=99 a.sqfs",
        f"{GEN} -D tree -d uid=7 -d mode=448 -k --set-uid 3 a.sqfs",
        f"{GEN} -D tree -u 5 --all-root -g 0x10 a.sqfs",
        f"SOURCE_DATE_EPOCH=500 {GEN} -D tree -k a.sqfs; SOURCE_DATE_EPOCH=500 {GEN} -D tree b.sqfs",
        f"SOURCE_DATE_EPOCH=soon {GEN} -D tree a.sqfs; SOURCE_DATE_EPOCH=5 {GEN} -D tree -d mtime=6 b.sqfs",
        f"echo old > a.sqfs; ln -s tree link; {GEN} -f -D link a.sqfs",
        f"""unshare -m sh -ec 'mount -t tmpfs none tree/var/log; touch tree/var/log/new
            echo "glob / * * * -xdev ." > one; echo "glob / * * * -mount ." > two; echo "glob / * * *" > all
            {GEN} -D tree -o a.sqfs; {GEN} -D tree b.sqfs
            for list in one two all; do {GEN} -D tree -F $list $list.sqfs; done'""",
    ],
)
def test_a_directory(sides, script):
    compare(sides, script)


@pytest.mark.parametrize(
    "flags",
    [
        "-c gzip -X level=3,window=12",
        "-c gzip -X huffman,rle,fixed,filtered,default",
        "-c xz -X dictsize=64K,lc=1,lp=1,pb=1,level=1,x86,arm,extreme",
        "-c lzo -X level=3",
        "-c lz4 -X hc",
        "-c zstd -X level=3",
    ],
)
def test_the_compressors_options_are_recorded(sides, flags):
    compare(
        sides,
        f"gensquashfs -q -D tree/etc {flags} a.sqfs; unsquashfs -s a.sqfs | grep -P '^\\t' || :",
        stdout=True,
    )


def test_the_compressors_options_that_the_original_fails_at(sides):
    script = """gensquashfs -q -D tree/etc -c lzo -X algorithm=lzo1x_1_15 a.sqfs; unsquashfs -s a.sqfs
        gensquashfs -q -D tree/etc -X dictsize=50% b.sqfs; unsquashfs -s b.sqfs"""
    settings = ours_alone(sides, script).stdout
    assert "lzo1x_1_15" in settings and "size 65536" in settings


def test_every_list_of_options_counts(sides):
    """To the original, only the last does."""
    script = f"tar -c tree/etc | {TAR} -X level=1,window=10 -X window=9 a.sqfs; unsquashfs -s a.sqfs"
    assert "compression-level 1\n\twindow-size 9\n" in ours_alone(sides, script).stdout


def test_sqfsctl_pads_and_separates_links(sides):
    script = f"""{SQFSCTL} pack --pad-to 100K tree a; {SQFSCTL} unpack -q --no-hard-links a out
        echo $(( $(stat -c %s a) % 102400 )) $(stat -c %h tree/top out/top); cmp out/top out/bin/again"""
    assert ours_alone(sides, script).stdout.endswith("0 2 1\n")


def test_the_layout_flags(sides):
    script = f"""
        for size in 1024 3000 1M; do
            {GEN} -f -D tree -B $size a; echo $(( $(stat -c %s a) % ${{size/1M/1048576}} ))
        done
        seq 2000 > tree/long
        for flag in "" -T; do
            {GEN} -f -D tree -b 4096 $flag a; rdsquashfs -s long a | grep 'Block count'
        done
        rm a tree/long; touch -d @1 tree"""
    assert compare(sides, script, stdout=True)[0].stdout.split("\n")[:4] == ["0", "0", "0", "Block count: 2"]


@pytest.mark.parametrize("program", ["gensquashfs", "tar2sqfs"])
def test_the_compressors_help(program):
    for codec, word in [("gzip", "huffman"), ("xz", "dictsize="), ("lzo", "lzo1x_999"), ("lz4", "hc")]:
        assert word in run(COMPAT / program, "-c", codec, "-X", "help").stdout.decode()


EVERY_KIND = """\
# a comment
dir / 0711 1 2
nod /dev/console 0600 0 0 c 5 1
  nod dev/disk\t660 0 6 B 8 010
dir /dev 0750 3 4
link /early 0 0 0 /second
link /second 0 0 0 sbin/init
file /sbin/init 04755 0 0 ../tree/bin/tool
file /sbin/twin 0600 5 6 link
file /etc/a.conf 0644 0 0
file "/opt/my app/\\"special\\"/a\\\\b\\c" 0600 0 0 var/log/x y
file /nothing 0640 7 7 /dev/null
file /absolute 0644 0 0 /etc/passwd
slink /lib 0644 1 1 usr/my lib\x20
pipe /run/#pipe 0620 0 5 ignored\r
link /run/again 0 0 0 /run/#pipe
sock /run/socket 0666 0 0
"""


@pytest.mark.parametrize(
    "script",
    [
        f"{GEN} -F tree/list a.sqfs",
        f"{GEN} -F list -D tree -d uid=7,mode=0700,mtime=9 -k -x a.sqfs",
        f"cd tree; {GEN} --pack-file list --all-root ../a.sqfs",
    ],
)
def test_a_pack_file(sides, script):
    write(sides, "list", EVERY_KIND)
    write(sides, "tree/list", EVERY_KIND)
    compare(sides, script)


@pytest.mark.parametrize(
    "lines",
    [
        "",
        "glob / * * *",
        "glob /etc 0700 1 * -keeptime -- ./etc",
        "glob /etc * * 2 -nonrecursive etc\ndir /etc 0700 3 3",
        'glob /etc 0755 0 0 -type d etc\nglob /etc 0600 0 0 -type f -name "*.conf" etc',
        "dir /etc/deep 0700 0 0\nglob /etc * * * -type f -path 'etc/*/*' etc",
        "glob / * * * -type d -type c -type p -type l -type s -type b .",
        "glob / * * * -name [et]* .",
        "pipe /var/log/p 0600 0 0\nglob /var * * * -type f -name 'x y' var",
    ],
)
def test_globs(sides, lines):
    write(sides, "list", lines)
    compare(sides, f"{GEN} -F list -D tree -d mtime=7 a.sqfs")


def test_a_glob_reads_from_its_location(sides):
    """The original looks for the content under the path in the image, and so fails its manual's example."""
    write(sides, "list", "glob /usr/etc * * * -keeptime ./etc\nglob /usr/etc * * * -type d ./etc")
    ours = ours_alone(sides, f"{GEN} -F list -D tree a.sqfs")
    assert (
        inside(ours, "a.sqfs")["usr/etc/deep/c.conf"]["sha256"]
        == ours.entries["tree/etc/deep/c.conf"]["sha256"]
    )


@pytest.mark.parametrize(
    "lines, message",
    [
        ("dir a 755 0 0\ndir a 755 0 0", "list:2: /a: the name is taken"),
        ("pipe a 755 0 0\npipe a/b 755 0 0", "list:2: /a is not a directory"),
        ("pipe / 755 0 0", "taken"),
        ("pipe a/../b 755 0 0", "'..'"),
        ('pipe "a 755 0 0', "closing quote"),
        ("pipe a 17777 0 0", "octal mode"),
        ("pipe a 644 * 0", "user id"),
        ("pipe a 644 0", "group id"),
        ("fifo a 644 0 0", "'fifo'"),
        ("nod a 644 0 0 c 1", "minor"),
        ("slink a 644 0 0", "target is missing"),
        ("link a 0 0 0 b", "hard link /a: /b does not exist"),
        ("link a 0 0 0 b\nlink b 0 0 0 a", "more than 40"),
        ("dir d 755 0 0\nlink a 0 0 0 d", "is a directory"),
        ("file a 644 0 0 missing", "missing"),
        ("file a 644 0 0 tree", "not a regular file"),
        ("glob a * * * -depth tree", "-depth"),
        ("glob a * * * tree/top", "tree/top"),
    ],
)
def test_a_wrong_pack_file(tmp_path, lines, message):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/top").touch()
    (tmp_path / "list").write_text(lines)
    run("gensquashfs", "-q", "-F", "list", "theirs", cwd=tmp_path, status=1)
    assert (
        message in run(COMPAT / "gensquashfs", "-F", "list", "ours", cwd=tmp_path, status=1).stderr.decode()
    )
    assert not (tmp_path / "ours").exists()


@pytest.mark.parametrize(
    "words",
    [
        "a",
        "-D . ",
        "-D . a b",
        "-D file a",
        "-D . file",
        "-D . -d size=1 a",
        "-D . -X x86 -c gzip a",
        "-D . -B 512 a",
    ],
)
def test_wrong_usage(tmp_path, words):
    (tmp_path / "file").write_text("precious")
    run(COMPAT / "gensquashfs", *words.split(), cwd=tmp_path, status=1)
    assert os.listdir(tmp_path) == ["file"] and (tmp_path / "file").read_text() == "precious"
    run("gensquashfs", *words.split(), cwd=tmp_path, status=1)


XATTRS = """\
# file: etc/
user.text="a \\"b\\" \\\\ \\101\\0101\\n"
user.twice=first
user.twice=second
# a comment

# file: /etc/a.conf
user.note=0xCAFE00
security.selinux=0sSGk=
trusted.empty=
# file: missing
user.a=b
# file: .
user.root="1"
"""
CONTEXTS = "/etc(/.*)? system_u:object_r:etc_t:s0\n/link -l system_u:object_r:link_t:s0\n"


@pytest.mark.parametrize(
    "flags",
    [
        "-D tree -A xattrs",
        "-D tree -x -A xattrs",
        "-D tree -A xattrs -s contexts",
        "-F list -D tree --selinux contexts",
    ],
)
def test_xattr_files_and_labels(sides, flags):
    write(sides, "xattrs", XATTRS)
    write(sides, "contexts", CONTEXTS)
    write(
        sides,
        "list",
        "file etc/a.conf 644 0 0\nlink a 0 0 0 etc/a.conf\nslink link 0 0 0 a\npipe etc/x/y 0 0 0",
    )
    compare(sides, f"{GEN} {flags} a.sqfs")


def test_an_xattr_file_goes_with_a_pack_file(sides):
    """The original drops it in silence."""
    write(sides, "xattrs", XATTRS)
    write(sides, "list", "file etc/a.conf 644 0 0")
    ours = ours_alone(sides, f"{GEN} -F list -D tree -A xattrs a.sqfs")
    assert inside(ours, "a.sqfs")["etc/a.conf"]["xattrs"]["user.note"] == b"\xca\xfe\0"
    assert "no 'missing'" in ours.stderr


@pytest.mark.parametrize(
    "text", ["user.a=1", "# file: etc\nuser.a", "# file: etc\nsystem.posix_acl_access=1"]
)
def test_a_wrong_xattr_file(sides, text):
    write(sides, "xattrs", text)
    compare(sides, f"{GEN} -D tree -A xattrs a || {{ rm -f a; exit 1; }}", status=1)


def make_files(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(f"{number:7}\n".encode() * 1100)


@pytest.mark.parametrize("source", ["-D files", "-F list -D files"])
def test_a_sort_file_orders_the_data(tmp_path, source):
    names = ["a", "bin/x", "bin/sub/y", "share/z/deep", "with space", "z"]
    make_files(tmp_path / "files", names)
    (tmp_path / "list").write_text("glob / * * *")
    (tmp_path / "order").write_text(
        "# first\n-8000 [glob] bin/*\n  -100000\t/z\n-1000 [glob_no_path] share/*\n"
        "5000000000 with space\n7 a\n-9000000 a\n1 missing\n"
    )

    for program in ("gensquashfs", COMPAT / "gensquashfs"):
        done = run(program, "-qf", "-b", "4096", *source.split(), "-S", "order", "image", cwd=tmp_path)
        order = sorted(names, key=lambda name: int(inode_fields(tmp_path / "image", name)["Blocks start"]))
        assert order == ["z", "bin/x", "share/z/deep", "bin/sub/y", "a", "with space"]
        assert b"no match for 'missing'" in done.stderr


def test_a_sort_file_chooses_how_files_are_stored(tmp_path):
    make_files(tmp_path / "files", ["raw", "whole", "plain", 'my "special" file  '])
    for name, content in [("zeros", bytes(8192)), ("twin1", b"ab" * 4096), ("twin2", b"ab" * 4096)]:
        (tmp_path / "files" / name).write_bytes(content)
    (tmp_path / "order").write_text(
        "1 [dont_compress] raw\n2 [ dont_fragment , align ] whole\n3 [nosparse] zeros\n"
        "4 [dont_deduplicate] twin2\n"
        '-5 "my \\"special\\" file  "\n'
    )

    for program in ("gensquashfs", COMPAT / "gensquashfs"):
        run(program, "-qf", "-b", "4096", "-B", "2048", "-D", "files", "-S", "order", "image", cwd=tmp_path)
        fields = {name: inode_fields(tmp_path / "image", name) for name in os.listdir(tmp_path / "files")}
        assert fields["raw"]["Block #0 size"] == "4096 (uncompressed)" != fields["plain"]["Block #0 size"]
        assert (fields["whole"]["Block count"], fields["plain"]["Block count"]) == ("3", "2")
        assert not fields["zeros"]["Block #0 size"].startswith("0 ")
        assert fields["twin1"]["Blocks start"] != fields["twin2"]["Blocks start"]

    # The original garbles quoted names.
    assert int(fields["whole"]["Blocks start"]) % 2048 == 0
    assert min(fields, key=lambda name: int(fields[name]["Blocks start"])) == 'my "special" file  '


@pytest.mark.parametrize("line", ["x top", "1", "1 [fast] top", "1 [glob]top", "1 [glob top"])
def test_a_wrong_sort_file(sides, line):
    write(sides, "order", line)
    assert (
        "order:1:"
        in compare(sides, f"{GEN} -D tree -S order a || {{ rm -f a; exit 1; }}", status=1)[0].stderr
    )


@pytest.fixture
def tars(sides):
    sides.prepare(
        """ln -s /etc/deep/c.conf tree/etc/absolute; ln -s ./etc//deep/ tree/etc/relative
        ln -s etcetera/x tree/etc/other; ln -s /etc tree/etc/self; ln -s etc/../top tree/etc/up
        ln tree/etc/a.conf tree/etc/deep/twin; setfattr -n user.top -v 1 tree/etc; chown 8:9 tree/etc
        tar --xattrs --mtime @1000 -C tree -cf whole .
        tar --mtime @1000 -C tree -cf leaves etc/deep/c.conf var/log"""
    )
    return sides


@pytest.mark.parametrize(
    "script",
    [
        "gzip < whole | tar2sqfs a.sqfs",
        f"for z in xz zstd; do $z -1 < whole | {TAR} -e -T -b 8192 -j 1 -Q 3 -s $z.sqfs; done",
        f"{TAR} --no-xattr --no-keep-time -d mtime=60,uid=4 a.sqfs < whole",
        f"{TAR} --defaults uid=4,gid=5,mode=0700,mtime=60 a.sqfs < leaves",
        f"SOURCE_DATE_EPOCH=500 {TAR} a.sqfs < leaves",
        f"{TAR} --root-becomes etc a.sqfs < whole",
        f"{TAR} -r ./etc/ --no-symlink-retarget -k a.sqfs < whole",
        f"{TAR} -r etc -d mode=0711 a.sqfs < leaves",
        f"{TAR} -r missing -B 64K a.sqfs < whole; [ $(stat -c %s a.sqfs) = 65536 ]",
    ],
)
def test_tar2sqfs(tars, script):
    compare(tars, script)


@pytest.mark.parametrize("flags", ["-r /", "-r ../etc", "-r etc/a.conf", "-r etc/deep", "extra"])
def test_tar2sqfs_fails(tars, flags):
    tars.prepare("tar -C tree -cf sorted --sort=name etc")
    compare(tars, f"{TAR} {flags} a < sorted", status=1)


def random_flags(chance, choices):
    return shlex.join(word for flag in choices if chance.random() < 0.4 for word in flag.split())


@pytest.mark.parametrize("seed", range(6))
def test_random_trees_and_flags(sides, seed):
    """Goes through all five programs: each reads what the one before it wrote."""
    chance = random.Random(seed)
    make_tree(sides.folder / "random", seed, n_entries=50)
    for path in (sides.folder / "random").rglob("*"):
        for name in os.listxattr(path, follow_symlinks=False):
            os.setxattr(path, name, os.getxattr(path, name) or b"the original drops empty values")

    common = ["-e", "-T", "-b 4096", "-B 8K", "-d uid=3,mode=0750,mtime=77", "-c lz4", "-c zstd"]
    script = f"""
        {GEN} -D random {random_flags(chance, [*common, "-k", "-x", "-u 9", "-g 8", "--all-root"])} a.sqfs
        sqfs2tar {random_flags(chance, ["-r .", "-X", "-L"])} a.sqfs > a.tar
        {TAR} {random_flags(chance, [*common, "-k", "-x"])} b.sqfs < a.tar
        rdsquashfs -q -u / -p out {random_flags(chance, "-C -O -T -X -Z -D -F -L -E".split())} b.sqfs
        rdsquashfs -d b.sqfs | tee list
        {GEN} -F list -D random {random_flags(chance, common)} c.sqfs
        sqfsdiff {random_flags(chance, ["-C", "-O", "-P", "-T"])} -a a.sqfs -b c.sqfs | \
            grep -v ' type$' || :"""
    compare(sides, script, stdout=True)
