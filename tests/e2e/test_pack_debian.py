# SPDX-License-Identifier: LGPL-2.1-or-later
"""A real root file system, with every codec, judged by readers that are not ours."""

import functools

import pytest

from support.programs import CODECS, run, sqfsctl
from support.snapshots import kernel_snapshot, snapshot, unsquashfs_snapshot

pytestmark = pytest.mark.unsanitized


@functools.cache
def storable(directory):
    entries = snapshot(directory)
    for entry in entries.values():
        entry["xattrs"] = {name: data for name, data in entry["xattrs"].items() if "posix_acl" not in name}
    return entries


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("source, preset", [("directory", "default"), ("tar", "fast")])
def test_the_image_equals_its_source(tmp_path, debian_root, source, preset, codec):
    image = tmp_path / "image"
    sqfsctl("pack", "-c", codec, "--preset", preset, getattr(debian_root, source), image)

    view = unsquashfs_snapshot if codec == "lzma" else kernel_snapshot
    assert view(image) == storable(debian_root.directory)

    program = (debian_root.directory / "usr/bin/perl").read_bytes()
    n_entries = len(storable(debian_root.directory))
    assert run("unsquashfs", "-cat", image, "usr/bin/perl").stdout == program
    assert run("rdsquashfs", "--cat", "usr/bin/perl", image).stdout == program
    assert len(run("unsquashfs", "-ll", image).stdout.splitlines()) == n_entries
    assert len(run("rdsquashfs", "--describe", image).stdout.splitlines()) == n_entries - 1
    image.unlink()
