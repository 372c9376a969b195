# SPDX-License-Identifier: LGPL-2.1-or-later
"""Unpacking to a directory."""

import errno
import json
import os
import random
import resource
import shutil
import signal
import stat
import subprocess

import pytest
from seccomp import NE, Arg

from support.buses import background, eventually, listed_jobs
from support.image_builder import Device, Directory, Fifo, File, Symlink, write_image
from support.programs import SQFSCTL, deny, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json, with_limit
from support.snapshots import kernel_snapshot, mounted, snapshot
from support.unpacking import (
    CAP_NET_RAW,
    NOBODY,
    ordinary_user,
    text,
    varied_tree,
    warnings_of,
    write_damaged_image,
)

pytestmark = needs_root


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return write_image(tmp_path_factory.mktemp("image") / "varied.sqfs", varied_tree())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.threads
@pytest.mark.parametrize("jobs", [0, 1, 16])
def test_tree_equals_the_kernels_view(varied, out, jobs):
    result = sqfsctl_json("unpack", varied, out, "-j", jobs, "--strict")
    expected = kernel_snapshot(varied)
    assert snapshot(out) == expected
    assert result["entries"] == len(expected)


def test_capabilities_and_set_id_bits_survive_the_chown(varied, out):
    sqfsctl("unpack", varied, out)
    assert os.getxattr(out / "bin/ping", "security.capability") == CAP_NET_RAW
    status = (out / "bin/su").stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid) == (0o6755, 1000)


def test_holes_stay_holes(varied, out):
    sqfsctl("unpack", varied, out)
    assert (out / "data/only-hole").stat().st_blocks == 0
    assert (out / "data/holes").stat().st_blocks * 512 <= 8192


@pytest.mark.parametrize("surroundings", ["umask", "set-group-id", "default ACL"])
def test_what_new_files_inherit_does_not_show(varied, out, surroundings):
    out.mkdir()
    if surroundings == "set-group-id":
        os.chown(out, 0, 77)
        out.chmod(0o2775)
    elif surroundings == "default ACL":
        run("setfacl", "-d", "-m", "u::rwx,g::-,o::-", out)
    sqfsctl("unpack", varied, out, umask=0o077 if surroundings == "umask" else 0)
    assert snapshot(out, ["xattrs"]) == kernel_snapshot(varied, ["xattrs"])


@pytest.mark.threads
def test_each_fragment_block_is_read_once_in_any_order(tmp_path, out):
    source, image = tmp_path / "source", tmp_path / "image"
    source.mkdir()
    choose = random.Random(1)
    for i in range(1500):
        (source / f"{i:04}").write_bytes(text(choose.randrange(700), 3000))
    run("mksquashfs", source, image, "-comp", "lz4", "-b", "8K", "-no-progress")

    result = sqfsctl_json("unpack", image, out, "-j", 4)
    assert result["fragment_blocks_read"] == sqfsctl_json("info", image)["counts"]["fragment_blocks"] > 300
    assert snapshot(out) == snapshot(source)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/etc/"], ["etc", "etc/a.conf", "etc/sub", "etc/sub/b.conf", "etc/sub/c"]),
        (["**/*.conf"], ["etc", "etc/a.conf", "etc/sub", "etc/sub/b.conf"]),
        (["bin/sh", "./etc/a.*"], ["etc", "etc/a.conf", "usr", "usr/bin", "usr/bin/sh"]),
        (["etc/sub", "**/b.conf", "etc/sub/c"], ["etc", "etc/sub", "etc/sub/b.conf", "etc/sub/c"]),
        (["bin"], ["bin"]),
        (["usr/bin/["], ["usr", "usr/bin", "usr/bin/["]),
    ],
)
def test_chosen_paths(tmp_path, out, paths, expected):
    shell = File(b"shell")
    tree = {
        "bin": Symlink("usr/bin"),
        "etc": {"a.conf": b"a", "sub": {"b.conf": b"b", "c": b"c"}},
        "usr": {"bin": {"[": b"test", "dash": shell, "sh": shell}},
    }
    sqfsctl("unpack", write_image(tmp_path / "image", tree), out, *paths)
    assert names_in(out) == expected
    if "usr/bin/sh" in expected:
        assert (out / "usr/bin/sh").read_bytes() == b"shell"


