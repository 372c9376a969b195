# SPDX-License-Identifier: LGPL-2.1-or-later
"""Boots a real systemd, with its bus, journal and polkit, on a Debian root with the project installed.

    @pytest.fixture(scope="module")
    def machine(debian_root, tmp_path_factory):
        with booted(debian_root, tmp_path_factory.mktemp("machine")) as machine:
            yield machine

Tests that use it are marked `unsanitized`. The root itself is only the lower layer of an overlay.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.buses import eventually
from support.programs import BUILD, SQFSCTL, SQFSD, run
from support.snapshots import mounted

USERS = {"alice": 1000, "bob": 1001}
LOADED_ON_USE = ["libarchive.so.13", "libcrypto.so.3", "libisal.so.2", "libjansson.so.4"]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Machine:
    def __init__(self, init_pid):
        self.init_pid = init_pid

    def path(self, inside):
        """A path of the container as the host reaches it. Absolute symlinks on the way lead to the host."""
        return Path(f"/proc/{self.init_pid}/root") / str(inside).lstrip("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def command(self, *words, user="root"):
        """The host's command line for running `words` inside."""
        enter = ["nsenter", f"--target={self.init_pid}", "--all", "env", "-i", f"PATH={PATH}"]
        if user == "root":
            return [*enter, "HOME=/root", *words]
        session = [f"HOME=/home/{user}", f"XDG_RUNTIME_DIR=/run/user/{USERS[user]}"]
        return [*enter, *session, "setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", *words]

    def run(self, *words, user="root", **options):
        """As support.run()."""
        return run(*self.command(*words, user=user), **{"timeout": 120, **options})

    def shell(self, script, **options):
        """Returns standard output as text, without the white space around it."""
        return self.run("sh", "-ec", script, **options).stdout.decode().strip()

    def sqfsctl_json(self, *arguments, **options):
        return json.loads(self.run("sqfsctl", *arguments, "--json", **options).stdout)

    def unit(self, name, key):
        return self.shell(f"systemctl show --value --property={key} {name}")

    def log_in(self, user):
        """Starts the user's service manager, which starts the user's bus on demand."""
        self.run("systemctl", "start", f"user@{USERS[user]}.service")


def install(root):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", root)

    cache = run("/sbin/ldconfig", "-p").stdout.decode()
    extra = [path for name in LOADED_ON_USE for path in re.findall(rf"=> (\S+/{name})$", cache, re.M)[:1]]
    needed = re.findall(r"=> (/\S+)", run("ldd", SQFSD, SQFSCTL, *extra).stdout.decode())
    for library in {*needed, *extra}:
        copy = root / library.lstrip("/")
        if not os.path.lexists(copy):
            shutil.copy(library, copy)

    # What the package dbus-user-session would bring.
    units = root / "etc/systemd/user"
    (units / "sockets.target.wants").mkdir(parents=True, exist_ok=True)
    (units / "dbus.socket").write_text("[Socket]\nListenStream=%t/bus\n")
    (units / "dbus.service").write_text(
        "[Unit]\nRequires=dbus.socket\n[Service]\n"
        "ExecStart=dbus-daemon --session --address=systemd: --nofork --nopidfile --systemd-activation\n"
    )
    (units / "sockets.target.wants/dbus.socket").symlink_to("../dbus.socket")

    for name, uid in USERS.items():
        run("chroot", root, "/usr/sbin/useradd", "--create-home", f"--uid={uid}", name)

    # Debian's own timers and services would only take time.
    for folder in (root / "etc/systemd/system").glob("*.wants"):
        shutil.rmtree(folder)


@contextlib.contextmanager
def own_cgroups():
    """systemd takes over the cgroup that it starts in, so each container gets new ones below the test's."""
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    ours = {controllers: path for _, controllers, path in entries}
    if os.path.exists("/sys/fs/cgroup/cgroup.procs"):
        parents = [f"/sys/fs/cgroup{ours['']}"]
    else:
        parents = [f"/sys/fs/cgroup/systemd{ours['name=systemd']}"]
        if os.path.exists("/sys/fs/cgroup/unified/cgroup.procs"):
            parents.append(f"/sys/fs/cgroup/unified{ours['']}")
    if not all(os.access(parent, os.W_OK) for parent in parents):
        pytest.skip("booting a container needs a writable cgroup tree")

    first = Path(tempfile.mkdtemp(prefix="sqfsd-test-", dir=parents[0]))
    groups = [first, *(Path(parent) / first.name for parent in parents[1:])]
    try:
        for group in groups:
            group.mkdir(exist_ok=True)
            group.chmod(0o755)
        yield groups
    finally:
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)


def find_init(nspawn, log):
    assert nspawn.poll() is None, log.read_text()
    for pid in run("pgrep", "--parent", nspawn.pid, "--exact", "systemd", status=None).stdout.split():
        if os.path.exists(f"/proc/{int(pid)}/root/run/systemd/private"):
            return int(pid)
    return None


@contextlib.contextmanager
def running(root, groups, log):
    join = "".join(f"echo $$ >{group}/cgroup.procs; " for group in groups)
    nspawn = [
        "systemd-nspawn",
        "--quiet",
        f"--directory={root}",
        f"--machine={groups[0].name.replace('_', '0')}",
    ]
    nspawn += ["--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=pipe"]
    nspawn += ["--capability=CAP_MKNOD", "--boot", "systemd.unit=multi-user.target"]

    with open(log, "w") as output:
        process = subprocess.Popen(
            ["sh", "-ec", join + 'exec "$@"', "sh", *nspawn],
            env={"PATH": PATH},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    init_pid = None
    try:
        init_pid = eventually(lambda: find_init(process, log))
        machine = Machine(init_pid)
        machine.run("systemctl", "is-system-running", "--wait", status=None)
        yield machine
    finally:
        # The kernel ends all of a PID namespace with its first process.
        if process.poll() is None:
            os.kill(init_pid or process.pid, signal.SIGKILL)
        process.wait(60)


@contextlib.contextmanager
def booted(debian_root, scratch):
    if not shutil.which("systemd-nspawn"):
        pytest.skip("systemd-nspawn is not installed")

    with mounted("tmpfs", "tmpfs", "mode=755") as layers:
        (layers / "upper").mkdir()
        (layers / "upper").chmod(0o755)
        (layers / "work").mkdir()
        options = f"lowerdir={debian_root.directory},upperdir={layers}/upper,workdir={layers}/work"
        with mounted("overlay", "overlay", options) as root, own_cgroups() as groups:
            previous = os.umask(0o022)
            try:
                install(root)
            finally:
                os.umask(previous)
            with running(root, groups, scratch / "console") as machine:
                yield machine
