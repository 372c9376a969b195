# SPDX-License-Identifier: LGPL-2.1-or-later
"""The flags and the documented examples of mksquashfs and sqfstar, each against the original."""

import os
import re
from pathlib import Path

import pytest

from support.originals import COMPAT, ORIGINALS, TIME, needs_originals, shell
from support.programs import run
from support.snapshots import kernel_snapshot, mounted

pytestmark = [*needs_originals, pytest.mark.slow]

TAR = "tar --xattrs --xattrs-include='*' --sort=name -C tree -c"
WHOLE_TAR = (
    f"{TAR} ./{{bin,empty,etc,fifo,link,top,var}}"  # but for the root, which the original passes over
)


def script_for(words):
    """IMAGE stands for the output. Words that name no program are those of mksquashfs."""
    words = words.replace("IMAGE", "a.sqfs")
    return words if re.search("mksquashfs|sqfstar", words) else f"mksquashfs {words}"


@pytest.mark.parametrize(
    "words",
    [
        # NixOS, Talos and Flatcar, and Apptainer.
        "$PWD/tree/{bin,etc,top,link} IMAGE -no-hardlinks -keep-as-directory -all-root -b 1048576 -comp xz"
        " -Xdict-size 100% -processors 2 -root-mode 0755",
        "$PWD/tree/{bin,etc/deep,top} IMAGE -no-strip -no-hardlinks -all-root -repro-time 0",
        "tree IMAGE -all-root -noappend -comp zstd -Xcompression-level 18 -xattrs-exclude '^trusted\\.'",
        "tree IMAGE -noappend -all-root -percentage -mem 64M -processors 2",
        # Sources.
        "tree/top IMAGE",
        "tree/etc $PWD/tree/var tree/top tree/link IMAGE",
        "tree IMAGE -keep-as-directory",
        "tree/top tree/bin/../top tree/etc/. tree/etc/deep/.. IMAGE",
        "cd tree/etc; mksquashfs . .. ../../IMAGE",
        "ln -s tree/etc to; mksquashfs to/ to/deep IMAGE; mksquashfs to/ b.sqfs; mksquashfs to c.sqfs",
        "tree/etc/deep/c.conf tree/var/log tree/var tree/top IMAGE -no-strip",
        "cd tree; mksquashfs ./top etc/deep/ link ../IMAGE -tarstyle",
        "cd tree/etc; mksquashfs ../bin/tool ../top ../../IMAGE -no-strip",
        "cd tree/etc; mksquashfs ../bin/tool deep ../../IMAGE -no-strip -keep-as-directory",
        "find $PWD/tree | mksquashfs - IMAGE -cpiostyle -all-time 1",
        "find tree -name '*.conf' | mksquashfs - IMAGE -cpiostyle",
        "cd tree; touch $'new\\nline'; find . -print0 | mksquashfs - ../IMAGE -cpiostyle0",
        "printf 'tree/etc\\n\\ntree/var/log/\\ntree/etc\\ntree/top' | mksquashfs - IMAGE -cpiostyle",
        "echo . | mksquashfs - IMAGE -cpiostyle",
        "echo old > IMAGE; find . | mksquashfs - IMAGE -cpiostyle -noappend",
        "tree IMAGE -max-depth 0",
        "tree IMAGE -max-depth 2",
        "tree/etc tree/top IMAGE -max-depth 2",
        "tree/etc/deep tree/var IMAGE -no-strip -max-depth 2",
        "tree IMAGE -no-hardlinks -no-duplicates",
        # Excludes that are files of the host.
        "tree IMAGE -e top etc/deep",
        "tree IMAGE -e fifo -e link",
        "tree IMAGE -e . ./top ./tree/fifo 'etc/*' '... a.conf' bin/../link",
        "tree/etc tree/var IMAGE -e deep $PWD/tree/var/log log/nothing etc",
        "tree/etc tree/var IMAGE -e .",
        "cp -a tree/top .; mksquashfs tree/top top IMAGE -e ./tree/top",
        "tree/etc/deep/c.conf tree/var IMAGE -no-strip -e ./tree/etc/deep/c.conf log tree/var/tty",
        "find tree | mksquashfs - IMAGE -cpiostyle -e ./tree/etc tree/var",
        "touch tree/{'top ','#a',' b'}; printf 'top \\n#fifo\\n\\\\#a\\n\\\\ b\\n  link\\n\\n' > list;"
        " mksquashfs tree IMAGE -ef list -e empty; mksquashfs tree b.sqfs -ef list -wildcards",
        # Excludes that are patterns.
        "tree IMAGE -wildcards -e 'etc/*.conf' '*/[Ll]og/x*' top",
        "tree IMAGE -wildcards -e 'etc/!(*b*).conf' '@(fifo|link)' 'var/[z]'",
        "tree IMAGE -wildcards -e '... *.conf' '... /tool'",
        "tree IMAGE -wildcards -e '... [Dd]eep/*.conf' '... ' ''",
        "tree IMAGE -wildcards -e '... !(a*).conf'",
        "tree IMAGE -wildcards -e '**/c.conf' '**/tool' '**(x)p'",
        "tree IMAGE -wildcards -e . .. etc/./a.conf bin/../top var//log/",
        "tree/top tree/top tree/etc IMAGE -wildcards -e top 'etc/d*'",
        "tree/etc tree/var IMAGE -no-strip -wildcards -e tree/etc/deep var",
        "tree IMAGE -regex -e '^etc$/conf' '... ^t.o' 'ink|ifo'",
        "tree IMAGE -wildcards -regex -e 'bin/.' 'etc/../..'",
        "tree IMAGE -regex -wildcards -e 'bin/.' 't*'",
        # Times.
        "tree IMAGE -mkfs-time 0 -root-time 0",
        "tree IMAGE -all-time now",
        "tree IMAGE -fstime 'Wed Feb 15 21:02:39 GMT 2023' -inode-time '2001-02-03 04:05' -root-time 7",
        "tree/etc tree/top IMAGE -mkfs-time inode",
        "tree IMAGE -root-time inode -mkfs-time ''",
        "tree IMAGE -inode-time inode -root-time 2000000000",
        "tree/etc tree/top IMAGE -repro -p 'new d 755 0 0'",
        "tree IMAGE -repro-time '1 Jan 2020' -mkfs-time 1577836800",
        f"tree/etc tree/top IMAGE -repro-time {TIME + 1000}",
        f"tree IMAGE -repro-time {TIME + 1000} -inode-time {TIME + 1000}",
        f"SOURCE_DATE_EPOCH={TIME + 500} mksquashfs tree IMAGE -root-time 2000000000",
        "SOURCE_DATE_EPOCH=1700000000 mksquashfs tree/etc tree/top IMAGE -p 'new d 755 0 0'",
        "SOURCE_DATE_EPOCH=1700000000 mksquashfs tree/etc tree/top IMAGE -repro",
        # Owners and modes.
        "tree IMAGE -force-uid daemon -force-gid daemon",
        "tree IMAGE -root-uid 3 -root-gid adm -uid-gid-offset 100000",
        "tree IMAGE -root-uid 3 -all-root -force-gid 4 -uid-gid-offset 10",
        "tree IMAGE -force-dir-mode 0700 -force-file-mode 0666",
        "tree IMAGE -force-file-mode go-w,u+rw -force-dir-mode ugo+r,go-w -root-mode 0",
        "tree IMAGE -force-file-mode a=X,g+s,o=u+t-x,+w -force-dir-mode =rx,u+ws,g=o",
        "tree IMAGE -root-mode go-rx,+t -default-uid 4",
        "tree/top IMAGE -root-mode go-w",
        # Extended attributes.
        "tree IMAGE -xattrs-include '^user.'",
        "tree IMAGE -no-xattrs -xattrs-exclude trusted -xattrs-exclude '^user.'",
        "tree IMAGE -xattrs-include note -xattrs-exclude '^t' -xattrs-add trusted.note=new",
        "tree IMAGE -xattrs-add 'user.a=hello world' -xattrs-add user.b=0saGVsbG8gd29ybGQ= -xattrs-add"
        " security.c=0x6800ff -xattrs-add 'user.d=0thello\\040world\\012' -xattrs-add 'user.\"e f\\==g=h'",
        # What only tunes the original.
        "tree IMAGE -single-reader -throttle 0 -limit 100 -overcommit 50 -mem-percent 10 -not-reproducible",
        "tree IMAGE -small-readers 2 -block-readers 2 -mem 100M -exit-on-error -b 4Kbytes",
        # Tars.
        f"{WHOLE_TAR} | sqfstar IMAGE",
        f"{TAR} . | gzip | zcat | sqfstar -comp xz -b 1M -root-uid 2 -root-gid 3 -root-mode 0755 IMAGE",
        f"{WHOLE_TAR} | sqfstar -all-time now -force-uid daemon -force-file-mode ugo+r,go-w IMAGE",
        f"{WHOLE_TAR} | sqfstar -exports -no-tailends -no-hardlinks -xattrs-include ^user. IMAGE",
        f"{WHOLE_TAR} > tar; sqfstar -no-hardlinks -xattrs-add user.a=b IMAGE < tar; rm tar",
        f"{WHOLE_TAR} | sqfstar IMAGE etc/a.conf var/log 't*' '... *.c[a-z]nf'",
        f"{WHOLE_TAR} | sqfstar IMAGE bin/again",
        f"{WHOLE_TAR} | sqfstar -regex IMAGE '^e/p$' '... ^t.[yl]'",
        f"{TAR} etc/deep/c.conf | sqfstar -repro -default-mode g+w -default-uid 3 -default-gid adm IMAGE",
        f"{TAR} etc/deep/c.conf | sqfstar -default-mode 711 -root-mode o-w -root-uid 5 -default-uid 3 IMAGE",
        f"{TAR} etc/deep/c.conf | SOURCE_DATE_EPOCH=1700000000 sqfstar IMAGE",
        f"{TAR} --owner nameless:77 --group nameless:78 top | sqfstar IMAGE",
        f"{TAR} --owner daemon:77 top | sqfstar -numeric-owner IMAGE",
        f"({TAR} etc; {TAR} --mode 600 top) | sqfstar -ignore-zeros IMAGE",
        "cd tree/etc; tar -cP ../top deep | sqfstar ../../IMAGE",
        f"echo old > IMAGE; {TAR} top | sqfstar -force IMAGE",
        f"{WHOLE_TAR} | mksquashfs - IMAGE -tar",
        f"{WHOLE_TAR} | mksquashfs - IMAGE -tar -no-exports -no-tailends -wildcards -e 'etc/*'",
    ],
)
def test_the_image_is_the_originals(sides, words):
    ours, _ = sides.compare(script_for(words))
    assert "a.sqfs:." in ours.entries


