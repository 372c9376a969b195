# SPDX-License-Identifier: LGPL-2.1-or-later
"""Keeps every test away from an installed daemon and the user's own files, and makes the corpus."""

import ctypes
import fcntl
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.buses import running_bus
from support.originals import Sides
from support.programs import CORPUS, SQFSD, run
from support.sources import Packer

CLONE_NEWNS = 0x20000


@pytest.fixture(scope="session", autouse=True)
def own_mounts():
    """A test that makes a mount namespace would copy another worker's mounts, and so keep them in use."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0:
        run("mount", "--make-rslave", "/", status=None)  # which fails in a chroot
        assert os.readlink("/proc/self/ns/mnt") == os.readlink("/proc/thread-self/ns/mnt")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SQFSD_DAEMON", str(SQFSD))
    for bus in ("SYSTEM", "SESSION"):
        monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", f"unix:path={home}/no-bus")
    for name in (
        "XDG_RUNTIME_DIR",
        "XDG_CACHE_HOME",
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
        "CACHE_DIRECTORY",
        "RUNTIME_DIRECTORY",
    ):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture(scope="session")
def debian_root():
    """A real root file system, as `.tar` and unpacked as `.directory`. Shared, so never change it."""
    if os.geteuid() != 0:
        pytest.skip("making a Debian root needs root")

    CORPUS.mkdir(parents=True, exist_ok=True)
    root = SimpleNamespace(tar=CORPUS / "base.tar", directory=CORPUS / "base")
    with open(CORPUS / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.directory.exists():
            make_debian_root(root, CORPUS / "unfinished")
    return root


def make_debian_root(root, unfinished):
    packages = "python3,perl,git,dbus,polkitd,systemd-sysv,locales,man-db,openssh-server,curl,libcap2-bin"
    run("mmdebstrap", "--variant=important", f"--include={packages}", "bookworm", root.tar, timeout=1800)
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    run("tar", "-C", unfinished, "--xattrs", "--xattrs-include=*", "--numeric-owner", "-xpf", root.tar)
    unfinished.rename(root.directory)


@pytest.fixture
def public():
    """A folder that every user can write, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="sqfsd-") as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def bus(public, monkeypatch):
    with running_bus(public, monkeypatch) as bus:
        yield bus


@pytest.fixture
def point(tmp_path):
    (tmp_path / "point").mkdir()
    return tmp_path / "point"


@pytest.fixture
def packer(tmp_path):
    return Packer(tmp_path)


@pytest.fixture
def sides(public):
    return Sides(public)
