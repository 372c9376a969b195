# SPDX-License-Identifier: LGPL-2.1-or-later
"""What users install: `meson install` from a checkout, the library, and the Debian packages."""

import os
import re
import shutil

import pytest

from support.programs import BUILD, ROOT, needs_root, run

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def checkout(tmp_path):
    """The files that a clone would have, with changes that are not committed yet."""
    names = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    for name in os.fsdecode(names).split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "sqfsd" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "sqfsd" / name)
    return tmp_path / "sqfsd"


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/greeting").write_text("hello\n")
    return tmp_path / "tree"


def test_the_library_exports_its_headers_functions_and_no_more():
    headers = "".join(path.read_text() for path in (ROOT / "libsqfsd/include").glob("*.h"))
    declared = set(re.findall(r"\b(sqfsd_\w+)\(", re.sub(r"/\*.*?\*/", "", headers, flags=re.S)))
    library = BUILD / "libsqfsd/libsqfsd.so.1"
    exported = re.findall(r" T (\S+)", run("nm", "--dynamic", "--defined-only", library).stdout.decode())

    assert {symbol.partition("@@LIBSQFSD_")[0] for symbol in exported} == declared
    assert all("@@LIBSQFSD_" in symbol for symbol in exported)
    assert b"[libsqfsd.so.1]" in run("readelf", "--dynamic", library).stdout


def test_an_installation_outlives_its_checkout(tmp_path, monkeypatch, checkout, tree):
    prefix = tmp_path / "prefix"
    options = [f"--prefix={prefix}", "--libdir=lib", "-Dtests=disabled", "-Doptimization=0", "-Ddebug=false"]
    run("meson", "setup", "build", *options, cwd=checkout)
    run("meson", "install", "-C", "build", cwd=checkout)
    shutil.rmtree(checkout)
    monkeypatch.delenv("SQFSD_DAEMON")

    run(prefix / "bin/sqfsctl", "pack", tree, tmp_path / "by-command")
    assert run("unsquashfs", "-cat", tmp_path / "by-command", "greeting").stdout == b"hello\n"

    example = (ROOT / "man/libsqfsd.3.scd").read_text().split("```")[1]
    (tmp_path / "example.c").write_text(example.replace("\\\\", "\\"))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"))
    flags = run("pkg-config", "--cflags", "--libs", "sqfsd").stdout.split()
    run("cc", "-std=c99", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "example.c", *flags, cwd=tmp_path)

    assert run(tmp_path / "a.out", tree, tmp_path / "by-library", "greeting").stdout == b"hello\n"
    assert run("unsquashfs", "-cat", tmp_path / "by-library", "greeting").stdout == b"hello\n"


def test_it_builds_and_packs_without_any_optional_library(tmp_path, monkeypatch, checkout, tree):
    options = ["-Dauto_features=disabled", "-Dwerror=true", "-Doptimization=0", "-Ddebug=false"]
    run("meson", "setup", "build", *options, cwd=checkout)
    run("ninja", "-C", "build", cwd=checkout)
    monkeypatch.delenv("SQFSD_DAEMON")

    run(checkout / "build/tools/sqfsctl", "pack", "-c", "none", tree, tmp_path / "image")
    assert run("unsquashfs", "-cat", tmp_path / "image", "greeting").stdout == b"hello\n"
    refusal = run(checkout / "build/tools/sqfsctl", "pack", "-c", "xz", tree, tmp_path / "other", status=1)
    assert b"xz" in refusal.stderr


@needs_root
def test_the_packages_pass_lintian_and_work_in_a_clean_root(tmp_path, checkout):
    environment = os.environ | {"DEB_BUILD_OPTIONS": "nocheck noautodbgsym parallel=2"}
    run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=checkout, env=environment)
    packages = sorted(tmp_path.glob("*.deb"))
    assert {path.name.split("_")[0] for path in packages} == {
        "sqfsd",
        "sqfsd-compat",
        "libsqfsd1",
        "libsqfsd-dev",
    }

    run("lintian", "--allow-root", "--fail-on=error", *tmp_path.glob("*.changes"))

    script = (
        "sqfsctl pack /etc /by-sqfsctl && tar -c /etc | /usr/lib/sqfsd/compat/sqfstar /by-sqfstar"
        " && sqfsctl pack --cache -c xz /etc /cached && ls /var/cache/sqfsd/blocks-v1/ledger"
    )
    run(
        "mmdebstrap",
        "--variant=apt",
        "--format=null",
        f"--customize-hook=cp {tmp_path}/*.deb $1/tmp/",
        "--customize-hook=chroot $1 sh -c 'apt-get install -y --no-install-recommends /tmp/*.deb'",
        f"--customize-hook=chroot $1 env -i PATH=/usr/bin sh -c '{script}'",
        f"--customize-hook=cp $1/by-sqfsctl $1/by-sqfstar {tmp_path}",
        "bookworm",
        timeout=1800,
    )
    assert run("unsquashfs", "-cat", tmp_path / "by-sqfsctl", "debian_version").stdout.startswith(b"12")
    assert run("unsquashfs", "-cat", tmp_path / "by-sqfstar", "etc/debian_version").stdout.startswith(b"12")
