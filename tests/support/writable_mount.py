# SPDX-License-Identifier: LGPL-2.1-or-later
"""A writable mount whose server is the test's own child."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

from support.programs import SQFSCTL, run, sqfsctl_error, sqfsctl_json


def is_mounted(point):
    """Even if its server is dead."""
    return f" {point} ".encode() in Path("/proc/self/mountinfo").read_bytes()


class Server:
    def __init__(self, process, point, log):
        self.process, self.point, self.log = process, point, log

    def said(self):
        return Path(self.log.name).read_text()

    def wait(self, status=0):
        assert self.process.wait(60) == status, self.said()

    def unmount(self, *flags, status=0):
        result = sqfsctl_json("unmount", self.point, *flags, status=status, timeout=60)
        self.wait(status)
        assert not is_mounted(self.point)
        return result

    def kill(self):
        self.process.kill()
        self.wait(-9)

    def clean_up(self):
        assert "still staged" in sqfsctl_error("unmount", f"{self.point}/")
        assert not is_mounted(self.point)


@contextlib.contextmanager
def writable_mount(image, point, *flags, **options):
    command = [SQFSCTL, "mount", "--writable", "--foreground", image, point, *flags]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, **options) as process,
    ):
        server = Server(process, point, log)
        try:
            while not is_mounted(point):
                assert process.poll() is None, server.said()
                time.sleep(0.002)
            point.stat()
            yield server
        finally:
            process.kill()
            if is_mounted(point):
                run("umount", "--lazy", point)
