# SPDX-License-Identifier: LGPL-2.1-or-later
"""scan, and what repack does with all that surrounds an image."""

import functools
import itertools
import random
import re
import struct

import pytest

from support import checkers, firmware
from support.checkers import Rejected
from support.checkers.tar import members
from support.firmware import KERNEL, MARKER, fwx0, pad, sysupgrade, trx, uimage, with_markers
from support.programs import BUILD, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.wrapped import save, scan

K64 = 65536
OLD, SMALLER, LARGER = 70_000, 300, 290_000
image = functools.cache(firmware.make_image)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name):
    with open(name, "rb") as file:
        return file.read()


def replace(data, new, *flags, status=0):
    """The output (or the error's message), and the kinds of warning but for that of growth."""
    command = ["repack", save(data), "out", "--force", "--replace-image", save(new, "new"), *flags]
    result = sqfsctl_json(*command, status=status)
    outcome = result["error"]["message"] if status else load("out")
    return outcome, [warning["kind"] for warning in result["warnings"] if warning["kind"] != "unknown-limit"]


def openwrt_trx(root, units=(K64,)):
    body = trx(b"loader", KERNEL, root, align=1024)
    end = body.index(root) + len(root)
    return firmware.seal_trx(pad(firmware.with_chain(body[:end], units), 4096))


def trx_before_its_marker(root):
    """The length leaves the marker out, so that the CRC holds once the overlay is there."""
    return pad(firmware.seal_trx(openwrt_trx(root)[:-4096]) + MARKER, 4096)


def kernel_then(root):
    return uimage(KERNEL, kind=2) + root


# How to wrap any image, and what scan calls the result.
RECIPES = {
    "bare": (lambda root: pad(root, 4096), []),
    "no padding": (lambda root: root, []),
    "1K of zeros": (lambda root: pad(root, 1024), []),
    "64K of zeros": (lambda root: pad(root, K64), []),
    "0xff": (lambda root: pad(root, K64, b"\xff"), []),
    "zeros, then 0xff": (lambda root: pad(pad(root, 4096), K64, b"\xff"), []),
    "a whole partition": (lambda root: root.ljust(16 * K64, b"\xff"), []),
    "uimage": (lambda root: uimage(pad(root, 4096)), ["uimage"]),
    "uimage with a kernel": (lambda root: uimage(KERNEL + root, kind=2), ["uimage"]),
    "uimage with a vendor's magic": (lambda root: uimage(root, magic=0x4E474520), ["uimage"]),
    "uimage in a partition": (lambda root: uimage(root).ljust(8 * K64, b"\xff"), ["uimage"]),
    "multi-file uimage": (lambda root: firmware.multi_uimage(KERNEL, root, b"device tree"), ["uimage"]),
    "trx": (lambda root: trx(KERNEL, root), ["trx"]),
    "trx with a marker": (openwrt_trx, ["trx", "deadc0de"]),
    "trx with a chain": (lambda root: openwrt_trx(root, [K64, 4096, K64, K64]), ["trx", "deadc0de"]),
    "trx before its marker": (trx_before_its_marker, ["trx", "deadc0de"]),
    "a chain from 4K": (
        lambda root: firmware.with_chain(kernel_then(root), [4096, 4096, K64, K64]),
        ["uimage", "deadc0de"],
    ),
    "a kernel after the markers": (
        lambda root: with_markers(root, [K64]).ljust(12 * K64, b"\xff")
        + pad(kernel_then(b""), K64, b"\xff"),
        ["deadc0de", "uimage"],
    ),
    "trx with the marker as a partition": (lambda root: trx(root, MARKER, align=K64), ["trx"]),
    "sysupgrade for NOR": (
        lambda root: fwx0(with_markers(kernel_then(root), [K64])),
        ["fwx0", "uimage", "deadc0de"],
    ),
    "markers after a uimage": (
        lambda root: with_markers(uimage(KERNEL + root), [K64]),
        ["uimage", "deadc0de"],
    ),
    "appimage": (lambda root: firmware.appimage_runtime() + pad(root, 4096), ["appimage"]),
}


