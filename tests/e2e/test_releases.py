# SPDX-License-Identifier: LGPL-2.1-or-later
"""What each release offered keeps working, and what it stored keeps opening.

tests/data/releases/VERSION has the files that a user of that release might have written, in inputs/, and
what the release itself offered and made of them, in recorded/. Neither ever changes: if a test fails here,
mend the product. Today's build may offer more.

To record a release, copy inputs/ from the one before, and add its new keys and manifest lines. Show new
verbs and JSON members to support/interface.py by adding commands; old ones must stay as they are. Then, as
root and with the release built,

    SQFSD_RECORD=VERSION ./dev test -n 0 tests/e2e/test_releases.py

writes whatever recorded/ lacks, and checks it.
"""

import collections
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support import abi, interface, seals
from support.fixed_trees import Dice, prose
from support.programs import CODECS, ROOT, needs_root, run, sqfsctl, sqfsctl_json
from support.snapshots import snapshot, unsquashfs_snapshot
from support.sources import make_tar, member
from support.writable_mount import writable_mount

RELEASES = ROOT / "tests/data/releases"
SYSTEMDS_KEYS = {"MemoryMax", "MatchPattern", "MESSAGE_ID", "OnFailure", "RemainAfterExit"}
IMAGE_FLAGS = ["-b", "4K", "--exportable", "--manifest", "entries.manifest"]


class Release:
    def __init__(self, version):
        self.version = version
        self.folder = RELEASES / version

    def recorded(self, name, make):
        """The path of a record. While this release is being recorded, `make` first writes a missing one."""
        path = self.folder / "recorded" / name
        if os.environ.get("SQFSD_RECORD") == self.version and not path.exists():
            assert self.version in sqfsctl("--version").stdout.decode().split()
            path.parent.mkdir(exist_ok=True)
            make(path)
        return path

    def image(self, codec):
        return self.recorded(
            f"{codec}.sqfs",
            lambda path: sqfsctl("pack", "source.tar", path, "-c", codec, "--no-pad", *IMAGE_FLAGS),
        )

    def check_facts(self, name, facts):
        """A record has a line for each subject, with semicolons between its facts."""
        found = collections.defaultdict(set)
        for subject, fact in facts:
            found[subject].add(fact)
        text = "".join(f"{subject}: {'; '.join(sorted(found[subject]))}\n" for subject in sorted(found))

        lines = self.recorded(f"{name}.txt", lambda path: path.write_text(text)).read_text().splitlines()
        promised = {subject: set(rest.split("; ")) for subject, rest in (x.split(": ", 1) for x in lines)}
        lost = [f"{subject}: {fact}" for subject in promised for fact in promised[subject] - found[subject]]
        assert promised
        assert not lost, "\n".join([f"{self.version} offered this:", *sorted(lost)])

    def check_tree(self, name, tree):
        lines = [
            f"{json.dumps(path)} {json.dumps(tree[path], default=bytes.hex, sort_keys=True)}"
            for path in sorted(tree)
        ]
        record = self.recorded(f"{name}.tree", lambda path: path.write_text("\n".join(lines) + "\n"))
        assert lines == record.read_text().splitlines()

    def headers(self):
        def copy(folder):
            folder.mkdir()
            for path in abi.current_headers().glob("*.h"):
                (folder / path.name).write_text(abi.without_comments(path.read_text()))

        return self.recorded("include", copy)


def source_tar():
    """With blocks of 4K: whole ones, one that stays raw, a tail, a hole and a duplicate."""
    dice = Dice(3)
    text = prose(dice, 300) * 30
    files = {
        "text": text,
        "copy": text,
        "noise": dice.noise(200),
        "holes": text[:4096] + bytes(8192) + b"end",
        "small": b"small\n",
        "empty": b"",
    }
    return make_tar(*(member(name, data) for name, data in files.items()))


