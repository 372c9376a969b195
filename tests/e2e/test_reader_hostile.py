# SPDX-License-Identifier: LGPL-2.1-or-later
"""Each hostile image gets a quick, clear error, writes nothing outside, and leaves the daemon serving."""

import os
import re

import pytest

from support.buses import running_bus
from support.image_builder import Directory, Fifo, Symlink, write_image
from support.programs import SANITIZED, SQFSCTL, run, sqfsctl
from support.sample_images import HOSTILE, TEXT, nested

# A process that passes its CPU time is killed, and one that passes its memory says "out of memory".
CAPS = [] if SANITIZED else ["prlimit", f"--data={128 << 20}", f"--stack={2 << 20}", "--cpu=10"]

# Faults in what unpacking never looks at.
ONLY_VERIFY_SEES = {
    "export-entry",
    "number-shared",
    "index-count-huge",
    "index-name-huge",
    "index-position",
    "index-block",
}


def refusal(*arguments):
    done = run(*CAPS, SQFSCTL, *arguments, status=1, timeout=120)
    assert done.stderr.count(b"sqfsctl: error: ") == 1
    return done.stderr.decode()


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_image_is_refused_under_caps(tmp_path, name):
    build, message = HOSTILE[name]
    image = tmp_path / "image"
    image.write_bytes(build())

    assert re.search(f"{re.escape(str(image))}: .*{message}", refusal("verify", "-j2", image))
    if name not in ONLY_VERIFY_SEES:
        assert re.search(message, refusal("unpack", "-j2", image, tmp_path / "out"))
        assert re.search(message, refusal("unpack", "-j2", "--tar", image, tmp_path / "out.tar"))
    assert set(os.listdir(tmp_path)) <= {"image", "out"}


def test_one_daemon_refuses_them_all_and_serves_the_next_job(tmp_path, monkeypatch):
    sound, image = write_image(tmp_path / "sound", {"file": TEXT}), tmp_path / "image"
    with running_bus(tmp_path, monkeypatch) as bus, bus.daemon("--user", Workers=2) as daemon:
        descriptors = None
        for name, (build, message) in HOSTILE.items():
            image.write_bytes(build())
            assert re.search(message, refusal("verify", "--user", image)), name
            if name not in ONLY_VERIFY_SEES:
                assert re.search(message, refusal("unpack", "--user", image, tmp_path / name)), name
            descriptors = descriptors or len(os.listdir(f"/proc/{daemon.pid}/fd"))

        sqfsctl("unpack", "--user", sound, tmp_path / "out")
        assert (tmp_path / "out/file").read_bytes() == TEXT
        assert len(os.listdir(f"/proc/{daemon.pid}/fd")) < descriptors + 10


@pytest.mark.parametrize(
    ("name", "message"),
    [("index-name-huge", "index has more than 256"), ("index-position", "index points past its entries")],
)
def test_lookup_does_not_trust_the_index(tmp_path, name, message):
    (tmp_path / "image").write_bytes(HOSTILE[name][0]())
    assert message in refusal("cat", tmp_path / "image", "many/599")


@pytest.mark.parametrize(
    "name", [name for name in HOSTILE if re.match("block-(?!size|log)|fragment-", name)]
)
def test_reading_one_file_makes_the_same_checks(tmp_path, name):
    build, message = HOSTILE[name]
    (tmp_path / "image").write_bytes(build())
    assert re.search(message, refusal("cat", tmp_path / "image", "file"))


@pytest.mark.unsanitized
def test_links_cannot_make_one_lookup_take_minutes(tmp_path):
    children = {f"{number:05}": Fifo() for number in range(30_000)}
    children |= {"z": {}, "link": Symlink("z/../" * 800 + "link")}
    image = write_image(tmp_path / "image", Directory(children, fields={"n_index": 0}, extended=True))
    assert "too many directory entries" in refusal("cat", image, "link")


def test_the_deepest_allowed_tree_is_read(tmp_path):
    assert b"2,049 entries" in sqfsctl("verify", write_image(tmp_path / "image", nested(2048))).stdout


def test_a_hostile_name_cannot_reach_the_terminal(tmp_path):
    message = refusal("verify", write_image(tmp_path / "image", {b"\x1b[2J\n\xff/": b""}))
    assert r"\x1b[2J\x0a\xff/" in message
