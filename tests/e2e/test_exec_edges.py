# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl exec: writes that could miss the image, or reach it in part."""

import os

import pytest

from support.programs import needs_root, run, sqfsctl, sqfsctl_error

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree/text").write_text("hello\n")
    sqfsctl("pack", tmp_path / "tree", tmp_path / "image", "--preset", "fast")
    return tmp_path / "image"


def writing(image, script):
    return "exec", "--writable", "--quiet", image, "point", "--", "bash", "-ec", script


def stored(image, name):
    return run("unsquashfs", "-cat", image, name).stdout


def test_links_from_outside_pass_over_the_hidden_directory(image):
    os.mkdir("point")
    for name, target in {"in": "point", "chain": "in", "last": "point/b", "other": "host"}.items():
        os.symlink(target, name)

    script = """ls in/; cat chain/./text; readlink in; echo a > in/a; echo b > last; echo h > other
        mkdir in/made/; sed -n 'w in/made/c' in/text; cd -P in; mv a deep"""
    assert sqfsctl(*writing(image, script)).stdout == b"deep\ntext\nhello\npoint\n"
    assert os.listdir("point") == []
    assert [stored(image, name) for name in ("deep/a", "b", "made/c")] == [b"a\n", b"b\n", b"hello\n"]
    assert (image.parent / "host").read_text() == "h\n"


def test_the_commit_waits_for_a_writer_in_the_background(image):
    sqfsctl(*writing(image, "exec 3> point/log; echo one >&3; (sleep 0.3; echo two >&3) &"))
    assert stored(image, "log") == b"one\ntwo\n"


@pytest.mark.slow
def test_a_writer_that_stays_prevents_the_commit(image):
    before = image.read_bytes()
    os.mkfifo("gate")
    with open("gate", "r+b", buffering=0):
        script = "exec 3> point/log 4< gate &> /dev/null; echo one >&3; cat <&4 &"
        assert "stay staged" in sqfsctl_error(*writing(image, script))
    assert image.read_bytes() == before

    sqfsctl(*writing(image, "true"))
    assert stored(image, "log") == b"one\n"


@needs_root
def test_a_file_that_misses_the_image_is_an_error(image):
    source = b'#include <fcntl.h>\nint main(void) { return creat("stray", 0644) < 0; }'
    run("cc", "-xc", "-", "-static", "-o", "static", input=source)
    assert "stray is lost" in sqfsctl_error(*writing(image, "cd point; ../static; true"))


@needs_root
def test_a_file_cannot_be_changed_through_its_descriptor(image):
    script = "exec < point/text; (echo changed > /dev/stdin); cat point/text"
    assert sqfsctl("exec", image, "point", "--", "sh", "-c", script).stdout == b"hello\n"


def test_a_removed_working_directory_has_no_path(image):
    script = "mkdir point/gone; cd point/gone; rmdir ../gone; /bin/pwd || echo none"
    assert sqfsctl(*writing(image, script)).stdout == b"none\n"
