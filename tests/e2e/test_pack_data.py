# SPDX-License-Identifier: LGPL-2.1-or-later
"""Holes, duplicates, very large files, and the memory that they take."""

import io
import os
import random
import subprocess
import tarfile

import pytest

from support.buses import background, eventually, listed_jobs
from support.programs import SQFSCTL, run, sqfsctl_error, sqfsctl_json
from support.random_tree import text
from support.snapshots import kernel_snapshot, mounted, snapshot
from support.sources import make_tar, member

BLOCK = 128 << 10
GIB = 1 << 30


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def write_sparse(path, size, pieces):
    with open(path, "wb") as file:
        file.truncate(size)
        for offset, data in pieces.items():
            os.pwrite(file.fileno(), data, offset)


def read_at(path, offset, size):
    with open(path, "rb") as file:
        return os.pread(file.fileno(), size, offset)


def in_little_memory(*arguments, **options):
    """Threads' stacks count as data, so they are made small."""
    run("prlimit", f"--data={64 << 20}", f"--stack={1 << 20}", SQFSCTL, *arguments, "--force", **options)


def test_zeros_become_holes_however_they_are_allocated(tmp_path, tree):
    data = b"x" + bytes(3 * BLOCK) + b"y" * 10 + bytes(2 * BLOCK)
    options = ["--mtime", 1, "-c", "none", "--no-fragments"]

    (tree / "file").write_bytes(data)
    result = sqfsctl_json("pack", tree, tmp_path / "written", *options)
    write_sparse(tree / "file", len(data), {0: b"x", 3 * BLOCK + 1: b"y" * 10})
    sqfsctl_json("pack", tree, tmp_path / "sparse", *options)

    assert (tmp_path / "written").read_bytes() == (tmp_path / "sparse").read_bytes()
    assert result["hole_bytes"] == len(data) - 2 * BLOCK
    with mounted(tmp_path / "sparse") as point:
        assert (point / "file").read_bytes() == data
        assert (point / "file").stat().st_blocks * 512 == 2 * BLOCK


@pytest.mark.unsanitized
@pytest.mark.parametrize("workers", [0, 2])
def test_the_holes_of_a_huge_file_are_not_read(tmp_path, tree, workers):
    pieces = {5: b"first", 50 * GIB - 3: b"across blocks", 100 * GIB - 4: b"last"}
    write_sparse(tree / "disk", 100 * GIB, pieces)

    trace = ["strace", "-f", "-o", tmp_path / "trace", "-P", tree / "disk", "-e", "trace=read,pread64"]
    run(*trace, SQFSCTL, "pack", "-j", workers, tree, tmp_path / "image")

    assert 0 < (tmp_path / "trace").read_text().count("read") < 20
    with mounted(tmp_path / "image") as point:
        assert (point / "disk").stat().st_size == 100 * GIB
        assert (point / "disk").stat().st_blocks * 512 == 4 * BLOCK
        for offset, data in pieces.items():
            assert read_at(point / "disk", offset - 2, len(data) + 2) == bytes(2) + data


def test_files_around_4_gib(tmp_path, tree):
    sizes = [4 * GIB - 1, 4 * GIB, 4 * GIB + 1]
    ending = random.Random(0).randbytes(2 * BLOCK)
    for size in sizes:
        write_sparse(tree / str(size), size, {0: b"start", size - len(ending): ending})

    sqfsctl_json("pack", tree, tmp_path / "image")

    with mounted(tmp_path / "image") as point:
        for size in sizes:
            assert read_at(point / str(size), 0, 6) == b"start\0"
            assert read_at(point / str(size), size - len(ending) - 1, 3 * BLOCK) == b"\0" + ending


@pytest.mark.parametrize("workers", [0, 2])
def test_a_file_past_the_limit_is_refused_by_name_before_any_is_stored(tmp_path, tree, workers):
    (tree / "a").write_bytes(random.Random(0).randbytes(4 << 20))
    write_sparse(tree / "vast", 256 * GIB + 1, {})
    run("tar", "-C", tree, "--sparse", "-cf", tmp_path / "tar", "vast")
    options = [tmp_path / "image", "-b", "4K", "-c", "none", "-j", workers]

    # Storing "a" would fail first, on the size of the image.
    done = run("prlimit", "--fsize=65536", SQFSCTL, "pack", tree, *options, status=1)

    for message in (done.stderr.decode(), sqfsctl_error("pack", tmp_path / "tar", *options)):
        assert "/vast: " in message and "--block-size" in message
    assert not (tmp_path / "image").exists()


