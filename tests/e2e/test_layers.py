# SPDX-License-Identifier: LGPL-2.1-or-later
"""How layers flatten: in a container image, and with --layer."""

import gzip
import os
import random
import stat
import tarfile
from pathlib import Path

import pytest

from support.oci import COMPRESSORS, Layout, needs_umoci, symlink, tagged, umoci_snapshot, xattrs
from support.oci_stacks import Stack
from support.programs import needs_root, run, sqfsctl, sqfsctl_json
from support.repacking import digest, in_scratch, refusal, repack  # noqa: F401
from support.snapshots import kernel_snapshot, snapshot
from support.sources import hard_link, make_tar, make_tree, member

OPAQUE = ".wh..wh..opq"


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def publish(tars, compression="+gzip", folder="layout"):
    layout = Layout(Path(folder))
    return layout.publish(tagged(layout.image(tars, compression), "tag"))


def save(tars):
    paths = [Path(f"layer{number}.tar") for number in range(len(tars))]
    for path, tar in zip(paths, tars, strict=True):
        path.write_bytes(tar)
    return paths


def as_flags(paths):
    return [word for path in paths for word in ("--layer", path)]


def layers(*tars):
    return as_flags(save(tars))


def tar_of(members):
    """A name alone is a directory, or a file that holds its name."""
    return make_tar(
        *(
            member(entry, b"" if entry.endswith("/") or ".wh." in entry else entry.encode())
            if isinstance(entry, str)
            else entry
            for entry in members
        )
    )


# The layers from the lowest up, and the names that remain.
RULES = {
    "whiteout of a file": ([["a", "b"], [".wh.a"]], "b"),
    "whiteout of a tree": ([["d/", "d/e/", "d/e/f", "b"], [".wh.d"]], "b"),
    "whiteout of nothing": ([["a", ".wh.x"], [".wh.y", "no/such/.wh.z", f"nor/{OPAQUE}"]], "a"),
    "whiteout below a file": ([["d/", "d/f"], ["d", "d/.wh.f"]], "d"),
    "whiteout after its own layer's file": ([["a"], [member("a", b"new"), ".wh.a"]], "a"),
    "whiteout before its own layer's file": ([["a"], [".wh.a", member("a", b"new")]], "a"),
    "whiteout after its own layer's tree": ([["d/", "d/old"], ["d/", "d/new", ".wh.d"]], "d d/new"),
    "whiteout of a symlink": ([["d/", "d/f", symlink("s", "d")], [".wh.s"]], "d d/f"),
    "whiteout through a symlink": ([["d/", "d/f", symlink("s", "/d")], ["s/.wh.f"]], "d s"),
    "whiteout that is a directory": ([["a", "b"], [".wh.a/"]], "b"),
    "whiteout that is a hard link": ([["a", "b", "c"], [".wh.a", hard_link(".wh.b", ".wh.a")]], "c"),
    "back after a whiteout": ([["d/", "d/old"], [".wh.d"], ["d/", "d/new"]], "d d/new"),
    "opaque first": ([["d/", "d/old", "b"], [f"d/{OPAQUE}", "d/", "d/new"]], "b d d/new"),
    "opaque last": ([["d/", "d/old", "b"], ["d/", "d/new", f"d/{OPAQUE}"]], "b d d/new"),
    "opaque at depth": ([["d/e/old", "d/x/y"], ["d/e/new", f"d/{OPAQUE}"]], "d d/e d/e/new"),
    "opaque root": ([["d/", "d/old", "a"], ["b", OPAQUE]], "b"),
    "directory over a file": ([["a"], ["a/", "a/f"]], "a a/f"),
    "file over a directory": ([["a/", "a/f"], ["a"]], "a"),
    "directory, file, directory": ([["a/", "a/old"], ["a", "a/", "a/new"]], "a a/new"),
    "the last of two members": ([[member("a", b"one"), member("a", b"two", mode=0o600)]], "a"),
    "through a symlink": ([["usr/lib/", symlink("lib", "usr/lib")], ["lib/f"]], "lib usr usr/lib usr/lib/f"),
    "through a symlink out of the root": ([["d/", symlink("s", "../../d")], ["s/f"]], "d d/f s"),
    "through a dangling symlink": ([[symlink("s", "/x/y")], ["s/f"]], "s x x/y x/y/f"),
    "first name deleted": ([["a", hard_link("b", "a"), hard_link("c", "a")], [".wh.a"]], "b c"),
    "first name replaced": ([["a", hard_link("b", "a")], [member("a", b"new")]], "a b"),
    "link, then whiteout of its target": ([["a"], [hard_link("b", "a"), ".wh.a"]], "b"),
    "link through a symlink": ([["d/f", symlink("s", "d")], [hard_link("b", "s/f")]], "b d d/f s"),
    "link to a symlink": ([["f", symlink("s", "f")], [hard_link("b", "s")]], "b f s"),
    "link with other metadata": (
        [["a"], [member("b", type=tarfile.LNKTYPE, linkname="a", mode=0o600, uid=9, mtime=5)]],
        "a b",
    ),
    "attributes are replaced": (
        [[member("d/", pax_headers=xattrs({name: b"v"}))] for name in ("user.old", "user.new")],
        "d",
    ),
    "device 0:0 is no whiteout": ([["a"], [member("a", type=tarfile.CHRTYPE)]], "a"),
    "empty layers": ([[], ["a"], []], "a"),
}


