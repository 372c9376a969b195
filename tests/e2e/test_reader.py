# SPDX-License-Identifier: LGPL-2.1-or-later
"""The reader, on sound images and on files that are not whole images."""

import gzip
import hashlib
import io
import os
import random
import re
import subprocess
import tarfile

import pytest

from support.image_builder import Symlink, build_image, write_image
from support.programs import BUILD, SQFSCTL, data_folder, needs_root, run, sqfsctl, sqfsctl_error
from support.random_tree import make_tree, text
from support.sample_images import DIALECTS, TEXT, dialect_image, write_seeds
from support.snapshots import kernel_snapshot, snapshot, unsquashfs_snapshot


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Has a directory with an index, and a file whose block list needs one."""
    tree = make_tree(tmp_path_factory.mktemp("reader") / "tree", seed=3, n_entries=200)
    (tree / "wide").mkdir()
    for number in range(400):
        (tree / f"wide/{number:0100}").write_bytes(b"%d" % number)
    rng = random.Random(3)
    blocks = [bytes(4096), rng.randbytes(4096), text(rng, 4096), text(rng, 4096)]
    (tree / "long").write_bytes(b"".join(rng.choices(blocks, k=2500)) + b"tail")
    return tree


def compare_image(image, offset, tree):
    *described, n_entries = run(BUILD / "tests/compare-image", image, offset, tree).stdout.decode().split()
    assert int(n_entries) == len(snapshot(tree))
    return described


@pytest.mark.threads
@pytest.mark.parametrize(
    ("codec", "block_size", "flags"),
    [
        ("lz4", 4096, []),
        ("gzip", 1 << 20, ["-always-use-fragments", "-Xcompression-level", "1"]),
        ("zstd", 8192, ["-no-fragments", "-Xcompression-level", "1"]),
        ("gzip", 16384, ["-noI", "-noD", "-noF", "-noX", "-no-exports"]),
    ],
)
def test_threads_read_one_image_through_the_public_header(source, tmp_path, codec, block_size, flags):
    image = tmp_path / "image"
    run("mksquashfs", source, image, "-quiet", "-offset", 1001, "-b", block_size, "-comp", codec, *flags)
    assert compare_image(image, 1001, source) == ["4.0", codec, str(block_size)]


@pytest.mark.threads
def test_threads_evict_each_others_cached_blocks(tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    for number in range(24):
        (tree / str(number)).write_bytes(b"%8d" % number * 90_000)
    run("mksquashfs", tree, tmp_path / "image", "-quiet", "-b", "1M", "-comp", "lz4")
    assert compare_image(tmp_path / "image", 0, tree) == ["4.0", "lz4", "1048576"]


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("/usr//lib/./file", None),
        ("lib/file", None),
        ("lib/../lib/file", None),
        ("../../usr/lib/file", None),
        ("usr/absolute", None),
        ("escape/usr/lib/file", None),
        ("host", "no such file"),
        ("usr/lib/file/", "not a directory"),
        ("usr/lib/file/..", "not a directory"),
        ("usr/absolute/", "not a directory"),
        ("slashed", "not a directory"),
        ("loop", "too many levels"),
        ("chain40", None),
        ("chain41", "too many levels"),
        ("n" * 257, "more than 256 bytes"),
    ],
)
def test_paths_resolve_inside_the_image(tmp_path, path, outcome):
    (tmp_path / "secret").write_text("on the host")
    tree = {
        "usr": {"lib": {"file": b"found"}, "absolute": Symlink("/lib/file")},
        "lib": Symlink("usr/lib/"),
        "escape": Symlink("../../.."),
        "host": Symlink(f"{tmp_path}/secret"),
        "loop": Symlink("loop"),
        "slashed": Symlink("usr/lib/file/"),
        "chain1": Symlink("usr/lib/file"),
    } | {f"chain{n}": Symlink(f"chain{n - 1}") for n in range(2, 42)}
    image = write_image(tmp_path / "image", tree)
    if outcome:
        assert outcome in sqfsctl_error("cat", image, path)
    else:
        assert sqfsctl("cat", image, path).stdout == b"found"


@needs_root
@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_unpacks_to_what_the_kernel_shows_of_4_0(tmp_path, name):
    version = DIALECTS[name].get("version", 4)
    ignore = {4: [], 3: ["xattrs"], 2: ["xattrs", "first_name"]}[version]
    (tmp_path / "standard").write_bytes(dialect_image("4"))
    (tmp_path / "image").write_bytes(dialect_image(name))
    expected = kernel_snapshot(tmp_path / "standard", ignore)

    sqfsctl("unpack", tmp_path / "image", tmp_path / "out")
    assert snapshot(tmp_path / "out", ignore) == expected
    assert sqfsctl("cat", tmp_path / "image", "link").stdout == TEXT
    assert sqfsctl("cat", tmp_path / "image", f"many/299-{'n' * 40}").stdout == b""
    sqfsctl("verify", tmp_path / "image")

    # This is what shows that the builder's old formats are the real ones.
    if name in ("2", "2-big", "3", "3-big"):
        assert unsquashfs_snapshot(tmp_path / "image", ignore) == expected


def test_version_2_0_has_unsorted_directories(tmp_path):
    tree = [("zebra", b"z"), ("apple", b"a")]
    image = write_image(tmp_path / "image", tree, version=2, superblock_fields={"minor": 0})
    assert sqfsctl("cat", image, "apple").stdout == b"a"
    sqfsctl("unpack", image, tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == ["apple", "zebra"]


def test_real_vendor_images_unpack(tmp_path):
    digests = [
        "d558c9339cb967341d701e3184f863d3928973fccdc1d96042583730b5c7b76a",
        "faa11db49f32a90b51dfc3f0254f9fd7a7b46d0b570abd47e1943b86d554447a",
        "289b5a050a83837f192d7129e4c4e02570b94b4924e50159fad5ed1067cfbfeb",
    ]
    sums = dict(zip(["testfile1", "testfile2", "generic folder/test file 3_.txt"], digests, strict=True))
    images = sorted(data_folder("SQFSD_VENDOR_IMAGES").glob("*.sqfs*"))
    assert len(images) == 14
    for image in images:
        sqfsctl("verify", image)
        sqfsctl("unpack", image, tmp_path / image.name)
        tree = snapshot(tmp_path / image.name)
        assert {path: entry["sha256"] for path, entry in tree.items() if "sha256" in entry} == sums, image
        for path, expected in sums.items():
            assert hashlib.sha256(sqfsctl("cat", image, path).stdout).hexdigest() == expected, image


def failures(tmp_path, content, *flags):
    """What a verb that runs in the client, and one that runs in the daemon, each say of a file."""
    path = tmp_path / "input"
    path.write_bytes(content)
    messages = [sqfsctl_error("ls", path, *flags), sqfsctl_error("unpack", path, tmp_path / "out", *flags)]
    assert all(str(path) in message for message in messages)
    assert not list((tmp_path / "out").glob("*"))
    return messages


@pytest.mark.parametrize("version", [2, 3, 4])
@pytest.mark.parametrize(("missing", "words"), [(1, "1 byte:"), (1000, "1000 bytes:")])
@pytest.mark.parametrize("before", [b"", b"a firmware header"])
def test_an_image_cut_short_says_by_how_much(tmp_path, version, missing, words, before):
    image = build_image({"file": TEXT}, version=version, pad=False)
    for message in failures(tmp_path, before + image[:-missing]):
        assert f"cut short by {words} only {len(image) - missing} of its {len(image)}" in message


def small_tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("file"))
    return data.getvalue()


@pytest.mark.parametrize("flags", [[], ["--offset", "0"]])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(small_tar(), "looks like a tar archive", id="tar"),
        pytest.param(gzip.compress(small_tar()), "looks like gzip-compressed data", id="gzip"),
        pytest.param(
            bytes(1024) + b"\xe2\xe1\xf5\xe0" + bytes(4000), "looks like an EROFS image", id="erofs"
        ),
        pytest.param(b"<!DOCTYPE html><title>404</title>", "looks like a web page", id="html"),
        pytest.param(build_image({}, version=2, superblock_fields={"major": 1}), "older SquashFS", id="1.x"),
        pytest.param(build_image({})[:50], "ends inside its superblock, after 50 bytes", id="stub"),
        pytest.param(b"", "the file is empty", id="empty"),
        pytest.param(b"hs", "SquashFS image", id="tiny"),
    ],
)
def test_a_file_that_is_no_image_says_what_it_looks_like(tmp_path, content, words, flags):
    for message in failures(tmp_path, content, *flags):
        assert words in message


def test_what_cannot_hold_an_image_is_named(tmp_path):
    image = write_image(tmp_path / "image", {})
    assert "past the end of the file" in sqfsctl_error("ls", image, "--offset", "1M")
    assert "this is a directory" in sqfsctl_error("ls", tmp_path)
    assert "save a stream to a file first" in sqfsctl_error("ls", "/dev/stdin", input=image.read_bytes())


def tar_of_a_million_files():
    """Half are in one directory. Each header differs from the template in its name and checksum."""
    template = tarfile.TarInfo("").tobuf(tarfile.USTAR_FORMAT)
    base = int(template[148:154], 8)
    for group in range(1000):
        folder = b"wide" if group < 500 else b"narrow/%d" % group
        names = (b"%s/%07d" % (folder, group * 1000 + number) for number in range(1000))
        yield b"".join(
            n + template[len(n) : 148] + b"%06o" % (base + sum(n)) + template[154:] for n in names
        )
    last = tarfile.TarInfo("wide/0400000.txt")
    last.size = 5
    yield last.tobuf() + b"found".ljust(2048, b"\0")


@pytest.mark.unsanitized
def test_one_file_of_a_million_is_read_without_the_rest(tmp_path):
    image, trace = tmp_path / "image", tmp_path / "trace"
    with subprocess.Popen([SQFSCTL, "pack", "-q", "-c", "lz4", "-", image], stdin=subprocess.PIPE) as pack:
        pack.stdin.writelines(tar_of_a_million_files())
    assert pack.returncode == 0
    assert image.stat().st_size > 8_000_000

    def traced(*arguments):
        output = run(
            "strace", "-f", "-o", trace, "-P", image, "-e", "read,pread64,mmap", SQFSCTL, *arguments
        ).stdout
        assert "mmap" not in trace.read_text()
        return output, sum(map(int, re.findall(r" = (\d+)$", trace.read_text(), re.MULTILINE)))

    output, n_bytes = traced("cat", image, "wide/0400000.txt")
    assert output == b"found"
    assert 0 < n_bytes < 24 * 8194

    output, n_bytes = traced("ls", "-l", image, "narrow/777")
    assert len(output.splitlines()) == 1000
    assert 0 < n_bytes < 24 * 8194


def test_the_fuzz_target_replays_its_seeds_and_mutations_of_them(tmp_path):
    write_seeds(tmp_path)
    rng = random.Random(1)
    for seed in sorted(tmp_path.glob("dialect-*")):
        for number in range(30):
            data = bytearray(seed.read_bytes())
            for _ in range(rng.randrange(1, 3)):
                data[-rng.randrange(1, 800)] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
            (tmp_path / f"{seed.name}.{number}").write_bytes(data)

    inputs = os.listdir(tmp_path)
    assert run(BUILD / "tests/fuzz/fuzz-image", *inputs, cwd=tmp_path).stderr.count(b"Running: ") == len(
        inputs
    )
