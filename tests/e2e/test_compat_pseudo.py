# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pseudo files of mksquashfs and sqfstar, compared with the originals."""

import random
import shlex

import pytest

from support.originals import COMPAT, ORIGINALS, needs_originals

pytestmark = [*needs_originals, pytest.mark.slow]

QUIET = "-quiet -no-progress -processors 1"


def flags(*definitions):
    return " ".join(f"-p {shlex.quote(text)}" for text in definitions)


def pack(words, sources="tree"):
    return f"mksquashfs {sources} a.sqfs {QUIET} {words}"


EVERY_TYPE = flags(
    "/new d 751 root daemon",
    "new/char c 666 root root 100 1",
    "/new/block b 660 0 6 200 200",
    "new/link s 0 1 2 ../top",
    "new/socket i 0777 root root s",
    "new/fifo i 0640 3 4 f",
    "new/file f 444 root root echo one; echo two",
    "new/part f 444 0 0 dd if=/dev/zero bs=1024 count=10 status=none",
    "new/same L new/char",
    "new/file x user.comment=hello world",
    "etc/a.conf m 666 7 8",
    "link m 700 7 8",
    "New D 5 755 0 0",
    'New/date D "1 jan 1980" 0777 daemon daemon',
    'New/char C "Wed Feb 15 21:02:39 GMT 2023" 600 0 0 5 1',
    "New/block B 4294967295 600 0 0 8 0",
    "New/link S 6 0 0 0 /a target",
    "New/fifo I 7 600 0 0 f",
    "New/file F 8 4755 0 0 seq 100000",
    "var M 9 700 1 1",
)
HOST_LINKS = flags(
    "inside l tree/etc/a.conf",
    "third l ./tree/top",
    "symlink l tree/link",
    "followed h tree/link",
    "device l /dev/null",
    "out l outside",
    "out2 h outside",
    "out3 L out",
    "fifo2 i 600 0 0 f",
    "fifo3 L fifo2",
)
OWNED = flags("a/b d 700 1 2", "a/f f 600 3 4 echo", "etc M 3 711 5 6", "out l outside") + " -pd 'd 750 7 8'"
FORCED = "-force-uid 11 -force-gid 12 -force-dir-mode 755 -force-file-mode go+r -uid-gid-offset 100"


@pytest.fixture
def sides(sides):
    sides.prepare("seq 50000 > outside; setfattr -n user.out -v 1 outside; touch -d @77 outside")
    return sides


@pytest.mark.parametrize(
    "words",
    [
        EVERY_TYPE,
        HOST_LINKS,
        HOST_LINKS + " -no-hardlinks",
        HOST_LINKS + " -xattrs-exclude ^user -e etc top",
        HOST_LINKS + " -all-root -pseudo-override",
        f"{OWNED} {FORCED} -all-time 4 -xattrs-add user.all=1",
        f"{OWNED} {FORCED} -all-time 4 -pseudo-override",
        f"{OWNED} -all-root -pseudo-override -mkfs-time inode",
        flags("x/y/z d 755 1 1", "w/x m 711 5 5", "v/x x user.a=3") + " -pseudo-dir 'D 77 700 3 4'",
        flags("late/child d 700 1 1", "late d 711 2 2"),
        flags("top i 600 1 1 f", "kept L top", "etc d 700 1 1", "etc/new d 700 1 1", "missing m 600 1 1"),
        flags("top i 600 1 1 f") + " -e top",
        flags("n d 700 1 1", "n d 755 2 2", "n m 711 3 3", "c c 600 1 1 1 1", "c/x d 700 1 1"),
        flags("/ d 700 1 1", "/ M 5 700 1 1", "/ x user.root=1"),
        flags('"a b" d 700 0 0', r"c\ d\"\\ d 700 0 0", r"e\101 d 700 0 0", 's s 0 0 0 "a  b" \\x #c  '),
        flags(
            r"var x user.text=0thello\000wor\134ld ",
            "var x user.base64=0saGVsbG8Ad29ybGQ=",
            "var x user.hex=0x68656c6c6f00776f726c64",
            r'var x user.plain= a\101 "b" ',
            "link x user.dropped=1",
            "link x trusted.kept=1",
        ),
        flags("var x user.a=1") + " -no-xattrs",
        flags(
            "script f 644 0 0 cat <<END\n# text\na d 700 0 0\nEND\necho two",
            "joined f 644 0 0 echo 'a\\\nb'",
            "var x user.lines=one\ntwo",
            "#name d 700 0 0",
        ),
        f"{OWNED} -action 'chmod(640)@type(f)' -action 'prune@name(b)'",
        flags("etc/a.conf x user.note=mine") + " -xattrs-exclude ^user",
    ],
    ids=lambda words: words[-60:],
)
def test_definitions(sides, words):
    sides.compare(pack(words))


