# SPDX-License-Identifier: LGPL-2.1-or-later
"""A 32-bit host, a big-endian one and one with NEON make the same images as this one, and read them."""

import os

import pytest

from support.cross import ARCHITECTURES, build_for
from support.pins import CASES, pack_case, pins
from support.programs import CODECS, needs_root, sqfsctl
from support.random_tree import make_tree
from support.snapshots import snapshot
from support.sources import make_tar, member

pytestmark = [pytest.mark.unsanitized, needs_root]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def target(request):
    return build_for(request.param)


@pytest.mark.parametrize("case", CASES)
def test_an_image_has_its_pinned_bytes(target, tmp_path, case):
    assert pack_case(target.sqfsctl, case, tmp_path) == pins()["images"][case]


@pytest.mark.parametrize("codec", CODECS)
def test_it_verifies_and_unpacks_an_image_from_this_host(target, tmp_path, codec):
    tree, image = make_tree(tmp_path / "tree", seed=1, n_entries=100), tmp_path / "image"
    sqfsctl("pack", tree, image, "-c", codec, "-b", "4K")

    target.sqfsctl("verify", image)
    target.sqfsctl("unpack", image, tmp_path / "out")

    assert snapshot(tmp_path / "out") == snapshot(tree)


def test_each_verb_gives_this_hosts_result_past_4_gib(target, tmp_path):
    tree = make_tree(tmp_path / "tree", seed=2, n_entries=100)
    with open(tree / "large", "wb") as file:
        file.seek(5 << 30)
        file.write(b"the end")
    os.utime(tree / "large", (0, 1 << 30))

    def results(program, folder):
        folder.mkdir()
        image, edited, tar = folder / "image", folder / "edited", folder / "tar"
        program("pack", tree, image, "-c", "xz")
        program("repack", image, edited, "--put", f"{__file__}:/new")
        program("unpack", "--tar", edited, tar)
        listing = program("ls", "-R", "--json", edited).stdout
        return listing, image.read_bytes(), edited.read_bytes(), tar.read_bytes()

    assert results(target.sqfsctl, tmp_path / "there") == results(sqfsctl, tmp_path / "here")


def test_a_time_after_2038_is_kept_or_gives_a_warning(target, tmp_path):
    late, tar, image = 1 << 31, tmp_path / "tar", tmp_path / "image"
    tar.write_bytes(make_tar(member("file", mtime=late)))
    sqfsctl("pack", tar, image)
    status = 1 if target.debian == "armhf" else 0

    target.sqfsctl("pack", "--strict", tar, tmp_path / "again", status=status)
    target.sqfsctl("unpack", "--strict", image, tmp_path / "out", status=status)

    assert status == 1 or (tmp_path / "out/file").stat().st_mtime == late
