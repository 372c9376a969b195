# SPDX-License-Identifier: LGPL-2.1-or-later
"""The actions of mksquashfs, against the original."""

import random
import re
import shlex

import pytest

from support.originals import COMPAT, ORIGINALS, differences, needs_originals, shell
from support.storage import stored

pytestmark = [*needs_originals, pytest.mark.slow]

PACK = "mksquashfs tree a.sqfs -quiet -no-progress -comp lz4"

MORE_ENTRIES = """
cd tree
mkdir -p src/linux-a/.git src/linux-b/lib/deep src/hollow/inner
seq 100 | tee src/x.c src/linux-a/y.c src/linux-b/z.h 'file name' 'file name with && and spaces' > filename
seq 3000 > src/linux-b/lib/deep/w.c
head -c 1100K /dev/zero > large
chown daemon:bin src/x.c src/linux-b/lib
chmod 444 filename
chmod 751 src/linux-b/z.h
ln -s x.c src/near; ln -s ../src/near bin/chain; ln -s ../filename src/up; ln -s ../etc src/folder
ln -s nothing broken; ln -s "$PWD/top" absolute; ln -s ../../.. src/outside
find . -newermt 2021-01-01 -exec touch -h -d @1600000000 {} +
"""


@pytest.fixture
def sides(sides):
    sides.prepare(MORE_ENTRIES)
    return sides


def pack(*actions, flag="-action", more=""):
    return " ".join([PACK, *(f"{flag} {shlex.quote(action)}" for action in actions), more])


def compare_logs(sides, script):
    """The original goes through a directory in the order of the host's listing."""
    ours, theirs = sides.compare(script)
    assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines()) != []
    return ours.stdout.splitlines()


def numeric(name, low, high):
    return [f"{name}({sign}{low})" for sign in ("<", "<=", "", ">=", ">", "-", "+")] + [
        f"{name}_range({low}, {high})"
    ]