@pytest.mark.parametrize(
    "words",
    [
        flags("/ d 0777 0 0", "/d1 d 0777 0 0", "/d1/d2 d 0777 0 0", "/d1/d2/file f 0777 0 0 echo hello"),
        "-pd 'd 0750 1 2' " + flags("/d1/d2/file f 0777 0 0 echo hello world"),
        "-pd 'D 4 0750 1 2' -all-root -pseudo-override",
        flags("/ D 3 700 1 2") + " -root-uid 7 -root-mode 711 -force-gid 9 -pseudo-override",
        flags("/ D 3 700 1 1", "/ x user.a=1") + " -force-uid 5 -root-gid 4 -root-mode g+w",
    ],
)
def test_a_pack_without_a_source(sides, words):
    sides.compare(pack(words, "-"))


def test_a_link_is_to_the_hosts_file_and_not_the_images(sides):
    ours, _ = sides.compare("echo other > top; touch -d @5 top; " + pack(flags("x l top")))
    assert ours.entries["a.sqfs:x"]["mtime"] == 5
    assert "the image has another at that path; type L links to the image's: top" in ours.stderr


@pytest.mark.parametrize("extra", ["", "-no-hardlinks"])
def test_a_link_to_a_file_that_the_host_and_the_image_share_gives_no_warning(sides, extra):
    words = flags("x l etc/a.conf", "y l top", "z l link", "out l ../outside")
    outcome = sides.run_one(f"cd tree; mksquashfs . ../a.sqfs {QUIET} {words} {extra}", COMPAT)
    assert (outcome.status, outcome.stderr) == (0, "")


def entries_of(sides, *definitions):
    outcome = sides.run_one(pack(flags(*definitions)), COMPAT)
    assert (outcome.status, outcome.stderr) == (0, "")
    return {name.removeprefix("a.sqfs:"): entry for name, entry in outcome.entries.items() if ":" in name}


def test_paths_lead_through_symlinks(sides):
    """As on a merged /usr. The original refuses or ignores these lines, and release 1.0.0 took them."""
    sides.prepare("ln -s etc tree/alias; ln -s /var/run/lock tree/dangling")
    entries = entries_of(
        sides,
        "alias/a.conf m 4711 1 1",
        "alias/new/one i 600 0 0 f",
        "etc/new d 700 2 2",
        "etc/new/two i 600 0 0 f",
        "alias/new/two m 640 3 3",
        "dangling/three i 600 4 4 f",
        "made s 777 0 0 alias/deep",
        "made/four i 600 5 5 f",
    )
    names = "etc/a.conf etc/new/one etc/new etc/new/two var/run/lock/three etc/deep/four".split()
    assert [entries[name]["uid"] for name in names] == [1, 0, 2, 3, 4, 5]
    assert entries["etc/a.conf"]["mode"] == 0o104711


def test_a_directory_named_through_a_symlink_is_not_taken_for_a_missing_parent(sides):
    sides.prepare("ln -s etc tree/alias")
    entries = entries_of(sides, "alias/secret D 9 700 5 6", "etc/secret/key i 644 0 0 f")
    assert [entries["etc/secret"][key] for key in ("mode", "uid", "gid", "mtime")] == [0o40700, 5, 6, 9]
    assert "etc/secret/key" in entries


