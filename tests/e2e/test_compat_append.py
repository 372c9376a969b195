# SPDX-License-Identifier: LGPL-2.1-or-later
"""Appending, -recover, -stream and -fix, compared with the originals."""

import os
import random

import pytest

from support.originals import COMPAT, ORIGINALS, needs_originals
from support.programs import BUILD

pytestmark = [*needs_originals, pytest.mark.slow]

QUIET = "-quiet -no-progress -no-recovery -processors 1"


def pack(sources, words="", image="a.sqfs"):
    return f"mksquashfs {sources} {image} {QUIET} {words}"


@pytest.fixture
def sides(sides):
    sides.prepare(
        """mkdir -p more/etc more/dir; seq 70000 > more/top; echo a > more/etc/x; echo b > more/file
        ln more/file more/dir/again; chown 3:4 more; chmod 711 more
        setfattr -n user.more -v 1 more more/file
        find more -exec touch -d @1500000000 {} +"""
    )
    return sides


@pytest.mark.parametrize(
    "sources, words",
    [
        ("more", ""),
        ("more", "-keep-as-directory"),
        ("more", "-keep-as-directory -root-becomes original-root"),
        ("more", "-root-becomes dir -all-root"),
        ("tree", ""),
        ("more/top tree/top more/etc", ""),
        ("more/etc/x more/dir", "-no-strip"),
        ("more", "-force-uid 9 -force-file-mode 400 -root-mode 700 -all-time 9"),
        ("more", "-xattrs-exclude ^user -xattrs-add trusted.new=1 -e dir/again"),
        (
            "more",
            "-p 'top_1 m 600 1 1' -p 'etc_1/new d 700 1 1' -p 'copy l tree/top' -p 'f f 644 0 0 seq 9'",
        ),
        ("more", "-comp xz -b 4K -noI -noD -no-fragments -no-exports -no-duplicates -tailends -no-xattrs"),
        ("more", "-action 'exclude@name(file)' -action 'chmod(600)@type(f)'"),
        ("-", "-p '/ D 5 700 1 1' -p 'new d 700 1 1'"),
        ("more", "-noappend -root-becomes unused"),
    ],
)
def test_options_reach_only_the_new_part(sides, sources, words):
    sides.prepare(pack("tree"))
    sides.compare(pack(sources, words))


@pytest.mark.parametrize(
    "words",
    [
        "-comp xz -b 16K -Xbcj x86 -Xdict-size 8K",
        "-comp zstd -Xcompression-level 3 -no-exports -tailends",
        "-comp lz4 -Xhc -no-fragments -no-duplicates",
        "-comp lzo -noI -noF -no-xattrs",
        "-no-compression -nopad",
    ],
)
def test_the_images_settings_win(sides, words):
    sides.compare(f"{pack('tree', words)}; SOURCE_DATE_EPOCH=1400000000 {pack('more', '-xattrs -exports')}")


def test_the_messages(sides):
    sides.prepare(pack("tree", "-comp lzo -noD -b 8K"))
    ours, theirs = sides.compare(
        "mksquashfs more/top tree/top a.sqfs -no-progress -no-recovery -processors 1"
    )

    head = theirs.stdout[: theirs.stdout.index("All -b")]
    assert "Appending to existing" in head and ours.stdout.startswith(head)
    assert ours.stderr == theirs.stderr != ""


@pytest.mark.parametrize("first, shares", [("", True), ("-tailends -b 4K", True), ("-no-duplicates", False)])
def test_content_that_the_image_has_is_not_stored_again(sides, first, shares):
    chance = random.Random(1)
    (sides.folder / "v1").mkdir()
    for i, size in enumerate([3000, 3000, 3000, 200_000, 200_000, 1_500_000]):
        (sides.folder / f"v1/{i}").write_bytes(chance.randbytes(size))
    sides.prepare(
        f"""truncate -s 9M v1/5; echo end >> v1/5; cp -a --sparse=never v1 v2
        printf changed | dd of=v2/4 bs=1 seek=199000 conv=notrunc; touch -d @5 v?/*; {pack("v1", first)}"""
    )

    sides.compare(pack("v2", "-root-becomes old"))
    growth = os.path.getsize(sides.work / "a.sqfs") - os.path.getsize(sides.folder / "a.sqfs")
    assert 190_000 < growth < 210_000 if shares else growth > 1_900_000


