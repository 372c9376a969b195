# SPDX-License-Identifier: LGPL-2.1-or-later
"""The front ends need no sqfsd, no bus and nothing else of the host, and so apptainer can use them."""

import errno
import os
import re
import shutil
import socket
import threading
from pathlib import Path

import pytest
from jeepney import HeaderFields, MessageType, new_error, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

from support.originals import COMPAT, make_sample_tree
from support.programs import APPTAINER, deny, needs_root, run
from support.snapshots import kernel_snapshot, snapshot
from support.unpacking import NOBODY

pytestmark = [needs_root, pytest.mark.slow]

AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


@pytest.fixture(autouse=True)
def tree(public, monkeypatch):
    """And its image, made by the original."""
    monkeypatch.chdir(public)
    monkeypatch.setenv("SQFSD_DAEMON", "/nonexistent/sqfsd")
    make_sample_tree(public / "tree")
    run("/usr/bin/mksquashfs", "tree", "image")


def copy_with_libraries(name, root):
    for library in re.findall(r"(/\S+) \(0x", run("ldd", COMPAT / name).stdout.decode()):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    shutil.copy(COMPAT / name, root)


@pytest.mark.unsanitized
@pytest.mark.parametrize("codec", ["gzip", "xz", "lzo", "lz4", "zstd"])
def test_unsquashfs_in_an_empty_root(public, codec):
    os.setxattr("tree/link", "trusted.of-a-link", b"1", follow_symlinks=False)
    copy_with_libraries("unsquashfs", public / "root")
    run("/usr/bin/mksquashfs", "tree", "root/image", "-comp", codec)

    done = run(shutil.which("chroot"), "root", "/unsquashfs", "-d", "/out", "/image", env={})

    assert done.stderr == b""
    assert snapshot("root/out") == snapshot("tree")


@pytest.mark.unsanitized
def test_mksquashfs_in_an_empty_root(public):
    copy_with_libraries("mksquashfs", public / "root")
    run("cp", "-a", "tree", "root/tree")
    run("chroot", "root", "/mksquashfs", "/tree", "/image")
    assert kernel_snapshot("root/image") == snapshot("tree")


@pytest.mark.unsanitized
def test_an_empty_root_in_a_user_namespace(public):
    copy_with_libraries("unsquashfs", public / "root")
    run("/usr/bin/mksquashfs", "tree/etc", "root/image", "-no-xattrs", "-all-root")
    os.chown("root", NOBODY, NOBODY)

    run("unshare", "--map-root-user", "--root=root", "/unsquashfs", "-d", "/out", "/image", **AS_NOBODY)

    ignored = ["uid", "gid", "xattrs"]
    assert snapshot("root/out", ignored) == snapshot("tree/etc", ignored)
    assert os.stat("root/out/a.conf").st_uid == NOBODY


@pytest.mark.unsanitized
@pytest.mark.parametrize("fakeroot", ["fakeroot-sysv", "fakeroot-tcp"])
def test_owners_and_devices_survive_under_fakeroot(fakeroot):
    for name in ("unsquashfs", "mksquashfs"):
        shutil.copy(COMPAT / name, ".")
    script = "./unsquashfs -no-xattrs -d out image && ./mksquashfs out again"
    run(fakeroot, "sh", "-c", script, timeout=60, **AS_NOBODY)
    assert kernel_snapshot("again", ["xattrs"]) == snapshot("tree", ["xattrs"])


@pytest.mark.parametrize("restriction", [None, deny("close_range", errno.ENOSYS)], ids=["new", "old-kernel"])
def test_each_front_end_works_without_the_daemons_program(restriction):
    """sqfs2tar's compressor would wait for ever if the daemon kept a copy of its pipe."""
    script = """
        mksquashfs tree a
        sqfs2tar -r . -c gzip a | tar2sqfs b
        sqfs2tar -r . b | sqfstar c
        unsquashfs -d out c
    """
    path = {"PATH": f"{COMPAT}:{os.environ['PATH']}"}
    run("bash", "-eo", "pipefail", "-c", script, env=os.environ | path, preexec_fn=restriction, timeout=60)
    assert snapshot("out/etc") == snapshot("tree/etc")


