# SPDX-License-Identifier: LGPL-2.1-or-later
"""Boots Debian's kernel in qemu, on the root of container.py, for what needs device-mapper.

The guest has no network. It takes a script as a line of base64 on its second serial port, and answers with
a line that has the status and the output. Debian's cloud kernel has NVMe and ext4 built in, so it needs no
initrd. The processor is emulated: inside a virtual machine, KVM may open and then hang.
"""

import base64
import contextlib
import os
import platform
import select
import shutil
import subprocess

import pytest

from support.container import PATH, install
from support.programs import CORPUS, run
from support.snapshots import mounted

QEMU = "qemu-system-x86_64"
PACKAGES = CORPUS / "guest-packages"
PROGRAMS = ["usr/bin/openssl", "etc/ssl/openssl.cnf", "sbin/veritysetup"]

AGENT = """#!/bin/sh
exec <>/dev/ttyS1 >&0
stty raw -echo
echo 0
while read -r line; do
        echo "$line" | base64 -d >/run/script
        sh -e /run/script </dev/null >/run/output 2>&1
        echo "$? $(base64 -w0 /run/output)"
done
"""
AGENT_UNIT = f"""[Unit]
Wants=dbus.service
After=dbus.service
[Service]
Environment=HOME=/root OPENSSL_CONF=/etc/ssl/openssl.cnf PATH={PATH}
ExecStart=/opt/agent
"""


class Guest:
    def __init__(self, qemu, console):
        self.qemu, self.console = qemu, console

    def answer(self):
        ready = select.select([self.qemu.stdout], [], [], 300)[0]
        line = self.qemu.stdout.readline() if ready else b""
        assert line, f"the guest does not answer:\n{self.console.read_text(errors='replace')[-3000:]}"
        status, _, output = line.partition(b" ")
        return int(status), base64.b64decode(output).decode(errors="replace").strip()

    def shell(self, script, status=0):
        """Returns both streams as text, without the white space around it."""
        self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self.qemu.stdin.flush()
        code, output = self.answer()
        assert status in (None, code), f"{script}\nended with status {code}:\n{output}"
        return output

    def write(self, path, text):
        self.shell(f"echo {base64.b64encode(text.encode()).decode()} | base64 -d >{path}")


def unpack_packages():
    unfinished = PACKAGES.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    include = "--include=linux-image-cloud-amd64,openssl,cryptsetup-bin"
    run("mmdebstrap", "--variant=extract", include, "bookworm", unfinished)
    unfinished.rename(PACKAGES)


def furnish(root, kernel, files):
    install(root)
    release = kernel.name.removeprefix("vmlinuz-")
    shutil.copytree(PACKAGES / "lib/modules" / release, root / "lib/modules" / release)
    run("chroot", root, "/sbin/depmod", release)
    for name in PROGRAMS:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PACKAGES / name, root / name)

    shutil.copytree(files, root / "files")
    (root / "opt/agent").write_text(AGENT)
    (root / "opt/agent").chmod(0o755)
    (root / "etc/systemd/system/agent.service").write_text(AGENT_UNIT)


def make_disk(debian_root, kernel, files, disk):
    with mounted("tmpfs", "tmpfs", "mode=755") as layers:
        for name in ("upper", "work"):
            (layers / name).mkdir()
        options = f"lowerdir={debian_root.directory},upperdir={layers}/upper,workdir={layers}/work"
        with mounted("overlay", "overlay", options) as root:
            previous = os.umask(0o022)
            try:
                root.chmod(0o755)
                furnish(root, kernel, files)
            finally:
                os.umask(previous)
            run("mkfs.ext4", "-q", "-d", root, disk, "1G")


@contextlib.contextmanager
def booted(debian_root, files, scratch):
    """The guest has a copy of the folder `files` as /files."""
    if platform.machine() != "x86_64" or not shutil.which(QEMU):
        pytest.skip(f"needs an x86-64 host with {QEMU}")
    if not PACKAGES.exists():
        unpack_packages()
    kernel, disk, console = next(PACKAGES.glob("boot/vmlinuz-*")), scratch / "disk", scratch / "console"
    make_disk(debian_root, kernel, files, disk)

    command = [QEMU, "-nodefaults", "-display", "none", "-no-reboot", "-m", "1G"]
    command += ["-accel", "tcg", "-serial", f"file:{console}", "-serial", "stdio"]
    command += ["-drive", f"file={disk},format=raw,if=none,id=root,cache=unsafe"]
    command += ["-device", "nvme,drive=root,serial=root", "-kernel", kernel, "-append"]
    command += ["root=/dev/nvme0n1 rootwait rw console=ttyS0 panic=-1 systemd.unit=agent.service"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            guest = Guest(qemu, console)
            guest.answer()
            yield guest
        finally:
            qemu.kill()
            disk.unlink()
