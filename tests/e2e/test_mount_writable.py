# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl mount --writable and unmount, against a plain directory and the kernel's view."""

import errno
import fcntl
import mmap
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.file_calls import BLOCK, Calls, comparable
from support.image_builder import File, write_image
from support.programs import data_folder, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.snapshots import kernel_snapshot, mounted, snapshot
from support.unpacking import NOBODY, ordinary_user, text, varied_tree
from support.writable_mount import is_mounted, writable_mount

pytestmark = [needs_root, pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs /dev/fuse")]


@pytest.fixture
def image(tmp_path):
    return write_image(tmp_path / "image", {"old": text(1, 50_000), "folder": {"inner": b"inner"}})


def content(image, path):
    return run("unsquashfs", "-cat", image, path).stdout


def staged(image):
    return Path(f"{image}.changes")


def kinds(result):
    return [warning["kind"] for warning in result["warnings"]]


def make_start(root, chance):
    for folder in (root, root / "a", root / "a/b", root / "e"):
        folder.mkdir()
    for name in ("b", "c", "a/a", "a/c", "a/b/a", "a/b/d", "e/e"):
        size = chance.choice([0, 100, 4 * BLOCK, 6 * BLOCK + 7, 9 * BLOCK - 1])
        (root / name).write_bytes(chance.randbytes(size // 2) + bytes(size // 4) + text(1, size // 4))
        os.setxattr(root / name, "user.x", name.encode())
    os.link(root / "b", root / "a/d")
    os.symlink("a", root / "d")
    run("find", root, "-exec", "touch", "--no-dereference", "--date=@1000", "{}", "+")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("SQFSD_SEEDS", "3"))))
def test_random_calls_do_what_they_do_to_a_plain_directory(tmp_path, point, seed):
    chance, plain, image = random.Random(seed), tmp_path / "plain", tmp_path / "image"
    make_start(plain, chance)
    run("mksquashfs", plain, image, "-b", BLOCK, "-quiet", "-no-progress")
    calls = Calls(chance, plain, point)

    for ending in [*chance.sample(["kill", "kill", "signal", "commit", "commit"], 5), "commit"]:
        with writable_mount(image, point) as server:
            if chance.random() < 0.5:
                assert comparable(point) == comparable(plain)
            try:
                for _ in range(300):
                    calls.step()
            finally:
                calls.close_all()
            assert comparable(point) == comparable(plain)

            if ending == "kill":
                server.kill()
                server.clean_up()
            elif ending == "signal":
                server.process.terminate()
                server.wait()
            else:
                assert server.unmount()["committed"]
                with mounted(image) as kernel:
                    assert comparable(kernel) == comparable(plain)
                assert "link-count" not in kinds(sqfsctl_json("verify", image))
    assert len(calls.successes) >= 25
    assert {"ENOENT", "EEXIST", "ENOTDIR", "EISDIR", "ENODATA"} <= set(calls.failures)


