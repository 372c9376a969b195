# SPDX-License-Identifier: LGPL-2.1-or-later
"""Recipes under a real systemd: the build units, OnChange= and the installed examples."""

import glob
import os
import re
import stat
from pathlib import Path

import pytest

from support.buses import background, eventually
from support.container import booted
from support.programs import ROOT, run
from support.snapshots import snapshot, unsquashfs_snapshot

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
    units = [f"sqfsd-build@a.{kind}" for kind in ("service", "timer", "path")] + ["sqfsd-watch@a.service"]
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


def add_hook(machine, name, script, kind="oneshot"):
    """It logs the file that it finds in its image, and then runs the script."""
    machine.write(
        f"/srv/{name}.sh", f'echo $(sqfsctl cat "${{1:-/srv/{name}.sqfs}}" file) >>/tmp/{name}.log\n{script}'
    )
    for unit, argument in [(name, ""), (f"{name}@", "%f")]:
        machine.write(
            f"/etc/systemd/system/{unit}.service",
            f"[Service]\nType={kind}\nExecStart=sh /srv/{name}.sh {argument}",
        )
    machine.write(f"/tmp/{name}.log", "")


def seen(machine, name):
    return machine.path(f"/tmp/{name}.log").read_text().split()


def build(machine, name, *arguments):
    result = machine.sqfsctl_json("build", name, *arguments)
    assert result["warnings"] == []
    wait_until_idle(machine)
    return result["started"]


def test_a_failed_hook_runs_again_until_it_succeeds(machine):
    add_recipe(machine, "flaky", "OnChange=flaky count@flaky")
    add_hook(machine, "flaky", "test -e /tmp/mended")
    units = ["flaky.service", "count@flaky.service"]
    assert machine.sqfsctl_json("build", "flaky", "--dry-run")["would_start"] == units
    assert build(machine, "flaky") == units
    assert machine.sqfsctl_json("build", "flaky", "--dry-run")["would_start"] == ["flaky.service"]

    # As after a boot, systemd no longer knows of the failure.
    machine.shell("systemctl reset-failed; touch /tmp/mended")
    assert [build(machine, "flaky") for _ in range(2)] == [["flaky.service"], []]
    assert (seen(machine, "flaky"), starts(machine, "flaky")) == (["first", "first"], 1)


def test_a_change_during_the_hook_runs_it_again(machine):
    add_recipe(machine, "slow", "OnChange=slow")
    add_hook(machine, "slow", "until test -e /tmp/go; do sleep 0.02; done")
    machine.sqfsctl_json("build", "slow")
    eventually(lambda: seen(machine, "slow"))
    assert machine.sqfsctl_json("build", "slow")["started"] == []

    machine.write("/srv/slow/file", "second")
    assert machine.sqfsctl_json("build", "slow")["started"] == ["slow.service"]
    machine.write("/tmp/go", "")
    wait_until_idle(machine)
    assert (seen(machine, "slow"), build(machine, "slow")) == (["first", "second"], [])


def test_a_hook_that_is_not_oneshot_is_left_to_a_later_build(machine):
    add_recipe(machine, "plain", "OnChange=plain")
    add_hook(machine, "plain", "until test -e /tmp/end; do sleep 0.02; done; false", kind="simple")
    build(machine, "plain")
    eventually(lambda: seen(machine, "plain"))

    machine.write("/srv/plain/file", "second")
    assert machine.sqfsctl_json("build", "plain")["warnings"][0]["kind"] == "on-change-running"
    machine.write("/tmp/end", "")
    for _ in range(2):
        eventually(lambda: machine.unit("plain", "SubState") == "failed")
        assert build(machine, "plain") == ["plain.service"]


def test_a_hook_may_be_ordered_after_the_build(machine):
    add_recipe(machine, "ordered", "OnChange=count@ordered")
    machine.write(
        "/etc/systemd/system/count@ordered.service.d/a.conf", "[Unit]\nAfter=sqfsd-build@ordered.service"
    )
    machine.shell("systemctl start sqfsd-build@ordered")
    assert starts(machine, "ordered") == 1


def test_an_image_from_before_the_hook_is_no_change(machine):
    add_recipe(machine, "old")
    build(machine, "old")
    machine.shell("echo OnChange=count@old >>/etc/sqfsd/recipes/old.conf")
    assert build(machine, "old") == []


