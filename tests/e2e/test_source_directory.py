# SPDX-License-Identifier: LGPL-2.1-or-later
"""Scanning directories, on hosts that forbid this and that, and while they change."""

import errno
import fcntl
import os
import resource
import signal
import stat
import subprocess
import time

import pytest
import seccomp

from support.programs import SQFSCTL, deny, needs_root, run, sqfsctl, with_limit
from support.snapshots import kernel_snapshot, mounted, snapshot
from support.sources import ACL, make_tree


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "tree", "a/b/file", "z")


@pytest.mark.threads
def test_any_number_of_threads_finds_the_same_tree(tree, packer):
    make_tree(
        tree, *(f"wide/{i}" for i in range(1500)), *(f"n/{i % 7}/{i % 11}/{i % 3}/{i}" for i in range(300))
    )
    for i in range(0, 1500, 5):
        os.link(tree / f"wide/{i}", tree / f"n/{i % 7}/link{i}")
        os.setxattr(tree / f"wide/{i}", "user.n", str(i % 40).encode())
    os.mknod(tree / "socket", stat.S_IFSOCK | 0o644)

    assert packer.pack(tree, "-j", "0") == packer.pack(tree, "-j", "3") == packer.pack(tree, "-j", "16")
    assert kernel_snapshot(packer.image) == snapshot(tree)


def test_the_order_of_xattrs_does_not_show(tmp_path, packer):
    images = set()
    for order in ("abc", "cab"):
        tree = make_tree(tmp_path / order, "file")
        for name in order:
            os.setxattr(tree / "file", f"user.{name}", name.encode())
        images.add(packer.pack(tree, "--mtime", "1"))
    assert len(images) == 1


def test_a_posix_acl_gives_one_warning(tree, packer):
    for kind in ("access", "default"):
        os.setxattr(tree / "a", f"system.posix_acl_{kind}", ACL)

    packer.pack(tree)
    assert [(w["kind"], w["count"], w["example"]) for w in packer.warnings.values()] == [
        ("posix-acl", 1, f"{tree}/a")
    ]
    packer.refuses(tree, "--strict", saying="POSIX ACL")
    packer.pack(tree, "--strict", "--no-xattrs")


@needs_root
@pytest.mark.unsanitized
@pytest.mark.parametrize("has_proc", [True, False])
@pytest.mark.parametrize("may_unshare", [True, False])
def test_xattrs_are_read_on_any_host(tree, packer, has_proc, may_unshare):
    os.symlink("z", tree / "link")
    for name in (".", "a", "a/b/file", "link"):
        os.setxattr(tree / name, "trusted.name", name.encode() * 300, follow_symlinks=False)

    hide_proc = "" if has_proc else "mount -t tmpfs none /proc &&"
    only_own_cwd = seccomp.Arg(0, seccomp.EQ, 0x200)
    done = run(
        *(
            "unshare",
            "--mount",
            "sh",
            "-c",
            f'{hide_proc} exec "$@"',
            "sh",
            SQFSCTL,
            "pack",
            tree,
            packer.image,
        ),
        preexec_fn=None if may_unshare else deny("unshare", errno.EPERM, only_own_cwd),
    )

    expected = snapshot(tree)
    if not has_proc and not may_unshare:
        expected["link"]["xattrs"] = {}
        assert f"cannot be read: {tree}/link" in done.stderr.decode()
    assert kernel_snapshot(packer.image) == expected


@pytest.mark.unsanitized
def test_the_deepest_tree_packs_with_256_descriptors(tmp_path, packer):
    """Its paths are longer than PATH_MAX, and each level has a file before and after its directory."""
    tree = make_tree(tmp_path / "tree")
    fd = os.open(tree, os.O_RDONLY)
    try:
        for depth in range(2048):
            for name in ("a", "z"):
                with open(os.open(name, os.O_WRONLY | os.O_CREAT, dir_fd=fd), "w") as file:
                    file.write(f"{name}{depth}")
            os.mkdir("deep", dir_fd=fd)
            above, fd = fd, os.open("deep", os.O_RDONLY, dir_fd=fd)
            os.close(above)

        packer.pack(tree, "-j", "64", preexec_fn=with_limit(resource.RLIMIT_NOFILE, 256))
        for depth in (3, 2047):
            assert run("rdsquashfs", "-c", "deep/" * depth + "z", packer.image).stdout == b"z%d" % depth

        os.mkdir("too-deep", dir_fd=fd)
        packer.refuses(tree, saying="too-deep: the depth is past the limit of 2048")
    finally:
        os.close(fd)
        run("rm", "-rf", tree)