@pytest.mark.parametrize(
    "words",
    [
        "- IMAGE",
        "tree - IMAGE",
        ". IMAGE -no-strip",
        "tree/etc/../top IMAGE -no-strip",
        "ln -s tree to; mksquashfs to/top IMAGE -no-strip",
        "echo tree/missing | mksquashfs - IMAGE -cpiostyle",
        "tree IMAGE -cpiostyle",
        "- IMAGE -cpiostyle -tar",
        "- IMAGE -tar -pf -",
        "- IMAGE -tar -max-depth 1",
        "tree IMAGE -max-depth -1",
        "tree IMAGE -wildcards -e ./top",
        "tree IMAGE -regex -e '('",
        "tree IMAGE -exit-on-error -e ./missing",
        "echo 'missing 1' > list; mksquashfs tree IMAGE -exit-on-error -sort list",
        "echo 'top 1' > list; mksquashfs tree tree/. IMAGE -sort list",
        "tree IMAGE -mkfs-time 'no such day'",
        "tree IMAGE -mkfs-time -4",
        "tree IMAGE -all-time 4294967296",
        "tree IMAGE -repro -mkfs-time 4",
        "tree IMAGE -repro-time 4 -inode-time 5",
        "tree IMAGE -root-time 4 -root-time inode",
        "tree IMAGE -root-mode u+q",
        "tree IMAGE -force-file-mode 10000",
        "tree IMAGE -default-uid no-such-user",
        "tree IMAGE -xattrs-add user.note=again",
        "tree IMAGE -xattrs-add system.a=b",
        "tree IMAGE -xattrs-add user.a=",
        "tree IMAGE -xattrs-include a -no-xattrs",
        "tree IMAGE -xattrs-exclude '['",
        "tree IMAGE -Xstrategy best",
        "tree IMAGE -comp xz -Xdict-size 200%",
        "tree IMAGE -comp xz -Xdict-size 10000",
        "tree IMAGE -b 5000",
        "tree IMAGE -percentage -no-progress",
        "tree IMAGE -info-file tree/top",
    ],
)
def test_what_the_original_refuses(sides, words):
    # The original leaves a part of an image behind.
    script = f"trap 'rm -f a.sqfs' EXIT; exec < /dev/null; {script_for(words)}"
    ours, _ = sides.compare(script, status=1)
    assert ": error: " in ours.stderr


