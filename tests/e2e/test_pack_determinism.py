# SPDX-License-Identifier: LGPL-2.1-or-later
"""Same input, same bytes: the pipeline against the serial reference, however it is run."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.programs import CODECS, run, sqfsctl_json
from support.random_tree import make_tree, text
from support.snapshots import kernel_snapshot, snapshot, unsquashfs_snapshot
from support.sources import make_tar, member

SWITCHES = [[], [], [], ["--no-fragments"], ["--no-tail-packing"], ["--no-dedup"], ["--exportable"]]
COUNTS = ["entries", "content_bytes", "duplicate_files", "duplicate_bytes", "hole_bytes", "fragment_blocks"]
SEEDS = [
    pytest.param(0, marks=pytest.mark.threads),
    *range(1, len(CODECS)),
    *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(len(CODECS), 18)),
]
HOSTILE_TIMING = {"SQFSD_TEST_HASH_BITS": "2", "SQFSD_TEST_IO_DELAY_USEC": "300"}


def pack(source, image, *options, env=None, **more):
    result = sqfsctl_json("pack", source, image, "--force", *options, env=os.environ | (env or {}), **more)
    return image.read_bytes(), result


def counts(result):
    return {name: result[name] for name in COUNTS}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_trees_give_one_image_that_equals_them(tmp_path, seed):
    codec = CODECS[seed % len(CODECS)]
    block_size = 4096 << seed % 3
    preset = "fast" if seed >= 2 * len(CODECS) else "default"
    options = ["-c", codec, "-b", block_size, "--preset", preset, *random.Random(seed).choice(SWITCHES)]
    tree = make_tree(tmp_path / "tree", seed, block_size)
    image, tar = tmp_path / "image", tmp_path / "tree.tar"
    view = unsquashfs_snapshot if codec == "lzma" else kernel_snapshot

    reference, expected = pack(tree, image, "-j", 0, *options)
    assert view(image) == snapshot(tree)
    for way in (["-j", 1], ["-j", 2, "--io", "sync"], ["-j", 16, "--io", "uring"], ["--read-holes"]):
        packed, result = pack(tree, image, *way, *options)
        assert packed == reference, way
        assert counts(result) == counts(expected), way
    assert pack(tree, image, "-j", 3, *options, env=HOSTILE_TIMING)[0] == reference

    run("tar", "-C", tree, "--xattrs", "--sparse", "--format=posix", "-cf", tar, ".")
    reference, _ = pack(tar, image, "-j", 0, *options)
    assert view(image) == snapshot(tree)
    assert pack(tar, image, "-j", 16, *options)[0] == reference
    for workers in (0, 2):
        assert pack("-", image, "-j", workers, *options, input=tar.read_bytes())[0] == reference


@pytest.mark.threads
@pytest.mark.parametrize("codec", ["lz4", "none"])
def test_colliding_hashes_and_late_completions_change_nothing(tmp_path, codec):
    """The copies come after more fragment blocks than stay in memory, so they must be read back."""
    rng = random.Random(1)
    pattern = text(rng, 1 << 20)
    files = [rng.randbytes(64) + pattern[: 100_000 + number] for number in range(200)]
    files += [pattern[:-1] + bytes([number]) for number in range(1, 4)]
    files += [pattern[: 99_999 - 64] + rng.randbytes(64) for _ in range(12)]
    tree = tmp_path / "tree"
    tree.mkdir()
    for number, data in enumerate(files + files[:20] + files[200:]):
        (tree / f"{number:03}").write_bytes(data)

    reference, expected = pack(tree, tmp_path / "image", "-j", 0, "-c", codec)
    packed, result = pack(
        tree, tmp_path / "image", "-j", 4, "--io", "uring", "-c", codec, env=HOSTILE_TIMING
    )

    assert packed == reference
    assert result["duplicate_files"] == expected["duplicate_files"] == 35
    assert result["ring"] == 1
    assert result["fragment_read_backs"] > 0
    assert kernel_snapshot(tmp_path / "image") == snapshot(tree)


@pytest.mark.parametrize("budget", ["1M", "256M"])
def test_neither_the_budget_nor_another_job_shows(bus, tmp_path, budget):
    """Files made of the same few blocks branch off each other everywhere."""
    rng = random.Random(4)
    blocks = [bytes(4096), text(rng, 4096), rng.randbytes(4096)]
    tails = [rng.randbytes(rng.randrange(4096)) for _ in range(300)]
    files = [b"".join(rng.choices(blocks, k=rng.choice([0, 3, 6]))) + rng.choice(tails) for _ in range(600)]
    tar = tmp_path / "tar"
    tar.write_bytes(make_tar(*(member(str(number), data) for number, data in enumerate(files))))

    def build(workers):
        return pack(tar, tmp_path / f"image{workers}", "-c", "lz4", "-b", "4K", "-j", workers)

    reference, _ = build(0)
    with bus.daemon(Workers=3, MemoryBudget=budget), ThreadPoolExecutor() as threads:
        for packed, result in threads.map(build, [1, 2, 3]):
            assert result["daemon"] != "private"
            assert packed == reference


def test_the_clock_and_the_order_of_creation_do_not_show(tmp_path):
    names = [f"file{number}" for number in range(50)]

    def build(label, order):
        tree = tmp_path / label
        tree.mkdir()
        for name in order:
            (tree / name).write_text(name * 100)
        return pack(tree, tmp_path / f"{label}.sqfs", "--mtime", 7)[0]

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(build, "ab", [names, names[::-1]])
    assert first == second


def test_the_small_preset_stores_like_files_together_from_any_source(tmp_path):
    """Each name recurs in every folder, further apart than a fragment block reaches."""
    rng = random.Random(3)
    contents = {f"{number}.txt": rng.randbytes(3000) for number in range(60)}
    tree, image, tar = tmp_path / "tree", tmp_path / "image", tmp_path / "tree.tar"
    for folder in "abcd":
        (tree / folder).mkdir(parents=True)
        for name, data in contents.items():
            (tree / folder / name).write_bytes(folder.encode() + data)
    run("tar", "-C", tree, "-cf", tar, ".")

    usual, _ = pack(tree, image)
    small, _ = pack(tree, image, "--preset", "small")

    assert len(small) < len(usual) / 2
    assert kernel_snapshot(image) == snapshot(tree)
    assert pack(tar, image, "--preset", "small", "-j", 0)[0] == small
    assert pack("-", image, "--preset", "small", input=tar.read_bytes())[0] == small
