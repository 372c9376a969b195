# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stages changes without a mount, through drive-view.c."""

import contextlib
import os
import stat
import subprocess
import tempfile
from pathlib import Path

from support.programs import BUILD


class Refusal(Exception):
    def __init__(self, answer):
        code, _, self.message = answer.partition(" ")
        self.code = int(code)
        super().__init__(answer)


class Writer:
    """A process that has an image open for writing. Each change is made in `mirror` too, if there is one."""

    def __init__(self, process, mirror):
        self.process, self.mirror = process, mirror

    def answer(self):
        answer = self.process.stdout.readline().rstrip("\n")
        assert answer, f"the writer has died: {self.process.wait()}"
        if answer != "ok":
            raise Refusal(answer)

    def call(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        self.answer()

    def change(self, words, on_host, *paths):
        self.call(*words)
        if self.mirror:
            on_host(*(f"{self.mirror}{path}" for path in paths or words[1:2]))

    def create(self, path, mode=stat.S_IFREG | 0o644, device=(0, 0)):
        def on_host(path):
            if stat.S_ISDIR(mode):
                os.mkdir(path, mode)
            else:
                os.mknod(path, mode, os.makedev(*device))

        self.change(["create", path, mode, *device], on_host)

    def mkdir(self, path):
        self.create(path, stat.S_IFDIR | 0o755)

    def symlink(self, path, target):
        self.change(["create", path, stat.S_IFLNK | 0o777, target], lambda path: os.symlink(target, path))

    def write(self, path, offset, content):
        def on_host(path):
            with open(path, "r+b") as file:
                os.pwrite(file.fileno(), content, offset)

        with tempfile.NamedTemporaryFile() as source:
            Path(source.name).write_bytes(content)
            self.change(["write", path, offset, source.name], on_host)

    def put(self, path, content):
        self.create(path)
        self.write(path, 0, content)

    def truncate(self, path, size):
        self.change(["truncate", path, size], lambda path: os.truncate(path, size))

    def link(self, old, new):
        self.change(["link", old, new], os.link, old, new)

    def rename(self, old, new):
        self.change(["rename", old, new], os.rename, old, new)

    def unlink(self, path):
        self.change(["unlink", path], os.unlink)

    def rmdir(self, path):
        self.change(["rmdir", path], os.rmdir)

    def chmod(self, path, mode):
        self.change(["chmod", path, mode], lambda path: os.chmod(path, mode))

    def chown(self, path, uid, gid):
        self.change(["chown", path, uid, gid], lambda path: os.lchown(path, uid, gid))

    def touch(self, path, time):
        self.change(["touch", path, time], lambda path: os.utime(path, (time, time), follow_symlinks=False))

    def set_xattr(self, path, name, value):
        self.change(["xattr", path, name, value], lambda path: os.setxattr(path, name, value.encode()))

    def remove_xattr(self, path, name):
        self.change(["xattr", path, name], lambda path: os.removexattr(path, name))

    def commit(self):
        self.call("commit")

    def kill(self):
        self.process.kill()


@contextlib.contextmanager
def writer(image, *options, mirror=None, **popen):
    """What is not committed stays staged."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BUILD / "tests/drive-view", image, *options], **pipes, **popen) as process:
        opened = Writer(process, mirror)
        opened.answer()
        yield opened
    assert process.returncode in (0, -9)
