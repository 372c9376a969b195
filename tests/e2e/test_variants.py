# SPDX-License-Identifier: LGPL-2.1-or-later
"""The scalar and the vector variant of each encoder give the same bytes. test_architectures.py has NEON."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from support.programs import SQFSD, sqfsctl

ENCODERS = [
    *(f"-c {codec}" for codec in ("gzip", "zstd", "xz", "lzo")),
    *(f"-c {codec} --preset high" for codec in ("zstd", "xz", "lzo", "lz4")),
]

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or " avx2 " not in Path("/proc/cpuinfo").read_text(),
    reason="needs an x86-64 processor with AVX2",
)


@pytest.fixture(scope="module")
def tree(debian_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    shutil.copy(debian_root.directory / "usr/bin/grep", folder)
    shutil.copytree(debian_root.directory / "usr/share/doc/grep", folder / "doc", symlinks=True)
    shutil.copytree(debian_root.directory / "usr/share/perl5/Debconf", folder / "perl", symlinks=True)
    return folder


def pack(tree, image, flags, **environment):
    sqfsctl("pack", "--private", tree, image, *flags.split(), env=os.environ | environment)
    return image.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("flags", ENCODERS)
def test_real_files_pack_alike_with_avx2_switched_off(tree, tmp_path, flags):
    scalar = pack(tree, tmp_path / "scalar", flags, GLIBC_TUNABLES="glibc.cpu.hwcaps=-AVX2")

    assert scalar == pack(tree, tmp_path / "vector", flags)


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ENCODERS)
def test_a_processor_without_avx_gives_the_same_image(tree, tmp_path, flags):
    daemon = tmp_path / "emulated-sqfsd"
    daemon.write_text(f'#!/bin/sh\nexec qemu-x86_64 -cpu Nehalem {SQFSD} "$@"\n')
    daemon.chmod(0o755)

    old = pack(tree, tmp_path / "old", flags, SQFSD_DAEMON=str(daemon))

    assert old == pack(tree, tmp_path / "new", flags)
