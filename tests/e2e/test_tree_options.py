# SPDX-License-Identifier: LGPL-2.1-or-later
"""Excludes, sort files, labels and the other options that shape the tree."""

import os
import random

import pytest

from support.programs import run, sqfsctl
from support.snapshots import kernel_snapshot, snapshot
from support.sources import hard_link, make_tar, make_tree, member

FILES = [
    "proc/1/maps",
    "proc/.hidden",
    "usr/proc",
    "usr/lib/a.pyc",
    "b.pyc",
    "usr/bin/[",
    "unit\\x2dname",
    "two words",
]

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "unended": lambda text: text.rstrip().encode(),
    "padded": lambda text: "".join(f"  # note\n\n\t{line} \t\n" for line in text.splitlines()).encode(),
}
TEXTS = {
    "--exclude-from": "proc/*\ntwo words\n**/*.pyc\n",
    "--manifest": "b.pyc m 600 1 2\nb.pyc x user.a=one two\nlink s 777 0 0 two words\n",
    "--sort": "two\\ words 5\nusr -3\n",
    "--selinux": "/.* u:r:any_t:s0\n/usr(/.*)? -d u:r:usr_t:s0\n",
}


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "tree", *FILES)


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "pattern, gone",
    [
        *(
            (pattern, "proc proc/1 proc/1/maps proc/.hidden")
            for pattern in ("proc", "/proc", "proc/", "./proc")
        ),
        *((pattern, "proc/1 proc/1/maps proc/.hidden") for pattern in ("proc/*", "proc/**")),
        ("*.pyc", "b.pyc"),
        ("**/*.pyc", "b.pyc usr/lib/a.pyc"),
        ("*/[a-p]ro?", "usr/proc"),
        ("usr/bin/[", "usr/bin/["),
        ("unit\\x2dname", "unit\\x2dname"),
    ],
)
def test_an_exclude_does_what_it_looks_like(tree, packer, pattern, gone):
    for source in (tree, run("tar", "-C", tree, "-cf", "-", ".").stdout):
        assert set(packer.tree(source, "--exclude", pattern)) == set(snapshot(tree)) - set(gone.split())
        assert not packer.warnings


def test_an_exclude_that_matches_nothing_warns(tree, packer):
    packer.pack(tree, *(f"--exclude={pattern}" for pattern in ("proc", "proc/1", "p*", "a.pyc")))
    assert [(w["count"], w["example"]) for w in packer.warnings.values()] == [(1, "a.pyc")]


def test_strict_refuses_what_was_asked_for_and_did_not_happen(tmp_path, tree, packer):
    excludes = write(tmp_path / "excludes", "proc\na.pyc\n")
    for source in (tree, run("tar", "-C", tree, "-cf", "-", ".").stdout):
        packer.refuses(source, "--strict", "--exclude", "a.pyc", saying="a.pyc: an exclude pattern")
        packer.refuses(source, "--strict", "--exclude-from", excludes, saying="a.pyc: an exclude pattern")
        packer.pack(source, "--strict", "--exclude", "b.pyc")

    sort = write(tmp_path / "sort", "a.pyc 1\n")
    packer.refuses(tree, "--strict", "--sort", sort, saying="a.pyc: a line of the sort file")


def test_strict_stores_a_whiteout_since_nothing_is_lost(packer):
    assert ".wh.gone" in packer.tree(make_tar(member(".wh.gone")), "--strict")
    assert list(packer.warnings) == ["whiteout"]


@pytest.mark.parametrize("pattern, saying", [("/", "the root itself"), ("../x", "'..'")])
def test_a_senseless_exclude_is_refused(tmp_path, tree, packer, pattern, saying):
    message = packer.refuses(
        tree, "--exclude-from", write(tmp_path / "list", f"proc\n{pattern}\n"), saying=saying
    )
    assert "list:2: " in message


@pytest.mark.parametrize("flag", TEXTS)
def test_a_text_file_means_the_same_however_it_was_saved(tmp_path, tree, packer, flag):
    text, file = TEXTS[flag], tmp_path / "text"
    clean = packer.pack(tree, flag, write(file, text))
    assert clean != packer.pack(tree)

    for name, save in SAVED_AS.items():
        assert packer.pack(tree, flag, write(file, save(text))) == clean, name
    assert packer.pack(tree, flag, "/dev/stdin", input=text.encode()) == clean

    for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        for saved in (text.encode(encoding), f"\n{text}".encode(encoding)):
            packer.refuses(tree, flag, write(file, saved), saying="NUL byte; save the file as UTF-8")
    packer.refuses(tree, flag, write(file, "# one\n# two\n\0"), saying="text:3: there is a NUL")


