# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tars in every dialect and state of repair. The packer sends each through a file and through a pipe."""

import base64
import bz2
import gzip
import hashlib
import lzma
import os
import random
import stat
import tarfile

import pytest

from support.programs import needs_root, run, sqfsctl, sqfsctl_error
from support.snapshots import kernel_snapshot, snapshot
from support.sources import ACL, hard_link, make_tar, make_tree, member
from support.wrapped import flip

NOISE = random.Random(1).randbytes(300_000)
SAMPLE = make_tar(member("a", NOISE), member("d/"), member("d/b", b"b" * 700), member("d/c", NOISE[:5000]))
END = 308_224  # where the end marker starts

COMPRESSORS = {
    "gzip": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "bzip2": bz2.compress,
    "zstd": lambda data: run("zstd", input=data).stdout,
    "lz4": lambda data: run("lz4", input=data).stdout,
}


def digest(data):
    return hashlib.sha256(data).hexdigest()


def with_xattrs(name, xattrs, **headers):
    for key, value in xattrs.items():
        headers[f"SCHILY.xattr.{key}"] = value.decode(errors="surrogateescape")
    return member(name, pax_headers=headers)


@needs_root
@pytest.mark.parametrize("writer", ["tar --format=gnu", "tar --format=pax --xattrs", "bsdtar --format=pax"])
def test_a_tar_gives_the_tree_that_it_was_made_from(tmp_path, packer, writer):
    tree = make_tree(tmp_path / "tree", "x" * 200 + "/" + "y" * 255, "cafe\u0301", "empty/", "BZh91AY&SY")
    (tree / "big").write_bytes(NOISE)
    os.link(tree / "big", tree / "link")
    os.symlink("t" * 300, tree / "symlink")
    os.mkfifo(tree / "fifo")
    os.mknod(tree / "device", stat.S_IFBLK | 0o640, os.makedev(4095, 0xFFFFF))
    os.chown(tree / "big", 70_000, 4_000_000_000)
    os.chmod(tree / "big", 0o6755)
    if "pax" in writer:
        os.setxattr(tree / "big", "user.a=b%20 c", bytes(range(256)))
        os.setxattr(tree / "big", "user.empty", b"")

    tar = run(*writer.split(), "-C", tree, "-cf", "-", ".", env={**os.environ, "LC_ALL": "C"}).stdout
    assert packer.tree(tar, env={**os.environ, "LC_ALL": "C.UTF-8"}) == snapshot(tree)
    assert not packer.warnings


def test_names_stay_bytes(packer):
    names = ["BZh91AY&SY", "cafe\u0301", "caf\u00e9", os.fsdecode(b"\xff\xfe"), "new\nline"]
    assert set(packer.tree(make_tar(*map(member, names)), env={**os.environ, "LC_ALL": "C.UTF-8"})) == {
        ".",
        *names,
    }


@pytest.mark.parametrize(
    "flags", ["--format=gnu", *(f"--format=pax --sparse-version={v}" for v in (0.0, 0.1, 1.0))]
)
def test_sparse_files_keep_their_content(tmp_path, packer, flags):
    tree = make_tree(tmp_path / "tree", "after", "zeta")
    for name, offsets in {
        "hole": [],
        "start": [0],
        "end": [(3 << 20) - 9000],
        "many": range(0, 2 << 20, 70_000),
    }.items():
        with open(tree / name, "wb") as file:
            file.truncate(3 << 20)
            for offset in offsets:
                os.pwrite(file.fileno(), NOISE[:9000], offset)

    sparse, plain = (
        run("tar", *more, "--sort=name", "-C", tree, "-cf", "-", ".").stdout
        for more in (["-S", *flags.split()], [])
    )
    assert len(sparse) < len(plain) / 10
    assert packer.pack(plain) == packer.pack(sparse)
    assert kernel_snapshot(packer.image) == snapshot(tree)

    # A layer is read in any order, so its sparse or compressed files go through a spool.
    packer.pack(plain, "--exclude", "*")
    for layer in (sparse, gzip.compress(sparse)):
        packer.tar.write_bytes(layer)
        sqfsctl("repack", "-f", "--overlay", packer.tar, packer.image, tmp_path / "layered")
        assert kernel_snapshot(tmp_path / "layered") == snapshot(tree)


