# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a commit makes of staged changes. Each is made in a plain directory too, which the kernel's view of
the image must then equal."""

import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from support.programs import needs_root, sqfsctl
from support.repacking import image_fixture, in_scratch, mksquashfs, root_fixture, text, write  # noqa: F401
from support.snapshots import kernel_snapshot, mounted, snapshot, unsquashfs_snapshot
from support.staging import writer

pytestmark = needs_root

BLOCK = 4096


def check(image, root):
    """The two sides have each read the clock for themselves."""
    expected = snapshot(root, ["mtime"])
    assert kernel_snapshot(image, ["mtime"]) == expected
    assert unsquashfs_snapshot(image, ["mtime"]) == expected
    assert not Path(f"{image}.changes").exists()
    sqfsctl("verify", image)


@pytest.mark.parametrize("options", [[], ["jobs=0"], ["compressor=lz4"]], ids=str)
def test_every_kind_of_change(root, image, options):
    before = kernel_snapshot(image)
    with writer(image, *options, mirror=root) as view:
        view.rename("/etc/init.d", "/init.d")
        view.rename("/etc", "/init.d/etc")
        view.mkdir("/etc")
        view.put("/etc/new", text(10, 200000))
        view.link("/etc/new", "/usr/new")
        view.link("/init.d/etc/passwd", "/etc/passwd")
        view.write("/etc/passwd", 900, b"more")
        view.write("/usr/bin/vi", 5, b"through one of two names")
        view.write("/usr/lib/copy.so", 140000, b"not in its duplicate")
        view.write("/usr/lib/sparse", 1 << 20, b"in a hole")
        view.truncate("/usr/lib/sparse", 9 << 20)
        view.truncate("/init.d/boot", 0)
        view.unlink("/bin")
        view.symlink("/sbin", "usr/bin")
        view.create("/disk", stat.S_IFBLK | 0o640, (259, 70000))
        view.create("/fifo", stat.S_IFIFO | 0o600)
        view.chown("/console", 5, 6)
        view.chmod("/", 0o1777)
        view.set_xattr("/init.d/etc/shadow", "user.new", "value")
        view.remove_xattr("/init.d/etc", "trusted.label")
        times = {"usr/new": 11, "usr/lib/copy.so": 12, "console": 13, "etc": 14}
        for path, time in times.items():
            view.touch(f"/{path}", time)
        view.commit()

    check(image, root)
    after = kernel_snapshot(image)
    assert {path: after[path]["mtime"] for path in times} == times
    assert after["usr/lib/libc.so"] == before["usr/lib/libc.so"]
    with mounted(image) as point:
        assert (point / "usr/lib/sparse").stat().st_blocks < 2000


def change_at_random(view, dice, path):
    size = os.path.getsize(f"{view.mirror}{path}")
    offset = dice.choice([0, size, dice.randrange(size + 1), dice.randrange(12) * BLOCK, size + 300 * BLOCK])
    length = dice.choice([1, BLOCK, 3 * BLOCK, dice.randrange(1, 70 * BLOCK)])
    if dice.random() < 0.3:
        view.truncate(path, offset)
    else:
        view.write(path, offset, dice.choice([bytes(length), dice.randbytes(length), text(offset, length)]))


@pytest.mark.parametrize(
    "seed, flags", enumerate([[], ["-always-use-fragments"], ["-no-fragments", "-noD"]])
)
@pytest.mark.threads
def test_random_writes_to_files_of_the_image(seed, flags):
    dice, root = random.Random(seed), Path("root")
    for i in range(40):
        size = dice.randrange(12) * BLOCK + dice.choice([0, 1, 2000])
        write(root / f"{i}", text(i % 30, size) + bytes(dice.choice([0, 3 * BLOCK])))
    image = mksquashfs(root, "image", "-b", BLOCK, *flags)

    for _ in range(2):
        with writer(image, mirror=root) as view:
            for _ in range(60):
                change_at_random(view, dice, f"/{dice.randrange(40)}")
            view.commit()
        check(image, root)


def test_the_other_blocks_of_a_changed_file_stay_as_they_are_stored():
    """At this level they are not what a commit would make of them."""
    root = Path("root")
    write(root / "file", b"".join(b"%d squared is %d\n" % (i, i * i) for i in range(20000)))
    old = Path(mksquashfs(root, "image", "-b", BLOCK, "-Xcompression-level", 1)).read_bytes()

    with writer("image", "level=9", mirror=root) as view:
        view.write("/file", 200000, b"!")
        view.commit()

    check("image", root)
    new, pieces = Path("image").read_bytes(), [old[i : i + 100] for i in range(200, len(old) - 4096, 100)]
    assert len(pieces) > 1000 and 0 < sum(piece not in new for piece in pieces) < 30


def test_what_was_deleted_is_in_no_block():
    root, secrets = Path("root"), [b"secret %d;" % i for i in range(6)]
    write(root / "small", secrets[0])
    write(root / "large", secrets[1] * BLOCK)
    write(root / "cut", text(1, BLOCK + 9) + secrets[2] * BLOCK)
    write(root / "block", text(2, BLOCK) + secrets[3] + text(3, 2 * BLOCK))
    write(root / "tail", text(4, BLOCK) + secrets[4])
    write(root / "stays", b"in the same fragment block")
    sqfsctl("pack", root, "image", "-c", "none", "-b", BLOCK)

    with writer("image", mirror=root) as view:
        view.unlink("/small")
        view.rename("/stays", "/large")
        view.truncate("/cut", BLOCK + 9)
        view.write("/block", BLOCK, b"------")
        view.write("/tail", BLOCK, b"------")
        view.put("/brief", secrets[5])
        view.unlink("/brief")
        assert all(secret in Path("image").read_bytes() for secret in secrets[:5])
        view.commit()

    check("image", root)
    assert b"secret" not in Path("image").read_bytes()


@pytest.mark.threads
def test_many_new_files(root, image):
    with writer(image, mirror=root) as view:
        for i in range(600):
            view.create(f"/etc/{i}")
        view.commit()
    check(image, root)


def test_the_order_of_changes_does_not_show(image):
    def stage(view, name):
        if name.startswith("/usr"):
            view.write(name, 140000, name.encode())
        else:
            view.put(name, text(len(name), 140000))
            view.set_xattr(name, f"user.{name}", name)
            view.set_xattr("/etc", f"user.{name}", name)
            view.chown(name, 100 + len(name), 0)
        view.touch(name, 1)

    names, results = ["/b", "/usr/lib/libc.so", "/aa", "/ccc", "/usr/bin/vi"], []
    for order, options in ((names, []), (names[::-1], ["jobs=0"])):
        shutil.copy(image, "copy")
        with writer("copy", *options) as view:
            for name in order:
                stage(view, name)
            view.touch("/", 1)
            view.commit()
        results.append(Path("copy").read_bytes())
    assert results[0] == results[1] != image.read_bytes()