def test_scan_and_info_use_the_same_names():
    path = save(trx(KERNEL, image(OLD)))
    scanned, info = sqfsctl_json("scan", path), sqfsctl_json("info", path)
    found = scanned | scanned["images"][0]
    names = "file_bytes offset image_bytes version_major version_minor big_endian magic compressor"
    for name in names.split():
        assert found[name] == info[name]


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_result_is_what_the_vendor_would_have_built(recipe):
    wrap, kinds = RECIPES[recipe]
    old = wrap(image(OLD))
    (found,) = scan(old)
    assert (found["offset"], found["image_bytes"]) == (old.index(image(OLD)), len(image(OLD)))
    assert (found["wrapper"], found["refusal"]) == (kinds, None)

    for size in (OLD, SMALLER, LARGER):
        assert replace(old, image(size)) == (wrap(image(size)), []), size


@pytest.mark.parametrize(
    ("wrap", "check"),
    [
        (lambda root: uimage(pad(root, 4096)), firmware.check_uimage),
        (lambda root: trx(KERNEL, root), lambda data: firmware.check_trx(data)[1]),
        (lambda root: fwx0(pad(root, 4096)), firmware.check_fwx0),
    ],
    ids=["uimage", "trx", "fwx0"],
)
def test_independent_checks_accept_an_edit_and_reject_a_flipped_byte(wrap, check):
    content = random.Random(1).randbytes(50_000)
    sqfsctl("repack", save(wrap(image(OLD))), "in", "--force", "--put", save(content, "extra") + ":/extra")
    edited = load("in")
    assert run("unsquashfs", "-cat", save(check(edited), "root"), "extra").stdout == content

    for position in (8, edited.index(b"hsqs") + 5000, len(edited) - 17):
        flipped = bytearray(edited)
        flipped[position] ^= 1
        with pytest.raises(Rejected):
            check(bytes(flipped))

    # Nor does repack give a damaged file a good checksum.
    assert "already wrong" in replace(flipped, image(OLD), status=1)[0]


@pytest.mark.parametrize(
    ("wrap", "at", "words"),
    [
        (lambda root: trx(KERNEL, root), 100, "TRX checksum"),
        (lambda root: trx(KERNEL, root), 7, "length in the TRX header"),
        (lambda root: trx(KERNEL) + root, 100, "TRX checksum"),
        (fwx0, -20, "checksum in the FWx0"),
        (fwx0, -4, "size in the FWx0"),
        (sysupgrade, 0, "tar header"),
        (
            lambda root: firmware.tar({"sysupgrade-a/root": root, "sysupgrade-a/z": b"z"}),
            b"a/z",
            "tar header",
        ),
    ],
)
def test_verify_and_the_checkers_find_the_same_damage(wrap, at, words):
    data = bytearray(wrap(pad(image(OLD), 1024)))
    assert checkers.walk(bytes(data))
    sqfsctl("verify", save(data))

    data[data.index(at) if isinstance(at, bytes) else at] ^= 1
    with pytest.raises(Rejected):
        checkers.walk(bytes(data))
    assert words in sqfsctl_error("verify", save(data))
    assert words in replace(data, image(SMALLER), status=1)[0]


def up_to_the_trailer(data):
    return data[: data.rindex(b"FWx0") + 16]


PAYLOADS = {
    "tar": lambda data: members(data)["sysupgrade-test/root"],
    "trx": lambda data: firmware.check_trx(data)[1],
    "fwx0": lambda data: firmware.check_fwx0(up_to_the_trailer(data)),
    "uimage": firmware.check_uimage,
}


def test_wrappers_nest_in_any_order():
    layers = {
        "tar": sysupgrade,
        "trx": lambda data: trx(KERNEL, data),
        "fwx0": fwx0,
        "uimage": uimage,
    }
    for order in itertools.permutations(layers, 3):
        data = pad(image(OLD), 1024)
        for name in reversed(order):
            data = layers[name](data)
        kinds = [kind.removeprefix("sysupgrade-") for kind in scan(data)[0]["wrapper"]]
        new = replace(data, image(LARGER))[0]
        assert sorted(kinds) == sorted(order) and image(LARGER) in new
        for name in order:
            new = PAYLOADS[name](new)
        assert new.startswith(image(LARGER))


def test_u_boots_own_tools_agree():
    save(image(OLD), "root")
    run("mkimage", "-A", "mips", "-T", "multi", "-C", "none", "-d", f"{save(KERNEL, 'k')}:root:k", "multi")
    replace(load("multi"), image(LARGER))
    for index, expected in enumerate([KERNEL, image(LARGER), KERNEL]):
        run("dumpimage", "-T", "multi", "-p", index, "-o", "part", "out")
        assert load("part") == expected


