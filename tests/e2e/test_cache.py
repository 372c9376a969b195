# SPDX-License-Identifier: LGPL-2.1-or-later
"""The block cache saves work, and nothing that happens to it shows in an image."""

import array
import fcntl
import json
import os
import random
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.programs import ROOT, SQFSCTL, SQFSD, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.random_tree import text
from support.snapshots import kernel_snapshot, mounted

BLOCK = 16 << 10
OPTIONS = ["-c", "xz", "-b", BLOCK, "--mtime", 1, "--force"]


class Build:
    """A tree, and the image that it gives without a cache."""

    def __init__(self, folder, seed=0):
        rng = random.Random(seed)
        self.tree, self.image, self.cache = folder / f"tree{seed}", folder / f"image{seed}", folder / "cache"
        self.tree.mkdir()
        (self.tree / "large").write_bytes(text(rng, 10 * BLOCK) + rng.randbytes(2 * BLOCK))
        for number in range(20):
            (self.tree / f"small{number}").write_bytes(text(rng, BLOCK // 3))
        self.settle()

    def settle(self):
        sqfsctl("pack", self.tree, self.image, *OPTIONS)
        self.expected = self.image.read_bytes()

    def cached(self, *options, image=None, prefix=()):
        image = image or self.image
        image.unlink(missing_ok=True)
        arguments = ["pack", self.tree, image, *OPTIONS, "--cache-dir", self.cache, *options, "--json"]
        result = json.loads(run(*prefix, SQFSCTL, *arguments).stdout)
        assert image.read_bytes() == self.expected
        return result

    def entries(self):
        return sorted(path for path in (self.cache / "blocks-v1").iterdir() if path.name != "ledger")

    def usage(self, *arguments):
        return sqfsctl_json("cache", *arguments, "--cache-dir", self.cache)


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)


def warnings_of(result):
    return " ".join(warning["example"] for warning in result["warnings"] if warning["kind"] == "cache")


@pytest.mark.threads
def test_a_rebuild_compresses_nothing(build):
    first, second = build.cached(), build.cached()

    assert (first["cache_hits"], first["cache_misses"]) == (0, 12 + first["fragment_blocks"])
    assert (second["cache_hits"], second["cache_misses"]) == (first["cache_misses"], 0)
    summary = sqfsctl("pack", build.tree, build.image, *OPTIONS, "--cache-dir", build.cache).stdout
    assert b"100" in summary and b"cache" in summary


def test_new_content_is_seen_though_size_and_time_stay(build):
    build.cached()
    path = build.tree / "large"
    before = path.stat()
    path.write_bytes(b"new" + path.read_bytes()[3:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    build.settle()

    assert build.cached()["cache_misses"] == 1
    assert run("unsquashfs", "-cat", build.image, "large").stdout == path.read_bytes()


@pytest.mark.parametrize("limit", ["1M", "4K"])
def test_written_blocks_are_compared_through_the_cache(build, limit, monkeypatch):
    """All hashes collide, and the two letters compress to one size. The small cache lacks most blocks."""
    shutil.rmtree(build.tree)
    build.tree.mkdir()
    for name, letter in {"1": b"a", "3": b"b", "5": b"a", "6": b"b"}.items():
        (build.tree / name).write_bytes(letter * BLOCK)
    for name in "24":  # more than the batches hold, so that what came before has been written
        (build.tree / name).write_bytes(bytes(12 << 20))
    build.settle()

    monkeypatch.setenv("SQFSD_TEST_HASH_BITS", "0")
    for _ in range(2):
        assert build.cached("-j", 1, "--cache-size", limit)["data_read_backs"] > 0


@pytest.mark.parametrize("other", [["-c", "zstd"], ["--level", 3], ["--preset", "small"], ["--bcj", "x86"]])
def test_other_settings_share_no_entry(build, other):
    build.cached()
    result = sqfsctl_json("pack", build.tree, build.image, *OPTIONS, "--cache-dir", build.cache, *other)

    assert result["cache_hits"] == 0 < result["cache_misses"]


def assert_no_old_hit(build, codec, before, after):
    """Packs in one environment and then in another, in which the blocks come out differently."""

    def pack(environment, *options):
        arguments = ["pack", build.tree, build.image, *OPTIONS, *codec.split(), *options]
        result = sqfsctl_json(*arguments, env=os.environ | environment)
        return result["cache_hits"], build.image.read_bytes()

    _, old = pack(before, "--cache-dir", build.cache)
    _, new = pack(after)

    assert new != old
    assert pack(after, "--cache-dir", build.cache) == (0, new)
    for environment, image in [(before, old), (after, new)]:
        hits, cached = pack(environment, "--cache-dir", build.cache)
        assert hits > 0 and cached == image


def patched_copy(path, folder, old, new):
    """A copy with other values in one table of integers. Its version and its build id stay."""
    content, old, new = path.read_bytes(), array.array("i", old).tobytes(), array.array("i", new).tobytes()
    assert old in content

    (folder / path.name).write_bytes(content.replace(old, new))
    (folder / path.name).chmod(0o755)
    return folder / path.name


def test_a_changed_encoder_gets_no_old_hit(build, tmp_path):
    """The table is the first lc, lp and pb for short blocks, in encode/lzma/optimal.c."""
    rest = [3, 0, 0, 0, 0, 0, 2, 1, 1]
    daemon = patched_copy(SQFSD, tmp_path, [1, 0, 0, *rest], [2, 0, 0, *rest])

    assert_no_old_hit(build, "-c xz", {}, {"SQFSD_DAEMON": str(daemon)})


def test_a_patched_library_gets_no_old_hit(build, tmp_path):
    """The table is libzstd's for level 3 and blocks of up to 16K. The shortest match grows from 4 to 6."""
    library = Path(re.search(r"libzstd\S* => (\S+)", run("ldd", SQFSD).stdout.decode())[1])
    patched_copy(library, tmp_path, [14, 14, 15, 2, 4, 0, 2], [14, 14, 15, 2, 6, 0, 2])

    assert_no_old_hit(build, "-c zstd --level 3", {}, {"LD_LIBRARY_PATH": str(tmp_path)})


FIXED_LEVEL = """
#include <dlfcn.h>

int level = LEVEL;

void *libdeflate_alloc_compressor(int ignored) {
        return ((void *(*)(int)) dlsym(RTLD_NEXT, __func__))(level);
}
"""


@pytest.mark.unsanitized
def test_a_preloaded_library_counts_down_to_its_writable_data(build, tmp_path):
    for level in (1, 9):
        flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-DLEVEL={level}", "-Wl,--build-id=none"]
        run("cc", *flags, "-o", tmp_path / f"{level}.so", "-x", "c", "-", input=FIXED_LEVEL.encode())

    assert_no_old_hit(
        build, "-c gzip --level 6", {"LD_PRELOAD": f"{tmp_path}/1.so"}, {"LD_PRELOAD": f"{tmp_path}/9.so"}
    )


def test_a_library_that_compresses_no_block_does_not_count(build, tmp_path):
    """libarchive is loaded for a tar alone, and itself uses the codecs' libraries."""
    build.cached()
    run("tar", "--sort=name", "-C", build.tree, "-cf", tmp_path / "tar", ".")
    result = sqfsctl_json("pack", tmp_path / "tar", build.image, *OPTIONS, "--cache-dir", build.cache)

    assert result["cache_misses"] == 0


def test_a_fast_codec_skips_the_cache(build):
    result = sqfsctl_json("pack", build.tree, build.image, "-f", "-c", "lz4", "--cache-dir", build.cache)

    assert result["cache_hits"] == result["cache_misses"] == build.usage()["blocks"] == 0


def flip(position):
    def damage(path, _):
        data = bytearray(path.read_bytes())
        data[position] ^= 0x02
        path.write_bytes(data)

    return damage


DAMAGE = {
    "unknown version": flip(0),
    "flipped size": flip(4),
    "flipped last byte": flip(-1),
    "cut": lambda path, _: os.truncate(path, path.stat().st_size - 1),
    "emptied": lambda path, _: os.truncate(path, 0),
    "grown": lambda path, _: os.truncate(path, 2 * BLOCK),
    "missing": lambda path, _: path.unlink(),
    "another's content": lambda path, other: shutil.copy(other, path),
    "a fifo": lambda path, _: (path.unlink(), os.mkfifo(path)),
    "a symlink": lambda path, other: (path.unlink(), path.symlink_to(other)),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_entry_is_a_miss_and_heals(build, kind):
    build.cached()
    sound, *victims = build.entries()
    for path in [*victims, build.cache / "blocks-v1/ledger"]:
        DAMAGE[kind](path, sound)

    assert build.cached("--strict")["cache_misses"] == len(victims)
    assert build.cached("--strict")["cache_misses"] == 0


def test_another_version_s_folder_is_left_alone(build):
    build.cached()
    (build.cache / "blocks-v1").rename(build.cache / "blocks-v9")
    before = sorted(os.listdir(build.cache / "blocks-v9"))

    assert build.cached()["cache_hits"] == 0
    assert build.usage("clear")["blocks"] == 0
    assert sorted(os.listdir(build.cache / "blocks-v9")) == before


def test_a_full_disk_is_a_warning(build):
    with mounted("cache", "tmpfs", "size=24k") as build.cache:
        assert "No space left" in warnings_of(build.cached("--strict"))
        assert build.cached("--strict")["cache_hits"] > 0


def test_the_cache_leaves_room_for_the_image(build):
    with mounted("shared", "tmpfs", f"size={len(build.expected) + 16384}") as point:
        build.cache = point / "cache"
        assert "No space left" in warnings_of(build.cached(image=point / "image"))


def test_a_read_only_disk_still_serves_hits(build):
    with mounted("cache", "tmpfs", "size=4m") as build.cache:
        build.cached()
        build.entries()[0].unlink()
        run("mount", "-o", "remount,ro", build.cache)
        result = build.cached("--strict")

    assert result["cache_misses"] == 1
    assert "Read-only" in warnings_of(result)


def test_a_folder_that_cannot_be_made_is_a_warning(build):
    with mounted("cache", "tmpfs", "ro") as point:
        build.cache = point / "cache"
        assert "Read-only" in warnings_of(build.cached())


@pytest.mark.unsanitized
def test_a_daemon_killed_while_it_writes_an_entry(build):
    """strace kills it at its third write to the cache, when the entry exists but is empty."""
    injection = ["strace", "-f", "-o", "/dev/null", "-e", "inject=writev:signal=KILL:when=3"]
    command = [
        SQFSCTL,
        "pack",
        build.tree,
        build.image,
        *OPTIONS,
        "--cache-dir",
        build.cache,
        "--io",
        "uring",
    ]
    run(*injection, *command, status=1)

    assert sorted(path.stat().st_size == 0 for path in build.entries()) == [False, False, True]
    assert build.cached()["cache_hits"] == 2
    assert build.cached()["cache_misses"] == 0


def test_daemons_share_a_folder_while_it_is_cleared(tmp_path, build):
    def rebuild(number):
        for _ in range(3):
            build.cached("--cache-size", "64K", image=tmp_path / f"copy{number}")
            build.usage("clear")

    build.usage("--cache-size", "64K")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(rebuild, range(4)))


def test_a_lock_that_is_never_released_does_not_stop_a_job(build):
    build.usage("--cache-size", "1G")
    folder = os.open(build.cache / "blocks-v1", os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        assert "busy" in warnings_of(build.cached())
    finally:
        os.close(folder)


def test_the_least_recently_used_go_first(tmp_path, build):
    def age(seconds):
        for path in build.entries():
            os.utime(path, (0, path.stat().st_mtime - seconds))

    second, third = Build(tmp_path, 1), Build(tmp_path, 2)
    build.cached()
    limit = build.usage()["bytes"] * 5 // 2
    age(100)
    second.cached("--cache-size", limit)
    age(100)
    build.cached()
    age(100)
    third.cached()

    assert build.usage()["bytes"] <= build.usage()["limit"] == limit
    assert build.cached()["cache_misses"] == third.cached()["cache_misses"] == 0
    assert second.cached()["cache_misses"] > 0


def test_an_image_larger_than_the_cache_keeps_some_hits(build):
    assert "--cache-size" in warnings_of(build.cached("--cache-size", "32K"))
    assert build.cached()["cache_hits"] > 0
    assert build.usage()["bytes"] <= 32 << 10


def test_an_early_change_does_not_push_out_all_that_follows(bus, build):
    """The oldest entries are those that the build needs next. The budget keeps it from looking far ahead."""
    rng = random.Random(4)
    data = rng.randbytes(2000 * BLOCK)
    options = ["-f", "-c", "gzip", "-b", BLOCK, "--cache-dir", build.cache, "--cache-size", 1900 * 4096]

    with bus.daemon(MemoryBudget="1M"):
        (build.tree / "large").write_bytes(data)
        sqfsctl("pack", build.tree, build.image, *options)
        (build.tree / "large").write_bytes(rng.randbytes(50 * BLOCK) + data)
        result = sqfsctl_json("pack", build.tree, build.image, *options)

    assert result["cache_hits"] > 1400


def test_showing_and_clearing_the_default_cache(build):
    assert sqfsctl_json("cache")["blocks"] == 0
    misses = sqfsctl_json("pack", build.tree, build.image, *OPTIONS, "--cache")["cache_misses"]

    shown = sqfsctl_json("cache")
    assert (shown["path"], shown["blocks"]) == (os.environ["CACHE_DIRECTORY"], misses)
    assert f"{misses} blocks" in sqfsctl("cache").stdout.decode()
    assert sqfsctl_json("cache", "clear")["bytes"] == 0
    assert os.listdir(Path(shown["path"]) / "blocks-v1") == ["ledger"]
    assert "clear" in sqfsctl_error("cache", "purge", status=2)


def test_only_the_owner_can_read_it(build):
    build.cache.mkdir(mode=0o755)
    build.cached()

    assert stat.S_IMODE((build.cache / "blocks-v1").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in build.entries()} == {0o600}


@needs_root
@pytest.mark.parametrize("prefix", [[], pytest.param(["fakeroot"], marks=pytest.mark.unsanitized)])
def test_another_user_s_cache_is_not_read(build, prefix):
    build.cached()
    assert build.cached(prefix=prefix)["cache_misses"] == 0

    os.chown(build.cache / "blocks-v1", 1234, 1234)
    result = build.cached(prefix=prefix)

    assert result["cache_hits"] == 0
    assert "another user" in warnings_of(result)
    assert b"another user" in run(*prefix, SQFSCTL, "cache", "--cache-dir", build.cache, status=1).stderr


@needs_root
@pytest.mark.unsanitized
def test_under_fakeroot_a_user_s_own_cache_is_read(public):
    for program in (SQFSCTL, SQFSD):
        shutil.copy(program, public)
    (public / "tree").mkdir()
    (public / "tree/file").write_bytes(text(random.Random(0), BLOCK))
    command = ["fakeroot", "./sqfsctl", "pack", "tree", "image", *OPTIONS, "--cache-dir", "cache", "--json"]
    environment = os.environ | {"SQFSD_DAEMON": str(public / "sqfsd")}

    results = [run(*command, cwd=public, user=1234, env=environment).stdout for _ in range(2)]

    assert [json.loads(result)["cache_hits"] for result in results] == [0, 1]


@pytest.mark.parametrize("codec", ["xz", "lz4"])
def test_a_cache_inside_the_source_is_left_out(build, codec):
    for _ in range(2):
        sqfsctl("pack", build.tree, build.image, "-f", "-c", codec, "--cache-dir", build.tree / "cache")

    assert set(kernel_snapshot(build.image)) == {".", "large", *(f"small{number}" for number in range(20))}


@pytest.mark.parametrize("place", [".", "shared"])
def test_what_shares_the_cache_s_folder_is_packed(build, place):
    (build.tree / "shared").mkdir()
    (build.tree / "shared/file").write_text("not the cache's")
    build.settle()
    build.cache = build.tree / place

    assert build.cached()["cache_misses"] == build.cached()["cache_hits"] > 0


@pytest.mark.unsanitized
def test_libcrypto_is_loaded_by_the_soname_that_the_build_found(tmp_path):
    run(
        "cc",
        "-shared",
        "-Wl,-soname,libcrypto.so.99",
        "-o",
        tmp_path / "libcrypto.so",
        "-x",
        "c",
        os.devnull,
    )
    (tmp_path / "libcrypto.pc").write_text(f"libdir={tmp_path}\nName: crypto\nDescription: -\nVersion: 99\n")

    options = ["-Dauto_features=disabled", "-Dlibcrypto=enabled", f"-Dpkg_config_path={tmp_path}"]
    run("meson", "setup", tmp_path / "build", ROOT, *options)

    assert '#define SONAME_LIBCRYPTO "libcrypto.so.99"' in (tmp_path / "build/config.h").read_text()
    for path in [*ROOT.glob("libsqfsd/**/*.[ch]"), *ROOT.glob("tools/**/*.[ch]")]:
        assert not re.search(r'"lib\w+\.so', path.read_text()), path
