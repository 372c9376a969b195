# SPDX-License-Identifier: LGPL-2.1-or-later
"""A dbus-daemon of the test's own, a shared sqfsd on it, and a client that knows only io.sqfsd1(5)."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

from jeepney import DBusAddress, HeaderFields, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

from support.programs import SQFSD, sqfsctl

FOREVER = 2**64 - 1

# Open to every user, and as tight with descriptors as the system bus.
BUS_CONFIG = """<busconfig>
  <listen>unix:path={folder}/bus</listen>
  <auth>EXTERNAL</auth>
  <servicedir>{folder}/services</servicedir>
  <limit name="max_message_unix_fds">16</limit>
  <policy context="default">
    <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
  </policy>
</busconfig>"""


def eventually(probe, seconds=120):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def background(*command, **options):
    """A process that does not outlive the block."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Refused(Exception):
    """Its arguments are the D-Bus error's name and message."""


class Client:
    timeout = 300

    def __init__(self, address):
        self.connection = open_dbus_connection(address, enable_fds=True, auth_timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def call(self, path, member, signature=None, *body, name="io.sqfsd1"):
        interface, method = member.rsplit(".", 1)
        message = new_method_call(DBusAddress(path, name, interface), method, signature, body)
        reply = self.connection.send_and_get_reply(message, timeout=self.timeout)
        if reply.header.message_type == MessageType.error:
            raise Refused(reply.header.fields[HeaderFields.error_name], *reply.body)
        return reply.body

    def manager(self, method, signature=None, *body):
        return self.call("/io/sqfsd1", f"io.sqfsd1.Manager.{method}", signature, *body)

    def submit(self, method, source, output, name=b"", options=None):
        """Returns the job's path."""
        return self.manager(method, "hhaya{sv}", source, output, name, options or {})[1]

    def wait(self, job, usec=FOREVER):
        return plain(self.call(job, "io.sqfsd1.Job.Wait", "t", usec)[0])

    def cancel(self, job):
        self.call(job, "io.sqfsd1.Job.Cancel")

    def jobs(self):
        return [plain(job) for job in self.manager("ListJobs")[0]]

    def status(self):
        return plain(
            self.call("/io/sqfsd1", "org.freedesktop.DBus.Properties.GetAll", "s", "io.sqfsd1.Manager")[0]
        )

    def daemon_is_there(self):
        bus = "org.freedesktop.DBus"
        return self.call("/org/freedesktop/DBus", f"{bus}.NameHasOwner", "s", "io.sqfsd1", name=bus)[0]


def plain(variants):
    return {key: value for key, (_, value) in variants.items()}


class Bus:
    """Stands in for both the system bus and the user bus."""

    def __init__(self, folder):
        self.folder = folder
        self.address = f"unix:path={folder}/bus"

    def client(self):
        return Client(self.address)

    def configure(self, **settings):
        path = self.folder / "sqfsd.conf"
        path.write_text("[Daemon]\n" + "".join(f"{key}={value}\n" for key, value in settings.items()))
        return path

    def activate(self, command):
        """Has the bus run `command` for a call that finds no daemon."""
        service = f"[D-BUS Service]\nName=io.sqfsd1\nExec={command}\n"
        (self.folder / "services/io.sqfsd1.service").write_text(service)
        with self.client() as client:
            client.call(
                "/org/freedesktop/DBus", "org.freedesktop.DBus.ReloadConfig", name="org.freedesktop.DBus"
            )

    @contextlib.contextmanager
    def daemon(self, *flags, wrapper=(), program=SQFSD, status=0, **settings):
        """Runs sqfsd with these settings of sqfsd.conf, and checks that it ends well."""
        log = self.folder / "sqfsd.log"
        command = [*wrapper, program, "--config", self.configure(**settings), *flags]
        with (
            open(log, "w") as errors,
            background(*command, stderr=errors) as process,
            self.client() as client,
        ):
            eventually(lambda: client.daemon_is_there() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process
            process.terminate()
            assert process.wait(120) == status, log.read_text()
            eventually(lambda: not client.daemon_is_there())


@contextlib.contextmanager
def running_bus(folder, monkeypatch):
    (folder / "services").mkdir()
    (folder / "bus.conf").write_text(BUS_CONFIG.format(folder=folder))
    bus = Bus(folder)
    for kind in ("SYSTEM", "SESSION"):
        monkeypatch.setenv(f"DBUS_{kind}_BUS_ADDRESS", bus.address)

    command = [
        "dbus-daemon",
        "--nofork",
        "--nosyslog",
        "--print-address",
        f"--config-file={folder}/bus.conf",
    ]
    with background(*command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        bus.process = process
        yield bus


@contextlib.contextmanager
def opened(path, flags=os.O_RDONLY):
    fd = os.open(path, flags)
    try:
        yield fd
    finally:
        os.close(fd)


def small_tree(path, seed=0):
    """Compressible files of a few sizes, with fixed times."""
    tree = Path(path)
    (tree / "sub").mkdir(parents=True)
    for index, size in enumerate([0, 10, 5000, 140_000]):
        (tree / f"sub/file{index}").write_bytes((f"{seed} {index} text ".encode() * size)[:size])
    for entry in [*tree.rglob("*"), tree]:
        os.utime(entry, (1e9, 1e9))
    return tree


def listed_jobs(*flags):
    return {job["id"]: job for job in json.loads(sqfsctl("jobs", "--json", *flags).stdout)["jobs"]}