def unpack():
    run(COMPAT / "unsquashfs", "-d", "out", "image", timeout=60)
    assert snapshot("out") == snapshot("tree")


def test_a_shared_daemon_is_preferred(bus):
    with bus.daemon(), bus.client() as client:
        unpack()
        assert client.status()["JobsDone"] == 1


def test_a_shared_daemon_that_cannot_start(bus):
    bus.activate(shutil.which("false"))
    unpack()


def test_a_bus_that_talks_nonsense(monkeypatch, public):
    def answer():
        with listener.accept()[0] as peer:
            peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(str(public / "socket"), family=socket.AF_UNIX) as listener:
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={public}/socket")
        server = threading.Thread(target=answer, daemon=True)
        server.start()
        unpack()
        server.join(60)
        assert not server.is_alive()


def test_a_shared_daemon_that_lacks_an_option(bus):
    """It looks like today's in every way, until it gets the job."""
    with bus.daemon(), bus.client() as client:
        properties = client.call(
            "/io/sqfsd1", "org.freedesktop.DBus.Properties.GetAll", "s", "io.sqfsd1.Manager"
        )
    refused = threading.Event()

    def serve():
        while not refused.is_set():
            call = connection.receive(timeout=60)
            if call.header.message_type != MessageType.method_call:
                continue
            if call.header.fields[HeaderFields.member] == "Unpack":
                refused.set()
                connection.send(new_error(call, "io.sqfsd1.Error.UnknownOption", "s", ("no such option",)))
            else:
                connection.send(new_method_return(call, "a{sv}", properties))

    with open_dbus_connection(bus.address, enable_fds=True) as connection:
        connection.send_and_get_reply(message_bus.RequestName("io.sqfsd1"))
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        unpack()
        assert refused.is_set()
        server.join()


@pytest.fixture
def apptainer(public):
    """Runs it as nobody, with no network, and with our programs before its own in PATH.

    Its installation may be out of that user's reach, so a mount namespace shows it in the test's folder.
    """
    if not APPTAINER.exists():
        pytest.skip("needs apptainer: install micromamba")
    for name in ("ours", "prefix", "home"):
        (public / name).mkdir()
        os.chown(public / name, NOBODY, NOBODY)
    for name in ("mksquashfs", "unsquashfs"):
        shutil.copy(COMPAT / name, "ours")

    script = f"""
        mount --bind {APPTAINER.parents[1]} prefix
        exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups prefix/bin/apptainer "$@"
    """
    environment = {
        "PATH": f"{public}/ours:{public}/prefix/bin:/usr/bin:/bin",
        "HOME": f"{public}/home",
        "TMPDIR": f"{public}/home",
        "SQFS_CMDLINE": f"{public}/home",
    }
    return lambda *words: run(
        "unshare", "--mount", "--net", "sh", "-ec", script, "sh", *words, env=environment
    )


@pytest.mark.unsanitized
def test_apptainer_builds_and_unpacks_a_container_without_root(apptainer, public):
    os.remove("tree/var/tty")
    os.remove("tree/fifo")
    run("chown", "-hR", f"{NOBODY}:{NOBODY}", "tree")

    apptainer("build", "home/a.sif", "tree")
    log = apptainer("--debug", "build", "--sandbox", "home/out", "home/a.sif").stderr.decode()

    packers = re.findall(r'^"(\S*/mksquashfs)"', Path("home/sqfs_cmdline").read_text(), re.M)
    assert set(packers) == {f"{public}/ours/mksquashfs"}
    assert set(re.findall(r"\w+/unsquashfs\b", log)) == {"ours/unsquashfs"}

    Path("partition").write_bytes(apptainer("sif", "dump", "3", "home/a.sif").stdout)
    ignored = ["uid", "gid", "mtime", "xattrs", "first_name"]
    source = snapshot("tree", ignored)
    for result in (kernel_snapshot("partition", ignored), snapshot("home/out", ignored)):
        assert {name: result.get(name) for name in source} == source
