# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl verify on sealed images: ours, veritysetup's and systemd-repart's.

The content is stored raw, so that only the seal can show damage to it.
"""

import os
import re
import struct
from pathlib import Path

import pytest

from support import seals
from support.programs import run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.repacking import in_scratch as in_scratch
from support.seals import BLOCK, CONTENT, SECTOR
from support.seals import signer_fixture as signer_fixture
from support.seals import stranger_fixture as stranger_fixture
from support.seals import tree_fixture as tree_fixture

IMAGE, TREE, ROOT_HASH, SIGNATURE = (
    Path(f"a.{end}") for end in ("raw", "verity", "roothash", "roothash.p7s")
)
DISK_MAKERS = ["sqfsctl", pytest.param("systemd-repart", marks=seals.needs_loop_devices)]


def plain_image(tree, image=IMAGE):
    run("mksquashfs", tree, image, "-noI", "-noD", "-noF", "-noX")
    return image


def refusal(path, position, *flags):
    with seals.flipped(path, position):
        return sqfsctl_error("verify", IMAGE, *flags)


def assert_damage_to_the_image_is_found():
    whole = IMAGE.read_bytes()
    # The fragment begins in the 4K in which sub/second ends.
    for name, named in [("sub/second", {"sub/second"}), ("small", {"small", "sub/tiny", "sub/second"})]:
        said = refusal(IMAGE, whole.index(CONTENT[name][len(CONTENT[name]) // 2 :][:32]))
        assert {other for other in CONTENT if other in said} == named, said

    start = whole.index(b"hsqs")
    bytes_used, inodes = struct.unpack_from("<Q16xQ", whole, start + 40)
    assert bytes_used % BLOCK
    # Two times, which may have any value, and the padding.
    for position in (8, inodes + 2 + 8, bytes_used):
        refusal(IMAGE, start + position)


def another(root_hash):
    return f"{int(root_hash[0], 16) ^ 1:x}{root_hash[1:]}"


def assert_only_this_root_hash_passes(root_hash):
    assert sqfsctl_json("verify", IMAGE, "--root-hash", root_hash.upper())["root_hash_checked"] == 1
    assert "root hash" in sqfsctl_error("verify", IMAGE, "--root-hash", another(root_hash))


@pytest.mark.parametrize("place", ["beside", "appended"])
@pytest.mark.parametrize(
    "options",
    [
        "--hash=sha256",
        "--hash=sha1",
        "--hash=sha512 --salt=-",
        f"--hash=sha384 --salt={'a5' * 256}",
        "--data-block-size=512 --hash-block-size=512",
        "--data-block-size=1024 --salt=00",
        "--hash-block-size=1024",
        "--format=0",
        "--format=0 --hash=sha1",
    ],
    ids=lambda options: options[:44],
)
def test_veritysetups_trees(tree, place, options):
    seal = seals.seal_beside if place == "beside" else seals.seal_appended
    root_hash = seal(plain_image(tree), *options.split())
    result = sqfsctl_json("verify", IMAGE)
    assert (result["seal"], result["root_hash"], result["warnings"]) == (place, root_hash, [])
    assert result["root_hash_checked"] == (place == "beside")
    assert "first" in refusal(IMAGE, 100_000)
    refusal(TREE if place == "beside" else IMAGE, -1)


@pytest.mark.threads
@pytest.mark.parametrize("maker", ["sqfsctl", "veritysetup"])
def test_every_part_beside_the_image_is_checked(tree, signer, stranger, maker):
    if maker == "sqfsctl":
        sqfsctl("pack", tree, IMAGE, "-c", "none", *signer.flags)
    else:
        SIGNATURE.write_bytes(seals.sign(seals.seal_beside(plain_image(tree)), signer))
    root_hash, trust = ROOT_HASH.read_text().strip(), ["--sign-cert", signer.cert]
    assert sqfsctl_json("verify", IMAGE, *trust)["signature_checked"] == 1
    assert not sqfsctl_json("verify", IMAGE).get("signature_checked")

    assert_damage_to_the_image_is_found()
    assert_only_this_root_hash_passes(root_hash)
    # Each field of the superblock but the UUID; then each level, and its unused end.
    for position in (0, 8, 12, 32, 65, 69, 72, 79, 80, 88, BLOCK, 2 * BLOCK - 1, 2 * BLOCK + 40, -1):
        refusal(TREE, position)
    assert "signature" in refusal(SIGNATURE, -1, *trust)
    assert "signature" in sqfsctl_error("verify", IMAGE, "--sign-cert", stranger.cert)
    for text in (another(root_hash), root_hash[:-2], "", "not hexadecimal"):
        ROOT_HASH.write_text(text)
        sqfsctl("verify", IMAGE, status=1)


def test_an_appended_tree_is_checked(tree):
    size = plain_image(tree).stat().st_size
    root_hash = seals.seal_appended(IMAGE)
    assert_damage_to_the_image_is_found()
    assert_only_this_root_hash_passes(root_hash)
    for position in (88, BLOCK, 2 * BLOCK + 40):
        refusal(IMAGE, size + position)
    os.truncate(IMAGE, size + 2 * BLOCK)
    sqfsctl("verify", IMAGE, status=1)


def make_disk(maker, tree, signer):
    if maker == "systemd-repart":
        return seals.repart(plain_image(tree, Path("plain")), IMAGE, signer)
    return sqfsctl_json("pack", tree, IMAGE, "-c", "none", "--ddi", *(signer.flags if signer else []))[
        "root_hash"
    ]


@pytest.mark.parametrize("maker", DISK_MAKERS)
def test_every_part_of_a_disk_is_checked(tree, signer, stranger, maker):
    root_hash, trust = make_disk(maker, tree, signer), ["--sign-cert", signer.cert]
    result = sqfsctl_json("verify", IMAGE, *trust)
    assert (result["seal"], result["root_hash"], result["warnings"]) == ("partition", root_hash, [])
    assert result["root_hash_checked"] == result["signature_checked"] == 1

    assert_damage_to_the_image_is_found()
    assert_only_this_root_hash_passes(root_hash)
    assert "signature" in sqfsctl_error("verify", IMAGE, "--sign-cert", stranger.cert)
    _, hashes, record = (entry["start"] for entry in seals.partitions(IMAGE))
    for position in (hashes, hashes + 88, hashes + BLOCK, hashes + 2 * BLOCK + 40, record):
        refusal(IMAGE, position)
    # In each copy of the GPT: the disk's UUID, and a partition's label. The backup's magic too.
    for position in (SECTOR + 56, 2 * SECTOR + 60, -SECTOR, -SECTOR + 56, -33 * SECTOR + 60):
        refusal(IMAGE, position)

    whole = IMAGE.read_bytes()
    signature = re.search(rb'"signature": ?"([^"]+)', whole)
    refusal(IMAGE, signature.end(1) - 20, *trust)
    IMAGE.write_bytes(whole.replace(root_hash.encode(), another(root_hash).encode()))
    sqfsctl("verify", IMAGE, status=1)


@pytest.mark.parametrize("maker", DISK_MAKERS)
def test_an_unsigned_disk_has_its_root_hash_in_the_uuids(tree, signer, maker):
    root_hash = make_disk(maker, tree, None)
    result = sqfsctl_json("verify", IMAGE)
    assert (result["root_hash"], result["root_hash_checked"]) == (root_hash, 1)
    assert "sign" in sqfsctl_error("verify", IMAGE, "--sign-cert", signer.cert)

    run("sfdisk", "--part-uuid", IMAGE, 2, "11111111-2222-4333-8444-555555555555")
    done = sqfsctl_json("verify", IMAGE, status=None)
    assert "error" in done or done["root_hash_checked"] == 0


@pytest.mark.parametrize("position", [450, 510, SECTOR], ids=["protective-type", "mbr", "gpt"])
def test_a_disk_that_lost_a_magic_number_is_damaged(tree, signer, position):
    make_disk("sqfsctl", tree, signer)
    refusal(IMAGE, position)


def test_a_root_hash_without_its_tree_is_noticed(tree, signer):
    sqfsctl("pack", tree, IMAGE, *signer.flags)
    TREE.unlink()
    result = sqfsctl_json("verify", IMAGE, status=None)
    assert result.get("error") or result["warnings"]


def test_what_was_asked_for_and_cannot_be_checked_fails(tree, signer):
    trust = ["--sign-cert", signer.cert]
    root_hash = sqfsctl_json("pack", tree, IMAGE, *signer.flags)["root_hash"]
    for wrong in ("", "xyz", root_hash[:-1], root_hash[:-2], root_hash + "00"):
        assert sqfsctl("verify", IMAGE, "--root-hash", wrong, status=None).returncode in (1, 2), wrong

    SIGNATURE.unlink()
    assert "sign" in sqfsctl_error("verify", IMAGE, *trust)
    ROOT_HASH.unlink()
    assert sqfsctl_json("verify", IMAGE)["root_hash_checked"] == 0
    TREE.unlink()
    assert "seal" not in sqfsctl_json("verify", IMAGE)
    sqfsctl("verify", IMAGE, "--root-hash", root_hash, status=1)
    sqfsctl("verify", IMAGE, *trust, status=1)


def test_a_signature_does_not_vouch_for_another_image(tree, signer, stranger):
    """Not even one that brings its own certificate."""
    sqfsctl("pack", tree / "sub", "other.raw", *signer.flags)
    root_hash = sqfsctl_json("pack", tree, IMAGE, "--verity")["root_hash"]
    for signature in (
        Path("other.roothash.p7s").read_bytes(),
        seals.sign(root_hash, stranger, certs=True),
        b"",
    ):
        SIGNATURE.write_bytes(signature)
        assert "sign" in sqfsctl_error("verify", IMAGE, "--sign-cert", signer.cert)


def test_a_tree_that_covers_part_of_the_image_fails(tree):
    seals.seal_beside(plain_image(tree), "--data-blocks=10")
    sqfsctl("verify", IMAGE, status=1)
