# SPDX-License-Identifier: LGPL-2.1-or-later
"""OpenWrt's overlay markers, and the room that they need below a limit."""

import functools
import random
from pathlib import Path

import pytest

from support import boot_images, checkers, firmware
from support.checkers import Rejected, markers
from support.firmware import KERNEL, MARKER, pad, uimage, with_markers
from support.programs import data_folder, sqfsctl, sqfsctl_error, sqfsctl_json
from support.repacking import in_scratch, warnings  # noqa: F401
from support.vendor_headers import K64, tplink_header
from support.wrapped import save

ALL_SIZES = [4096, 8192, 16384, K64, 2 * K64, 4 * K64]
image = functools.cache(firmware.make_image)


def scan(path, *flags):
    (found,) = sqfsctl_json("scan", path, *flags)["images"]
    return found


def replace(old, new, *flags):
    result = sqfsctl_json("repack", save(old), "out", "-f", "--replace-image", save(new, "new"), *flags)
    return Path("out").read_bytes(), warnings(result)


def image_of_size(size):
    """The file is stored as it is, so only the tables can make the first try miss."""
    for payload in range(size - 600, size):
        payload += size - len(image(payload))
        if len(image(payload)) == size:
            return image(payload)
    raise AssertionError(size)


def limited(root, limit, sizes=ALL_SIZES):
    body = with_markers(bytes(512) + KERNEL + root, sizes)[512:]
    return tplink_header(body, (limit, 512, len(KERNEL), 512 + len(KERNEL), len(root), 0, 0))


def test_the_limit_leaves_room_for_the_markers_erase_block():
    limit, start = 7 * K64, 512 + len(KERNEL)
    old, room = limited(image(300), limit), limit - K64 - start
    before = scan(save(old))
    assert (before["limit_bytes"], before["image_bytes"] + before["room"]) == (limit, room)
    assert scan("in", "--erase-block", "4K")["room"] == before["room"] + K64 - 4096

    # The markers for 128K and 256K would lie past the limit, or on the one for 64K.
    new, warned = replace(old, image_of_size(room))
    markers.check(new, limit=limit)
    assert len(new) == limit - K64 + 4 and list(warned) == ["small-overlay"]
    after = scan("out")
    assert (after["limit_bytes"], after["limit_source"], after["room"]) == (limit, before["limit_source"], 0)

    message = sqfsctl_error("repack", "in", "more", "--replace-image", save(image_of_size(room + 1), "new"))
    assert " 1 bytes over" in message and f"limit of {limit} bytes" in message and "TP-Link" in message


def test_verify_fails_on_a_file_that_passes_its_limit_and_repack_can_mend_it():
    tree = boot_images.device_tree(boot_images.partition("firmware", K64, 2 * K64))
    too_large = with_markers(uimage(tree, kind=2) + image(70_000), [K64])
    assert f" 4 bytes over the limit of {2 * K64} bytes" in sqfsctl_error("verify", save(too_large))

    markers.check(replace(too_large, image(300))[0], limit=2 * K64)
    sqfsctl("verify", "out")


@pytest.mark.parametrize("erase_block", [4096, 32768, 2 * K64, 16 * K64])
def test_the_erase_block_overrides_the_guess(erase_block):
    def wrap(root, size):
        return with_markers(uimage(KERNEL, kind=2) + root, [size])

    old, flags = wrap(image(300), K64), ["--erase-block", erase_block]
    assert "no overlay marker" in sqfsctl_error("verify", save(old), *flags)
    assert replace(old, image(290_000), *flags)[0] == wrap(image(290_000), erase_block)
    sqfsctl("verify", "out", *flags)


def test_a_file_that_keeps_its_size_is_padded_after_the_marker():
    old = b"unknown!" + with_markers(uimage(KERNEL + image(290_000)), [K64])
    new, warned = replace(old, image(300))
    assert len(new) == len(old) and list(warned) == ["unknown-wrapper"]
    markers.check(new[8:])


def test_a_marker_that_starts_no_erase_block_is_damage():
    data = pad(uimage(KERNEL, kind=2) + image(300), K64, b"\xff") + b"\xff" * 32 + MARKER
    with pytest.raises(Rejected):
        markers.check(data)
    assert "overlay marker" in sqfsctl_error("verify", save(data))


@pytest.mark.parametrize("name", ["openwrt-10.03-wrt54g-trx.bin", "openwrt-10.03-wrt54g-trx-format3.bin"])
@pytest.mark.parametrize(
    "edit", [["--remove", "/lib/modules"], ["--put", "extra:/extra"]], ids=["less", "more"]
)
def test_a_real_chain_moves_with_the_image(name, edit):
    old = data_folder("SQFSD_FIRMWARE") / name
    save(random.Random(1).randbytes(130_000), "extra")
    sqfsctl("repack", old, "out", *edit)
    new = Path("out").read_bytes()
    assert checkers.walk(new)[:2] == ["w54g", "trx"] and len(new) != old.stat().st_size

    flashed = new[32:]
    end = markers.image_end(flashed, flashed.index(b"hsqs"))
    assert flashed == pad(firmware.with_chain(flashed[:end], [K64, 4096, K64, K64]), 4096)


def test_a_partition_that_ends_before_the_image_is_no_limit():
    kernel = uimage(boot_images.device_tree(boot_images.partition("firmware", K64, K64)), kind=2)
    old = with_markers(pad(kernel, K64) + image(300), [K64])
    assert scan(save(old))["limit_bytes"] is None
    sqfsctl("verify", "in")
    markers.check(replace(old, image(70_000))[0])


def test_a_lone_marker_for_4k_is_not_taken_for_one_for_8k_or_16k():
    def wrap(root):
        return with_markers(uimage(KERNEL, kind=2) + root, [4096])

    old, expected = wrap(image(10_000)), wrap(image(13_000))
    assert (old.rindex(MARKER), expected.rindex(MARKER)) == (32768, 36864)
    assert replace(old, image(13_000))[0] == expected


def test_a_stray_marker_beside_the_right_one_is_no_damage():
    # The image's own padding passes a 4K boundary of the flash, so the first marker is at the second.
    old = with_markers(uimage(KERNEL, kind=2) + pad(image(12_300), 4096), [4096, K64, 2 * K64])
    assert old.index(MARKER) == 36864 and old.index(image(12_300)) + len(image(12_300)) < 32768
    sqfsctl("verify", save(old))
    new, _ = replace(old, image(130_000))
    assert new.rindex(MARKER) == 4 * K64
    markers.check(new)
