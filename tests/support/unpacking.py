# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of unpack, mount and the verbs that look inside an image share."""

import contextlib
import functools
import os
import random
import shutil
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

from support.image_builder import Device, Directory, Fifo, File, Socket, Symlink, write_image
from support.programs import SQFSCTL, SQFSD, run

NOBODY = 65534
CAP_NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)


def text(seed, size):
    """Bytes that compress, and that no other seed gives."""
    return random.Random(seed).randbytes(size // 2 + 1).hex().encode()[:size]


def varied_tree(sockets=True):
    """Every type and attribute, for an image with blocks of 4K."""
    linked, pipe = File(text(1, 9000), uid=7, gid=8), Fifo(mode=0o660)
    return Directory(
        {
            "bin": {
                "ping": File(b"ping", mode=0o755, uid=3, xattrs={"security.capability": CAP_NET_RAW}),
                "su": File(b"su", mode=0o6755, uid=1000, gid=3_000_000_000),
                "sh": Symlink("../etc/motd", uid=5, xattrs={"trusted.link": b"\0\1"}),
            },
            "dev": {"null": Device("c", 1, 3, mode=0o666), "big": Device("b", 4095, 2**20 - 1, gid=6)},
            "etc": Directory(
                {"motd": File(b"hello\n", mode=0o664, xattrs={"user.a": b"1", "user.b": b"\xff\n="})},
                mode=0o2750,
                gid=9,
                mtime=2**31 + 5,
                xattrs={"user.directory": b"yes"},
            ),
            "data": {
                "empty": b"",
                "exact": text(2, 8192),
                "large": text(3, 2_500_000),
                "noise": random.Random(4).randbytes(20_000),
                "holes": bytes(8192) + text(5, 4096) + bytes(40960) + b"tail",
                "only-hole": bytes(16384),
                "a-link": linked,
                "pipe": pipe,
            },
            "many": {f"{i:03}": File(text(i, i * 7), mode=0o600 + i % 0o200, uid=i % 3) for i in range(300)},
            "names": {
                b"caf\xe9": b"not UTF-8",
                "cafe\u0301": b"decomposed",
                'a "b" \\ #c\n\x1b[0m': b"odd",
                "n" * 255: {"m" * 255: Symlink("t" * 1000)},
            },
            "read-only": Directory({"child": File(b"x", mode=0o444)}, mode=0o555),
            "tmp": Directory(mode=0o1777),
            "z-link": linked,
            "z-pipe": pipe,
        }
        | ({"socket": Socket()} if sockets else {}),
        mode=0o751,
        uid=2,
    )


def write_damaged_image(path):
    """Only /b is hit, in a block near its end. Returns what each file should hold."""
    files = {name: File(text(name, 3_000_000 if name == "b" else 10_000)) for name in "abc"}
    image = bytearray(write_image(path, files, fragments=False).read_bytes())
    image[files["c"].start - 20_000] ^= 0xFF
    path.write_bytes(image)
    return {name: file.content for name, file in files.items()}


def warnings_of(result):
    return {warning["kind"]: warning for warning in result["warnings"]}


@contextlib.contextmanager
def ordinary_user():
    """A folder that nobody owns, and a way to run the programs as nobody in it. Needs root."""
    with tempfile.TemporaryDirectory(prefix="sqfsd-user-") as folder:
        home = Path(folder)
        os.chown(home, NOBODY, NOBODY)
        program, daemon = shutil.copy(SQFSCTL, home), shutil.copy(SQFSD, home)
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": home}
        as_user = functools.partial(run, env=os.environ | {"SQFSD_DAEMON": daemon}, **identity)
        yield SimpleNamespace(home=home, run=as_user, sqfsctl=functools.partial(as_user, program))
