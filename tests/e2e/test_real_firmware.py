# SPDX-License-Identifier: LGPL-2.1-or-later
"""Published firmware files, edited and then checked as their loaders and kernels would check them."""

import functools
import os
import random
import re
import struct
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from support import checkers
from support.checkers import Rejected, markers
from support.programs import data_folder, needs_root, run, sqfsctl, sqfsctl_json
from support.repacking import differences, digest, refusal, warnings, write
from support.repacking import in_scratch as in_scratch
from support.snapshots import unsquashfs_snapshot
from support.streams import needs
from support.wrapped import flip

pytestmark = [needs_root, pytest.mark.unsanitized]


class Firmware(NamedTuple):
    wrappers: list  # as the checkers call them
    flashed_from: int | None = 0  # where the overlay marker's offsets start; None without one
    limit: int | None = None
    header: int = 0  # where the outermost wrapper starts
    replaced: str = "etc/banner"
    removed: str = "lib/modules"


FILES = {
    "lede-17.01-tplink-v1-factory.bin": Firmware(["tplink"], limit=0x3C0000),
    "librarybox-tplink-v1-factory.bin": Firmware(["tplink"], limit=0x3C0000),
    "one-object.sif": Firmware(["sif"], None, replaced="hello.txt", removed="hello.txt"),
    "openwrt-10.03-wrt54g-trx-format3.bin": Firmware(["w54g", "trx"], 32),
    "openwrt-10.03-wrt54g-trx.bin": Firmware(["w54g", "trx"], 32),
    "openwrt-19.07-uimage-sysupgrade.bin": Firmware(["fwx0", "uimage"], limit=0x3B0000),
    "openwrt-tplink-v3-tftp.bin": Firmware(["tplink"], 0x10000, 0x3D0000, header=0x10000),
}
SIGNED = "verity.raucb"
FOLDER = Path(os.environ.get("SQFSD_FIRMWARE", "/nonexistent"))
OTHERS = sorted({path.name for path in FOLDER.glob("*") if path.is_file()} - {*FILES, SIGNED})


def original(name):
    path = data_folder("SQFSD_FIRMWARE") / name
    if not path.exists():
        pytest.skip(f"$SQFSD_FIRMWARE lacks {name}")
    return path


def image_of(data):
    start = data.index(b"hsqs")
    return data[start : markers.image_end(data, start)]


def seven_zip_snapshot(image):
    """For version 3 with LZMA, which unsquashfs cannot read."""
    listing = run("7z", "l", "-slt", "-ba", image).stdout.decode()
    contents, position, tree = run("7z", "e", "-so", image).stdout, 0, {}
    for record in listing.strip().split("\n\n"):
        entry = dict(re.findall(r"^(.+?) = (.*)$", record, re.MULTILINE))
        start, position = position, position + int(entry["Size"] or 0)
        tree[entry["Path"]] = {"mode": entry["Mode"], "sha256": digest(contents[start:position])}
    assert position == len(contents)
    return tree


def tree_of(data):
    with tempfile.NamedTemporaryFile() as file:
        image = write(Path(file.name), image_of(data))
        return (unsquashfs_snapshot if image_of(data)[28] == 4 else seven_zip_snapshot)(image)


@functools.cache
def old_tree(name):
    return tree_of(original(name).read_bytes())


def check_loader(name, data):
    firmware = FILES[name]
    assert checkers.walk(data[firmware.header :])[: len(firmware.wrappers)] == firmware.wrappers
    if firmware.flashed_from is not None:
        markers.check(data[firmware.flashed_from :], limit=firmware.limit)


def check_kernel(old, new):
    # The magic; then the compressor and the version, which version 3 has in the same place.
    assert (new[:4], new[28:32]) == (old[:4], old[28:32])
    if old[28] == 4:
        assert new[20:22] == old[20:22]
    if old[28] == 4 and old[20] == 4:
        before, after = needs(old), needs(new)
        assert (after.literals, len(after.options)) == (before.literals, len(before.options))
        assert after.filters <= before.filters and after.dictionary <= before.dictionary


def guarded_byte(name, data):
    """One that the wrapper vouches for. SIF has no checksum, and a uImage's covers the kernel alone."""
    return {"sif": 120, "fwx0": 1000}.get(FILES[name].wrappers[0], data.index(b"hsqs") + 200)


def repacked(name, *options):
    """Checks the result in every way. Gives its bytes, its tree, and the kinds of warning."""
    old = original(name).read_bytes()
    result = sqfsctl_json("repack", original(name), "new", *options)
    new = Path("new").read_bytes()

    check_loader(name, new)
    with pytest.raises(Rejected):
        check_loader(name, flip(new, guarded_byte(name, new)))
    check_kernel(image_of(old), image_of(new))
    assert new.index(b"hsqs") == old.index(b"hsqs")
    assert (
        result.get("limit_bytes")
        == sqfsctl_json("scan", "new")["images"][0]["limit_bytes"]
        == FILES[name].limit
    )
    return new, tree_of(new), set(warnings(result))


def noise(size):
    return write(Path("noise"), random.Random(size).randbytes(size))


@pytest.mark.parametrize("name", [*FILES, SIGNED, *OTHERS])
def test_without_an_edit_the_file_is_copied(name):
    assert sqfsctl("repack", original(name), "-").stdout == original(name).read_bytes()


