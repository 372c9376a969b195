# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sealed images under a real kernel's dm-verity and a real systemd, in qemu.

The images of veritysetup and systemd-repart take the same tests, as a check on the guest.
"""

import os
import random
import re
import shutil

import pytest

from support import seals
from support.programs import ROOT, SQFSD, run, sqfsctl
from support.repacking import write
from support.seal_guest import booted

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif("SQFSD_QEMU" not in os.environ, reason="boots a kernel; ./dev test --qemu runs it"),
]

CONTENT = {name: random.Random(name).randbytes(300_000) for name in ("before", "victim", "zafter")}
MAKERS = ["theirs", "ours"]


def seal_as_they_do(tree, folder, signers):
    run("mksquashfs", tree, folder / "beside/test.raw", "-all-root")
    root_hash = seals.seal_beside(folder / "beside/test.raw")
    (folder / "beside/test.roothash.p7s").write_bytes(seals.sign(root_hash, signers["disk"]))
    for name, signer in signers.items():
        seals.repart(folder / "beside/test.raw", folder / name / "test.raw", signer)


def seal_as_we_do(tree, folder, signers):
    sqfsctl("pack", "--private", tree, folder / "beside/test.raw", *signers["disk"].flags)
    for name, signer in signers.items():
        sqfsctl("pack", "--private", tree, folder / name / "test.raw", "--ddi", *signer.flags)


def make_images(files, tree, signers):
    """Each folder of MAKER has a test.raw: beside, disk, damaged-beside, damaged-disk, and stranger."""
    for maker, seal in zip(MAKERS, (seal_as_they_do, seal_as_we_do), strict=True):
        for name in ("beside", *signers):
            (files / maker / name).mkdir(parents=True)
        seal(tree, files / maker, signers)
        for name in ("beside", "disk"):
            image = shutil.copytree(files / maker / name, files / maker / f"damaged-{name}") / "test.raw"
            seals.flip(image, image.read_bytes().index(CONTENT["victim"][150_000:][:32]))


@pytest.fixture(scope="module")
def booted_guest(debian_root, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("guest")
    tree, files = scratch / "tree", scratch / "files"
    write(tree / "usr/lib/extension-release.d/extension-release.test", b"ID=_any\n")
    for name, content in CONTENT.items():
        write(tree / "usr/share/test" / name, content)
    shutil.copytree(tree / "usr/share/test", files / "content")
    signers = {name: seals.make_signer(files / name) for name in ("disk", "stranger")}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SQFSD_DAEMON", str(SQFSD))
        make_images(files, tree, signers)
    with booted(debian_root, files, scratch) as guest:
        yield guest


@pytest.fixture
def guest(booted_guest):
    booted_guest.shell("mkdir -p /run/verity.d /run/extensions; cp /files/disk.crt /run/verity.d; dmesg -C")
    yield booted_guest
    booted_guest.shell("systemd-sysext unmerge; rm -rf /run/verity.d /run/extensions /var/lib/extensions")


def assert_only_the_damage_is_unreadable(guest, folder, damaged):
    for name in CONTENT:
        fails = damaged and name == "victim"
        said = guest.shell(f"cmp {folder}/{name} /files/content/{name}", status=2 if fails else 0)
        assert ("Input/output error" in said) == fails
    assert bool(re.search(r"verity: .* data block \d+ is corrupted", guest.shell("dmesg"))) == damaged


@pytest.mark.parametrize("form", ["beside", "damaged-beside"])
@pytest.mark.parametrize("maker", MAKERS)
def test_the_kernel_mounts_the_image_and_fails_the_read_of_a_damaged_block(guest, maker, form):
    guest.shell(f"cd /files/{maker}/{form}; veritysetup open test.raw test test.verity $(cat test.roothash)")
    try:
        guest.shell("mount -t squashfs -o ro /dev/mapper/test /mnt")
        assert_only_the_damage_is_unreadable(guest, "/mnt/usr/share/test", "damaged" in form)
    finally:
        guest.shell("umount /mnt; veritysetup close test")


def merge(guest, folder):
    """Returns the log. The status says nothing: systemd 252 exits with 0 when it has refused an image."""
    script = f"cp {folder}/* /run/extensions; SYSTEMD_LOG_LEVEL=debug systemd-sysext merge"
    return guest.shell(script, status=None)


@pytest.mark.parametrize("form", ["beside", "disk", "damaged-disk"])
@pytest.mark.parametrize("maker", MAKERS)
def test_systemd_merges_a_signed_image(guest, maker, form):
    assert "PKCS#7 validation succeeded" in merge(guest, f"/files/{maker}/{form}")
    assert_only_the_damage_is_unreadable(guest, "/usr/share/test", "damaged" in form)


@pytest.mark.parametrize("maker", MAKERS)
def test_another_keys_image_is_merged_only_once_that_key_is_trusted(guest, maker):
    assert "PKCS#7 validation failed" in merge(guest, f"/files/{maker}/stranger")
    guest.shell("test ! -e /usr/share/test; cp /files/stranger.crt /run/verity.d")
    merge(guest, f"/files/{maker}/stranger")
    assert_only_the_damage_is_unreadable(guest, "/usr/share/test", False)


def follow_the_manual(guest):
    """A block that follows a path and a colon is that file. The others are commands."""
    manual = (ROOT / "man/sqfsd.recipe.5.scd").read_text()
    section = manual.split("\n## A system extension\n")[1].split("\n## ")[0]
    for word, block in re.findall(r"(\S+):\n\n```\n(.*?)```", section, re.S):
        text = block.replace("\\\\", "\\")
        guest.write(word, text) if word.startswith("/") else guest.shell(text)


def greeting(guest):
    guest.shell('while [ "$(systemctl list-jobs --no-legend refresh-sysext.service)" ]; do sleep 1; done')
    return guest.shell("hello || journalctl -u refresh-sysext -o cat")


def test_the_manuals_example_goes_from_a_key_to_a_merged_extension(guest):
    follow_the_manual(guest)
    assert greeting(guest) == "Hello"
    assert "verity" in guest.shell("dmsetup table")

    guest.shell("sed -i s/Hello/Again/ /srv/tools/usr/bin/hello; systemctl start sqfsd-build@tools")
    assert greeting(guest) == "Again"

    guest.shell("""
        echo 'echo Edited' >/tmp/hello; chmod +x /tmp/hello; cd /var/lib/extensions
        sqfsctl repack tools.raw tools.raw --force --put /tmp/hello:/usr/bin/hello \
            --sign-key /etc/sqfsd/tools.key --sign-cert /etc/verity.d/tools.crt
        systemd-sysext unmerge; systemctl start systemd-sysext.service
    """)
    assert greeting(guest) == "Edited"

    guest.shell("systemd-sysext unmerge; rm /etc/verity.d/tools.crt")
    assert "Failed to decrypt image" in guest.shell("systemd-sysext merge", status=None)
    guest.shell("test ! -e /usr/bin/hello")
