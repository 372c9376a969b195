# SPDX-License-Identifier: LGPL-2.1-or-later
"""Cuts a tree into the gzip layers of a container image, and writes them as an OCI layout."""

import bisect
import hashlib
import itertools
import json
import os
import stat
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import trees
from .process import run
from .tools import CPUS

MEDIA_TYPE = "application/vnd.oci.image."


@dataclass(frozen=True)
class Layer:
    blob: Path
    diff_id: str
    tar_bytes: int


def with_parents(names: Iterable[str]) -> list[str]:
    """In the order of a tar, each directory before what it holds."""
    paths = {path for name in names for path in (Path(name), *Path(name).parents)}
    return [str(path) for path in sorted(paths)]


def split(directory: Path, names: Sequence[str], shares: Sequence[int]) -> list[list[str]]:
    """Consecutive runs of the names, whose bytes are as the shares. The names of one file stay together."""
    statuses = [os.lstat(directory / name) for name in names]
    sizes = [512 + (status.st_size if stat.S_ISREG(status.st_mode) else 0) for status in statuses]
    ends = [sum(sizes) * share / sum(shares) for share in itertools.accumulate(shares)]
    parts: list[list[str]] = [[] for _ in shares]
    part_of_inode: dict[int, int] = {}
    for name, status, start in zip(names, statuses, itertools.accumulate(sizes, initial=0), strict=False):
        parts[part_of_inode.setdefault(status.st_ino, bisect.bisect(ends, start))].append(name)
    return parts


class Layout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.blobs = folder / "blobs/sha256"
        self.manifests: list[dict[str, object]] = []
        self.blobs.mkdir(parents=True)
        (folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))

    def add_layer(self, directory: Path, names: Sequence[str], number: int = 0) -> Layer:
        tar, listing = self.folder / f"{number}.tar", self.folder / f"{number}.names"
        listing.write_bytes(b"".join(os.fsencode(name) + b"\0" for name in names))
        only_listed = ["--no-recursion", "--null", "--files-from", str(listing)]
        whole_seconds = "--pax-option=delete=atime,delete=ctime,delete=mtime"
        run("tar", *trees.TAR_FLAGS, whole_seconds, "-cf", tar, "-C", directory, *only_listed)
        listing.unlink()
        diff_id, tar_bytes = f"sha256:{trees.digest(tar)}", tar.stat().st_size
        run("gzip", "--no-name", tar)
        compressed = Path(f"{tar}.gz")
        return Layer(compressed.rename(self.blobs / trees.digest(compressed)), diff_id, tar_bytes)

    def add_layers(self, directory: Path, names: Sequence[str], shares: Sequence[int]) -> list[Layer]:
        parts = [with_parents([".", *part]) for part in split(directory, names, shares)]
        with ThreadPoolExecutor(CPUS) as pool:
            return list(pool.map(self.add_layer, itertools.repeat(directory), parts, itertools.count()))

    def add_document(self, kind: str, document: object) -> dict[str, object]:
        data = json.dumps(document).encode()
        blob = self.blobs / hashlib.sha256(data).hexdigest()
        blob.write_bytes(data)
        return describe_blob(f"{kind}.v1+json", blob)

    def add_image(self, tag: str, layers: Sequence[Layer]) -> str:
        """Returns the image's name, as umoci takes it."""
        rootfs = {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]}
        manifest = {
            "schemaVersion": 2,
            "config": self.add_document(
                "config", {"os": "linux", "architecture": "amd64", "rootfs": rootfs}
            ),
            "layers": [describe_blob("layer.v1.tar+gzip", layer.blob) for layer in layers],
        }
        annotations = {"org.opencontainers.image.ref.name": tag}
        self.manifests.append({**self.add_document("manifest", manifest), "annotations": annotations})
        (self.folder / "index.json").write_text(
            json.dumps({"schemaVersion": 2, "manifests": self.manifests})
        )
        return f"{self.folder}:{tag}"


def describe_blob(kind: str, blob: Path) -> dict[str, object]:
    return {"mediaType": MEDIA_TYPE + kind, "digest": f"sha256:{blob.name}", "size": blob.stat().st_size}
