# SPDX-License-Identifier: LGPL-2.1-or-later
"""U-Boot's FIT and uImage, and the size limit that their device trees give."""

import functools
import gzip
import lzma
import random
import struct
import zlib
from pathlib import Path

import pytest

from support import checkers, firmware
from support.boot_images import device_tree, make_fit, partition, rsa_key, seeds
from support.checkers import Rejected, fit
from support.firmware import KERNEL, pad, uimage
from support.programs import BUILD, data_folder, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.wrapped import flip, save

OLD, SMALLER, LARGER = 70_000, 300, 290_001
LIMIT = 0x30000
image = functools.cache(firmware.make_image)

LAYOUTS = {
    "embedded": ([], 4),
    "data-offset": (["-E"], 4),
    "data-offset, aligned": (["-E", "-B", "1000"], 4096),
    "data-position": (["-E", "-B", "200", "-p", "1000"], 512),
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def repack(data, *flags):
    """The output, and the kinds of warning."""
    result = sqfsctl_json("repack", save(data), "out", "--force", *flags)
    return Path("out").read_bytes(), {warning["kind"] for warning in result["warnings"]}


def replace(data, new):
    return repack(data, "--replace-image", save(new, "new"))


def limit_of(data):
    return sqfsctl_json("scan", save(data))["images"][0]["limit_bytes"]


def three_parts(root):
    return {"kernel": ("kernel", KERNEL), "root": ("filesystem", root), "last": ("firmware", b"the end")}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_u_boots_tools_read_each_part_of_the_result(layout):
    flags, alignment = LAYOUTS[layout]
    old = make_fit(three_parts(image(OLD)), *flags)
    assert replace(old, image(OLD)) == (old, set())

    for size in (SMALLER, LARGER):
        new, _ = replace(old, image(size))
        root = fit.check(new)[1]
        assert root.rstrip(b"\0") == image(size).rstrip(b"\0")
        assert (new.index(b"the end") - old.index(b"the end")) % alignment == 0

        save(make_fit(three_parts(root), *flags), "expected")
        for index, content in enumerate([KERNEL, root, b"the end"]):
            run("dumpimage", "-T", "flat_dt", "-p", index, "-o", "part", "out")
            assert Path("part").read_bytes() == content
        hashes = [word for index in range(7) for word in (f"/images/root/hash-{index}", "value")]
        assert run("fdtget", "out", *hashes).stdout == run("fdtget", "expected", *hashes).stdout


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_last_part_is_padded_as_mkimage_pads_it(layout):
    def wrap(root):
        return make_fit({"kernel": ("kernel", KERNEL), "root": ("filesystem", root)}, *LAYOUTS[layout][0])

    new, _ = replace(wrap(pad(image(OLD), 4096)), image(LARGER))
    expected = wrap(pad(image(LARGER), 4096))
    assert (len(new), fit.check(new)) == (len(expected), fit.check(expected))


@pytest.mark.parametrize("layout", ["embedded", "data-position"])
def test_edits_pass_both_checks_and_fail_them_with_a_byte_flipped(layout):
    old = firmware.fwx0(make_fit(three_parts(pad(image(OLD), 4096)), *LAYOUTS[layout][0]))
    save(random.Random(1).randbytes(50_000), "extra")
    for edit in (["--put", "extra:/extra"], ["--remove", "payload"], ["-b", "16K"]):
        new = firmware.check_fwx0(repack(old, *edit)[0])
        run("unsquashfs", "-l", save(fit.check(new)[1], "root"))
        sqfsctl("verify", "out")

    stored_hash = fit.parse(new)["images"]["root"]["hash-4"]["value"]
    for position in (4, new.index(KERNEL), new.index(stored_hash), new.index(b"the end")):
        with pytest.raises(Rejected):
            fit.check(flip(new, position))
        assert "FIT" in sqfsctl_error("verify", save(flip(new, position)))
        assert "already wrong" in sqfsctl_error("repack", "in", "other", "--remove", "payload")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_fit_with_only_the_kernel_is_stepped_over(layout):
    kernel = pad(make_fit({"kernel": ("kernel", KERNEL)}, *LAYOUTS[layout][0]), 65536)
    assert replace(kernel + image(OLD), image(SMALLER)) == (kernel + image(SMALLER), set())


@pytest.mark.parametrize(
    ("signed", "stale"),
    [("root", True), ("kernel", False), (("kernel", "root"), True), (("kernel",), False)],
    ids=["the image", "another image", "a configuration with it", "a configuration without it"],
)
def test_a_signature_is_reported_if_it_covers_the_image(signed, stale):
    old = make_fit(three_parts(image(OLD)), "-k", rsa_key(), signed=signed)
    assert b"signer-name" in old
    assert replace(old, image(SMALLER))[1] == ({"stale-signature"} if stale else set())


def test_an_unknown_hash_is_refused():
    old = make_fit(three_parts(image(OLD))).replace(b"md5\0", b"sm3\0")
    assert "algorithm is unknown" in sqfsctl_error("repack", save(old), "out", "--remove", "payload")


@pytest.mark.parametrize("length", [2**32 - 12, 2**32 - 1, 2**31])
def test_a_property_length_that_wraps_around_is_damage(length):
    old = make_fit(three_parts(image(SMALLER)))
    at = old.index(KERNEL) - 8
    assert "malformed" in sqfsctl_error("verify", save(old[:at] + struct.pack(">I", length) + old[at + 4 :]))


def flash(size=LIMIT, extra=""):
    return device_tree(partition("u-boot", 0, 0x50000) + partition("firmware", 0x50000, size, extra))


def alone(data):
    return lzma.compress(data, lzma.FORMAT_ALONE, preset=0)


CODE = b"code" * 5000 + b"\xd0\x0d\xfe\xed"
KERNELS = {
    "plain, appended": lambda tree: uimage(CODE + b"x" + tree, kind=2),
    "lzma, embedded": lambda tree: uimage(alone(CODE + tree + CODE), kind=2),
    "gzip, a vendor's magic": lambda tree: uimage(gzip.compress(CODE + tree), kind=2, magic=0x4E474520),
    "lzma behind a loader": lambda tree: uimage(KERNEL[:5001] + alone(CODE + tree), kind=2),
    "beside an empty tree": lambda tree: uimage(alone(device_tree("") + CODE + tree), kind=2),
    "a FIT's kernel": lambda tree: make_fit({"kernel": ("kernel", alone(CODE + tree))}),
    "a FIT's tree": lambda tree: make_fit({"kernel": ("kernel", KERNEL), "fdt": ("flat_dt", tree)}, "-E"),
}


@pytest.mark.parametrize("kind", KERNELS)
def test_the_firmware_partition_is_the_limit(kind):
    kernel = KERNELS[kind](flash())
    assert limit_of(kernel + image(OLD)) == LIMIT
    new, warnings = replace(kernel + image(OLD), image(100_000))
    assert (limit_of(new), warnings) == (LIMIT, set())

    message = sqfsctl_error("repack", "in", "big", "--replace-image", save(image(LARGER), "new"))
    assert f" {len(kernel + image(LARGER)) - LIMIT} bytes over" in message
    assert str(LIMIT) in message and "device tree" in message
    assert "over the limit" in sqfsctl_error("verify", save(kernel + image(LARGER)))


def test_the_limit_holds_for_an_image_inside_the_fit():
    old = make_fit({"fdt": ("flat_dt", flash()), "root": ("filesystem", image(OLD))}, "-E")
    assert limit_of(old) == LIMIT


def test_what_precedes_the_header_in_the_partition_is_not_room():
    assert limit_of(uimage(flash(extra="openwrt,offset = <512>;"), kind=2) + image(OLD)) == LIMIT - 512


DOUBTS = {
    "sizes differ": lambda: flash() + flash(2 * LIMIT),
    "one has no such partition": lambda: flash() + device_tree(partition("ubi", 0, LIMIT)),
    "the rest of the chip": lambda: flash(0),
    "disabled": lambda: flash(extra='status = "disabled";'),
    "a vendor's header comes first": lambda: flash(extra='compatible = "tplink,firmware";'),
    "the root is elsewhere": lambda: device_tree(
        partition("firmware", 0, LIMIT) + partition("rootfs", LIMIT, LIMIT)
    ),
    "cut short": lambda: flash()[:-20],
    "too much to expand": lambda: gzip.compress(flash() + bytes(65 << 20), 1),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_no_limit_is_claimed_in_doubt(doubt):
    kernel = uimage(DOUBTS[doubt](), kind=2)
    assert limit_of(kernel + image(OLD)) is None


@pytest.mark.parametrize("extra", [32, 96])
def test_a_uimage_header_that_a_vendor_made_longer(extra):
    def wrap(root):
        plain = uimage(root)
        header = plain[:4] + bytes(4) + plain[8:64] + bytes(extra)
        return header[:4] + struct.pack(">I", zlib.crc32(header)) + header[8:] + root

    assert replace(wrap(image(OLD)), image(SMALLER)) == (wrap(image(SMALLER)), set())


def test_a_real_sysupgrade_file():
    old = (data_folder("SQFSD_FIRMWARE") / "openwrt-19.07-uimage-sysupgrade.bin").read_bytes()
    assert limit_of(old) == 0x3B0000 and "uimage" in checkers.walk(firmware.check_fwx0(old))

    save(random.Random(1).randbytes(900_000), "large")
    message = sqfsctl_error("repack", "in", "out", "--put", "large:/large")
    assert "3866624" in message and "device tree" in message and " bytes over" in message

    save(random.Random(1).randbytes(100_000), "extra")
    for edit in (["--put", "extra:/extra"], ["--remove", "/lib/modules"]):
        new, warnings = repack(old, *edit)
        assert not warnings and checkers.walk(firmware.check_fwx0(new))[0] == "uimage"

    # The trailer is made anew, so that it is the uImage that has to notice.
    for position in (13, 40, 5000):
        flipped = flip(firmware.check_fwx0(new), position)
        with pytest.raises(Rejected):
            checkers.walk(flipped)
        assert "uImage" in sqfsctl_error("verify", save(firmware.fwx0(flipped)))


def test_the_fuzz_target_survives_damaged_trees_and_descriptors():
    rng, names = random.Random(1), []
    for kind, seed in seeds(image(SMALLER)).items():
        assert sqfsctl_json("scan", save(seed))["images"][0]["wrapper"] == [kind.split("-")[0]]
        places = [place for place, byte in enumerate(seed) if byte]
        for number in range(40):
            data, at = bytearray(seed), rng.choice(places) & ~3
            value = rng.choice([0, 1, 3, rng.randrange(len(seed)), 2**31, 2**32 - rng.randrange(1, 16)])
            data[at : at + 4] = value.to_bytes(4, rng.choice(["big", "little"]))
            names.append(save(data, f"{kind}.{number}"))
    run(BUILD / "tests/fuzz/fuzz-wrapper", *names)


def test_a_part_that_is_declared_as_gzipped():
    def wrap(part):
        data = make_fit({"kernel": ("kernel", KERNEL), "root": ("filesystem", part)})
        return data.replace(b"none\0", b"gzip\0")

    new, _ = replace(wrap(gzip.compress(image(OLD))), image(LARGER))
    fit.check(new)
    run("dumpimage", "-T", "flat_dt", "-p", 1, "-o", "root", "out")
    assert gzip.decompress(Path("root").read_bytes()) == image(LARGER)

    save(wrap(b"stored block" + image(OLD)))
    assert "is compressed" in sqfsctl_error("repack", "in", "refused", "--remove", "payload")
