# SPDX-License-Identifier: LGPL-2.1-or-later
"""The installed service, under a real systemd with its bus, journal and polkit."""

import json
import os
import subprocess

import pytest

from support.buses import background, eventually
from support.container import booted
from support.snapshots import snapshot

pytestmark = pytest.mark.unsanitized

RULE = """polkit.addRule(function(action, subject) {
    if (action.id == "io.sqfsd1.run-job" && subject.user == "bob") return polkit.Result.YES;
});"""


@pytest.fixture(scope="module")
def booted_machine(debian_root, tmp_path_factory):
    with booted(debian_root, tmp_path_factory.mktemp("machine")) as machine:
        machine.write("/etc/polkit-1/rules.d/10-bob.rules", RULE)
        machine.write("/srv/tree/file", "text\n")
        yield machine


@pytest.fixture
def machine(booted_machine):
    yield booted_machine
    booted_machine.shell(
        "systemctl disable --now sqfsd; systemctl reset-failed; rm -rf /etc/sqfsd/sqfsd.conf /tmp/*"
    )


def test_the_first_call_starts_the_daemon(machine):
    assert machine.unit("sqfsd", "ActiveState") == "inactive"
    result = machine.sqfsctl_json("pack", "/srv/tree", "/tmp/first.sqfs")
    assert (result["daemon"], machine.unit("sqfsd", "ActiveState")) == ("system", "active")
    assert (
        result["ring"] == machine.sqfsctl_json("pack", "--private", "/srv/tree", "/tmp/second.sqfs")["ring"]
    )
    eventually(lambda: machine.unit("sqfsd", "StatusText") == "0 running, 0 queued, 1 done, 0 failed")

    entry = json.loads(eventually(lambda: machine.shell(f"journalctl -q -o json SQFSD_JOB={result['id']}")))
    assert entry["MESSAGE"] == f"job {result['id']} (pack /srv/tree to /tmp/first.sqfs) done"
    assert (entry["SQFSD_STATE"], entry["SQFSD_UID"], entry["_SYSTEMD_UNIT"]) == (
        "done",
        "0",
        "sqfsd.service",
    )
    assert int(entry["SQFSD_FIGURE_IMAGE_BYTES"]) == machine.path("/tmp/first.sqfs").stat().st_size


def test_the_sandbox_lets_an_unpack_restore_everything(machine):
    machine.shell(
        """
        mkdir /root/source; cd /root/source
        mknod null c 1 3; mknod disk b 7 0; mkfifo fifo; echo secret >locked; echo x >setuid; echo y >capable
        chown 123:456 locked setuid; chmod 0 locked; chmod 6755 setuid; setcap cap_net_raw+ep capable
        """
    )
    os.setxattr(machine.path("/root/source/locked"), "trusted.note", b"kept")

    for job in (["pack", "/root/source", "/usr/all.sqfs"], ["unpack", "/usr/all.sqfs", "/home/restored"]):
        assert machine.sqfsctl_json(*job, "--strict")["daemon"] == "system"
    source = snapshot(machine.path("/root/source"))
    assert "security.capability" in source["capable"]["xattrs"]
    assert snapshot(machine.path("/home/restored")) == source


def test_the_sandbox_allows_tars_streams_and_the_cache(machine):
    machine.shell("tar -C /srv/tree -cz . | sqfsctl pack --system - - | cat >/tmp/piped.sqfs")
    assert machine.shell("sqfsctl unpack --system --tar /tmp/piped.sqfs - | tar -xO") == "text"

    cached = ["pack", "--system", "--force", "--cache", "-c", "xz", "/etc/ssh", "/tmp/cached.sqfs"]
    assert machine.sqfsctl_json(*cached)["warnings"] == []
    assert machine.sqfsctl_json(*cached)["cache_hits"] > 0
    assert machine.shell("stat -c %a /var/cache/sqfsd") == "700"

    theirs = machine.sqfsctl_json(*cached, user="bob")
    assert not theirs.get("cache_hits")
    assert [warning["kind"] for warning in theirs["warnings"]] == ["cache"]


def test_the_units_verify(machine):
    machine.log_in("alice")
    for scope, user in (("system", "root"), ("user", "alice")):
        unit = f"/usr/local/lib/systemd/{scope}/sqfsd.service"
        result = machine.run("systemd-analyze", f"--{scope}", "--man=no", "verify", unit, user=user)
        assert result.stdout + result.stderr == b""