@pytest.mark.parametrize("name", ["a/b/file", "a/b"])
def test_what_cannot_be_read_is_named(tree, packer, name):
    (tree / name).chmod(0)
    as_owner = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    done = run(*as_owner, SQFSCTL, "pack", tree, packer.image, status=1)
    assert f"{tree}/{name}: Permission denied" in done.stderr.decode()
    assert not packer.image.exists()

    run(*as_owner, SQFSCTL, "pack", tree, packer.image, "--exclude", name)
    (tree / name).chmod(0o700)


def overwrite_and_restore_time(fd):
    before = os.fstat(fd)
    os.pwrite(fd, b"!", 0)
    os.utime(fd, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "grows": lambda fd: os.pwrite(fd, b"more", 100),
    "shrinks": lambda fd: os.ftruncate(fd, 2),
    "overwritten": lambda fd: os.pwrite(fd, b"!", 0),
    "disguised": overwrite_and_restore_time,
}


def run_while_leased(tree, arguments, act):
    """A lease holds the packer up as it opens the first file, which is after the scan."""
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(tree / "a/b/file", "r+b") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with subprocess.Popen([SQFSCTL, *arguments], stderr=subprocess.PIPE, text=True) as client:
            while fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_WRLCK and client.poll() is None:
                time.sleep(0.005)
            time.sleep(0.02)  # file times move in ticks
            act(file.fileno())
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            message = client.stderr.read()
    signal.signal(signal.SIGIO, previous)
    return client.returncode, message


def pack_while_leased(tree, image, act):
    return run_while_leased(tree, ["pack", "-f", "-j", "0", tree, image], act)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_file_that_changes_leaves_the_old_image(tmp_path, tree, packer, change):
    packer.image.write_bytes(b"old")
    status, message = pack_while_leased(tree, packer.image, change)
    assert status == 1
    assert f"{tree}/a/b/file changed while it was being read" in message
    assert packer.image.read_bytes() == b"old"
    assert sorted(os.listdir(tmp_path)) == ["image.sqfs", "tree"]


@pytest.mark.parametrize(
    "replace", [lambda path: None, os.mkfifo, lambda path: os.symlink("a/b/file", path)]
)
def test_a_file_that_vanishes_or_changes_type(tree, packer, replace):
    status, message = pack_while_leased(
        tree, packer.image, lambda _: (os.unlink(tree / "z"), replace(tree / "z"))
    )
    assert status == 1
    assert f"{tree}/z changed" in message


def test_a_new_hard_link_is_no_change(tmp_path, tree, packer):
    status, _ = pack_while_leased(tree, packer.image, lambda _: os.link(tree / "z", tmp_path / "elsewhere"))
    assert status == 0


def test_the_output_and_the_cache_are_left_out(tree):
    expected = set(snapshot(tree))
    for _ in range(2):
        sqfsctl("pack", "-f", "--cache-dir", tree / "a/cache", tree, tree / "a/image")
        assert set(kernel_snapshot(tree / "a/image")) == expected

    with open(tree / "a/image", "wb") as stream:
        sqfsctl("pack", "--cache-dir", tree / "a/cache", tree, "-", stdout=stream)
    assert set(kernel_snapshot(tree / "a/image")) == expected


def test_one_file_system_compares_only_directories(tmp_path, packer):
    with mounted("none", "tmpfs", "rw") as lower, mounted("none", "tmpfs", "rw") as other:
        make_tree(lower, "d/file", "mnt/")
        make_tree(other, "upper/top", "work/")
        with mounted(
            "none", "overlay", f"lowerdir={lower},upperdir={other}/upper,workdir={other}/work,xino=off"
        ) as tree:
            run("mount", "-t", "tmpfs", "none", tree / "mnt")
            make_tree(tree, "mnt/inside")
            assert (tree / "d/file").stat().st_dev != tree.stat().st_dev

            assert set(packer.tree(tree, "--one-file-system")) == {".", "d", "d/file", "mnt", "top"}
            assert "mnt/inside" in packer.tree(tree)


