# SPDX-License-Identifier: LGPL-2.1-or-later
"""Keeps every test away from an installed daemon and from the user's own files."""

import os

import pytest
from support import SQFSD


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
    ):
        monkeypatch.setenv(name, str(home))
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    previous = os.umask(0o022)
    yield
    os.umask(previous)