def test_each_version_gets_its_hook_across_a_crash(machine):
    """A pipe in the place of SHA256SUMS holds the first build between its image and its hook."""
    add_hook(machine, "crash", "")
    machine.write("/srv/crash/file", "first")
    machine.write(
        "/srv/a b-$c/r.conf", "[Image]\nSource=/srv/crash\nOutput=app_@v.raw\nKeep=2\nOnChange=crash@"
    )
    machine.shell("mkfifo '/srv/a b-$c/SHA256SUMS'")
    with background(*machine.command("sh", "-c", "echo $$ >/tmp/pid; exec sqfsctl build /srv/a*c/r.conf")):
        eventually(machine.path("/srv/a b-$c/app_1.raw").exists)
        machine.shell("kill -KILL $(cat /tmp/pid); rm /srv/a*c/SHA256SUMS")
    assert seen(machine, "crash") == []

    machine.write("/srv/crash/file", "second")
    assert len(build(machine, "/srv/a b-$c/r.conf")) == 2
    assert sorted(seen(machine, "crash")) == ["first", "second"]


def test_a_build_that_fails_before_its_job_can_be_found(machine):
    add_recipe(machine, "early", "Colour=red")
    machine.shell(f"""
        cp {EXAMPLES}/nightly/build-failed@.service /etc/systemd/system/
        mkdir /etc/systemd/system/sqfsd-build@early.service.d
        cp {EXAMPLES}/nightly/on-failure.conf /etc/systemd/system/sqfsd-build@early.service.d/
    """)
    machine.write("/usr/local/bin/mail", "#!/bin/sh\ncat >/tmp/mail")
    machine.shell("chmod +x /usr/local/bin/mail; systemctl start sqfsd-build@early", status=1)

    query = "journalctl -o cat SQFSD_RECIPE=/etc/sqfsd/recipes/early.conf"
    eventually(lambda: "early.conf:4: unknown key Colour=" in machine.shell(query))
    eventually(lambda: "unknown key Colour=" in machine.shell("cat /tmp/mail", status=None))


@pytest.mark.slow
def test_the_watch_unit_keeps_versions_current(machine):
    def versions():
        return sorted(int(path.stem[4:]) for path in machine.path("/srv/live.raw.v").glob("app_*.raw"))

    add_hook(machine, "live", "test ! -e /tmp/fail || { rm /tmp/fail; false; }")
    machine.write("/srv/live/a/b/c/file", "first")
    machine.write(
        "/etc/sqfsd/recipes/live.conf",
        "[Image]\nSource=/srv/live\nOutput=/srv/live.raw.v/app_@v.raw\nKeep=9\nOnChange=live@",
    )
    machine.shell(
        "ln -s a/b/c/file /srv/live/file; mkdir /srv/live.raw.v; systemctl enable --now sqfsd-watch@live"
    )
    eventually(lambda: seen(machine, "live") == ["first"])

    machine.write("/srv/live/a/b/c/file", "second")
    eventually(lambda: seen(machine, "live") == ["first", "second"])
    assert versions() == [1, 2]

    wait_until_idle(machine)
    machine.write("/tmp/fail", "")
    for i in range(999):
        machine.write(f"/srv/live/burst/{i % 30}/{i}", str(i))
    machine.write("/srv/live/a/b/c/file", "last")
    eventually(
        lambda: not machine.path("/tmp/fail").exists() and len(seen(machine, "live")) == len(versions()) + 1
    )
    eventually(lambda: seen(machine, "live").count("last") > 0)

    assert len(versions()) <= 5 and seen(machine, "live").count("second") == 1
    image = machine.path(f"/srv/live.raw.v/app_{versions()[-1]}.raw")
    assert unsquashfs_snapshot(image) == snapshot(machine.path("/srv/live"))
    machine.shell("systemctl stop sqfsd-watch@live")
    assert machine.unit("sqfsd-watch@live", "Result") == "success"


def test_a_user_can_watch(machine):
    machine.log_in("bob")
    machine.shell(
        """
        cd; mkdir -p .config/sqfsd/recipes; printf his >file; cd .config/sqfsd/recipes
        printf '[Image]\nSource=~\nOutput=/tmp/home.sqfs\nOnChange=count@home' >home.conf
        systemctl --user enable --now sqfsd-watch@home
        """,
        user="bob",
    )
    eventually(lambda: list(machine.path("/home/bob/.local/state/sqfsd").glob("on-change-v1/*/*")))
    assert content(machine, "/tmp/home.sqfs") == "his"
    assert b"on-change" not in run("unsquashfs", "-l", machine.path("/tmp/home.sqfs")).stdout
    machine.shell("systemctl --user stop sqfsd-watch@home", user="bob")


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


@pytest.mark.parametrize(
    "example",
    [
        "sysext/tools.conf",
        "nightly/nightly.conf",
        "nightly/on-failure.conf",
        "nightly/build-failed@.service",
    ],
)
def test_the_manual_shows_the_examples(example):
    lines = re.findall(r"^[^#\n].*\n", (ROOT / "systemd/examples" / example).read_text(), re.M)
    assert f"```\n{''.join(lines)}```" in (ROOT / "man/sqfsd.recipe.5.scd").read_text()