@pytest.mark.parametrize("paths", [["/"], [".", "etc"], ["etc/.."]], ids=" ".join)
def test_the_root_can_be_chosen(tmp_path, out, paths):
    image = write_image(tmp_path / "image", Directory({"a": b"a", "etc": {"b": b"b"}}, mode=0o711))
    sqfsctl("unpack", image, out, *paths)
    assert snapshot(out) == kernel_snapshot(image)


@pytest.mark.parametrize("path", ["nope*", "etc/nope"])
def test_a_path_that_matches_nothing_writes_nothing(varied, out, path):
    assert f"nothing matches '{path}'" in sqfsctl_error("unpack", varied, out, "etc", path)
    assert not list(out.glob("*"))


def test_chosen_paths_leave_existing_directories_above_them_alone(varied, out):
    (out / "etc").mkdir(parents=True, mode=0o711)
    sqfsctl("unpack", varied, out, "etc/motd", "--force")
    assert [(path.stat().st_mode & 0o7777, path.stat().st_gid) for path in (out, out / "etc")] == [
        (0o755, 0),
        (0o711, 0),
    ]
    assert (out / "etc/motd").read_bytes() == b"hello\n"


@pytest.mark.parametrize(
    ("flags", "kept"), [(["--no-xattrs"], []), (["--xattrs-exclude", "*.a"], ["user.b"])]
)
def test_xattrs_can_be_left_out(varied, out, flags, kept):
    sqfsctl("unpack", varied, out, "etc", *flags)
    assert os.listxattr(out / "etc/motd") == kept


@pytest.mark.parametrize(
    "host", [None, deny("renameat2", errno.EINVAL, Arg(4, NE, 0))], ids=["usual", "no-exchange"]
)
def test_force_is_needed_and_merges(varied, out, tmp_path, host):
    (out / "data/large").mkdir(parents=True)
    (out / "data/mine").write_text("mine")
    (out / "bin").write_text("a file where a directory goes")
    (tmp_path / "elsewhere").write_text("old")
    os.link(tmp_path / "elsewhere", out / "z-link")
    os.link(tmp_path / "elsewhere", out / "data/exact")
    assert "--force" in sqfsctl_error("unpack", varied, out)
    assert "--force" in sqfsctl_error("unpack", tmp_path / "elsewhere", out), "refused before it is read"

    for _ in range(2):
        sqfsctl("unpack", varied, out, "--force", "--strict", preexec_fn=host)
        result = snapshot(out)
        assert result.pop("data/mine")
        assert result == kernel_snapshot(varied)
    assert (tmp_path / "elsewhere").read_text() == "old"


def test_force_does_not_delete_a_directory_with_content(tmp_path, out):
    (out / "a/precious").mkdir(parents=True)
    message = sqfsctl_error("unpack", write_image(tmp_path / "image", {"a": b"x"}), out, "-f")
    assert f"cannot replace {out}/a: Directory not empty" in message
    assert names_in(out) == ["a", "a/precious"]