def test_the_last_value_of_an_xattr_counts(sides):
    entries = entries_of(sides, "etc/a.conf x user.note=other", "var x user.a=1", "var x user.a=2")
    assert entries["etc/a.conf"]["xattrs"]["user.note"] == b"other"
    assert entries["var"]["xattrs"] == {"user.a": b"2"}


@pytest.mark.parametrize("first", ["a d 700 0 0", "a s 777 0 0 top", "var x user.a=1", "a f 600 0 0 echo a"])
def test_an_argument_may_have_several_definitions_and_comments(sides, first):
    apart = entries_of(sides, first, "b d 700 1 1")
    together = entries_of(sides, "# why", "#dev/c d 700 0 0", f"{first}\n\n # why\nb d \\\n700 1 1\n")
    assert together == apart


@pytest.mark.parametrize("script", [pack("{}"), f"tar -C tree -c . | sqfstar {QUIET} {{}} a.sqfs"])
def test_missing_parents_and_links_to_the_source(sides, script):
    """The original refuses each of these."""
    words = flags("dev/pts/0 c 600 5 5 136 0", "", "x L etc/a.conf # why", "y l /etc/a.conf", "new/z L x")
    words += " " + flags("dev/pts m 755 0 0", "new/z x user.a=1", "y m 600 8 8")
    outcome = sides.run_one(script.format(words), COMPAT)
    assert (outcome.status, outcome.stderr) == (0, "")

    entries = {name.removeprefix("a.sqfs:"): entry for name, entry in outcome.entries.items()}
    for name in "dev", "dev/pts":
        assert [entries[name][key] for key in ("mode", "uid", "gid")] == [0o40755, 0, 0]
    assert entries["dev/pts/0"]["uid"] == 5
    assert entries["x"] == entries["y"] == entries["new/z"] == entries["etc/a.conf"]
    assert (entries["x"]["uid"], entries["x"]["xattrs"]["user.a"]) == (8, b"1")


def test_sqfstar(sides):
    words = flags("etc/a.conf m 600 1 1", "out l outside", "in l tree/top", "a/b F 5 600 0 0 echo a")
    sides.compare(f"tar -C tree -c etc top | sqfstar {QUIET} {words} -pd 'd 700 1 2' a.sqfs")


def test_files_of_definitions(sides):
    (sides.folder / "one").write_text(
        "# a comment\n\n  new d 755 0 0\n"
        'RELEASE f 444 root root \\\n\tif [ -e tree/top ]; then \\\n\techo "-dev #"$((1 + 2)); \\\n\tfi\n'
    )
    (sides.folder / "two").write_text("new d 700 1 1\nnew/again L RELEASE")
    sides.compare(pack("-pf one -p 'new/p i 600 0 0 f' -pf - < two"))


@pytest.mark.parametrize("feed", ["cat whole | {} -pf -", "{} -pf - < whole", "{} -pf whole"])
def test_an_image_survives_its_pseudo_file(sides, feed):
    """As in snapd's deltas."""
    sides.prepare(
        r"""touch tree/$'c\rr' 'tree/q"\'; ln -s ' a "b" ' tree/odd; truncate -s 1M tree/holes
        setfattr -n user.binary -v 0x00ff5c0a20 tree/holes
        mksquashfs tree old.sqfs -quiet; unsquashfs -pf whole old.sqfs"""
    )
    ours, _ = sides.compare(feed.format(pack(flags("extra f 644 0 0 seq 9"), "-")))
    assert ours.entries["a.sqfs:top"] == ours.entries["old.sqfs:top"]


def test_our_image_comes_back_byte_for_byte(sides):
    """A delta is checked by the digest of the image that it gives."""
    snap = f"{QUIET} -noappend -comp xz -no-fragments -all-root -no-xattrs -mkfs-time 5"
    script = f"""mksquashfs tree one {snap}
        {ORIGINALS}/unsquashfs -pf - one | mksquashfs - two -pf - {snap}; cmp one two"""
    outcome = sides.run_one(script, COMPAT)
    assert outcome.status == 0, outcome.stdout + outcome.stderr


