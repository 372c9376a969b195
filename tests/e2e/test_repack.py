# SPDX-License-Identifier: LGPL-2.1-or-later
"""Editing images: what changes, and what does not."""

import contextlib
import lzma
import os
import random
import shutil
import stat
import struct
import zlib
from pathlib import Path

import pytest

from support.firmware import uimage
from support.programs import (
    CODECS,
    ROOT,
    SQFSCTL,
    data_folder,
    needs_root,
    run,
    sqfsctl,
    sqfsctl_error,
    sqfsctl_json,
)
from support.repacking import (
    XZ_MAGIC,
    bytes_used,
    differences,
    digest,
    layer_tar,
    mksquashfs,
    refusal,
    repack,
    text,
    warnings,
    write,
)
from support.repacking import image_fixture as image_fixture
from support.repacking import in_scratch as in_scratch
from support.repacking import root_fixture as root_fixture
from support.snapshots import kernel_snapshot, mounted, snapshot, unsquashfs_snapshot

pytestmark = needs_root


# Without an edit.


@pytest.mark.parametrize("before, after", [(b"", b""), (b"", b"trailer"), (b"odd", b"\xff" * 999)])
def test_no_edit_copies_the_input(root, before, after, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    image = mksquashfs(root, Path("peer.sqfs"), "-comp", "xz").read_bytes()
    write(Path("input"), before + image + after)
    assert sqfsctl("repack", "input", "-").stdout == before + image + after
    assert sqfsctl("repack", "input", "-", "--image-only").stdout == image


# --put and --remove.


@pytest.mark.parametrize("codec", CODECS)
def test_a_replaced_file_keeps_its_metadata_and_takes_the_new_time(root, codec):
    sqfsctl("pack", root, "old.sqfs", "-c", codec)
    os.chown(write(Path("host"), text(9, 200000), 0o777, mtime=77777), 1000, 1000)
    sqfsctl("repack", "old.sqfs", "new.sqfs", "--put", "host:/etc/shadow")

    expected = snapshot(root)
    expected["etc/shadow"] |= {"sha256": digest(text(9, 200000)), "mtime": 77777}
    assert (unsquashfs_snapshot if codec == "lzma" else kernel_snapshot)("new.sqfs") == expected
    assert Path("new.sqfs").read_bytes()[20:26] == Path("old.sqfs").read_bytes()[20:26]
    run("rdsquashfs", "--describe", "new.sqfs")


def test_a_new_file_is_roots_and_follows_symlinks(root, image):
    os.chown(write(Path("host"), b"new", 0o750), 1000, 1000)
    os.setxattr("host", "trusted.host", b"stays behind")
    _, after = repack(image, "--put", "host:lib/x", "--put", "host:/bin/", "--put", "host:../../opt/a/b")

    assert differences(snapshot(root), after) == {"usr/lib/x", "usr/bin/host", "opt", "opt/a", "opt/a/b"}
    for name in ("usr/lib/x", "usr/bin/host", "opt/a/b"):
        entry = after[name]
        assert (entry["uid"], entry["gid"], entry["mode"], entry["xattrs"]) == (0, 0, 0o100750, {})
    assert (after["opt"]["uid"], after["opt"]["mode"]) == (0, 0o40755)


def test_putting_over_a_symlink_spares_its_target(root, image):
    _, after = repack(image, "--put", f"{write(Path('host'), b'dash', 0o755)}:/bin/sh")
    assert differences(snapshot(root), after) == {"usr/bin/sh"}
    assert after["usr/bin/sh"]["mode"] == 0o100755


def test_putting_what_comes_through_a_pipe(root, image):
    sqfsctl("repack", image, "new.sqfs", "--put", "/dev/stdin:/etc/shadow", input=text(8, 300000))
    expected = snapshot(root)
    expected["etc/shadow"] |= {"sha256": digest(text(8, 300000)), "mtime": 0}
    assert kernel_snapshot("new.sqfs") == expected


def test_putting_a_directory_merges_it(root, image):
    write(Path("host/shadow"), b"new")
    write(Path("host/sub/.wh.file"), b"no whiteout here")
    run("chown", "-R", "1000:1000", "host")
    _, after = repack(image, "--put", "host:/etc")
    assert differences(snapshot(root), after) == {"etc/shadow", "etc/sub", "etc/sub/.wh.file"}
    assert [after[name]["uid"] for name in ("etc/shadow", "etc/sub", "etc/sub/.wh.file")] == [7, 0, 0]


def test_hard_links_of_the_host_do_not_mix_the_metadata_of_what_they_replace(root, image):
    write(Path("host/etc/shadow"), b"new")
    Path("host/usr/bin").mkdir(parents=True)
    for name in ("usr/bin/busybox", "usr/bin/vi", "usr/one", "usr/two"):
        os.link("host/etc/shadow", f"host/{name}")
    _, after = repack(image, "--put", "host:/")

    expected = snapshot(root)
    for name in ("etc/shadow", "usr/bin/busybox", "usr/bin/vi"):
        assert after[name] == expected[name] | {"sha256": digest(b"new"), "mtime": 1000}
    assert after["usr/one"] == after["usr/two"] and after["usr/one"]["mode"] == 0o100644


def test_only_the_named_hard_link_changes(root, image):
    result, after = repack(image, "--put", f"{write(Path('host'), b'vim')}:/bin/vi")
    assert differences(snapshot(root), after) <= {"usr/bin/vi", "usr/bin/busybox"}
    assert after["usr/bin/busybox"] == snapshot(root)["usr/bin/busybox"] | {"first_name": "usr/bin/busybox"}
    assert (after["usr/bin/vi"]["sha256"], after["usr/bin/vi"]["mode"]) == (digest(b"vim"), 0o104755)
    assert warnings(result) == {"content-kept": "/usr/bin/vi, as /usr/bin/busybox"}


@pytest.mark.parametrize("options", [[], ["-c", "lz4"]])
def test_a_warning_says_when_a_duplicate_keeps_removed_content(image, options):
    result, _ = repack(image, "--remove", "lib/libc.so", "--strict", *options)
    assert warnings(result) == {"content-kept": "/usr/lib/libc.so, as /usr/lib/copy.so"}
    result, _ = repack(image, "--remove", "lib/libc.so", "--remove", "lib/copy.so", *options)
    assert warnings(result) == {}


def test_removing_takes_a_whole_directory_but_only_a_symlink(root, image):
    _, after = repack(image, "--remove", "/etc/", "--remove", "etc/passwd", "--remove", "lib")
    before = snapshot(root)
    assert differences(before, after) == {"lib"} | {name for name in before if name.startswith("etc")}


@pytest.mark.parametrize(
    "option, value, cause",
    [
        ("--remove", "etc/missing", "/etc/missing does not exist"),
        ("--remove", "etc/passwd/x", "/etc/passwd is not a directory"),
        ("--remove", "etc/..", "root"),
        ("--put", "root/etc/passwd:/etc", "a directory is there"),
        ("--put", "root/etc/passwd:/lib", "a directory is there"),
        ("--put", "root/etc/passwd:/etc/passwd/x", "/etc/passwd is not a directory"),
        ("--put", "root/etc:/etc/passwd", "no directory"),
        ("--put", "/dev/null:/x", "no regular file, directory or pipe"),
        ("--overlay", "root/etc/passwd", "root/etc/passwd"),
    ],
)
def test_an_edit_that_cannot_be_made_is_an_error(image, option, value, cause):
    assert cause in refusal(image, option, value)


def test_edits_apply_as_put_remove_overlay_wherever_they_stand(root, image):
    layer = layer_tar("layer.tar", {"etc/init.d/new": b"layer", "opt": None, "opt/b": b"layer"})
    edits = ["--overlay", layer, "--remove", "etc/init.d", "--put", f"{write(Path('host'), b'put')}:opt/a"]
    result, after = repack(image, *edits, "--put", "host:etc/init.d/new")

    assert differences(snapshot(root), after) == {"opt", "opt/a", "opt/b"} | {
        f"etc/init.d{name}" for name in ("", "/boot", "/new")
    }
    assert after["etc/init.d/new"]["sha256"] == digest(b"layer")
    assert after["opt"]["mode"] == 0o40700
    assert warnings(result) == {"put-undone": "/etc/init.d/new"}


@pytest.mark.parametrize(
    "option, value",
    [
        ("--put", "host:/usr/lib/new"),
        ("--remove", "lib/new"),
        ("--remove", "usr"),
        ("--overlay", {"lib/new": b"other"}),
        ("--overlay", {"usr/lib/.wh.new": b""}),
        ("--overlay", {"usr/.wh..wh..opq": b"", "usr/lib/other": b""}),
        ("--overlay", {"usr/lib": b"now a file"}),
        ("--manifest", "link"),
    ],
)
def test_a_warning_says_when_a_later_edit_undoes_a_put(image, option, value):
    write(Path("link"), b"usr/lib/new s 777 0 0 target\n")
    later = [option, layer_tar("layer.tar", value) if option == "--overlay" else value]
    edits = ["--put", f"{write(Path('host'), b'put')}:lib/new", *later]
    assert warnings(sqfsctl_json("repack", image, "new.sqfs", *edits))["put-undone"] == "/usr/lib/new"
    assert "undoes a --put" in refusal(image, *edits, "--strict")


def test_edits_that_leave_a_put_in_place_give_no_warning(image):
    write(Path("host/file"))
    write(Path("host/file.orig"))
    write(Path("manifest"), b"top/opt/file m 600 1 1\n")
    edits = ["--put", "manifest:opt/first", "--put", "host:opt", "--exclude", "*.orig", "--remove", "etc"]
    layer = layer_tar("layer.tar", {"opt/other": b""})
    result, after = repack(image, *edits, "--overlay", layer, "--prefix", "top", "--manifest", "manifest")
    assert {name for name in after if "opt/" in name} == {
        f"top/opt/{name}" for name in ("file", "first", "other")
    }
    assert after["top/opt"]["mtime"] == int(Path("host").stat().st_mtime)
    assert warnings(result) == {}


def test_tree_options_apply_after_the_edits(root, image):
    write(Path("manifest"), b"new m 4711 5 6\n")
    _, after = repack(image, "--put", "manifest:new", "--manifest", "manifest", "--mtime", "9", "--all-root")
    assert {entry["mtime"] for entry in after.values()} == {9}
    assert {name for name, entry in after.items() if entry["uid"]} == {"new"}
    assert after["new"]["mode"] == 0o104711


def all_that_expands(data):
    """Every zlib or xz stream in the bytes, whether or not a table refers to it."""
    view, parts = memoryview(data), [data]
    for magic, decoder in ((b"\x78", zlib.decompressobj), (XZ_MAGIC, lzma.LZMADecompressor)):
        start = -1
        while (start := data.find(magic, start + 1)) >= 0:
            with contextlib.suppress(zlib.error, lzma.LZMAError):
                parts.append(decoder().decompress(view[start:]))
    return b"".join(parts)


@pytest.mark.parametrize("writer", ["gzip", "xz", "none", "mksquashfs"])
@pytest.mark.parametrize("name", ["a-first", "etc/middle", "zz-last"])
def test_removed_content_is_in_no_block(root, writer, name):
    marker = b"f00dfacec0ffee0ddba11"
    write(root / name, marker + text(10, 1 << 17) + marker)
    if writer == "mksquashfs":
        mksquashfs(root, "old.sqfs", "-always-use-fragments")
    else:
        sqfsctl("pack", root, "old.sqfs", "-c", writer)
    assert all_that_expands(Path("old.sqfs").read_bytes()).count(marker) == 2

    result, after = repack("old.sqfs", "--remove", name)
    assert marker not in all_that_expands(Path("new.sqfs").read_bytes())
    assert differences(snapshot(root), after) == {name}
    assert result["rewritten_fragments"] == 1


# Overlays.


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_container_layers_apply_in_order(root, image, mode):
    first = {
        "./": None,
        "etc/init.d/before": b"stays, though the marker comes later",
        "etc/init.d/.wh..wh..opq": b"",
        "etc/.wh.passwd": b"",
        "etc/.wh.never-there": b"",
        "lib/": None,
        "lib/added": b"first",
        "new/.wh.nothing": b"",
        "new/short-lived": b"first",
    }
    second = {"usr/lib/added": b"second", "new/.wh.short-lived": b"", "console/now-a-directory": b""}
    layers = ["--overlay", layer_tar("1.tar", first, mode), "--overlay", layer_tar("2.tar", second, mode)]
    result, after = repack(image, *layers)

    gone = {"etc/init.d/boot", "etc/passwd"}
    added = {"etc/init.d/before", "usr/lib/added", "new", "console", "console/now-a-directory"}
    assert differences(snapshot(root), after) == gone | added
    assert not gone & after.keys()
    assert after["usr/lib/added"]["sha256"] == digest(b"second")
    assert warnings(result) == {"directory-kept": "/usr/lib"}
    assert warnings(repack(image, *layers, "--strict")[0]) == warnings(result)
    assert "matches nothing" in refusal(image, "--overlay", root / "etc", "--exclude", "typo", "--strict")


@contextlib.contextmanager
def writable(image, options):
    """The image under a real overlayfs; gives the merged and the upper directory."""
    with mounted(image) as lower, mounted("tmpfs", "tmpfs", "mode=755") as scratch:
        for name in ("upper", "work"):
            (scratch / name).mkdir()
        options += f",lowerdir={lower},upperdir={scratch}/upper,workdir={scratch}/work"
        with mounted("overlay", "overlay", options) as merged:
            yield merged, scratch / "upper"


@pytest.mark.parametrize("options", [[], ["--no-xattrs"]])
def test_the_upper_directory_of_an_overlay_mount(image, options):
    ignore = ["mtime", "first_name"] + ["xattrs"] * len(options)
    with writable(image, "redirect_dir=off,metacopy=off") as (merged, upper):
        (merged / "etc/passwd").unlink()
        (merged / "etc/shadow").write_text("changed")
        shutil.rmtree(merged / "etc/init.d")
        write(merged / "etc/init.d/other", b"in an opaque directory")
        (merged / "lib").unlink()
        write(merged / "lib/no-longer-a-symlink")
        (merged / "usr/lib").chmod(0o700)
        (merged / "usr/bin/sh").rename(merged / "sh")

        repack(image, "--overlay", upper, *options)
        assert kernel_snapshot("new.sqfs", ignore) == snapshot(merged, ignore)


def test_an_overlay_that_depends_on_its_lower_layer_is_refused(image):
    with writable(image, "redirect_dir=on") as (merged, upper):
        (merged / "etc").rename(merged / "config")
        assert "redirect_dir=off" in refusal(image, "--overlay", upper)


@pytest.mark.parametrize("whiteout", ["usr/lib/.wh..wh..opq", "usr/.wh.lib", ".wh.usr", "usr/lib/.wh.x"])
def test_a_whiteout_spares_what_its_own_layer_adds_through_a_symlink(image, whiteout):
    _, after = repack(image, "--overlay", layer_tar("layer.tar", {"lib/x": b"new", whiteout: b""}))
    assert after["usr/lib/x"]["sha256"] == digest(b"new")
    assert ("usr/lib/libc.so" in after) == (whiteout == "usr/lib/.wh.x")


def test_an_empty_directory_changes_its_namesake_but_not_a_symlinks_target(root, image):
    layer = layer_tar("layer.tar", {"lib": None, "etc/init.d": None, "bin/.wh.sh": b""})
    result, after = repack(image, "--overlay", layer)
    assert differences(snapshot(root), after) == {"etc/init.d", "usr/bin/sh"}
    assert warnings(result) == {"directory-kept": "/usr/lib"}


def test_a_layer_that_reaches_its_own_directory_through_a_symlink(root):
    (root / "etc/up").symlink_to("/")
    sqfsctl("pack", root, "old.sqfs")
    layer = layer_tar("layer.tar", {"etc/up/etc": b"", "etc/zz": b"x"})
    assert "through a symlink" in refusal("old.sqfs", "--overlay", layer)

    _, after = repack(
        "old.sqfs", "--overlay", layer_tar("layer.tar", {"etc/up/.wh.etc": b"", "etc/zz/x": b""})
    )
    assert {name for name in after if name.startswith("etc/")} == {"etc/up", "etc/zz", "etc/zz/x"}


# Encoding.


def test_new_data_is_encoded_as_the_images_own(root):
    old = mksquashfs(
        root, Path("old.sqfs"), "-comp", "xz", "-b", "64K", "-Xdict-size", "8K", "-no-fragments"
    )
    result, after = repack(old, "--put", f"{write(Path('host'), text(11, 100000))}:new")
    assert after["new"]["sha256"] == digest(text(11, 100000))

    def summary(image):
        lines = run("unsquashfs", "-s", image).stdout.decode().splitlines()[1:]
        return [
            line
            for line in lines
            if not line.startswith(("Creation", "Filesystem size", "Number of inodes"))
        ]

    assert summary("new.sqfs") == summary(old)
    data_end = struct.unpack_from("<Q", old.read_bytes(), 64)[0]
    assert Path("new.sqfs").read_bytes()[96:data_end] == old.read_bytes()[96:data_end]
    assert result["content_bytes"] == 100000


@pytest.mark.parametrize(
    "options", [["-c", "zstd"], ["-b", "4K"], ["-c", "xz", "-b", "1M"], ["--level", "1"]]
)
def test_recompressing_gives_what_packing_gives(root, image, options):
    packed = sqfsctl("pack", root, "-", *([] if "-c" in options else ["-c", "gzip"]), *options).stdout
    assert sqfsctl("repack", image, "-", *options).stdout == packed


def test_a_filter_that_the_image_uses_is_used_for_new_code(root):
    code = shutil.copy(shutil.which("bash"), root / "usr/bin/bash")
    old = mksquashfs(root, Path("old.sqfs"), "-comp", "xz", "-Xbcj", "x86")
    if b"\x04\x00\x21\x01" not in old.read_bytes():
        pytest.skip("the x86 filter does not help this host's programs")

    _, after = repack(old, "--put", f"{code}:/usr/bin/bash")
    assert differences(snapshot(root), after) == set()
    assert bytes_used(Path("new.sqfs")) < bytes_used(old) * 1.01


def test_recompressing_skips_holes():
    with open(write(Path("tree/sparse")), "wb") as file:
        file.seek(50 << 30)
        file.write(b"in the middle")
        file.truncate(100 << 30)
    sqfsctl("pack", "tree", "old.sqfs", "-b", "1M")
    assert (
        sqfsctl("repack", "old.sqfs", "-", "-b", "512K").stdout
        == sqfsctl("pack", "tree", "-", "-b", "512K").stdout
    )


def test_max_size_says_how_much_is_over(image):
    edit = ["--put", f"{write(Path('host'), text(12, 50000))}:new"]
    size = len(sqfsctl("repack", image, "-", *edit).stdout)
    sqfsctl("repack", image, "new.sqfs", *edit, "--max-size", size)
    assert " 123 bytes over" in refusal(image, *edit, "--max-size", size - 123)


def test_replacing_the_image_keeps_an_unknown_wrapper(root, image):
    write(Path("firmware"), b"header!" + image.read_bytes() + b"kernel" * 100)
    sqfsctl("pack", root / "etc", "small.sqfs", "-c", "lz4")
    result = sqfsctl_json("repack", "firmware", "new", "--replace-image", "small.sqfs")

    old, new, size = Path("firmware").read_bytes(), Path("new").read_bytes(), bytes_used(Path("small.sqfs"))
    assert (len(new), new[:7], new[-600:]) == (len(old), old[:7], old[-600:])
    assert new[7 : 7 + size] == Path("small.sqfs").read_bytes()[:size]
    assert not any(new[7 + size : -600])
    assert "other-format" in warnings(result)

    for options in (["--remove", "lib"], ["--image-only"]):
        sqfsctl_error("repack", "firmware", "firmware", "--force", *options)
        assert Path("firmware").read_bytes() == old


def test_a_compressor_that_the_device_may_lack_is_only_a_warning(image):
    firmware = write(Path("firmware"), uimage(image.read_bytes()))
    smaller = ["--remove", "usr", "--strict"]  # growth is a warning of its own
    assert "other-format" in warnings(sqfsctl_json("repack", firmware, "lz4", "-c", "lz4", *smaller))
    assert not warnings(sqfsctl_json("repack", firmware, "gzip", "-c", "gzip", "--strict"))


def test_old_formats_are_converted_only_when_asked():
    images = [path for path in data_folder("SQFSD_VENDOR_IMAGES").iterdir() if path.is_file()]
    n_converted = 0
    for path in images:
        result, after = repack(path, "--image-only", "-b", "128K", "-c", "xz")
        assert after["testfile1"]["sha256"].startswith("d558c9339cb967341d701e3184f863d3")
        if "converted" in warnings(result):
            n_converted += 1
            if path.suffix == ".sqfs2":
                assert "--image-only" in refusal(path, "--remove", "testfile1")
            assert repack(path, "--image-only")[1] == after
    assert n_converted > 0


# Random edits against the same edits on a directory.


def random_content(rng):
    size = rng.choice([0, 1, rng.randrange(4096), rng.randrange(4096), 4096, rng.randrange(30000)])
    return rng.choice(
        [text(rng.random(), size), text(size % 3, size), bytes(size) + b"x", rng.randbytes(size)]
    )


def random_edits(rng, tree):
    """Makes the edits in the directory, in repack's order, and gives the options that say the same."""
    options = []
    for n in range(rng.randrange(1, 5)):
        host = write(Path(f"host{n}"), random_content(rng), 0o751, rng.randrange(10**9))
        files = sorted(path for path in tree.rglob("*") if path.is_file())
        path = rng.choice([*files[:: max(len(files) // 3, 1)], tree / f"d{n}/e/new{rng.random()}"])
        mode = path.stat().st_mode if path.exists() else 0o751
        path.unlink(missing_ok=True)
        write(path, host.read_bytes(), mode, host.stat().st_mtime)
        options += ["--put", f"{host}:{path.relative_to(tree)}"]

    for path in rng.sample(sorted(tree.rglob("*")), rng.randrange(4)):
        options += ["--remove", path.relative_to(tree)]
        run("rm", "-rf", path)

    layer = {}
    for path in rng.sample(sorted(path for path in tree.rglob("*") if path.is_file()), rng.randrange(4)):
        name, content = path.relative_to(tree), random_content(rng)
        path.unlink()
        if rng.random() < 0.5:
            layer[str(name.with_name(f".wh.{name.name}"))] = b""
        else:
            layer[str(name)] = content
            write(path, content, 0o600, 0)
    return [*options, "--overlay", layer_tar("layer.tar", layer)] if layer else options


def without_directory_times(entries):
    return {
        name: entry | {"mtime": 0} if stat.S_ISDIR(entry["mode"]) else entry
        for name, entry in entries.items()
    }


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(8))
def test_random_edits_agree_with_unpacking_editing_and_packing(seed):
    rng, tree = random.Random(seed), Path("tree")
    for n in range(80):
        path = write(
            Path(f"source/d{rng.randrange(8)}/{rng.choice(['', 'e', 'f'])}/{n}"), random_content(rng)
        )
        if rng.random() < 0.15:
            os.link(path, f"source/link{n}")
    if seed % 2:
        mksquashfs(
            "source", "image", "-b", "4K", *rng.choice([[], ["-always-use-fragments"], ["-noF", "-noI"]])
        )
    else:
        sqfsctl("pack", "source", "image", "-b", "4K", "-c", rng.choice(["gzip", "zstd", "lz4", "lzo"]))
    run("unsquashfs", "-d", tree, "image")

    for _ in range(3):
        edits = random_edits(rng, tree)
        serial = sqfsctl("repack", "image", "-", "-j", "0", "--io", "sync", *edits).stdout
        sqfsctl("repack", "image", "image", "--force", "-j", "4", *edits)
        assert Path("image").read_bytes() == serial

        mksquashfs(tree, "expected")
        expected = without_directory_times(kernel_snapshot("expected"))
        assert without_directory_times(kernel_snapshot("image")) == expected
    assert without_directory_times(unsquashfs_snapshot("image")) == expected


@pytest.mark.unsanitized
def test_one_change_to_a_debian_root(debian_root):
    sqfsctl("pack", debian_root.directory, "old.sqfs", "-c", "xz", "--preset", "fast")
    before = kernel_snapshot("old.sqfs")
    assert any(entry["xattrs"] for entry in before.values())
    assert any(entry.get("first_name", name) != name for name, entry in before.items())

    result, after = repack("old.sqfs", "--put", f"{write(Path('host'), text(13, 3000))}:/etc/passwd")
    assert differences(before, after) == {"etc/passwd"}
    assert after["etc/passwd"] == before["etc/passwd"] | {"sha256": digest(text(13, 3000)), "mtime": 1000}
    assert bytes_used(Path("new.sqfs")) <= bytes_used(Path("old.sqfs")) + 3000
    assert (result["rewritten_fragments"], result["content_bytes"]) == (1, 3000)


@pytest.mark.unsanitized
def test_the_examples_of_the_how_to(root):
    page = (ROOT / "man/sqfsd-firmware.7.scd").read_text().replace("\\\\", "\\")
    write(root / "etc/banner")
    write(root / "etc/ssh/sshd_config", b"PermitRootLogin yes\n")
    write(root / "usr/sbin/telnetd", text(14, 30000))
    image = sqfsctl("pack", root, "-", "-c", "xz").stdout
    environment = os.environ | {"PATH": f"{SQFSCTL.parent}:{os.environ['PATH']}"}

    changes = []
    for n, example in enumerate(page.split("```\n")[1::2]):
        folder = Path(f"example{n}")
        for name, content in (("firmware.bin", image), ("authorized_keys", b"key"), ("big", b"big")):
            write(folder / name, content)
        # diff(1) says with status 1 that it found the edit.
        script = example.replace("diff firmware.bin new.bin", "diff firmware.bin new.bin || [ $? = 1 ]")
        run("unshare", "--mount", "sh", "-ec", script, cwd=folder, env=environment)
        if (folder / "new.bin").exists():
            changes.append(
                differences(snapshot(root, ["mtime"]), kernel_snapshot(folder / "new.bin", ["mtime"]))
            )

    assert changes == [
        {"etc/dropbear", "etc/dropbear/authorized_keys", "usr/sbin/telnetd"},
        {"etc/ssh/sshd_config"},
        {"usr/sbin/telnetd"},
        {"usr/bin/big"},
    ]
