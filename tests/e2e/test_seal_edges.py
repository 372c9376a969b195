# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seals that damage could hide, and files that only look sealed."""

import random
from pathlib import Path

import pytest

from support.programs import BUILD, run, sqfsctl, sqfsctl_error, sqfsctl_json

MIB = 1 << 20
UNCHECKED = b"is not checked"
EDIT = ["--remove", "small"]


@pytest.fixture(autouse=True)
def source(isolated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tree").mkdir()
    Path("tree/small").write_text("small")
    Path("tree/noise").write_bytes(random.Random(1).randbytes(9000))


def pack(*flags):
    sqfsctl("pack", "tree", "a.raw", *flags)
    return Path("a.raw").read_bytes()


def append_tree(*flags):
    size = Path("a.raw").stat().st_size
    run("veritysetup", "format", f"--hash-offset={size}", *flags, "a.raw", "a.raw")
    return Path("a.raw").read_bytes()


def save_flipped(data, *positions):
    data = bytearray(data)
    for position in positions:
        data[position] ^= 1
    Path("a.raw").write_bytes(data)


def assert_refused():
    sqfsctl_error("verify", "a.raw")
    sqfsctl_error("repack", "a.raw", "b.raw", *EDIT)


def test_damage_in_the_padding_or_the_superblock_does_not_hide_an_appended_tree():
    size = len(pack())
    sealed = append_tree()
    for position in (size - 1, size - 1500, size, size + 33):
        save_flipped(sealed, position)
        assert_refused()


def test_damage_in_the_first_sectors_does_not_hide_a_disks_tree():
    disk = pack("--ddi")
    for positions in ([450], [510], [512], [512 + 73], [1024 + 33], [512, -512]):
        save_flipped(disk, *positions)
        assert "partition table is damaged" in sqfsctl_error("verify", "a.raw"), positions


def test_a_disk_of_one_block_is_checked_by_its_uuids():
    Path("tree/noise").unlink()
    disk = pack("--ddi")
    sqfsctl("verify", "a.raw")
    save_flipped(disk, MIB + 4095)
    assert_refused()


@pytest.mark.parametrize("positions", [[512 + 16], [512 + 16, -512]])
def test_a_disk_without_a_tree_needs_no_sound_table(positions):
    image = pack()
    Path("disk").write_bytes(bytes(MIB) + image.ljust(MIB, b"\0"))
    run("sfdisk", "disk", input=b"label: gpt\nstart=2048, size=256\n")
    save_flipped(Path("disk").read_bytes(), *positions)
    assert (UNCHECKED in sqfsctl("verify", "a.raw").stderr) == (len(positions) == 2)
    sqfsctl("repack", "a.raw", "b.raw", *EDIT)
    assert run("unsquashfs", "-o", MIB, "-l", "b.raw").stdout.split()[-1] == b"squashfs-root/noise"


def test_an_appended_tree_may_cover_a_header():
    Path("a.raw").write_bytes(b"h" * 4096 + pack())
    sealed = append_tree()
    assert sqfsctl_json("verify", "a.raw")["seal"] == "appended"
    save_flipped(sealed, 100)
    assert "differs from the hash tree" in sqfsctl_error("verify", "a.raw")


@pytest.mark.parametrize("name", ["a.verity", "a.roothash"])
def test_a_stray_file_is_no_seal(name):
    pack()
    Path(name).write_text("notes\n")
    assert UNCHECKED in sqfsctl("verify", "a.raw").stderr
    assert "no hash tree" in sqfsctl_error("verify", "a.raw", "--root-hash", "0" * 64)
    sqfsctl("repack", "a.raw", "b.raw", *EDIT)
    assert not Path("b.verity").exists()


def test_a_hash_that_sqfsd_lacks_stops_only_what_needs_it():
    pack()
    sealed = append_tree("--hash=sha224")
    assert b"sha224" in sqfsctl("verify", "a.raw").stderr
    assert "sha224" in sqfsctl_error("verify", "a.raw", "--root-hash", "0" * 56)
    assert "--image-only" in sqfsctl_error("repack", "a.raw", "b.raw", *EDIT)
    sqfsctl("repack", "a.raw", "b.raw")
    assert Path("b.raw").read_bytes() == sealed


def test_no_pad_is_not_ignored_for_a_sealed_image():
    image = pack("--verity")
    assert "--image-only" in sqfsctl_error("repack", "a.raw", "b.raw", "--no-pad")
    sqfsctl("repack", "a.raw", "b.raw", "--no-pad", "--image-only")
    assert Path("b.raw").stat().st_size < len(image)


def test_a_copy_to_a_stream_tells_of_the_seal_that_it_leaves():
    image = pack("--verity")
    done = sqfsctl("repack", "a.raw", "-")
    assert done.stdout == image and b"no place for the files beside" in done.stderr


def test_appending_drops_no_seal_in_silence():
    Path("mksquashfs").symlink_to(BUILD / "tools/compat/mksquashfs")
    disk = pack("--ddi")
    assert b"sealed disk" in run("./mksquashfs", "tree", "a.raw", "-offset", MIB, status=1).stderr
    assert Path("a.raw").read_bytes() == disk

    pack("--force")
    append_tree()
    assert b"removes the hash tree" in run("./mksquashfs", "tree", "a.raw").stderr


@pytest.mark.parametrize("edit", [["--put", "more/key:/k"], ["--overlay", "more"]])
def test_an_edit_does_not_bring_in_the_key(edit):
    pack()
    Path("more").mkdir()
    request = "req -x509 -nodes -subj /CN=a -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout more/key"
    run("openssl", *request.split(), "-out", "cert")
    keys = ["--sign-key", "more/key", "--sign-cert", "cert"]
    assert "signing key" in sqfsctl_error("repack", "a.raw", "b.raw", *edit, *keys)
    assert not Path("b.raw").exists()


def test_a_damaged_replacement_gets_no_new_seal():
    disk = pack("--ddi")
    Path("old.raw").write_bytes(disk)
    sqfsctl("repack", "old.raw", "sound.raw", "--replace-image", "a.raw")
    save_flipped(disk, MIB + 1000)
    assert "a.raw is not sealed" in sqfsctl_error("repack", "old.raw", "b.raw", "--replace-image", "a.raw")


def test_a_plain_build_warns_of_a_seal_beside_a_symlink():
    pack("--verity")
    Path("link.raw").symlink_to("a.raw")
    Path("a.verity").rename("link.verity")
    Path("a.roothash").unlink()

    [warning] = sqfsctl_json("repack", "a.raw", "link.raw", "--force", *EDIT)["warnings"]
    assert (warning["kind"], warning["example"]) == ("stale-seal", "link.verity")


def test_a_seal_beside_a_symlink_is_not_left_stale():
    image, in_place = pack("--verity"), ["repack", "link.raw", "link.raw", "--force", *EDIT]
    Path("link.raw").symlink_to("a.raw")
    Path("a.verity").rename("link.verity")
    assert "link.verity" in sqfsctl_error(*in_place)
    assert Path("a.raw").read_bytes() == image

    Path("link.verity").rename("a.verity")
    Path("link.verity").symlink_to("a.verity")
    sqfsctl(*in_place)
    run("veritysetup", "verify", "link.raw", "link.verity", Path("a.roothash").read_text().strip())
