# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl pack --action. test_compat_actions.py covers the language."""

import pytest

from support.snapshots import kernel_snapshot


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree/d").mkdir(parents=True)
    for name in ("a", "b.log", "d/c"):
        (tmp_path / "tree" / name).write_text(name)
    (tmp_path / "tree/link").symlink_to("a")
    return tmp_path / "tree"


def test_stages_and_what_wins(tree, packer):
    actions = [
        "empty@true",
        "move(/e)@name(c)",
        "guid(7,7)@name(c)",
        "chmod(600)@uid(7)",
        "exclude@name(*.log)",
    ]
    packer.pack(tree, "--owner", "1:2", *(f"--action={action}" for action in actions))

    entries = kernel_snapshot(packer.image)
    assert sorted(entries) == [".", "a", "e", "link"]
    assert (entries["e"]["mode"], entries["e"]["uid"]) == (0o100600, 1)


@pytest.mark.parametrize("test", ['exec("touch {}/ran")', "file(text)", "stat(true)"])
def test_the_daemon_does_nothing_on_the_host(tree, packer, test):
    packer.refuses(tree, "--action", f"prune@{test.format(tree)}", saying="only in the mksquashfs front end")
    assert not (tree / "ran").exists()


def test_refusals(tree, packer):
    packer.refuses(tree, "--action", "prune@", saying="column 7: expected a test")
    packer.refuses(tree, "--action", "prune@true", "--prefix", "a", saying="--prefix", status=2)
    packer.refuses(tree / "a", "--action", "prune@true", saying="not a directory")
