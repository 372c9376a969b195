# SPDX-License-Identifier: LGPL-2.1-or-later
"""Recipes under a real systemd: the build units, OnChange= and the installed examples."""

import glob
import os
import re
import stat
from pathlib import Path

import pytest

from support.buses import eventually
from support.container import booted
from support.programs import ROOT, run

pytestmark = pytest.mark.unsanitized

EXAMPLES = "/usr/local/share/doc/sqfsd/examples"
COUNTER = "[Service]\nType=oneshot\nExecStart=sh -c 'echo >>/tmp/%i.count'\n"


@pytest.fixture(scope="module")
def machine(debian_root, tmp_path_factory):
    with booted(debian_root, tmp_path_factory.mktemp("machine")) as machine:
        machine.write("/etc/systemd/system/count@.service", COUNTER)
        machine.write("/etc/systemd/user/count@.service", COUNTER)
        machine.shell("mkdir -p /etc/sqfsd/recipes; systemctl daemon-reload")
        yield machine


def add_recipe(machine, name, more=""):
    machine.write(f"/srv/{name}/file", "first")
    machine.write(
        f"/etc/sqfsd/recipes/{name}.conf", f"[Image]\nSource=/srv/{name}\nOutput=/srv/{name}.sqfs\n{more}"
    )


def content(machine, image, path="file"):
    return run("unsquashfs", "-cat", machine.path(image), path, status=None).stdout.decode()


def wait_until_idle(machine, user="root"):
    manager = "--system" if user == "root" else "--user"
    eventually(lambda: not machine.shell(f"systemctl {manager} list-jobs --no-legend", user=user))


def starts(machine, name, user="root"):
    wait_until_idle(machine, user)
    return len(machine.path(f"/tmp/{name}.count").read_text())


def test_the_units_verify(machine):
    units = [f"sqfsd-build@a.{kind}" for kind in ("service", "timer", "path")]
    done = machine.run("systemd-analyze", "verify", "--man=no", *units)
    assert done.stdout + done.stderr == b""


def test_only_a_change_starts_the_unit(machine):
    add_recipe(machine, "site", "OnChange=count@site")
    result = machine.sqfsctl_json("build", "site")
    assert (result["daemon"], result["started"]) == ("system", ["count@site.service"])
    assert starts(machine, "site") == 1

    machine.shell("systemctl start sqfsd-build@site")
    assert starts(machine, "site") == 1

    machine.write("/srv/site/file", "second")
    machine.shell("systemctl start sqfsd-build@site")
    assert (starts(machine, "site"), content(machine, "/srv/site.sqfs")) == (2, "second")


def test_a_missing_unit_stops_the_build_before_the_output_changes(machine):
    add_recipe(machine, "typo", "OnChange=nonesuch.service")
    assert (
        "nonesuch.service (not-found)" in machine.sqfsctl_json("build", "typo", status=1)["error"]["message"]
    )
    machine.run("systemctl", "start", "sqfsd-build@typo", status=1)
    assert not machine.path("/srv/typo.sqfs").exists()


def test_a_users_recipe_runs_under_their_own_manager(machine):
    machine.log_in("alice")
    machine.shell(
        """
        cd; mkdir -p notes .config/sqfsd/recipes; printf hers >notes/file; cd .config/sqfsd/recipes
        printf '[Image]\nSource=~/notes\nOutput=~/notes.sqfs\nOnChange=count@notes' >notes.conf
        systemctl --user start sqfsd-build@notes
        """,
        user="alice",
    )
    assert content(machine, "/home/alice/notes.sqfs") == "hers"
    assert starts(machine, "notes", "alice") == 1
    assert machine.path("/tmp/notes.count").stat().st_uid == 1000


def test_a_path_unit_builds_on_each_change(machine):
    add_recipe(machine, "watched")
    machine.write("/etc/systemd/system/sqfsd-build@watched.path.d/a.conf", "[Path]\nPathChanged=/srv/stamp")
    machine.shell("systemctl daemon-reload; systemctl enable --now sqfsd-build@watched.path")

    # More builds than systemd's default start limit allows.
    for i in range(7):
        eventually(lambda: machine.unit("sqfsd-build@watched.path", "SubState") == "waiting")
        wait_until_idle(machine)
        machine.write("/srv/watched/file", f"version {i}")
        machine.write("/srv/stamp", "")
        eventually(lambda i=i: content(machine, "/srv/watched.sqfs") == f"version {i}")


def test_the_nightly_example_catches_up_on_a_missed_night(machine):
    for name in ("index.html", "cache/page", "deep/down/a.tmp"):
        machine.write(f"/srv/www/{name}", name)
    machine.shell(f"""
        cp {EXAMPLES}/nightly/nightly.conf /etc/sqfsd/recipes/
        mkdir -p /var/lib/systemd/timers
        touch -d '3 days ago' /var/lib/systemd/timers/stamp-sqfsd-build@nightly.timer
        systemctl enable --now sqfsd-build@nightly.timer
    """)

    eventually(lambda: content(machine, "/var/backups/www.sqfs", "index.html") == "index.html")
    listing = run("unsquashfs", "-l", "-d", "", machine.path("/var/backups/www.sqfs")).stdout.decode()
    assert listing.split() == ["/cache", "/deep", "/deep/down", "/index.html"]
    assert "03:00:00" in machine.unit("sqfsd-build@nightly.timer", "TimersCalendar")


def lend_loop_devices(machine):
    """A container's /dev does not follow the host's, so it also gets nodes for devices to come."""
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("this host has no loop devices")
    first = glob.glob("/dev/loop[0-9]*")
    step = int(Path("/sys/module/loop/parameters/max_part").read_text()) + 1

    os.mknod(machine.path("/dev/loop-control"), stat.S_IFCHR | 0o600, os.stat("/dev/loop-control").st_rdev)
    for i in range(len(first) + 64):
        os.mknod(machine.path(f"/dev/loop{i}"), stat.S_IFBLK | 0o600, os.makedev(7, i * step))


def test_the_sysext_example_is_merged_and_refreshed(machine):
    """Without its seal, as a container has no device-mapper. test_seal_kernel.py runs all of it."""
    lend_loop_devices(machine)
    machine.write("/srv/tools/usr/lib/extension-release.d/extension-release.tools", "ID=_any\n")
    machine.shell(f"""
        grep -Ev '^(DDI|Sign)' {EXAMPLES}/sysext/tools.conf >/etc/sqfsd/recipes/tools.conf
        cp {EXAMPLES}/sysext/refresh-sysext.service /etc/systemd/system/
        mkdir -p /var/lib/extensions
    """)

    try:
        for version in ("first", "second"):
            machine.write("/srv/tools/usr/share/tool", version)
            assert machine.sqfsctl_json("build", "tools")["started"] == ["refresh-sysext.service"]
            wait_until_idle(machine)
            log = machine.shell("journalctl -u refresh-sysext -o cat")
            assert machine.shell("cat /usr/share/tool", status=None) == version, log

        machine.shell("touch /srv/tools/usr/share/tool")
        assert machine.sqfsctl_json("build", "tools")["started"] == []
    finally:
        machine.run("systemd-sysext", "unmerge")


@pytest.mark.parametrize("example", ["sysext/tools.conf", "nightly/nightly.conf"])
def test_the_manual_shows_the_examples(example):
    lines = re.findall(r"^[^#\n].*\n", (ROOT / "systemd/examples" / example).read_text(), re.M)
    assert f"```\n{''.join(lines)}```" in (ROOT / "man/sqfsd.recipe.5.scd").read_text()
