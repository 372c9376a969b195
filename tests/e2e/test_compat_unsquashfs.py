# SPDX-License-Identifier: LGPL-2.1-or-later
"""unsquashfs and sqfscat against the originals: what they print, what they leave, and their exit status."""

import difflib
import os
import random
import re
import shlex
import shutil

import pytest

from support.image_builder import Device, Directory, Fifo, File, Socket, Symlink, write_image
from support.originals import COMPAT, ORIGINALS, differences, needs_originals
from support.programs import run
from support.random_tree import make_tree
from support.snapshots import mounted
from support.unpacking import text, varied_tree, write_damaged_image

pytestmark = [*needs_originals, pytest.mark.slow]

PACK = "mksquashfs tree image -quiet -no-progress"


def linked_tree():
    """Links that lead everywhere and nowhere, and names and values that need escapes."""
    twice, link, device = File(b"twice\n", mode=0o666, xattrs={"user.a": b"x y"}), Symlink("a/f"), Fifo()
    return Directory(
        {
            "a": {
                "b": {"c": {"h.gz": b"three\n"}, "g": b"two\n", "data.gz": b"data\n", "x.gz": b"x\n"},
                "f": twice,
                "back": Symlink("../to-f"),
                "out": Symlink("../.."),
            },
            "Test": {"example1": b"1\n", "other": b"2\n", "a": {"b": b"deep\n"}},
            "#hash": b"hash\n",
            ".hidden": {"g": b"hidden\n"},
            "absolute": Symlink("/a/f"),
            "dangling": Symlink("nothing"),
            "empty": Directory(mode=0o3777, xattrs={"user.e": b"\x7f\xc3\xa9\\"}),
            "fifo": device,
            "hard": twice,
            "holes": bytes(16384) + b"end",
            "loop": Symlink("loop"),
            'odd "\\\n\t*': File(b"odd\n", uid=4_000_000_000, mtime=4_000_000_000),
            "read-only": File(b"r", mode=0o444, xattrs={"user.plain": b"a\\b", "user.none": b""}),
            "set-id": File(b"s", mode=0o6755, uid=5, xattrs={"security.s": b"1", "trusted.t": b"2"}),
            "socket": Socket(),
            "sticky": File(b"t", mode=0o1666),
            "to-b": Symlink("a/b"),
            "to-f": link,
            "to-f2": link,
            "tty": Device("c", 5, 1),
        },
        mode=0o751,
        xattrs={"user.root": b"0x12"},
    )


@pytest.fixture
def linked(sides):
    """Both sides start with that tree as "image", and without the sample."""
    shutil.rmtree(sides.folder / "tree")
    write_image(sides.folder / "image", linked_tree())
    return sides


def comparable(output):
    """Whether and how often the original reports progress depends on the clock. It also answers a wrong
    value on standard output."""
    if "-help-option" in output:
        output = re.sub(r"(?s)\n.*(?=\nstatus 1\n$)", "", output)
    if "-percentage" in output:
        output = re.sub(r"(?m)^\d+\n", "", output)
    return re.sub(r"\r\[[=|/\\ -]*\] +\d+/\d+ +\d+%", "", output)


def compare_all(sides, commands, **options):
    """Runs each command in a folder of its own, and compares its status, its output and what it left."""
    script = "".join(
        f"mkdir {i}; cd {i}; ln -s ../image .; echo; echo {shlex.quote('$ ' + command)}\n"
        f"({command}) || echo status $?; cd ..\n"
        for i, command in enumerate(commands)
    )
    ours, theirs = sides.run(script, **options)
    assert (ours.status, theirs.status) == (0, 0), (ours.stderr, theirs.stderr)
    outputs = [map(comparable, side.stdout.split("\n$ ")) for side in (ours, theirs)]
    diffs = [
        difflib.unified_diff(*(side.split("\n") for side in pair), pair[0].split("\n")[0], n=1, lineterm="")
        for pair in zip(*outputs, strict=True)
    ]
    report = "\n".join(line for diff in diffs for line in diff)
    assert not report, report
    for name, entries in differences(ours.entries, theirs.entries).items():
        assert entries["ours"] == entries["theirs"], f"{name} after {commands[int(name.split('/')[0])]}"
    return ours, theirs