def test_it_leaves_when_idle_unless_it_is_enabled(machine):
    machine.write("/etc/sqfsd/sqfsd.conf", "[Daemon]\nIdleExitSec=1\n")
    job = machine.shell("sqfsctl pack --no-wait /srv/tree /tmp/idle.sqfs")
    eventually(lambda: machine.unit("sqfsd", "ActiveState") == "inactive")
    assert machine.unit("sqfsd", "Result") == "success"

    machine.shell("systemctl enable sqfsd")
    assert machine.sqfsctl_json("wait", job)["state"] == "done"
    pid = machine.unit("sqfsd", "MainPID")
    machine.shell("sleep 2")
    assert machine.unit("sqfsd", "MainPID") == pid != "0"


def test_it_stays_when_it_was_started_by_hand(machine):
    machine.write("/etc/sqfsd/sqfsd.conf", "[Daemon]\nIdleExitSec=1\n")
    machine.shell("systemctl start sqfsd; sqfsctl pack /srv/tree /tmp/kept.sqfs; sleep 2")
    assert machine.unit("sqfsd", "ActiveState") == "active"


@pytest.mark.parametrize("user, manager", [("root", "systemctl"), ("alice", "systemctl --user")])
def test_a_unit_that_cannot_start_is_named(machine, user, manager):
    config = "/etc/sqfsd/sqfsd.conf" if user == "root" else "/home/alice/.config/sqfsd/sqfsd.conf"
    machine.log_in("alice")
    machine.shell(f"{manager} stop sqfsd; mkdir -p $(dirname {config}); echo Nonsense >{config}", user=user)
    message = f"sqfsd.service has failed to start; see {manager} status sqfsd"

    try:
        assert machine.sqfsctl_json("jobs", user=user, status=1)["error"]["message"] == message
        result = machine.sqfsctl_json("pack", "/srv/tree", "/tmp/rescued.sqfs", user=user)
        assert (result["daemon"], result["warnings"][0]["example"]) == ("private", message)
    finally:
        machine.shell(f"rm {config}; {manager} start sqfsd", user=user)
    assert machine.sqfsctl_json("status", user=user)["daemon"] != "private"


def test_a_masked_unit_gives_no_warning(machine):
    machine.shell("systemctl mask sqfsd")
    try:
        result = machine.sqfsctl_json("status")
        assert (result["daemon"], result["warnings"]) == ("private", [])
    finally:
        machine.shell("systemctl unmask sqfsd")


def test_polkit_decides_who_else_may_run_jobs(machine):
    pack = ["pack", "--system", "/srv/tree", "/tmp/user.sqfs"]
    assert "polkit wants" in machine.sqfsctl_json(*pack, user="alice", status=1)["error"]["message"]
    assert not machine.path("/tmp/user.sqfs").exists()
    assert machine.sqfsctl_json(*pack, user="bob")["state"] == "done"


def test_nobody_sees_or_cancels_anothers_job(machine):
    def running(user):
        jobs = machine.sqfsctl_json("jobs", "--system", user=user)["jobs"]
        return {job["uid"]: job["id"] for job in jobs if job["state"] == "running"}

    def stalled(user):
        command = machine.command("sqfsctl", "pack", "--system", "-", f"/tmp/{user}.sqfs", user=user)
        return background(*command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    with stalled("root") as roots, stalled("bob") as bobs:
        ids = eventually(lambda: len(found := running("root")) == 2 and found)
        assert (running("alice"), running("bob")) == ({}, {1001: ids[1001]})

        for user in ("alice", "bob"):
            for verb in ("cancel", "wait"):
                assert (
                    b"no job" in machine.run("sqfsctl", verb, "--system", ids[0], user=user, status=1).stderr
                )
            job = ["io.sqfsd1", f"/io/sqfsd1/job/{ids[0]}", "io.sqfsd1.Job"]
            for call in (["call", *job, "Cancel"], ["get-property", *job, "Output"]):
                assert b"Unknown object" in machine.run("busctl", *call, user=user, status=1).stderr
        assert running("root") == ids

        machine.run("sqfsctl", "cancel", "--system", ids[1001], user="bob")
        machine.shell("systemctl stop sqfsd")
        assert (roots.wait(120), bobs.wait(120), machine.unit("sqfsd", "Result")) == (1, 1, "success")


def test_a_user_is_served_by_their_own_daemon(machine):
    machine.log_in("alice")
    assert (
        machine.sqfsctl_json("pack", "/srv/tree", "/home/alice/own.sqfs", user="alice")["daemon"] == "user"
    )
    assert machine.shell("systemctl --user is-active sqfsd", user="alice") == "active"
    assert machine.path("/home/alice/own.sqfs").stat().st_uid == 1000
    assert machine.unit("sqfsd", "ActiveState") == "inactive"