@pytest.fixture(params=sorted(os.listdir(RELEASES)))
def release(request, tmp_path, monkeypatch):
    """The working directory holds its inputs, source.tar, and its image.sqfs of the two."""
    release = Release(request.param)
    shutil.copytree(release.folder / "inputs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("source.tar").write_bytes(source_tar())
    shutil.copy(release.image("xz"), "image.sqfs")
    return release


# For what release 1.0.0 did not have.
since_1_1 = pytest.mark.parametrize("release", sorted(os.listdir(RELEASES))[1:], indirect=True)


def test_the_library_exports_its_symbols(release):
    release.check_facts("symbols", abi.exports())


def test_signatures_types_and_constants_are_the_same(release):
    Path("compare.c").write_text(abi.comparison(release.headers()))
    assert run(abi.compile_against(abi.current_headers(), "compare.c", "./compare")).stdout.decode() == ""


@needs_root
def test_programs_built_with_its_headers_run_on_todays_library(release):
    for name in ("pack-client", "compare-image"):
        abi.compile_against(release.headers(), ROOT / f"tests/support/{name}.c", name)

    said = run("./pack-client", "source.tar", "new.sqfs", "manifest", "entries.manifest").stdout
    assert said == b"%d bytes\n" % os.path.getsize("new.sqfs")
    run("unsquashfs", "-d", "tree", "new.sqfs")
    release.check_tree("image", snapshot("tree"))
    run("./compare-image", "image.sqfs", 0, "tree")


def test_the_bus_has_its_members_options_results_and_errors(release, bus):
    release.check_facts("bus", interface.bus_members(bus))


def test_every_program_has_its_flags(release):
    release.check_facts("flags", interface.flags())


def test_every_verb_has_its_json_members(release, bus):
    release.check_facts("json", interface.json_members(bus))


@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="needs FUSE")
def test_mount_has_its_json_members(release):
    release.check_facts("json-mount", interface.mount_members())


@since_1_1
@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="needs FUSE")
def test_unmount_has_its_json_members(release):
    release.check_facts("json-unmount", interface.writable_mount_members())


@needs_root
@pytest.mark.parametrize("codec", CODECS)
def test_its_images_open_whole(release, codec):
    image = release.image(codec)
    release.check_tree("image", unsquashfs_snapshot(image))

    assert sqfsctl_json("info", image)["compressor"] == ("gzip" if codec == "none" else codec)
    sqfsctl("verify", image)
    sqfsctl("unpack", image, "tree", "--strict")
    release.check_tree("image", snapshot("tree"))
    sqfsctl("repack", image, "repacked.sqfs", "-c", "lz4", "-b", "8K")
    release.check_tree("image", unsquashfs_snapshot("repacked.sqfs"))


@needs_root
def test_manifests_for_it_and_by_it_give_the_same_tree(release):
    listed = release.recorded(
        "listed.manifest", lambda path: path.write_bytes(sqfsctl("ls", "--manifest", "image.sqfs").stdout)
    )
    run("unsquashfs", "-d", "tree", "image.sqfs")
    for source, manifest in [("source.tar", "entries.manifest"), ("tree", listed)]:
        flags = ["--owner", "9:9", "--mtime", 9, "--no-xattrs"] if manifest == listed else []
        sqfsctl("pack", "-f", source, "new.sqfs", "--manifest", manifest, *flags)
        release.check_tree("image", unsquashfs_snapshot("new.sqfs"))


@needs_root
@pytest.mark.parametrize("recipe", ["plain", "tuned"])
def test_its_recipes_build_the_same_tree_with_the_same_settings(release, recipe):
    run("unsquashfs", "-d", "tree", "image.sqfs")
    sqfsctl("build", f"{recipe}.conf")

    release.check_tree(recipe, unsquashfs_snapshot("built.sqfs"))
    info = sqfsctl_json("info", "built.sqfs")
    facts = [(key, str(info[key])) for key in ("compressor", "block_size", "mtime")]
    facts += [("flags", flag) for flag in info["flags"]]
    release.check_facts(recipe, [*facts, ("padded", str(info["file_bytes"] > info["image_bytes"]))])


@needs_root
@since_1_1
def test_its_recipe_with_a_list_of_files_builds_the_same_tree(release):
    run("unsquashfs", "-d", "tree", "image.sqfs")
    sqfsctl("build", "listed.conf")

    release.check_tree("listed", unsquashfs_snapshot("built.sqfs"))
    assert os.path.getsize("built.sqfs") == 64 << 10


@needs_root
@since_1_1
def test_its_sealed_recipe_goes_on_from_its_record_of_versions(release):
    def record(path):
        sqfsctl("build", "sealed.conf")
        [made] = Path().glob(".*.sqfsd-versions")
        shutil.copy(made, path)
        made.unlink()
        os.unlink("disk_1.raw")

    interface.make_layout()
    seals.make_signer(Path("signer"))
    shutil.copy(release.recorded("versions.txt", record), ".disk_@v.raw.sqfsd-versions")

    assert sqfsctl_json("build", "sealed.conf")["version"] == 2
    sqfsctl("verify", "disk_2.raw", "--sign-cert", "signer.crt")
    Path("root").write_bytes(Path("disk_2.raw").read_bytes()[1 << 20 :])
    release.check_tree("sealed", unsquashfs_snapshot("root"))