@pytest.mark.slow
def test_real_programs(tmp_path, image, point):
    source = tmp_path / "source"
    shutil.copytree(Path(__file__).parent, source, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "gc.autoDetach=false"]
    for words in (["init"], ["add", "."], ["commit", "--message=First"]):
        run(*git, "-C", source, *words)
    sqfsctl("unpack", write_image(tmp_path / "varied", varied_tree()), tmp_path / "tree")
    rows = "with recursive n(i) as (values(1) union select i + 1 from n where i < 3000) select i from n"

    with writable_mount(image, point) as server:
        run(*git, "clone", "--no-local", source, point / "clone")
        run("sed", "-i", "s/import/IMPORT/", point / "clone" / Path(__file__).name)
        for words in (["commit", "--all", "--message=Second"], ["gc"], ["fsck", "--full", "--strict"]):
            run(*git, "-C", point / "clone", *words)
        run("rsync", "-aHX", "--sparse", f"{tmp_path}/tree/", point / "copy")
        assert run("cp", "-a", tmp_path / "tree", point / "by-cp").stderr == b""
        run("cp", "/bin/echo", point)
        assert run(point / "echo", "it runs").stdout == b"it runs\n"
        for mode in ("wal", "delete"):
            script = f"""pragma journal_mode={mode}; pragma mmap_size=10000000;
                create table t as select i, randomblob(300) b from ({rows}); create index by_b on t(b);
                delete from t where i % 3 = 0; vacuum; pragma integrity_check"""
            assert run("sqlite3", point / f"{mode}.db", script).stdout.endswith(b"\nok\n")
        server.unmount()

    with mounted(image) as kernel:
        run("git", "-C", kernel / "clone", "fsck", "--full", "--strict")
        assert run("git", "-C", kernel / "clone", "status", "--porcelain").stdout == b""
        assert b"IMPORT pytest" in (kernel / "clone" / Path(__file__).name).read_bytes()
        assert snapshot(kernel / "copy") == snapshot(kernel / "by-cp") == snapshot(tmp_path / "tree")
        for mode in ("wal", "delete"):
            query = "pragma integrity_check; select count(*) from t"
            assert run("sqlite3", f"file:{kernel}/{mode}.db?immutable=1", query).stdout == b"ok\n2000\n"


@pytest.mark.threads
def test_many_writers_and_a_listing_that_is_deleted_as_it_is_read(image, point):
    script = "mkdir $0; for i in $(seq 150); do echo $i >$0/$i; echo $0$i >$0$i; echo $0 >>log; done"
    with writable_mount(image, point) as server:
        writers = [subprocess.Popen(["sh", "-ec", script, name * 100], cwd=point) for name in "abcd"]
        assert [writer.wait() for writer in writers] == [0] * 4
        for entry in os.scandir(point):
            if entry.name[-1].isdigit():
                os.unlink(entry)
        assert len(os.listdir(point)) == 7
        server.unmount()
    assert len(kernel_snapshot(image)) == 5 + 4 * 151
    assert sorted(content(image, "log").split()) == sorted(name.encode() * 100 for name in "abcd" * 150)


def test_more_open_files_than_the_soft_limit(image, point):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024))

    with writable_mount(image, point, preexec_fn=lower_limit) as server:
        for fd in [os.open(point / str(i), os.O_CREAT | os.O_WRONLY) for i in range(200)]:
            os.close(fd)
        assert server.unmount()["files"] == 202


def test_a_reader_follows_a_new_file(image, point):
    with (
        writable_mount(image, point),
        open(point / "log", "wb", 0) as log,
        open(point / "log", "rb", 0) as tail,
    ):
        for line in (b"first\n", b"second\n"):
            log.write(line)
            assert tail.read() == line
        os.pwrite(log.fileno(), b"F", 0)
        assert os.pread(tail.fileno(), 5, 0) == b"First"


def test_an_acl_is_taken_only_if_it_is_a_mode(image, point):
    with writable_mount(image, point) as server:
        (point / "old").chmod(0o4644)
        run("setfacl", "--set", "u::rwx,g::r-x,o::--x", point / "old")
        assert run("stat", "--format=%a", point / "old").stdout == b"4751\n"
        assert b"not supported" in run("setfacl", "-m", "u:7:r", point / "old", status=1).stderr
        server.unmount()
    assert kernel_snapshot(image)["old"]["mode"] == 0o104751


