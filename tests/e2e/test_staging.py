# SPDX-License-Identifier: LGPL-2.1-or-later
"""What staged changes survive, what is refused before there are any, and where they can be committed to."""

import errno
import fcntl
import os
import random
import shutil
import stat
import struct
from pathlib import Path

import pytest

from support import checkers, seals
from support.image_builder import write_image
from support.journals import DIRECTORY, FILE, HEADER_SIZE, NEW, ROOT, append_frame, entry, node, record
from support.programs import data_folder, needs_root, run, sqfsctl, sqfsctl_json
from support.repacking import digest, image_fixture, in_scratch, root_fixture, text  # noqa: F401
from support.seals import signer_fixture  # noqa: F401
from support.snapshots import kernel_snapshot, mounted
from support.staging import Refusal, writer
from support.sweeps import Injector, job_runner

pytestmark = needs_root

FOLDER = Path("old.sqfs.changes")
JOURNAL = FOLDER / "journal"


def stage(image, *names):
    with writer(image) as view:
        for name in names:
            view.put(f"/{name}", name.encode())


def commit(image, *options):
    with writer(image, *options) as view:
        view.commit()
    return kernel_snapshot(image)


def run_job(image):
    """The commit's job alone, into out/new."""
    os.mkdir("out")
    words = ["repack", image, "new", f"staged-changes={FOLDER}"]
    with job_runner(words, Injector(Path("plan"))) as runner:
        return runner.run()


def refusal(image, *options, **popen):
    """Of the opening, which must leave nothing behind."""
    before = sorted(Path(image).parent.iterdir())
    with pytest.raises(Refusal) as caught, writer(image, *options, **popen):
        pass
    assert sorted(Path(image).parent.iterdir()) == before
    return caught.value.message


def failed_commit(view, image):
    before = Path(image).read_bytes()
    with pytest.raises(Refusal, match="the changes stay staged") as caught:
        view.commit()
    assert Path(image).read_bytes() == before
    return caught.value


def test_without_a_change_the_image_is_untouched(image):
    before = image.stat()
    commit(image)
    assert (image.stat().st_ino, image.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert not FOLDER.exists()


def test_changes_survive_a_kill(root, image):
    with writer(image, mirror=root) as view:
        view.write("/usr/lib/libc.so", 200000, b"changed")
        view.kill()
    assert commit(image)["usr/lib/libc.so"]["sha256"] == digest((root / "usr/lib/libc.so").read_bytes())


def test_a_journal_that_has_grown_is_rewritten(root, image):
    with writer(image, mirror=root) as view:
        view.write("/usr/lib/libc.so", 200000, b"changed")
        view.rename("/etc", "/moved")
        for _ in range(2200):
            view.call("xattr", "/moved", "user.large", "x" * 8000)
        view.call("xattr", "/moved", "user.large")
        view.put("/later", b"later")
        assert JOURNAL.stat().st_size < 2 << 20
        view.kill()

    tree = commit(image)
    assert list(tree["moved"]["xattrs"]) == ["trusted.label"]
    for path in ("usr/lib/libc.so", "moved/passwd", "later"):
        assert tree[path]["sha256"] == digest((root / path).read_bytes())


@pytest.mark.parametrize("damage", ["cut", "size", "content"])
def test_a_damaged_journal_gives_what_came_before(image, capfd, damage):
    stage(image, "first")
    end = JOURNAL.stat().st_size
    stage(image, "second")
    if damage == "cut":
        os.truncate(JOURNAL, end + 30)
    else:
        seals.flip(JOURNAL, end + (2 if damage == "size" else 30))

    assert commit(image).keys() & {"first", "second"} == {"first"}
    assert ("the latest are lost" in capfd.readouterr().err) == (damage != "cut")


def test_changes_that_were_committed_but_not_cleared_are_not_applied_again(image):
    with writer(image) as view:
        view.rename("/etc", "/moved")
    assert run_job(image).code == 0
    os.rename("out/new", image)
    assert JOURNAL.stat().st_size > HEADER_SIZE

    stage(image, "later")
    assert commit(image).keys() & {"etc", "moved", "later"} == {"moved", "later"}


def test_a_second_writer_is_refused(image):
    shutil.copy(image, "copy")
    with writer(image):
        assert "another writer" in refusal(image, "changes=elsewhere")
        assert "another writer" in refusal("copy", f"changes={FOLDER}")


def test_a_job_and_a_writer_keep_each_other_out(image):
    with writer(image) as view:
        view.mkdir("/new")
        assert "a writer is using it" in run_job(image).message

    data = os.open(FOLDER / "data", os.O_RDONLY)
    fcntl.flock(data, fcntl.LOCK_SH)
    assert "still being committed" in refusal(image)
    os.close(data)


def test_changes_of_another_image_format_or_user_are_refused(root, image):
    stage(image, "new")
    sqfsctl("pack", root / "etc", "other")
    assert "against another image" in refusal("other", f"changes={FOLDER}")

    os.chown(FOLDER, 1234, 1234)
    assert "another user's" in refusal(image)
    os.chown(FOLDER, 0, 0)

    JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b"staged\1", b"staged\2"))
    assert "in format 2" in refusal(image)


