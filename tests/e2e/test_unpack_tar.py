# SPDX-License-Identifier: LGPL-2.1-or-later
"""Unpacking to a tar, as GNU tar, bsdtar and Python read it."""

import io
import os
import signal
import subprocess
import tarfile

import pytest

from support.image_builder import File, Socket, write_image
from support.programs import SQFSCTL, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import kernel_snapshot, snapshot
from support.unpacking import text, varied_tree, warnings_of, write_damaged_image

EXTRACT = {
    "GNU tar": [
        "tar",
        "--xattrs",
        "--xattrs-include=*",
        "--numeric-owner",
        "--warning=no-timestamp",
        "-xpf",
    ],
    "bsdtar": ["bsdtar", "--numeric-owner", "-xpf"],
}


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return write_image(tmp_path_factory.mktemp("image") / "varied.sqfs", varied_tree(sockets=False))


@needs_root
@pytest.mark.parametrize("reader", EXTRACT)
def test_others_extract_the_kernels_view(varied, tmp_path, reader):
    sqfsctl("unpack", "--tar", varied, tmp_path / "tar", "--strict")
    (tmp_path / "out").mkdir()
    assert run(*EXTRACT[reader], tmp_path / "tar", "-C", tmp_path / "out").stderr == b""

    result, expected = snapshot(tmp_path / "out"), kernel_snapshot(varied)
    if reader == "bsdtar":  # which leaves the directory that it extracts into as it is
        del result["."], expected["."]
    assert result == expected


def test_packing_the_tar_gives_the_same_entries(varied, tmp_path):
    tar = sqfsctl("unpack", "--tar", varied, "-").stdout
    sqfsctl("pack", "-", tmp_path / "again", "-c", "lz4", "--strict", input=tar)
    assert kernel_snapshot(tmp_path / "again") == kernel_snapshot(varied)


@pytest.mark.threads
def test_the_bytes_depend_on_neither_workers_nor_output(varied, tmp_path):
    result = sqfsctl_json("unpack", "--tar", varied, tmp_path / "tar")
    expected = (tmp_path / "tar").read_bytes()
    assert result["tar_bytes"] == len(expected)
    for jobs in (0, 1, 16):
        assert sqfsctl("unpack", "--tar", varied, "-", "-j", jobs).stdout == expected


def test_chosen_paths_and_sockets(tmp_path):
    linked = File(b"content")
    image = write_image(tmp_path / "image", {"a": linked, "d": {"b": linked, "c": linked, "s": Socket()}})
    assert set(warnings_of(sqfsctl_json("unpack", "--tar", image, tmp_path / "tar", "d"))) == {"socket"}
    with tarfile.open(tmp_path / "tar") as tar:
        assert [(m.name, m.size, m.linkname) for m in tar] == [
            (".", 0, ""),
            ("./d", 0, ""),
            ("./d/b", 7, ""),
            ("./d/c", 0, "./d/b"),
        ]


@needs_root
def test_odd_xattr_names_and_records_of_every_length(tmp_path):
    tree = {f"{size}": File(xattrs={"user.x": b"v" * size}) for size in [*range(70, 85), *range(970, 985)]}
    image = write_image(
        tmp_path / "image", tree | {"odd": File(xattrs={"user.a=b%25c%": b"v", "user.empty": b""})}
    )
    (tmp_path / "out").mkdir()
    run(
        *EXTRACT["GNU tar"], "-", "-C", tmp_path / "out", input=sqfsctl("unpack", "--tar", image, "-").stdout
    )
    assert snapshot(tmp_path / "out") == kernel_snapshot(image)


@pytest.mark.parametrize("reader", EXTRACT)
@pytest.mark.parametrize("name", ["n" * 200, "caf\xe9"])
def test_a_file_over_8_gib_stays_sparse(tmp_path, reader, name):
    block, n_blocks = text(0, 2**20), 9 * 1024
    words = [0] * n_blocks
    words[5] = words[-2] = 2**20 | 1 << 24
    file = File(block * 2, words=words, fields={"size": n_blocks << 20})
    image = write_image(tmp_path / "image", {name: file}, block_size=2**20, compress=None)

    tar = sqfsctl("unpack", "--tar", image, "-").stdout
    assert len(tar) < 2**21 + 10_000
    run(*EXTRACT[reader], "-", "-C", tmp_path, input=tar)
    with open(tmp_path / name, "rb") as result:
        status = os.fstat(result.fileno())
        assert (status.st_size, status.st_blocks * 512 < 2**23) == (n_blocks << 20, True)
        assert os.pread(result.fileno(), 2**21, 4 << 20) == bytes(2**20) + block
        assert os.pread(result.fileno(), 2**21, (n_blocks - 2) << 20) == block + bytes(2**20)


def test_a_size_too_large_for_the_header_goes_into_a_record(tmp_path):
    """One byte stands for each block: the header is out before the damage is met."""
    n_blocks = 9 * 1024
    file = File(
        text(0, 2**20) * 2, words=[2**20 | 1 << 24] + [1] * (n_blocks - 1), fields={"size": n_blocks << 20}
    )
    image = write_image(tmp_path / "image", {"big": file}, block_size=2**20, compress=None)
    tar = sqfsctl("unpack", "--tar", image, "-", status=1).stdout
    assert f" {n_blocks << 20} ".encode() in run("tar", "-tvf", "-", input=tar, status=2).stdout


@pytest.mark.threads
def test_a_failure_in_mid_file_cuts_the_stream(tmp_path):
    contents = write_damaged_image(tmp_path / "image")
    done = sqfsctl("unpack", "--tar", tmp_path / "image", "-", status=1)
    assert b"image: /b: " in done.stderr and b"cut short after 2 of 4 entries" in done.stderr
    assert b"Unexpected EOF" in run("tar", "-tf", "-", input=done.stdout, status=2).stderr

    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as tar:
        start = [tar.next() for _ in range(3)][-1].offset_data
    assert len(done.stdout) > start and contents["b"].startswith(done.stdout[start:])


@pytest.mark.parametrize("reader", ["tar", "bsdtar"])
def test_a_failure_between_entries_is_visible_too(tmp_path, reader):
    image = write_image(tmp_path / "image", {"a": b"a", "s": Socket()})
    tar = sqfsctl("unpack", "--tar", "--strict", image, "-", status=1).stdout
    done = run(reader, "-tf", "-", input=tar, status=None)
    assert done.returncode != 0 and b"./a" in done.stdout


def test_a_tar_file_is_whole_or_not_at_all(tmp_path):
    write_damaged_image(tmp_path / "image")
    (tmp_path / "tar").write_text("previous")
    assert "--force" in sqfsctl_error("unpack", "--tar", tmp_path / "image", tmp_path / "tar")
    assert "nothing was written" in sqfsctl_error(
        "unpack", "--tar", tmp_path / "image", tmp_path / "tar", "-f"
    )
    assert (tmp_path / "tar").read_text() == "previous"
    assert sorted(os.listdir(tmp_path)) == ["image", "tar"]


@pytest.mark.parametrize("event", ["leaves", "stalls"])
def test_a_reader_that_leaves_or_stalls_does_not_hang_the_job(tmp_path, event):
    image = write_image(tmp_path / "image", {"a": text(0, 2**23)}, block_size=2**17, compress=None)
    command = [SQFSCTL, "unpack", "--tar", image, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1000)
        if event == "leaves":
            process.stdout.close()
        else:
            process.terminate()
        assert process.wait(60) == (1 if event == "leaves" else -signal.SIGTERM)
        assert (b"Broken pipe" if event == "leaves" else b"canceled") in process.stderr.read()