@pytest.mark.unsanitized
def test_false_holes(tree, packer):
    for name, size in {"small": 500_000, "large": 8 << 20}.items():
        (tree / name).write_bytes(b"data")
        os.truncate(tree / name, size)
    all_holes = deny("lseek", errno.ENXIO, seccomp.Arg(2, seccomp.EQ, os.SEEK_DATA))

    expected, trusting = snapshot(tree), packer.tree(tree, preexec_fn=all_holes)
    assert [name for name in expected if trusting[name] != expected[name]] == ["large"]
    assert packer.tree(tree, "--read-holes", preexec_fn=all_holes) == expected


@pytest.mark.unsanitized
def test_fakeroot_s_owners_and_devices_are_stored(tree, packer):
    script = 'mknod null c 1 3 && chown 123:456 z . && setfattr -n trusted.a -v 1 z && "$0" pack -j 4 . "$1"'
    run("fakeroot", "sh", "-c", script, SQFSCTL, packer.image, cwd=tree)
    assert stat.S_ISREG((tree / "null").stat().st_mode)

    image = kernel_snapshot(packer.image)
    assert image["null"]["device"] == (1, 3)
    assert (image["."]["uid"], image["z"]["gid"], image["z"]["xattrs"]) == (123, 456, {"trusted.a": b"1"})


def test_an_empty_source_can_be_refused(tmp_path, tree, packer):
    packer.refuses(make_tree(tmp_path / "empty"), "--refuse-empty", "--prefix", "usr", saying="is empty")
    packer.pack(tree, "--refuse-empty")


def commands_that_add(tmp_path, tree, file):
    """Each way for a host's file to get into an image. All of them read the tree's first file too."""
    old, new = tmp_path / "old", tmp_path / "new"
    sqfsctl("pack", "-c", "lz4", make_tree(tmp_path / "base", "old"), old)
    return {
        "pack": ["pack", tree, new],
        "pack -j 0": ["pack", "-j", "0", tree, new],
        "overlay": ["repack", old, new, "--overlay", tree],
        "put a directory": ["repack", old, new, "--put", f"{tree}:/"],
        "put a file": ["repack", old, new, "--put", f"{tree}/a:/a", "--put", f"{file}:/file"],
    }


WAYS_TO_ADD = ["pack", "pack -j 0", "overlay", "put a directory", "put a file"]


@pytest.mark.parametrize("way", WAYS_TO_ADD)
def test_an_empty_file_that_grows_fails_the_job(tmp_path, tree, way):
    (tree / "0").touch()
    command = commands_that_add(tmp_path, tree, tree / "0")[way]

    status, message = run_while_leased(tree, command, lambda _: (tree / "0").write_text("grown"))

    assert status == 1
    assert f"{tree}/0 changed while it was being read" in message
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("way", ["pack", "put a file"])
@pytest.mark.parametrize("change", [os.utime, os.unlink])
def test_an_empty_file_may_be_touched_or_removed(tmp_path, tree, way, change):
    lock = tree / "0"
    lock.touch()
    os.utime(lock, (1, 1))
    command = commands_that_add(tmp_path, tree, lock)[way]

    status, message = run_while_leased(tree, command, lambda _: change(lock))

    assert status == 0, message
    assert run("unsquashfs", "-cat", tmp_path / "new", "0" if way == "pack" else "file").stdout == b""


@pytest.mark.threads
def test_one_growing_file_is_found_among_many_empty_ones(tree, packer):
    for number in range(2500):
        (tree / str(number)).touch()

    status, message = pack_while_leased(tree, packer.image, lambda _: (tree / "2000").write_text("grown"))

    assert status == 1
    assert f"{tree}/2000 changed" in message


@needs_root
@pytest.mark.parametrize("way", WAYS_TO_ADD)
def test_a_file_whose_size_hides_its_content_is_refused(tmp_path, tree, way):
    for name in ("empty", "version"):
        (tree / name).touch()
    command = commands_that_add(tmp_path, tree, tree / "version")[way]
    script = 'mount --bind /proc/version "$0" && exec "$@"'

    done = run("unshare", "--mount", "sh", "-c", script, tree / "version", SQFSCTL, *command, status=1)

    assert f"{tree}/version reports a size of 0 but has content" in done.stderr.decode()
    assert not (tmp_path / "new").exists()


def test_an_empty_file_need_not_be_readable(tree, packer):
    (tree / "lock").touch(0)
    as_owner = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    run(*as_owner, SQFSCTL, "pack", tree, packer.image)
    assert kernel_snapshot(packer.image) == snapshot(tree)