def test_an_offset_keeps_what_is_before_the_image(sides):
    sides.prepare(pack("tree", "-offset 1001", "app") + "; printf runtime | dd of=app conv=notrunc")
    split = "head -c 1001 app > head; tail -c +1002 app > a.sqfs; rm app; truncate -s %4096 a.sqfs"
    sides.compare(f"{pack('more', '-offset 1001', 'app')}; {split}")
    assert (sides.work / "head").read_bytes().startswith(b"runtime")


def test_a_block_device(sides):
    sides.prepare(pack("tree") + "; truncate -s 2M a.sqfs")
    attach = "device=$(losetup -f --show a.sqfs); trap 'losetup -d $device' EXIT"
    ours, _ = sides.compare(f"{attach}; {pack('more', image='$device')}; sync $device")
    assert "a.sqfs:top_1" in ours.entries


def test_many_clashes_are_counted(sides):
    sides.prepare("mkdir many; cd many; touch -d @5 n{1..300} .; cd ..; " + pack("many"))
    ours, _ = sides.compare(pack("many"))
    assert ours.stderr.count("already used") == 256 and "and 43 more" in ours.stderr


def test_an_empty_file_is_no_image_to_append_to(sides):
    """The original refuses it, and so the file that mktemp makes."""
    assert "a.sqfs:top" in sides.run_one("touch a.sqfs; " + pack("more"), COMPAT).entries


def test_an_id_offset_leaves_the_old_entries_alone(sides):
    """The original moves their ids again with each append."""
    sides.prepare(pack("tree"))
    entries = sides.run_one(pack("more", "-uid-gid-offset 5"), COMPAT).entries
    assert (entries["a.sqfs:bin"]["uid"], entries["a.sqfs:dir"]["uid"]) == (0, 5)


@pytest.mark.parametrize(
    "script",
    [
        pack("more", image="tree/top"),
        pack("more", "-offset 100"),
        pack("more", "-p 'top m 600 1 1'"),
        pack("more/file", "-p 'etc/new d 700 1 1'"),
        pack("more", "-root-becomes old -p 'old x user.a=1'"),
        "cd more; " + pack("top", "-no-strip", "../a.sqfs"),
        "cd more; echo top | " + pack("-", "-cpiostyle", "../a.sqfs"),
        "tar -c more | " + pack("-", "-tar"),
    ],
)
def test_a_refusal_leaves_the_image_alone(sides, script):
    sides.prepare(pack("tree"))
    sides.compare(script, status=1)
    assert (sides.work / "a.sqfs").read_bytes() == (sides.folder / "a.sqfs").read_bytes()


def test_the_old_root_needs_a_plain_name(sides):
    """The original makes an image that cannot be read."""
    sides.prepare(pack("tree"))
    outcome = sides.run_one(pack("more", "-root-becomes a/b"), COMPAT)
    assert outcome.status == 1 and "cannot be a name" in outcome.stderr


def test_appends_at_the_same_time_lose_nothing_in_silence(sides):
    sides.prepare(pack("tree"))
    one = pack("more/file", '-p "n$i d 700 0 0"')
    outcome = sides.run_one(f"for i in 1 2 3 4; do ({one} && echo $i) & done; wait", COMPAT)
    assert {i for i in "1234" if f"a.sqfs:n{i}" in outcome.entries} == set(outcome.stdout.split()) != set()


