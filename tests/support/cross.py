# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds sqfsd for another architecture against Debian 12's libraries, and runs it under qemu-user."""

import fcntl
import os
import re
import shutil
from dataclasses import dataclass

from support.programs import CORPUS, ROOT, run


@dataclass
class Architecture:
    debian: str
    triplet: str
    cpu: str  # meson's and qemu's name for it
    endian: str

    @property
    def sysroot(self):
        return CORPUS / f"sysroot-{self.debian}"

    @property
    def build(self):
        return ROOT / f"build-{self.debian}"

    @property
    def emulator(self):
        return [f"qemu-{self.cpu}", "-L", str(self.sysroot)]

    def sqfsctl(self, *arguments, **options):
        environment = os.environ | {"SQFSD_DAEMON": str(self.build / "emulated-sqfsd")}
        return run(*self.emulator, self.build / "tools/sqfsctl", *arguments, env=environment, **options)


ARCHITECTURES = {
    "arm64": Architecture("arm64", "aarch64-linux-gnu", "aarch64", "little"),
    "armhf": Architecture("armhf", "arm-linux-gnueabihf", "arm", "little"),
    "s390x": Architecture("s390x", "s390x-linux-gnu", "s390x", "big"),
}


def make_sysroot(target):
    # A package that is marked for some architectures is optional, and left out.
    libraries = re.findall(r"^ (\S+-dev)\b(?! \[)", (ROOT / "debian/control").read_text(), re.M)
    unfinished = target.sysroot.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    run(
        "mmdebstrap",
        "--variant=extract",
        "--skip=check/qemu",
        f"--architectures={target.debian}",
        f"--include=libc6-dev,libatomic1,{','.join(libraries)}",
        "bookworm",
        unfinished,
    )
    # An absolute link would lead the linker out of the sysroot.
    for link in unfinished.rglob("*.so*"):
        if link.is_symlink() and link.readlink().is_absolute():
            inside = unfinished / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(inside, link.parent))
    unfinished.rename(target.sysroot)


def cross_file(target):
    sysroot, libraries = target.sysroot, f"{target.sysroot}/usr/lib/{target.triplet}"
    return f"""
[binaries]
c = '{target.triplet}-gcc'
ar = '{target.triplet}-ar'
strip = '{target.triplet}-strip'
pkgconfig = 'pkg-config'
exe_wrapper = {target.emulator}

[properties]
sys_root = '{sysroot}'
pkg_config_libdir = '{libraries}/pkgconfig:{sysroot}/usr/share/pkgconfig'

[built-in options]
c_args = ['--sysroot={sysroot}']
c_link_args = ['--sysroot={sysroot}']

[host_machine]
system = 'linux'
cpu_family = '{target.cpu}'
cpu = '{target.cpu}'
endian = '{target.endian}'
"""


def configure(target):
    (target.build / "cross.ini").write_text(cross_file(target))
    daemon = target.build / "emulated-sqfsd"
    daemon.write_text(f'#!/bin/sh\nexec {" ".join(target.emulator)} {target.build}/daemon/sqfsd "$@"\n')
    daemon.chmod(0o755)
    run(
        *("meson", "setup", target.build, ROOT, "--cross-file", target.build / "cross.ini"),
        *("-Dwerror=true", "-Dauto_features=enabled", "-Disal=disabled", "-Dman=disabled", "-Ddebug=false"),
    )


def build_for(name):
    """Both the sysroot and the build are kept for the next run."""
    target = ARCHITECTURES[name]
    CORPUS.mkdir(parents=True, exist_ok=True)
    target.build.mkdir(exist_ok=True)
    with open(target.build / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.sysroot.exists():
            make_sysroot(target)
        if not (target.build / "build.ninja").exists():
            configure(target)
        built = run("ninja", "-k0", "-C", target.build, status=None)
        assert built.returncode == 0, built.stdout.decode()
    return target
