# SPDX-License-Identifier: LGPL-2.1-or-later
"""The images whose bytes are pinned: each case names a fixed tree and the flags to pack it with."""

import functools
import hashlib
import json

from support import fixed_trees
from support.programs import CODECS, ROOT

PINS = ROOT / "tests/data/pinned.json"
TREES = {"data": fixed_trees.kinds_of_data, "entries": fixed_trees.kinds_of_entry}
LIBRARIES = {
    "zstd": "libzstd",
    "gzip": "libdeflate",
    "xz": "liblzma",
    "lzma": "liblzma",
    "lzo": "lzo2",
    "lz4": "liblz4",
}
CASES = [
    *(
        f"data -c {codec} --preset {preset}"
        for codec in LIBRARIES
        for preset in ("default", "fast", "compat", "high", "small")
    ),
    *(f"data -c {codec} -b {size}" for codec in ("zstd", "xz", "lzo") for size in ("4K", "1M")),
    "data -c xz --bcj x86",
    "data -c zstd -b 1M --preset high",
    *(f"entries -c {codec}" for codec in CODECS),
    "entries -c none --preset small",
    "entries -c none -b 4K --exportable",
    "entries -c none -b 4K --no-fragments --no-dedup",
    "entries -c xz -b 4K --no-tail-packing",
]


def pins():
    return json.loads(PINS.read_text())


def digest(data):
    return f"{hashlib.sha256(data).hexdigest()[:32]} {len(data)}"


@functools.cache
def tar(tree):
    return TREES[tree]()


def pack_case(sqfsctl, case, folder):
    """Returns the digest of the image."""
    tree, *flags = case.split()
    (folder / "tar").write_bytes(tar(tree))
    sqfsctl("pack", folder / "tar", folder / "image", "--no-pad", *flags)
    return digest((folder / "image").read_bytes())
