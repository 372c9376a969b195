# SPDX-License-Identifier: LGPL-2.1-or-later
"""Keep=: numbered versions, and SHA256SUMS beside them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.programs import SQFSCTL, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import snapshot

RECORD = Path("out/.app_@v.raw.sqfsd-versions")


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("tree")
    os.mkdir("out")
    Path("tree/file").touch()
    recipe()


def recipe(more="Keep=2", output="out/app_@v.raw", path="r.conf"):
    Path(path).write_text(f"[Image]\nSource=tree\nOutput={output}\nMtime=1\n{more}\n")
    return path


def build(text, *arguments):
    Path("tree/file").write_text(text)
    return sqfsctl_json("build", "r.conf", *arguments)


def content(image):
    return run("unsquashfs", "-cat", f"out/{image}", "file").stdout.decode()


def files():
    return sorted(set(os.listdir("out")) - {RECORD.name, "SHA256SUMS"})


def summed():
    lines = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd="out").stdout.decode().splitlines()
    return sorted(line.removesuffix(": OK") for line in lines)


def test_the_number_rises_only_with_a_change_and_old_versions_go():
    results = [build(text) for text in ("a", "a", "b", "a", "a")]
    assert [(r["version"], r["unchanged"], r["output"], r["deleted"]) for r in results] == [
        (1, 0, "out/app_1.raw", []),
        (1, 1, "out/app_1.raw", []),
        (2, 0, "out/app_2.raw", []),
        (3, 0, "out/app_3.raw", ["out/app_1.raw"]),
        (3, 1, "out/app_3.raw", []),
    ]
    assert files() == summed() == ["app_2.raw", "app_3.raw"]
    assert [content(name) for name in files()] == ["b", "a"]

    recipe("Keep=1")
    said = sqfsctl("build", "r.conf").stdout.decode()
    assert said.startswith("out/app_3.raw: unchanged; ") and said.endswith("  deleted out/app_2.raw\n")


def test_it_deletes_only_what_it_made():
    recipe("Keep=1")
    Path("out/app_9.raw").write_text("theirs")
    Path("out/app_10.verity").write_text("theirs")
    Path("out/SHA256SUMS").write_bytes(run("sha256sum", "app_9.raw", cwd="out").stdout)
    assert build("a")["version"] == 11

    Path("out/app_11.raw").write_text("theirs now")
    assert [warning["kind"] for warning in build("a")["warnings"]] == ["changed-version"]
    build("b")
    assert files() == ["app_10.verity", "app_11.raw", "app_13.raw", "app_9.raw"]
    assert summed() == ["app_13.raw", "app_9.raw"]


def test_a_number_is_never_used_twice():
    build("a")
    build("b")
    os.unlink("out/app_2.raw")
    assert build("a")["version"] == 3
    assert files() == summed() == ["app_1.raw", "app_3.raw"]


def test_builds_at_once_share_the_directory():
    recipes = ["r.conf", recipe(output="out/other_@v.raw", path="other.conf")] * 2
    builds = [subprocess.Popen([SQFSCTL, "build", "-q", path]) for path in recipes]
    assert [process.wait() for process in builds] == [0] * 4
    assert summed() == ["app_1.raw", "other_1.raw"]


def test_companions_go_with_their_version():
    request = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    run("openssl", "req", *request, "-keyout", "key", "-out", "cert")
    recipe("Keep=1\nSignKey=key\nSignCert=cert")
    assert [build(text)["version"] for text in "aab"] == [1, 1, 2]
    assert files() == summed() == [f"app_2.{end}" for end in ("raw", "roothash", "roothash.p7s", "verity")]
    root_hash = Path("out/app_2.roothash").read_text().strip()
    run("/sbin/veritysetup", "verify", "out/app_2.raw", "out/app_2.verity", root_hash)

    recipe("Keep=1\nDDI=yes")
    assert [build("b", *flags)["version"] for flags in ([], ["--dry-run"], [])] == [3, 3, 3]
    assert files() == summed() == ["app_3.raw"]


def test_a_dry_run_foretells_the_build_and_changes_nothing():
    recipe("Keep=1\nVerity=yes")
    for text in "aab":
        before = snapshot("out")
        plan = build(text, "--dry-run")
        assert snapshot("out") == before

        result = build(text)
        assert plan["would_delete"] == result["deleted"]
        assert all(plan[key] == result[key] for key in ("version", "output", "unchanged"))

    Path("tree/new").touch()
    said = sqfsctl("build", "r.conf", "--dry-run").stdout.decode()
    assert "+ /new\n" in said and "  would make version 3\n  would delete out/app_2.raw\n" in said


def test_a_failed_build_changes_nothing():
    build("a")
    os.unlink("tree/file")
    assert sqfsctl_json("build", "r.conf", status=1)["state"] == "failed"
    assert files() == summed() == ["app_1.raw"]


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_the_next_build_mends_a_crash_at_any_step():
    recipe("Keep=1")
    build("first")

    for step in range(1, 100):
        Path("tree/file").write_text(str(step))
        kill = ["strace", "-o", "/dev/null", f"--inject=fsync:signal=KILL:when={step}"]
        if run(*kill, SQFSCTL, "build", "r.conf", status=None).returncode == 0:
            break
        summed()

        version = build(str(step))["version"]
        assert files() == summed() == [f"app_{version}.raw"]
        assert content(f"app_{version}.raw") == str(step)
    assert 5 < step < 99


def test_the_first_format_of_the_record_opens_and_a_later_one_is_refused():
    Path("out/app_7.raw").touch()
    RECORD.write_text(f"sqfsd-versions 1\n7 {run('sha256sum').stdout.decode()[:64]} - - -\n")
    recipe("Keep=1")
    assert build("a")["deleted"] == ["out/app_7.raw"]

    for text, message in [("sqfsd-versions 2\n", "later sqfsd"), ("sqfsd-versions 1\n8 x\n", "damaged")]:
        RECORD.write_text(text)
        assert message in sqfsctl_error("build", "r.conf")
        assert files() == ["app_8.raw"]


@pytest.mark.parametrize(
    "more, output, message",
    [
        ("Keep=0", "out/a_@v", "Keep=: 0 is not between 1 and"),
        ("Keep=2", "out/a", "needs one @v"),
        ("Keep=2", "out/@v/a", "needs one @v"),
        ("Keep=2", "out/@v_@v", "needs one @v"),
        ("Keep=2", "missing/a_@v", "cannot open the directory"),
        ("Keep=2", "tree/a_@v", "would hold the ones before it"),
    ],
)
def test_mistakes(more, output, message):
    assert message in sqfsctl_error("build", recipe(more, output))


def test_versions_may_lie_in_an_excluded_part_of_the_source():
    os.mkdir("tree/images")
    recipe("Keep=2\nExclude=images", "tree/images/a_@v")
    assert [build("a")["version"] for _ in range(2)] == [1, 1]


def test_without_keep_the_mark_is_part_of_the_name():
    sqfsctl("build", recipe(""))
    assert os.listdir("out") == ["app_@v.raw"]