@pytest.mark.parametrize("size", [SMALLER, LARGER])
@pytest.mark.parametrize("version", [1, 2])
def test_trx_partitions_after_the_image_move_only_when_they_must(size, version):
    after = [KERNEL, b"third", b"fourth" + bytes(30)][: 1 + version]
    old = trx(image(OLD), *after, version=version, align=4096)
    new, warnings = replace(old, image(size))

    root, *rest = firmware.check_trx(new)
    assert root.rstrip(b"\0") == image(size).rstrip(b"\0") and not warnings
    assert rest == firmware.check_trx(old)[1:]
    assert new.index(KERNEL) % 4096 == 0
    assert (new.index(KERNEL) == old.index(KERNEL)) == (size == SMALLER)


@pytest.mark.parametrize("size", [SMALLER, LARGER])
def test_a_sysupgrade_tar_keeps_its_other_members(size):
    old = fwx0(sysupgrade(image(OLD)))
    assert scan(old)[0]["wrapper"] == ["fwx0", "sysupgrade-tar"]
    new, warnings = replace(old, image(size))

    assert firmware.check_fwx0(new).rstrip(b"\0") == sysupgrade(image(size)).rstrip(b"\0") and not warnings
    assert run("tar", "-xOf", "out", "sysupgrade-test/root").stdout == pad(image(size), 1024)


@pytest.mark.parametrize("stripped", [0, 0x200, 0x1000])
@pytest.mark.parametrize("sizes", [[4096, 8192, 16384, K64, 2 * K64, 4 * K64], [4 * K64]])
def test_every_erase_block_size_keeps_its_marker(sizes, stripped):
    """A header that is `stripped` before flashing does not count towards the alignment."""
    header = b"H" * stripped
    new, _ = replace(header + with_markers(kernel_then(image(OLD)), sizes), image(LARGER))

    body = kernel_then(image(LARGER))
    assert new.startswith(header + body)
    assert new[len(header + body) :].replace(MARKER, b"").strip(b"\xff") == b""
    for size in sizes:
        assert new[stripped + len(pad(body, size)) :][:4] == MARKER


def test_signatures_are_kept_and_reported_as_stale():
    def signed(root):
        return fwx0(fwx0(pad(root, 4096)), b"signature", kind=0)

    assert replace(signed(image(OLD)), image(LARGER)) == (signed(image(LARGER)), ["stale-signature"])
    assert "--strict" in replace(signed(image(OLD)), image(LARGER), "--strict", status=1)[0]

    summed = firmware.tar({"sysupgrade-a/root": pad(image(OLD), 1024), "sysupgrade-a/root.md5sum": b"0"})
    assert replace(summed, image(SMALLER))[1] == ["stale-signature"]

    runtime = firmware.appimage_runtime(b"-----BEGIN PGP")
    assert replace(runtime + image(OLD), image(SMALLER)) == (runtime + image(SMALLER), ["stale-signature"])


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_a_kernel_after_an_image_at_an_odd_offset_stays_put(fill):
    def wrap(root):
        return b"odd" * 111 + root.ljust(2 * K64, fill) + KERNEL

    (found,) = scan(wrap(image(OLD)))
    assert (found["offset"], found["room"], found["wrapper"]) == (
        333,
        2 * K64 - len(image(OLD)),
        ["unknown"],
    )
    for size in (SMALLER, 100_000):
        assert replace(wrap(image(OLD)), image(size)) == (wrap(image(size)), ["unknown-wrapper"])

    message, _ = replace(wrap(image(OLD)), image(LARGER), status=1)
    assert f" {len(image(LARGER)) - 2 * K64} bytes over" in message
    assert load("out") == wrap(image(100_000))


def test_the_room_is_exact():
    assert scan(trx(KERNEL, image(OLD)))[0]["room"] is None
    new = image(OLD + 100)
    assert replace(image(OLD).ljust(len(new), b"\xff") + KERNEL, new)[0] == new + KERNEL
    assert " 1 bytes over" in replace(image(OLD).ljust(len(new) - 1, b"\xff") + KERNEL, new, status=1)[0]


def test_zeros_that_begin_a_kernel_are_not_room():
    assert scan(pad(image(OLD), K64) + bytes(0x400) + KERNEL)[0]["room"] == 2 * K64 - len(image(OLD))