def test_without_a_change_the_image_is_untouched(tmp_path, point):
    image = write_image(tmp_path / "a,b c\\d", varied_tree())
    before = image.stat()
    with writable_mount(image, point):
        assert snapshot(point) == kernel_snapshot(image)
        open(point / "bin/su", "r+b").close()
        assert sqfsctl("unmount", point).stdout.endswith(b": no changes\n")
    assert (image.stat().st_ino, image.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert not staged(image).exists()


def test_a_small_write_to_a_large_file_stages_and_compresses_little(tmp_path, point):
    data = bytearray(random.Random(1).randbytes(2**24))
    image = write_image(tmp_path / "image", {"large": bytes(data)}, block_size=2**17, compress=None)
    with writable_mount(image, point) as server:
        with open(point / "large", "r+b") as file:
            data[5_000_000] ^= 1
            os.pwrite(file.fileno(), data[5_000_000:5_000_001], 5_000_000)
        assert sum(path.stat().st_blocks for path in staged(image).rglob("*")) * 512 < 2**19
        assert server.unmount()["copied_bytes"] == 2**24 - 2**17
    assert content(image, "large") == data


def test_discard(image, point):
    before = image.read_bytes()
    with writable_mount(image, point) as server:
        (point / "old").unlink()
        assert not server.unmount("--discard")["committed"]
    assert image.read_bytes() == before and not staged(image).exists()


def wait_for_commit(image):
    with open(image) as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def test_a_busy_mount_stays_and_fusermount_commits(image, point):
    sqfsctl("mount", "--writable", image.name, point, cwd=image.parent)
    try:
        with open(point / "new", "w") as file:
            assert "is busy" in sqfsctl_error("unmount", "--discard", point)
            file.write("kept")
    finally:
        run("fusermount3", "-u", point)
    wait_for_commit(image)
    assert content(image, "new") == b"kept"


def test_a_bind_mount_puts_off_the_commit(tmp_path, image, point):
    (tmp_path / "other").mkdir()
    with writable_mount(image, point) as server:
        run("mount", "--bind", point, tmp_path / "other")
        try:
            assert "still mounted" in sqfsctl_error("unmount", "--discard", point)
            (tmp_path / "other/new").write_text("late")
        finally:
            sqfsctl("unmount", tmp_path / "other")
        server.wait()
    assert content(image, "new") == b"late"


def test_a_mount_may_hide_its_own_image(tmp_path, image):
    with writable_mount(image, tmp_path) as server:
        (tmp_path / "new").write_text("hidden")
        assert os.statvfs(tmp_path).f_bavail > 0
        server.unmount()
    assert content(image, "new") == b"hidden"


def test_unmount_ends_a_reading_mount_and_no_other(tmp_path, image, point):
    sqfsctl("mount", image, point)
    assert not sqfsctl_json("unmount", point)["writable"]
    assert "nothing is mounted" in sqfsctl_error("unmount", point)
    assert "No such file" in sqfsctl_error("unmount", tmp_path / "none")
    with mounted(image) as kernel:
        assert "not mounted by sqfsctl" in sqfsctl_error("unmount", kernel)


@pytest.mark.parametrize("word", ["ro", "subdir=folder", "uid=1", "gid=1", "timeout=1"])
def test_words_that_do_not_go_with_writing(image, point, word):
    assert "does not go with" in sqfsctl_error("mount", "--writable", "-o", word, image, point, status=2)


def test_what_was_synced_survives_a_kill(image, point):
    before = image.read_bytes()
    with writable_mount(image, point) as server:
        fd = os.open(point / "old", os.O_RDWR)
        os.pwrite(fd, b"synced", 9000)
        os.fsync(fd)
        server.kill()
        with pytest.raises(OSError):
            os.close(fd)
        server.clean_up()
    assert image.read_bytes() == before
    with writable_mount(image, point) as server:
        assert "staged earlier" in server.said()
        assert kinds(server.unmount()) == []
    assert content(image, "old") == text(1, 50_000)[:9000] + b"synced" + text(1, 50_000)[9006:]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_waits_for_open_files_and_commits_nothing(image, point, number):
    before = image.read_bytes()
    with writable_mount(image, point, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as server:
        with open(point / "old", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:6] = b"before"
            server.process.send_signal(number)
            while is_mounted(point):
                time.sleep(0.002)
            mapping[20_000:20_005] = b"after"
        server.wait()
        assert "stay staged" in server.said()
    assert image.read_bytes() == before
    with writable_mount(image, point) as server:
        server.unmount()
    assert content(image, "old")[:6] + content(image, "old")[20_000:20_005] == b"beforeafter"


def test_a_second_signal_does_not_wait(image, point):
    with writable_mount(image, point) as server, open(point / "new", "wb", 0) as file:
        file.write(b"written")
        server.process.terminate()
        while is_mounted(point):
            time.sleep(0.002)
        server.process.terminate()
        server.wait()
    with writable_mount(image, point):
        assert (point / "new").read_bytes() == b"written"


def test_a_second_writer_and_another_image_are_refused(tmp_path, image, point):
    other = write_image(tmp_path / "other", {"other": b""})
    with writable_mount(image, point) as server:
        (point / "new").write_text("first")
        for words in ([image], [image, "--changes", tmp_path / "more"], [other, "--changes", staged(image)]):
            assert "another writer" in sqfsctl_error("mount", "--writable", *words, tmp_path)
        server.kill()
    assert "another image" in sqfsctl_error("mount", "--writable", other, point, "--changes", staged(image))
    with writable_mount(image, point) as server:
        server.unmount()
    assert content(image, "new") == b"first"


def test_a_full_staging_disk(image, point):
    with (
        mounted("tmpfs", "tmpfs", "size=1M") as disk,
        writable_mount(image, point, "--changes", disk) as server,
    ):
        (point / "kept").write_text("kept")
        with pytest.raises(OSError) as failure:
            (point / "large").write_bytes(text(2, 2**21))
        assert failure.value.errno == errno.ENOSPC
        with pytest.raises(OSError, match="No space"), open(point / "old", "r+b", 0) as file:
            file.write(b"no room")
        assert (point / "old").read_bytes() == text(1, 50_000)

        (point / "large").unlink()
        (point / "later").write_bytes(text(3, 2**19))
        server.unmount()
    assert [content(image, name) for name in ("kept", "later")] == [b"kept", text(3, 2**19)]


def test_a_commit_on_a_full_disk_keeps_the_changes_and_is_remembered(tmp_path, image, point):
    flags, noise = ["--changes", tmp_path / "changes"], random.Random(1).randbytes(2**20)
    with mounted("tmpfs", "tmpfs", "size=512K") as disk:
        small = Path(shutil.copy(image, disk))
        with writable_mount(small, point, *flags) as server:
            (point / "noise").write_bytes(noise)
            assert server.unmount(status=1)["error"]["code"] == "ENOSPC"

        (tmp_path / "changes/failure").unlink()
        sqfsctl("mount", "--writable", small, point, *flags)
        run("fusermount3", "-u", point)
        wait_for_commit(small)
        assert "No space" in (tmp_path / "changes/failure").read_text()
        assert small.read_bytes() == image.read_bytes() and os.listdir(disk) == ["image"]

        run("mount", "-o", "remount,size=4M", disk)
        with writable_mount(small, point, *flags) as server:
            assert "the last commit failed" in server.said() and "No space" in server.said()
            server.unmount()
        assert content(small, "noise") == noise
        assert os.listdir(tmp_path / "changes") == []


def unpacked(firmware, target):
    run("unsquashfs", "-offset", sqfsctl_json("info", firmware)["offset"], "-d", target, firmware)
    return target


@pytest.mark.slow
def test_real_firmware_and_a_commit_that_does_not_fit(tmp_path, point):
    original = data_folder("SQFSD_FIRMWARE") / "lede-17.01-tplink-v1-factory.bin"
    firmware = Path(shutil.copyfile(original, tmp_path / "firmware"))
    expected = unpacked(firmware, tmp_path / "expected")
    with writable_mount(firmware, point) as server:
        for root in (point, expected):
            run("sed", "-i", "s/e/3/g", root / "etc/banner")
            (root / "www").rename(root / "htdocs")
        (point / "noise").write_bytes(random.Random(1).randbytes(original.stat().st_size // 2))
        assert "stay staged" in server.unmount(status=1)["error"]["message"]
    assert firmware.read_bytes() == original.read_bytes()

    with writable_mount(firmware, point) as server:
        (point / "noise").unlink()
        assert server.unmount()["wrapper"]
    sqfsctl("verify", firmware)
    assert snapshot(unpacked(firmware, tmp_path / "found"), ["mtime"]) == snapshot(expected, ["mtime"])


@pytest.mark.unsanitized
def test_it_needs_no_root():
    """In a mount namespace of its own, where /dev/fuse has the mode that udev gives it."""
    script = """
        mount -t tmpfs -o mode=755 tmpfs devices; mknod -m 666 devices/fuse c 10 229
        mount --bind devices/fuse /dev/fuse
        user() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
        trap 'umount --lazy point || true' EXIT
        user ./sqfsctl mount --writable image point
        user sh -ec 'cd point; echo more >>secret; echo new >new; chown 7:8 new; chmod 4755 new
            ../sqfsctl unmount . 2>&1 | grep "is busy"'
        setpriv --reuid 1 --regid 1 --clear-groups ./sqfsctl unmount point 2>&1 | grep "another user"
        user ./sqfsctl unmount point | grep repacked

        user ./sqfsctl mount --writable image point
        user touch point/mine
        ./sqfsctl unmount point | grep repacked
    """
    with ordinary_user() as user:
        image = write_image(user.home / "image", {"secret": File(b"root's\n", mode=0o600)})
        user.home.chmod(0o755)
        for name in ("point", "devices"):
            (user.home / name).mkdir()
        for path in (image, user.home / "point"):
            os.chown(path, NOBODY, NOBODY)
        environment = os.environ | {"SQFSD_DAEMON": str(user.home / "sqfsd")}
        run("unshare", "--mount", "sh", "-ec", script, cwd=user.home, env=environment, timeout=60)

        tree = kernel_snapshot(image)
        assert [tree[name]["uid"] for name in ("secret", "new", "mine")] == [0, 7, NOBODY]
        assert tree["new"]["mode"] == 0o104755 and content(image, "secret") == b"root's\nmore\n"
        assert image.stat().st_uid == NOBODY


def test_other_users_write_only_as_the_modes_allow(image, public):
    with writable_mount(image, public, "--allow-other") as server:
        (public / "folder").chmod(0o1777)
        script = "echo >folder/theirs && ! (echo >old) && ! rm -f folder/inner && ! chown 0 folder/theirs"
        run("sh", "-c", script, cwd=public, user=NOBODY, group=NOBODY, extra_groups=[])
        server.unmount()
    assert kernel_snapshot(image)["folder/theirs"]["uid"] == NOBODY


def test_the_server_takes_no_request_from_another_user(image, point):
    def answer(name, user):
        """Who connected is what counts."""
        with socket.socket(socket.AF_UNIX) as connection:
            os.seteuid(user)
            try:
                connection.connect(name)
            finally:
                os.seteuid(0)
            try:
                connection.sendall(b"\1\1\0\0")
                return connection.recv(1)
            except ConnectionError:
                return b""

    with writable_mount(image, point) as server:
        (point / "new").touch()
        own = {os.readlink(path) for path in Path(f"/proc/{server.process.pid}/fd").iterdir()}
        sockets = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
        (name,) = ("\0" + row[7][1:] for row in sockets if f"socket:[{row[6]}]" in own and row[7:])
        assert [answer(name, NOBODY), answer(name, 0)] == [b"", b"\1"]
        assert server.unmount()["committed"]


def test_a_commit_compresses_new_blocks_at_the_level_that_was_asked_for(tmp_path, point):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/old").write_bytes(text(1, 300_000))
    sqfsctl("pack", tmp_path / "tree", tmp_path / "base")

    sizes = []
    for flags in ([], ["--level", "-5"]):
        image = shutil.copy(tmp_path / "base", tmp_path / "image")
        with writable_mount(image, point, *flags):
            (point / "new").write_bytes(text(2, 300_000))
            result = sqfsctl_json("unmount", point)
        assert content(image, "new") == text(2, 300_000) and result["copied_bytes"] > 0
        sizes.append(result["image_bytes"])

    assert sizes[0] < sizes[1]
    assert b"99" in sqfsctl("mount", "--writable", "--level", 99, image, point, status=1).stderr
    assert b"--writable" in sqfsctl("mount", "--level", 3, image, point, status=2).stderr