@pytest.mark.parametrize("name", FILES)
def test_the_original_passes_and_one_flipped_byte_does_not(name):
    data = original(name).read_bytes()
    check_loader(name, data)
    assert sqfsctl_json("verify", original(name)).get("limit_bytes") == FILES[name].limit

    at = 120 if name.endswith(".sif") else data.index(b"hsqs") - 5000
    with pytest.raises(Rejected):
        check_loader(name, flip(data, at))
    sqfsctl("verify", write(Path("damaged"), flip(data, at)), status=1)


@pytest.mark.parametrize("name", FILES)
def test_a_small_edit(name):
    path = FILES[name].replaced
    _, tree, said = repacked(name, "--put", f"{write(Path('host'), b'edited')}:{path}", "--strict")
    assert differences(old_tree(name), tree) == {path}
    assert (tree[path]["sha256"], said) == (digest(b"edited"), set())


@pytest.mark.parametrize("name", FILES)
def test_growth(name):
    _, tree, said = repacked(name, "--put", f"{noise(70_000)}:noise")
    assert differences(old_tree(name), tree) == {"noise"}
    assert tree["noise"]["sha256"] == digest(Path("noise").read_bytes())
    assert ("unknown-limit" in said) == ("trx" in FILES[name].wrappers)


@pytest.mark.parametrize("name", FILES)
def test_shrinking(name):
    path = FILES[name].removed
    new, tree, said = repacked(name, "--remove", path)
    gone = {each for each in old_tree(name) if f"{each}/".startswith(f"{path}/")}
    assert gone and not gone & tree.keys()
    assert differences(old_tree(name), tree) == gone
    assert len(image_of(new)) < len(image_of(original(name).read_bytes()))
    assert said <= {"content-kept"}


@pytest.mark.parametrize("name", FILES)
def test_a_recompression(name):
    new, tree, _ = repacked(name, "--level", "1")
    assert image_of(new) != image_of(original(name).read_bytes())
    assert tree == old_tree(name)


@pytest.mark.parametrize("name", [name for name, firmware in FILES.items() if firmware.limit])
def test_outgrowing_the_flash_is_refused_with_the_limit_its_source_and_the_excess(name):
    edit = ["--put", f"{noise(900_000)}:noise"]
    message = refusal(original(name), *edit)
    assert str(FILES[name].limit) in message
    assert ("TP-Link header" if "tplink" in name else "device tree") in message

    dry = sqfsctl_json("repack", original(name), "new", *edit, "--dry-run", status=1)
    assert (dry["fits"], dry["added"], dry["limit_bytes"]) == (0, ["/noise"], FILES[name].limit)

    # The excess is true: with that much less, and a little for the tables, the file is sound.
    excess = int(re.search(r"(\d+) bytes over", message)[1])
    sqfsctl("repack", original(name), "new", "--put", f"{noise(900_000 - excess - 200)}:noise")
    check_loader(name, Path("new").read_bytes())
    refusal(original(name), "--put", f"{noise(900_000 - excess + 200)}:noise")


def test_openwrts_options_keep_their_layout_with_the_new_dictionary():
    name = "librarybox-tplink-v1-factory.bin"
    new, tree, _ = repacked(name, "-b", "64K", "--level", "2")
    old_options = needs(original(name).read_bytes()).options
    assert needs(new).options == old_options.replace(struct.pack("<I", 1 << 18), struct.pack("<I", 1 << 16))
    assert (needs(new).dictionary, tree) == (1 << 16, old_tree(name))

    described = sqfsctl_json("info", original(name))["compressor_options"]
    assert "extreme" in described and "bcj" not in described


@pytest.mark.parametrize(
    "name", ["lede-17.01-tplink-v1-factory.bin", "openwrt-10.03-wrt54g-trx-format3.bin"]
)
def test_a_replacement_from_a_packer_gets_the_originals_form(name):
    write(Path("tree/etc/banner"), b"replaced " * 30000)
    sqfsctl("pack", "tree", "root.sqfs", "-c", "lzma" if "format3" in name else "xz")
    _, tree, said = repacked(name, "--replace-image", "root.sqfs")
    assert (tree["etc/banner"]["sha256"], said) == (digest(b"replaced " * 30000), {"recompressed"})


@pytest.mark.parametrize("edit", [["--put", "host:new"], ["--remove", "rootfs.img"], ["-b", "64K"]])
def test_a_signed_bundle_is_refused_with_the_way_out(edit):
    write(Path("host"), b"new")
    message = refusal(original(SIGNED), *edit)
    assert "signature" in message and "rauc bundle" in message


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_file_takes_an_edit_or_is_refused_for_the_reason_that_scan_gives(name):
    found = sqfsctl_json("scan", original(name))["images"][0]
    edit = ["--offset", found["offset"], "--put", f"{write(Path('host'), b'edited')}:edited"]
    if found["refusal"]:
        assert found["refusal"] in refusal(original(name), *edit)
        return

    sqfsctl("repack", original(name), "new", *edit)
    assert checkers.walk(Path("new").read_bytes()) == checkers.walk(original(name).read_bytes())
    assert sqfsctl("cat", "new", "edited", "--offset", found["offset"]).stdout == b"edited"