@pytest.mark.parametrize(
    ("wrap", "is_firmware"),
    [
        (lambda root: root.ljust(3 * K64, b"\xff"), True),
        (lambda root: trx(KERNEL, root), True),
        (sysupgrade, True),
        (lambda root: pad(root, 4096), False),
        (lambda root: firmware.appimage_runtime() + root, False),
    ],
    ids=["padded", "trx", "sysupgrade", "bare", "appimage"],
)
def test_firmware_that_grows_without_a_limit_gets_a_warning(wrap, is_firmware):
    (found,) = scan(wrap(image(SMALLER)))
    assert (found["limit_bytes"], found["limit_source"], found["room"]) == (None, None, None)
    for size in (SMALLER, LARGER):
        result = sqfsctl_json("repack", "in", "out", "-f", "--replace-image", save(image(size), "new"))
        kinds = [warning["kind"] for warning in result["warnings"]]
        assert kinds == ["unknown-limit"] * (is_firmware and size == LARGER)
    sqfsctl("repack", "in", "out", "-f", "--replace-image", "new", "--strict")
    assert not sqfsctl_json("repack", "in", "out", "-f", "--replace-image", "new", "--max-size=9M")[
        "warnings"
    ]


def test_an_unknown_wrapper_is_never_overwritten_in_place():
    old = b"vendor header" + pad(image(OLD), 4096)
    assert "in place" in sqfsctl_error("repack", save(old), "in", "--force", "--remove", "payload")
    assert load("in") == old

    new, warnings = replace(old, image(SMALLER))
    assert (len(new), warnings) == (len(old), ["unknown-wrapper"])


@pytest.mark.parametrize("inner", [uimage, lambda root: trx(KERNEL, root)], ids=["uimage", "trx"])
def test_a_known_header_behind_an_unknown_one_is_updated(inner):
    header = b"HDR0 is only a word here" * 3
    assert replace(header + inner(image(OLD)), image(LARGER)) == (
        header + inner(image(LARGER)),
        ["unknown-wrapper"],
    )


@pytest.mark.parametrize("label", ["dos", "gpt"])
def test_a_partition_table_sets_the_limit(label):
    save(bytes(16 * K64), "disk")
    run("sfdisk", "disk", input=f"label: {label}\nstart=128, size=256\nstart=384, size=512\n".encode())
    empty = load("disk")

    def wrap(root):
        return empty[:K64] + root + empty[K64 + len(root) :]

    (found,) = scan(wrap(image(OLD)))
    assert "partition-table" in found["wrapper"] and found["room"] == 2 * K64 - len(image(OLD))
    assert replace(wrap(image(OLD)), image(100_000))[0] == wrap(image(100_000))
    assert " bytes over" in replace(wrap(image(OLD)), image(LARGER), status=1)[0]


@pytest.mark.parametrize("before, after", [(b"", b"error correction data"), (b"header!", b"")])
def test_a_hash_tree_with_more_in_its_file_is_refused_with_the_reason(tmp_path, before, after):
    old, word = before + firmware.verity(tmp_path, image(OLD)) + after, "dm-verity"
    (found,) = scan(old)
    assert word in found["wrapper"] and word in found["refusal"] and found["room"] == 0

    message, _ = replace(old, image(SMALLER), status=1)
    assert word in message and "--image-only" in message and not (tmp_path / "out").exists()
    assert replace(old, image(SMALLER), "--image-only")[0] == pad(image(SMALLER), 4096)


@pytest.mark.parametrize("header", [b"", b"header!"])
def test_of_two_images_one_must_be_chosen(header):
    second = firmware.make_image(SMALLER, "gzip")
    both = header + pad(image(OLD), K64) + second
    offsets = [len(header), len(header) + 2 * K64]
    found = scan(both)
    assert [(each["offset"], each["compressor"]) for each in found] == list(
        zip(offsets, ["xz", "gzip"], strict=True)
    )

    message = sqfsctl_error("verify", "in")
    assert re.search(f"offsets {offsets[0]} .* {offsets[1]} .*--offset", message)
    sqfsctl("verify", "in", "--offset", offsets[1])

    assert (
        replace(both, image(SMALLER), "--offset", offsets[0])[0]
        == header + image(SMALLER).ljust(2 * K64, b"\0") + second
    )
    assert replace(both, image(LARGER), "--offset", offsets[1])[0] == both[: offsets[1]] + image(LARGER)