@pytest.mark.parametrize(
    ("new", "call", "code", "flags", "status"),
    [
        (Device("c", 1, 3), "mknodat", errno.EPERM, [], 0),
        (Fifo(), "mknodat", errno.EOPNOTSUPP, ["--strict"], 1),
        (Symlink("a"), "symlinkat", errno.EPERM, [], 0),
        (Symlink("a", uid=5), "fchownat", errno.EPERM, ["--strict"], 1),
        ({}, "mkdirat", errno.EMLINK, [], 1),
        (b"new", "pwrite64", errno.ENOSPC, [], 1),
        (File(b"new", uid=5), "fchown", errno.EPERM, ["--strict"], 1),
        (None, "linkat", errno.ENOSPC, [], 1),
    ],
    ids=["device", "fifo", "symlink", "symlink-owner", "directory", "content", "owner", "hard-link"],
)
def test_force_keeps_what_it_cannot_replace(tmp_path, out, new, call, code, flags, status):
    empty = File(b"")
    image = write_image(tmp_path / "image", {"a": empty, "b": empty if new is None else new})
    out.mkdir()
    (out / "b").write_text("old")
    sqfsctl("unpack", image, out, "--force", *flags, status=status, preexec_fn=deny(call, code))
    assert set(names_in(out)) <= {"a", "b"}
    assert (out / "b").read_text() == "old"


@pytest.mark.threads
def test_force_keeps_a_file_whose_successor_is_damaged(tmp_path, out):
    write_damaged_image(tmp_path / "image")
    out.mkdir()
    (out / "b").write_text("old")
    sqfsctl_error("unpack", tmp_path / "image", out, "--force")
    assert set(names_in(out)) <= {"a", "b", "c"}
    assert (out / "b").read_text() == "old"


def test_links_in_the_destination_lead_nowhere(varied, out, tmp_path):
    outside = tmp_path / "outside"
    (outside / "folder").mkdir(parents=True)
    (outside / "file").write_text("mine")
    (out / "dev").mkdir(parents=True)
    (out / "etc").symlink_to(outside / "folder")
    (out / "z-link").symlink_to(outside / "file")
    (out / "dev/null").symlink_to(outside / "file")
    (out / "socket").symlink_to(outside / "missing")
    before = snapshot(outside)

    sqfsctl("unpack", varied, out, "--force")
    assert snapshot(outside) == before
    assert snapshot(out) == kernel_snapshot(varied)


def loop():
    directory = Directory()
    directory.children["again"] = directory
    return {"a": directory}


HOSTILE = {
    "dot-dot-slash": lambda: {"../x": b"x"},
    "dot-dot": lambda: {"..": {"x": b"x"}},
    "link-then-directory": lambda: [("a", Symlink("..")), ("a", {"x": b"x"})],
    "link-then-file": lambda: [("a", Symlink("../x")), ("b", b""), ("a", b"x")],
    "loop": loop,
    "directory-under-two-names": lambda: dict.fromkeys("ab", Directory({"x": b"x"})),
    "huge-count": lambda: Directory({"x": b"x"}, header_fields={"count": 2**32 - 2}),
    "huge-file": lambda: {"x": File(text(0, 5000), fields={"size": 2**37 + 5})},
    "tail-past-the-block-size": lambda: {"x": File(b"tail", fields={"offset": 4094})},
    "tail-past-its-fragment": lambda: {"x": File(b"tail", fields={"offset": 2000})},
    "short-block": lambda: {"x": File(text(0, 4096), words=[100 | 1 << 24])},
}


@pytest.mark.parametrize("kind", HOSTILE)
@pytest.mark.parametrize("flags", [[], ["--tar"]], ids=["directory", "tar"])
def test_hostile_images_get_an_error_and_nothing_else(tmp_path, out, kind, flags):
    image = write_image(tmp_path / "image", HOSTILE[kind]())
    error = sqfsctl_json("unpack", *flags, image, out, status=1, timeout=30)["error"]
    assert (error["code"], error["message"].startswith(f"{image}: ")) == ("EBADMSG", True), error
    assert set(names_in(tmp_path)) <= {"image", "out"}


def test_the_id_that_chown_ignores_gives_no_set_id_file_to_root(tmp_path, out):
    image = write_image(tmp_path / "image", {"x": File(b"x", mode=0o4755, uid=2**32 - 1)})
    assert set(warnings_of(sqfsctl_json("unpack", image, out))) == {"owner", "set-id"}
    assert stat.S_IMODE((out / "x").stat().st_mode) == 0o755