def unsquashfs(table):
    return [f"unsquashfs {line.strip()}" for line in table.strip().splitlines()]


CHOICES = r"""
    image
    image 'a/b/*.gz' '[Tt]est/example*'
    image 'a/b/!(*data*).gz' '+(h|o|l|e|s)'
    image '**/g' '*/*/g'
    image '*' '.*/g'
    image . ./hard a/./f a/../hard
    image //a//f/ 'a/b/\g' a/f/x to-b/g '... g'
    image a/b a
    image ''
    -no-wildcards image 'a/*' hard
    -regex image '^a$/[fg]$' 'T.*/ample|^o'
    -r image '('
    -r -no-wild image a
    -max 0 image
    -max-depth 2 image
    -max 1 image a/b
    -max -1 image
    -excludes image a hard 'T*/a'
    -excludes image 'a/b/!(*data*).gz' '*/[b]/c*' ./hard
    -excludes image '... *.gz'
    -excludes image '... a/b'
    -excludes image '... !(*data*).gz' '... [Tt]est/ex*'
    -excludes -r image '... ^[bg]$'
    -excludes image '... '
    -exclude-list a/f Test/other \; image a Test
    -ex '... c' \; -ex a/f \; -no-wild image a
    -ex a image
    -ex \; image
    -ef <(printf '  a/f\n#hard\n\\#hash\n\nholes \nTest/*1') image fifo
    -extract-file /dev/null image
    -e missing image
    -exclude-file <(printf 'a/b\n... ex*\n') -excf <(echo hard) -exc <(echo 't*') image
    -follow-symlinks image to-b/g a/back ./a/../hard
    -follow image absolute dangling loop a/out a/nothing a/b/.. 'T*'
    -L -ex a/b/g \; image to-b/
    -missing image to-b/c
    -missing image dangling
    -match image to-f
    -match image hard nothing
"""


@pytest.mark.parametrize("mode", ["", "-lls", "-lc", "-pf -"])
def test_choosing_entries(linked, mode):
    compare_all(linked, [line.replace(" ", f" {mode} ", 1) for line in unsquashfs(CHOICES)])


@pytest.mark.parametrize(
    "words, same_as",
    [
        ("image / hard", "image"),
        (r"-ef <(printf '\xef\xbb\xbfhard\r\na/b\r\n') image", "image hard a/b"),
        ("-p 0 -mem lots -strict-errors -no-exit-code image a", "image a"),
    ],
)
def test_what_only_the_original_stumbles_over(linked, words, same_as):
    ours = linked.run_one(f"unsquashfs {words}", COMPAT)
    assert (ours.status, ours.stderr) == (0, "")
    assert ours.entries["squashfs-root"] and not differences(
        *(
            {name: entry for name, entry in side.entries.items() if name != "."}
            for side in (ours, linked.run_one(f"unsquashfs {same_as}", ORIGINALS))
        )
    )


def test_a_depth_may_have_a_unit(linked):
    """As in release 1.0.0."""
    deep, whole = (linked.run_one(f"unsquashfs -l {words} image", COMPAT) for words in ("-max 1K", ""))
    assert (deep.status, deep.stdout) == (0, whole.stdout)


def test_a_pattern_with_a_dot_for_a_name_gets_a_warning(linked):
    ours, _ = linked.compare("unsquashfs image ./hard a/f .hidden; unsquashfs -l -r image .")
    assert re.findall("pattern '(.*)' matches nothing", ours.stderr) == ["./hard"]


def test_listings(linked):
    table = """
        -l image
        -ls -d '' image
        -ll -dest . image
        -lln -full-precision image
        -llnumeric -UTC -full image
        -llc -max 2 image
        -lc -max 1 image
        -lls -all-time 86400 image hard
        -ll -all '2023-02-15 21:02:39 GMT' image hard
        -ll -all never image
        -l -pf - image
        -s image
        -stat -UTC image
        -mkfs-time -s image
        -fstime image
        -cat image
        -l /dev/null
        -s missing
    """
    compare_all(linked, [f"TZ=ABC-5:30 {command}" for command in unsquashfs(table)])