@needs_root
@needs_umoci
@pytest.mark.parametrize("rule", RULES)
def test_rule(packer, rule):
    stack, names = RULES[rule]
    tree = packer.tree(publish([tar_of(members) for members in stack]))
    assert sorted(tree) == [".", *names.split()]
    directory_times = {"d": 1000} if "d/" in stack[-1] else {}
    assert tree == umoci_snapshot("layout", "tag", directory_times)


@needs_root
@needs_umoci
@pytest.mark.parametrize("seed", range(20))
def test_random_stacks_flatten_as_umoci_does(packer, seed):
    stack = Stack(seed)
    source = publish(stack.tars, ["", "+gzip"][seed % 2])
    expected = umoci_snapshot("layout", "tag", stack.directory_times)
    assert packer.tree(source, "-b", "4K") == expected

    # The same stack again: the lower part is an image already, and the rest are layers over it.
    n_lower = 1 + seed % (len(stack.tars) - 1)
    packer.pack(publish(stack.tars[:n_lower], folder="lower"), "-b", "4K")
    assert repack(packer.image, *layers(*stack.tars[n_lower:]))[1] == expected


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(100, 104))
def test_workers_and_compression_change_no_byte(packer, seed):
    tars = Stack(seed).tars + [make_tar(member(f"large{n}", noise(n, 300_000))) for n in range(3)]
    sources = [publish(tars, compression, f"layout{compression}") for compression in COMPRESSORS]
    images = {
        packer.pack(source, "-b", "4K", "-j", jobs)
        for source, jobs in zip(sources * 2, (0, 1, 2, 7, 3, 0), strict=True)
    }
    images.add(packer.pack(publish(tars[:1], folder="lowest"), "-b", "4K", *layers(*tars[1:])))
    assert len(images) == 1


def test_a_directory_without_a_member_is_root_s(packer):
    tree = packer.tree(publish([make_tar(member("d/e/f", uid=5, gid=6))]))
    plain = {"mode": stat.S_IFDIR | 0o755, "uid": 0, "gid": 0, "mtime": 0, "xattrs": {}}
    assert tree["."] == tree["d"] == tree["d/e"] == plain


@pytest.fixture
def lower():
    sqfsctl("pack", *save([tar_of(["d/", "d/f", symlink("s", "d")])]), "lower.sqfs")
    return "lower.sqfs"


def test_a_directory_takes_its_new_owner_and_mode_only_from_a_layer(lower):
    (upper,) = save([make_tar(member("d/", mode=0o700, uid=5), member("d/new"))])
    for flag, mode, uid in (("--overlay", 0o755, 0), ("--layer", 0o700, 5)):
        _, tree = repack(lower, flag, upper)
        assert (stat.S_IMODE(tree["d"]["mode"]), tree["d"]["uid"], "d/f" in tree) == (mode, uid, True)


def test_a_link_to_a_lower_file_resolves_only_in_a_layer(lower):
    (upper,) = save([make_tar(hard_link("link", "d/f"))])
    assert "d/f" in refusal(lower, "--overlay", upper)
    _, tree = repack(lower, "--layer", upper)
    assert tree["link"] == tree["d/f"] and tree["link"]["sha256"] == digest(b"d/f")