def test_a_name_too_long_for_the_host_is_reported(tmp_path, out):
    linked = File(b"x")
    image = write_image(
        tmp_path / "image", {"a" * 256: {"child": linked}, "b" * 256: text(0, 2**21), "c": linked}
    )
    assert warnings_of(sqfsctl_json("unpack", image, out))["name"]["count"] == 2
    assert (names_in(out), (out / "c").read_bytes()) == (["c"], b"x")


@pytest.mark.parametrize("linked", [File(text(0, 9000)), Fifo()], ids=["file", "fifo"])
def test_links_stay_together_without_their_first_names(tmp_path, out, linked):
    tree = {"a" * 256: {"child": linked}} | dict.fromkeys(["b" * 256, "c", "d" * 256, "e", "f"], linked)
    result = sqfsctl_json("unpack", write_image(tmp_path / "image", tree), out)
    assert {kind: warning["count"] for kind, warning in warnings_of(result).items()} == {"name": 3}
    assert {path.name: path.stat().st_nlink for path in out.iterdir()} == dict.fromkeys("cef", 3)
    assert result["entries"] == 4


@pytest.mark.threads
@pytest.mark.parametrize("jobs", [0, 4])
def test_damage_names_the_file_and_leaves_only_whole_ones(tmp_path, out, jobs):
    contents = write_damaged_image(tmp_path / "image")
    message = sqfsctl_error("unpack", tmp_path / "image", out, "-j", jobs)
    left = {path.name: path.read_bytes() for path in out.glob("*")}
    assert "image: /b: " in message
    assert f"{len(left)} of 3 entries had been written to {out}" in message
    assert "b" not in left and left.items() <= contents.items()


@pytest.fixture(scope="module")
def long_image(tmp_path_factory):
    """After /a comes /b, which takes 1024 writes."""
    source = tmp_path_factory.mktemp("long")
    (source / "a").write_text("whole")
    with open(source / "b", "wb") as file:
        for i in range(1024):
            os.pwrite(file.fileno(), b"x", i << 20)
    image = tmp_path_factory.mktemp("image") / "long.sqfs"
    sqfsctl("pack", "--private", source, image, "-c", "lz4", "-b", "1M", "--no-fragments")
    return image


@pytest.mark.unsanitized
@pytest.mark.parametrize("old", [{}, {"b": "old"}], ids=["fresh", "force"])
@pytest.mark.parametrize("way", ["ctrl-c", "cancel"])
def test_a_cancel_leaves_only_whole_files(bus, long_image, tmp_path, out, way, old):
    # At half a second for each write, the job cannot end by itself before the test's deadlines.
    slowly = ["strace", "-Df", "-o", tmp_path / "trace", "-e", "inject=pwrite64:delay_enter=500000"]
    command = [SQFSCTL, "unpack", long_image, out, "--force", "-j", 1]
    out.mkdir()
    for name, content in old.items():
        (out / name).write_text(content)

    with bus.daemon(wrapper=slowly), background(*command, stderr=subprocess.PIPE) as client:
        eventually(lambda: any(path.stat().st_size >= 2**20 for path in out.iterdir()))
        if way == "ctrl-c":
            client.send_signal(signal.SIGINT)
        else:
            sqfsctl("cancel", *listed_jobs(), timeout=120)
        message = client.communicate(timeout=120)[1].decode()
        assert client.returncode == (-signal.SIGINT if way == "ctrl-c" else 1)
        assert [job["state"] for job in listed_jobs().values()] == ["canceled"]

    assert "canceled; 1 of 2 entries had been written" in message
    assert {path.name: path.read_text() for path in out.iterdir()} == {"a": "whole"} | old


def test_a_full_disk_fails(varied):
    with mounted("tmpfs", "tmpfs", "size=1m") as point:
        message = sqfsctl_error("unpack", varied, point / "out")
        assert "No space left on device" in message and "had been written" in message
        assert not (point / "out/data/large").exists()


