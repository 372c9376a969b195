# SPDX-License-Identifier: LGPL-2.1-or-later
"""A failure at every point: each allocation and each write of a job fails in turn.

Every run must end in an error that names the cause, or in the result of an undisturbed run. It may not
crash, hang, leave a temporary file or harm the old output, and the next job in the process must not suffer.
Leaked descriptors show in every build, and leaked memory under ASan.
"""

import errno
import gzip
import json
import lzma
import os
import shutil
import stat
import tarfile
import tempfile
import zlib
from pathlib import Path

import pytest

from support import firmware
from support.fixed_trees import Dice, machine_code, prose
from support.programs import BUILD, SQFSCTL, SQFSD, needs_root, run, sqfsctl, sqfsctl_json
from support.snapshots import snapshot, unsquashfs_snapshot
from support.sources import hard_link, make_tar, member
from support.staging import writer
from support.sweeps import ALLOCATION, FAULTS, SHORT_WRITE, WRITE, Injector, job_runner

pytestmark = needs_root

OLD = b"the old output"

# These do not survive a failure of their own allocations: the loader and libarchive exit or crash, and
# libsystemd 252 fails an assertion. Jansson 2.14 goes on with a byte missing, and may then crash.
# libarchive also crashes if liblzma cannot start, so no tar here is xz.
SPARED = ["ld", "libarchive", "libjansson", "libsystemd"]

# KIND INPUT OUTPUT and options. Between them they have each source, codec, and way to write.
JOBS = {
    "pack-directory": "pack tree image compressor=zstd io=uring exclude=gone sort=priorities",
    "pack-directory-serial": "pack tree image compressor=xz jobs=0 io=sync manifest=manifest exportable",
    "pack-tar": "pack source.tar image compressor=lzo io=sync prefix=usr",
    "pack-tar-serial": "pack source.tar.gz image compressor=gzip jobs=0 io=uring",
    "pack-tar-staged": "pack source.tar.gz image compressor=lz4 preset=small",
    "pack-by-library": "pack tree image compressor=xz level=0 bcj=x86 jobs=1",
    "pack-cached": "pack tree image compressor=lzma cache-dir=cache",
    "pack-by-rules": "pack tree image compressor=lz4 files-from=list xattrs-add=trusted.all=1"
    " action=move(/moved)@name(code) action=align(8K)@name(near) action=fragment(a)@name(text)"
    " action=xattrs-add(user.one=1)@name(copy) action=prune@type(l)&&exists"
    " pseudo=pseudo pseudo-data=pseudo",
    "pack-appended": "pack tree image append-to=zstd.sqfs append-renames statistics",
    "pack-layout": "pack layout image compressor=lz4 container oci-config=config layer=layer exclude=small",
    "pack-saved": "pack saved.tar.gz image compressor=lz4 container container-tag=one no-hard-links jobs=0",
    "pack-sealed": "pack tree image compressor=none ddi sha256 max-size=2M",
    "unpack-tree": "unpack zstd.sqfs out",
    "unpack-tree-serial": "unpack xz.sqfs out jobs=0 strict",
    "unpack-tar": "unpack gzip.sqfs tar tar",
    "repack": "repack zstd.sqfs image io=uring put=manifest:/new remove=small overlay=layer",
    "repack-staged": "repack zstd.sqfs image staged-changes=zstd.sqfs.changes",
    "repack-sealed": "repack disk image put=manifest:/new",
    "repack-recompress": "repack xz.sqfs image compressor=lz4 jobs=0 io=sync",
    "repack-wrapped-in-place": "repack out/firmware firmware put=manifest:/small",
}


