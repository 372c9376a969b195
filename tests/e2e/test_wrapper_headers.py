# SPDX-License-Identifier: LGPL-2.1-or-later
"""The headers of TP-Link, Linksys, Netgear and D-Link routers."""

import functools
import lzma
import os
import random
import re
import struct
from pathlib import Path

import pytest

from support import checkers, firmware
from support import vendor_headers as vendor
from support.boot_images import device_tree
from support.checkers import Rejected, tplink, w54g
from support.firmware import KERNEL, MARKER, pad, with_markers
from support.programs import BUILD, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.repacking import in_scratch, warnings  # noqa: F401
from support.vendor_headers import K64, RECIPES, RECOVERY_LEAD
from support.wrapped import flip, save

OLD, SMALLER, LARGER = 70_000, 300, 290_000
SIGNATURE = random.Random(1).randbytes(128)
image = functools.cache(firmware.make_image)


def scan(path):
    (found,) = sqfsctl_json("scan", path)["images"]
    return found


def header_warnings(result):
    """The partitions here are small, and what that means for the overlay is tested with the markers."""
    return {kind: example for kind, example in warnings(result).items() if kind != "small-overlay"}


def replace(old, new):
    """The output, and the warnings."""
    result = sqfsctl_json("repack", save(old), "out", "--force", "--replace-image", save(new, "new"))
    return Path("out").read_bytes(), header_warnings(result)


def check(recipe, data):
    """By the checker of the recipe's own header, so that no outer one can answer for it."""
    if RECIPES[recipe][1][0] == "fwx0":
        data = data[: -struct.unpack(">I", data[-4:])[0]]
    family = dict(checkers.families())["tplink" if recipe == "safeloader sysupgrade" else recipe.split()[0]]
    data = data.removeprefix(RECOVERY_LEAD)
    assert family.matches(data)
    held = family.check(data)
    if family is tplink and tplink.matches(held):
        tplink.check(held)


def assert_damage_is_found(recipe, data):
    with pytest.raises(Rejected):
        check(recipe, data)
    assert "does not match" in sqfsctl_error("verify", save(data, "damaged"))
    assert "damaged" in sqfsctl_error("repack", "damaged", "refused", "--remove", "/payload")


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_result_is_what_the_vendor_would_have_built(recipe):
    wrap, kinds, limit = RECIPES[recipe]
    old = wrap(image(OLD))
    found = scan(save(old))
    assert (found["wrapper"], found["refusal"], found["limit_bytes"]) == (kinds, None, limit)

    for size in (OLD, SMALLER, LARGER):
        new, warned = replace(old, image(size))
        assert new == wrap(image(size)), size
        assert len(warned) == (limit is None and size == LARGER), warned
        check(recipe, new)
    assert scan("out")["limit_bytes"] == limit
    sqfsctl("verify", "out")


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "safeloader sysupgrade"])
def test_a_flipped_byte_is_found(recipe):
    data = RECIPES[recipe][0](image(OLD))
    damaged = flip(data, data.index(KERNEL) + 100)
    if recipe == "w54g":  # which has only its TRX's checksum
        assert "TRX" in sqfsctl_error("verify", save(damaged))
    else:
        assert_damage_is_found(recipe, damaged)


@pytest.mark.parametrize("recipe", ["chk of two parts", "seama", "safeloader"])
def test_a_file_that_is_cut_short_fails_verification(recipe):
    data = RECIPES[recipe][0](pad(image(OLD), 4096))
    assert "header says" in sqfsctl_error("verify", save(data[: data.index(image(OLD)) + len(image(OLD))]))


def test_a_wrong_inner_md5_is_found_under_a_right_outer_one():
    data = vendor.tplink_stock(image(OLD))
    assert_damage_is_found(
        "tplink v1 stock", vendor.tplink_header(flip(data, 0x20200 + 0x4C)[512:], tplink.words(data))
    )


@pytest.mark.parametrize("recipe", [name for name, (_, _, limit) in RECIPES.items() if limit])
def test_an_image_past_the_limit_is_refused(recipe):
    wrap, _, limit = RECIPES[recipe]
    new = save(image(9 * K64), "new")
    message = sqfsctl_error("repack", save(wrap(image(OLD))), "out", "--replace-image", new)
    assert f"limit of {limit} bytes" in message and scan("in")["limit_source"] in message
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("parser", "wrap"),
    [
        ("seama", lambda kernel, root: vendor.seama_seal(vendor.seama(kernel + root))),
        ("tplink,firmware", lambda kernel, root: vendor.safeloader_sysupgrade(root, kernel)),
    ],
)
def test_a_header_without_a_limit_has_that_of_the_device_tree(parser, wrap):
    def limit(compatible):
        tree = device_tree(
            f'partition@0 {{ label = "firmware"; compatible = "{compatible}"; reg = <0 0x40000>; }};'
        )
        return scan(save(wrap(lzma.compress(bytes(9000) + tree, lzma.FORMAT_ALONE), image(OLD))))[
            "limit_bytes"
        ]

    assert limit("another,header") is None
    assert limit(parser) == 4 * K64
    assert "device tree" in sqfsctl_error(
        "repack", "in", "out", "--replace-image", save(image(LARGER), "new")
    )


def test_a_header_for_the_kernel_alone_stays():
    words = (8 * K64, 512, len(KERNEL), 0xFFFFFFFF, 0xFFFFFFFF, 0, 0)
    kernel = vendor.tplink_header(KERNEL, words, version=3)
    old, new = (with_markers(kernel + image(size), [K64]) for size in (OLD, LARGER))
    assert replace(old, image(LARGER)) == (new, {})