@pytest.mark.parametrize("dialect", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_link_target_that_fills_its_field(packer, dialect):
    tree = packer.tree(make_tar(member("t" * 100, b"data"), hard_link("link", "t" * 100), dialect=dialect))
    assert tree["link"] == tree["t" * 100]
    assert tree["link"]["sha256"] == digest(b"data")


def test_dot_describes_the_root_and_absolute_names_are_relative(packer):
    root = member("./", mode=0o710, uid=5, mtime=77)
    tree = packer.tree(make_tar(root, member("/etc//./a", b"1"), hard_link("./b", "/etc/a")))
    assert set(tree) == {".", "etc", "etc/a", "b"}
    assert (tree["."]["mode"], tree["."]["uid"], tree["."]["mtime"]) == (stat.S_IFDIR | 0o710, 5, 77)


def test_directories_without_an_entry_get_fixed_metadata(packer):
    tree = packer.tree(make_tar(member("a/b", uid=7), member("c/d"), member("c/", mode=0o700)))
    assert (
        tree["a"]
        == tree["."]
        == {"mode": stat.S_IFDIR | 0o755, "uid": 0, "gid": 0, "mtime": 0, "xattrs": {}}
    )
    assert tree["c"]["mode"] == stat.S_IFDIR | 0o700
    assert "c/d" in tree


def test_the_last_of_two_entries_wins(packer):
    tar = make_tar(member("f", b"secret"), member("g"), member("f", b"new"))
    assert packer.tree(tar)["f"]["sha256"] == digest(b"new")
    assert packer.warnings["replaced-content"]["example"] == "/f"
    packer.refuses(tar, "--strict", saying="still stored")


def test_a_hard_link_keeps_the_content_that_it_was_made_to(packer):
    tree = packer.tree(
        make_tar(member("f", b"old"), hard_link("g", "f"), member("f", b"new"), hard_link("f", "f"))
    )
    assert (tree["f"]["sha256"], tree["g"]["sha256"]) == (digest(b"new"), digest(b"old"))
    assert not packer.warnings


def test_a_file_that_replaces_a_directory(packer):
    assert set(packer.tree(make_tar(member("d/empty"), member("d", b"file")))) == {".", "d"}
    assert list(packer.warnings) == ["replaced-directory"]


def test_a_hard_link_to_an_excluded_file_names_both(packer):
    tar = make_tar(member("d/first", b"data"), hard_link("second", "d/first"))
    packer.refuses(tar, "--exclude", "d", saying="second: it is a hard link to d/first, which is excluded")
    assert "d/first" in packer.tree(tar, "--exclude", "second")


def test_owners_are_numbers(packer):
    entry = packer.tree(make_tar(member("f", uid=70_000, gid=2**32 - 2, uname="root", gname="daemon")))["f"]
    assert (entry["uid"], entry["gid"]) == (70_000, 2**32 - 2)


def test_an_xattr_in_both_forms_is_stored_once(packer):
    value = b"\0\xff\n=\0"
    twin = {"LIBARCHIVE.xattr.user.a%20b": base64.b64encode(value).decode()}
    tree = packer.tree(make_tar(with_xattrs("f", {"user.a%20b": value, "user.c": value}, **twin)))
    assert tree["f"]["xattrs"] == {"user.a b": value, "user.c": value}


def test_the_order_of_xattrs_does_not_show(packer):
    xattrs = {"user.b": b"1", "trusted.a": b"2", "user.a": b"3"}
    forward, backward = (
        make_tar(with_xattrs("f", dict(items))) for items in (xattrs.items(), reversed(xattrs.items()))
    )
    assert forward != backward
    assert packer.pack(forward) == packer.pack(backward)


def test_acls_and_foreign_xattrs_give_one_warning_each(packer):
    text = {"SCHILY.acl.default": "user::rwx,group::r-x,group:4:r-x,mask::r-x,other::r-x"}
    tar = make_tar(
        with_xattrs("a", {"system.posix_acl_access": ACL}, **text),
        with_xattrs("b", {}, **text),
        with_xattrs("c", {"com.apple.provenance": b"1"}),
    )
    packer.pack(tar)
    assert {kind: warning["count"] for kind, warning in packer.warnings.items()} == {
        "posix-acl": 2,
        "xattr-namespace": 1,
    }
    packer.refuses(tar, "--strict", saying="POSIX ACL")
    packer.pack(tar, "--strict", "--xattrs-exclude", "system.*", "--xattrs-exclude", "com.*")


def test_times_out_of_range_are_clamped_with_a_warning(packer):
    tar = make_tar(member("early", mtime=-1), member("late", mtime=2**32), member("last", mtime=2**32 - 1))
    assert [entry["mtime"] for _, entry in sorted(packer.tree(tar).items())] == [0, 0, 2**32 - 1, 2**32 - 1]
    assert packer.warnings["time-range"]["count"] == 2
    packer.pack(tar, "--strict", "--mtime", "5")


def test_whiteouts_are_stored_with_a_hint(packer):
    assert {"d/.wh.gone", "d/.wh..wh..opq"} < set(
        packer.tree(make_tar(member("d/.wh.gone"), member("d/.wh..wh..opq")))
    )
    assert "--layer" in packer.warnings["whiteout"]["message"]


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compressed_tars_whole_joined_and_damaged(packer, compress):
    whole = compress(SAMPLE)
    joined = compress(SAMPLE[:100]) + compress(SAMPLE[100:200_001]) + compress(SAMPLE[200_001:])
    assert packer.pack(whole) == packer.pack(joined) == packer.pack(SAMPLE)

    for damaged in (
        flip(whole, len(whole) // 2),
        flip(whole, len(whole) - 3),
        whole[:-2],
        whole[:100_000],
        whole[:12],
    ):
        message = packer.refuses(damaged, saying="sqfsctl: error:")
        assert "damaged" in message or "truncated" in message


def test_a_zstd_window_past_the_library_s_limit_is_not_called_damage(packer):
    def zstd(data, window_log):
        return run("zstd", f"--long={window_log}", input=data).stdout

    skippable = b"\x50\x2a\x4d\x18" + bytes(4)
    single_segment = b"\x28\xb5\x2f\xfd\xa0" + (200 << 20).to_bytes(4, "little") + bytes(100)
    in_a_later_frame = zstd(SAMPLE[:200_000], 20) + zstd(SAMPLE[200_000:], 28)
    for data in (zstd(SAMPLE, 31), skippable + zstd(SAMPLE, 28), single_segment, in_a_later_frame):
        packer.refuses(data, saying="zstd -d --long=31")

    assert packer.pack(zstd(SAMPLE, 27)) == packer.pack(SAMPLE)
    packer.refuses(zstd(SAMPLE, 27)[:100], saying="damaged or truncated")


@pytest.mark.parametrize("size", [1, 511, 512, 1000, 300_512, 300_544, 300_600, END - 1, END, END + 100])
def test_a_tar_cut_short_leaves_the_old_image(tmp_path, packer, size):
    packer.refuses(SAMPLE[:size], saying="truncated")

    packer.image.write_bytes(b"old")
    sqfsctl_error("pack", "-f", "-", packer.image, input=SAMPLE[:size])
    assert packer.image.read_bytes() == b"old"
    assert sorted(os.listdir(tmp_path)) == ["image.sqfs", "input.tar"]


def test_a_tar_cut_within_an_excluded_file(packer):
    packer.refuses(SAMPLE[:200_000], "--exclude", "a", "--ignore-zeros", saying="truncated")


@pytest.mark.parametrize(
    "data, saying",
    [
        (b"", "is empty"),
        (gzip.compress(b""), "tar"),
        (NOISE, "neither a directory nor a tar"),
        (gzip.compress(NOISE), "does not hold a tar"),
        (flip(SAMPLE, 3), "damaged"),
        (flip(SAMPLE, 300_544), "damaged"),
        (SAMPLE[:300_544] + bytes(512) + SAMPLE[301_056:], "after the tar's end marker"),
        (
            make_tar(member("f", pax_headers={"comment": "x"})).replace(b"13 comment", b"99 comment"),
            "damaged",
        ),
        (make_tar(member("a/../../b")), "'..'"),
        (make_tar(member("a"), member("a/b")), "/a is not a directory"),
        (make_tar(member(".", b"data")), "the root must be a directory"),
        (make_tar(hard_link("a", "b")), "does not have"),
        (make_tar(member("d/"), hard_link("a", "d")), "is a directory"),
        (make_tar(member("n" * 257)), "limit is 256"),
        (make_tar(member("d/" * 2048 + "f")), "limit of 2048"),
        (make_tar(member("s", type=tarfile.SYMTYPE, linkname="t" * 4096)), "limit is 4095"),
        (make_tar(member("s", type=tarfile.SYMTYPE)), "no target"),
        (make_tar(member("c", type=tarfile.CHRTYPE, devmajor=4096)), "limit of 4095"),
        (make_tar(member("f", uid=2**32)), "limit of 32 bits"),
        (make_tar(with_xattrs("f", {"user.v": b"v" * 65537})), "limit is 65536"),
        (make_tar(with_xattrs("f", {"user." + "n" * 251: b""})), "limit is 255"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_name(packer, data, saying):
    packer.refuses(data, saying=saying)


@pytest.mark.parametrize(
    "stored, size", [(50, 100), (100, 50), (100, 1000), (1000, 100), (299_999, 300_000), (300_000, 299_999)]
)
def test_a_file_with_two_sizes_is_refused(packer, stored, size):
    records = {"SCHILY.realsize": str(size)}
    tar = make_tar(member("f", NOISE[:stored], pax_headers=records), member("g", NOISE[:2000]))
    packer.refuses(tar, saying="f: its header is damaged: the file has two sizes")


def test_sparse_data_past_the_file_s_end_is_refused(packer):
    records = {"GNU.sparse.size": "9000", "GNU.sparse.map": "512,512,9000,100"}
    packer.refuses(make_tar(member("f", NOISE[:612], pax_headers=records)), saying="map of holes is damaged")


def test_input_at_the_limits_is_stored(packer):
    xattrs = {"user." + "n" * 250: b"v" * 65536}
    tree = packer.tree(
        make_tar(with_xattrs("f", xattrs), member("s", type=tarfile.SYMTYPE, linkname="t" * 4095))
    )
    assert (tree["f"]["xattrs"], tree["s"]["target"]) == (xattrs, "t" * 4095)

    packer.pack(make_tar(member("d/" * 2047 + "f")))
    assert run("rdsquashfs", "-l", "d/" * 2047, packer.image).stdout.split()[-1] == b"f"
    packer.refuses(make_tar(member("d/" * 2047 + "f")), "--prefix", "one", saying="limit of 2048")


def test_ignore_zeros_reads_unfinished_and_joined_tars(packer):
    packer.refuses(SAMPLE[:END], saying="--ignore-zeros")
    assert packer.pack(SAMPLE[:END], "--ignore-zeros") == packer.pack(SAMPLE + bytes(1 << 20))

    joined = SAMPLE + bytes(1 << 20) + make_tar(member("more", b"data"))
    for data in (joined, gzip.compress(joined)):
        packer.refuses(data, saying="--ignore-zeros")
        assert {"a", "more"} < set(packer.tree(data, "--ignore-zeros"))


def test_a_tar_without_entries(packer):
    assert list(packer.tree(make_tar())) == ["."]
    packer.refuses(make_tar(member("./")), "--refuse-empty", saying="is empty")


def test_a_file_on_standard_input_is_read_from_its_position(tmp_path, packer):
    (tmp_path / "padded").write_bytes(b"x" * 77 + SAMPLE)
    with open(tmp_path / "padded", "rb", buffering=0) as file:
        file.seek(77)
        sqfsctl("pack", "-c", "lz4", "-", tmp_path / "other", stdin=file)
    assert (tmp_path / "other").read_bytes() == packer.pack(SAMPLE)


def test_random_damage_is_refused_or_harmless(packer):
    """Headers have a checksum, so a flip in one is either caught or changes nothing."""
    tar = make_tar(*(member(f"f{i}", b"data") for i in range(8)), dialect=tarfile.GNU_FORMAT)
    clean, rng = packer.pack(tar), random.Random(2)
    for _ in range(25):
        packer.image.unlink(missing_ok=True)
        offset = rng.randrange(8) * 1024 + rng.randrange(512)
        done = sqfsctl("pack", "-c", "lz4", "-", packer.image, input=flip(tar, offset), status=None)
        assert done.returncode == 1 or packer.image.read_bytes() == clean, offset