def test_recovery_from_the_originals_file(sides):
    """A pseudo file's command copies the recovery file while the original has it."""
    keep = "-recovery-path . -p 'z f 644 0 0 cp squashfs_recovery* saved'"
    sides.prepare(f"{pack('tree')}; cp a.sqfs newer; mksquashfs more newer {keep}")
    good = (sides.folder / "a.sqfs").read_bytes()
    tables = int.from_bytes(good[64:72], "little")
    (sides.folder / "a.sqfs").write_bytes(good[:tables] + bytes(len(good) - tables))

    refused = "for x in 'newer -recover saved' 'a.sqfs -recover newer'; do mksquashfs - $x || echo $?; done"
    sides.compare(f"{refused}; mksquashfs dummy a.sqfs -recover saved", stdout=True)
    assert (sides.work / "a.sqfs").read_bytes() == good


@pytest.mark.parametrize("seed", range(6))
def test_random_appends(sides, seed):
    chance = random.Random(seed)
    pool = [chance.randbytes(size) for size in (0, 1, 100, 100, 4096, 4097, 20_000, 20_000)]
    steps = [pack("tree", chance.choice(["-b 4K", "-b 8K -tailends", "-b 4K -no-fragments -comp zstd"]))]
    for i in range(3):
        for name in chance.sample(["a", "b", "top", "d/a", "d/b", "etc/e/f", "link"], 4):
            (sides.folder / f"s{i}/{name}").parent.mkdir(parents=True, exist_ok=True)
            (sides.folder / f"s{i}/{name}").write_bytes(chance.choice(pool))
        words = [
            "-all-root",
            f"-root-becomes r{i}",
            "-keep-as-directory",
            f"-p 'p{i} f 600 1 1 cat tree/top'",
        ]
        steps.append(pack(f"s{i}", " ".join(chance.sample(words, chance.randrange(3))) + f" -all-time {i}"))
    sides.compare("; ".join(steps))


@pytest.mark.parametrize(
    "script",
    [
        "mksquashfs tree - -stream -no-progress | cat > a.sqfs; mksquashfs -fix a.sqfs",
        "mksquashfs tree ignored -stream -quiet -comp lz4 > a.sqfs; mksquashfs -fix a.sqfs",
        "tar -C tree -c etc top | sqfstar -stream unused > a.sqfs; sqfstar -fix a.sqfs",
        f"mksquashfs tree - -stream -nopad > s; {ORIGINALS}/unsquashfs -d out s; rm s",
        f"mksquashfs tree - -stream > a.sqfs; {ORIGINALS}/mksquashfs -fix a.sqfs",
        f"{ORIGINALS}/mksquashfs tree - -stream > a.sqfs; unsquashfs a.sqfs; mksquashfs -fix a.sqfs",
    ],
)
def test_streams(sides, script):
    sides.compare(script)


@pytest.mark.parametrize(
    "script",
    [
        "mksquashfs -fix a.sqfs",
        "mksquashfs tree - -stream -offset 8",
        "unsquashfs -l cut",
        "mksquashfs -fix cut",
        "mksquashfs more s",
    ],
)
def test_streams_that_are_refused(sides, script):
    sides.prepare(pack("tree") + "; mksquashfs tree - -stream > s; head -c -1 s > cut")
    assert sides.run_one(script, COMPAT).status == 1
    assert all(
        (sides.work / x).read_bytes() == (sides.folder / x).read_bytes() for x in ("a.sqfs", "cut", "s")
    )


def test_sqfsctl_reads_a_stream_and_says_what_it_lacks(sides):
    sides.prepare("mksquashfs tree - -stream > s")
    sqfsctl = BUILD / "tools/sqfsctl"
    script = f"{sqfsctl} cat s top | cmp - tree/top; {sqfsctl} verify s; {sqfsctl} repack s new || echo no"
    outcome = sides.run_one(script, COMPAT)
    assert outcome.status == 0 and "new" not in outcome.entries
    assert outcome.stderr.count("mksquashfs -fix") == 2
