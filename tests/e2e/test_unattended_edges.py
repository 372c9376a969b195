# SPDX-License-Identifier: LGPL-2.1-or-later
"""Outputs that lie in their own source, versions that lose a file, and hooks that cannot run."""

import os
import time
from pathlib import Path

import pytest

from support.buses import background, eventually
from support.container import booted
from support.programs import SQFSCTL, run, sqfsctl, sqfsctl_error, sqfsctl_json


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("tree/out")
    Path("tree/file").write_text("first")


def recipe(output, more=""):
    Path("r.conf").write_text(f"[Image]\nSource=tree\nOutput={output}\n{more}\n")


@pytest.mark.parametrize("image", ["tree/app.raw", "tree/out/app.sqfs"])
def test_a_sealed_image_equals_the_source_that_it_lies_in(image):
    sqfsctl("pack", "--verity", "tree", image)
    stem = Path(image).name.removesuffix(".raw")
    assert Path(image).with_name(f"{stem}.verity").exists()
    assert sqfsctl_json("diff", image, "tree")["same"]
    assert sqfsctl_json("diff", "tree", image)["same"]

    os.mkdir("tree/new")
    Path(f"tree/new/{stem}.verity").touch()
    os.mkdir(Path(image).with_name(f"{stem}.roothash.p7s"))
    added = [entry["path"] for entry in sqfsctl_json("diff", image, "tree", status=1)["differences"]]
    assert sorted(Path(path).name for path in added) == [f"{stem}.roothash.p7s", f"{stem}.verity", "new"]


@pytest.mark.parametrize("directory", ["tree", "tree/out"])
@pytest.mark.parametrize("pattern", ["**/.*", "**/*app_*"])
def test_versions_in_the_source_are_refused_if_only_some_files_are_excluded(directory, pattern):
    recipe(f"{directory}/app_@v.raw", f"Keep=2\nExclude={pattern}")
    assert "exclude its directory" in sqfsctl_error("build", "r.conf")
    assert not list(Path("tree").rglob("*app_*"))


def test_the_sums_do_not_list_a_companion_that_is_gone():
    recipe("tree/out/app_@v.raw", "Keep=2\nVerity=yes\nExclude=out")
    sqfsctl("build", "r.conf")
    os.unlink("tree/out/app_1.roothash")
    sqfsctl("build", "r.conf")

    checked = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd="tree/out").stdout.decode()
    assert sorted(checked.replace(": OK", "").split()) == [
        "app_1.raw",
        "app_1.verity",
        "app_2.raw",
        "app_2.roothash",
        "app_2.verity",
    ]


def test_a_dry_run_leaves_the_cache_alone():
    os.mkdir("cache")
    recipe("app.raw", "CacheDir=cache\nCompressor=xz\nJobs=2")
    sqfsctl("build", "r.conf", "--dry-run")
    assert os.listdir("cache") == []
    sqfsctl("build", "r.conf")
    assert os.listdir("cache") != []


def test_an_output_that_links_into_the_source_brings_no_second_build():
    os.symlink("tree/out/app.raw", "second")
    os.symlink("second", "first")
    recipe("first")

    command = [SQFSCTL, "watch", "r.conf", "--json", "--settle", 20]
    with open("log", "w") as log, background(*command, stdout=log):
        eventually(Path("log").read_text)
        time.sleep(0.4)
        assert len(Path("log").read_text().splitlines()) == 1
    assert run("unsquashfs", "-cat", "tree/out/app.raw", "file").stdout == b"first"


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_hook_that_remains_active_brings_a_warning(debian_root, tmp_path_factory):
    with booted(debian_root, tmp_path_factory.mktemp("machine")) as machine:
        hook = "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=true\n"
        machine.write("/etc/systemd/system/stays.service", hook)
        machine.write("/srv/r.conf", "[Image]\nSource=tree\nOutput=app.raw\nOnChange=stays\n")

        for text, expected in [("first", []), ("second", ["on-change-active"])]:
            machine.write("/srv/tree/file", text)
            warnings = machine.sqfsctl_json("build", "/srv/r.conf")["warnings"]
            assert [warning["kind"] for warning in warnings] == expected
            eventually(lambda: machine.unit("stays", "SubState") == "exited")
