# SPDX-License-Identifier: LGPL-2.1-or-later
"""gzip's size on each plain kind of data, against the original mksquashfs."""

import runpy

import pytest

from support.programs import ROOT, run, sqfsctl

DATA_KINDS = runpy.run_path(str(ROOT / "benchmarks/data_kinds.py"))


@pytest.mark.parametrize("kind", DATA_KINDS["KINDS"])
def test_no_kind_of_data_is_over_two_percent_larger(tmp_path, kind):
    data, tree, theirs = (
        DATA_KINDS["generate"](kind, 128 * 1024),
        tmp_path / "tree",
        tmp_path / "theirs.sqfs",
    )
    tree.mkdir()
    (tree / "file").write_bytes(data)
    run("mksquashfs", tree, theirs, "-nopad", "-no-xattrs", "-quiet", "-no-progress")

    ours = tmp_path / "ours.sqfs"
    sqfsctl("pack", "-c", "gzip", "--no-pad", tree, ours)

    assert run("unsquashfs", "-cat", ours, "file").stdout == data
    assert ours.stat().st_size <= 1.02 * theirs.stat().st_size