def test_a_block_device_is_read(varied, out):
    device = run("losetup", "--find", "--show", "--read-only", varied).stdout.decode().strip()
    try:
        sqfsctl("unpack", device, out)
    finally:
        run("losetup", "--detach", device)
    assert snapshot(out) == kernel_snapshot(varied)


@pytest.mark.parametrize("flags", [[], ["--offset", 1001]])
def test_an_image_inside_a_file(varied, tmp_path, out, flags):
    (tmp_path / "firmware").write_bytes(bytes(1001) + varied.read_bytes())
    sqfsctl("unpack", tmp_path / "firmware", out, "etc", *flags)
    assert (out / "etc/motd").read_bytes() == b"hello\n"


def test_a_hard_link_across_mounts_becomes_a_copy(tmp_path):
    linked = File(text(0, 9000), mode=0o640, uid=4)
    image = write_image(tmp_path / "image", {"a": linked, "mount": {"b": linked, "c": linked}, "z": linked})
    with mounted("tmpfs", "tmpfs", "size=1m") as out:
        (out / "mount").mkdir()
        run("mount", "-t", "tmpfs", "tmpfs", out / "mount")
        warning = warnings_of(sqfsctl_json("unpack", image, out, "--force"))["hard-link"]
        assert (warning["example"], warning["count"]) == ("/mount/b", 1)
        assert snapshot(out, ["first_name"]) == kernel_snapshot(image, ["first_name"])
        assert (out / "a").samefile(out / "z") and (out / "mount/b").samefile(out / "mount/c")


def test_without_hard_links_every_name_is_a_copy(tmp_path, out):
    image = write_image(tmp_path / "image", dict.fromkeys("abcd", File(text(0, 9000))))
    result = sqfsctl_json("unpack", image, out, preexec_fn=deny("linkat", errno.EPERM))
    assert warnings_of(result)["hard-link"]["count"] == 3
    assert snapshot(out, ["first_name"]) == kernel_snapshot(image, ["first_name"])


@pytest.fixture
def case_blind(tmp_path):
    """exFAT through FUSE, which is there even where the kernel has no FAT."""
    if not shutil.which("mount.exfat-fuse") or not os.path.exists("/dev/fuse"):
        pytest.skip("needs exfat-fuse")
    disk, point = tmp_path / "disk", tmp_path / "exfat"
    point.mkdir()
    run("truncate", "-s", "8M", disk)
    run("mkfs.exfat", disk)
    run("mount", "-t", "exfat-fuse", "-o", "loop", disk, point)
    yield point
    run("umount", "--lazy", point)


def test_names_that_differ_only_in_case(tmp_path, case_blind):
    tree = {"DIR": {"x": b"1"}, "README": b"upper", "dir": {"y": b"2"}, "readme": b"lower"}
    image = write_image(tmp_path / "image", tree)
    for _ in range(2):
        clash = warnings_of(sqfsctl_json("unpack", image, case_blind, "--force"))["name-clash"]
        assert (clash["example"], clash["count"]) == ("/dir", 2)
        assert names_in(case_blind) == ["DIR", "DIR/x", "README"]
        assert (case_blind / "README").read_bytes() == b"upper"


def test_without_privilege_the_rest_is_unpacked(varied):
    with ordinary_user() as user:
        image = shutil.copy(varied, user.home)
        for _ in range(2):
            warnings = warnings_of(json.loads(user.sqfsctl("unpack", image, "out", "-f", "--json").stdout))
            assert set(warnings) == {"device", "owner", "set-id", "xattr"}
            assert (warnings["device"]["example"], warnings["device"]["count"]) == ("/dev/big", 2)
            assert warnings["xattr"]["example"] == "/bin/ping (security.capability)"

        expected = kernel_snapshot(varied, ["uid", "gid"])
        del expected["dev/big"], expected["dev/null"]
        expected["bin/su"]["mode"] &= ~0o6000
        expected["bin/ping"]["xattrs"] = expected["bin/sh"]["xattrs"] = {}
        assert snapshot(user.home / "out", ["uid", "gid"]) == expected
        assert (user.home / "out/read-only/child").stat().st_uid == NOBODY
        assert b"--strict" in user.sqfsctl("unpack", image, "strict", "--strict", status=1).stderr