@pytest.mark.parametrize("replace", [os.rename, shutil.copyfile])
def test_an_image_that_was_replaced_meanwhile_is_left_alone(root, image, replace):
    shutil.copy(image, "saved")
    sqfsctl("pack", root / "etc", "other")
    with writer(image) as view:
        view.put("/new", b"new")
        replace("other", image)
        assert failed_commit(view, image).code == errno.ESTALE

    os.rename("saved", image)
    assert "new" in commit(image)


def test_a_commit_that_does_not_fit_loses_nothing(image):
    with writer(image, f"max-size={image.stat().st_size + 50000}") as view:
        view.put("/large", random.Random(1).randbytes(100000))
        assert failed_commit(view, image).code == errno.EFBIG
    assert commit(image)["large"]["sha256"] == digest(random.Random(1).randbytes(100000))


def test_a_full_disk_loses_nothing_and_room_can_be_made(image):
    with mounted("tmpfs", "tmpfs", "size=3M") as disk:
        image = shutil.copy(image, disk)
        with writer(image) as view:
            view.put("/small", b"small")
            with pytest.raises(Refusal) as caught:
                view.put("/large", text(1, 4 << 20))
            assert caught.value.code == failed_commit(view, image).code == errno.ENOSPC

        with writer(image) as view:
            view.unlink("/large")
            view.commit()
        assert kernel_snapshot(image)["small"]["sha256"] == digest(b"small")


def test_a_journal_is_read_as_the_manual_says(image):
    stage(image, "first")
    link = [
        node(NEW + 9, stat.S_IFLNK | 0o777),
        record(2, NEW + 9, text=b"to"),
        entry(ROOT, b"etc", NEW + 9),
    ]
    append_frame(JOURNAL, *link, record(5, NEW + 9, text=b"trusted.a", value=b"1"))
    expected = {"target": "to", "uid": 7, "gid": 8, "mtime": 9, "xattrs": {"trusted.a": b"1"}}
    assert commit(image)["etc"].items() >= expected.items()


# Each is given the id of /etc/init.d.
HOSTILE = {
    "loop": ("two names", lambda old: [entry(old, b"up", ROOT)]),
    "own-child": ("two names", lambda old: [entry(old, b"self", old)]),
    "two-names": ("two names", lambda old: [node(ROOT, DIRECTORY), entry(ROOT, b"again", old)]),
    "no-such-node": ("does not exist", lambda old: [entry(old, b"x", NEW + 5)]),
    "no-such-inode": ("does not exist", lambda old: [entry(old, b"x", old + 1)]),
    "no-target": ("no target", lambda _: [node(NEW, stat.S_IFLNK)]),
    "past-the-table": ("makes no sense", lambda _: [node(1 << 40, FILE)]),
    "other-type": ("makes no sense", lambda _: [node(ROOT, FILE)]),
    "no-type": ("makes no sense", lambda _: [node(NEW, 0o644)]),
    "slash": ("makes no sense", lambda old: [entry(old, b"../x", 0)]),
    "deep": (
        "depth is past the limit",
        lambda old: [
            node(NEW + i, DIRECTORY) + entry(NEW + i - 1 if i else old, b"d", NEW + i) for i in range(3000)
        ],
    ),
}


