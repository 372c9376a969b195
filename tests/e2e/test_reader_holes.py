# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reading takes memory for the data, and none for the holes: 200 GiB of them are 52 million blocks of 4K."""

import functools
import os
import resource
import zlib

import pytest

from support.image_builder import Builder, File
from support.programs import sqfsctl, sqfsctl_json
from support.unpacking import text

pytestmark = pytest.mark.unsanitized

SIZE, BLOCK = 100 << 30, text(0, 4096)


class SparseBuilder(Builder):
    """Puts holes before each file's content, up to SIZE."""

    def file_parts(self, file):
        fields, words = super().file_parts(file)
        n_holes = (SIZE - len(file.content)) // self.block_size
        return fields | {"size": SIZE}, bytes(4 * n_holes) + words


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("holes") / "image"
    builder = SparseBuilder(block_size=4096, compress=functools.cache(zlib.compress))
    path.write_bytes(builder.build({"a": File(), "b": File(BLOCK)}))
    return path


def limit_memory():
    """The block lists alone take 200 MiB. The private daemon inherits the limit."""
    resource.setrlimit(resource.RLIMIT_DATA, (96 << 20, 96 << 20))


def test_verify(image):
    assert sqfsctl_json("verify", "-j", 1, image, preexec_fn=limit_memory)["blocks"] == 1


def test_unpack(image, tmp_path):
    sqfsctl("unpack", "-j", 1, image, tmp_path / "out", preexec_fn=limit_memory)
    assert (tmp_path / "out/a").stat().st_size == SIZE
    with open(tmp_path / "out/b", "rb") as file:
        assert os.pread(file.fileno(), 9000, SIZE - 8192) == bytes(4096) + BLOCK


def test_unpack_to_a_tar(image):
    tar = sqfsctl("unpack", "-j", 1, "--tar", image, "-", preexec_fn=limit_memory).stdout
    assert BLOCK in tar and len(tar) < 20_000