def test_stray_magics_and_copied_superblocks_are_passed_over():
    decoys = b"hsqs" + KERNEL + b"sqsh\0\0" * 100 + image(LARGER)[:96] + bytes(5000)
    data = decoys + image(OLD) + KERNEL * 20
    result = sqfsctl_json("scan", save(data))
    assert [found["offset"] for found in result["images"]] == [len(decoys)]
    assert [warning["kind"] for warning in result["warnings"]] == ["damaged-image"]
    sqfsctl("verify", "in")


@pytest.mark.parametrize("offset", [2**18 - 96, 2**18 - 2, 2**18, 2**19 + 1])
def test_a_superblock_is_found_wherever_the_reads_end(offset):
    assert [found["offset"] for found in scan(b"s" * offset + image(SMALLER))] == [offset]


def test_an_image_inside_another_does_not_count(tmp_path):
    (tmp_path / "tree").mkdir()
    save(image(OLD), "tree/inner")
    run("mksquashfs", "tree", "outer", "-noD", "-noF")
    outer = load("outer")
    assert image(OLD) in outer
    assert [found["offset"] for found in scan(b"x" + outer)] == [1]
    assert "cut short" in sqfsctl_error("verify", save(outer[: outer.index(image(OLD)) + len(image(OLD))]))


def test_a_file_without_an_image_is_named_for_what_it_is():
    assert "looks like a tar archive" in sqfsctl_error("scan", save(firmware.tar({"kernel": KERNEL})))
    assert "empty" in sqfsctl_error("scan", save(b""))
    assert re.search("offset 20008: .*cut short", sqfsctl_error("scan", save(KERNEL + image(OLD)[:-10])))
    assert "more than 256 images" in sqfsctl_error("scan", save(image(SMALLER) * 257))
    assert "regular file" in sqfsctl_error("scan", "-", input=image(SMALLER))


def test_scan_speaks_to_people():
    text = sqfsctl(
        "scan", save(trx(KERNEL, image(OLD)).ljust(8 * K64, b"\xff") + kernel_then(b""))
    ).stdout.decode()
    room = 8 * K64 - 20036 - len(image(OLD))
    for line in (
        "Offset: +20036 ",
        "Format: +SquashFS 4.0, little",
        "Codec: +xz",
        "Wrapper: +trx, uimage$",
        "Limit: +524288 .*, from the data that follows the image$",
        f"Room: +{room} ",
    ):
        assert re.search(f"^{line}", text, re.MULTILINE), text


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 3])):
        position = rng.choice(
            [rng.randrange(64), len(data) - 4 - rng.randrange(16), rng.randrange(len(data) - 4)]
        )
        value = rng.choice([0, 1, len(data), rng.randrange(len(data)), 2**32 - 1, 0xDEADC0DE])
        data[position : position + 4] = value.to_bytes(4, rng.choice(["little", "big"]))
    return bytes(data)


def random_wrapper(rng, core):
    """Layers in any order, damaged before their checksums are made as well as after."""
    layers = [
        uimage,
        fwx0,
        sysupgrade,
        lambda data: uimage(mutated(firmware.multi_uimage(b"a", data, b"bc")[64:], rng), kind=4),
        lambda data: firmware.seal_trx(mutated(trx(b"a", data, b"b"), rng)),
        lambda data: trx(b"a", data, b"b", bytes(32), version=2),
        lambda data: with_markers(data, rng.sample([4096, 8192, K64], 2)),
        lambda data: pad(data, rng.choice([4, 1024, 5000]), rng.choice([b"\0", b"\xff"])) + rng.randbytes(2),
        lambda data: firmware.appimage_runtime(b"signed") + data,
        lambda data: mutated(data, rng),
    ]
    data = core
    for _ in range(rng.randrange(1, 5)):
        data = rng.choice(layers)(data)
    return data + struct.pack("<II", max(data.find(core[:8]), 0), len(core))


def test_the_fuzz_target_survives_random_wrappers():
    rng = random.Random(7)
    names = [save(random_wrapper(rng, image(SMALLER)), f"case-{index}") for index in range(400)]
    run(BUILD / "tests/fuzz/fuzz-wrapper", *names)
