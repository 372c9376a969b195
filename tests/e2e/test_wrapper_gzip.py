# SPDX-License-Identifier: LGPL-2.1-or-later
"""Files that are gzipped as a whole."""

import gzip
import random
import struct
import zlib
from pathlib import Path

import pytest

from support import checkers, firmware
from support.checkers import Rejected, gzipped
from support.firmware import KERNEL, fwx0, pad, sysupgrade, trx, uimage
from support.programs import run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.ubi_images import openwrt_ubi, ubinize
from support.wrapped import LARGER, OLD, SMALLER, flip, image, replace, save, scan

MIB = 1 << 20


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gz(data, flags=0, fields=b"", level=6):
    header = b"\x1f\x8b\x08" + struct.pack("<BIBB", flags, 1700000000, 2 * (level == 9), 3) + fields
    header += struct.pack("<H", zlib.crc32(header) & 0xFFFF) if flags & 2 else b""
    return header + zlib.compress(data, level)[2:-4] + struct.pack("<II", zlib.crc32(data), len(data))


# How to wrap any image, and what scan calls the result.
RECIPES = {
    "bare": (lambda root: gz(pad(root, 4096)), ["gzip"]),
    "every field": (lambda root: gz(root, 0x1E, b"\4\0XY\0\0name\0comment\0", 9), ["gzip"]),
    "padding": (lambda root: pad(gz(root), 65536, b"\xff"), ["gzip"]),
    "trailer": (lambda root: fwx0(gz(root)), ["fwx0", "gzip"]),
    "trailer inside": (lambda root: gz(fwx0(trx(KERNEL, root))), ["gzip", "fwx0", "trx"]),
    "in a uimage": (lambda root: uimage(gz(root)), ["uimage", "gzip"]),
    "twice": (lambda root: gz(gz(root)), ["gzip"]),
    "around ubi": (lambda root: gz(openwrt_ubi(root)), ["gzip", "ubi"]),
    "in ubi": (lambda root: openwrt_ubi(gz(root), "vol_type=static"), ["ubi", "gzip"]),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_result_is_what_zlib_makes(recipe):
    wrap, kinds = RECIPES[recipe]
    old = wrap(image(OLD))
    (found,) = scan(old)
    assert (found["wrapper"], found["refusal"]) == (kinds, None)

    for size in (SMALLER, LARGER):
        new, expected = replace(old, image(size), "--offset", found["offset"])[0], wrap(image(size))
        assert new == expected
        sqfsctl("verify", "out")
    sqfsctl("repack", "in", "copy")
    assert Path("copy").read_bytes() == old


@pytest.mark.parametrize("label", ["dos", "gpt"])
def test_a_disk_image(label):
    save(bytes(3 * MIB), "disk")
    run("sfdisk", "-q", "disk", input=f"label: {label}\nstart=2048, size=2048\n".encode())
    empty = Path("disk").read_bytes()

    def disk(root):
        return empty[:MIB] + root + empty[MIB + len(root) :]

    old = fwx0(run("gzip", "-9c", save(disk(image(OLD)), "disk")).stdout)
    (found,) = scan(old)
    assert (found["offset"], found["limit_bytes"]) == (MIB, MIB)
    assert sqfsctl("cat", "in", "/payload", "--offset", MIB).stdout == random.Random(OLD).randbytes(OLD)
    assert sqfsctl_json("info", "in")["file_bytes"] == len(old)

    new = firmware.check_fwx0(replace(old, image(LARGER))[0])
    assert run("gzip", "-dc", input=new).stdout == disk(image(LARGER)) and new[:15] == old[:15]
    assert "does not fit" in replace(old, image(MIB), status=1)[0]


def test_a_sysupgrade_tar():
    old = fwx0(gz(sysupgrade(image(OLD))))
    assert scan(old)[0]["wrapper"] == ["fwx0", "gzip", "sysupgrade-tar"]
    new = firmware.check_fwx0(replace(old, image(LARGER))[0])
    members = run("tar", "-xzO", "sysupgrade-test/root", "sysupgrade-test/zz", input=new).stdout
    assert members == pad(image(LARGER), 1024) + b"last"


def test_a_trailer_after_the_stream_is_checked_and_its_signature_warned_of():
    old = fwx0(fwx0(gz(image(OLD))), b"signature", kind=0)
    assert replace(old, image(SMALLER))[1] == ["stale-signature"]
    assert "FWx0" in sqfsctl_error("verify", save(flip(old, -20)))
    assert "FWx0" in replace(flip(old, -20), image(SMALLER), status=1)[0]


def test_members_become_one_without_their_index():
    root = image(OLD)
    old = b"".join(gz(root[at : at + 60000], 4, b"\6\0BC\2\0\0\0") for at in range(0, len(root), 60000))
    assert replace(old, image(LARGER))[0] == gz(image(LARGER))


def test_a_dry_run_writes_nothing_and_tells_the_size():
    command = ["repack", save(gz(image(OLD))), "out", "--put", save(KERNEL, "kernel") + ":/k"]
    result = sqfsctl_json(*command, "--dry-run")
    assert not Path("out").exists()
    sqfsctl(*command)
    assert result["output_bytes"] == Path("out").stat().st_size


@pytest.mark.parametrize("size", [SMALLER, OLD])
@pytest.mark.parametrize("at", [200, -6, -2], ids=["data", "crc", "length"])
def test_damage_is_found(size, at):
    result = replace(gz(image(OLD)), image(size))[0]
    assert checkers.walk(result) == ["gzipped"]
    with pytest.raises(Rejected):
        gzipped.check(flip(result, at))
    assert "gzip stream is" in sqfsctl_error("ls", save(flip(result, at)))
    assert "cut short" in sqfsctl_error("ls", save(result[:at]))


def test_an_image_that_shows_through_a_stored_block_is_not_edited_there():
    old = uimage(gz(image(SMALLER), level=0))
    assert image(SMALLER) in old
    assert replace(old, image(OLD))[0] == uimage(gz(image(OLD)))


def test_a_gzipped_kernel_before_the_image_is_kept():
    assert replace(gz(KERNEL) + image(OLD), image(LARGER))[0] == gz(KERNEL) + image(LARGER)


def test_a_kernel_volume_is_expanded_only_if_no_other_has_an_image():
    kernel = uimage(gz(bytes(9000) + image(SMALLER)), kind=2)
    (found,) = scan(ubinize({"kernel": [kernel], "rootfs": [image(OLD)]}))
    assert found["wrapper"] == ["ubi"]
    (found,) = scan(ubinize({"kernel": [kernel]}))
    assert found["wrapper"][:3] == ["ubi", "uimage", "gzip"]


def test_files_in_an_image_are_not_looked_into():
    Path("tree").mkdir()
    save(gz(image(SMALLER)), "tree/a.gz")
    save(openwrt_ubi(image(SMALLER)), "tree/b.ubi")
    run("mksquashfs", "tree", "plain", "-noD", "-noF", "-processors", 1)
    assert [found["offset"] for found in scan(b"header" + Path("plain").read_bytes())] == [6]


@pytest.mark.unsanitized
def test_a_file_that_expands_past_the_limit_is_refused():
    bomb = gzip.compress(bytes(16 * MIB)) * 1024
    assert "limit of 512 MiB" in sqfsctl_error("ls", save(bomb))