def test_text_files_may_name_files_that_are_not_utf_8(tmp_path, packer):
    kept, gone = os.fsdecode(b"\xff\xfecaf\xe9"), os.fsdecode(b"\xfe\xffna\xefve")
    tree = make_tree(tmp_path / "tree", "a")
    for name in (kept, gone):
        (tree / name).write_bytes(b"data")
    flags = [
        f"--{flag}={write(tmp_path / flag, os.fsencode(text))}"
        for flag, text in {
            "exclude-from": gone,
            "manifest": f"{kept} m 600 7 8",
            "sort": f"{kept} 1",
        }.items()
    ]
    found = packer.tree(tree, *flags)
    assert (set(found), found[kept]["uid"]) == ({".", "a", kept}, 7)
    assert not packer.warnings


def test_options_apply_in_order(tmp_path, packer):
    tar = make_tar(member("./", mode=0o700, uid=9), member("a", uid=9), member("b", uid=9), member("gone"))
    manifest = write(tmp_path / "manifest", "opt/x/b M 7 600 3 4\nnew/d d 755 0 0\n")
    tree = packer.tree(
        tar, "--manifest", manifest, "--mtime=50", "--owner=1:2", "--prefix=/opt/x/", "--exclude=gone"
    )
    assert {
        name: (entry["mode"] & 0o777, entry["uid"], entry["gid"], entry["mtime"])
        for name, entry in tree.items()
    } == {
        ".": (0o755, 1, 2, 50),
        "opt": (0o755, 1, 2, 50),
        "opt/x": (0o700, 1, 2, 50),
        "opt/x/a": (0o644, 1, 2, 50),
        "opt/x/b": (0o600, 3, 4, 7),
        "new": (0o755, 0, 0, 50),
        "new/d": (0o755, 0, 0, 50),
    }


def test_a_prefix_moves_a_directory_s_files(tree, packer):
    assert packer.pack(tree, "--prefix", "/") == packer.pack(tree)
    moved = packer.tree(tree, "--prefix", "a/b")
    assert moved["a/b/usr/proc"]["sha256"] == snapshot(tree)["usr/proc"]["sha256"]
    packer.refuses(tree, "--prefix", "a/../b", saying="'..'", status=2)


def test_source_date_epoch_clamps_and_all_root_owns(packer):
    tar = make_tar(member("old", mtime=10, uid=5, gid=6), member("new", mtime=9000))
    tree = packer.tree(tar, "--all-root", env={**os.environ, "SOURCE_DATE_EPOCH": "100"})
    assert (tree["old"]["mtime"], tree["new"]["mtime"], tree["old"]["uid"], tree["old"]["gid"]) == (
        10,
        100,
        0,
        0,
    )


def test_xattrs_can_be_left_out(tree, packer):
    for name in ("user.keep", "user.drop.1"):
        os.setxattr(tree / "b.pyc", name, b"1")
    assert packer.tree(tree, "--xattrs-exclude", "user.drop*")["b.pyc"]["xattrs"] == {"user.keep": b"1"}
    assert packer.tree(tree, "--no-xattrs")["b.pyc"]["xattrs"] == {}


def test_modes_ids_and_xattrs_change_once_and_last(tmp_path, packer):
    tar = make_tar(member("d/"), member("d/a", mode=0o640, uid=5), hard_link("b", "d/a"))
    flags = ["--id-offset=1000", "--file-mode=o=g,g=u", "--directory-mode=go-rx", "--xattrs-add=user.a=0x41"]
    manifest = write(tmp_path / "manifest", "link s 777 1 2 d\n")

    tree = packer.tree(tar, "--manifest", manifest, *flags)
    assert {name: (e["mode"] & 0o777, e["uid"], e["gid"], e["xattrs"]) for name, e in tree.items()} == {
        **dict.fromkeys([".", "d"], (0o700, 1000, 1000, {"user.a": b"A"})),
        **dict.fromkeys(["b", "d/a"], (0o664, 1005, 1000, {"user.a": b"A"})),
        "link": (0o777, 1001, 1002, {}),
    }

    for flag in flags:
        expected = packer.tree(tar, flag)
        packer.pack(tar)
        sqfsctl("repack", "-f", packer.image, tmp_path / "again", flag)
        assert kernel_snapshot(tmp_path / "again") == expected

    packer.refuses(tar, "--id-offset=4294967295", saying="past the limit of 32 bits")
    packer.refuses(
        tar, "--xattrs-add=user.a=1", "--xattrs-add=user.a=2", saying="has the xattr user.a already"
    )
    packer.refuses(tar, "--file-mode=u+q", saying="is not a mode", status=2)