def test_superblocks(sides):
    settings = [
        "-comp xz -Xbcj x86,arm -Xdict-size 64K -no-fragments -no-exports -noI",
        "-comp xz -Xdict-size 64K -tailends -noId",
        "-Xcompression-level 3 -Xstrategy default,fixed -no-xattrs -noD -noF -no-duplicates",
        "-Xwindow-size 9",
        "-comp lzo -Xcompression-level 3 -noX",
        "-comp lzo -Xalgorithm lzo1x_1_12",
        "-comp lz4 -Xhc",
        "-comp zstd -Xcompression-level 3 -mkfs-time 86400",
    ]
    sides.prepare("".join(f"mksquashfs tree/etc image{i} {flags}\n" for i, flags in enumerate(settings)))
    tree = {"a": File(b"x", gid=4), "b": File(b"y", uid=5)}
    write_image(sides.folder / "image-2", tree, version=2, check_data=True)
    write_image(sides.folder / "image-3", tree, version=3, big_endian=True)
    sides.compare("for image in image*; do unsquashfs -s $image; done", stdout=True)


EXTRACTIONS = """
    image
    -d out -n image
    -dest . -q image a
    -d '' image
    -d no/parent image
    -d - -quiet -no-progress image a
    -f -d out image
    -i image
    -linfo -full -UTC image
    -info -q image a
    -percentage image
    -n -percentage -q image nothing
    -percentage -n image a
    -all-time 5 image
    -all 'Wed Feb 15 21:02:39 GMT 2023' image a
    -no-xattrs image
    -no -x image
    -no-xattrs -user-xattrs image
    -u -no image
    -xattrs-include '^user.' image
    -no -xattrs-exclude '^user.' image
    -xattrs-include 'user|sec' -xattrs-exclude 'a$|plain' image
    -xattrs-include trusted -xattrs-include security image
    -xattrs-include '(' image
    -p 1 -mem 8M image a
    -processors 3 -mem-percent 5 -da 4 -fr 4 image a
    -st -q -n image a
    -no-exit image
    -ig image
    -strict-errors -ignore-errors image
"""


@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
def test_extraction(linked, user):
    ours, theirs = compare_all(linked, [f"umask 077; {line}" for line in unsquashfs(EXTRACTIONS)], user=user)
    refusals = [re.findall("(?m)^(?!.*no/parent).*not superuser.*", side.stderr) for side in (ours, theirs)]
    assert sorted(refusals[0]) == sorted(refusals[1]) and bool(refusals[0]) == user


@pytest.mark.skipif(not shutil.which("fakeroot"), reason="needs fakeroot")
@pytest.mark.unsanitized
def test_under_fakeroot(linked):
    listing = "find out -printf '%p %M %U %G\\n' | sort"
    script = shlex.quote(f"unsquashfs -n -no-xattrs -d out image; {listing}; rm -r out")
    ours, _ = linked.compare(f"fakeroot bash -ec {script}", stdout=True, user=True)
    assert "out/tty c" in ours.stdout and "out/set-id -rwsr-sr-x 5" in ours.stdout


def test_a_large_minor_number(tmp_path):
    image = write_image(tmp_path / "image", {"d": Device("c", 5, 300)})
    assert b" 5,300 " in run(COMPAT / "unsquashfs", "-lls", image).stdout
    assert b" 5 300\n" in run(COMPAT / "unsquashfs", "-pf", "-", image).stdout


def test_through_a_shared_daemon(linked, bus):
    with bus.daemon("--user"), bus.client() as client:
        compare_all(linked, ["unsquashfs -excludes image a/b", "unsquashfs -pf - image a"])
        assert [job["Kind"] for job in client.jobs()] == ["unpack"] * 2


def test_percentages_rise_to_100(tmp_path):
    image = write_image(tmp_path / "image", varied_tree())
    done = run(COMPAT / "unsquashfs", "-q", "-percentage", "-d", tmp_path / "out", image)
    numbers = [int(word) for word in done.stdout.split()]
    assert numbers == sorted(set(numbers)) and numbers[-1] == 100


