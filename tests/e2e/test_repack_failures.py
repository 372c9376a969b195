# SPDX-License-Identifier: LGPL-2.1-or-later
"""What is left when editing an image goes wrong."""

import contextlib
import os
import random
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.programs import SQFSCTL, needs_root, run, sqfsctl, sqfsctl_error
from support.repacking import image_fixture as image_fixture
from support.repacking import in_scratch as in_scratch
from support.repacking import (
    layer_tar,
    mksquashfs,
    refusal,
    text,
    write,
)
from support.repacking import root_fixture as root_fixture
from support.snapshots import mounted

pytestmark = needs_root


def test_a_full_disk_leaves_the_input_whole(image):
    with mounted("tmpfs", "tmpfs", f"size={image.stat().st_size * 3 // 2}") as small:
        copy = shutil.copy(image, small / "image")
        assert "No space left" in sqfsctl_error("repack", copy, copy, "--force", "--remove", "etc/passwd")
        assert os.listdir(small) == ["image"]
        assert copy.read_bytes() == image.read_bytes()


@contextlib.contextmanager
def stalled_repack(image, output):
    """A job that has read the image's tree, and waits for the end of a layer that comes through a pipe."""
    layer = Path(layer_tar("layer.tar", {"new": bytes(1 << 21)})).read_bytes()
    command = [SQFSCTL, "repack", image, output, "--force", "--overlay", "/dev/stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as job:
        try:
            job.stdin.write(layer[: 1 << 21])
            yield job, layer[1 << 21 :]
        finally:
            job.kill()


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("victim", ["client", "daemon"])
def test_kill_9_leaves_the_input_whole(image, victim):
    Path("folder").mkdir()
    copy = shutil.copy(image, Path("folder/image"))
    with stalled_repack(copy, copy) as (job, _):
        daemon = int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text())
        os.kill(job.pid if victim == "client" else daemon, 9)
        assert job.wait(60) != 0
        deadline = time.monotonic() + 60
        while not has_ended(daemon):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert os.listdir("folder") == ["image"]
    assert copy.read_bytes() == image.read_bytes()


@pytest.mark.parametrize("output", ["old.sqfs", "new.sqfs"])
@pytest.mark.parametrize("change", ["overwrite", "truncate"])
def test_an_input_that_changes_fails_the_job(image, output, change):
    with stalled_repack(image, output) as (job, rest), open(image, "r+b", buffering=0) as file:
        file.seek(200)
        file.write(b"changed") if change == "overwrite" else file.truncate()
        changed = image.read_bytes()
        assert b"old.sqfs changed while it was being read" in job.communicate(rest, 60)[1]
        assert job.returncode == 1
    assert image.read_bytes() == changed
    assert not Path("new.sqfs").exists()


def test_of_two_edits_in_place_the_later_fails(image):
    with stalled_repack(image, image) as (job, rest):
        sqfsctl("repack", image, image, "--force", "--remove", "etc")
        winner = image.read_bytes()
        assert b"changed by another writer" in job.communicate(rest, 60)[1]
    assert image.read_bytes() == winner


def test_an_input_that_was_replaced_before_the_job_began_fails_it(image):
    with open(image, "rb") as stale:
        sqfsctl("repack", image, image, "--force", "--remove", "etc")
        Path("stale").mkdir()
        Path("stale/old.sqfs").symlink_to(f"/proc/{os.getpid()}/fd/{stale.fileno()}")
        assert "changed" in sqfsctl_error("repack", "stale/old.sqfs", image, "--force", "--remove", "lib")


@pytest.mark.parametrize("options", [[], ["-c", "lz4"]])
def test_damaged_tables_give_an_error_or_a_sound_image(root, options):
    sound = sqfsctl("pack", root, "-", "-c", "none", "-b", "32K", "--no-pad").stdout
    tables_start = struct.unpack_from("<Q", sound, 64)[0]
    statuses = set()
    for seed in range(int(os.environ.get("SQFSD_MUTATIONS", 25))):
        rng, data = random.Random(seed), bytearray(sound)
        for _ in range(rng.randrange(1, 4)):
            data[rng.randrange(tables_start, len(data))] ^= 1 << rng.randrange(8)
        write(Path("damaged"), data)

        done = sqfsctl("repack", "damaged", "new", "-f", "--remove", "etc/passwd", *options, status=None)
        statuses.add(done.returncode)
        if done.returncode == 0:
            run("rdsquashfs", "--describe", "new")
        else:
            assert re.match(rb"sqfsctl: error: (damaged|cannot remove)", done.stderr), seed
    assert statuses == {0, 1}


def test_a_damaged_fragment_block_that_must_be_rewritten_is_an_error():
    write(Path("tree/a"), text(1, 999))
    write(Path("tree/b"), text(2, 999))
    data = bytearray(mksquashfs("tree", Path("old.sqfs")).read_bytes())
    data[300] ^= 0xFF
    write(Path("old.sqfs"), data)
    assert "old.sqfs: " in refusal("old.sqfs", "--remove", "a")