TESTS = {
    "sizes": [
        *numeric("filesize", 292, "20K"),
        *numeric("size", 292, "1m"),
        *numeric("tailsize", 292, "76k"),
        "filesize(-81920)",
        "filesize(<1G)",
        "filesize(<80K)",
        *["dirsize(>0)", "dirsize_range(1, 1M)", "fileblocks(<9)", "fileblocks_range(9, 1K)"],
        *["dirblocks(<1K)", "dirblocks_range(0, 1K)", "blocks(>8)", "blocks_range(0, 8)"],
    ],
    "numbers": [
        *numeric("nlink", 2, 3),
        *numeric("uid", 1, 54321),
        *numeric("gid", 1, 2),
        *numeric("depth", 2, 3),
        *numeric("dircount", 2, 3),
        *["user(daemon)", "group(bin)", *(f"type({letter})" for letter in "fdlcp")],
    ],
    "names": [
        *['name("filename")', 'name("file name")', 'name("file name with && and spaces")'],
        r"name(file\ name\ with\ \&&\ and\ spaces)",
        *["name(*.conf)", r"name(\\[z])", 'name("+(top|link)")', "name( ?.[ch] )"],
        *["pathname(etc/*)", "pathname(/*/*/*.c)", "pathname(*i*)"],
        *["subpathname(src)", "subpathname(src/linux-b)", "subpathname(/*/l*)", "subpathname(etc/a.conf)"],
    ],
    "modes": [
        *["perm(0644)", "perm(u=rw,go=r)", "perm(/u=w,g=w,o=w)", "perm(/ugo=w)", "perm(-u+s)", "perm(-a+x)"],
        "perm(1776)",
    ],
    "links": [
        *["exists()", "exists", "absolute()", 'readlink("name(*.[ch])")', 'readlink("type(d)")'],
        *['readlink("depth(1) && filesize(<20K)")', 'stat("type(f) && name(*a*)")', 'stat("nlink(2)")'],
        *['name(*linux*) && type(d) && eval(.git, "type(d)")', 'name(*.[ch]) && eval(.., "name(*linux*)")'],
        *['eval(../x.c, "user(daemon)")', 'eval(folder/deep, "dircount(1)")'],
        'type(d) && eval(/link, "uid(54321)")',
    ],
    "logic": [
        *["type(f) && depth(1) || type(l)", "type(l) || type(f) && depth(1)"],
        "type(l) || (type(f) && depth(1))",
        *["!!type(d)", "!(type(d) || false) && !(!true)", "\ttype(d)&&true()"],
    ],
    "programs": [
        'depth(1) && file("ASCII text")',
        'exec("test -d \\"$SOURCE_PATHNAME\\" && test $PATHNAME = /src/$NAME && echo noise && ! read x")',
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", TESTS)
def test_tests(sides, kind):
    """Nothing is pruned, and the log shows each test's result for each entry."""
    actions = [f"prune@!({test}) && false" for test in TESTS[kind]]
    lines = compare_logs(sides, pack(*actions, flag="-log-action"))

    for i, test in enumerate(TESTS[kind]):
        results = {line.endswith("&&false=False)") for line in lines[i :: len(actions)]}
        assert results == {False, True}, test


@pytest.mark.parametrize(
    "actions",
    [
        ["exclude@user(daemon)", "exclude@filesize(>1M)"],
        ["exclude@depth(>3)"],
        ["exclude@depth(>3) || (depth(3) && type(d))"],
        ["exclude()@depth(3) && type(d)"],
        ["exclude@name(again)", "exclude@name(linux-a)"],
        ['prune@name(*linux*) && type(d) && eval(.git, "type(d)")'],
        ['prune@name(*.[ch]) && eval(.., "name(*linux*)")'],
        ["prune@!exists || name(x.c) || dircount(0)"],
        ["prune@uid(7)", "uid(7)@name(*.conf)", "exclude@uid(7)"],
        ["exclude@!type(d)", "empty(excluded)@true"],
        ["exclude@!type(d)", "empty@true"],
        ["prune@name(*.c)", "empty(source)@true"],
        ["prune@name(*.c)", "empty(all)@subpathname(src)"],
        ["uid(daemon)@type(l)", "gid(bin)@uid(1)", "guid(70000, 5)@name(top)", "guid(bin,daemon)@depth(0)"],
        ["chmod(u+r)@true", "chmod(ug+rw)@depth(1)", "chmod(u=rw,go=r)@depth(2)", "chmod(ug=o)@depth(3)"],
        ["chmod(644)@type(d)", "mode(a+X,u+s,o+t)@true", "noop@true"],
        ['xattrs-exclude("^user.")@true'],
        ['xattrs-include("^user.")@name(a.conf)', "xattrs-include(trusted)@false"],
        [
            "xattrs-exclude(note)@true",
            "xattrs-add(user.note=new)@true",
            "xattrs-add(trusted.a=1)@!name(top)",
        ],
        [
            'xattrs-add("user.a=hello world")@true',
            'xattrs-add("user.b=0saGVsbG8gd29ybGQ=")@true',
            'xattrs-add("user.c=0x68656c6c6f20776f726c64")@true',
            'xattrs-add("user.d=0thello world")@true',
            r'xattrs-add("user.e=0thello\000world")@true',
            r'xattrs-add("user.f=0thello\\000world")@true',
            'xattrs-add("user.g=0saGVsbG8Ad29ybGQ=")@true',
            'xattrs-add("user.h=0x68656c6c6f00776f726c64")@true',
        ],
        ["move(/empty)@name(*.c)", "move(other)@name(x.c)", "move(../var/new)@name(nothing) || name(deep)"],
        [
            "move(/src/linux-a)@name(etc)",
            "move(/etc/deep)@name(var)",
            "move(..)@name(log)",
            "prune@pathname(src/*/etc/deep/var/tty)",
        ],
        ["move(/large)@name(top)", "move(/no/x)@name(link)", "move(src/hollow)@name(src)"],
        ["move(a)@name(top)", "move(b)@name(top)", "move(filename)@name(large)", "move(c)@name(filename)"],
    ],
    ids=lambda actions: re.sub(r"\W+", "-", actions[0]),
)
def test_actions(sides, actions):
    sides.compare(pack(*actions))


def test_inode_numbers(sides):
    ours, _ = sides.compare(
        f"a=$(stat -c %i tree/top) b=$(stat -c %i tree/large); {PACK}"
        ' -a "exclude@inode($a)" -a "prune@inode_range($b, $b)"'
    )
    assert {"a.sqfs:top", "a.sqfs:bin/again", "a.sqfs:large"}.isdisjoint(ours.entries)


def test_block_devices_and_sockets(sides):
    compare_logs(
        sides, pack("prune@type(b) || type(s)", flag="-ta", more="-p 'b b 600 0 0 7 0' -p 's i 600 0 0 s'")
    )


@pytest.mark.parametrize(
    "more",
    [
        "-all-root -force-file-mode 640",
        "-root-uid 9 -root-mode 700 -uid-gid-offset 100",
        "-p 'new d 700 9 9' -p 'new/in f 600 9 9 echo' -p 'top m 600 9 9'"
        " -p 'etc/a.conf x user.p=1' -p 'large d 700 3 3'",
        "-xattrs-exclude '^user' -xattrs-add trusted.all=1",
        "-pseudo-override -force-gid 4 -p 'in d 700 9 9' -p 'in x user.p=1' -p 'gone d 700 54321 9'"
        " -p 'gone x user.p=1'",
        "-no-xattrs",
        "-no-hardlinks",
        "-max-depth 2",
        "-keep-as-directory",
        "-e etc/deep/c.conf",
        "-wildcards -e 'var/log/*'",
    ],
    ids=lambda more: more.split()[0],
)
def test_with_other_options(sides, more):
    actions = [
        "exclude@name(large)",
        "guid(9,8)@name(again) || name(in)",
        "chmod(g+w)@uid(9)",
        "xattrs-add(user.nine=1)@uid(9)",
        "xattrs-exclude(^user)@true",
        "move(moved)@name(in)",
        "prune@uid(54321)",
        "empty(excluded)@true",
    ]
    sides.compare(pack(*actions, more=more))


@pytest.mark.parametrize("flags", ["", "-no-strip"])
def test_several_sources(sides, flags):
    sides.compare(
        f"mksquashfs tree/src tree/top tree/etc/deep a.sqfs -quiet {flags}"
        " -a 'exclude@name(top) || name(lib)'"
        """ -a 'uid(5)@depth(2)' -a 'gid(5)@exec("test -s $SOURCE_PATHNAME -a -f $SOURCE_PATHNAME")'"""
    )


def test_appending(sides):
    sides.compare(
        f"{PACK}; mksquashfs tree/src a.sqfs -quiet -no-recovery -a 'prune@name(*.c)' -a 'uid(5)@type(f)'"
    )


@pytest.mark.parametrize("flag", ["-log-action", "-true-action", "-false-action"])
def test_logs_and_files(sides, flag):
    (sides.folder / "logged").write_text(
        "# A comment\n\n  exclude@name(log) \\\n  || name(large)\nchmod(u+x,go-r)@perm(644)\n"
        "move(a)@name(top)\nempty(source)@name(inner)\nxattrs-exclude(user)@type(f)\nxattrs-add(user.a=b)@type(d)"
    )
    (sides.folder / "quiet").write_text('uid(3)@name("file name")\n')
    compare_logs(sides, pack("prune@type(l)", flag=flag, more=f"{flag}-file logged -action-file quiet"))


def test_an_excluded_directory_is_not_read(sides):
    lines = compare_logs(sides, pack("exclude@name(src)", flag="-log-action"))
    assert not any(line.startswith("/src/") for line in lines)


def test_documented_modes_that_the_original_refuses(sides):
    ours = sides.run_one(pack("uid(7)@perm(/222)", "gid(7)@perm(-711)"), COMPAT)
    theirs = sides.run_one(pack("uid(7)@perm(/ugo=w)", "gid(7)@perm(-u=rwx,go=x)"), ORIGINALS)
    for side in (ours, theirs):
        side.entries = {name: entry for name, entry in side.entries.items() if re.match("a.sqfs:.", name)}
    assert ours.entries and differences(ours.entries, theirs.entries) == {}


def how_stored(sides, programs, script, names):
    assert sides.run_one(script, programs).status == 0
    return [stored(sides.work / "a.sqfs", name) for name in names]


@pytest.mark.parametrize(
    "action, more",
    [
        ('compressed()@name("w.c")', "-noD -noF"),
        ("uncompressed@name(w.c)", ""),
        ("no-fragments@name(x.c)", ""),
        ("tailend@name(w.c)", ""),
        ("no-tailend@name(w.c)", "-tailends"),
        ("always-use-fragments@name(w.c)", ""),
        ("dont-always-use-fragments@name(w.c)", "-tailends"),
    ],
)
def test_storage(sides, action, more):
    def layout(programs, *actions):
        script = pack(*actions, more=f"-b 4K -comp gzip -no-duplicates {more}").replace("-comp lz4", "")
        files = how_stored(sides, programs, script, ["src/x.c", "src/linux-b/lib/deep/w.c"])
        return [(file.blocks, file.fragment is None) for file in files]

    assert layout(COMPAT, action) == layout(ORIGINALS, action) != layout(ORIGINALS)


def test_fragments_for_some_files_alone(sides):
    ours, theirs = sides.run(pack("fragments@name(w.c)", more="-no-fragments"))

    # Our superblock does not claim that there are none.
    assert differences(ours.entries, theirs.entries).keys() == {"a.sqfs:"}
    assert stored(sides.work / "a.sqfs", "src/linux-b/lib/deep/w.c").fragment is not None


@pytest.mark.parametrize("programs", [ORIGINALS, COMPAT], ids=["theirs", "ours"])
def test_fragment_groups(sides, programs):
    script = pack("fragment(own)@user(daemon)", "fragment(cfiles)@name(*.[ch])", more="-no-duplicates")
    names = ["src/x.c", "filename", "src/linux-a/y.c", "src/linux-b/z.h"]
    own, other, source, header = (file.fragment for file in how_stored(sides, programs, script, names))
    assert len({own, other, source}) == 3 and source == header


@pytest.mark.parametrize("programs", [ORIGINALS, COMPAT], ids=["theirs", "ours"])
def test_alignment(sides, programs):
    script = pack("align(4K)@true", "align(32K)@filesize(>=32K)", more="-no-sparse")
    small, large = how_stored(sides, programs, script, ["filename", "large"])
    assert small.fragment is None and small.start % 4096 == large.start % 32768 == 0


@pytest.mark.parametrize("seed", range(8))
def test_random_actions(sides, seed):
    chance = random.Random(seed)
    tests = [test for kind in ("sizes", "names", "modes") for test in TESTS[kind]] + ["depth(2)", "uid(3)"]
    actions = ["exclude", "prune", "empty", "empty(source)", "uid(3)", "gid(4)", "chmod(o=u)", "chmod(a-w)"]

    def expression(depth):
        if depth == 0:
            return chance.choice(["", "", "!"]) + chance.choice(tests)
        return (
            f"({expression(depth - 1)} {chance.choice(['&&', '||'])} {expression(chance.randrange(depth))})"
        )

    # What is done to a file of two names would depend on the order in which the host lists them.
    script = pack(*(f"{chance.choice(actions)}@{expression(2)}" for _ in range(5)), flag="-log-action")
    compare_logs(sides, script + " -no-hardlinks")


def test_bad_actions(sides):
    mistakes = {
        "exclude": "expected '@' at the end",
        "explode@true": "column 1: there is no action 'explode'",
        "prune@tru": "column 7: there is no test 'tru'",
        "prune@(true": "expected '&&', '||' or ')'",
        "prune@true false": "before 'false'",
        'prune@name("a)': "a closing quote",
        "prune@name(a,b)": "too many arguments",
        "prune@file(ASCII text)": "expected ',' or ')'",
        "prune@size(1T)": "not a number",
        "prune@size_range(<1,2)": "not a number",
        "prune@type(x)": "none of f, d",
        "prune@user(no-such-user)": "there is no user",
        "prune@readlink(\"true &&\")": "expected a test",
        "uid(4294967296)@true": "not an id",
        "chmod(u+q)@true": "not a mode",
        "align(3K)@true": "not a power of two",
        "align(128M)@true": "not a power of two",
        "empty(why)@true": "none of all",
        "xattrs-exclude([)@true": "'['",
        "xattrs-add(user.note=again)@true": "user.note already",
        **{
            f"exclude@{test}": "use prune"
            for test in "dircount(1) dircount_range(1,2) exists absolute readlink(true) eval(a,true)".split()
        },
    }  # fmt: skip
    for action, saying in mistakes.items():
        ours, theirs = (shell(pack(action), side, sides.folder, status=1) for side in (COMPAT, ORIGINALS))
        assert saying in ours.stderr.decode() and theirs.stderr
        (sides.folder / "a.sqfs").unlink(missing_ok=True)


@pytest.mark.parametrize(
    "script, saying",
    [
        (pack("prune@" + "(" * 100 + "true" + ")" * 100), "nest more than 64"),
        (f"printf 'noop@true\\n\\nnoop@' > list; {PACK} -action-file list", "list:3: column 6"),
        (f"{PACK} -action-file missing", "cannot open missing"),
        (
            f"p=$(type -p mksquashfs); PATH=/none ${{p%mksquashfs}}{pack('prune@file(a)')}",
            "cannot run file(1)",
        ),
        ("tar c tree | mksquashfs - a.sqfs -tar -action prune@true", "-tar"),
    ],
    ids=["nesting", "line", "missing", "no-file-program", "tar"],
)
def test_errors_leave_no_image(sides, script, saying):
    ours = sides.run_one(script, COMPAT)
    assert ours.status == 1 and saying in ours.stderr and "a.sqfs" not in ours.entries
