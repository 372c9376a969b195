# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl watch: what brings a build, and what does not. test_triggers.py has its unit."""

import contextlib
import json
import os
import select
import signal
import time
from pathlib import Path

import pytest

from support.buses import background, eventually
from support.oci import Layout, tagged
from support.programs import SQFSCTL, run, sqfsctl_error

SETTLE = 0.05


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("tree/a/b/file", "first")


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def recipe(more="", source="tree", output="out.sqfs"):
    write("r.new", f"[Image]\nSource={source}\nOutput={output}\n{more}\n")
    os.rename("r.new", "r.conf")


def builds():
    return [json.loads(line) for line in Path("log").read_text().split("\n")[:-1]]


def expect(path, text, image="out.sqfs"):
    eventually(lambda: run("unsquashfs", "-cat", image, path, status=None).stdout.decode() == text)


def rest():
    """The number of builds, once none is coming."""
    while True:
        count = len(builds())
        time.sleep(8 * SETTLE)
        if len(builds()) == count:
            return count


@contextlib.contextmanager
def watching(settle=SETTLE, first_build=True):
    command = [SQFSCTL, "watch", "r.conf", "--json", "--settle", int(settle * 1000)]
    with open("log", "w") as log, background(*command, stdout=log) as process:
        if first_build:
            eventually(builds)
        yield process
        process.terminate()
        assert process.wait(60) == 0


def test_changes_at_any_depth():
    recipe()
    write("elsewhere/x/file", "outside")
    with watching():
        write("tree/a/b/file", "second")
        expect("a/b/file", "second")

        for old, new in [(None, "new/c/d"), ("elsewhere/x", "a/x"), ("tree/a/x", "new/y")]:
            if old:
                os.rename(old, f"tree/{new}")
            for text in ("one", "two"):
                write(f"tree/{new}/file", text)
                expect(f"{new}/file", text)


def test_a_source_that_is_a_switched_link():
    write("next/file", "next")
    os.symlink("tree", "current")
    recipe(source="current")
    with watching():
        run("ln", "-sfn", "next", "current")
        expect("file", "next")
        write("next/file", "edited")
        expect("file", "edited")


def test_a_tar_that_is_rewritten_or_replaced():
    run("tar", "-cf", "in.tar", "-C", "tree", ".")
    recipe(source="in.tar")
    with watching():
        for text, name in [("replaced", "new.tar"), ("rewritten", "in.tar")]:
            write("tree/file", text)
            run("tar", "-cf", name, "-C", "tree", ".")
            os.rename(name, "in.tar")
            expect("file", text)


def test_a_container_image_whose_tag_moves_and_in_whose_folder_the_versions_lie():
    layout = Layout(Path("layout"))

    def push(text):
        write("tree/file", text)
        layout.publish(tagged(layout.image([run("tar", "-c", "-C", "tree", ".").stdout]), "v1"))

    push("first")
    recipe("Keep=2", source="oci:layout:v1", output="layout/out_@v.sqfs")
    with watching():
        time.sleep(8 * SETTLE)
        assert len(builds()) == 1

        push("second")
        expect("file", "second", "layout/out_2.sqfs")


def test_an_output_among_the_blobs_of_a_container_image_brings_no_build():
    layout = Layout(Path("layout"))
    layout.publish(tagged(layout.image([run("tar", "-c", "-C", "tree", ".").stdout]), "v1"))
    recipe(source="oci:layout:v1", output="layout/blobs/out.sqfs")
    with watching():
        time.sleep(8 * SETTLE)
        assert len(builds()) == 1


def test_a_path_longer_than_the_kernel_takes():
    recipe()
    descend = f"for i in $(seq 20); do mkdir -p {'n' * 250}; cd -P {'n' * 250}; done; printf $0 >file"
    run("bash", "-ec", descend, "first", cwd="tree")
    with watching():
        run("bash", "-ec", descend, "second", cwd="tree")
        eventually(lambda: len(builds()) > 1)
    assert builds()[1]["content_bytes"] == builds()[0]["content_bytes"] + 1


def test_the_recipe_and_its_files_count_and_a_failure_is_survived():
    recipe()
    with watching():
        recipe("Manifest=lists/manifest")
        eventually(lambda: "cannot open lists/manifest" in builds()[-1].get("error", {}).get("message", ""))

        for name in ("one", "two"):
            write("lists/manifest", f"/{name} L /a/b/file\n")
            expect(name, "first")


@pytest.mark.slow
def test_its_own_files_and_excluded_ones_bring_no_build():
    write("tree/logs/old")
    write("list", "**/*.tmp")
    recipe(
        "Exclude=logs\nExcludeFrom=list\nCacheDir=tree/cache\nCompressor=xz\nVerity=yes",
        output="tree/out.sqfs",
    )
    with watching():
        for path in ("tree/logs/new/file", "tree/a/b/x.tmp", "beside"):
            write(path)
        assert rest() == 1 and builds()[0]["cache_misses"] > 0

        write("tree/a/b/file", "second")
        expect("a/b/file", "second", "tree/out.sqfs")
        assert rest() == 2


@pytest.mark.slow
def test_it_waits_for_rest_in_a_new_directory_too():
    recipe()
    with watching(settle=0.5):
        for i in range(60):
            write("tree/new/file", str(i))
            time.sleep(0.02)
        assert len(builds()) == 1
        expect("new/file", "59")


def test_a_change_during_the_build_brings_another():
    """The first build lasts until the pipe is closed."""
    os.mkfifo("pipe")
    recipe("ExcludeFrom=pipe")
    with open("pipe", "r+b", buffering=0) as pipe, watching(first_build=False):
        pipe.write(b"#\n")
        eventually(lambda: not select.select([pipe], [], [], 0)[0])
        recipe("Prefix=later")
        assert not builds()
        pipe.close()
        expect("later/a/b/file", "first")


def test_an_overflow_is_a_change():
    size = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if size > 100_000:
        pytest.skip("inotify's queue is too long to fill")

    recipe("Exclude=*.tmp")
    write("tree/0.tmp")
    write("tree/1.tmp")
    with watching() as process:
        process.send_signal(signal.SIGSTOP)
        for i in range(size + 5000):
            os.utime(f"tree/{i % 2}.tmp")
        write("tree/unseen/file", "one")
        process.send_signal(signal.SIGCONT)

        expect("unseen/file", "one")
        write("tree/unseen/file", "two")
        expect("unseen/file", "two")


@pytest.mark.parametrize("limit, value", [("watches", 3), ("instances", 0)])
def test_too_few_watches(limit, value):
    limited = [
        "unshare",
        "-Ur",
        "sh",
        "-ec",
        f'echo {value} >/proc/sys/user/max_inotify_{limit}; "$@"',
        "sh",
    ]
    if run(*limited, "true", status=None).returncode != 0:
        pytest.skip("a user namespace cannot have limits of its own here")

    recipe()
    assert (
        f"raise fs.inotify.max_user_{limit}"
        in run(*limited, SQFSCTL, "watch", "r.conf", status=1).stderr.decode()
    )


def test_mistakes_end_it_at_once():
    recipe("Colour=red")
    assert "unknown key Colour=" in sqfsctl_error("watch", "r.conf")
    assert "--no-wait" in sqfsctl_error("watch", "r.conf", "--no-wait", status=2)
    assert "--settle" in sqfsctl_error("watch", "r.conf", "--settle", "soon", status=2)