def source_tar():
    """With blocks of 4K: runs, tails of two kinds, duplicates, a hole, and each type of entry."""
    dice = Dice(4)
    text = prose(dice, 700) * 13
    label = {"SCHILY.xattr.trusted.label": "shared"}
    return make_tar(
        member("./"),
        member("sub/", uid=5, pax_headers=label),
        member("sub/text", text, pax_headers=label),
        member("sub/code", machine_code(dice, 600), mode=0o4755, uid=7),
        member("sub/null", type=tarfile.CHRTYPE, devmajor=1, devminor=3),
        member("copy", text),
        member("near", text[:4096] + dice.noise(4200)),
        member("holes", bytes(8192) + b"end"),
        member("small", b"small"),
        member("empty"),
        member("fifo", type=tarfile.FIFOTYPE),
        member("link", type=tarfile.SYMTYPE, linkname="sub/text"),
        hard_link("hard", "sub/text"),
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    tar = source_tar()
    for name, content in {
        "source.tar": tar,
        "source.tar.gz": gzip.compress(tar),
        "manifest": b"/dev/console c 600 0 0 5 1\n/small x user.new=1\n/also L /small\n",
        "list": b"copy\nholes\nlink\nnear\nsub/\n",
        "pseudo": b"pipe i 600 0 0 f\nagain L pipe\ncopy x user.new=1\n",
        "priorities": b"near 5\n",
        "layer": make_tar(member("sub/.wh.code"), member("sub/added", b"added")),
    }.items():
        (folder / name).write_bytes(content)

    (folder / "tree").mkdir()
    run(
        "tar",
        "-C",
        folder / "tree",
        "--xattrs",
        "--xattrs-include=*",
        "--numeric-owner",
        "-xpf",
        folder / "source.tar",
    )
    image = f"{folder}/layout:one"
    run("umoci", "init", "--layout", folder / "layout")
    run("umoci", "new", "--image", image)
    for layer in ("source.tar", "layer"):
        run("umoci", "raw", "add-layer", "--image", image, folder / layer)
    run("skopeo", "copy", f"oci:{image}", f"docker-archive:{folder}/saved.tar:one")
    run("gzip", folder / "saved.tar")

    sqfsctl("pack", "--private", "--ddi", "-b", "4K", folder / "tree", folder / "disk")
    for codec in ("zstd", "xz", "gzip"):
        run("mksquashfs", folder / "tree", folder / f"{codec}.sqfs", "-comp", codec, "-b", "4K")

    with writer(folder / "zstd.sqfs", env=os.environ | {"SQFSD_DAEMON": str(SQFSD)}) as view:
        view.write("/hard", 5000, b"changed")
        view.rename("/sub", "/moved")
        view.put("/moved/new", b"new")
        view.symlink("/to", "moved")
        view.set_xattr("/moved", "user.new", "1")
        view.unlink("/small")
    return folder


@pytest.fixture(autouse=True)
def in_scratch(inputs, monkeypatch):
    """In memory, or thousands of runs would each wait for the disk."""
    with tempfile.TemporaryDirectory(prefix="sqfsd-", dir="/dev/shm") as scratch:
        monkeypatch.chdir(scratch)
        for path in inputs.iterdir():
            os.symlink(path, path.name)
        for name in ("out", "tmp"):
            os.mkdir(name)
        monkeypatch.setenv("TMPDIR", f"{scratch}/tmp")
        yield


class FileOutput:
    """A file in "out" that the job replaces."""

    def __init__(self, name, old=OLD):
        self.path, self.old = Path("out", name), old

    def reset(self):
        self.path.write_bytes(self.old)

    def read(self):
        assert os.listdir("out") == [self.path.name]
        return self.path.read_bytes()

    def check_done(self, right, _warnings):
        assert self.read() == right

    def check_failed(self, right, message):
        """Only the sync of its directory comes after the new file has taken the name."""
        assert self.read() == (right if "is in place" in message else self.old)


class CachedOutput(FileOutput):
    """The cache starts with some of the blocks, and so full that the others push entries out."""

    def __init__(self, name):
        super().__init__(name)
        flags = ["-b", "4K", "-c", "lzma", "--cache-dir", "warm", "--cache-size", "32K", "-j", 2]
        sqfsctl("pack", "tree", "/dev/null", *flags, "--level", 1, "--exclude", "near")
        sqfsctl("pack", "tree", "/dev/null", *flags, "--exclude", "near")

    def reset(self):
        super().reset()
        shutil.rmtree("cache", ignore_errors=True)
        shutil.copytree("warm", "cache")
        for path in Path("cache").glob("*/*"):
            os.utime(path, (1e9, 1e9))

    def read(self):
        assert [
            path for path in Path("cache").glob("*/*") if path.name != "ledger" and len(path.name) != 64
        ] == []
        return super().read()


class TreeOutput:
    """An old tree in "out", with entries of the same type as the new ones, of another, and of its own."""

    # What a warning of each kind excuses.
    EXCUSES = {
        "owner": {"uid", "gid"},
        "mode": {"mode"},
        "set-id": {"mode"},
        "time": {"mtime"},
        "xattr": {"xattrs"},
        "hard-link": {"first_name"},
    }

    def __init__(self):
        self.reset()
        self.old = self.read()

    def reset(self):
        shutil.rmtree("out")
        os.makedirs("out/sub")
        os.mkdir("out/small")
        os.symlink("sub", "out/near")
        for name in ("copy", "hard", "link", "sub/text", "sub/null", "sub/own"):
            Path("out", name).write_bytes(OLD)
        for name in ("small", "near", "copy", "hard", "link", "sub/text", "sub/null", "sub/own"):
            os.utime(f"out/{name}", (1, 1), follow_symlinks=False)

    def read(self):
        return snapshot("out")

    def check_done(self, right, warnings):
        excused = set().union(*(self.EXCUSES[kind] for kind in warnings))
        assert snapshot("out", excused) == {
            path: {key: value for key, value in entry.items() if key not in excused}
            for path, entry in right.items()
        }

    def check_failed(self, right, _message):
        """No old entry is lost, and each is wholly old or has all of its new content."""

        def content(entry):
            return entry and (stat.S_IFMT(entry["mode"]), *map(entry.get, ("sha256", "target", "device")))

        found = self.read()
        for path in {*found, *self.old}:
            assert content(found.get(path)) in [
                content(tree[path]) for tree in (self.old, right) if path in tree
            ], path


def output_of(name, words):
    if words[2] == "out":
        return TreeOutput()
    if words[2] == "firmware":
        image = Path("xz.sqfs").read_bytes()
        return FileOutput(words[2], firmware.fwx0(firmware.trx(firmware.KERNEL[:999], image)))
    return (CachedOutput if name == "pack-cached" else FileOutput)(words[2])


def check_independently(words):
    """Before the undisturbed result serves as the right one."""
    if words[2] == "out":
        assert snapshot("out", ["first_name"]).items() >= snapshot("tree/", ["first_name"]).items()
    elif words[2] == "tar":
        run("tar", "-C", "tree", "--compare", "-f", Path("out/tar").resolve())
    elif words[2] == "firmware":
        firmware.check_trx(firmware.check_fwx0(Path("out/firmware").read_bytes()))
    else:
        if "ddi" in words or words[1] == "disk":
            run("sfdisk", "--verify", "out/image")
            Path("root").write_bytes(Path("out/image").read_bytes()[1 << 20 :])
        image = "root" if os.path.exists("root") else "out/image"
        digests = {entry.get("sha256") for entry in unsquashfs_snapshot(image).values()}
        assert digests >= {snapshot("tree/")[name]["sha256"] for name in ("copy", "near", "holes")}


def names_the_cause(outcome, fault):
    message = outcome.message
    if fault.kind == ALLOCATION:
        return outcome.code == errno.ENOMEM and "memory" in message
    # On a disk with room, this is how ext4 refuses an attribute that is too large.
    if fault.code == errno.ENOSPC and "attributes could not be restored" in message:
        return True
    # The ring's writes always fail for lack of space, and a short one is a sign of it.
    return any(os.strerror(code) in message for code in (fault.code or errno.ENOSPC, errno.ENOSPC))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", JOBS)
@pytest.mark.slow
def test_a_job_fails_cleanly_at_every_point(tmp_path, name, fault):
    words, fault = (
        [*JOBS[name].split(), "force", *(["block-size=4K"] * name.startswith("pack"))],
        FAULTS[fault],
    )
    output, injector, failures = output_of(name, words), Injector(tmp_path / "plan", SPARED), []

    with job_runner(words, injector) as runner:
        output.reset()
        undisturbed = runner.run()
        if "forbids io_uring" in undisturbed.message:
            pytest.skip(undisturbed.message)
        assert undisturbed.code == 0, undisturbed.message
        check_independently(words)
        right, n_descriptors = output.read(), runner.count_descriptors()

        def attempt():
            output.reset()
            outcome = runner.run()
            if outcome.code == 0:
                output.check_done(right, outcome.warnings)
                assert outcome.warnings.items() >= undisturbed.warnings.items()
                assert outcome.figures.keys() == undisturbed.figures.keys()
            else:
                failures.append(outcome)
                assert injector.function()
                assert names_the_cause(outcome, fault), outcome
                output.check_failed(right, outcome.message)
            assert (runner.count_descriptors(), os.listdir("tmp")) == (n_descriptors, [])

            if isinstance(output, CachedOutput):
                # What the fault has left in the cache must do the next build no harm.
                with injector.paused():
                    assert (runner.run().code, output.read()) == (0, right)

        injector.sweep(fault, attempt)

    assert failures or fault.kind == SHORT_WRITE
    assert injector.struck >= expected_functions(words, fault)


def expected_functions(words, fault):
    """Those that must have failed, or the sweep did not reach what it is for."""
    if fault.kind == ALLOCATION:
        return {"malloc", "calloc", "reallocarray"}
    if words[2] == "out":
        return {"pwrite"} | (
            {"openat", "renameat2", "linkat", "symlinkat"} if fault.kind == WRITE else set()
        )
    data = {"ring"} if "io=uring" in words else {"pwritev"} if "io=sync" in words else set()
    return data | ({"fsync", "renameat"} if fault.kind == WRITE else set())


@pytest.mark.unsanitized
def test_a_client_and_its_daemon_fail_cleanly_at_every_allocation(tmp_path):
    words = ["pack", "tree", "out/image", "-f", "-c", "lz4", "-j", 1, "--exclude", "gone"]
    output, injector, statuses = FileOutput("image"), Injector(tmp_path / "plan", SPARED), set()
    undisturbed, right = sqfsctl_json(*words), output.read()
    preload = {"LD_PRELOAD": str(BUILD / "tests/libfaults.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def attempt():
        output.reset()
        done = sqfsctl(*words, "--json", status=None, timeout=120, env=injector.environment | preload)
        statuses.add(done.returncode)
        assert done.returncode in (0, 1) and b"Sanitizer" not in done.stderr, done.stderr
        if done.returncode == 0:
            result = json.loads(done.stdout)
            assert result.keys() == undisturbed.keys()
            assert [warning["kind"] for warning in result["warnings"]] == ["unmatched-exclude"]
            assert output.read() == right
        else:
            # The client may fail after the job is done.
            assert b"memory" in done.stdout + done.stderr and b"by signal" not in done.stderr, done
            assert output.read() in (OLD, right)

    injector.sweep(FAULTS["one-allocation"], attempt)
    assert statuses == {0, 1}


@pytest.mark.unsanitized
def test_a_tar_whose_dictionary_does_not_fit_is_not_called_damaged():
    xz = bytearray(lzma.compress(source_tar(), preset=0))
    xz[16] = 38  # a dictionary of 2 GiB, in the block header that its checksum follows
    xz[20:24] = zlib.crc32(xz[12:20]).to_bytes(4, "little")

    command = ["prlimit", f"--as={1 << 30}", SQFSCTL, "pack", "-j", 0, "-", "out/image", "--json"]
    assert json.loads(run(*command, input=bytes(xz), status=1).stdout)["error"]["code"] == "ENOMEM"