@pytest.mark.parametrize("workers", [0, 2])
def test_only_equal_data_is_shared(tmp_path, tree, workers):
    a, b, c, d = (random.Random(seed).randbytes(BLOCK) for seed in range(4))
    files = [a + b + c, a + b + d, a + c + c, a + b + d, a + c + c + b"tail", a + b + c + b"tail", a + b]
    for number, data in enumerate(files):
        (tree / str(number)).write_bytes(data)

    result = sqfsctl_json("pack", "-j", workers, tree, tmp_path / "image")

    assert result["duplicate_files"] == 2
    assert result["duplicate_bytes"] == 9 * BLOCK + len(b"tail")
    assert result["image_bytes"] == 11 * BLOCK + 4096
    assert kernel_snapshot(tmp_path / "image") == snapshot(tree)
    assert sqfsctl_json("pack", "--no-dedup", tree, tmp_path / "whole")["image_bytes"] == 20 * BLOCK + 4096


@pytest.mark.unsanitized
@pytest.mark.parametrize("last_byte, copies", [(b"a", 1), (b"b", 2)])
def test_two_large_files_on_a_pipe_fit_a_small_address_space(tmp_path, last_byte, copies):
    chunk = b"".join(random.Random(number).randbytes(64) * 256 for number in range(64))
    command = [
        "prlimit",
        f"--data={256 << 20}",
        SQFSCTL,
        "pack",
        "-q",
        "-j2",
        "-clz4",
        "-",
        tmp_path / "image",
    ]

    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        for name, last in (("first", b"a"), ("second", last_byte)):
            header = tarfile.TarInfo(name)
            header.size = GIB
            process.stdin.write(header.tobuf())
            for _ in range(1023):
                process.stdin.write(chunk)
            process.stdin.write(chunk[:-1] + last)
        process.stdin.write(bytes(1024))
    assert process.returncode == 0

    with mounted(tmp_path / "image") as point:
        assert read_at(point / "first", GIB - len(chunk), len(chunk)) == chunk[:-1] + b"a"
        assert read_at(point / "second", GIB - len(chunk), len(chunk)) == chunk[:-1] + last_byte
        assert read_at(point / "second", 0, len(chunk)) == chunk

    (tmp_path / "chunk").mkdir()
    (tmp_path / "chunk/chunk").write_bytes(chunk * 16)
    sample = sqfsctl_json("pack", "-clz4", "--no-pad", tmp_path / "chunk", tmp_path / "sample")
    assert (tmp_path / "image").stat().st_size == pytest.approx(
        copies * 64 * sample["image_bytes"], rel=0.05
    )


def test_shuffled_small_duplicates_read_each_block_back_twice_at_most(tmp_path):
    rng = random.Random(2)
    filler = text(rng, 8000)
    files = [rng.randbytes(8).hex().encode() + filler for _ in range(6000)]
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        for number, data in enumerate(files + rng.sample(files, len(files))):
            header = tarfile.TarInfo(str(number))
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))

    result = sqfsctl_json("pack", "-c", "lz4", "-", tmp_path / "image", input=tar.getvalue())
    sqfsctl_json("pack", "-c", "lz4", "-j", 0, "-", tmp_path / "reference", input=tar.getvalue())

    assert result["duplicate_files"] == len(files)
    assert 0 < result["fragment_read_backs"] <= 2 * result["fragment_blocks"]
    assert (tmp_path / "image").read_bytes() == (tmp_path / "reference").read_bytes()