@pytest.mark.parametrize(
    "words",
    [
        "SOURCE_DATE_EPOCH=5 mksquashfs tree IMAGE -all-time 5",
        "tree IMAGE -Xcompression-level 10",
        "tree IMAGE -comp xz -Xcompression-level 3",
        "tree IMAGE -comp xz -Xdict-size 4K",
        "tree IMAGE -comp zstd -Xcompression-level 0",
        "tree IMAGE -comp lzo -Xalgorithm lzo1x_1 -Xcompression-level 3",
        "tree IMAGE -comp xz -comp gzip",
        "tree IMAGE -throttle 100",
        "tree IMAGE -progress -no-progress",
        f"{TAR} . | mksquashfs - IMAGE -tar -e fifo",
    ],
)
def test_what_the_first_release_took_still_works(sides, words):
    assert sides.run_one(f"trap 'rm -f a.sqfs' EXIT; {script_for(words)}", ORIGINALS).status == 1
    ours = sides.run_one(script_for(words), COMPAT)
    assert ours.status == 0 and ours.entries["a.sqfs:top"]["sha256"] == ours.entries["tree/top"]["sha256"]


def test_a_tar_gives_what_extracting_it_would(sides):
    """The original passes over the root, prefers this host's id for a name, and keeps the first member."""
    sides.prepare(f"chmod 750 tree; {TAR} . > input; tar -rf input -C tree --owner daemon:77 ./etc/a.conf")
    entries = sides.run_one("sqfstar a.sqfs < input", COMPAT).entries
    assert entries["a.sqfs:."]["mode"] == entries["tree"]["mode"]
    assert entries["a.sqfs:etc/a.conf"]["uid"] == 77


