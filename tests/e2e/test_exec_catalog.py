# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl exec: what a process answers by itself is what the server, and the kernel, would answer."""

import inspect
import os
import random
import resource
import shutil
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest

from support.buses import background
from support.programs import SQFSCTL, needs_root, run, sqfsctl, with_limit

pytestmark = pytest.mark.unsanitized

NAMES = ["a", "b", "c", "...", "é", "x" * 255]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """More files than the server keeps copies of, so that its descriptors are reused."""
    folder, chance = tmp_path_factory.mktemp("catalog"), random.Random(1)
    tree = folder / "tree"

    def fill(directory, depth):
        directory.mkdir()
        for name in NAMES:
            kind = chance.choice(["file", "link", "none"] + ["directory"] * depth)
            if kind == "directory":
                fill(directory / name, depth - 1)
            elif kind == "file":
                (directory / name).write_bytes(chance.randbytes(chance.randrange(3) * 50))
            elif kind == "link":
                (directory / name).symlink_to("/".join(chance.choices([*NAMES[:-1], "."], k=2)))

    fill(tree, 4)
    for i in range(900):
        (tree / f"many/{i // 7}").mkdir(parents=True, exist_ok=True)
        (tree / f"many/{i // 7}/{i}").write_bytes(b"%4d" % i * (100_000 if i % 97 == 0 else 3))
    os.link(tree / "many/3/22", tree / "many/5/again")
    sqfsctl("pack", tree, folder / "image", "--preset", "fast")
    return folder


def python(function, *arguments):
    return [sys.executable, "-Ic", f"{inspect.getsource(function)}\n{function.__name__}(*{arguments!r})"]


def inside(folder, *command):
    return sqfsctl("exec", folder / "image", folder / "point", "--", *command, timeout=120).stdout


def make_random_calls(top, names, seed):
    import os
    import random
    import stat

    def describe(status):
        return oct(status.st_mode), status.st_nlink, stat.S_ISDIR(status.st_mode) or status.st_size

    def opened(path, dir_fd):
        flags = [flag for flag in (os.O_DIRECTORY, os.O_NOFOLLOW, os.O_PATH) if chance.random() < 0.2]
        fd = os.open(path, sum(flags), dir_fd=dir_fd)
        try:
            status = os.fstat(fd)
            place = os.readlink(f"/proc/self/fd/{fd}").removeprefix(top)
            if os.O_PATH in flags:
                return describe(status), place
            content = sorted(os.listdir(fd)) if stat.S_ISDIR(status.st_mode) else os.read(fd, 200)
            return describe(status), place, content
        finally:
            os.close(fd)

    calls = [
        lambda path, dir_fd: describe(os.stat(path, dir_fd=dir_fd)),
        lambda path, dir_fd: describe(os.lstat(path, dir_fd=dir_fd)),
        lambda path, dir_fd: os.access(path, os.X_OK, dir_fd=dir_fd),
        os.readlink,
        opened,
    ]
    chance, top_fd = random.Random(seed), os.open(top, os.O_PATH)
    for _ in range(6000):
        parts = chance.choices([*names, *names, ".", "", "y" * 257], k=chance.randrange(1, 5))
        if chance.random() < 0.1 and parts[0] not in (".", ""):
            parts.insert(1, "..")
        path = chance.choice([f"{top}/", "./"]) + "/".join(parts)
        try:
            print(ascii((path.removeprefix(top), chance.choice(calls)(path, dir_fd=top_fd))))
        except OSError as error:
            print(ascii((path.removeprefix(top), error.errno)))


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_give_what_the_kernel_gives(folder, seed):
    expected = run(*python(make_random_calls, f"{folder}/tree", NAMES, seed)).stdout
    found = inside(folder, *python(make_random_calls, f"{folder}/point", NAMES, seed))
    assert found.splitlines() == expected.splitlines()


READ_ALL = """
    cd "$0"
    find . -type f | sort | xargs sha256sum
    for order in cat tac cat cat; do (find . -type f | $order | xargs sha256sum | sort | sha256sum) & done
    wait
"""


@pytest.mark.parametrize(
    "prefix",
    [
        pytest.param([], id="plain"),
        pytest.param(["unshare", "--pid", "--fork", "--mount-proc"], id="other /proc", marks=needs_root),
    ],
)
def test_readers_get_their_own_files_while_copies_come_and_go(folder, prefix):
    expected = run("sh", "-ec", READ_ALL, folder / "tree/many").stdout
    assert inside(folder, *prefix, "sh", "-ec", READ_ALL, folder / "point/many") == expected


def walk_again_with_the_server_stopped(top):
    import os
    import signal
    from pathlib import Path

    def walk():
        return [
            (name, os.lstat(f"{directory}/{name}"), os.path.exists(f"{directory}/missing"))
            for directory, _, names in os.walk(top)
            for name in names
        ], Path(top, "1/8").read_text()

    first = walk()
    server = os.getppid()
    waker = os.posix_spawnp("sh", ["sh", "-c", f"sleep 60; kill -CONT {server}"], os.environ, setpgroup=0)
    os.kill(server, signal.SIGSTOP)
    second = walk()
    is_stopped = "\nState:\tT" in Path(f"/proc/{server}/status").read_text()
    os.killpg(waker, signal.SIGKILL)
    os.kill(server, signal.SIGCONT)
    print(len(first[0]), first == second, is_stopped)


def test_what_was_seen_once_needs_no_server(folder):
    assert inside(folder, *python(walk_again_with_the_server_stopped, f"{folder}/point/many")) == (
        b"901 True True\n"
    )


def read_under_limit(folder, limit, value):
    """Unlike `ulimit` in the command, this binds the server too."""
    command = "exec", folder / "image", folder / "point", "--", "sh", "-ec", READ_ALL, folder / "point/many"
    done = sqfsctl(*command, timeout=60, preexec_fn=with_limit(limit, value))
    assert (done.stdout, done.stderr) == (run("sh", "-ec", READ_ALL, folder / "tree/many").stdout, b"")


def test_files_may_be_limited_to_less_than_the_catalog(folder):
    read_under_limit(folder, resource.RLIMIT_FSIZE, 1 << 20)


def test_copies_leave_descriptors_for_the_rest(folder):
    read_under_limit(folder, resource.RLIMIT_NOFILE, 100)


def walk_after_a_pause(top):
    import errno
    import os

    for _ in range(20):
        os.listdir(f"{top}/1")
    print(flush=True)
    input()
    for call, name in (os.listdir, "1"), (os.chdir, "1"), (os.listdir, "77"):
        try:
            call(f"{top}/{name}")
        except OSError as error:
            print(errno.errorcode[error.errno])


def test_a_directory_whose_stand_in_was_removed_is_not_called_missing(folder):
    """As when a logout empties /dev/shm."""
    command = [SQFSCTL, "exec", folder / "image", folder / "point", "--"]
    command += python(walk_after_a_pause, f"{folder}/point/many")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        background(*command, stdin=PIPE, stdout=PIPE, env=os.environ | {"TMPDIR": short}) as server,
    ):
        server.stdout.readline()
        [stand_ins] = [path for path in Path(short).iterdir() if not (path / "socket").exists()]
        shutil.rmtree(stand_ins)
        assert server.communicate(b"\n", timeout=60)[0].split() == [b"ENOTCONN"] * 3
