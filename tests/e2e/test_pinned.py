# SPDX-License-Identifier: LGPL-2.1-or-later
"""The exact bytes of images of fixed trees, so that no change to an encoder or the layout goes unseen.

After a change that is meant to alter them, `SQFSD_REPIN=1 ./dev test -n 0 tests/e2e/test_pinned.py`
rewrites the digests. The sizes beside them then show in the diff what was gained or lost.
"""

import functools
import hashlib
import json
import os

import pytest

from support import fixed_trees
from support.programs import CODECS, ROOT, run, sqfsctl

PINS = ROOT / "tests/data/pinned.json"
REPIN = "SQFSD_REPIN" in os.environ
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
        for preset in ("default", "fast", "compat", "small")
    ),
    *(f"data -c {codec} -b {size}" for codec in ("zstd", "xz", "lzo") for size in ("4K", "1M")),
    "data -c xz --bcj x86",
    *(f"entries -c {codec}" for codec in CODECS),
    "entries -c none --preset small",
    "entries -c none -b 4K --exportable",
    "entries -c none -b 4K --no-fragments --no-dedup",
    "entries -c xz -b 4K --no-tail-packing",
]


def pin(section, key, value):
    """The recorded value, which is first replaced if that was asked for."""
    pins = json.loads(PINS.read_text())
    if REPIN:
        pins.setdefault(section, {})[key] = value
        PINS.write_text(json.dumps(pins, indent=2, sort_keys=True) + "\n")
    return pins[section][key]


def digest(data):
    return f"{hashlib.sha256(data).hexdigest()[:32]} {len(data)}"


@functools.cache
def tar(tree):
    return TREES[tree]()


def require_pinned_library(flags):
    """Our xz, lzma and lzo parsers write every byte themselves. All else passes through a library."""
    codec = flags[1]
    preset = flags[flags.index("--preset") + 1] if "--preset" in flags else "default"
    if codec == "none" or (codec in ("xz", "lzma", "lzo") and preset == "default"):
        return
    library = LIBRARIES[codec]
    version = run("pkg-config", "--modversion", library).stdout.decode().strip()
    pinned = pin("libraries", library, version)
    if version != pinned:
        pytest.skip(f"these bytes are pinned for {library} {pinned}, and this host has {version}")


@pytest.mark.parametrize("tree", TREES)
def test_the_fixed_trees_are_fixed(tree):
    assert digest(tar(tree)) == pin("trees", tree, digest(tar(tree)))


@pytest.mark.parametrize("case", CASES)
def test_an_image_has_its_pinned_bytes(tmp_path, case):
    tree, *flags = case.split()
    require_pinned_library(flags)
    (tmp_path / "tar").write_bytes(tar(tree))

    sqfsctl("pack", tmp_path / "tar", tmp_path / "image", "--no-pad", *flags)

    found = digest((tmp_path / "image").read_bytes())
    assert found == pin("images", case, found)