@pytest.mark.parametrize("message, records", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_journal_is_an_error(image, message, records):
    with writer(image) as view:
        view.chmod("/etc/init.d", 0o700)
    (old,) = struct.unpack_from("<Q", JOURNAL.read_bytes(), HEADER_SIZE + 24)
    append_frame(JOURNAL, *records(old))

    before = image.read_bytes()
    with pytest.raises(Refusal, match=message):
        commit(image)
    assert image.read_bytes() == before


def test_what_could_never_be_committed_is_refused_at_once(image, signer):
    data = image.read_bytes()
    write_image(Path("version-2"), {"file": b"text"}, version=2)
    Path("unknown").write_bytes(b"VNDR" + random.Random(1).randbytes(508) + data)
    Path("streamed").write_bytes(b"HSQS" + bytes(92) + data[96:] + data[:96])
    sqfsctl("repack", image, "signed", "--ddi", *signer.flags)

    for name, reason in {
        "version-2": "writes only versions 3 and 4",
        "unknown": "in place",
        "streamed": "streamed",
        "signed": "signed",
        "/dev/null": "regular file",
    }.items():
        assert reason in refusal(name).replace(f"{os.getcwd()}/{name}", ""), name


def test_an_image_that_cannot_be_replaced_is_refused_at_once(image):
    with mounted("tmpfs", "tmpfs", "size=3M") as disk:
        shutil.copy(image, disk)
        run("mount", "-o", "remount,ro", disk)
        assert "Read-only file system" in refusal(disk / image, "changes=elsewhere")

    Path("bound").touch()
    run("mount", "--bind", image, "bound")
    try:
        assert "mount point" in refusal("bound")
    finally:
        run("umount", "bound")


@pytest.mark.parametrize("flag, read", [("--verity", seals.read_beside), ("--ddi", seals.read_disk)])
def test_a_sealed_image_is_sealed_again(root, flag, read):
    sqfsctl("pack", root, "sealed.raw", flag)
    with writer("sealed.raw") as view:
        view.write("/usr/lib/libc.so", 0, b"changed")
        view.commit()

    seal = read(Path("sealed.raw"))
    assert seal.tree_is_sound() and seal.cat("usr/lib/libc.so").startswith(b"changed")


def patch_largest_file(image, read):
    """`read` gives a path's content, by a reader that is not ours."""
    entries = sqfsctl_json("ls", "-R", "-l", image)["entries"]
    path = "/" + max((e for e in entries if e["type"] == "file"), key=lambda e: e["size"])["path"].lstrip(
        "/"
    )
    old = read(path)
    with writer(image) as view:
        view.write(path, len(old) // 2, b"!")
        view.rename(path, "/moved")
        view.put("/new", b"new")
        view.commit()
    assert len(old) > 0
    assert (read("/moved"), read("/new")) == (old[: len(old) // 2] + b"!" + old[len(old) // 2 + 1 :], b"new")


@pytest.mark.parametrize("name", ["avm_le.sqfs4", "lzma1_be.sqfs3", "zlib_le.sqfs3"])
def test_a_vendors_image(name):
    shutil.copyfile(data_folder("SQFSD_VENDOR_IMAGES") / name, "image")
    before = Path("image").read_bytes()
    patch_largest_file("image", lambda path: run("7z", "e", "-so", "image", path[1:]).stdout)
    assert Path("image").read_bytes()[28:32] == before[28:32]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "name", ["openwrt-10.03-wrt54g-trx-format3.bin", "lede-17.01-tplink-v1-factory.bin"]
)
def test_real_firmware(name):
    def read(path):
        data = Path("firmware").read_bytes()
        Path("image").write_bytes(data[data.index(b"hsqs") :])
        return run("7z", "e", "-so", "-tsquashfs", "image", path[1:], status=None).stdout

    shutil.copyfile(data_folder("SQFSD_FIRMWARE") / name, "firmware")
    wrappers = checkers.walk(Path("firmware").read_bytes())
    patch_largest_file("firmware", read)
    assert checkers.walk(Path("firmware").read_bytes()) == wrappers