def test_hard_links_can_become_files(tree, packer):
    os.link(tree / "b.pyc", tree / "usr/again")
    for source in (tree, run("tar", "-C", tree, "-cf", "-", ".").stdout):
        found = packer.tree(source, "--no-hard-links")
        assert found["usr/again"] == found["b.pyc"] | {"first_name": "usr/again"}
        assert found["b.pyc"]["first_name"] == "b.pyc"


def test_a_list_chooses_the_entries(tmp_path, tree, packer):
    (tree / "usr/lib").chmod(0o710)
    (tree / "link").symlink_to("usr")
    listed = write(tmp_path / "list", "./usr/lib/a.pyc\n\nusr/bin\nproc/\ntwo words\n")
    left_out = ["usr/proc", "usr/bin/[", "b.pyc", "unit\\x2dname", "link"]

    assert packer.tree(tree, "--files-from", listed) == {
        name: entry for name, entry in snapshot(tree).items() if name not in left_out
    }
    for line, saying in [
        ("missing", "cannot find"),
        ("link/proc", "link"),
        ("usr/../b.pyc", "list:1: a listed path must not have '..'"),
    ]:
        packer.refuses(tree, "--files-from", write(listed, line), saying=saying)
    packer.refuses(make_tar(), "--files-from", listed, saying="not a directory")


def test_a_sort_file_orders_the_data(tmp_path, packer):
    tree = make_tree(tmp_path / "tree", "d/")
    order = ["z z", "d/b", "a", "c", "d/a"]
    for name in order:
        (tree / name).write_bytes(random.Random(name).randbytes(999))
    sort = write(tmp_path / "sort", "d -1\n/d/b 1\nz\\ z 32767\nmissing 3\n")

    image = packer.pack(tree, "--sort", sort)
    assert sorted(order, key=lambda name: image.index((tree / name).read_bytes()[100:900])) == order
    assert packer.warnings["unmatched-sort"]["example"] == "missing"

    packer.refuses(make_tar(), "--sort", sort, saying="its own order")
    packer.refuses(tree, "--sort", write(sort, "a 1\nb\n"), saying="sort:2: expected a path and a priority")


CONTEXTS = """\
/usr(/.*)?          system_u:object_r:usr_t:s0
/usr/lib(/.*)?  --  system_u:object_r:lib_t:s0
/usr/proc           <<none>>
/dev/.*         -c  system_u:object_r:device_t:s0
"""


def labels(tree):
    return {name: entry["xattrs"]["security.selinux"] for name, entry in tree.items()}


def test_labels_are_those_of_gensquashfs(tmp_path, tree, packer):
    contexts = write(tmp_path / "file_contexts", CONTEXTS)
    write(tmp_path / "file_contexts.subs_dist", "/proc /usr/lib\n")
    write(tmp_path / "file_contexts.local", "/b\\.pyc system_u:object_r:local_t:s0\n")
    run("gensquashfs", "-q", "--selinux", contexts, "--pack-dir", tree, tmp_path / "theirs")

    ours = labels(packer.tree(tree, "--selinux", contexts))
    assert ours == labels(kernel_snapshot(tmp_path / "theirs"))
    assert len(set(ours.values())) == 4


def test_a_manifest_s_entries_are_labelled_unless_it_does_so(tmp_path, tree, packer):
    manifest = write(tmp_path / "manifest", "dev/null c 666 0 0 1 3\nusr x security.selinux=mine\n")
    found = labels(
        packer.tree(tree, "--selinux", write(tmp_path / "contexts", CONTEXTS), "--manifest", manifest)
    )
    assert (found["dev/null"], found["usr"]) == (b"system_u:object_r:device_t:s0", b"mine")


@pytest.mark.parametrize("line", ["/a(  u:r:t:s0", "/a", "/a -q u:r:t:s0", "/a --"])
def test_a_bad_file_context_is_refused_with_its_line(tmp_path, tree, packer, line):
    message = packer.refuses(
        tree, "--selinux", write(tmp_path / "contexts", f"{CONTEXTS}{line}\n"), saying="line 5"
    )
    assert f"{tmp_path}/contexts" in message