def test_an_ordinary_user_can_unpack_again_over_a_read_only_root():
    with ordinary_user() as user:
        for content in (b"old", b"new"):
            write_image(user.home / "image", Directory({"x": content}, mode=0o555))
            user.sqfsctl("unpack", "image", "out", "--force")
            assert (user.home / "out/x").read_bytes() == content
        assert b"--force" in user.sqfsctl("unpack", "image", "out", status=1).stderr
        assert stat.S_IMODE((user.home / "out").stat().st_mode) == 0o555


def test_an_ordinary_user_can_unpack_edit_and_pack_again(varied):
    with ordinary_user() as user:
        image = shutil.copy(varied, user.home)
        (user.home / "manifest").write_bytes(user.sqfsctl("ls", "--manifest", image).stdout)
        user.sqfsctl("unpack", image, "tree")
        (user.home / "tree/etc/motd").write_bytes(b"edited\n")
        user.sqfsctl("pack", "tree", "new", "--manifest", "manifest", "-c", "lz4", "--strict")

        old, new = kernel_snapshot(varied), kernel_snapshot(user.home / "new")
        assert old["etc/motd"].pop("sha256") != new["etc/motd"].pop("sha256")
        assert new == old


@pytest.mark.unsanitized
def test_under_fakeroot_nothing_is_lost():
    tree = {
        "d": {"su": File(b"x", mode=0o4711, uid=5), "root": File(b"y", mode=0)},
        "null": Device("c", 1, 3),
    }
    script = "./sqfsctl unpack -q --strict image out && cd out && stat -c '%n %A %u %t:%T' d/* null"
    with ordinary_user() as user:
        write_image(user.home / "image", tree)
        assert user.run("fakeroot", "sh", "-c", script).stdout.decode().splitlines() == [
            "d/root ---------- 0 0:0",
            "d/su -rws--x--x 5 0:0",
            "null crw-r--r-- 0 1:3",
        ]


def test_a_deep_and_wide_tree_with_256_descriptors(tmp_path, out):
    deep = {"bottom": b"x"}
    for _ in range(300):
        deep = {"d": deep, "f": b"y"}
    image = write_image(
        tmp_path / "image", deep | {f"w{i}": {n: text(i, 5000) for n in "abcd"} for i in range(260)}
    )
    sqfsctl(
        "unpack",
        image,
        out,
        "-j",
        64,
        preexec_fn=with_limit(resource.RLIMIT_NOFILE, 256),
    )
    assert snapshot(out) == kernel_snapshot(image)
    run("rm", "-r", out)


@pytest.mark.unsanitized
def test_without_proc(varied, out):
    run(
        "unshare",
        "--mount",
        "sh",
        "-c",
        'umount -l /proc && exec "$@"',
        "sh",
        SQFSCTL,
        "unpack",
        varied,
        out,
        "--strict",
    )
    assert snapshot(out) == kernel_snapshot(varied)


@pytest.mark.unsanitized
def test_a_small_file_costs_four_system_calls(tmp_path, out):
    def count(n_files):
        image = write_image(
            tmp_path / "image", {"d": {f"{i}": b"x" for i in range(n_files)}}, block_size=2**17
        )
        run("strace", "-f", "-o", tmp_path / "trace", SQFSCTL, "unpack", "-j0", image, out / str(n_files))
        return sum("resumed>" not in line for line in (tmp_path / "trace").read_text().splitlines())

    out.mkdir()
    assert 4000 <= count(1100) - count(10) < 4.5 * 1090