@pytest.mark.parametrize(
    "flags",
    [
        "-Xcompression-level 3 -Xwindow-size 8",
        "-Xstrategy default,filtered,huffman_only,run_length_encoded,fixed",
        "-Xstrategy huffman_only",
        "-Xstrategy default",
        *(f"-comp lzo -Xalgorithm lzo1x_{name}" for name in ["1", "1_11", "1_12", "1_15"]),
        "-comp lzo -Xalgorithm lzo1x_999 -Xcompression-level 4",
        "-comp lz4 -Xhc",
        "-comp xz -Xbcj x86,arm,armthumb,arm64,powerpc,sparc,ia64,riscv -Xdict-size 37.5%",
        "-comp zstd -Xcompression-level -5",
    ],
)
def test_the_codecs_options_are_recorded_and_used(sides, flags):
    ours, theirs = sides.compare(
        f"mksquashfs tree a.sqfs -quiet -no-progress -nopad {flags}; stat -c %s a.sqfs >&2;"
        f"truncate -s %4K a.sqfs; {ORIGINALS}/unsquashfs -s a.sqfs | tail -n +4",
        stdout=True,
    )
    assert 0.9 < int(ours.stderr.split()[-1]) / int(theirs.stderr.split()[-1]) < 1.03


@pytest.mark.parametrize(
    "words",
    [
        "tree/bin tree/var IMAGE",
        "tree/bin IMAGE -noappend -all-root -percentage -mem 64M",
        "tar -c tree/bin/tool | sqfstar IMAGE",
    ],
)
def test_an_ordinary_user_owns_what_is_made_up(sides, words):
    sides.compare(script_for(words), user=True)


def test_an_offset(sides):
    ours, _ = sides.compare(
        "mksquashfs tree/etc whole -o 3KB -info -quiet | grep ^file; tail -c +3073 whole > a.sqfs; rm whole;"
        "truncate -s %4K a.sqfs",
        stdout=True,
    )
    assert "a.sqfs:a.conf" in ours.entries


def test_sqfstar_takes_excludes_from_a_file(sides):
    """The original documents -ef, but fails with it."""
    sides.prepare(f"{WHOLE_TAR} > input; echo 'etc/*' > list; sqfstar theirs.sqfs 'etc/*' < input")
    shell("sqfstar -ef list ours.sqfs < input", COMPAT, sides.folder)
    ours, theirs = (kernel_snapshot(sides.folder / f"{side}.sqfs", ["mtime"]) for side in ("ours", "theirs"))
    assert ours == theirs and "etc/a.conf" not in ours


def test_no_sparse_stores_the_zeros(sides):
    sides.prepare("truncate -s 3M tree/holes")
    ours, _ = sides.compare(
        "for flag in '' -no-sparse; do mksquashfs tree/holes a$flag.sqfs -noD -quiet -no-progress $flag;"
        " stat -c %s a$flag.sqfs; done",
        stdout=True,
    )
    assert [int(size) >> 20 for size in ours.stdout.split()] == [0, 3]


@pytest.mark.parametrize("flag, kept", [("-one-file-system", True), ("-one-file-system-x", False)])
def test_mount_points(sides, flag, kept):
    with mounted("none", "tmpfs", "mode=700") as other:
        (other / "file").write_text("elsewhere")
        mounts = f"mount --bind {other} tree/empty; mount --bind {other}/file tree/top"
        ours, _ = sides.compare(f"unshare -m sh -ec '{mounts}; mksquashfs tree a.sqfs {flag}'")
    assert ("a.sqfs:empty" in ours.entries) == kept
    assert not {"a.sqfs:top", "a.sqfs:empty/file"} & ours.entries.keys()


