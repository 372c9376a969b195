# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random file calls, each made on two trees that must then give the same result or errno value."""

import ctypes
import errno
import mmap
import os
import stat
from collections import Counter
from pathlib import Path

from support.snapshots import snapshot

libc = ctypes.CDLL(None, use_errno=True)
AT_FDCWD = -100
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 1, 2, 16
BLOCK = 4096
NAMES = "abcde"

# Times that calls set lie below this. Any above it is the clock's, and differs between the trees.
PAST = 1_000_000_000


def call_libc(name, *arguments):
    if getattr(libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)


def fallocate(fd, mode, offset, size):
    call_libc("fallocate64", fd, mode, ctypes.c_int64(offset), ctypes.c_int64(size))


def rename(old, new, flags):
    call_libc("renameat2", AT_FDCWD, os.fsencode(old), AT_FDCWD, os.fsencode(new), flags)


def comparable(root):
    return {name: entry | {"mtime": min(entry["mtime"], PAST)} for name, entry in snapshot(root).items()}


def summary(status):
    size = None if stat.S_ISDIR(status.st_mode) else status.st_size
    return status.st_mode, status.st_uid, status.st_gid, status.st_nlink, size, min(status.st_mtime, PAST)


def read_by_seeking(fd):
    """Where holes lie is each file system's own matter, but what it skips must be zeros."""
    content, offset = bytearray(os.fstat(fd).st_size), 0
    while True:
        try:
            start = os.lseek(fd, offset, os.SEEK_DATA)
        except OSError as error:
            assert error.errno == errno.ENXIO
            break
        offset = os.lseek(fd, start, os.SEEK_HOLE)
        content[start:offset] = Path(f"/proc/self/fd/{fd}").read_bytes()[start:offset]
    os.lseek(fd, 0, os.SEEK_SET)
    return content


def write_mapped(fd, offset, data):
    size = os.fstat(fd).st_size
    if offset + len(data) <= size:
        with mmap.mmap(fd, size) as mapping:
            mapping[offset : offset + len(data)] = data
            mapping.flush()


class Tree:
    def __init__(self, root):
        self.root, self.files = root, {}

    def close(self, slot):
        if slot in self.files:
            os.close(self.files.pop(slot))

    def close_all(self):
        for slot in list(self.files):
            self.close(slot)

    def open(self, slot, path, flags, mode):
        """Devices and pipes are left shut."""
        if os.path.exists(path) and not os.path.isfile(path):
            return
        fd = os.open(path, flags, mode)
        self.close(slot)
        self.files[slot] = fd


class Calls:
    def __init__(self, random, plain, tested):
        self.random, self.trees = random, (Tree(plain), Tree(tested))
        self.successes, self.failures = Counter(), Counter()
        self.history = []

    def close_all(self):
        for tree in self.trees:
            tree.close_all()

    def path(self, exists):
        """A walk down the plain tree, which mostly ends as asked."""
        root, path = self.trees[0].root, "."
        while os.path.isdir(root / path) and not os.path.islink(root / path):
            names = sorted(os.listdir(root / path))
            if not exists:
                names = [name for name in names if os.path.isdir(root / path / name)]
            if not names or (path != "." or not exists) and self.random.random() < 0.3:
                break
            path += "/" + self.random.choice(names)
        keeps = path != "." and self.random.random() < (0.95 if exists else 0.05)
        return path if keeps else f"{path}/{self.random.choice(NAMES)}"

    def position(self):
        return max(0, self.random.randrange(8) * BLOCK + self.random.choice([0, 0, -1, 1, 100, 3000]))

    def on_names(self):
        pick = self.random.choice
        old, other, new = self.path(True), self.path(True), self.path(False)
        target, time, flag = pick([new, other]), self.random.randrange(PAST), pick([0, 0, 1, 2])
        mode, owner = pick([0o644, 0o755, 0o600, 0o2775, 0o4755, 0o1777]), pick([-1, 0, 7, 70000])
        key, value = f"user.{pick('xy')}", self.random.randbytes(pick([0, 1, 40]))
        kind, text = pick([stat.S_IFIFO, stat.S_IFCHR, stat.S_IFSOCK, stat.S_IFREG]), pick(NAMES)
        return {
            "mkdir": lambda root: os.mkdir(root / new, mode),
            "mknod": lambda root: os.mknod(root / new, kind | mode, os.makedev(1, 3)),
            "symlink": lambda root: os.symlink(text, root / new),
            "link": lambda root: os.link(root / old, root / new, follow_symlinks=False),
            "unlink": lambda root: os.unlink(root / old),
            "rmdir": lambda root: os.rmdir(root / old),
            "rename": lambda root: rename(root / old, root / target, 0),
            "rename with flags": lambda root: rename(root / old, root / target, flag),
            "chmod": lambda root: os.chmod(root / old, mode),
            "chown": lambda root: os.lchown(root / old, owner, owner),
            "utime": lambda root: os.utime(root / old, (time, time), follow_symlinks=False),
            "setxattr": lambda root: os.setxattr(root / old, key, value, flag),
            "removexattr": lambda root: os.removexattr(root / old, key),
            "getxattr": lambda root: os.getxattr(root / old, key),
            "readlink": lambda root: os.readlink(root / old),
            "listdir": lambda root: sorted(os.listdir(root / old)),
            "lstat": lambda root: summary(os.lstat(root / old)),
            "access": lambda root: os.access(root / old, os.X_OK),
        }

    def on_content(self):
        pick = self.random.choice
        offset, size = self.position(), pick([1, 100, BLOCK, BLOCK + 1, 3 * BLOCK])
        data = pick([self.random.randbytes(size)] * 3 + [bytes(size)])
        mode = pick([0, KEEP_SIZE | PUNCH_HOLE, KEEP_SIZE | PUNCH_HOLE, ZERO_RANGE, KEEP_SIZE | ZERO_RANGE])
        return {
            "pwrite": lambda fd: os.pwrite(fd, data, offset),
            "write": lambda fd: os.write(fd, data),
            "pread": lambda fd: os.pread(fd, size, offset),
            "truncate": lambda fd: os.ftruncate(fd, offset),
            "fallocate": lambda fd: fallocate(fd, mode, offset, size),
            "mmap": lambda fd: write_mapped(fd, offset, data),
            "seek": read_by_seeking,
            "fstat": lambda fd: summary(os.fstat(fd)),
        }

    def choose(self):
        pick, slot, chance = self.random.choice, self.random.randrange(3), self.random.random()
        if chance < 0.45:
            name, call = pick(list(self.on_names().items()))
            return name, lambda tree: call(tree.root)
        if chance < 0.85 and slot in self.trees[0].files:
            name, call = pick(list(self.on_content().items()))
            return name, lambda tree: call(tree.files[slot])

        creates = pick([0, 0, 0, os.O_CREAT, os.O_CREAT | os.O_EXCL])
        flags = pick([os.O_RDWR] * 3 + [os.O_WRONLY]) | creates | pick([0] * 6 + [os.O_TRUNC, os.O_APPEND])
        path = self.path(not creates)
        return "open", lambda tree: tree.open(slot, tree.root / path, flags, 0o644)

    def step(self):
        name, call = self.choose()
        results = []
        self.history.append(name)
        for tree in self.trees:
            try:
                results.append((None, call(tree)))
            except OSError as error:
                results.append((errno.errorcode[error.errno], None))
        assert results[1] == results[0], "\n".join([*self.history[-30:], f"{results!r:.500}"])
        (self.failures if results[0][0] else self.successes)[results[0][0] or name] += 1