def test_a_directory_replaces_a_symlink_only_in_a_layer(lower):
    (upper,) = save([tar_of(["s/", "s/new"])])
    assert sorted(repack(lower, "--overlay", upper)[1]) == [".", "d", "d/f", "d/new", "s"]
    assert sorted(repack(lower, "--layer", upper)[1]) == [".", "d", "d/f", "s", "s/new"]


@pytest.mark.parametrize("base", ["directory", "tar", "compressed tar", "pipe", "container", "image"])
def test_deleted_and_replaced_content_is_in_no_block(base):
    """Each size is stored in another way: in a fragment, in blocks, and in both."""
    sizes = [200, 8192, 9000]
    files = {
        f"{fate}/{size}": noise(f"{fate}{size}", size)
        for fate in ("deleted", "hidden", "kept", "replaced")
        for size in sizes
    }
    brief, new = noise(1, 9000), noise(2, 9000)
    lowest = make_tar(*(member(name, data) for name, data in files.items()))
    upper = layers(
        make_tar(member("brief", brief), member(".wh.deleted"), member(f"hidden/{OPAQUE}")),
        make_tar(member(".wh.brief"), *(member(f"replaced/{size}", new) for size in sizes)),
    )

    flags = ["-c", "none", "-b", "4K"]
    Path("base").write_bytes(gzip.compress(lowest) if base == "compressed tar" else lowest)
    if base == "image":
        sqfsctl("pack", "base", "old.sqfs", *flags)
        sqfsctl("repack", "old.sqfs", "out.sqfs", *upper)
    else:
        run("tar", "-xf", "base", "--one-top-level=tree")
        source = {"directory": "tree", "pipe": "-", "container": publish([lowest])}.get(base, "base")
        sqfsctl("pack", source, "out.sqfs", *flags, *upper, input=lowest if base == "pipe" else b"")

    image = Path("out.sqfs").read_bytes()
    for name, data in {**files, "brief": brief, "kept/new": new}.items():
        found = {data[start : start + 64] in image for start in range(0, len(data), 4096)}
        assert found == {name.startswith("kept")}, name
    assert run("rdsquashfs", "-c", "kept/9000", "out.sqfs").stdout == files["kept/9000"]
    assert run("rdsquashfs", "-c", "replaced/200", "out.sqfs").stdout == new


def test_deleted_content_is_never_compressed():
    """The cache counts each block that goes to a compressor."""
    files = make_tar(member("gone", noise(1, 40 * 4096)), member("kept", noise(2, 3 * 4096)))
    source = publish([files, make_tar(member(".wh.gone"))])
    result = sqfsctl_json("pack", source, "out.sqfs", "-b", "4K", "--cache-dir", "cache")
    assert (result["cache_hits"], result["cache_misses"]) == (0, 3)


def test_a_new_top_layer_finds_the_rest_in_the_cache(packer):
    base, top = (make_tar(member(f"f{n}", noise(n, n * 4096))) for n in (20, 2))
    flags = ["-c", "zstd", "-b", "4K"]
    sqfsctl("pack", publish([base], folder="old"), "out.sqfs", *flags, "--cache-dir", "cache")
    result = sqfsctl_json("pack", "-f", publish([base, top]), "out.sqfs", *flags, "--cache-dir", "cache")
    assert (result["cache_hits"], result["cache_misses"]) == (20, 2)
    assert Path("out.sqfs").read_bytes() == packer.pack("oci:layout", *flags)


@pytest.mark.parametrize("flags", ["--format=gnu", "--format=pax"])
def test_sparse_members_keep_their_content(packer, flags):
    tree = make_tree(Path("tree"), "after", "zeta")
    for name, offsets in {"hole": [], "end": [(1 << 20) - 900], "many": range(0, 900_000, 70_000)}.items():
        with open(tree / name, "wb") as file:
            file.truncate(1 << 20)
            for offset in offsets:
                os.pwrite(file.fileno(), noise(offset, 900), offset)
    sparse = run("tar", "-S", flags, "--sort=name", "-C", tree, "-cf", "-", ".").stdout
    assert len(sparse) < 200_000

    for compression in ("", "+gzip"):
        assert packer.tree(publish([sparse], compression, f"layout{compression}")) == snapshot(tree)
    assert packer.tree(make_tar(member("many", b"old")), *layers(sparse)) == snapshot(tree)


