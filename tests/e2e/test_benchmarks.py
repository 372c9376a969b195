# SPDX-License-Identifier: LGPL-2.1-or-later
"""The benchmark suite, on a tiny tree. Nothing here looks at how long anything took."""

import csv
import os
import sys
import zipfile

import pytest

from support.buses import small_tree
from support.programs import ROOT, SQFSCTL, SQFSD, needs_root, run

pytestmark = pytest.mark.unsanitized

SMALL = ["--quick", "--sample=1", "--files=1000", "--kind-size=8", "--file-size=1", "--workers=2"]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs the suite, and returns what it printed and the folder that it wrote."""
    tree, scratch = small_tree(tmp_path / "a tree|*"), tmp_path / "scratch"
    os.link(tree / "sub/file2", tree / "twin")
    (tree / "link").symlink_to("twin")
    scratch.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("SQFSD_BUILD", str(SQFSD.parent.parent))
    for name in ("SQFSD_PEERS", "SQFSD_SILESIA", "SQFSD_FIRMWARE"):
        monkeypatch.delenv(name, raising=False)

    def start(*arguments, status=0):
        places = ["--tree", tree, "--scratch", scratch, "--disk", scratch, "--output", tmp_path / "results"]
        done = run(sys.executable, "-m", "benchmarks", *SMALL, *places, *arguments, status=None)
        said = (done.stdout + done.stderr).decode()
        assert done.returncode == status, said
        assert not list(scratch.iterdir())
        return said, next(tmp_path.glob("results/*"), None)

    return start


def rows(folder, name):
    with open(folder / name, newline="") as file:
        return list(csv.DictReader(file))


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@needs_root
def test_every_study_reports(bench, tmp_path):
    (tmp_path / "silesia").mkdir()
    with zipfile.ZipFile(tmp_path / "silesia/words.zip", "w") as archive:
        archive.writestr("words", "some words " * 9000)
    package = tmp_path / "package"
    script(package / "sub/file3", "true")
    script(package / "DEBIAN/postinst", "true")
    (package / "DEBIAN/control").write_text("Package: a\nVersion: 1\nArchitecture: all\n")
    run("dpkg-deb", "--build", package)

    said, folder = bench(
        "all",
        "--codecs=zstd,none",
        "--peers=mksquashfs,tar2sqfs,unsquashfs,sqfs2tar,squashfuse,squashfuse_ll,fuse-overlayfs",
        f"--silesia={tmp_path}/silesia",
        f"--upgrade={package}.deb",
    )

    results, report = rows(folder, "results.csv"), (folder / "report.md").read_text()
    studies = [line[3:] for line in said.splitlines() if line.startswith("== ")][1:]
    assert len(studies) == 27
    for section in report.split("\n## ")[2:]:
        assert "| Median s |" in section or "Skipped: " in section and "mount" in section.lower(), section
    assert {row["tool"] for row in results} >= {
        "sqfsctl",
        "mksquashfs",
        "tar2sqfs",
        "unsquashfs",
        "sqfs2tar",
    }
    assert "zstd: packages upgraded" in {row["case"] for row in results}
    assert all(float(row["seconds"]) > 0 for row in results)

    judged = {row["study"] for row in rows(folder, "targets.csv")}
    assert judged >= {
        "pack",
        "unpack",
        "one-file",
        "callers",
        "levels",
        "small",
        "kinds",
        "rebuild",
        "edit",
        "firmware",
        "oci",
        "verity",
        "serial",
        "fairness",
        "growth",
    }
    if os.access("/dev/fuse", os.W_OK):
        assert judged >= {"copy-in", "one-byte", "exec-read"}
        steps = {row["step"] for row in rows(folder, "silesia.csv")}
        assert steps == {f"{way} {step}" for way in ("mount", "exec") for step in ("write", "read", "both")}
    for plot in ("pack", "unpack", "size", "scaling", "decompression", "io", "silesia", "silesia-words"):
        assert (folder / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
    assert r"a tree\|\*" in report


def test_only_what_is_chosen_runs_and_verdicts_follow_the_figures(bench):
    _, folder = bench("pack", "--codecs=lzma", "--sources=tar", "--peers=tar2sqfs", "--iterations=2")

    results = [row for row in rows(folder, "results.csv") if row["case"] == "pack lzma, tar"]
    assert [(row["tool"], row["run"]) for row in results] == [
        (tool, run) for tool in ("tar2sqfs", "sqfsctl") for run in "12"
    ]

    growth = int(results[2]["output_bytes"]) / int(results[0]["output_bytes"]) - 1
    size = next(row for row in rows(folder, "targets.csv") if "size" in row["target"])
    assert (size["measured"], size["verdict"]) == (f"{growth:+.2%}", "met" if growth <= 0.005 else "MISSED")


def test_a_wrong_image_of_ours_counts_no_time(bench, tmp_path, monkeypatch):
    script(tmp_path / "build/tools/sqfsctl", f'exec "{SQFSCTL}" "$@" --exclude link')
    (tmp_path / "build/daemon").symlink_to(SQFSD.parent)
    monkeypatch.setenv("SQFSD_BUILD", str(tmp_path / "build"))

    said, folder = bench("16-worker", "--peers=", status=1)
    assert "FAILED: 'link' should be" in said
    assert rows(folder, "results.csv") == rows(folder, "targets.csv") == []


def test_a_peer_that_cheats_is_left_out(bench, tmp_path):
    script(tmp_path / "peers/mksquashfs", 'exec /usr/bin/mksquashfs "$@" -e link')

    said, folder = bench("pack", "--codecs=lz4", "--peers=mksquashfs", f"--peer-dir={tmp_path}/peers")
    assert "mksquashfs is left out: 'link' should be" in said
    assert {row["tool"] for row in rows(folder, "results.csv")} == {"sqfsctl"}
    assert all("memory" in row["target"] for row in rows(folder, "targets.csv"))


@pytest.mark.parametrize(
    "word", ["pak", "--codecs=zst", "--iterations=0", "--workers=2,x", "--tree=/no/such"]
)
def test_wrong_usage_is_named(bench, word):
    said, folder = bench(word, status=2)
    assert word.replace(",", "=").split("=")[-1] in said.splitlines()[-1]
    assert folder is None