def test_an_offset(linked):
    linked.prepare("(head -c 2048 /dev/zero; cat image) >shifted")
    commands = [
        "unsquashfs -o 2K ../shifted",
        "unsquashfs ../shifted",
        "unsquashfs -offset 2048 -pf - ../shifted",
    ]
    compare_all(linked, [*commands, "sqfscat -o 2k ../shifted hard"])


def test_editing_a_pseudo_file_and_packing_it(sides):
    sides.prepare(PACK)
    sides.compare(
        "unsquashfs -pf pseudo image; sed -i '0,/# START OF DATA/s/a.conf/z.conf/' pseudo\n"
        "mksquashfs - edited.sqfs -pf pseudo"
    )


def test_a_destination_with_entries(linked):
    """After a fatal error the original leaves what it got to, so then only the old entry is looked at."""
    old = "mkdir -p out/a; echo old | tee out/a/f out/hard out/to-b >out/other; touch -d @1 out/*; "
    old += "unsquashfs -n -d out"
    compare_all(
        linked,
        [
            f"{old} image Test",
            "mkdir real; ln -s real out; touch -h -d @1 out; unsquashfs -no -d out image a",
            "mkdir -p out/hard out/to-f; unsquashfs -f -d out image",
            f"{old} image to-b Test",
            f"{old} -no-exit image to-b",
            f"{old} -ig image a Test",
            f"{old} -force image a hard to-b",
            *(
                f"{old} {words}; echo $?; cat out/a/f out/hard out/to-b; rm -r out"
                for words in ("image a", "image hard", "-ig image hard", "-st image to-b")
            ),
        ],
    )


def test_force_never_writes_through_a_link(linked):
    script = "mkdir -p out/a other; ln -s ../../other out/a/b; ln -s ../other out/Test; ln -s . other/a"
    ours = linked.run_one(f"{script}; unsquashfs -f -d out image", COMPAT)
    assert (ours.status, re.findall(r"symbolic link (\S+)", ours.stderr)) == (0, ["out/Test", "out/a/b"])
    assert "out/a/b/g" in ours.entries and [name for name in ours.entries if "other/" in name] == ["other/a"]


def test_fatal_errors_of_a_user(linked):
    device = Device("b", 8, 0)
    write_image(linked.folder / "devices", {"a": device, "b": device, "c": b""})
    fatal = ["-st image tty", "-st image set-id", "../devices"]
    commands = [f"unsquashfs -n {words}; echo $?; rm -rf squashfs-root" for words in fatal]
    compare_all(linked, [*commands, "unsquashfs -ig -n ../devices"], user=True)


def test_pseudo_files(linked):
    write_image(linked.folder / "varied", varied_tree())
    table = """
        -pf out image
        -pseudo-file out -percentage image a
        -pf out -n -all-time 7 -no-xattrs image
        -pf - -xattrs-exclude plain -xattrs-include user image
        -pf no/parent image
        -pf - -excludes ../varied dev/big >out
        -pf - -excludes ../varied dev/big | cat >out
    """
    compare_all(linked, unsquashfs(table))


def test_what_a_pseudo_file_garbles_gets_a_warning(tmp_path):
    links = {"backslash": Symlink("x\\"), "return": Symlink("x\r"), "two": Symlink("x\\\\")}
    image = write_image(tmp_path / "image", {"#a": b"", "b\nc": b"", "d": {"#fine": b""}, **links})
    warnings = run(COMPAT / "unsquashfs", "-pf", "-", image).stderr.decode()
    assert re.findall(r"/(\S+) will not be read back", warnings) == ["#a", r"b\x0ac", "backslash", "return"]


@pytest.mark.parametrize(
    "entry", [Symlink("x\nb f 644 0 0 date"), File(b"", xattrs={"user.x\nb f 644 0 0 date #": b"1"})]
)
def test_an_image_cannot_add_lines_to_its_pseudo_file(tmp_path, entry):
    done = run(COMPAT / "unsquashfs", "-pf", "-", write_image(tmp_path / "image", {"a": entry}), status=1)
    assert b"line break" in done.stderr and b"date" not in done.stdout


