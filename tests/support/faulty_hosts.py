# SPDX-License-Identifier: LGPL-2.1-or-later
"""A bus that hangs up on some messages, and a file system whose close() hangs."""

import contextlib
import ctypes
import errno
import os
import select
import socket
import stat
import struct
import threading

import pytest

from support.programs import run


def carries_directory(_data, fds):
    return any(stat.S_ISDIR(os.fstat(fd).st_mode) for fd in fds)


@contextlib.contextmanager
def bus_proxy(bus, monkeypatch, drop=carries_directory, deliver=False):
    """Stands between clients and the bus, and hangs up on one who sends what `drop` picks, as a bus does
    under SELinux. With `deliver`, the message still gets through, and the bus's end stays open."""
    path, peers, stop = bus.folder / "proxy", {}, threading.Event()

    def forward(source):
        data, fds = b"", []
        with contextlib.suppress(ConnectionError):
            data, fds, _, _ = socket.recv_fds(source, 1 << 20, 253)
        target = peers[source]
        dropped = source.getsockname() and drop(data, fds)
        if data and (deliver or not dropped):
            with contextlib.suppress(ConnectionError):
                socket.send_fds(target, [data], fds)
        for fd in fds:
            os.close(fd)
        if dropped or not data:
            del peers[source], peers[target]
            source.close()
            if not (dropped and deliver):
                target.close()

    def serve():
        while not stop.is_set():
            for ready in select.select([listener, *peers], [], [], 0.02)[0]:
                if ready is listener:
                    client = sockets.enter_context(listener.accept()[0])
                    server = sockets.enter_context(socket.socket(socket.AF_UNIX))
                    server.connect(str(bus.folder / "bus"))
                    peers.update({client: server, server: client})
                elif ready in peers:
                    forward(ready)

    with contextlib.ExitStack() as sockets, monkeypatch.context() as patch:
        listener = sockets.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        for kind in ("SYSTEM", "SESSION"):
            patch.setenv(f"DBUS_{kind}_BUS_ADDRESS", f"unix:path={path}")
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


class HangingFile:
    """A FUSE mount that is one empty file. When a thread of the process `pid` closes it, no answer comes."""

    GETATTR, OPEN, RELEASE, FLUSH, INIT, INTERRUPT = 3, 14, 18, 25, 26, 36

    def __init__(self, path, pid):
        self.path, self.pid, self.waiting = path, pid, []

    def __enter__(self):
        if os.geteuid() != 0 or not os.path.exists("/dev/fuse"):
            pytest.skip("needs root and /dev/fuse")
        self.path.touch()
        self.fd, self.stop = os.open("/dev/fuse", os.O_RDWR), threading.Event()
        options = f"fd={self.fd},rootmode=100000,user_id=0,group_id=0".encode()
        assert ctypes.CDLL(None).mount(b"hanging", bytes(self.path), b"fuse", 0, options) == 0
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        self.thread.join()
        os.close(self.fd)  # which ends every wait
        run("umount", "--lazy", "--no-canonicalize", self.path)

    def serve(self):
        answers = {
            self.INIT: struct.pack("=4I2HI", 7, 22, 0, 0, 0, 0, 4096),
            self.GETATTR: struct.pack("=16xQ52x2I20x", 1, stat.S_IFREG | 0o644, 1),
            self.OPEN: bytes(16),
            self.RELEASE: b"",
            self.FLUSH: b"",
        }
        while not self.stop.is_set():
            if not select.select([self.fd], [], [], 0.02)[0]:
                continue
            opcode, unique, thread = struct.unpack_from("=4xIQ16xI", os.read(self.fd, 1 << 17))
            if opcode == self.FLUSH and os.path.exists(f"/proc/{self.pid}/task/{thread}"):
                self.waiting.append(thread)
            elif opcode != self.INTERRUPT:
                body, code = answers.get(opcode, b""), 0 if opcode in answers else -errno.ENOSYS
                os.write(self.fd, struct.pack("=IiQ", 16 + len(body), code, unique) + body)
