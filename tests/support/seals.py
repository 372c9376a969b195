# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes and judges dm-verity seals with programs that are not ours."""

import base64
import contextlib
import json
import os
import random
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from support.programs import run
from support.repacking import write

BLOCK = 4096
SECTOR = 512

# No codec shrinks it, and it takes a tree of two levels.
SIZES = {"first": 1 << 18, "sub/second": 3 << 17, "small": 300, "sub/tiny": 200}
CONTENT = {name: random.Random(name).randbytes(size) for name, size in SIZES.items()}

needs_loop_devices = pytest.mark.skipif(
    not os.access("/dev/loop-control", os.W_OK), reason="systemd-repart needs root and loop devices"
)


@dataclass(frozen=True)
class Signer:
    key: Path
    cert: Path

    @property
    def flags(self):
        return ["--sign-key", self.key, "--sign-cert", self.cert]


def make_signer(stem, *algorithm):
    signer = Signer(stem.with_suffix(".key"), stem.with_suffix(".crt"))
    request = [
        "req",
        "-x509",
        "-nodes",
        "-subj",
        f"/CN={stem.name}",
        "-newkey",
        *(algorithm or ["rsa:2048"]),
    ]
    run("openssl", *request, "-keyout", signer.key, "-out", signer.cert)
    return signer


@pytest.fixture(scope="session", name="signer")
def signer_fixture(tmp_path_factory):
    return make_signer(tmp_path_factory.mktemp("keys") / "owner")


@pytest.fixture(scope="session", name="stranger")
def stranger_fixture(tmp_path_factory):
    """Another key under the same name."""
    return make_signer(tmp_path_factory.mktemp("keys") / "owner")


@pytest.fixture(name="tree")
def tree_fixture(tmp_path):
    for name, content in CONTENT.items():
        write(tmp_path / "tree" / name, content)
    return tmp_path / "tree"


def flip(path, position):
    """A negative position counts from the end."""
    with open(path, "r+b") as file:
        file.seek(position % path.stat().st_size)
        byte = file.read(1)[0]
        file.seek(-1, 1)
        file.write(bytes([byte ^ 1]))


@contextlib.contextmanager
def flipped(path, position):
    flip(path, position)
    try:
        yield
    except AssertionError as failure:
        failure.add_note(f"with byte {position} of {path} flipped")
        raise
    flip(path, position)


def fields(output):
    return dict(re.findall(r"^([\w ]+):\s+(\S+)$", output.decode(), re.M))


def format_tree(image, tree, *flags):
    """Returns the root hash."""
    return fields(run("veritysetup", "format", image, tree, *flags).stdout)["Root hash"]


def seal_beside(image, *flags):
    root_hash = format_tree(image, image.with_suffix(".verity"), *flags)
    image.with_suffix(".roothash").write_text(root_hash)
    return root_hash


def seal_appended(image, *flags):
    return format_tree(image, image, f"--hash-offset={image.stat().st_size}", *flags)


def sign(root_hash, signer, certs=False):
    command = ["smime", "-sign", "-binary", "-noattr", "-outform", "der", *([] if certs else ["-nocerts"])]
    keys = ["-inkey", signer.key, "-signer", signer.cert]
    return run("openssl", *command, *keys, input=root_hash.encode()).stdout


def repart(image, disk, signer=None, home=False):
    """Returns the root hash."""
    sealed = "VerityMatchKey=root\nType=root"
    partitions = [
        f"{sealed}\nVerity=data\nCopyBlocks={image.absolute()}\nSizeMinBytes=4K\nSizeMaxBytes=1M",
        f"{sealed}-verity\nVerity=hash\nSizeMinBytes=256K\nSizeMaxBytes=256K",
        *([f"{sealed}-verity-sig\nVerity=signature"] if signer else []),
        *(["Type=home\nSizeMinBytes=64K\nSizeMaxBytes=64K"] if home else []),
    ]
    keys = [f"--private-key={signer.key}", f"--certificate={signer.cert}"] if signer else []
    with tempfile.TemporaryDirectory() as definitions:
        for number, partition in enumerate(partitions):
            Path(definitions, f"{number}.conf").write_text(f"[Partition]\n{partition}\n")
        flags = [
            "--empty=create",
            "--size=auto",
            "--dry-run=no",
            "--json=short",
            f"--definitions={definitions}",
        ]
        return json.loads(run("systemd-repart", *flags, *keys, disk).stdout)[1]["roothash"]


def partitions(disk):
    """As sfdisk lists them, but in bytes."""
    table = json.loads(run("sfdisk", "--json", disk).stdout)["partitiontable"]
    return [
        entry | {key: entry[key] * table["sectorsize"] for key in ("start", "size")}
        for entry in table["partitions"]
    ]


def table_is_sound(disk):
    """If only one of the two tables is damaged, sfdisk says so and still succeeds."""
    done = run("sfdisk", "--verify", disk, status=None)
    return done.returncode == 0 and b"No errors detected" in done.stdout and not done.stderr


@dataclass
class Seal:
    """The parts of a sealed image, in whatever form they were stored."""

    data: bytes
    tree: bytes
    root_hash: str
    signature: bytes | None

    def flipped(self, part, position):
        data = bytearray(getattr(self, part))
        data[position] ^= 1
        return replace(self, **{part: bytes(data)})

    def tree_is_sound(self):
        with tempfile.TemporaryDirectory() as folder:
            data, tree = Path(folder, "data"), Path(folder, "tree")
            data.write_bytes(self.data)
            tree.write_bytes(self.tree)
            return run("veritysetup", "verify", data, tree, self.root_hash, status=None).returncode == 0

    def is_signed_by(self, signer):
        with tempfile.NamedTemporaryFile(buffering=0) as content:
            content.write(self.root_hash.encode())
            command = ["smime", "-verify", "-binary", "-inform", "der", "-content", content.name]
            trust = ["-nointern", "-certfile", signer.cert, "-CAfile", signer.cert]
            return run("openssl", *command, *trust, input=self.signature or b"", status=None).returncode == 0

    def cat(self, path):
        with tempfile.NamedTemporaryFile() as image:
            Path(image.name).write_bytes(self.data)
            return run("unsquashfs", "-cat", image.name, path).stdout


def read_beside(image):
    signature = image.with_suffix(".roothash.p7s")
    return Seal(
        image.read_bytes(),
        image.with_suffix(".verity").read_bytes(),
        image.with_suffix(".roothash").read_text().removesuffix("\n"),
        signature.read_bytes() if signature.exists() else None,
    )


def read_appended(image, root_hash):
    whole = image.read_bytes()
    start = whole.index(b"verity\0\0")
    return Seal(whole[:start], whole[start:], root_hash, None)


def read_disk(disk):
    """The root hash is taken from the partitions' UUIDs, by which systemd pairs them."""
    table, whole = partitions(disk), disk.read_bytes()
    data, tree, *rest = (whole[entry["start"] :][: entry["size"]] for entry in table)
    seal = Seal(data, tree, (table[0]["uuid"] + table[1]["uuid"]).replace("-", "").lower(), None)
    if rest:
        record = json.loads(rest[0].rstrip(b"\0"))
        assert record["rootHash"] == seal.root_hash
        seal.signature = base64.b64decode(record["signature"], validate=True)
    return seal