@pytest.mark.parametrize(
    "words",
    [
        flags("no/parent m 700 0 0"),
        flags("top/below d 700 0 0"),
        flags("link/below d 700 0 0"),
        flags("../up d 700 0 0"),
        flags("missing x user.a=1"),
        flags("missing x user.a=1", "new/one d 700 0 0"),
        flags("a d 700 0 0\nb q"),
        flags("x L missing"),
        flags("x L etc"),
        flags("x l missing"),
        flags("x l tree"),
        flags("x d u+x 0 0"),
        flags("x d 700 0 0 more"),
        flags("x D never 700 0 0"),
        flags("x d 700 nobody-at-all 0"),
        flags("x q"),
        "-pd 'c 700 0 0 1 1'",
        "-pf missing",
    ],
)
def test_what_the_original_refuses(sides, words):
    for programs in ORIGINALS, COMPAT:
        outcome = sides.run_one(pack(words).replace("a.sqfs", "new"), programs)
        assert outcome.status == 1 and outcome.stderr
    assert "new" not in outcome.entries


@pytest.mark.parametrize(
    "lines, message",
    [
        ("\na f 644 0 0 echo \\\n a; exit 3", "-:2: 'echo  a; exit 3' failed with status 3"),
        ("a f 644 0 0", "-:1: the command is missing"),
        ("a F 644 0 0 touch new", "-:1: the group 'touch'"),
        ("# a\r\na f 644 0 0 echo \\\r\n a\r\nb q", "-:4: 'q' is not a type"),
        ("a R 0 644 0 0 9 0 0\n# START OF DATA - DO NOT MODIFY\n#\nshort", "past the end"),
        ("# START OF DATA - DO NOT MODIFY\r\n#\r\n", "the data is damaged"),
        ("# a\ra d 700 0 0\r", "save the file with line feeds"),
        ("a d 700 0 0\0", "NUL byte"),
        ("", "a pseudo file for /"),
    ],
)
def test_bad_lines(sides, lines, message):
    script = f"mksquashfs {'tree' if lines else '-'} new -pf -"
    outcome = sides.run_one(script, COMPAT, input=lines.encode())
    assert outcome.status == 1 and message in outcome.stderr and "new" not in outcome.entries


def random_definitions(chance):
    directories, files = ["", "etc/", "var/log/", "implied/twice/"], []
    for i in range(25):
        path, kind = f"{chance.choice(directories)}n{i}", chance.choice("ddbcsifLl")
        tail = {"b": "8 1", "c": "4 300", "s": "../x y", "i": chance.choice("fs"), "f": f"seq {i * 999}"}
        attributes = f"{chance.randrange(0o10000):o} {chance.randrange(9)} {chance.randrange(9)}"

        if kind == "L" and files:
            yield f"{path} L {chance.choice(files)}"
        elif kind in "lL":
            yield f"{path} {chance.choice('lh')} {chance.choice(['outside', 'tree/link', 'tree/top'])}"
        else:
            head = f"{kind.upper()} {chance.randrange(2**31)}" if chance.random() < 0.5 else kind
            yield f"{path} {head} {attributes} {tail.get(kind, '')}".rstrip()
            if kind == "d":
                directories.append(path + "/")
                yield f"{path} x trusted.n={i}"
            else:
                files.append(path)
    yield f"{chance.choice(['etc', 'fifo', 'var/tty', 'gone'])} m {attributes}"


@pytest.mark.parametrize("seed", range(8))
def test_random_definitions(sides, seed):
    chance = random.Random(seed)
    (sides.folder / "random").write_text("\n".join(random_definitions(chance)) + "\n")
    extra = chance.sample(["-all-root", "-pseudo-override", "-no-xattrs", "-all-time 9", "-b 4K"], 2)
    sides.compare(pack(f"-pf random -pd 'd 751 2 3' {' '.join(extra)}"))