def test_version_2_in_the_layout_of_version_1():
    def wrap(root):
        words = (8 * K64, 512, len(KERNEL), 0, len(root), 0, 0)
        return vendor.tplink_header(KERNEL + root, words, extra=[(0, b"\2")])

    assert replace(wrap(image(OLD)), image(LARGER)) == (wrap(image(LARGER)), {})


@pytest.mark.parametrize(
    ("wrap", "named"),
    [
        (lambda root: vendor.tplink_stock(root, extra=[(0x60, SIGNATURE[:16])]), "second MD5"),
        (lambda root: vendor.tplink_stock(root, 3, extra=[(0xD0, SIGNATURE)]), "RSA"),
        (lambda root: vendor.safeloader(root) + SIGNATURE, "RSA"),
        (lambda root: vendor.safeloader(root, vendor=b"fw-type:Cloud\n".ljust(0x11C) + SIGNATURE), "RSA"),
        (lambda root: vendor.safeloader(root, vendor=b"?NEW"), "RSA"),
    ],
)
def test_what_cannot_be_made_anew_is_kept_with_a_warning(wrap, named):
    new, warned = replace(wrap(image(OLD)), image(LARGER))
    assert new == wrap(image(LARGER))
    assert named in warned["stale-signature"]


def test_a_header_behind_unknown_bytes_counts_only_if_its_md5_matches():
    data = b"?" * 1024 + vendor.tplink(image(OLD))
    assert scan(save(data))["wrapper"] == ["unknown", "tplink-v1", "deadc0de"]
    assert scan(save(flip(data, 1024 + 0x4C)))["wrapper"] == ["unknown", "deadc0de"]


@pytest.mark.parametrize("recipe", ["tplink v1 sysupgrade", "safeloader", "seama"])
def test_without_md5_a_file_is_read_but_not_edited(recipe, tmp_path, monkeypatch):
    save(RECIPES[recipe][0](image(OLD)))
    (soname,) = re.findall(r'SONAME_LIBCRYPTO "(.*)"', (BUILD / "config.h").read_text())
    run("cc", "-shared", "-o", soname, "-x", "c", os.devnull)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    sqfsctl("ls", "in", "/payload")
    assert "libcrypto" in scan("in")["refusal"]
    assert "libcrypto" in sqfsctl_error("repack", "in", "out", "--remove", "/payload")


def test_the_chk_sum_has_its_known_values():
    assert vendor.chk_sum(b"abc") == (97 + 195 + 294) << 16 | 294
    old = vendor.chk(b"\xff" * 7000 + image(OLD))  # enough for the second sum to wrap
    assert replace(old, image(SMALLER))[0] == vendor.chk(b"\xff" * 7000 + image(SMALLER))


def real(name):
    if "SQFSD_FIRMWARE" not in os.environ:
        pytest.skip("SQFSD_FIRMWARE does not name a folder of real firmware")
    return Path(os.environ["SQFSD_FIRMWARE"], name)


@pytest.mark.parametrize(
    "edit",
    [
        ["--put", "small:/etc/small"],
        ["--put", "large:/etc/large"],
        ["--remove", "/lib/modules"],
        pytest.param(["-b", "128K"], marks=pytest.mark.unsanitized),
    ],
    ids=["small", "growth", "shrinking", "recompression"],
)
@pytest.mark.parametrize(
    ("name", "start", "kind", "limit"),
    [
        ("lede-17.01-tplink-v1-factory.bin", 0, "tplink-v1", 0x3C0000),
        ("librarybox-tplink-v1-factory.bin", 0, "tplink-v1", 0x3C0000),
        ("openwrt-tplink-v3-tftp.bin", K64, "tplink-v3", 0x3D0000),
    ],
)
def test_real_tplink_files(name, start, kind, limit, edit):
    old = real(name).read_bytes()
    assert checkers.walk(old[start:]) == ["tplink"]
    save(b"text", "small")
    save(random.Random(2).randbytes(150_000), "large")

    assert header_warnings(sqfsctl_json("repack", real(name), "out", *edit)) == {}
    new, found = Path("out").read_bytes(), scan("out")
    assert (found["wrapper"], found["limit_bytes"], len(new)) == ([kind, "deadc0de"], limit, len(old))
    assert checkers.walk(new[start:]) == ["tplink"]

    end = found["offset"] + found["image_bytes"]
    assert tplink.words(new[start:])[4] == struct.unpack_from("<Q", new, found["offset"] + 40)[0]
    assert new[end + -end % K64 :].startswith(MARKER)
    run("unsquashfs", "-o", found["offset"], "-l", "out")

    damaged = flip(new, start + 1000)
    with pytest.raises(Rejected):
        checkers.walk(damaged[start:])
    assert "MD5" in sqfsctl_error("verify", save(damaged))


def test_a_real_cybertan_header_is_kept():
    path = real("openwrt-10.03-wrt54g-trx.bin")
    assert scan(path)["wrapper"][:2] == ["w54g", "trx"]
    assert warnings(sqfsctl_json("repack", path, "out", "--remove", "/etc/banner")) == {}

    new = Path("out").read_bytes()
    assert new[:32] == path.read_bytes()[:32]
    firmware.check_trx(w54g.check(new))


@pytest.mark.parametrize("node", [b"\x19\x85\x20\x03", b"\x85\x19\x03\x20"], ids=["big", "little"])
def test_a_dump_of_a_booted_flash_is_not_damaged(node):
    old = RECOVERY_LEAD + vendor.tplink(image(OLD), factory=True).replace(MARKER, node) + KERNEL
    sqfsctl("verify", save(old))
    new, warned = replace(old, image(OLD + 1000))
    overlay = old.rindex(node)
    assert image(OLD + 1000) in new and new[overlay:] == old[overlay:]
    assert list(warned) == ["unknown-wrapper"]