@pytest.mark.parametrize("program", ["sqfscat", "unsquashfs -cat"])
def test_cat(linked, program):
    patterns = """
        a/f a nothing a/nothing/x 'a/*' to-f to-b/g absolute dangling a/out loop fifo tty ./a/../hard
        . .. / '' a/f/x 'to-?' '*/g' to-b to-f/ to-b/../f a/back a/b/.. holes 'a/b/!(x).gz' to-f/x
    """
    others = ["-r image '^a$/f|back'", "-regex image '('", "-no-wild image 'a/*' hard", "-st image a hard"]
    others += ["-no-exit image a hard", "-p 1 -mem 8M -ig image hard Test/other", "missing hard"]
    commands = [f"image {pattern} a/b/g" for pattern in patterns.split()] + others
    ours, theirs = compare_all(linked, [f"{program} {words}" for words in commands])
    messages = re.compile("(?m)^cat: (?:invalid regex|/odd|.*)")
    assert messages.findall(ours.stderr) == messages.findall(theirs.stderr) != []


def test_cat_of_a_large_file(linked):
    """It takes another way than the small ones around it, and ends quietly if its reader does."""
    large = text(1, 9000) + bytes(5 << 20) + text(2, 300_000)
    write_image(linked.folder / "large", {"a": b"small", "d": {"e": {"f": large}}, "l": Symlink("d/e")})
    commands = ["sqfscat ../large a l/f a d/e/f a >out", "sqfscat ../large l/f | head -c 9"]
    ours, _ = compare_all(linked, commands)
    assert ours.stderr == ""
    assert run(COMPAT / "sqfscat", linked.folder / "large", status=1).stdout == b""


def test_callers(sides):
    sides.prepare(PACK)
    snapd = [
        "unsquashfs -no-xattrs -n -f -d out -data-queue 16 -frag-queue 16 image '*'",
        "unsquashfs -n -i -d out image etc/a.conf",
        "unsquashfs -no-progress -dest . -l image",
        "unsquashfs -no-progress -dest . -ll image",
        "unsquashfs -n -s image",
        "unsquashfs -pf - image >out",
    ]
    enroot = ["unsquashfs -no-progress -processors 2 -user-xattrs -f -d out image", "unsquashfs -s image"]
    rauc = ["exec 7<image; unsquashfs -dest out /proc/$BASHPID/fd/7 etc/a.conf; true"]
    all_but_var = r"^(.{0}[^v]|.{1}[^a]|.{2}[^r]|.{3}[^\x2f]).*$"
    apptainer = [f"unsquashfs -user-xattrs -r -percentage -f -d out image '{all_but_var}'"]
    for user in (False, True):
        compare_all(sides, snapd + enroot + rauc + apptainer, user=user)


@pytest.mark.skipif(not shutil.which("diffoscope"), reason="needs diffoscope")
@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
def test_diffoscope(sides, user):
    change = "echo 'a new line' >>tree/etc/deep/c.conf; ln -sfn top tree/link"
    sides.prepare(f"{PACK}; mv image a; {change}; {PACK}; mv image b")
    ours, _ = sides.compare("diffoscope --no-progress a b", status=1, stdout=True, user=user)
    assert (
        "etc/deep/c.conf" in ours.stdout
        and "a new line" in ours.stdout
        and "+destination: top" in ours.stdout
    )


def random_pattern(rng, paths, syntax):
    """Only the last piece can match a file. The original frees memory twice if another does."""

    def piece(name, is_last):
        if syntax == "-regex":
            return rng.choice([f"^{re.escape(name)}$", f"{name[-1]}$", *[".", "^[aZ]"] * is_last])
        if syntax:
            return name
        wide = ["*", "**", f"!({name})", "[aZ.]*"] if is_last else ["**d", "[aZ.]*d"]
        return rng.choice([name, name, name, f"*{name[-1]}", "?" + name[1:], *wide])

    *folders, last = rng.choice(paths).split("/")
    return "/".join([*(piece(name, False) for name in folders), piece(last, True)])