# They give every type of record.
STAGED_EDITS = """
    printf X | dd of=text bs=1 seek=5000 conv=notrunc status=none
    echo new >new; ln new again; ln -s new pointer; mv dated moved; rm copy
    : >brief; rm brief
    chown 3:4 small; chmod 600 small; setfattr -n user.new -v 1 small
    setfattr -x "$(getfattr text | grep -m1 ^user)" text
"""


@needs_root
@since_1_1
@pytest.mark.unsanitized
def test_its_staged_changes_are_committed_whole(release, point):
    def stage(path):
        with writable_mount(Path("image.sqfs").absolute(), point) as server:
            run("sh", "-ec", STAGED_EDITS, cwd=point)
            server.process.terminate()
            server.wait()
        shutil.move("image.sqfs.changes", path)

    shutil.copytree(release.recorded("staged", stage), "image.sqfs.changes")
    for path in Path("image.sqfs.changes/data").iterdir():
        os.utime(path, (1e9, 1e9))
    release.check_facts("json-exec", interface.answer("exec --writable image.sqfs point -- true"))

    release.check_tree("staged", unsquashfs_snapshot("image.sqfs"))
    assert run("unsquashfs", "-cat", "image.sqfs", "again").stdout == b"new\n"


def test_its_daemon_settings_are_taken(release, bus):
    settings = dict(re.findall(r"(\w+)=(.*)", Path("sqfsd.conf").read_text()))
    with bus.daemon("--user", **settings), bus.client() as client:
        status = client.status()
    assert (status["Workers"], status["MemoryBudget"]) == (3, 512 << 20)


def test_its_inputs_have_every_key_of_its_manual(release):
    def list_keys(path):
        pages = [abi.current_headers().parents[1] / f"man/sqfsd.{page}.5.scd" for page in ("recipe", "conf")]
        keys = {key for page in pages for key in re.findall(r"\*(\w+)=\*", page.read_text())}
        path.write_text(" ".join(sorted(keys - SYSTEMDS_KEYS)) + "\n")

    used = {
        key for path in Path().glob("*.conf") for key in re.findall(r"^(\w+) ?=", path.read_text(), re.M)
    }
    assert set(release.recorded("keys.txt", list_keys).read_text().split()) <= used


def pack_with_cache(folder, *flags):
    return sqfsctl_json(
        "pack",
        "source.tar",
        "cached.sqfs",
        "-f",
        "-c",
        "xz",
        "-b",
        "4K",
        "-j",
        2,
        "--cache-dir",
        folder,
        *flags,
    )


@pytest.fixture
def old_entries(release):
    """The paths of the blocks in ./cache, a copy of the release's, whose limit is 1M."""
    shutil.copytree(
        release.recorded("cache", lambda path: pack_with_cache(path, "--cache-size", "1M")), "cache"
    )
    run("chmod", "-R", "go=", "cache")
    entries = [path for path in Path("cache").glob("*/*") if path.name != "ledger"]
    for path in entries:
        os.utime(path, (1e9, 1e9))
    assert len(entries) > 2
    return entries


def test_its_cache_is_counted_trimmed_and_cleared(old_entries):
    shown = sqfsctl_json("cache", "--cache-dir", "cache")
    assert (shown["blocks"], shown["bytes"], shown["limit"]) == (
        len(old_entries),
        4096 * len(old_entries),
        1 << 20,
    )

    left = sqfsctl_json("cache", "--cache-dir", "cache", "--cache-size", "8K")["blocks"]
    assert 0 < left == sum(path.exists() for path in old_entries) <= 2
    sqfsctl("cache", "clear", "--cache-dir", "cache")
    assert not any(path.exists() for path in old_entries)


def test_its_cache_serves_a_build(old_entries):
    """Whether the old entries hit depends on the encoder. Either way the image is the right one."""
    sqfsctl("pack", "source.tar", "right.sqfs", "-c", "xz", "-b", "4K")
    for _ in range(2):
        result = pack_with_cache("cache")
        assert result["warnings"] == []
        assert Path("cached.sqfs").read_bytes() == Path("right.sqfs").read_bytes()
    assert (result["cache_hits"] > 0, result["cache_misses"]) == (True, 0)


def test_a_build_evicts_from_its_cache(old_entries):
    result = pack_with_cache("cache", "--level", 1, "--cache-size", 4096 * (len(old_entries) + 1))
    assert (result["warnings"], result["cache_hits"]) == ([], 0)
    assert not all(path.exists() for path in old_entries)