def test_an_idle_job_can_be_canceled_while_another_takes_every_worker(bus, tmp_path, tree):
    header = tarfile.TarInfo("endless")
    header.size = 4 * GIB
    (tmp_path / "header").write_bytes(header.tobuf())
    (tree / "file").write_bytes(random.Random(0).randbytes(8 << 20))

    def submit(*arguments, **options):
        return sqfsctl_json("pack", "--no-wait", "-c", "xz", *arguments, **options)["id"]

    def progress(job):
        return listed_jobs()[job]["bytes_done"]

    with (
        bus.daemon(Workers=1),
        background("cat", tmp_path / "header", "/dev/urandom", stdout=subprocess.PIPE) as noise,
    ):
        busy = submit("-", tmp_path / "busy", stdin=noise.stdout)
        eventually(lambda: progress(busy))
        idle = submit("--idle", tree, tmp_path / "idle")
        eventually(lambda: listed_jobs()[idle]["bytes_total"])
        before = progress(busy)
        eventually(lambda: progress(busy) > before)

        sqfsctl_json("cancel", idle, timeout=120)

        assert [listed_jobs()[job]["state"] for job in (busy, idle)] == ["running", "canceled"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("source", ["manifest", "tar", "directory", "image"])
def test_an_xattr_that_many_files_share_is_held_once(tmp_path, source):
    """A copy for each file would be 72 MB."""
    shared, names = "v" * 60_000, [str(number) for number in range(1200)]
    image, new, text_file = tmp_path / "image", tmp_path / "new", tmp_path / "text"
    tar = make_tar(*(member(name, pax_headers={"SCHILY.xattr.user.own": name}) for name in names))
    options = ["-j", 2, "-c", "lz4"]

    if source == "manifest":
        text_file.write_text("".join(f"{name} x user.shared={shared}\n" for name in names))
        in_little_memory("pack", *options, "-", new, "--manifest", text_file, input=tar)
    else:
        headers = [{"SCHILY.xattr.user.own": name, "SCHILY.xattr.user.shared": shared} for name in names]
        tar = make_tar(*(member(name, pax_headers=pax) for name, pax in zip(names, headers, strict=True)))
        if source == "tar":
            text_file.write_text("/.* u:r:any_t:s0\n")
            in_little_memory("pack", *options, "-", new, "--selinux", text_file, input=tar)
        else:
            sqfsctl_json("pack", *options, "-", image, input=tar)

    if source == "image":
        in_little_memory("repack", "-j", 2, image, new, "--all-root")
    elif source == "directory":
        with mounted(image) as point:
            in_little_memory("pack", *options, point, new)

    with mounted(new) as point:
        for name in names[::100]:
            assert os.getxattr(point / name, "user.own") == name.encode()
            assert os.getxattr(point / name, "user.shared") == shared.encode()


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "command",
    [
        "pack tree new -b 4K -c lz4 -j 2",
        "pack tree new -b 4K -c lz4 -j 0",
        "pack tar new -b 4K -c lz4 -j 2",
        "pack tar new -b 4K -c lz4 -j 0",
        "pack tree new -b 4K -c none -j 2",
        "repack old new --all-root -j 2",
        "repack old new -c lz4 -j 2",
    ],
)
def test_memory_follows_the_data_and_not_the_holes(tmp_path, tree, command):
    """A size word for each block of either file would be 72 MiB."""
    size = 72 * GIB
    write_sparse(tree / "holes", size, {})
    write_sparse(tree / "nearly", size, {size - 3: b"end"})
    run("tar", "-C", tree, "--sparse", "-cf", tmp_path / "tar", ".")
    if "old" in command:
        sqfsctl_json("pack", tree, tmp_path / "old", "-b", "4K", "-c", "lz4")

    in_little_memory(*command.split(), cwd=tmp_path)

    with mounted(tmp_path / "new") as point:
        assert [(point / name).stat().st_size for name in ("holes", "nearly")] == [size, size]
        assert read_at(point / "nearly", size - 5, 9) == b"\0\0end"
    (tmp_path / "new").unlink()


def test_runs_are_equal_only_if_their_holes_are_in_the_same_places(tmp_path, tree):
    """Every file of seven blocks that are each zeros or the same data, once written and once sparse."""
    block, zeros = random.Random(0).randbytes(4096), bytes(4096)
    for number in range(1 << 7):
        blocks = [block if number >> bit & 1 else zeros for bit in range(7)]
        (tree / f"{number}").write_bytes(b"".join(blocks))
        pieces = {index * 4096: data for index, data in enumerate(blocks) if data == block}
        write_sparse(tree / f"{number}.sparse", 7 * 4096, pieces)
    run("tar", "-C", tree, "--sparse", "--hole-detection=raw", "-cf", tmp_path / "tar", ".")

    for workers in (0, 2):
        image = tmp_path / f"image{workers}"
        result = sqfsctl_json("pack", "-b", "4K", "-c", "lz4", "-j", workers, tmp_path / "tar", image)
        assert result["duplicate_files"] == 1 << 7

    assert image.read_bytes() == (tmp_path / "image0").read_bytes()
    assert kernel_snapshot(image) == snapshot(tree)