@pytest.mark.parametrize(
    "sources, lines",
    [
        ("tree", "var 10\nvar/log/x\\ y -5\n./tree/etc/* 20\nmissing 1"),
        ("tree", "tree/var 10\ntree/etc/deep -3"),
        ("tree/etc tree/var", "deep 5\nlog 7"),
        ("tree/etc tree/var", "./tree/etc/deep 5\nlog 7"),
    ],
)
@pytest.mark.parametrize("flag", ["", "-no-strip"])
def test_sort_files_order_the_data(sides, sources, lines, flag):
    sides.prepare("rm tree/bin/again")  # the original places a file by its last name
    (sides.folder / "list").write_text(lines + "\n")
    ours, _ = sides.compare(
        f"mksquashfs {sources} a.sqfs {flag} -sort list -noD -no-fragments > /dev/null;"
        "tail -c +97 a.sqfs | head -c $(($(od -An -td8 -j64 -N8 a.sqfs) - 96)) > data"
    )
    assert "sha256" in ours.entries["data"]


def without_measurements(text):
    """Sizes depend on the encoder, and the order of the ids and places of the inodes on the tables."""
    text = re.sub(
        r"(?m)^(.*(size [\d.]+ K?bytes \(|% of).*)$", lambda line: re.sub(r"[\d.]+", "N", line[0]), text
    )
    text = re.sub(r"(?m)(^\t\S+ \(\d+\)\n)+", lambda ids: "".join(sorted(ids[0].splitlines(True))), text)
    return re.sub("inode 0x[0-9a-f]+", "inode N", text)


@pytest.mark.parametrize(
    "words",
    [
        "tree IMAGE -no-progress",
        "tree IMAGE -no-progress -processors 1 -b 4K -no-exports -noI -noD -no-fragments -no-xattrs",
        "tree IMAGE -no-progress -comp xz -no-duplicates -no-hardlinks -noId -noF -noX -all-root",
        "tree/empty IMAGE",
        "tree/etc/a.conf IMAGE",
        "tree/etc/a.conf IMAGE -quiet",
        "tree/etc/a.conf IMAGE -percentage",
        "tree IMAGE -info",
        "tree/etc tree/top IMAGE -info -quiet",
        "tree IMAGE -info-file list -quiet -no-progress; cat list; rm list",
        f"{WHOLE_TAR} | sqfstar -no-progress IMAGE",
        "-mem-default",
    ],
)
def test_what_is_printed(sides, words):
    sides.prepare("cp tree/etc/a.conf tree/etc/copy; touch tree/nothing; ln tree/link tree/link2")
    ours, theirs = sides.compare(script_for(words))

    # Only the last state of the progress output is certain.
    ours, theirs = (re.sub(r"(?m)^.*\r|^\d\d?\n", "", side.stdout) for side in (ours, theirs))
    assert without_measurements(ours) == without_measurements(theirs) != ""


def test_the_summarys_sizes_are_the_images(sides):
    said = shell("mksquashfs tree a.sqfs -nopad", COMPAT, sides.folder).stdout.decode()
    assert f"Filesystem size {os.path.getsize(sides.folder / 'a.sqfs') / 1024:.2f} Kbytes" in said


def test_the_log_tells_where_the_data_is(sides):
    sides.compare(
        "mksquashfs tree a.sqfs -b 4K -noD -noF -quiet -no-progress -log log;"
        "cut -d, -f1 log | sort; mv log ..",
        stdout=True,
    )
    image = (sides.work / "a.sqfs").read_bytes()
    places = re.findall(r"(?m)^(tree/.*), (\d+)$", (sides.work.parent / "log").read_text())
    assert places and all(image.startswith((sides.work / name).read_bytes(), int(at)) for name, at in places)


def test_the_clock_is_never_stored(sides):
    shell("mksquashfs tree/etc tree/empty a.sqfs -p 'new d 755 0 0'", COMPAT, sides.folder)
    entries = kernel_snapshot(sides.folder / "a.sqfs")
    newest = max(int(path.lstat().st_mtime) for path in Path(sides.folder, "tree/etc").rglob("*"))

    assert entries["."]["mtime"] == entries["new"]["mtime"] == newest
    assert int(run(ORIGINALS / "unsquashfs", "-mkfs-time", sides.folder / "a.sqfs").stdout) == newest
