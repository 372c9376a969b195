# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the commands that the README shows."""

import os
import re
import shutil
import tarfile

import pytest

from support.programs import ROOT, SQFSCTL, run

README = (ROOT / "README.md").read_text()
START, USE = re.findall(r"```sh\n(.*?)```", README, re.S)


@pytest.mark.unsanitized
@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="needs /dev/fuse")
def test_from_nothing_to_a_mounted_image(tmp_path):
    (tmp_path / "dev").symlink_to(ROOT / "dev")
    shutil.copytree(ROOT / "man", tmp_path / "man")
    try:
        output = run("sh", "-ec", START, cwd=tmp_path).stdout
    finally:
        run("fusermount3", "-uqz", tmp_path / "mnt", status=None)

    assert output.endswith(run("head", "-5", ROOT / "man/sqfsctl.1.scd").stdout)
    assert b"sqfsd.8.scd" in output


@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="needs /dev/fuse")
def test_the_examples(tmp_path, monkeypatch):
    (tmp_path / "mnt").mkdir()
    (tmp_path / "banner").write_text("Welcome\n")
    with tarfile.open(tmp_path / "rootfs.tar", "w") as tar:
        tar.add(ROOT / "LICENSE", "etc/motd")
    run("umoci", "init", "--layout", tmp_path / "debian")
    run("umoci", "new", "--image", f"{tmp_path}/debian:12")
    run("umoci", "raw", "add-layer", "--image", f"{tmp_path}/debian:12", tmp_path / "rootfs.tar")
    monkeypatch.setenv("PATH", f"{SQFSCTL.parent}:{os.environ['PATH']}")

    try:
        output = run("sh", "-ec", USE, cwd=tmp_path).stdout
    finally:
        run("fusermount3", "-uqz", tmp_path / "mnt", status=None)

    assert b"\nWelcome\n" in output and b"\nchanged\n" in output
    assert (tmp_path / "tree/etc/motd").read_text() == "Welcome\n"
    assert (
        run("unsquashfs", "-cat", tmp_path / "debian.sqfs", "etc/motd").stdout
        == (ROOT / "LICENSE").read_bytes()
    )


def test_the_links_lead_to_every_page():
    links = set(re.findall(r"\]\(([^)]+)\)", README))

    assert links == {
        f"man/{path.name}" for path in (ROOT / "man").iterdir() if path.suffix in (".scd", ".png")
    }
