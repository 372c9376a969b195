# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images that are run or installed, and not flashed: SIF, RAUC bundles and AppImages."""

import functools
import random
import shutil
from pathlib import Path

import pytest

from support import firmware
from support.boot_images import make_sif, rsa_key
from support.checkers import Rejected, sif
from support.firmware import pad
from support.programs import APPTAINER, data_folder, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.wrapped import save

PARTITION, SIGNATURE, GENERIC, OCI_BLOB = 0x4004, 0x4005, 0x4007, 0x400B
image = functools.cache(firmware.make_image)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def apptainer():
    if not APPTAINER.exists():
        pytest.skip("needs apptainer: install micromamba")
    return lambda *words: run(APPTAINER, "sif", *words).stdout


def repack(*flags):
    """Of the file "in". The output, and the kinds of warning."""
    result = sqfsctl_json("repack", "in", "out", "--force", *flags)
    return Path("out").read_bytes(), [warning["kind"] for warning in result["warnings"]]


def edits(existing):
    save(b"small", "small")
    save(random.Random(1).randbytes(50_000), "large")
    return [["--put", "small:/new"], ["--put", "large:/new"], ["--remove", existing], ["-b", "16K"]]


def several_objects(root):
    after = [(GENERIC, 0, 1, b"{}\n"), (PARTITION, 0, 4096, b"overlay"), (GENERIC, 0, 1, b"")]
    return make_sif((GENERIC, 0, 1, b"first"), (PARTITION, 0, 4096, pad(root, 4096)), *after)


@pytest.mark.parametrize("size", [300, 70_000, 290_000])
def test_later_objects_of_a_sif_move(size):
    save(several_objects(image(70_000)))
    assert repack("--replace-image", save(image(size), "new")) == (several_objects(image(size)), [])


def test_a_later_object_keeps_its_alignment_after_an_image_without_padding():
    def wrap(root):
        return make_sif((PARTITION, 0, 4096, root), (PARTITION, 0, 4096, b"overlay"))

    save(wrap(image(70_000)))
    assert repack("--replace-image", save(image(300), "new")) == (wrap(image(300)), [])


def test_a_real_sif_takes_each_edit_and_no_flipped_size():
    shutil.copy(data_folder("SQFSD_FIRMWARE") / "one-object.sif", "in")
    first, _ = sif.check(Path("in").read_bytes())
    for edit in edits("hello.txt"):
        new, warnings = repack(*edit)
        assert sif.check(new)[0] == first and not warnings
        run("unsquashfs", "-l", save(sif.check(new)[1], "root"))

    for position in (121, 4096 + 585 + 18, 4096 + 585 + 26):
        flipped = bytearray(new)
        flipped[position] ^= 1
        with pytest.raises(Rejected):
            sif.check(bytes(flipped))
        assert "SIF" in sqfsctl_error("verify", save(flipped, "flipped"))


def test_apptainer_reads_an_edit_of_a_real_sif(apptainer):
    shutil.copy(data_folder("SQFSD_FIRMWARE") / "one-object.sif", "in")
    new, _ = repack(*edits("hello.txt")[1])
    assert f"36864-{len(new)} ".encode() in apptainer("list", "out")
    root = save(apptainer("dump", 2, "out"), "root")
    assert run("unsquashfs", "-cat", root, "new").stdout == Path("large").read_bytes()


def test_apptainer_reads_and_extends_an_edit_of_its_own_sif(apptainer):
    as_partition = ["--datatype", 4, "--partarch", 2, "--partfs"]
    apptainer("new", "in")
    apptainer("add", "--datatype", 1, "in", save(b"bootstrap: scratch\n", "part"))
    apptainer("add", *as_partition, 1, "--parttype", 2, "in", save(pad(image(70_000), 4096), "part"))
    apptainer("add", "--datatype", 6, "in", save(b"{}\n", "part"))
    apptainer("add", *as_partition, 4, "--parttype", 3, "in", save(b"data", "part"))
    before = sif.check(Path("in").read_bytes())

    for edit in edits("payload"):
        new, _ = repack(*edit)
        assert sif.objects(new)[3][0] % 4096 == sif.objects(Path("in").read_bytes())[3][0] % 4096
        apptainer("add", "--datatype", 7, "out", save(b"added", "part"))
        dumped = [apptainer("dump", number, "out") for number in range(1, 6)]
        assert dumped == [before[0], sif.check(new)[1], *before[2:], b"added"]
        run("unsquashfs", "-l", save(dumped[1], "root"))


@pytest.mark.parametrize(("link", "stale"), [(0xF0000001, True), (1, True), (2, False), (0xF0000002, False)])
def test_a_sif_signature_is_reported_if_it_covers_the_image(link, stale):
    save(make_sif((PARTITION, 0, 4096, image(300)), (GENERIC, 0, 1, b"x"), (SIGNATURE, link, 1, b"signed")))
    new, warnings = repack("--remove", "payload")
    assert (sif.check(new)[2], warnings) == (b"signed", ["stale-signature"] * stale)


def test_an_oci_layer_in_a_sif_is_refused():
    save(make_sif((OCI_BLOB, 0, 1, image(300))))
    assert "digest" in sqfsctl_error("repack", "in", "out", "--remove", "payload")


def make_bundle(kind):
    rsa_key()
    Path("content").mkdir()
    save(random.Random(1).randbytes(20_000), "content/root.img")
    manifest = f"[update]\ncompatible=test\n[bundle]\nformat={kind}\n[image.rootfs]\nfilename=root.img\n"
    save(manifest.encode(), "content/manifest.raucm")
    run("rauc", "bundle", "--cert", "key.crt", "--key", "key.key", "content", "bundle.raucb")
    return "bundle.raucb"


@pytest.mark.parametrize("kind", ["plain", "verity", "real"])
def test_a_rauc_bundle_is_read_but_not_edited(kind):
    bundle = data_folder("SQFSD_FIRMWARE") / "verity.raucb" if kind == "real" else make_bundle(kind)
    assert sqfsctl_json("scan", bundle)["images"][0]["wrapper"] == ["rauc"]
    assert b"[update]" in sqfsctl("cat", bundle, "manifest.raucm").stdout
    sqfsctl("verify", bundle)

    message = sqfsctl_error("repack", bundle, "out", "--remove", "manifest.raucm")
    assert "CMS signature" in message and "rauc bundle" in message and not Path("out").exists()
    sqfsctl("repack", bundle, "out", "--remove", "manifest.raucm", "--image-only")
    assert b"manifest" not in run("unsquashfs", "-l", "out").stdout


def test_an_encrypted_rauc_bundle_is_named():
    bundle = make_bundle("crypt")
    run("rauc", "encrypt", "--to", "key.crt", "--keyring", "key.crt", bundle, "sealed.raucb")
    for path in (bundle, "sealed.raucb"):
        assert "signed RAUC bundle whose image is encrypted" in sqfsctl_error("ls", path)


@pytest.mark.parametrize("section", [b".sha256_sig", b".digest_md5"])
@pytest.mark.parametrize("content", [b"", b"filled in"])
def test_an_appimage_signature_or_digest_is_reported(section, content):
    save(firmware.appimage_runtime(content).replace(b".sha256_sig", section) + pad(image(300), 4096))
    assert repack(*edits("payload")[1])[1] == ["stale-signature"] * bool(content)
