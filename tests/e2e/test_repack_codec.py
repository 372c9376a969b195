# SPDX-License-Identifier: LGPL-2.1-or-later
"""A repack asks no more of the device's kernel than the old image did."""

import lzma
import struct
from pathlib import Path

import pytest

from support.firmware import check_uimage, uimage
from support.image_builder import build_image
from support.programs import run, sqfsctl, sqfsctl_json
from support.repacking import in_scratch as in_scratch
from support.repacking import mksquashfs, text, warnings, write
from support.streams import ARM, needs, options_block

BLOCK = 32768
XZ = 4
EXTREME_9, LC0_LP2_PB2 = bytes.fromhex("14000900"), bytes.fromhex("90004000")
LAYOUTS = {
    "none": lambda _: b"",
    "standard": lambda size: struct.pack("<II", size, 0),
    "flags first": lambda size: EXTREME_9 + LC0_LP2_PB2 + struct.pack("<I", size),
    "dictionary first": lambda size: struct.pack("<I", size) + EXTREME_9 + LC0_LP2_PB2,
}


def arm_code(size):
    """Calls to a few functions, which only the ARM filter makes alike."""
    calls = (0xEB000000 | ((at * at // 48 % 8 * 0x1230 - at) >> 2) & 0xFFFFFF for at in range(0, size, 16))
    return b"".join(struct.pack("<4xI8x", call) for call in calls)


FILES = {"small": text(1, 900), "large": text(2, 2 * BLOCK), "code": arm_code(BLOCK)}


def vendor_image(options=b"", literals=((0, 2, 2),), dictionary=BLOCK, bcj=(), files=FILES, **more):
    def compress(data):
        lc, lp, pb = literals[len(data) % len(literals)]
        last = {"id": lzma.FILTER_LZMA2, "dict_size": dictionary, "lc": lc, "lp": lp, "pb": pb}
        return lzma.compress(data, check=lzma.CHECK_CRC32, filters=[*({"id": each} for each in bcj), last])

    return build_image(files, codec=XZ, block_size=BLOCK, compress=compress, options=options, **more)


def repacked(image, *options):
    """In a wrapper. Gives the new image, and the warnings about anything but its size."""
    write(Path("firmware"), uimage(image))
    said = warnings(sqfsctl_json("repack", "firmware", "new", "--force", *options))
    said.pop("unknown-limit", None)
    return check_uimage(Path("new").read_bytes()), said


def content(image, name):
    return run("7z", "e", "-so", write(Path("read.sqfs"), image), name).stdout


def fragment_use(image):
    """The number of fragment blocks, and the bytes in them that belong to files with blocks too."""
    tails = 0
    for line in run("rdsquashfs", "--list", "/", write(Path("read.sqfs"), image)).stdout.splitlines():
        said = run("rdsquashfs", "--stat", line.split()[-1], "read.sqfs").stdout
        tails += b"Block count: 0" not in said and b"Fragment index: 0xFFFFFFFF" not in said
    return struct.unpack_from("<I", image, 16)[0], tails


@pytest.fixture(name="put")
def put_fixture():
    return ["--put", f"{write(Path('host'), arm_code(BLOCK) + text(3, BLOCK + 5000))}:new"]


@pytest.fixture(name="tree")
def tree_fixture():
    for name, data in {**FILES, "tail": text(4, (128 << 10) + 100)}.items():
        write(Path("tree", name), data)
    return Path("tree")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "options, dictionary",
    [
        ([], BLOCK),
        (["-b", "16K"], 16384),
        (["-c", "xz"], BLOCK),
        (["-b", "32K", "--preset", "small"], BLOCK),
    ],
)
def test_the_options_layout_and_the_literal_settings_stay(put, layout, options, dictionary):
    new, said = repacked(vendor_image(LAYOUTS[layout](BLOCK)), *put, *options)
    assert needs(new) == (LAYOUTS[layout](dictionary), {(0, 2, 2)}, set(), dictionary)
    assert said == {}
    assert content(new, "new") == Path("host").read_bytes()


def test_an_image_with_openwrts_options_needs_no_wrapper_to_keep_them():
    write(Path("old"), vendor_image(LAYOUTS["flags first"](BLOCK)))
    assert "larger-dictionary" in warnings(sqfsctl_json("repack", "old", "new", "-b", "64K"))
    assert options_block(Path("new").read_bytes()) == LAYOUTS["flags first"](65536)


@pytest.mark.parametrize("options", [[], ["--preset", "small", "-b", "16K"]])
def test_literal_settings_that_vary_give_no_leave_for_others(put, options):
    old = vendor_image(literals=[(4, 0, 4), (2, 2, 0)], files=FILES | {"odd": b"x" * 501})
    assert len(needs(old).literals) == 2
    assert needs(repacked(old, *put, *options)[0]).literals <= needs(old).literals


def test_a_small_dictionary_stays_when_the_blocks_change():
    new, said = repacked(vendor_image(LAYOUTS["standard"](8192), dictionary=8192), "-b", "128K")
    assert (needs(new).dictionary, needs(new).options, said) == (8192, LAYOUTS["standard"](8192), {})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_larger_dictionary_is_a_warning(layout):
    new, said = repacked(vendor_image(LAYOUTS[layout](BLOCK)), "-b", "64K")
    assert said == {"larger-dictionary": "65536 bytes in place of 32768"}
    assert needs(new).options == LAYOUTS[layout](65536)


@pytest.mark.parametrize("options", [LAYOUTS["flags first"](BLOCK), struct.pack("<II", BLOCK, 0x19)])
@pytest.mark.parametrize("used", [[], [ARM]])
def test_only_filters_that_streams_use_are_reported_and_applied(put, options, used):
    old = vendor_image(options, bcj=used)
    described = sqfsctl_json("info", write(Path("old"), old))["compressor_options"]
    assert [part for part in described.split(", ") if "bcj" in part] == ["bcj arm"] * len(used)
    assert ("extreme" in described) == (len(options) == 12)

    new, said = repacked(old, *put, "-b", "16K")
    assert (needs(new).filters, said) == (set(used), {})


def test_a_filter_that_is_asked_for_is_a_warning_that_strict_passes():
    write(Path("firmware"), uimage(vendor_image()))
    result = sqfsctl_json("repack", "firmware", "new", "--bcj", "arm", "--strict")
    assert warnings(result) == {"other-filter": "arm"}
    assert needs(Path("new").read_bytes())[:3] == (b"", {(0, 2, 2)}, {ARM})


@pytest.mark.parametrize("options", [[], ["-c", "gzip"]])
def test_fragments_are_used_only_as_before_whatever_the_flags_say(put, options):
    files = FILES | {"tail": text(4, BLOCK + 100)}
    tail_packing = {"flags": 0x20}
    without = vendor_image(files=files, fragments=False, superblock_fields=tail_packing)
    assert fragment_use(repacked(without, *put, "--put", "firmware:big", *options)[0]) == (0, 0)
    with_tails = vendor_image(files=files, superblock_fields=tail_packing)
    assert fragment_use(repacked(with_tails, *put, *options)[0])[1] == 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_replacement_with_a_packers_defaults_is_brought_in_line(tree, layout):
    sqfsctl("pack", tree, "root.sqfs", "-c", "xz")
    assert fragment_use(Path("root.sqfs").read_bytes())[1] == 1

    new, said = repacked(vendor_image(LAYOUTS[layout](BLOCK)), "--replace-image", "root.sqfs")
    assert needs(new) == (LAYOUTS[layout](BLOCK), {(0, 2, 2)}, set(), BLOCK)
    assert fragment_use(new)[1] == 0
    assert list(said) == ["recompressed"]
    assert content(new, "tail") == (tree / "tail").read_bytes()


@pytest.mark.parametrize(
    "difference, reason",
    [
        ({"options": LAYOUTS["dictionary first"](BLOCK)}, "layout"),
        ({"options": LAYOUTS["standard"](BLOCK)}, "layout"),
        ({"options": b""}, "layout"),
        ({"literals": [(3, 0, 2)]}, "lc, lp and pb"),
        ({"bcj": [ARM]}, "BCJ"),
        ({"dictionary": BLOCK, "options": LAYOUTS["flags first"](BLOCK)}, "dictionary"),
        ({"files": {"tail": text(4, BLOCK + 100)}}, "tails"),
    ],
)
def test_each_difference_of_a_replacement_is_found(difference, reason):
    settings = {"options": LAYOUTS["flags first"](8192), "dictionary": 8192}
    write(Path("root.sqfs"), vendor_image(**settings | difference))
    new, said = repacked(vendor_image(**settings), "--replace-image", "root.sqfs")
    assert reason in said["recompressed"]
    assert needs(new) == needs(vendor_image(**settings))


def test_a_replacement_within_the_evidence_is_copied():
    replacement = write(Path("root.sqfs"), vendor_image(files={"other": text(5, 700)}, pad=False))
    new, said = repacked(vendor_image(), "--replace-image", replacement)
    assert (new.startswith(replacement.read_bytes()), said) == (True, {})


@pytest.mark.parametrize(
    "chosen, kind",
    [(["-comp", "gzip"], "other-format"), (["-comp", "xz", "-b", "256K"], "larger-dictionary")],
)
def test_what_was_chosen_for_a_replacement_stays_with_a_warning(tree, chosen, kind):
    replacement = mksquashfs(tree, Path("root.sqfs"), "-nopad", *chosen)
    new, said = repacked(vendor_image(literals=[(3, 0, 2)]), "--replace-image", replacement)
    assert (new.startswith(replacement.read_bytes()), list(said)) == (True, [kind])
