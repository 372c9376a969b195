# SPDX-License-Identifier: LGPL-2.1-or-later
"""Images in UBI volumes."""

import random
import struct
from pathlib import Path

import pytest

from support import checkers, firmware
from support.boot_images import device_tree, make_fit, partition
from support.checkers import Rejected, ubi
from support.firmware import KERNEL, fwx0, pad, uimage
from support.programs import ROOT, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.ubi_images import PEB, free_block, openwrt_ubi, patch_header, ubinize
from support.wrapped import LARGER, OLD, SMALLER, flip, image, replace, save, scan

VID, DATA = 2048, 4096
LEB = PEB - DATA
ERASED = b"\xff" * PEB


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks_of(data):
    return [data[at : at + PEB] for at in range(0, len(data), PEB)]


def root_of(data):
    return ubi.volumes(data)["rootfs"].content


def alone(*lines, geometry=("-p", PEB, "-m", 2048)):
    return lambda root: ubinize({"rootfs": [root, *lines]}, geometry)


# How to wrap any image, and what scan calls the result.
RECIPES = {
    "openwrt": (openwrt_ubi, ["ubi"]),
    "padded": (lambda root: openwrt_ubi(pad(root, 4096)), ["ubi"]),
    "static": (lambda root: openwrt_ubi(root, "vol_type=static"), ["ubi"]),
    "reserved": (alone("vol_size=2MiB"), ["ubi"]),
    "aligned": (alone("vol_alignment=6144", "vol_type=static"), ["ubi"]),
    "subpages": (alone(geometry=("-p", PEB, "-m", 2048, "-s", 512)), ["ubi"]),
    "large pages": (alone(geometry=("-p", 2 * PEB, "-m", 4096, "-e", 7)), ["ubi"]),
    "small pages": (alone(geometry=("-p", 16384, "-m", 512)), ["ubi"]),
    "nor": (alone(geometry=("-p", 65536, "-m", 1)), ["ubi"]),
    "volume after": (
        lambda root: ubinize({"rootfs": [root], "z": [KERNEL * 9, "vol_type=static"]}),
        ["ubi"],
    ),
    "trailer": (lambda root: fwx0(openwrt_ubi(root)), ["fwx0", "ubi"]),
    "in a uimage": (lambda root: uimage(openwrt_ubi(root)), ["uimage", "ubi"]),
    "after a kernel": (lambda root: pad(uimage(KERNEL, kind=2), PEB) + openwrt_ubi(root), ["uimage", "ubi"]),
    "trailer inside": (lambda root: openwrt_ubi(fwx0(uimage(root))), ["ubi", "fwx0", "uimage"]),
    "0xff inside": (
        lambda root: alone("vol_size=2MiB")(uimage(pad(root, 65536, b"\xff"))),
        ["ubi", "uimage"],
    ),
    "a whole flash": (lambda root: alone("vol_size=1MiB")(root).ljust(20 * PEB, b"\xff"), ["ubi"]),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_result_is_what_ubinize_makes(recipe):
    wrap, kinds = RECIPES[recipe]
    old = wrap(image(OLD))
    (found,) = scan(old)
    assert (found["wrapper"], found["refusal"]) == (kinds, None)

    for size in (SMALLER, LARGER):
        new, expected = replace(old, image(size))[0], wrap(image(size))
        assert new == expected
    sqfsctl("verify", "out")
    sqfsctl("repack", "in", "copy")
    assert Path("copy").read_bytes() == old


def test_every_verb_reads_across_blocks():
    data, payload = openwrt_ubi(image(OLD)), random.Random(OLD).randbytes(OLD)
    offset = data.index(b"hsqs")
    assert scan(data)[0]["offset"] == offset
    for flags in ([], ["--offset", offset]):
        assert sqfsctl("cat", "in", "/payload", *flags).stdout == payload
        info = sqfsctl_json("info", "in", *flags)
        assert (info["offset"], info["file_bytes"]) == (offset, len(data))
    sqfsctl("diff", "in", save(image(OLD), "plain"))
    sqfsctl("unpack", "in", "tree")
    assert Path("tree/payload").read_bytes() == payload
    assert replace(image(SMALLER), data)[0] == image(OLD)
    assert replace(data, image(LARGER), "--image-only")[0] == pad(image(LARGER), 4096)


def test_ubi_reader_finds_the_edit():
    program = ROOT / ".venv/bin/ubireader_extract_images"
    if not program.exists():
        pytest.skip("ubi-reader is not installed; ./dev test installs it")
    added = random.Random(1).randbytes(200_000)
    sqfsctl("repack", save(openwrt_ubi(image(OLD), n_markers=0)), "out", "--put", save(added, "a") + ":/a")
    run(program, "-o", "volumes", "out")
    (root,) = Path("volumes").rglob("*vol-rootfs.ubifs")
    assert run("unsquashfs", "-cat", root, "a").stdout == added


@pytest.mark.parametrize("flags", [[], ["-E"]], ids=["embedded", "external"])
def test_a_fit_in_a_volume(flags):
    fit = make_fit({"kernel": ("kernel", KERNEL), "root": ("filesystem", pad(image(OLD), 4096))}, *flags)
    old = openwrt_ubi(fwx0(fit))
    assert scan(old)[0]["wrapper"] == ["ubi", "fwx0", "fit"]
    new = root_of(replace(old, image(LARGER))[0]).rstrip(b"\xff")
    assert "fit" in checkers.walk(new)
    run("dumpimage", "-T", "flat_dt", "-p", 1, "-o", "root", save(firmware.check_fwx0(new), "fit"))
    assert Path("root").read_bytes() == pad(image(LARGER), 4096)


def used_flash():
    """Shuffled, with a superseded block, a copy that was cut off, free blocks and an erased one."""
    blocks = blocks_of(ubinize({"rootfs": [image(OLD)], "data": [KERNEL]}))
    blocks = [patch_header(block, VID, 40, struct.pack(">Q", 10 + i)) for i, block in enumerate(blocks)]
    spoilt = blocks[3][:DATA] + bytes(LEB)
    torn = patch_header(patch_header(spoilt, VID, 6, b"\1"), VID, 20, struct.pack(">I", LEB))
    blocks += [patch_header(spoilt, VID, 40, struct.pack(">Q", 2)), patch_header(torn, VID, 47, b"\x63")]
    blocks += [free_block(blocks[0], erase_count=100 + i) for i in range(7)]
    random.Random(3).shuffle(blocks)
    return b"".join([blocks[0], ERASED, *blocks[1:]])


@pytest.mark.parametrize("size", [SMALLER, LARGER])
def test_a_dump_keeps_its_size_and_its_places(size):
    old = used_flash()
    sqfsctl("verify", save(old))
    new, warnings = replace(old, image(size))
    assert len(new) == len(old) and not warnings
    assert root_of(new).rstrip(b"\xff") == image(size)
    for before, after in zip(blocks_of(old), blocks_of(new), strict=True):
        assert before == ERASED or before[:64] == after[:64]
        assert before == after or before[VID + 8 : VID + 12] != struct.pack(">I", 1)


def test_a_dump_has_room_for_what_no_other_volume_has_reserved():
    (found,) = scan(old := used_flash())
    room = (16 - 4 - 1 - 1) * LEB  # UBI's own, one for a bad block, and the other volume's
    assert (found["limit_bytes"], found["image_bytes"] + found["room"]) == (len(old), room)
    message, _ = replace(old, image(room), status=1)
    assert f"{len(image(room)) - room} bytes over" in message and "flash dump" in message
    assert replace(old, image(room), "--dry-run", status=1)[0] == message


def test_growth_without_a_limit_is_warned_of():
    old = openwrt_ubi(image(OLD))
    assert replace(old, image(OLD + 100))[1] == []
    assert replace(old, image(LARGER))[1] == ["unknown-limit"]


def test_data_after_the_blocks_limits_them():
    old = alone()(image(OLD)) + ERASED + KERNEL
    assert scan(old)[0]["room"] == 4 * LEB - len(image(OLD))
    assert replace(old, image(OLD + LEB))[0] == alone()(image(OLD + LEB)) + KERNEL
    assert "does not fit" in replace(old, image(LARGER), status=1)[0]


def test_an_unmapped_block_reads_as_erased():
    Path("tree").mkdir()
    save(b"\xff" * 3 * LEB, "tree/file")
    run("mksquashfs", "tree", "plain", "-noD", "-noF", "-no-duplicates", "-processors", 1)
    blocks = blocks_of(alone()(Path("plain").read_bytes()))
    assert not blocks.pop(3)[DATA:].strip(b"\xff")
    assert sqfsctl("cat", save(b"".join(blocks)), "/file").stdout == b"\xff" * 3 * LEB


@pytest.mark.parametrize(
    "wrap",
    [lambda a, b: ubinize({"a": [a], "b": [b]}), lambda a, b: openwrt_ubi(a, n_markers=0) + alone()(b)],
    ids=["two volumes", "two partitions"],
)
def test_of_two_images_one_must_be_chosen(wrap):
    old = wrap(image(SMALLER), image(OLD))
    _, second = scan(old)
    assert "--offset" in sqfsctl_error("ls", "in")
    assert replace(old, image(LARGER), "--offset", second["offset"])[0] == wrap(
        image(SMALLER), image(LARGER)
    )


@pytest.mark.parametrize(
    "at, words",
    [
        (12, "EC header"),
        (3 * PEB + 12, "EC header"),
        (2 * PEB + VID + 12, "VID header"),
        (DATA + 20, "volume table"),
        (PEB + DATA + 20, "volume table"),
        (2 * PEB + DATA + 20, "data CRC"),
    ],
)
def test_damage_beside_the_image_is_found_and_stops_an_edit(at, words):
    old = ubinize({"kernel": [KERNEL, "vol_type=static"], "rootfs": [image(SMALLER)]})
    result = replace(old, image(OLD))[0]
    assert checkers.walk(result) == ["ubi"]
    with pytest.raises(Rejected):
        ubi.check(flip(result, at))

    sqfsctl("cat", save(flip(result, at)), "/payload")
    assert words in sqfsctl_error("verify", "in")
    assert words in replace(flip(result, at), image(SMALLER), status=1)[0]


def test_a_static_volume_with_a_wrong_crc_is_not_read():
    data = flip(alone("vol_type=static")(image(OLD)), 3 * PEB + DATA + 9)
    assert "data CRC" in sqfsctl_error("cat", save(data), "/payload")


@pytest.mark.parametrize("lead", [b"", uimage(KERNEL, kind=2)], ids=["first", "after a kernel"])
def test_the_only_image_outside_ubi_needs_no_offset(lead):
    def wrap(plain):
        return pad(lead + plain, PEB) + openwrt_ubi(image(OLD))

    assert len(scan(wrap(image(SMALLER)))) == 2
    assert sqfsctl("cat", "in", "/payload").stdout == random.Random(SMALLER).randbytes(SMALLER)
    new, warned = replace(wrap(image(SMALLER)), image(5000))
    assert new == wrap(image(5000)) and "other-image" in warned


def test_a_partition_in_the_device_tree_does_not_limit_a_volume():
    tree = device_tree(partition("firmware", 0, 3 * PEB))
    old = openwrt_ubi(make_fit({"fdt": ("flat_dt", tree), "root": ("filesystem", image(OLD))}, "-E"))
    assert scan(old)[0]["limit_bytes"] is None
    assert image(LARGER) in root_of(replace(old, image(LARGER))[0])