def random_command(rng, paths):
    syntax = rng.choice(["", "", "", "-regex", "-no-wildcards", "-follow"])
    optional = ["-max-depth 2", "-all-time 9", "-no-xattrs", "-xattrs-exclude 1", "-force", "-quiet", "-n"]
    optional += ["-full", "-user-xattrs", "-ignore-errors", "-no-exit-code", "-d top", "-UTC", "-p 1"]
    # The original's -cat crashes on some regular expressions.
    modes = ["", "", "", "-li", "-llc", "-lln", "-pf out", "" if syntax == "-regex" else "-cat"]
    words = ["unsquashfs", syntax, rng.choice(modes)]
    words += [flag for flag in optional if rng.random() < 0.2]
    if rng.random() < 0.5:
        tails = [path.split("/", 1)[-1] for path in paths]
        excludes = [random_pattern(rng, paths, syntax), "... " + random_pattern(rng, tails, syntax)]
        words += ["-ex", shlex.join(excludes), r"\;"]
    patterns = [random_pattern(rng, paths, syntax) for _ in range(rng.choice([0, 1, 3, 12]))]
    return (
        f"umask {rng.choice(['022', '027', '0'])}; {' '.join(words)} image {shlex.join(patterns)}"
        + " >out" * ("-cat" in words)
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_flags_and_patterns(sides, seed):
    shutil.rmtree(sides.folder / "tree")
    tree = make_tree(sides.folder / "tree", seed, n_entries=90)
    for folder, _, _ in list(os.walk(tree, topdown=False))[:-1]:
        os.rename(folder, folder + "d")
    paths = sorted(str(path.relative_to(tree)) for path in tree.rglob("*"))
    # The original misprints a large minor number.
    sides.prepare(f"find tree -type b,c -delete -exec mknod {{}} c 300 255 ';'; {PACK} -b 4K; rm -r tree")
    rng = random.Random(seed)
    compare_all(sides, [random_command(rng, paths) for _ in range(20)], user=seed % 2 == 1)


def test_a_long_list_of_paths(tmp_path):
    """Trying each path on each entry would take over a billion steps. The limit is on CPU time."""
    empty = File(b"")
    names = [f"[{i}]" for i in range(50_000)]
    image = write_image(tmp_path / "image", {"d": dict.fromkeys(names, empty)})
    (tmp_path / "all").write_text("".join(f"d/\\{name}\n" for name in names))
    (tmp_path / "most").write_text("".join(f"d/\\{name}\n" for name in names[2:]))
    limited = ["prlimit", "--cpu=10", COMPAT / "unsquashfs", "-d", "out", "-ef", "all"]
    assert run(*limited, "-l", image, cwd=tmp_path).stdout.count(b"\n") == len(names) + 2
    run(*limited, "-excf", "most", image, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "out/d")) == names[:2]


def test_ignoring_errors_leaves_out_what_does_not_fit(tmp_path):
    files = {"a": b"first", "b": text(1, 3_000_000), "c": text(2, 900_000), "d": b"last"}
    image = write_image(tmp_path / "image", files)
    with mounted("tmpfs", "tmpfs", "size=512K") as small:
        run(COMPAT / "unsquashfs", "-d", small / "fatal", image, status=1)
        done = run(COMPAT / "unsquashfs", "-p", "1", "-ig", "-d", small / "out", image, status=2)
        assert b"No space left" in done.stderr
        left = {path.name: path.read_bytes() for path in (small / "out").iterdir()}
        assert "a" in left and left.items() <= {"a": b"first", "d": b"last"}.items()
        assert b"created %d file" % len(left) in done.stdout


@pytest.mark.parametrize("words", ["-ig image", "-pf out image", "-cat image b"])
def test_damage_is_always_an_error(tmp_path, words):
    write_damaged_image(tmp_path / "image")
    run(COMPAT / "unsquashfs", *words.split(), cwd=tmp_path, status=1)
    assert not (tmp_path / "squashfs-root/b").exists()
    assert "-pf" not in words or (tmp_path / "out").read_bytes() == b""