def test_layers_apply_over_a_directory_and_leave_it_alone(packer):
    tree = make_tree(Path("tree"), "d/old", "f", "gone")
    before = snapshot(tree)
    first, second = tar_of([hard_link("link", "f"), ".wh.gone", "x"]), tar_of([f"d/{OPAQUE}", ".wh.x"])
    found = packer.tree(tree, *layers(COMPRESSORS["+zstd"](first), gzip.compress(second)))
    assert sorted(found) == [".", "d", "f", "link"]
    assert found["link"] == found["f"] and found["f"]["sha256"] == digest(b"f")
    assert snapshot(tree) == before


STACK = [
    tar_of(["./", "etc/", "etc/a", "etc/b", "var/", "var/log/", "var/log/x", symlink("s", "/etc")]),
    tar_of(["etc/.wh.a", "s/c", "var/log/y", hard_link("link", "var/log/x")]),
]


@pytest.fixture(params=["container", "flags"])
def stack(request):
    """STACK as the arguments of a pack."""
    if request.param == "container":
        return [publish(STACK)]
    lowest, *upper = save(STACK)
    return [lowest, *as_flags(upper)]


def test_exclude_applies_to_every_layer_and_spares_links(packer, stack):
    tree = packer.tree(*stack, "--exclude", "var/log", "--exclude", "etc/b")
    assert sorted(tree) == [".", "etc", "etc/c", "link", "s", "var"]
    assert tree["link"]["sha256"] == digest(b"var/log/x")
    assert packer.warnings == {}


def test_prefix_moves_the_flattened_tree(packer, stack):
    plain = packer.tree(*stack)
    packer.pack(*stack, "--prefix", "opt/app")
    moved = kernel_snapshot(packer.image, ignore=["first_name"])
    assert set(moved) == {".", "opt"} | {os.path.normpath(f"opt/app/{name}") for name in plain}
    for name, entry in plain.items():
        entry.pop("first_name", None)
        assert moved[os.path.normpath(f"opt/app/{name}")] == entry


def test_the_small_preset_gives_the_same_tree(packer, stack):
    assert packer.tree(*stack, "--preset", "small") == packer.tree(*stack)


def test_owners_and_times_are_set_in_every_layer(packer, stack):
    tree = packer.tree(*stack, "--owner", "7:8", "--mtime", "99")
    assert "etc/c" in tree
    assert {(entry["uid"], entry["gid"], entry["mtime"]) for entry in tree.values()} == {(7, 8, 99)}


FAULTS = {
    "link to nothing": ([hard_link("link", "missing")], "missing"),
    "link to what was deleted": ([".wh.file", hard_link("link", "file")], "link"),
    "link to a directory": ([hard_link("link", "folder")], "link"),
    "file below a file": (["file/below"], "file"),
    "loop of symlinks": ([symlink("loop", "loop"), "loop/f"], "loop"),
    "name out of the root": (["../outside"], "outside"),
    "whiteout of the parent": (["folder/.wh..."], ".wh..."),
    "whiteout of no name": (["folder/.wh."], ".wh."),
    "root that is a symlink": ([symlink(".", "folder")], "root"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_member_that_cannot_apply_is_named(packer, fault):
    members, saying = FAULTS[fault]
    tars = [tar_of(["file", "folder/", "folder/inner"]), tar_of(members)]
    packer.refuses(publish(tars), saying=saying)
    lowest, upper = save(tars)
    packer.refuses(lowest, "--layer", upper, saying=saying)


WHOLE = make_tar(member("a", noise(1, 3000)), member("b", noise(2, 3000)))


@pytest.mark.parametrize(
    "data",
    [WHOLE[:2000], WHOLE[:3584], gzip.compress(WHOLE)[:-6], noise(3, 5000), None],
    ids=["cut in a file", "cut between files", "cut gzip", "no tar", "missing"],
)
def test_a_bad_layer_file_is_named(packer, lower, data):
    """Without a digest, only the end marker shows that a tar is whole."""
    if data:
        Path("bad.tar").write_bytes(data)
    packer.refuses(make_tar(member("f")), "--layer", "bad.tar", saying="bad.tar")
    assert "bad.tar" in refusal(lower, "--layer", "bad.tar")
